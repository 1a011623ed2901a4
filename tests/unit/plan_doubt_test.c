/* How the horizon policy treats run times that it does not know, and work that has not arrived. */
#include "andreas/base/mem.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;

static void start_again(int gpus)
{
    world_clear(w);
    world_init(w);
    world_node(w, 0, gpus);
}

static struct snapshot_job *doubtful_job(int gpus, double run_s, double sigma, double due_s)
{
    struct snapshot_job *job = world_job(w, gpus, run_s, due_s);
    w->configs[job - w->jobs][0].run.sigma = sigma;
    job->spec.confidence = 0.95;
    return job;
}

static void a_job_waits_only_within_its_confidence(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double sigma, limit_h, confidence;
        bool prompt, waits;
    } cases[] = {
        {"a declared 2 h", 0.06, 0, 0.95, false, true},
        {"the same, asked to start now", 0.06, 0, 0.95, true, false},
        {"a guess", 1.2, 0, 0.95, false, false},
        {"a guess of an owner who takes chances", 1.2, 0, 0.6, false, true},
        {"a guess with a time limit", 1.2, 8, 0.95, false, true},
        {"a range", 0.6, 0, 0.95, false, true},
        {"a range that must not fail", 0.6, 0, 0.999, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_again(4);
        world_price(w, 30 * HOUR, 0.02);
        struct snapshot_job *job = doubtful_job(1, 2 * HOUR, cases[i].sigma, 40 * HOUR);
        w->configs[0][0].run.limit_s = cases[i].limit_h * HOUR;
        job->spec.confidence = cases[i].confidence;
        job->spec.prompt = cases[i].prompt;
        job->spec.late_cost_per_s = 1e-9;
        const struct plan_job *plan = world_plan(w);
        if (!plan->nodes != cases[i].waits || plan->chosen.on_time_chance < cases[i].confidence)
            fail_msg("%s: starts at %g h, on time by %g", cases[i].name,
                     (plan->chosen.start_s - WORLD_NOW_S) / HOUR, plan->chosen.on_time_chance);
    }
}

static void a_job_runs_slowly_only_within_its_confidence(void **state)
{
    (void)state;
    for (int due_h = 12; due_h <= 24; due_h += 12) {
        start_again(4);
        struct snapshot_job *job = doubtful_job(1, 10 * HOUR, 0.3, due_h * HOUR);
        world_config(w, job, 0, 4, 6 * HOUR)->run.sigma = 0.3;
        job->spec.late_cost_per_s = 1e-9;
        const struct plan_job *plan = world_plan(w);
        assert_int_equal(plan->chosen.config, due_h == 12);
        assert_true(plan->chosen.on_time_chance >= 0.95);
    }
}

static void an_outlook_gives_the_spread_of_the_finish(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    doubtful_job(1, 2 * HOUR, 0.5, 2 * HOUR);
    const struct plan_outlook *outlook = &world_plan(w)->chosen;
    assert_near(outlook->likely_finish_s - WORLD_NOW_S, 2 * HOUR, 1);
    assert_near(outlook->finish_p90_s - WORLD_NOW_S, 2 * HOUR * exp(0.5 * 1.28155), 1);
    assert_near(outlook->on_time_chance, 0.5, 1e-4);
    assert_int_equal(outlook->leg_count, 1);
    assert_near(outlook->legs[0].end_s, outlook->likely_finish_s, 1e-3);
}

static void delay_costs_order_jobs_without_deadlines(void **state)
{
    (void)state;
    static const double hours[] = {4, 4, 1}, costs[] = {0.1, 1, 0.1};
    for (int kind = 0; kind < 4; kind++) {
        start_again(1);
        for (size_t j = 0; j < 3; j++) {
            struct snapshot_job *job =
                doubtful_job(1, hours[j] * HOUR, floor(kind / 2.0), INFINITY);
            job->spec.delay_cost_per_s = costs[j] / HOUR;
            job->spec.prompt = kind % 2;
        }
        const struct plan_job *plan = world_plan(w);
        assert_non_null(plan[1].nodes);
        assert_true(plan[2].chosen.start_s < plan[0].chosen.start_s);
    }
}

static void a_stated_delay_cost_may_be_worth_less_than_cheap_power(void **state)
{
    (void)state;
    static const double costs[] = {0.001, 1};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        start_again(1);
        world_price(w, 3 * HOUR, 0.02);
        doubtful_job(1, 2 * HOUR, 0.06, INFINITY)->spec.delay_cost_per_s = costs[i] / HOUR;
        assert_int_equal(world_plan(w)->nodes != NULL, i);
    }
}

static void a_queue_that_would_make_jobs_late_goes_by_deadline(void **state)
{
    (void)state;
    for (int due_h = 8; due_h <= 80; due_h *= 10) {
        start_again(1);
        doubtful_job(1, HOUR, 0.2, INFINITY)->spec.delay_cost_per_s = 0.1 / HOUR;
        for (int j = 0; j < 9; j++)
            doubtful_job(1, HOUR, 0.2, due_h * HOUR);
        assert_int_equal(world_plan(w)[0].nodes != NULL, due_h == 80);
    }
}

