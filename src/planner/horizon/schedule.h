/* A schedule of all jobs, from now until each is expected to end, and what it costs. Times are
 * seconds from now.
 *
 * Each job has a plan of one or two runs, booked on the timelines of its nodes and quotas. The
 * objective is the nodes' energy plus each plan's penalty, so the change that booking or
 * withdrawing one plan makes is exact, and a search needs only add these changes up. */
#pragma once

#include <math.h>

#include "../capacity.h"
#include "andreas/base/map.h"
#include "andreas/base/rng.h"
#include "andreas/planner/plan.h"
#include "extra_timelines.h"

/* Where a job might run. */
struct node_assignment {
    size_t config;
    const int *nodes;  /* as pod_sets_sort() leaves them; lives as long as the schedule */
    double run_s;      /* the median of the whole job here */
    double ready_s;    /* its nodes are up, and what is on its way out has left */
    double startup_s;  /* its nodes are rented for this long before a later start */
    double setbacks_s; /* that it must allow for, of interruptions on spot nodes */
    bool rents;
    bool may_fault;
    bool scatters; /* the job cannot be stopped, and takes part of a node that has no such job */
    bool stays;    /* the job runs here and goes on without a break */
};

struct run_span {
    struct node_assignment assignment;
    double start_s;
    double end_s;
};

/* Two runs mix speeds, or make way for another job half-way. No runs: it cannot be placed. */
struct job_plan {
    int count;
    struct run_span runs[2];
};

/* What is left of a job, in shares of its median. */
struct work_left {
    struct duration share;
    double mean;
    double margin; /* that a plan which ends just in time allows above the mean */
};

/* What a configuration offers a job on an empty cluster. */
struct prospect {

    double cheap_start_s; /* by the tariff alone; NAN until it is needed */
    double least_cost;    /* no single run in it costs less; INFINITY if it cannot run */
    double least_energy;  /* the part of that which is electricity */
};

/* See search_bias.h. */
struct search_bias {
    double idle_per_s;    /* while the job does not run, so that the earlier of equal plans wins */
    double overdue_per_s; /* past the deadline, for a job that puts no price on its time */
    double wait_fee;      /* for not starting now */
    double doubt_fee;   /* for ending with less than the job's confidence; see confidence_bias() */
    double scatter_fee; /* for an assignment that scatters */
    double caution_per_s; /* on top of the late cost */
    double stop_fee;
    double rent_risk; /* 1 to count it */
    double slip; /* a start that lies ahead may slip by this share of the wait, or of the run */
    const double *scarcity; /* money for a GPU and a crowded second, by type; or NULL */
};

struct schedule_job {
    const struct snapshot_job *input;
    struct prospect *prospects; /* by configuration */
    struct work_left *works;    /* by configuration, or one for all if they have one sigma */
    struct job_costs costs;
    struct search_bias bias;
    double lost_work;
    double release_s;

    double money_per_s; /* its electricity at a high price, as the unit of its fees */
    double frugal_s;    /* its whole run in the configuration that takes the least energy */
    double fair_cost;   /* on full nodes of an otherwise empty cluster */
    double least_cost;  /* no plan costs less */
    double shortest_s;  /* its run in the fastest configuration */
    double safest_s;    /* the least time in which it ends with its margin */
    double safest_cost; /* the electricity of that run, taken high */
    double cluster_s;   /* the same if it could use all GPUs of its types; 0 if it has none */
    double blocked_since_s;
    double patience_s;  /* how long it may wait for room before it starves */
    size_t place;       /* from 1, if it waits and queue_order() has ranked it; else 0 */
    int narrowest_gpus; /* the fewest that a pod of its first set has in any configuration */
    bool vague;         /* its run time is too uncertain to plan others around */
    bool pinned;        /* runs, and may not be stopped now */
    bool needs_rent;    /* no owned node would do for it */
    bool eager;         /* starts as soon as it can, whatever that costs */
    bool in_the_way;    /* may wait for room, but not for a lower price */
    bool starved;
    bool one_sigma;
    bool due_to_leave;              /* the last plan had it stop by now */
    bool settled;                   /* see settling.h */
    bool forecast_moved;            /* see forecast.h */
    bool priced, weighed;           /* by plan_price() and plan_weigh_alternative() */
    enum plan_reason reason;        /* in the last plan, until this one is explained */
    double settled_until_s;         /* absolute */
    struct node_assignment current; /* if it runs */
    struct job_plan plan;
    double cost; /* that its plan added when it was booked */
};

struct schedule_node {
    struct timeline timeline;
    const struct node_rates *rates;
    double *watts;         /* by booked GPUs, on top of what others hold */
    double full_gpu_watts; /* of one GPU on the full node */
    double gpu_watts;      /* of one more GPU on the woken node */

    bool closes; /* for a while, so it is never among the unbooked */
    bool rented;
    bool has_unstoppable; /* job, right now */
    bool was_left;        /* by a job of the last plan that is gone */
    int idle_gpus;        /* that no pod holds right now */
    int rank;             /* in schedule.by_merit */
    int *jobs;            /* once for each run here */
    unsigned job_count, job_capacity;
    int first_jobs[6]; /* where those are until they are more */
};

struct pool {
    int first; /* its open nodes are this range of schedule.by_merit */
    int count;
    int owned_count; /* those come first */
    int owned_gpus, widest_owned;
    double gpu_rent_per_s;  /* the least for one GPU of a full node */
    double node_rent_per_s; /* the most for a node */
    bool all_spot;
    struct resources largest;
    double least_gpu_watts;
    double full_gpu_watts;
    double lone_gpu_watts; /* the most that one GPU draws, with its node */
    double top_speed;
    double gpus;
    double load; /* the share of its GPUs that are busy */

