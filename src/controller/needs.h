/* What the pods of each job will need once the API server has admitted them. Jobs whose pods are
 * alike share the answer, which is worked out again when one of the cluster's rules changes. */
#pragma once

#include "andreas/objects/pod_needs.h"
#include "cycle.h"

struct shared_needs {
    struct pod_needs pod;
    char *namespace;
    uint64_t rules_digest;
    unsigned seen_cycle;
    size_t index;               /* in cycle.needs */
    struct quota_usage **usage; /* for each of its charges; see quota_usage.h */
};

/* Gives every job of the cycle its `needs`, and lists the distinct ones. */
void needs_update(struct cycle *cycle);
void needs_free(void *shared);

/* Whether the API server would admit its pods, with so many GPUs in those of its first set. */
bool needs_admit(const struct managed_job *managed, int gpus);
/* Of all that decides that. */
uint64_t needs_digest(const struct managed_job *managed);
/* A claim that one of its pods cannot use yet, and why, or NULL. */
const char *needs_awaited(const struct managed_job *managed);

/* False if needs_admit() and needs_awaited() can find no fault with pods like these. */
bool needs_may_hinder(const struct shared_needs *needs);

/* Visits the pod sets of a plan's job, in which its members' sets that are alike have become one.
 */
struct needs_cursor {
    struct managed_job *const *members, *const *end;
    size_t set; /* of the member, after the last that was visited */
    const struct pod_set *last;
};

static inline struct needs_cursor needs_cursor_of(struct managed_job *const *members, size_t count)
{
    return (struct needs_cursor){.members = members, .end = members + count};
}

/* NULL after the last. */
const struct shared_needs *needs_cursor_next(struct needs_cursor *cursor);
