/* What a TrainJob shares with the JobSet that it makes. */
#pragma once

#include "role.h"

#define JOB_SET_NAME_LABEL "jobset.sigs.k8s.io/jobset-name"
#define JOB_SET_ROLE_LABEL "jobset.sigs.k8s.io/replicatedjob-name"
#define JOB_SET_POD_SUFFIX "-[0-9]+-([0-9]+-)?[a-z0-9]{5}"

/* `statuses` is a list with the counts of each replicated job, by name. */
void job_set_list_roles(json_t *spec, const json_t *statuses, struct role_list *out);
bool job_set_is_active(const json_t *statuses);