    size_t releases; /* counts the runs from now that were withdrawn */
};

/* No node of the pool had room now for this much, and so none has until the next release. */
struct no_room {
    const struct pool *pool;
    size_t releases;
    const uint64_t *allowed;
    struct resources wanted;
    const struct snapshot_pod_set *set; /* if its extras had a part in that, or NULL */
};

enum {
    SCHEDULE_REFUSALS = 64
};

struct schedule {
    const struct snapshot *snap;
    double now_s;
    struct price_curve prices;
    struct capacity capacity; /* the runs that start now */
    struct schedule_node *nodes;
    struct node_rates *rates;      /* apart from the nodes, which a search scans */
    struct timeline_point *points; /* that the nodes' timelines begin with */
    double *watts;                 /* of all nodes */
    struct pool *pools;            /* by type */
    struct timeline *quotas;
    struct extra_timelines extras;
    struct schedule_job *jobs;
    struct prospect *prospects;
    struct work_left *works;
    double *scarcity;     /* by type, for the jobs' biases */
    int *by_merit;        /* open nodes by type, then by the cost of work on them */
    int *by_place;        /* the same ranges, with the nodes of a domain together */
    uint64_t *unbooked;   /* a set of ranks */
    uint64_t *owned;      /* a set of the open nodes; NULL if no node is rented */
    int *price_ends;      /* by rank: where the pool's nodes of the same price and size end */
    int *node_numbers;    /* [n] is n, for one-pod assignments to point at */
    uint64_t *node_keys;  /* by which the next plan finds a node again */
    struct map node_sets; /* from allowed_nodes to its set */
    const bool *last_allowed;
    const uint64_t *last_node_set;
    int **blocks; /* that lists of nodes are cut from */
    size_t block_count;
    size_t block_left; /* in the last, from its beginning */
    double load;       /* the share of all GPUs that are busy; 0 if no newcomers are expected */
    bool vague;        /* most of its jobs are, and no node is rented */
    bool has_windows_ahead;                   /* see windows.h */
    double last_confidence, last_safe_sigmas; /* the one follows from the other, slowly */
    struct no_room refusals[SCHEDULE_REFUSALS];
    size_t refusal_count; /* ever; the oldest are overwritten */
    struct rng rng;
    size_t steps;
};

/* The flags as a set of nodes, as in the capacity. NULL, for all, stays NULL. */
const uint64_t *schedule_node_set(struct schedule *schedule, const bool *allowed);

/* Room for a list, and a copy of one, that live as long as the schedule. */
int *schedule_new_nodes(struct schedule *schedule, int pods);
const int *schedule_keep_nodes(struct schedule *schedule, const int *nodes, int pods);

/* The first start from from_s on at which all quotas of the job have room for length_s. */
double schedule_quota_earliest(const struct schedule *schedule, const struct schedule_job *job,
                               const struct snapshot_config *config, double from_s,
                               double length_s);
/* The same, with room on the nodes as well. */
double schedule_earliest(const struct schedule *schedule, const struct schedule_job *job,
                         const struct node_assignment *assignment, double from_s, double length_s);

static inline const struct snapshot_config *
assignment_config(const struct schedule_job *job, const struct node_assignment *assignment)
{
    return &job->input->spec.configs[assignment->config];
}

static inline struct node_cursor assignment_cursor(const struct schedule_job *job,
                                                   const struct node_assignment *assignment)
{
    return node_cursor_of(assignment_config(job, assignment), assignment->nodes);
}

static inline const struct work_left *job_work(const struct schedule_job *job, size_t config)
{
    return &job->works[job->one_sigma ? 0 : config];
}

static inline bool job_can_use(const struct schedule_job *job, size_t config)
{
    return job->prospects[config].least_cost < INFINITY;
}

/* The expected time for all that is left of the job, on the fastest nodes of the type. */
static inline double job_least_run_s(const struct schedule *schedule,
                                     const struct schedule_job *job, size_t config)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    return job_work(job, config)->mean *
           (shape->run.median_s / schedule->pools[shape->type].top_speed);
}

/* The expected time for all that is left of the job. */
static inline double assignment_left_s(const struct schedule_job *job,
                                       const struct node_assignment *assignment)
{
    return job_work(job, assignment->config)->mean * assignment->run_s;
}

/* How much longer than expected the job must be able to take there. */
static inline double assignment_margin_s(const struct schedule_job *job,
                                         const struct node_assignment *assignment)
{
    return job_work(job, assignment->config)->margin * assignment->run_s + assignment->setbacks_s;
}

static inline double search_bias_scarcity(const struct search_bias *bias, int type)
{
    return bias->scarcity ? bias->scarcity[type] : 0;
}

/* What a second past the deadline adds to the objective. */
static inline double job_overdue_per_s(const struct schedule_job *job)
{
    return job->costs.late_per_s + job->bias.caution_per_s + job->bias.overdue_per_s;
}

static inline double node_watts(const struct schedule_node *node, int gpus)
{
    return node->watts[gpus < node->timeline.limit.gpus ? gpus : node->timeline.limit.gpus];
}

/* How much more than the node's own figure the job draws on these GPUs. */
static inline double node_extra_watts(const struct schedule_node *node,
                                      const struct snapshot_config *config, int gpus)
{
    return config->gpu_watts > 0
               ? cost_extra_watts(&(struct node_use){
                     .rates = node->rates, .gpus = gpus, .gpu_watts = config->gpu_watts})
               : 0;
}

static inline bool job_plan_starts_now(const struct job_plan *plan)
{
    return plan->count && plan->runs[0].start_s == 0;
}

/* Unlike fmin() and fmax(), these compile to one instruction. */
static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}
