/* One behaviour of the horizon policy in each test. */
#include <stdlib.h>

#include "andreas/model/estimate.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;

static double from_now(double time_s)
{
    return time_s - w->request.now_s;
}

static void a_lone_job_on_one_price_starts_at_once(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    world_job(w, 1, 2 * HOUR, 12 * HOUR);
    const struct plan_job *plan = world_plan(w);
    assert_non_null(plan->nodes);
    assert_near(from_now(plan->chosen.finish_s), 2 * HOUR, 1e-3);
    assert_near(plan->chosen.cost.energy_kwh, 1.2, 1e-6);
    assert_near(plan->chosen.cost.energy, 0.24, 1e-6);
    assert_true(plan->alternative.known && from_now(plan->alternative.start_s) > 0);
}

static void slack_waits_for_cheap_hours_at_any_scale(void **state)
{
    (void)state;
    static const double scales[][2] = {{HOUR, 1}, {1, 1}, {HOUR, 1e6}, {2, 1e-6}};
    for (size_t i = 0; i < 4; i++) {
        double unit_s = scales[i][0], money = scales[i][1];
        world_clear(w);
        world_init(w);
        world_node(w, 0, 4);
        world_price(w, -1, 0.2 * money);
        world_price(w, 5 * unit_s, 0.1 * money);
        world_job(w, 1, 2 * unit_s, 12 * unit_s)->spec.late_cost_per_s = money / HOUR;
        const struct plan_job *plan = world_plan(w);
        assert_int_equal(plan->reason, REASON_CHEAPER_POWER);
        assert_near(from_now(plan->chosen.start_s), 5 * unit_s, 1e-3);
        assert_near(from_now(w->plan.replan_s), 5 * unit_s, 1e-3);
        assert_near(from_now(plan->alternative.start_s), 0, 1e-3);
        assert_near(plan->alternative.cost.energy / plan->chosen.cost.energy, 2, 1e-4);
        world_advance(w, world_next_event_s(w));
        assert_non_null(world_plan(w)->nodes);
    }
}

static void a_wait_must_save_more_than_the_threshold(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    world_price(w, 5 * HOUR, 0.1);
    world_job(w, 1, 2 * HOUR, 12 * HOUR);
    w->snap.min_saving = 0.10;
    assert_null(world_plan(w)->nodes);
    w->snap.min_saving = 0.13;
    assert_non_null(world_plan(w)->nodes);
}

static void a_job_without_a_deadline_never_waits_beside_room(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    world_price(w, 60, -0.5);
    world_job(w, 1, 2 * HOUR, INFINITY)->spec.preemptible = true;
    assert_non_null(world_plan(w)->nodes);
}

static void free_electricity_still_starts_jobs(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_price(w, -1, 0);
    world_job(w, 1, HOUR, 12 * HOUR)->spec.late_cost_per_s = 0;
    assert_non_null(world_plan(w)->nodes);
}

static void a_job_waits_to_share_a_node(void **state)
{
    (void)state;
    world_node(w, 0, 2);
    world_job(w, 1, HOUR, 12 * HOUR);
    world_job(w, 1, HOUR, 3 * HOUR)->status.not_before_s = WORLD_NOW_S + 2 * HOUR;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan[0].reason, REASON_SHARED_NODE);
    assert_int_equal(plan[1].reason, REASON_NOT_BEFORE);
    assert_near(from_now(plan[0].chosen.start_s), 2 * HOUR, 1);
}

static void speeds_are_mixed_to_end_on_time(void **state)
{
    (void)state;
    world_node(w, 0, 2)->spec.power.base_watts = 0;
    struct snapshot_job *job = world_job(w, 1, 10 * HOUR, 8 * HOUR);
    world_config(w, job, 0, 2, 6 * HOUR);
    job->spec.preemptible = true;
    assert_near(world_plan(w)->chosen.cost.energy_kwh, 5 * 0.2 + 3 * 0.4, 0.02);
    int changes = 0;
    for (; w->snap.job_count; world_advance(w, world_next_event_s(w))) {
        world_plan(w);
        changes += world_follow(w);
    }
    assert_int_equal(changes, 2);
    assert_in_range(w->request.now_s - WORLD_NOW_S, 7.5 * HOUR, 8 * HOUR);
}

static void uncertain_run_times_get_a_margin(void **state)
{
    (void)state;
    world_node(w, 0, 2)->spec.power.base_watts = 0;
    struct snapshot_job *job = world_job(w, 1, 10 * HOUR, 10.1 * HOUR);
    world_config(w, job, 0, 2, 5.5 * HOUR);
    assert_int_equal(world_plan(w)->chosen.config, 0);
    plan_clear(&w->plan);
    w->configs[0][0].run.sigma = w->configs[0][1].run.sigma = 0.07;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan->chosen.config, 1);
    assert_int_equal(plan->alternative.config, 0);
    assert_near(plan->alternative.cost.late_s,
                duration_mean_over_s(w->configs[0][0].run, 10.1 * HOUR), 1);
}

