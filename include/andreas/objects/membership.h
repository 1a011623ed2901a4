/* Which group a pod is of, by its operator's labels or by Kubernetes' own fields. */
#pragma once

#include "andreas/objects/object.h"

/* The roles that are not named by a user. No label value can be mistaken for the first. */
#define ROLE_LEADER "(leader)" /* a launcher, a leader or a head */
#define ROLE_WORKER "worker"

struct membership {
    enum object_kind kind; /* of the object that says how large the group is */
    char *name;            /* of that object */
    char *role;
    int size;    /* as its operator wrote it on the pod; 0 if it did not */
    char *terms; /* the pod's annotations, as job_spec_terms() gives them */
};

/* NULL if it is of none. Else *group is the group's name within the namespace, and the caller's. */
struct membership *membership_read(const json_t *pod, char **group);
void membership_free(struct membership *membership);
