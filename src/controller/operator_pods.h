/* The pods of the jobs that operators run. */
#pragma once

#include "cycle.h"

/* Ties a pod that has no decision to its job, by the label that its operator gives it. */
struct pod_owners {
    struct map jobs;  /* borrowed, by "NAMESPACE LABEL=VALUE" */
    struct map begun; /* UIDs of those with such a pod that has been bound */
    const char *labels[MAX_JOB_KINDS];
};

/* Also lists cycle->strayed. */
void pod_owners_init(struct pod_owners *owners, struct cycle *cycle);
void pod_owners_clear(struct pod_owners *owners);
/* NULL if it has a decision of its job's, or no such job. */
const struct job *pod_owners_find(const struct pod_owners *owners, const struct pod *pod);
/* Whether a pod of it was bound or let go before andreas could hold it. Its pods then go on being
 * planned for themselves. */
bool pod_owners_has_begun(const struct pod_owners *owners, const struct job *job);

/* Counts what only roles tell. Returns whether the pod is to be counted like a Job's too. */
bool operator_pods_count(struct managed_job *managed, const struct pod *pod);
/* How many GPU pods it should have now. */
int operator_pods_expected(const struct managed_job *managed);
/* Whether the pods without GPUs that it starts with are bound. */
bool operator_pods_has_gpuless(const struct managed_job *managed);
/* Whether it has no GPU pods to wait for, since an earlier role is still at work. */
bool operator_pods_prepare(const struct managed_job *managed);
/* For one that has long lacked pods: if its kind can go on without them and none is coming, it
 * wants from now on only those that it has. Returns whether that is so. */
bool operator_pods_shrink(struct cycle *cycle, struct managed_job *managed);
/* For a running job of several pod sets: the nodes of its pods and of those that it still lacks,
 * set after set. Also sets the count of each. */
struct names operator_pods_slots(struct managed_job *managed);
