/* Kueue's objects, and the marks that it leaves on others. */
#pragma once

#include "andreas/objects/object.h"

#define KUEUE_PREFIX "/apis/kueue.x-k8s.io/v1beta2"
/* The spec.controllerName of the AdmissionChecks that andreas answers. */
#define CHECK_CONTROLLER ANNOTATION_PREFIX "plan"

enum check_state {
    CHECK_PENDING,
    CHECK_READY,
    CHECK_RETRY,
    CHECK_REJECTED,
};

/* An entry of a Workload's status.admissionChecks. */
struct workload_check {
    char *name;
    char *message;
    enum check_state state;
    bool decided; /* it gives the pods a decision of andreas's */
    char *text;   /* the entry as it is stored */
};

/* What Kueue makes of each job that it manages. */
struct kueue_workload {
    struct object object;
    char *job_uid;       /* of its controller, or NULL */
    char *job_reference; /* that owner's entry as JSON, or NULL if it has no checks */
    bool names_andreas;  /* as the scheduler of a pod set */
    bool reserved;       /* it has its quota, and is not being evicted */
    bool admitted;
    bool finished;
    bool placed;       /* Kueue chooses its nodes, or fewer pods than it asks for */
    bool split;        /* its pod sets have different flavors of one extended resource */
    bool has_decision; /* in a template, from a start of andreas's own */
    struct workload_check *checks;
    size_t check_count;
    char *flavors; /* as JSON, an array for each pod set by name; NULL until it is reserved */
};

struct admission_check {
    struct object object;
    bool ours;
    int generation;
    bool answered; /* its condition Active is of this generation, */
    bool active;   /* and true */
};

struct kueue_workload *kueue_workload_decode(const json_t *json);
struct admission_check *admission_check_decode(const json_t *json);

/* Whether a change to it can matter to andreas. NULL is allowed. */
bool kueue_workload_matters(const struct kueue_workload *workload);

/* Whether the labels of a job or a pod hand it to Kueue. */
bool kueue_is_named(const json_t *object);
/* Whether Kueue has admitted a pod, or the job with this pod template. */
bool kueue_has_admitted(const json_t *pod);
