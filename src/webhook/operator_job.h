/* What the Job webhook does for the kinds that operators run. */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/webhook/admission.h"

/* Before the object is decoded: gives a TrainJob the copy of its runtime, and takes from a new
 * object the decision of the one that it was copied from. */
void operator_job_prepare(const struct admission *admission, struct admission_request *request);
/* Says what andreas will not do for it, unless that was so of `old`, which may be NULL. */
void operator_job_warn(struct admission_request *request, const struct job *job,
                       const struct job *old);
/* For one that does not name andreas. If it did until now, it no longer waits for a plan. */
void operator_job_let_go(struct admission_request *request, const struct job *old);
