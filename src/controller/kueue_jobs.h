/* Which jobs are Kueue's, and where each stands with it. */
#pragma once

#include "andreas/jobs/kueue_job.h"
#include "cycle.h"

/* Notes in the cycle the Workload of each job. */
void kueue_jobs_index(struct cycle *cycle);
/* A reference to the job as Kueue's; NULL if the job will do as it is. `last` may be NULL. */
struct job *kueue_jobs_wrap(const struct cycle *cycle, const struct job *job,
                            const struct job *last);
/* The first of its admission checks that andreas answers, or NULL. */
const struct workload_check *kueue_jobs_check(const struct cycle *cycle,
                                              const struct kueue_workload *workload);
bool kueue_jobs_answers(const struct cycle *cycle, const struct workload_check *check);