static void an_untried_configuration_is_less_sure_than_a_measured_one(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_node(w, 1, 1)->spec.power.base_watts = 300;
    struct snapshot_job *job = world_job(w, 1, 10 * HOUR, 11 * HOUR);
    struct snapshot_config *untried = world_config(w, job, 1, 1, 10 * HOUR);
    w->configs[0][0].run.sigma = untried->run.sigma = 0.02;
    assert_int_equal(world_plan(w)->chosen.config, 1);
    untried->run.sigma = 0.3;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan->chosen.config, 0);
    assert_near(plan->chosen.cost.miss_chance, 0, 1e-3);
    assert_near(plan->alternative.cost.miss_chance, 0.375, 1e-3);
}

/* One run in twenty lies above the band that holds nine in ten. */
static void a_run_time_has_no_hard_bound(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    struct snapshot_job *job = world_job(w, 1, 10 * HOUR, 15 * HOUR);
    w->configs[0][0].run.sigma = uncertainty_to_sigma(0.5);
    const struct plan_job *plan = world_plan(w);
    assert_near(plan->chosen.cost.miss_chance, 0.05, 1e-3);
    assert_true(plan->chosen.cost.lateness > 0.05);
    world_follow(w);
    job->status.done = 1.5;
    assert_in_range(from_now(world_plan(w)->chosen.finish_s), 1.5 * HOUR, 2 * HOUR);
}

static void a_delay_cost_buys_speed_and_a_turn(void **state)
{
    (void)state;
    world_node(w, 0, 2)->spec.power.base_watts = 0;
    struct snapshot_job *job = world_job(w, 1, 10 * HOUR, INFINITY);
    world_config(w, job, 0, 2, 6 * HOUR);
    job->spec.delay_cost_per_s = 0.01 / HOUR;
    assert_int_equal(world_plan(w)->chosen.config, 0);
    assert_near(w->plan.jobs->chosen.cost.delay, 0.04, 1e-6);
    job->spec.delay_cost_per_s = 0.1 / HOUR;
    assert_int_equal(world_plan(w)->chosen.config, 1);
    world_job(w, 2, 6 * HOUR, INFINITY)->spec.delay_cost_per_s = 1 / HOUR;
    const struct plan_job *plan = world_plan(w);
    assert_non_null(plan[1].nodes);
    assert_near(plan[0].chosen.cost.delay, 0.6, 1e-6);
}

static void an_urgent_job_stops_only_what_may_be_stopped(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    struct snapshot_job *slack = world_job(w, 1, 10 * HOUR, 100 * HOUR);
    world_place(w, slack, 0);
    world_job(w, 1, HOUR, 2 * HOUR);
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan[1].reason, REASON_NO_ROOM);
    assert_near(from_now(plan[1].chosen.start_s), 10 * HOUR, 1);
    assert_near(plan[1].chosen.cost.lateness, 9, 1e-3);

    slack->spec.preemptible = true;
    slack->spec.restart_s = 60;
    slack->status.locked_until_s = WORLD_NOW_S + 0.9 * HOUR;
    assert_null(world_plan(w)[1].nodes);
    assert_true(w->plan.replan_s <= slack->status.locked_until_s);
    world_advance(w, 0.9 * HOUR);
    plan = world_plan(w);
    assert_null(plan[0].nodes);
    assert_non_null(plan[1].nodes);
}

static void under_overload_the_cheaper_job_is_late(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_job(w, 1, HOUR, HOUR);
    world_job(w, 1, HOUR, 1.1 * HOUR)->spec.late_cost_per_s *= 5;
    assert_non_null(world_plan(w)[1].nodes);
}

static void a_running_job_pauses_through_a_price_peak(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_price(w, HOUR, 2);
    world_price(w, 3 * HOUR, 0.2);
    struct snapshot_job *job = world_job(w, 1, 3 * HOUR, 5.5 * HOUR);
    job->spec.preemptible = true;
    job->spec.restart_s = 60;
    double peak_s = 0;
    for (double step_s = 0; w->snap.job_count; world_advance(w, step_s)) {
        world_plan(w);
        world_follow(w);
        step_s = world_next_event_s(w);
        double at_s = w->request.now_s - WORLD_NOW_S;
        peak_s += job->status.nodes ? fmax(0, fmin(at_s + step_s, 3 * HOUR) - fmax(at_s, HOUR)) : 0;
    }
    assert_near(peak_s, 0, 1);
    assert_true(w->request.now_s <= WORLD_NOW_S + 5.5 * HOUR);
}

