/* A job of any kind, as it looks while Kueue manages it. Only Kueue then suspends, resumes or sizes
 * it. If its Workload lists an AdmissionCheck of andreas's, it is planned like any job: its status
 * is written on it, and the check's state follows that status. Otherwise it is only watched. */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/objects/kueue.h"

struct kueue_standing {
    const struct kueue_workload *workload; /* NULL if none is known */
    const struct workload_check *check;    /* andreas's, or NULL */
    /* What admission will add to each pod set, by name: "selector" and "tolerations". Or NULL. */
    const json_t *additions;
};

/* Whether the job is Kueue's by its labels alone. One that andreas has suspended or started stays
 * andreas's until Kueue makes a Workload of it or resumes it, since there may be no Kueue. */
bool kueue_job_is_left(const struct job *job);
/* Why andreas does not choose its start although it has the check, or NULL; static. */
const char *kueue_job_why_unplanned(const struct job *job, const struct kueue_standing *standing);

/* A reference. `last` may be NULL, and is reused if it is current. */
struct job *kueue_job_of(const struct job *job, const struct kueue_standing *standing,
                         const struct job *last);
/* A reference to such a job, from a later version of its object. */
struct job *kueue_job_updated(const struct job *last, const struct job *job);
