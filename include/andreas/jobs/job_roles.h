/* What a job that an operator runs has beyond its pod sets. The pods of one role share a template.
 * GPU roles that are alike share a pod set, and so do those that never run at the same time. */
#pragma once

#include "andreas/objects/pod.h"

enum {
    MAX_ROLES = 64
};

struct job_role {
    char *name;
    int set;       /* an index into job.pod_sets */
    int together;  /* GPU pods that are made at one time with its own */
    char *gang;    /* a name for those */
    bool later;    /* its pods are made only once another role is ready or complete */
    bool due;      /* that has happened, and it is not complete itself */
    bool guest;    /* it runs before or after its set's own role, in that one's room */
    bool hands_on; /* its room is still needed once its pods have succeeded */
};

struct job_roles {
    struct job_role *items;
    size_t count;
    /* Sets without GPUs, which follow the others in job.pod_sets. They are given room, not planned.
     */
    size_t gpuless_sets;
    int due_pods;         /* with GPUs, in the roles that are due */
    int due_gpuless_pods; /* likewise, if andreas schedules them */
    bool shrinks;   /* its pods can be scaled down while it runs, with no change to the object */
    bool preparing; /* a role that others wait for has its pods running */

    const char *role_label;
    /* Its pods have this value in this label, even if they were made without a decision. */
    const char *owner_label;
    char *owner_name; /* or NULL */
    char *pod_names;  /* a regular expression for what follows the job's name in theirs, or NULL */

    /* Each is static, and NULL where andreas can do it. */
    const char *why_not_held;
    const char *why_not_nodes; /* choose how many pods it has */
    const char *why_not_gpus;  /* choose the GPUs of each */
};

/* NULL if `roles` is, or the pod names none of them. */
const struct job_role *job_roles_find(const struct job_roles *roles, const struct pod *pod);
