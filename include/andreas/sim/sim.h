/* Replays an instance under a policy, through the same plan_build() as the service. */
#pragma once

#include "andreas/planner/plan.h"
#include "andreas/sim/instance.h"

/* What the planner is not told. */
enum sim_blindness {
    SIM_BLIND_TOPOLOGY = 1,
    SIM_BLIND_VARIABILITY = 2,
    SIM_BLIND_FAULTS = 4, /* it still sees that a node is down */
};

struct sim_options {
    enum policy policy;
    uint64_t seed;
    unsigned blind;
    /* Each may be NULL. */
    void (*progress)(void *context, size_t finished_jobs);
    void (*observe)(void *context, const struct snapshot *snap, double now_s); /* before a plan */
    void *context;
};

/* A stretch in which one pod holds its GPUs. */
struct sim_run {
    size_t job;
    int node;
    int gpus;
    int config; /* of the job's workload */
    int pod_set;
    double start_s;
    double end_s;
};

struct sim_spread {
    double mean_s, median_s, p95_s, longest_s;
};

/* What became of a team's own jobs. */
struct sim_team {
    size_t jobs, late_jobs;
    struct cost cost;
    double gpu_seconds;
    struct sim_spread wait;       /* from submission until the first start */
    struct sim_spread turnaround; /* from submission until the end */
};

struct sim_result {
    enum policy policy;
    bool recorded;        /* no policy made it: it is what really happened */
    struct sim_run *runs; /* by start */
    size_t run_count;
    double *start_s, *finish_s; /* of each job */
    struct cost cost;
    double idle_rent;       /* the part of its rent that no job has a share in */
    size_t interruptions;   /* of busy spot nodes */
    struct sim_team *teams; /* first the jobs that name none, then those of each team */
    struct sim_team all;
    size_t late_jobs;
    /* Jobs that took no longer than the 9 in 10 bound that they had at their first start. */
    size_t within_bound;
    size_t restarts;
    size_t faulted_runs;
    size_t plans;
    double end_s;
};

/* Fails only if the policy leaves a job waiting for ever, or keeps stopping it before it has saved
 * any work. On failure there is nothing to clear. */
enum status sim_run(const struct instance *instance, const struct sim_options *options,
                    struct sim_result *out, struct error *err);
/* What really happened, for an instance with a history. Runs that its nodes could not have held are
 * on others, numbered from node_count. */
void sim_recorded(const struct instance *instance, struct sim_result *out);
void sim_result_clear(struct sim_result *result);

const char *sim_result_name(const struct sim_result *result);
double sim_share_within_bound(const struct sim_result *result);

/* job,node,gpus,start_s,end_s */
void sim_write_schedule(const struct instance *instance, const struct sim_result *result,
                        struct buf *out);
