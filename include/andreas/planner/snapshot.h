/* Everything that the planner knows, as plain data. The simulator and the controller both fill
 * one in and own all that it points to. Fields are chosen so that zero means "no such limit",
 * except where a comment says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "andreas/model/cost.h"

/* How far apart a job's pods are: the narrowest domain that holds them all. */
enum span {
    SPAN_NODE,
    SPAN_CLIQUE, /* one NVLink fabric */
    SPAN_SWITCH,
    SPAN_BLOCK,
    SPAN_CLUSTER,
    SPAN_COUNT,
};

struct snapshot_node {
    const char *name;
    int type;      /* below snapshot.type_count */
    int gpus;      /* allocatable */
    int held_gpus; /* busy with pods that are not in the snapshot */
    /* GPUs of pods that are on their way out. They count as free, but a start that needs them
     * waits until drained_s. */
    int draining_gpus;
    double drained_s;
    /* Left for the snapshot's jobs, running ones included. */
    int64_t cpu_milli;
    int64_t memory_bytes;
    struct power_curve power; /* this node's own, so with its power factor applied */
    double power_factor;      /* that factor, for jobs with watts of their own; 0 for 1 */
    double speed;             /* required: 1 is the nominal speed of its type */
    double faults_per_s;      /* a fault costs a job its work since the last checkpoint */
    double startup_s;         /* a node that an autoscaler has yet to add takes this long */
    bool closed;              /* takes no new starts; running jobs may stay */
    bool evacuate;            /* closed, and jobs that can be stopped must leave */
    /* Equal non-zero values at a level mean the same domain. [SPAN_NODE] and [SPAN_CLUSTER] are
     * unused. */
    int domain[SPAN_COUNT];
};

/* One way to run a job: `pods` pods at once, all on one GPU type. Pods may share a node. */
struct snapshot_config {
    int type;
    int gpus;     /* per pod */
    int pods;     /* at least 1 */
    double run_s; /* the whole job on nodes of speed 1, pods as close as they can be */
    /* Extra run time, as a share of run_s, when the pods are this far apart. */
    double span_penalty[SPAN_COUNT];
    double gpu_watts; /* this job's draw per GPU; 0 for the node's own figure */
};

struct snapshot_job {
    const char *name;
    uint64_t id; /* unique, and the same in every snapshot */
    double submit_s;
    double deadline_s; /* required: INFINITY for none */
    double late_cost_per_s;

    const struct snapshot_config *configs;
    size_t config_count;
    /* Share of the declared work done so far. It passes 1 when the job overruns. */
    double done;
    /* The true work is within this share of the declared work, either way. */
    double runtime_error;

    bool preemptible;
    bool has_run;                 /* so its next start costs restart_s */
    double restart_s;             /* GPUs held without progress at each start but the first */
    double lost_s;                /* running time that a stop right now would throw away */
    double checkpoint_interval_s; /* bounds what a fault loses; 0 loses the whole run */
    double not_before_s;          /* no start before this */

    int64_t cpu_milli; /* per pod */
    int64_t memory_bytes;
    /* One flag for each node, or NULL for all. Jobs with equal limits share one array. */
    const bool *allowed_nodes;
    const struct snapshot_quota *quota; /* one of snapshot.quotas, or NULL */

    /* Where it runs now: NULL, or a node index for each pod of configs[config]. */
    const int *nodes;
    size_t config;
    double progress_from_s; /* when its current restart is, or was, over */
    double locked_until_s;  /* not stopped, moved or resized before this */
};

/* A cap on the GPUs that some jobs hold together. */
struct snapshot_quota {
    int gpus;
};

struct snapshot {
    const struct snapshot_node *nodes;
    size_t node_count;
    size_t type_count;
    const struct snapshot_job *jobs;
    size_t job_count;
    const struct snapshot_quota *quotas;
    size_t quota_count;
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

enum span snapshot_span(const struct snapshot *snap, const int *nodes, int pods);

/* Seconds for the whole job on these nodes, one for each pod. The slowest sets the pace. */
double snapshot_run_s(const struct snapshot *snap, const struct snapshot_config *config,
                      const int *nodes);

/* Whether the job may be stopped, moved or resized at now_s. True for one that waits. */
bool snapshot_movable(const struct snapshot_job *job, double now_s);

/* Whether the job runs on a node that is being evacuated. */
bool snapshot_must_leave(const struct snapshot *snap, const struct snapshot_job *job);

/* The share of the declared work that is expected to be left. Never zero: a job that overruns is
 * expected to go on for a part of its overrun. */
double snapshot_work_left(const struct snapshot_job *job);
