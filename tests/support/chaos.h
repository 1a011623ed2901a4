/* A whole cluster in memory and on one thread: an API server that fails on purpose, a Job
 * controller, training operators, a kube-scheduler and kubelets, around the real cache, webhooks,
 * verbs, controller and planner. Its kube-scheduler offers every node, so only andreas prevents
 * over-commitment. */
#pragma once

#include "andreas/base/rng.h"
#include "andreas/controller/controller.h"
#include "andreas/extender/binder.h"
#include "andreas/webhook/admission.h"

#define CHAOS_GPU "nvidia.com/gpu"
#define CHAOS_TICK_S 5.0
/* A TrainJob's JobSet has its name, and is stored under that with this ending. */
#define CHAOS_OWN_JOB_SET ".jobset"

enum chaos_effect {
    CHAOS_SOUND,
    CHAOS_REFUSES,   /* 403 */
    CHAOS_ERRS,      /* 500 */
    CHAOS_CONFLICTS, /* 409 */
    CHAOS_UNDOES,    /* it answers 200 and changes nothing */
    CHAOS_HANGS,     /* until the call times out, two ticks later */
    CHAOS_IS_SLOW,   /* it works, a tick later */
    CHAOS_EFFECTS,
};

enum chaos_writes {
    CHAOS_ALL,
    CHAOS_STARTS,
    CHAOS_STOPS,
};

/* A lasting fault of the patches whose path holds `part`, as under a broken webhook. */
struct chaos_fault {
    const char *part;
    enum chaos_effect effect;
    enum chaos_writes writes;
    int hits;
};

enum chaos_job_kind {
    CHAOS_JOB,
    CHAOS_JOB_SET,
    CHAOS_TRAIN_JOB,
    CHAOS_PYTORCH_JOB,
    CHAOS_RAY_JOB,
    CHAOS_LABELLED_PODS, /* this and the rest are gangs of gated pods, which nothing makes again */
    CHAOS_MPI_JOB,
    CHAOS_RAY_CLUSTER,
    CHAOS_LEADER_WORKER_SET,
    CHAOS_POD_GROUP,
    CHAOS_JOB_KINDS,
};

struct chaos_job {
    enum chaos_job_kind kind;
    const char *namespace, *name;
    json_t *annotations; /* may be NULL */
    json_t *pod;
    int pods;
    bool gang;     /* only a Job can be none */
    bool vanishes; /* a Job that is deleted as it ends */
};

struct chaos_late_call;

struct chaos {
    struct rng rng;
    double now_s;
    double fault_share; /* of calls and of deliveries */
    bool webhooks_away; /* even while andreas runs */
    const char *user;   /* who the webhooks are told is asking, or NULL */
    char broken[300];   /* the first invariant that failed, or "" */

    /* The API server. A stored object is never changed, only replaced. */
    json_t *objects[KIND_COUNT]; /* by name, and ledgers by namespace */
    json_t *events[KIND_COUNT];  /* not yet delivered: [deleted, object] */
    json_t *runtimes;            /* of TrainJobs, by name */
    json_t *checkpoints;         /* the ticks that are left, by a pod's "resumes" */
    json_t *dry_run;             /* the reply to the last */
    int version;
    struct kube_api api;
    /* Optional. Sees each call first, and fails it by giving anything but OK. */
    enum status (*intercept)(struct chaos *world, const struct kube_call *call);

    struct chaos_fault faults[2];
    struct chaos_late_call *late_calls; /* not yet answered */
    size_t late_call_count;
    double blocked_s;    /* for which calls have kept their callers waiting */
    int false_successes; /* pods that were told to stop, and were counted as having succeeded */

    /* The andreas process. Its stats outlive it, as a Prometheus counter's increase does. */
    struct config *config;
    struct sign_key key;
    struct stats *stats;
    struct team_stats *team_stats;
    struct signal_flag changed;
    struct cache *cache;
    struct controller *controller;
    struct controller_hooks hooks;
    struct events *posted; /* where its Events go, or NULL */
    bool dead;
    int lives;
    double wake_s;
};

/* chaos_api.c */
void chaos_init(struct chaos *world, uint64_t seed, struct config *config);
void chaos_clear(struct chaos *world);
/* A number from the environment. */
uint64_t chaos_setting(const char *name, uint64_t fallback);
bool chaos_chance(struct chaos *world, double share);
void chaos_break(struct chaos *world, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Each takes the reference to its JSON. Creation goes through the webhooks, and fails if the pod
 * webhook cannot be reached. */
bool chaos_create(struct chaos *world, enum object_kind kind, json_t *object);
void chaos_patch(struct chaos *world, enum object_kind kind, const char *name, json_t *patch);
void chaos_remove(struct chaos *world, enum object_kind kind, const char *name);
/* With its grace period. */
void chaos_delete_pod(struct chaos *world, const char *pod);
/* The same, as a drain or a scheduler does it. */
void chaos_evict(struct chaos *world, const char *pod);
void chaos_answer_late_calls(struct chaos *world);

/* chaos_workloads.c. Takes the job's JSON. False if it must be tried again. */
bool chaos_submit(struct chaos *world, const struct chaos_job *job);

/* chaos_operators.c. One round of the operator of the job that is stored under `key`. */
void chaos_run_operator(struct chaos *world, const char *key, const json_t *job);
bool chaos_has_ended(const json_t *job);

/* chaos_actors.c. A node's own field "refuses" is the reason with which its kubelet refuses pods,
 * and with "barred" kube-scheduler does not offer it. A pod's "ticks" says how long it runs,
 * with "traps" it exits with 0 when told to stop, and "resumes" names its checkpoint. */
void chaos_run_jobs(struct chaos *world);
void chaos_schedule(struct chaos *world);
void chaos_run_pods(struct chaos *world);
/* Restarts it if it is dead, delivers some events, and steps its controller. */
void chaos_run_andreas(struct chaos *world);
/* A tick passes, and each of the four has its turn. */
void chaos_tick(struct chaos *world);
void chaos_fill(struct chaos *world, struct cache *cache, enum object_kind kind);

/* A copy of the template, with that name and controller. */
json_t *chaos_made_by(const json_t *owner, const json_t *template, const char *name);
int chaos_pod_gpus(const json_t *pod);
bool chaos_pod_is_live(const json_t *pod);
/* The caller frees it. NULL if the object has none. */
struct job_status *chaos_status(const struct chaos *world, enum object_kind kind, const char *name);
/* One of the controller's metrics, with its labels; NAN if there is none. */
double chaos_metric(const struct chaos *world, const char *series);
