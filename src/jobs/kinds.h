/* The kinds, for the files of this folder. */
#pragma once

#include "andreas/jobs/job.h"

extern const struct job_kind batch_job_kind, job_set_kind, pytorch_job_kind, train_job_kind,
    ray_job_kind, pod_group_kind;

#define SUSPENDED_BY_OWNER "Suspended by its owner; andreas plans it once it is resumed"

/* Its own number of pods, if the `pods` that it has are andreas's choice. The status may be NULL.
 */
static inline int job_own_pods(const struct job_status *status, int pods)
{
    bool chosen = status && status->declared_pods && status->chosen_pods == pods;
    return chosen ? status->declared_pods : pods;
}

/* The `expire` of a Job or a pod. */
static inline void job_expire_by_deadline(const struct job *job, struct job_writes *writes)
{
    (void)job;
    job_writes_put(writes, "spec", "activeDeadlineSeconds", json_integer(1));
}

/* pod_group.c: job_of() for a pod, and the owner that it was given. */
struct job *pod_group_member(const struct pod *pod, const struct job *owner,
                             const struct job *last);
const struct job *pod_group_owner(const struct job *member);
