/* Among many jobs, a plan searches only for those that an event concerns. */
#include "andreas/base/digest.h"
#include "andreas/base/rng.h"
#include "support/check.h"
#include "support/plan_world.h"

enum {
    NODES = 20,
    JOBS = 80,
};

static struct world world;
static struct world *const w = &world;

static void add_jobs(double due_s)
{
    for (int n = 0; n < NODES; n++)
        world_node(w, 0, 4);
    for (int j = 0; j < JOBS; j++) {
        struct snapshot_job *job = world_job(w, 1, (10 + j / 8.0) * HOUR, due_s);
        world_config(w, job, 0, 2, 8 * HOUR);
        job->spec.preemptible = true;
    }
}

/* Power is dear for 20 hours, so all jobs wait. */
static size_t plan_patient_jobs(void)
{
    world_price(w, 20 * HOUR, 0.02);
    add_jobs(100 * HOUR);
    for (const struct plan_job *job = world_plan(w); job < w->plan.jobs + JOBS; job++)
        assert_int_equal(job->reason, REASON_CHEAPER_POWER);
    return w->plan.steps;
}

static void an_arrival_leaves_the_others_their_plans_reasons_and_alternatives(void **state)
{
    (void)state;
    size_t whole_steps = plan_patient_jobs();
    struct plan_job before = w->plan.jobs[7];
    world_advance(w, 60);
    world_job(w, 1, HOUR, HOUR);
    const struct plan_job *plan = world_plan(w);
    assert_non_null(plan[JOBS].nodes);
    assert_true(w->plan.steps < whole_steps / 5);
    assert_int_equal(plan[7].reason, REASON_CHEAPER_POWER);
    assert_near(plan[7].chosen.start_s, before.chosen.start_s, 1e-3);
    assert_true(plan[7].alternative.known);
    assert_near(plan[7].alternative.start_s, w->request.now_s, 1e-3);
    assert_true(cost_total(&plan[7].alternative.cost) > cost_total(&plan[7].chosen.cost));
}

static void a_changed_spec_is_heeded_at_once(void **state)
{
    (void)state;
    plan_patient_jobs();
    w->jobs[7].spec.prompt = true;
    assert_non_null(world_plan(w)[7].nodes);
}

static void changed_prices_are_heeded_at_once(void **state)
{
    (void)state;
    plan_patient_jobs();
    w->tariff.steps[1].price_per_kwh = 2;
    int before_the_rise = 0;
    for (const struct plan_job *job = world_plan(w); job < w->plan.jobs + JOBS; job++)
        before_the_rise += job->chosen.start_s < w->request.now_s + 20 * HOUR;
    assert_int_equal(before_the_rise, JOBS);
    assert_true(world_follow(w) >= NODES);
}

static void a_job_that_waits_for_room_takes_a_new_node(void **state)
{
    (void)state;
    add_jobs(INFINITY);
    for (int j = 0; j < JOBS; j++)
        w->jobs[j].spec.config_count = 1;
    world_plan(w);
    assert_int_equal(world_follow(w), JOBS);
    world_job(w, 4, HOUR, INFINITY);
    assert_int_equal(world_plan(w)[JOBS].reason, REASON_NO_ROOM);
    world_node(w, 0, 4);
    assert_non_null(world_plan(w)[JOBS].nodes);
}

static void in_time_every_job_is_looked_at_again(void **state)
{
    (void)state;
    add_jobs(100 * HOUR);
    world_plan(w);
    world_follow(w);
    for (int n = 0; n < NODES; n++)
        world_node(w, 0, 4)->spec.power = (struct power_curve){.base_watts = 4, .gpu_watts = 2};
    for (int hour = 0; hour < 5; hour++) {
        world_advance(w, HOUR);
        world_job(w, 1, 10 * HOUR, 100 * HOUR)->status.not_before_s = WORLD_NOW_S + 50 * HOUR;
        world_plan(w);
        world_follow(w);
    }
    for (int j = 0; j < JOBS; j++)
        assert_true(!w->jobs[j].status.nodes || *w->jobs[j].status.nodes >= NODES);
}

static void assert_same_outlook(const struct plan_outlook *a, const struct plan_outlook *b)
{
    assert_int_equal(a->known, b->known);
    assert_int_equal(a->config, b->config);
    assert_near(a->start_s, b->start_s, 1e-3);
    assert_near(cost_total(&a->cost), cost_total(&b->cost), 1e-6);
}

/* For some jobs, and from the last to the first. */
static void check_details_on_demand(void)
{
    struct plan whole, asked;
    struct plan_request request = {.now_s = w->request.now_s, .previous = &w->plan};
    plan_build(&w->snap, &request, &whole);
    request.detail = PLAN_ON_DEMAND;
    plan_build(&w->snap, &request, &asked);
    for (size_t j = whole.job_count; j-- > 0;) {
        if (j % 3 == 0)
            continue;
        if (j % 3 == 1) {
            plan_price(&asked, j);
            assert_same_outlook(&asked.jobs[j].chosen, &whole.jobs[j].chosen);
            assert_false(asked.jobs[j].alternative.known);
        }
        plan_weigh_alternative(&asked, j);
        assert_same_outlook(&asked.jobs[j].chosen, &whole.jobs[j].chosen);
        assert_same_outlook(&asked.jobs[j].alternative, &whole.jobs[j].alternative);
    }
    plan_clear(&whole);
    plan_clear(&asked);
}

/* Returns a digest of who ran where, at every event. world_plan() checks each plan's limits. */
static uint64_t play(uint64_t seed, bool terse)
{
    struct rng rng = {seed};
    uint64_t digest = 0;
    world_clear(w);
    world_init(w);
    w->request.detail = terse ? PLAN_DECISIONS : PLAN_WHOLE;
    world_price(w, 6 * HOUR, 0.1);
    for (int n = 0; n < NODES; n++)
        world_node(w, n % 2, 4);
    for (int j = 0; j < WORLD_JOBS; j++) {
        double run_s = rng_between(&rng, 1, 6) * HOUR;
        struct snapshot_job *job =
            world_job(w, 1 + (int)rng_below(&rng, 2), run_s, run_s * rng_between(&rng, 1.2, 8));
        job->spec.id = (uint64_t)j + 1;
        world_config(w, job, 1, 1, 1.5 * run_s);
        world_pods(w, job, 1)->count = 1 + (int)rng_below(&rng, 3);
        job->spec.preemptible = rng_below(&rng, 3);
        job->spec.restart_s = 60;
    }
    while (w->snap.job_count > (size_t)NODES * 3) {
        if (!terse && w->snap.job_count % 8 == 0)
            check_details_on_demand();
        const struct plan_job *plan = world_plan(w);
        for (size_t j = 0; j < w->snap.job_count; j++)
            digest = digest_word(digest, plan[j].nodes ? (uint64_t)*plan[j].nodes : NODES);
        world_follow(w);
        world_advance(w, world_next_event_s(w));
    }
    return digest;
}

static void explanations_change_no_decision_and_no_other_explanation(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++)
        assert_int_equal(play(seed, true), play(seed, false));
}

#define TEST(name) WORLD_TEST(name, w)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_arrival_leaves_the_others_their_plans_reasons_and_alternatives),
        TEST(a_changed_spec_is_heeded_at_once),
        TEST(changed_prices_are_heeded_at_once),
        TEST(a_job_that_waits_for_room_takes_a_new_node),
        TEST(in_time_every_job_is_looked_at_again),
        TEST(explanations_change_no_decision_and_no_other_explanation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
