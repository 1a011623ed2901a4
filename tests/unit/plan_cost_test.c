/* The search sums costs in its own way, for speed. Without its bias, it must agree with
 * cost_of_run() on every plan that it finds and books. */
#include "../../src/planner/horizon/booking.h"
#include "../../src/planner/horizon/job_search.h"
#include "../../src/planner/horizon/outlook.h"
#include "../../src/planner/horizon/schedule_setup.h"
#include "andreas/base/mem.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;
static struct rng rng;
static double tables[WORLD_NODES][9];

static struct {
    int plans, split, unequal, late, delayed, interrupted, rented;
} seen;

static bool chance(double share)
{
    return rng_unit(&rng) < share;
}

static int between(int low, int high)
{
    return low + (int)rng_below(&rng, (size_t)(high - low) + 1);
}

/* The search spreads a node's base watts over the GPUs that newcomers can get, and weighs their
 * chance by the price. Both match a bill only with no held GPUs and no negative price. */
static void draw_cluster(bool newcomers, bool rents)
{
    for (int n = 0, count = between(2, 12); n < count; n++) {
        struct snapshot_node *node = world_node(w, n % 2, 1 << between(1, 3));
        node->spec.held_gpus = !newcomers && chance(0.2);
        node->spec.speed = rng_between(&rng, 0.8, 1.1);
        node->spec.power_factor = rng_between(&rng, 0.9, 1.1);
        node->status.faults_per_s = chance(0.3) ? 0.02 / HOUR : 0;
        for (int busy = 1; busy <= 8; busy++)
            tables[n][busy] = tables[n][busy - 1] + rng_between(&rng, 50, 400);
        if (chance(0.5))
            node->spec.power =
                (struct power_curve){.table = tables[n], .table_len = (size_t)node->spec.gpus + 1};
    }
    for (size_t n = 0; rents && n < w->snap.node_count; n++) {
        struct snapshot_node *node = &w->nodes[n];
        if (node->spec.held_gpus || chance(0.3))
            continue;
        node->spec.rent_per_hour = rng_between(&rng, 0.1, 3);
        node->spec.linger_s = rng_between(&rng, 0, HOUR);
        node->spec.interruptions_per_day = chance(0.5);
        node->status.paid_until_s = WORLD_NOW_S + rng_between(&rng, 0, HOUR);
    }
    for (int hour = 1; hour < 30; hour++)
        world_price(w, hour * HOUR, rng_between(&rng, newcomers ? 0.01 : -0.05, 0.4));
    w->snap.prices.pue = 1.3;
}

static void draw_job(void)
{
    double run_s = HOUR * rng_between(&rng, 0.5, 6);
    struct snapshot_job *job =
        world_job(w, 1, run_s, chance(0.2) ? INFINITY : run_s * rng_between(&rng, 0.5, 3));
    world_config(w, job, between(0, 1), 2, run_s * rng_between(&rng, 0.4, 0.8));
    world_pods(w, job, 1)->count = between(1, 3);
    if (chance(0.4))
        world_more_pods(w, job, 1, between(1, 2), 1);
    for (int c = 0; c < 2; c++) {
        w->configs[job - w->jobs][c].run.sigma = chance(0.5) ? rng_between(&rng, 0, 0.5) : 0;
        w->configs[job - w->jobs][c].gpu_watts = chance(0.4) ? rng_between(&rng, 150, 400) : 0;
    }
    job->spec.delay_cost_per_s = chance(0.3) ? 0.1 / HOUR : 0;
    job->spec.preemptible = chance(0.7);
    job->spec.restart_s = 60;
    job->spec.checkpoint_interval_s = chance(0.5) ? 0.5 * HOUR : 0;
}

static void count_plan(const struct schedule_job *job, const struct job_plan *plan,
                       const struct cost *cost)
{
    seen.plans++;
    seen.split += plan->count == 2;
    seen.unequal += assignment_config(job, &plan->runs[0].assignment)->pod_set_count > 1;
    seen.rented += cost->rent > 0;
    seen.late += cost->lateness > 0;
    seen.delayed += cost->delay > 0;
    seen.interrupted += cost->interruption > 0;
}