static void a_first_run_that_began_late_ends_with_its_lock(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_price(w, HOUR, 2);
    world_price(w, 3 * HOUR, 0.2);
    struct snapshot_job *job = world_job(w, 1, 3 * HOUR, 5.5 * HOUR);
    job->spec.preemptible = true;
    assert_int_equal(world_plan(w)->chosen.leg_count, 2);
    world_follow(w);
    job->status.locked_until_s = WORLD_NOW_S + HOUR + 60;
    const struct plan_outlook *chosen = &world_plan(w)->chosen;
    assert_int_equal(chosen->leg_count, 2);
    assert_near(from_now(chosen->legs[0].end_s), HOUR + 60, 1);
}

static void unsaved_work_keeps_a_job_where_it_is(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_node(w, 0, 1)->spec.power.base_watts = 300;
    struct snapshot_job *job = world_job(w, 1, 4 * HOUR, 24 * HOUR);
    world_place(w, job, 0);
    job->spec.preemptible = true;
    job->status.done = 0.5;
    job->status.lost_s = HOUR;
    assert_int_equal(world_plan(w)->nodes[0], 0);
    plan_clear(&w->plan);
    job->status.lost_s = 0;
    assert_int_equal(world_plan(w)->nodes[0], 1);
}

static void only_stoppable_jobs_leave_an_evacuated_node(void **state)
{
    (void)state;
    world_node(w, 0, 2);
    world_node(w, 0, 2);
    world_place(w, world_job(w, 1, HOUR, 9 * HOUR), 0);
    world_place(w, world_job(w, 1, HOUR, HOUR), 0);
    w->jobs[1].spec.preemptible = true;
    w->nodes[0].spec.closed = true;
    assert_int_equal(world_plan(w)[1].nodes[0], 0);
    w->nodes[0].spec.evacuate = true;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan[0].nodes[0], 0);
    assert_int_equal(plan[1].nodes[0], 1);
}

/* Node 0 is spoilt in one way, and the job must take node 1. */
static void nodes_are_told_apart(void **state)
{
    (void)state;
    static const bool second_only[] = {false, true};
    for (int flaw = 0; flaw < 9; flaw++) {
        world_clear(w);
        world_init(w);
        struct snapshot_node *bad = world_node(w, 0, 2), *good = world_node(w, 0, 2);
        struct snapshot_job *job = world_job(w, 2, 10 * HOUR, 10 * HOUR);
        good->spec.cpu_milli = good->spec.memory_bytes = 100;
        world_pods(w, job, 0)->requests.cpu_milli = flaw == 0 ? 100 : 0;
        world_pods(w, job, 0)->requests.memory_bytes = flaw == 1 ? 100 : 0;
        world_pods(w, job, 0)->allowed_nodes = flaw == 2 ? second_only : NULL;
        bad->spec.held_gpus = flaw == 3;
        bad->spec.speed = flaw == 4 ? 0.9 : 1;
        bad->spec.power.gpu_watts += flaw == 5 ? 20 : 0;
        bad->status.faults_per_s = flaw == 6 ? 1e-6 : 0;
        bad->spec.startup_s = flaw == 7 ? 300 : 0;
        bad->status.draining_gpus = flaw == 8;
        bad->status.drained_s = WORLD_NOW_S + 300;
        assert_int_equal(world_plan(w)->nodes[0], 1);
    }
}

static void a_node_woken_by_others_is_cheaper(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    world_node(w, 0, 4)->spec.held_gpus = 1;
    world_job(w, 1, HOUR, 2 * HOUR);
    assert_int_equal(world_plan(w)->nodes[0], 1);
}

static void a_jobs_own_watts_count(void **state)
{
    (void)state;
    world_node(w, 0, 2);
    world_node(w, 1, 2);
    struct snapshot_job *job = world_job(w, 1, HOUR, 9 * HOUR);
    world_config(w, job, 1, 1, 1.1 * HOUR)->gpu_watts = 50;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan->chosen.config, 1);
    assert_near(plan->chosen.cost.energy_kwh, 1.1 * 0.45, 1e-6);
}

static void waiting_jobs_get_reasons(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    world_node(w, 1, 4)->spec.held_gpus = 4;
    w->quotas[0].gpus = 1;
    world_quota(w, world_job(w, 1, HOUR, HOUR), 0);
    world_quota(w, world_job(w, 1, HOUR, 2 * HOUR), 0);
    world_quota(w, world_job(w, 2, HOUR, HOUR), 0);
    world_job(w, 8, HOUR, HOUR);
    world_job(w, 1, HOUR, HOUR);
    w->configs[4][0].type = 1;
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan[0].reason, REASON_RUNS);
    assert_int_equal(plan[1].reason, REASON_QUOTA);
    assert_near(from_now(plan[1].chosen.start_s), HOUR, 1);
    assert_int_equal(plan[2].reason, REASON_QUOTA);
    assert_int_equal(plan[3].reason, REASON_NEVER_FITS);
    assert_int_equal(plan[4].reason, REASON_NO_ROOM);
    assert_false(plan[4].chosen.known);
}

