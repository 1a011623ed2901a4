/* What the kinds that an operator runs share. Each says where its roles are and what its status
 * means, and gets the operations of a job_kind in return. */
#pragma once

#include "andreas/jobs/job.h"
#include "role.h"

/* What an object says, apart from its roles. */
struct operator_state {
    enum job_state outcome;
    double ended_s;
    bool stopped; /* its operator has dealt with its suspension */
    double active_deadline_s;
    const char *owner_name; /* as in struct job_roles, like the rest */
    const char *why_not_held, *why_not_nodes, *why_not_gpus;
};

struct operator_kind {
    const char *roles_key; /* the member of `spec` that a decision is written to */
    const char *manager;   /* its own operator, as `managedBy` names it */
    const char *maker;     /* a kind that makes such objects and then leaves them alone, or NULL */
    bool has_deadline;     /* a mutable activeDeadlineSeconds beside `suspend` */
    bool shrinks;          /* as in struct job_roles, like the next two */
    const char *owner_label, *role_label;
    const char *pod_names[2]; /* around a role's name, for job_roles.pod_names */

    void (*list_roles)(json_t *json, struct role_list *out);
    void (*read_state)(const json_t *json, struct operator_state *out);
    /* A new array of the templates that take a decision, made if need be. NULL if those are its
     * roles' own. */
    json_t *(*open_templates)(json_t *json);
};

/* Sets the outcome if the object has one of these two conditions, or "Failed". */
void operator_read_conditions(const json_t *json, const char *succeeded,
                              struct operator_state *out);

json_t *operator_templates(const json_t *json);
struct job *operator_decode(const json_t *json, const struct decoder *decoder);
int operator_pod_set_of(const struct job *job, const struct pod *pod);
void operator_suspend(const struct job *job, struct job_writes *writes);
void operator_run(const struct job *job, const struct job_start *start, struct job_writes *writes);
void operator_resize(const struct job *job, int pods, struct job_writes *writes);
void operator_expire(const struct job *job, struct job_writes *writes);
void operator_keep_decision(json_t *json, const json_t *old);
bool operator_restore(const json_t *json, bool on_hold, struct job_writes *writes);

#define OPERATOR_OPERATIONS                                                                        \
    .custom = true, .makes_pods = true, .templates = operator_templates,                           \
    .decode = operator_decode, .pod_set_of = operator_pod_set_of, .suspend = operator_suspend,     \
    .run = operator_run, .resize = operator_resize, .expire = operator_expire,                     \
    .restore = operator_restore
