/* Everything that the planner knows, as plain data. The simulator and the controller both fill
 * one in and own all that it points to. Fields are chosen so that zero means "no such limit",
 * except where a comment says otherwise.
 *
 * A node's or a job's `spec` is what it is, offers or asks: any change to it is news, and makes
 * the planner search again. Its `status` is what changes by itself or by following a plan. A new
 * member of either needs a line in its table in snapshot_members.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "andreas/model/cost.h"
#include "andreas/model/resources.h"
#include "andreas/model/span.h"

/* What the planner books for a job that is endless. */
#define SNAPSHOT_ENDLESS_S (365 * 24 * SECONDS_PER_HOUR)

/* What a node has besides GPUs, CPU and memory: a device, huge pages, a port, room for pods. */
struct snapshot_resource {
    const char *name; /* unique, and the same in every snapshot */
    int64_t per_node; /* on each node that states no amount of its own */
};

struct snapshot_node_spec {
    const char *name;
    int type;      /* below snapshot.type_count */
    int gpus;      /* allocatable */
    int held_gpus; /* busy with pods that are not in the snapshot */
    /* Left for the snapshot's jobs, running ones included. */
    int64_t cpu_milli;
    int64_t memory_bytes;
    struct amounts resources; /* of snapshot.resources */
    struct power_curve power; /* this node's own, so with its power factor applied */
    double power_factor;      /* that factor, for jobs with watts of their own; 0 for 1 */
    double speed;             /* required: 1 is the nominal speed of its type */
    double startup_s;         /* a node that an autoscaler has yet to add takes this long */
    /* Above 0 for a rented node, which is paid for from its request until it has stood empty for
     * linger_s. Once it is gone, another takes replacement_s to come. */
    double rent_per_hour;
    double linger_s;
    double replacement_s;
    double interruptions_per_day; /* above 0 for a spot node; each is like a fault */
    bool closed;                  /* takes no new starts; running jobs may stay */
    bool evacuate;                /* closed, and jobs that can be stopped must leave */
    /* Equal non-zero values at a level mean the same domain. [SPAN_NODE] and [SPAN_CLUSTER] are
     * unused. */
    int domain[SPAN_COUNT];
};

struct snapshot_node_status {
    /* GPUs of pods that are on their way out. They count as free, but a start that needs them
     * waits until drained_s. */
    int draining_gpus;
    double drained_s;
    /* A fault costs a job its work since the last checkpoint. The rate fades after each. */
    double faults_per_s;
    double paid_until_s; /* a rented node stays until then, even if no job uses it */
};

struct snapshot_node {
    struct snapshot_node_spec spec;
    struct snapshot_node_status status;
};

/* What one pod takes that most pods do not. */
struct snapshot_extras {
    struct amounts resources; /* of snapshot.resources, on its node */
    struct amounts charges;   /* of the `amount` of snapshot.quotas, if its job lists them */
};

/* Equal pods. */
struct snapshot_pod_set {
    int count;                 /* at least 1 */
    struct resources requests; /* of each pod, with at least one GPU */
    /* One flag for each node, or NULL for all. Equal limits should share one array. */
    const bool *allowed_nodes;
    int other_type; /* 0, as for a first set, or 1 + a type to use in place of its configuration's
                     */
    const struct snapshot_extras *extras; /* or NULL; equal ones should be shared too */
};

/* One way to run a job: the pods of all its sets at once, each set on one GPU type. Pods may share
 * a node. A list of a configuration's nodes has one for each pod, set after set. */
struct snapshot_config {
    int type;
    int pod_set_count;                       /* at least 1 */
    const struct snapshot_pod_set *pod_sets; /* may be shared between configurations */
    /* The whole job on nodes of speed 1, pods as close as they can be. A hard time limit is its
     * limit_s. */
    struct duration run;
    /* Extra run time, as a share of that, when the pods are this far apart. */
    double span_penalty[SPAN_COUNT];
    double gpu_watts; /* this job's draw per GPU; 0 for the node's own figure */
    /* 0, or an enum span: its pods must share a domain of that level, or else a node. */
    int within;
};

struct snapshot_job_spec {
    const char *name;
    uint64_t id; /* unique, and the same in every snapshot */
    double submit_s;
    double deadline_s; /* required: INFINITY for none */
    double late_cost_per_s;
    /* For ending later than its fastest configuration would have, if started at submit_s. */
    double delay_cost_per_s;
    /* It waits or runs slowly by choice only while its deadline stays this likely; below 1. */
    double confidence;
    /* It starts as soon as there is room and is not paused by choice. A job with neither a deadline
     * nor a delay cost is always prompt. */
    bool prompt;
    bool rents_to_start; /* with `prompt`: even if it could wait for GPUs that are not rented */
    /* It holds its GPUs for ever, whatever its run times say. Its costs are those of a year. */
    bool endless;
    bool part; /* of a job that is planned in several parts, and so no arrival of its own */

