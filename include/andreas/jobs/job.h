/* A job, whatever kind of object it is: plain data that everyone reads, and a table of operations
 * for each kind, after Kueue's GenericJob. A new kind is one file here and a row of job_kinds. */
#pragma once

#include "andreas/jobs/job_roles.h"
#include "andreas/jobs/job_writes.h"
#include "andreas/objects/pod.h"

/* What andreas plans of an object. */
enum job_control {
    CONTROL_NONE, /* it needs no GPU or is Kueue's, so its pods are only scored and bound */
    CONTROL_JOB,  /* the job itself */
    CONTROL_PODS, /* its pods, behind the scheduling gate, since another controller runs it */
};

/* Pods that are alike. It borrows from its job. */
struct pod_set {
    const char *name;
    const struct requests *requests; /* of one pod */
    const char *constraints;         /* from constraints_text() */
    int count;                       /* at once */
    int declared_count;              /* before andreas chose one */
    int least_count;                 /* below which its object would be invalid; 0 for none */
    int most_count;                  /* likewise */
    int completions;                 /* of an operator's: pods that it runs in all */
    bool apart;                      /* it has no GPUs, and never runs beside pods that have */
    bool resizable;                  /* andreas may choose the GPUs of each pod */
};

struct job {
    struct object object;
    const struct job_kind *kind;
    enum job_control control;
    struct job_spec *spec;           /* for a pod that another job made, that job's */
    const struct job_status *status; /* as stored on the object, or NULL */
    const struct pod_set *pod_sets;  /* the first asks for the most GPUs */
    size_t pod_set_count;
    const struct job_roles *roles; /* NULL unless an operator runs it */
    double submit_s;               /* 0 if unknown */

    bool gang;        /* its pods, and those of its group, start together or not at all */
    bool binds_alone; /* but the cache cannot tell who those are, so no bind waits for them */
    bool sweep;       /* it has several pods to run, of one set, and each works alone */
    bool indexed;     /* its pods' names hold their index */
    int completions;  /* pods that must succeed; -1 if the first success ends it */
    bool endless;     /* it serves until it is deleted */
    double active_deadline_s; /* of each run; 0 for none */

    bool kueues;      /* it is one of kueue_job.h */
    bool suspended;   /* its pods cannot run */
    bool queued;      /* and that is andreas's doing */
    bool runnable;    /* nothing is left to settle before run() */
    const char *hold; /* why someone else keeps it from running, or NULL; static */
    int succeeded_pods;
    int failed_pods;
    enum job_state outcome; /* STATE_SUCCEEDED or STATE_FAILED once it has ended */
    double ended_s;         /* 0 until then, or if that is not known */
    bool part;              /* another job made it, as a JobSet makes Jobs */
    bool expired;           /* it is suspended for good, having used up its time limit */
    bool orphan;            /* it outlives the job that made it, which has paid for its start */
    bool abandoned;         /* it is being deleted, and no end is to be waited for */
};

/* What the plan gives a job that is to run. */
struct job_start {
    const char *decision;
    int pods;                    /* at once; 0 leaves that as it is */
    const json_t *node_selector; /* of the pool that must grow for it, or NULL */
    const json_t *pin;           /* for a job that is itself a pod, or NULL; see objects/pin.h */
};

/* No operation does any I/O. */
struct job_kind {
    const char *api_version, *kind; /* "batch/v1", "Job" */
    const char *prefix, *resource;  /* "/apis/batch/v1", "jobs" */
    const char *noun;               /* "job" */
    const char *short_name;         /* that kubectl also takes, or NULL */
    bool custom;                    /* it is a CRD's, so a cluster may lack it */
    const char *suspend_at;         /* the object that has `suspend`, like "spec"; NULL for none */
    /* Its pods are made from a template once it runs. So they can be sized, a ResourceQuota has a
     * say in its start, and a pod that fails or is stopped is made again. */
    bool makes_pods;

    const struct operator_kind *operator_kind; /* for jobs/operator.c, or NULL */