static void nothing_is_promised_behind_an_endless_job(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    struct snapshot_job *server = world_job(w, 1, HOUR, INFINITY);
    server->spec.endless = true;
    server->status.done = 5;
    world_place(w, server, 0);
    doubtful_job(1, HOUR, 0.06, 12 * HOUR);
    const struct plan_job *plan = world_plan(w);
    assert_true(isinf(plan[0].chosen.likely_finish_s));
    assert_false(plan[1].chosen.known);
    assert_int_equal(plan[1].reason, REASON_NO_ROOM);
}

static void a_restartable_job_is_stopped_only_while_it_has_little_to_lose(void **state)
{
    (void)state;
    static const double done[] = {0.01, 0.9};
    for (size_t i = 0; i < COUNT_OF(done); i++) {
        start_again(1);
        struct snapshot_job *job = world_job(w, 1, 20 * HOUR, 100 * HOUR);
        job->spec.preemptible = job->spec.restartable = true;
        job->status.done = done[i];
        world_place(w, job, 0);
        world_job(w, 1, HOUR, 2 * HOUR);
        assert_int_equal(world_plan(w)[0].nodes != NULL, i);
    }
}

static void a_restartable_job_does_not_pause_for_a_peak(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_price(w, HOUR, 2);
    world_price(w, 2 * HOUR, 0.2);
    struct snapshot_job *job = world_job(w, 1, 20 * HOUR, 100 * HOUR);
    job->spec.preemptible = job->spec.restartable = true;
    job->status.done = 0.8;
    world_place(w, job, 0);
    assert_non_null(world_plan(w)->nodes);
    assert_int_equal(w->plan.jobs->chosen.leg_count, 1);
}

static void a_wide_unstoppable_job_is_not_put_off_into_the_way_of_newcomers(void **state)
{
    (void)state;
    static const struct {
        int newcomers;
        double due_s;
        bool starts;
    } cases[] = {{0, 60, false}, {10, 60, true}, {10, 30 * HOUR, false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        start_again(8);
        world_price(w, 20 * HOUR, 0.02);
        for (int j = 0; j < cases[i].newcomers; j++) {
            world_job(w, 1, 60, cases[i].due_s)->spec.prompt = true;
            world_plan(w);
            world_follow(w);
            world_advance(w, HOUR);
        }
        doubtful_job(8, 10 * HOUR, 0, 50 * HOUR);
        assert_int_equal(world_plan(w)->nodes != NULL, cases[i].starts);
    }
}

static void unstoppable_jobs_are_packed_together(void **state)
{
    (void)state;
    for (int fixed_node = 0; fixed_node < 2; fixed_node++) {
        start_again(8);
        world_node(w, 0, 8);
        for (int j = 0; j < 10; j++) {
            struct snapshot_job *job = doubtful_job(1, HOUR, 1, INFINITY);
            job->spec.preemptible = j != fixed_node;
            job->status.locked_until_s = WORLD_NOW_S + HOUR;
            world_place(w, job, j % 2);
        }
        doubtful_job(1, HOUR, 1, INFINITY);
        assert_int_equal(world_plan(w)[10].nodes[0], fixed_node);
    }
}

/* Urgent jobs keep the node from ever being empty, beside a backlog that never shrinks. */
static void a_backlog_puts_starvation_off_but_not_for_ever(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    w->snap.starvation_s = HOUR;
    world_place(w, world_job(w, 1, HOUR, HOUR), 0);
    world_job(w, 4, HOUR, INFINITY)->spec.delay_cost_per_s = 1e-9;
    uint64_t wide = w->jobs[1].spec.id;
    world_job(w, 4, 100 * HOUR, INFINITY)->status.not_before_s = WORLD_NOW_S + 100 * HOUR;
    double started_s = INFINITY;
    for (int step = 0; step < 20 && isinf(started_s); step++) {
        world_job(w, 1, HOUR, HOUR)->spec.late_cost_per_s *= 100;
        const struct plan_job *plan = world_plan(w);
        for (size_t j = 0; j < w->snap.job_count; j++)
            if (w->jobs[j].spec.id == wide && plan[j].nodes)
                started_s = w->request.now_s - WORLD_NOW_S;
        world_follow(w);
        world_advance(w, HOUR / 2);
    }
    assert_in_range(started_s, 6 * HOUR, 7 * HOUR);
}

#define TEST(name) WORLD_TEST(name, w)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_job_waits_only_within_its_confidence),
        TEST(a_job_runs_slowly_only_within_its_confidence),
        TEST(an_outlook_gives_the_spread_of_the_finish),
        TEST(delay_costs_order_jobs_without_deadlines),
        TEST(a_stated_delay_cost_may_be_worth_less_than_cheap_power),
        TEST(a_queue_that_would_make_jobs_late_goes_by_deadline),
        TEST(nothing_is_promised_behind_an_endless_job),
        TEST(a_restartable_job_is_stopped_only_while_it_has_little_to_lose),
        TEST(a_restartable_job_does_not_pause_for_a_peak),
        TEST(a_wide_unstoppable_job_is_not_put_off_into_the_way_of_newcomers),
        TEST(unstoppable_jobs_are_packed_together),
        TEST(a_backlog_puts_starvation_off_but_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