    const struct snapshot_config *configs;
    size_t config_count;
    /* Indices in snapshot.quotas, each at most once. It must keep within all of them. */
    const size_t *quotas;
    size_t quota_count;

    int team;        /* 1 + an index in snapshot.teams; jobs with 0 share one */
    int reservation; /* 1 + the index of the one that it may use, or 0 */
    int priority;    /* within its team, the higher goes first and may stop the lower */
    bool never_preempts;

    bool preemptible;
    bool restartable; /* with `preemptible`: a stop loses all its work, whatever lost_s says */
    double restart_s; /* GPUs held without progress at each start but the first */
    double checkpoint_interval_s; /* bounds what a fault loses; 0 loses the whole run */
};

struct snapshot_job_status {
    /* Work done so far, as a share of the median. It passes 1 in half of all jobs. */
    double done;
    bool has_run;        /* so its next start costs restart_s */
    double lost_s;       /* running time that a stop right now would throw away */
    double not_before_s; /* no start before this */

    /* Where it runs now: NULL, or a node index for each pod of configs[config]. */
    const int *nodes;
    size_t config;
    double progress_from_s; /* when its current restart is, or was, over */
    double locked_until_s;  /* not stopped, moved or resized before this */
};

struct snapshot_job {
    struct snapshot_job_spec spec;
    struct snapshot_job_status status;
};

enum {
    SNAPSHOT_ANY_GPUS = 1 << 30
};

/* A cap on what some jobs hold together: their GPUs, and the charges of their pods. */
struct snapshot_quota {
    const char *name; /* unique, and the same in every snapshot */
    int gpus;         /* required: SNAPSHOT_ANY_GPUS for no cap on those */
    int64_t amount;
};

struct snapshot_team {
    const char *name;          /* unique, and the same in every snapshot */
    int parent;                /* 1 + an index, or 0. There is no cycle. */
    double weight;             /* required */
    int max_gpus;              /* required: SNAPSHOT_ANY_GPUS for no cap. With its children's. */
    struct amounts guaranteed; /* by type; it has at least what its children do */
    double recent_gpus;        /* of its own jobs; see model/recent_use.h */
};

/* For a period, only jobs that name it may use these GPUs. */
struct snapshot_reservation {
    const char *name; /* unique, and the same in every snapshot */
    double from_s, to_s;
    struct amounts gpus; /* by type, on any nodes; */
    const bool *nodes;   /* or else a flag for each node */
};

struct terms;

struct snapshot {
    const struct snapshot_node *nodes;
    size_t node_count;
    size_t type_count;
    const struct snapshot_job *jobs;
    size_t job_count;
    const struct snapshot_quota *quotas;
    size_t quota_count;
    const struct snapshot_resource *resources;
    size_t resource_count;
    const struct snapshot_team *teams;
    size_t team_count;
    const struct snapshot_reservation *reservations;
    size_t reservation_count;
    bool one_pool; /* shares and priorities do not count; caps and reservations still do */
    const struct terms *terms; /* NULL; the planner's own */
    struct energy_prices prices;

    double start_delay_s; /* from a decision to start until the job runs */
    double stop_delay_s;  /* from a decision to stop until its GPUs are free */
    double min_run_s;     /* what a job that starts now will be locked for */
    /* A job waits beside free GPUs only to save more than this much money. */
    double min_saving;
    /* A job that has waited this long for room, with or without a deadline, has GPUs kept free for
     * it as they come up. */
    double starvation_s;
};

/* A configuration of one set, which it borrows. */
static inline struct snapshot_config
snapshot_config_of(int type, const struct snapshot_pod_set *set, struct duration run)
{
    return (struct snapshot_config){.type = type, .pod_set_count = 1, .pod_sets = set, .run = run};
}

/* A copy of the configurations and their pod sets in one allocation, for free(). It shares their
 * flags of allowed nodes. */
struct snapshot_config *snapshot_configs_copy(const struct snapshot_config *configs, size_t count);

static inline int snapshot_pod_count(const struct snapshot_config *config)
{
    int count = config->pod_sets[0].count;
    for (int s = 1; s < config->pod_set_count; s++)
        count += config->pod_sets[s].count;
    return count;
}