static void a_gang_takes_one_switch_or_waits_for_it(void **state)
{
    (void)state;
    for (int n = 0; n < 6; n++)
        world_node(w, 0, 8)->spec.domain[SPAN_SWITCH] = 10 + n % 3;
    w->nodes[0].spec.held_gpus = w->nodes[1].spec.held_gpus = 1;
    struct snapshot_job *gang = world_job(w, 8, 4 * HOUR, 5 * HOUR);
    world_pods(w, gang, 0)->count = 2;
    w->configs[0][0].span_penalty[SPAN_CLUSTER] = 0.5;
    assert_int_equal(snapshot_span(&w->snap, world_plan(w)->nodes, 2), SPAN_SWITCH);

    world_place(w, world_job(w, 8, 0.5 * HOUR, HOUR), 2);
    const struct plan_job *plan = world_plan(w);
    assert_int_equal(plan->reason, REASON_NO_ROOM);
    assert_near(from_now(plan->chosen.finish_s), 4.5 * HOUR, 1);
    assert_near(from_now(plan->alternative.finish_s), 6 * HOUR, 1);
    assert_null(gang->status.nodes);
}

static void a_wide_job_is_not_starved_by_urgent_narrow_ones(void **state)
{
    (void)state;
    world_node(w, 0, 4);
    w->snap.starvation_s = 2 * HOUR;
    world_place(w, world_job(w, 1, HOUR, HOUR), 0);
    uint64_t wide = world_job(w, 4, HOUR, INFINITY)->spec.id;
    double started_s = INFINITY;
    for (int step = 0; step < 12 && isinf(started_s); step++) {
        world_job(w, 1, HOUR, HOUR)->spec.late_cost_per_s *= 100;
        const struct plan_job *plan = world_plan(w);
        for (size_t j = 0; j < w->snap.job_count; j++)
            if (w->jobs[j].spec.id == wide && plan[j].nodes)
                started_s = w->request.now_s - WORLD_NOW_S;
        world_follow(w);
        world_advance(w, HOUR / 2);
    }
    assert_in_range(started_s, 2 * HOUR, 3 * HOUR);
}

static void jobs_without_deadlines_do_not_stop_each_other(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_place(w, world_job(w, 1, 50 * HOUR, INFINITY), 0);
    w->jobs[0].spec.preemptible = true;
    world_job(w, 1, 60, INFINITY);
    assert_non_null(world_plan(w)[0].nodes);
}

static void a_plan_survives_renumbered_nodes(void **state)
{
    (void)state;
    world_node(w, 0, 1);
    world_node(w, 0, 1);
    world_job(w, 1, HOUR, HOUR);
    const char *name = w->nodes[world_plan(w)->nodes[0]].spec.name;
    struct snapshot_node first = w->nodes[0];
    w->nodes[0] = w->nodes[1];
    w->nodes[1] = first;
    assert_string_equal(w->nodes[world_plan(w)->nodes[0]].spec.name, name);
}

#define TEST(name) WORLD_TEST(name, w)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_lone_job_on_one_price_starts_at_once),
        TEST(slack_waits_for_cheap_hours_at_any_scale),
        TEST(a_wait_must_save_more_than_the_threshold),
        TEST(a_job_without_a_deadline_never_waits_beside_room),
        TEST(free_electricity_still_starts_jobs),
        TEST(a_job_waits_to_share_a_node),
        TEST(speeds_are_mixed_to_end_on_time),
        TEST(uncertain_run_times_get_a_margin),
        TEST(an_untried_configuration_is_less_sure_than_a_measured_one),
        TEST(a_run_time_has_no_hard_bound),
        TEST(a_delay_cost_buys_speed_and_a_turn),
        TEST(an_urgent_job_stops_only_what_may_be_stopped),
        TEST(under_overload_the_cheaper_job_is_late),
        TEST(a_running_job_pauses_through_a_price_peak),
        TEST(a_first_run_that_began_late_ends_with_its_lock),
        TEST(unsaved_work_keeps_a_job_where_it_is),
        TEST(only_stoppable_jobs_leave_an_evacuated_node),
        TEST(nodes_are_told_apart),
        TEST(a_node_woken_by_others_is_cheaper),
        TEST(a_jobs_own_watts_count),
        TEST(waiting_jobs_get_reasons),
        TEST(a_gang_takes_one_switch_or_waits_for_it),
        TEST(a_wide_job_is_not_starved_by_urgent_narrow_ones),
        TEST(jobs_without_deadlines_do_not_stop_each_other),
        TEST(a_plan_survives_renumbered_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
