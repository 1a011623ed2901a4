/* A schedule of all jobs, from now until each is expected to end, and what it costs. Times are
 * seconds from now.
 *
 * Each job has a route of one or two legs, booked on the timelines of its nodes and quota. The
 * objective is the nodes' energy plus each route's penalty, so the change that booking or
 * withdrawing one route makes is exact, and a search needs only add these changes up. */
#pragma once

#include <math.h>

#include "../board.h"
#include "andreas/base/map.h"
#include "andreas/base/rng.h"
#include "timeline.h"

/* Where a job might run. */
struct site {
    size_t config;
    const int *nodes; /* one for each pod; lives as long as the agenda */
    double run_s;     /* of the whole job here */
    double ready_s;   /* its nodes are up, and what is on its way out has left */
    double faults_per_s;
    bool stays; /* the job runs here and goes on without a break */
};

struct leg {
    struct site site;
    double start_s;
    double end_s;
};

/* Two legs mix speeds, or make way for another job half-way. No legs: it cannot be placed. */
struct route {
    int count;
    struct leg legs[2];
};

/* What a configuration offers a job on an empty cluster. */
struct prospect {
    bool possible;
    double run_s;         /* of the work that is left, on the fastest node */
    double cheap_start_s; /* by the tariff alone; NAN until it is needed */
    double least_cost;    /* no single leg in this configuration costs less */
    double least_energy;  /* the part of that which is not lateness */
};

struct task {
    const struct snapshot_job *job;
    const uint64_t *allowed; /* a set of nodes as in the board, or NULL for all */
    struct prospect *prospects;
    double work;   /* the share of the job that is expected to be left */
    double spread; /* the truth is within this much of it */
    double lost_work;
    double release_s;
    double deadline_s;
    double late_cost_per_s;
    double wait_cost_per_s;
    double move_fee;
    double money_per_s; /* its electricity at a high price, as the unit of its fees */
    double fair_cost;   /* on full nodes of an otherwise empty cluster */
    double least_cost;  /* no route costs less */
    double shortest_s;  /* its run in the fastest configuration */
    double blocked_since_s;
    bool pinned; /* runs, and may not be stopped now */
    bool eager;  /* starts as soon as it can, whatever that costs */
    bool starved;
    bool due_to_leave;   /* the last plan had it stop by now */
    struct site current; /* if it runs */
    struct route route;
    double cost; /* that its route added when it was booked */
};

struct host {
    struct timeline timeline;
    double *watts;         /* by booked GPUs, on top of what others hold */
    double full_gpu_watts; /* of one GPU on the full node */
    double gpu_watts;      /* of one more GPU on the woken node */
    double power_factor;
    int idle_gpus; /* that no pod holds right now */
    int rank;      /* in agenda.by_merit */
    int *tasks;    /* with a leg here, once for each pod */
    size_t task_count;
    size_t task_capacity;
};

struct pool {
    int first; /* its open nodes are this range of agenda.by_merit */
    int count;
    struct usage largest;
    double least_gpu_watts;
    double full_gpu_watts;
    double top_speed;
    double gpus;
    double load;     /* the share of its GPUs that are busy */
    double scarcity; /* money for a GPU and a crowded second */
    size_t releases; /* counts the legs from now that were withdrawn */
};

/* No node of the pool had room now for this much, and so none has until the next release. */
struct refusal {
    const struct pool *pool;
    size_t releases;
    const uint64_t *allowed;
    struct usage wanted;
};

enum {
    AGENDA_REFUSALS = 64
};

struct agenda {
    const struct snapshot *snap;
    double now_s;
    struct forecast forecast;
    struct board board; /* the legs that start now */
    struct host *hosts;
    struct pool *pools; /* by type */
    struct timeline *quotas;
    struct task *tasks;
    struct prospect *prospects;
    int *by_merit;        /* open nodes by type, then by the cost of work on them */
    int *by_place;        /* the same ranges, with the nodes of a domain together */
    uint64_t *unbooked;   /* a set of ranks */
    int *node_numbers;    /* [n] is n, for one-pod sites to point at */
    struct map node_sets; /* from allowed_nodes to its set */
    int **kept_nodes;
    size_t kept_count;
    double load; /* the share of all GPUs that are busy; 0 if no newcomers are expected */
    struct refusal refusals[AGENDA_REFUSALS];
    size_t refusal_count; /* ever; the oldest are overwritten */
    struct rng rng;
    size_t steps;
};

void agenda_init(struct agenda *agenda, const struct snapshot *snap, double now_s, uint64_t seed,
                 struct demand demand);
void agenda_clear(struct agenda *agenda);

/* A copy that lives as long as the agenda. */
const int *agenda_keep_nodes(struct agenda *agenda, const int *nodes, int pods);

/* Books the route as the task's own, and returns what it adds to the objective. */
double agenda_book(struct agenda *agenda, struct task *task, const struct route *route);
/* Returns what that takes off the objective. The task keeps its route, unbooked. */
double agenda_withdraw(struct agenda *agenda, struct task *task);

/* The first start from from_s on at which the site and the task's quota have room for length_s. */
double agenda_earliest(const struct agenda *agenda, const struct task *task,
                       const struct site *site, double from_s, double length_s);

static inline const struct snapshot_config *site_config(const struct task *task,
                                                        const struct site *site)
{
    return &task->job->configs[site->config];
}

static inline struct usage task_pods(const struct task *task, const struct snapshot_config *config,
                                     int pods)
{
    return (struct usage){config->gpus * pods, task->job->cpu_milli * pods,
                          task->job->memory_bytes * pods};
}

/* How many pods from `pod` on share its node. A site lists those of a node together. */
static inline int pods_together(const int *nodes, int pods, int pod)
{
    int count = 1;
    while (pod + count < pods && nodes[pod + count] == nodes[pod])
        count++;
    return count;
}

static inline double host_watts(const struct host *host, int gpus)
{
    return host->watts[gpus < host->timeline.limit.gpus ? gpus : host->timeline.limit.gpus];
}

/* How much more than the node's own figure the job draws on these GPUs. */
static inline double host_extra_watts(const struct host *host, const struct snapshot_config *config,
                                      int gpus)
{
    return config->gpu_watts > 0 ? gpus * (config->gpu_watts * host->power_factor - host->gpu_watts)
                                 : 0;
}

static inline bool route_starts_now(const struct route *route)
{
    return route->count && route->legs[0].start_s == 0;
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