static void check_job(struct schedule *schedule, struct job_search *search,
                      struct schedule_job *job, uint64_t seed)
{
    struct job_plan plan;
    job->bias = (struct search_bias){0};
    double found = job_search_find(search, job, JOB_SEARCH_BEST, NULL, &plan);
    if (!plan.count)
        return;
    struct cost cost = outlook_cost(schedule, job, &plan, COST_MARGINAL);
    double booked = schedule_book(schedule, job, &plan), priced = cost_total(&cost);
    if (!(fabs(found - priced) < 1e-7 && fabs(booked - priced) < 1e-7))
        fail_msg("seed %d: found at %.9g, booked at %.9g, priced at %.9g", (int)seed, found, booked,
                 priced);
    count_plan(job, &plan, &cost);
}

static void check_world(uint64_t seed)
{
    bool newcomers = seed % 3 == 0;
    rng = (struct rng){seed};
    world_init(w);
    draw_cluster(newcomers, seed > 300);
    for (int j = between(1, 5); j > 0; j--)
        draw_job();
    w->request.policy = POLICY_FIFO;
    world_plan(w);
    world_follow(w);
    world_advance(w, 0.4 * HOUR);
    for (size_t j = 0; j < w->snap.job_count; j++)
        w->jobs[j].status.lost_s = w->jobs[j].status.nodes && chance(0.5) ? 300 : 0;
    /* An idle node would be booked for that long before its pods run. */
    for (size_t j = 0; seed > 300 && j < w->snap.job_count; j++)
        if (w->jobs[j].status.nodes)
            w->nodes[*w->jobs[j].status.nodes].spec.replacement_s = 300;
    for (int j = between(3, 15); j > 0; j--)
        draw_job();

    struct schedule schedule;
    schedule_init(&schedule, &w->snap, w->request.now_s, seed,
                  newcomers ? (struct arrival_rate){1 / HOUR, 3 * HOUR} : (struct arrival_rate){0});
    struct job_search *search = job_search_new(&schedule);
    for (size_t j = 0; j < w->snap.job_count; j++)
        check_job(&schedule, search, &schedule.jobs[j], seed);
    job_search_free(search);
    schedule_clear(&schedule);
    world_clear(w);
}

static void with_no_bias_the_search_prices_as_cost_of_run_does(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 450; seed++)
        check_world(seed);
    const int counts[] = {seen.plans,   seen.split,       seen.unequal, seen.late,
                          seen.delayed, seen.interrupted, seen.rented};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_in_range(counts[i], 50, 18000);
}

/* Alone on its node, a job's bill is the same whoever planned it, and holds no fee of the search.
 */
static void every_policy_shows_the_same_cost_for_the_same_run(void **state)
{
    (void)state;
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
        world_init(w);
        w->request.policy = policy;
        w->snap.start_delay_s = 60;
        w->snap.min_saving = 5;
        world_node(w, 0, 4)->status.faults_per_s = 0.01 / HOUR;
        world_job(w, 2, 2 * HOUR, 2 * HOUR);
        w->configs[0][0].gpu_watts = 50;
        w->configs[0][0].run.sigma = 0.2;
        struct node_rates rates = snapshot_node_rates(w->nodes);
        struct job_costs costs = snapshot_job_costs(w->jobs);
        struct cost_run run = {WORLD_NOW_S + 60, .work = {2 * HOUR, 0.2},
                               .nodes = &(struct node_use){&rates, 2, 50}, .node_count = 1};
        struct cost wanted = cost_of_run(&w->snap.prices, &costs, &run, COST_SHARE);
        const struct cost *shown = &world_plan(w)->chosen.cost;
        assert_near(shown->energy_kwh, 0.5 * 2 * exp(0.02), 1e-7);
        assert_near(shown->miss_chance, wanted.miss_chance, 1e-7);
        assert_near(cost_total(shown), cost_total(&wanted), 1e-7);
        world_clear(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_bias_the_search_prices_as_cost_of_run_does),
        cmocka_unit_test(every_policy_shows_the_same_cost_for_the_same_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
