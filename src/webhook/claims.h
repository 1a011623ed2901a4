/* Warnings about ResourceClaims that andreas reads otherwise than their author may expect. */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/webhook/admission.h"

/* Of the job that is being created, or with no `kind` the pod. `requests` are of its first pods. */
void claims_warn(struct admission_request *request, const struct job_kind *kind,
                 const struct job_spec *spec, const struct requests *requests);
