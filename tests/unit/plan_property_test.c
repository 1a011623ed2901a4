/* Random clusters with every limit of a snapshot, followed until they are empty. world_plan()
 * checks each plan against the limits. */
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;
static struct rng rng;
static bool allowed[WORLD_NODES];
static double unit_s;
static struct amount nics[WORLD_NODES];
static const struct amount nic = {0, 1}, port = {1, 1}, both[] = {{0, 2}, {1, 1}}, charge = {2, 3};
static const struct snapshot_extras extras[] = {{.resources = {&nic, 1}},
                                                {{&port, 1}, {&charge, 1}},
                                                {.resources = {both, 2}},
                                                {.charges = {&charge, 1}}};

static bool chance(double share)
{
    return rng_unit(&rng) < share;
}

static int between(int low, int high)
{
    return low + (int)rng_below(&rng, (size_t)(high - low) + 1);
}

static void draw_cluster(void)
{
    unit_s = chance(0.5) ? HOUR : 5;
    for (int n = 0, count = chance(0.3) ? between(20, WORLD_NODES) : between(1, 6); n < count;
         n++) {
        struct snapshot_node *node = world_node(w, between(0, 1), 1 << between(0, 3));
        node->spec.held_gpus = chance(0.2) ? between(0, node->spec.gpus) : 0;
        node->spec.cpu_milli = 1000L * between(2, 16);
        node->spec.memory_bytes = (int64_t)between(2, 16) << 30;
        node->spec.speed = chance(0.3) ? rng_between(&rng, 0.8, 1.1) : 1;
        node->status.faults_per_s = chance(0.1) ? 0.01 / unit_s : 0;
        node->spec.startup_s = chance(0.05) ? 0.1 * unit_s : 0;
        node->spec.domain[SPAN_SWITCH] = between(0, 3);
        node->spec.domain[SPAN_CLIQUE] = n % 3; /* across the switches */
        allowed[n] = chance(0.6);
        nics[n] = (struct amount){0, between(1, 3)};
        node->spec.resources = (struct amounts){&nics[n], chance(0.7)};
    }
    for (int step = 1, count = chance(0.6) ? 30 : 0; step < count; step++)
        world_price(w, step * unit_s, rng_between(&rng, -0.03, 0.4));
    w->quotas[0].gpus = between(1, 8);
    w->quotas[1].gpus = between(4, 16);
    w->quotas[2].gpus = between(8, 32);
    w->quotas[2].amount = between(2, 20);
    w->snap.start_delay_s = chance(0.5) ? 0.02 * unit_s : 0;
    w->snap.stop_delay_s = chance(0.5) ? 0.02 * unit_s : 0;
    w->snap.min_run_s = chance(0.5) ? 0.3 * unit_s : 0;
    w->snap.min_saving = chance(0.5) ? 0.01 * unit_s / HOUR : 0;
    w->snap.starvation_s = chance(0.5) ? 3 * unit_s : 0;
}

static void draw_requests(struct snapshot_config *config, struct snapshot_pod_set *sets)
{
    config->run.sigma = chance(0.5) ? 0 : chance(0.8) ? 0.05 : 0.5;
    for (int s = 0; s < config->pod_set_count; s++) {
        sets[s].requests.cpu_milli = 1000L * between(0, 4);
        sets[s].requests.memory_bytes = (int64_t)between(0, 4) << 30;
        sets[s].allowed_nodes = chance(0.3) ? allowed : NULL;
        sets[s].extras = chance(0.3) ? &extras[rng_below(&rng, COUNT_OF(extras))] : NULL;
    }
}