/* Of all pods together. */
static inline struct resources snapshot_requests(const struct snapshot_config *config)
{
    const struct snapshot_pod_set *sets = config->pod_sets;
    struct resources sum = resources_times(sets[0].requests, sets[0].count);
    for (int s = 1; s < config->pod_set_count; s++)
        sum = resources_plus(sum, resources_times(sets[s].requests, sets[s].count));
    return sum;
}

/* The set of the pod at this place in a list of the configuration's nodes. */
static inline const struct snapshot_pod_set *
snapshot_pod_set_of(const struct snapshot_config *config, int pod)
{
    const struct snapshot_pod_set *set = config->pod_sets;
    for (; pod >= set->count; set++)
        pod -= set->count;
    return set;
}

static inline int snapshot_set_type(const struct snapshot_config *config,
                                    const struct snapshot_pod_set *set)
{
    return set->other_type ? set->other_type - 1 : config->type;
}

static inline int snapshot_gpus_of(const struct snapshot_config *config, int type)
{
    int gpus = 0;
    for (int s = 0; s < config->pod_set_count; s++)
        if (snapshot_set_type(config, &config->pod_sets[s]) == type)
            gpus += config->pod_sets[s].count * config->pod_sets[s].requests.gpus;
    return gpus;
}

static inline bool snapshot_mixes_types(const struct snapshot_config *config)
{
    for (int s = 1; s < config->pod_set_count; s++)
        if (snapshot_set_type(config, &config->pod_sets[s]) != config->type)
            return true;
    return false;
}

static inline enum span snapshot_widest_span(const struct snapshot_config *config)
{
    return config->within ? (enum span)config->within : SPAN_CLUSTER;
}

static inline bool snapshot_allows(const struct snapshot_pod_set *set, int node)
{
    return !set->allowed_nodes || set->allowed_nodes[node];
}

/* A quota's cap, and what a configuration takes of it, in the form of a node's: the amount stands
 * where the memory does. */
static inline struct resources snapshot_quota_cap(const struct snapshot_quota *quota)
{
    return (struct resources){.gpus = quota->gpus, .memory_bytes = quota->amount};
}

static inline struct resources snapshot_quota_use(const struct snapshot_config *config,
                                                  size_t quota)
{
    struct resources use = {0};
    for (int s = 0; s < config->pod_set_count; s++) {
        const struct snapshot_pod_set *set = &config->pod_sets[s];
        use.gpus += set->count * set->requests.gpus;
        if (set->extras)
            use.memory_bytes = amount_add(use.memory_bytes,
                                          amounts_get(set->extras->charges, quota, 0), set->count);
    }
    return use;
}

static inline struct amounts snapshot_set_resources(const struct snapshot_pod_set *set)
{
    return set->extras ? set->extras->resources : (struct amounts){0};
}

/* What the node has of one of snapshot.resources. */
static inline int64_t snapshot_node_resource(const struct snapshot *snap, int node, size_t resource)
{
    return amounts_get(snap->nodes[node].spec.resources, resource,
                       snap->resources[resource].per_node);
}

/* Whether no quota of the job is too small for the configuration, even with nothing else in it. */
bool snapshot_quotas_admit(const struct snapshot *snap, const struct snapshot_job *job,
                           const struct snapshot_config *config);

enum span snapshot_span(const struct snapshot *snap, const int *nodes, int pods);
/* Whether these nodes, one for each pod, meet the configuration's `within`. */
bool snapshot_keeps_within(const struct snapshot *snap, const struct snapshot_config *config,
                           const int *nodes);

/* Median seconds for the whole job on these nodes, one for each pod. The slowest sets the pace. */
double snapshot_run_s(const struct snapshot *snap, const struct snapshot_config *config,
                      const int *nodes);

/* Whether the job may be stopped, moved or resized at now_s. True for one that waits. */
bool snapshot_movable(const struct snapshot_job *job, double now_s);

/* Whether the job runs on a node that is being evacuated. */
bool snapshot_must_leave(const struct snapshot *snap, const struct snapshot_job *job);

/* What is left of the job in a configuration, if the whole took a median of one second. Never
 * zero: a job that overruns is expected to go on for at least a part of its overrun. */
struct duration snapshot_work_left(const struct snapshot_job *job,
                                   const struct snapshot_config *config);

/* The job and the node as cost_of_run() takes them. */
struct job_costs snapshot_job_costs(const struct snapshot_job *job);
struct node_rates snapshot_node_rates(const struct snapshot_node *node);
