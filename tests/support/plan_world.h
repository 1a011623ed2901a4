/* Small snapshots for planner tests. */
#pragma once

#include "andreas/planner/plan.h"
#include "check.h"

#define WORLD_NOW_S 1.8e9

enum {
    WORLD_NODES = 40,
    WORLD_JOBS = 100,
    WORLD_CONFIGS = 4,
    WORLD_SETS = 3,
    WORLD_PODS = 12,
    WORLD_QUOTAS = 3,
    WORLD_RESOURCES = 2,
    WORLD_TEAMS = 4,
    WORLD_RESERVATIONS = 2,
};

/* Must not be moved once it is set up. */
struct world {
    struct snapshot snap;
    struct snapshot_node nodes[WORLD_NODES];
    char node_names[WORLD_NODES][8];
    struct snapshot_job jobs[WORLD_JOBS];
    struct snapshot_config configs[WORLD_JOBS][WORLD_CONFIGS];
    struct snapshot_pod_set pod_sets[WORLD_JOBS][WORLD_CONFIGS][WORLD_SETS];
    size_t job_quotas[WORLD_JOBS][WORLD_QUOTAS];
    int placed[WORLD_JOBS][WORLD_PODS];
    struct snapshot_quota quotas[WORLD_QUOTAS];
    struct snapshot_resource resources[WORLD_RESOURCES]; /* a node has no nic, and one port */
    /* The snapshot has none of these until a test sets its counts. */
    struct snapshot_team teams[WORLD_TEAMS];
    struct amount guarantees[WORLD_TEAMS];
    struct snapshot_reservation reservations[WORLD_RESERVATIONS];
    struct tariff tariff;
    struct plan_request request;
    struct plan plan;
};

/* Two GPU types, 0.2 a kWh, a PUE of 1, and the horizon policy. */
void world_init(struct world *world);
void world_clear(struct world *world);
/* The same around a cmocka test. */
int world_set_up(void **world);
int world_tear_down(void **world);
#define WORLD_TEST(name, world)                                                                    \
    cmocka_unit_test_prestate_setup_teardown(name, world_set_up, world_tear_down, world)

/* Draws 400 W plus 200 W a GPU. */
struct snapshot_node *world_node(struct world *world, int type, int gpus);
/* On type 0, not preemptible, 1 an hour when late. Times are from now. */
struct snapshot_job *world_job(struct world *world, int gpus, double run_s, double due_s);
struct snapshot_config *world_config(struct world *world, struct snapshot_job *job, int type,
                                     int gpus, double run_s);
/* The first pod set of the job's configuration. It starts as one pod. */
struct snapshot_pod_set *world_pods(struct world *world, const struct snapshot_job *job,
                                    size_t config);
/* Adds a set to that configuration. */
struct snapshot_pod_set *world_more_pods(struct world *world, const struct snapshot_job *job,
                                         size_t config, int count, int gpus);
void world_quota(struct world *world, struct snapshot_job *job, size_t quota);
/* Of type 0. Teams are numbered from 1, as in a job. */
void world_guarantee(struct world *world, int team, int gpus);
/* Runs the job's first configuration with all pods on the node. */
void world_place(struct world *world, struct snapshot_job *job, int node);
void world_price(struct world *world, double from_now_s, double price_per_kwh);

/* Plans, warm-started from the last plan, and fails the test if the plan breaks any limit. */
const struct plan_job *world_plan(struct world *world);
/* Carries the plan out at once. Returns how many jobs started, stopped or moved. */
int world_follow(struct world *world);
/* Jobs progress as declared. One that is done disappears, and the last takes its place. */
void world_advance(struct world *world, double seconds);
/* The time until the next finish or timer. */
double world_next_event_s(const struct world *world);
