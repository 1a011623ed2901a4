/* Sorts an operator's roles into pod sets. */
#pragma once

#include "andreas/jobs/job.h"
#include "role.h"

/* What the sets of a job borrow: one of each for every role. */
struct role_sets {
    struct job_roles roles;
    struct requests *requests;
    struct job_spec **specs;
    struct pod_set *sets;
};

/* Gives the job its roles, pod sets, completions and spec. There must be a role. */
void role_sets_build(struct role_sets *out, struct job *job, const json_t *json,
                     const struct role_list *list, const struct decoder *decoder);
void role_sets_clear(struct role_sets *sets);