    /* A new array of its pod templates. Except for a TrainJob's, they are the object's own. */
    json_t *(*templates)(const json_t *json);
    /* NULL for an object of another scheduler. */
    struct job *(*decode)(const json_t *json, const struct decoder *decoder);
    /* An index into job->pod_sets; -1 if the pod is not the job's. */
    int (*pod_set_of)(const struct job *job, const struct pod *pod);
    /* Ends its pods and keeps new ones from running. NULL if only deleting the object takes a start
     * back. */
    void (*suspend)(const struct job *job, struct job_writes *writes);
    void (*run)(const struct job *job, const struct job_start *start, struct job_writes *writes);
    /* Sets how many pods it has at once. NULL if that cannot be chosen. */
    void (*resize)(const struct job *job, int pods, struct job_writes *writes);
    /* Makes it fail as out of time. */
    void (*expire)(const struct job *job, struct job_writes *writes);
    /* Gives an object the decision that `old` had, or none if that is NULL. NULL where the decision
     * is an annotation of `spec.template` or of the object itself. */
    void (*keep_decision)(json_t *json, const json_t *old);

    /* For an uninstall, which has no configuration to decode with: hands the object back, with
     * its own size, and unless it is `on_hold` lets it run. False if andreas has no hold on it. */
    bool (*restore)(const json_t *json, bool on_hold, struct job_writes *writes);
    const char *held_selector; /* a field selector for all that it may be holding, or NULL */
};

enum {
    MAX_JOB_KINDS = 8
};

/* Ends with NULL. A bare name is looked for in this order: Jobs first, and pods last. */
extern const struct job_kind *const job_kinds[];

/* The kind that an object or an owner reference states, or NULL. */
const struct job_kind *job_kind_of(const json_t *json);
/* The kind that kubectl would take a word like "jobsets" or "Job.batch" for, or NULL. */
const struct job_kind *job_kind_called(const char *word);
/* Whether it is another job's part, going by its controller. */
bool job_is_part(const json_t *json);
/* Whether a pod template of the object names andreas as its scheduler, or it is opted in. */
bool job_names_andreas(const struct job_kind *kind, const json_t *json);
/* From the first of its pod templates that has it, or NULL. */
const char *job_template_annotation(const struct job_kind *kind, const json_t *json,
                                    const char *key);
/* Whether its annotation `hold`, or else that of a pod template, holds it. */
bool job_is_on_hold(const struct job_kind *kind, const json_t *json);
/* Whether its `suspend` is set. */
bool job_is_suspended(const struct job_kind *kind, const json_t *json);

/* Decodes an object of KIND_JOB; NULL if it is another scheduler's. */
struct job *job_decode(const json_t *json, const struct decoder *decoder);

/* A reference to the job that a cached object is. A pod that is planned for itself is one too, on
 * the terms of its `owner`, which may be NULL. `last` may be NULL, and is reused if it is current.
 */
struct job *job_of(const struct object *object, const struct job *owner, const struct job *last);
/* A reference to the same job, from a later version of its object. */
struct job *job_updated(const struct job *job, const struct object *object);
/* The status on a cached object, or NULL. */
const struct job_status *job_stored_status(const struct object *object);
/* What that status, or a later one, counts on for the object's own pods. The caller clears it. */
struct planned_legs job_stored_legs(const struct object *object, const struct job_status *status);

/* The name, within its namespace, of the pods that must start with this one; NULL if there are
 * none. *size is 0 if it is not stated. */
const char *job_group_of(const struct pod *pod, const struct job *owner, int *size);

/* Orders the sets with the most GPUs first. 0 if their pods are alike. */
int pod_set_compare(const struct pod_set *a, const struct pod_set *b);

/* Of one pod of its first set. */
const struct requests *job_requests(const struct job *job);
bool job_has_gpus(const struct job *job);
/* Of job->pod_sets, with those that have no GPUs. */
size_t job_set_count(const struct job *job);
/* Over all its pod sets. */
int job_parallelism(const struct job *job);
int job_declared_pods(const struct job *job);
/* How many pods it runs at once after so many have succeeded. */
int job_pods_wanted(const struct job *job, int succeeded_pods);
/* The most that it may run over all its starts; 0 for no limit. */
double job_time_limit_s(const struct job *job);
bool job_has_ended(const struct job *job);

/* Of its template, or of the pod that it is, whoever's terms it has. */
enum pin_state job_pin(const struct job *job);