static void draw_job(void)
{
    double run_s = unit_s * rng_between(&rng, 0.2, 5);
    struct snapshot_job *job = world_job(
        w, between(1, 2), run_s, chance(0.25) ? INFINITY : run_s * rng_between(&rng, 0.5, 5));
    for (int c = 1, count = between(1, 3); c < count; c++) {
        struct snapshot_config *config = world_config(w, job, c % 2, c == 1 ? between(1, 2) : 4,
                                                      run_s * rng_between(&rng, 0.3, 1.5));
        world_pods(w, job, c)->count = chance(0.4) ? between(2, 5) : 1;
        for (int more = chance(0.4) ? between(1, 2) : 0; more > 0; more--)
            world_more_pods(w, job, c, between(1, 3), between(1, 3))->other_type =
                chance(0.3) ? between(1, 2) : 0;
        config->span_penalty[SPAN_BLOCK] = config->span_penalty[SPAN_CLUSTER] = 0.3;
        config->within = chance(0.3) ? between(SPAN_CLIQUE, SPAN_BLOCK) : 0;
    }
    job->spec.late_cost_per_s *= between(0, 5);
    job->spec.preemptible = chance(0.7);
    job->spec.restart_s = chance(0.7) ? 0.03 * unit_s : 0;
    job->spec.delay_cost_per_s = chance(0.2) ? 0.1 / HOUR : 0;
    job->status.not_before_s = chance(0.1) ? w->request.now_s + unit_s : 0;
    for (size_t c = 0; c < job->spec.config_count; c++)
        draw_requests(&w->configs[job - w->jobs][c], world_pods(w, job, c));
    for (size_t q = 0; q < WORLD_QUOTAS; q++)
        if (chance(0.25))
            world_quota(w, job, q);
}

static void disturb(void)
{
    struct snapshot_node *node = &w->nodes[rng_below(&rng, w->snap.node_count)];
    node->spec.closed = chance(0.3);
    node->spec.evacuate = node->spec.closed && chance(0.5);
    node->spec.held_gpus = chance(0.3) ? between(0, node->spec.gpus) : 0;
    if (chance(0.2))
        w->quotas[0].gpus = between(1, 8);
}

/* With nothing running, only a job that no open node or quota can hold may be left. */
static void check_leftovers(void)
{
    enum policy policy = w->request.policy;
    w->request.policy = POLICY_FIFO;
    world_plan(w);
    assert_int_equal(world_follow(w), 0);
    w->request.policy = policy;
}

static void follow_world(enum policy policy, uint64_t seed)
{
    rng = (struct rng){seed};
    world_init(w);
    w->request.policy = policy;
    w->request.max_steps = 3000;
    draw_cluster();
    int jobs_left = between(5, 30);
    for (int plans = 0;; plans++) {
        assert_true(plans < 1500);
        for (int burst = chance(0.5) ? between(1, 4) : 0; burst && jobs_left; burst--, jobs_left--)
            draw_job();
        if (jobs_left && chance(0.3))
            disturb();
        world_plan(w);
        world_follow(w);
        if (policy == POLICY_HORIZON) {
            world_plan(w);
            assert_int_equal(world_follow(w), 0);
        }
        double step_s = fmin(world_next_event_s(w), jobs_left ? unit_s * rng_unit(&rng) : INFINITY);
        if (isinf(step_s))
            break;
        world_advance(w, step_s);
    }
    check_leftovers();
    world_clear(w);
}

static uint64_t seed_in_progress;

static void limits_hold_jobs_end_and_unchanged_input_changes_nothing(void **state)
{
    (void)state;
    const char *wanted = getenv("PLAN_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : 100;
    for (seed_in_progress = 1; seed_in_progress <= seeds; seed_in_progress++) {
        follow_world(POLICY_HORIZON, seed_in_progress);
        follow_world(1 + seed_in_progress % (POLICY_COUNT - 1), seed_in_progress);
    }
    seed_in_progress = 0;
}

static int report_seed(void **state)
{
    (void)state;
    if (seed_in_progress)
        fprintf(stderr, "failed at seed %llu under %s\n", (unsigned long long)seed_in_progress,
                policy_name(w->request.policy));
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(limits_hold_jobs_end_and_unchanged_input_changes_nothing,
                                  report_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
