/* How much of each ResourceQuota is left for the jobs that andreas plans.
 *
 * A quota's status says what all pods of its namespace use, gated and pending ones included. Less
 * the pods of planned jobs, that is what others hold. The two figures come from different watches,
 * so the last answer stands for a moment when only one of them has moved. */
#pragma once

#include "needs.h"

/* Of one key of one quota. */
struct quota_usage {
    const char *name; /* "NAMESPACE/QUOTA/KEY" */
    int64_t others;
    uint64_t version; /* of the quota, when that was worked out */
    double doubted_s; /* since when the pods have said otherwise; 0 if they agree */

    /* Valid for one cycle */
    unsigned seen_cycle;
    size_t index;                      /* in cycle.quota_usages */
    const struct quota_charge *charge; /* any of those on it */
    const struct quota *quota;
    int64_t used;
    int64_t own;      /* of that, by pods that are planned, or on their way out */
    int64_t gated;    /* by pods that wait for a plan */
    int64_t promised; /* to the jobs that have GPUs */
    int64_t pending;  /* of that, to pods that are being made */
};

/* Also takes back the reservations that a quota no longer has room for. */
void quota_usage_update(struct cycle *cycle);

static inline int64_t quota_usage_room(const struct quota_usage *usage)
{
    return usage->charge->hard > usage->others ? usage->charge->hard - usage->others : 0;
}

/* Its jobs hold more than it has room for, as when it has been lowered. */
static inline bool quota_usage_is_overdrawn(const struct quota_usage *usage)
{
    return usage->promised > quota_usage_room(usage);
}

/* Whether one of the job's is. */
bool quota_usage_exceeds(const struct managed_job *managed);

/* The name of a quota that cannot admit the job's pods without GPUs beside its others, or NULL. */
const char *quota_usage_lacking(const struct managed_job *managed);

/* Counts the pods that the job is about to make, if the API server would admit them all now. */
bool quota_usage_take(const struct managed_job *managed);
