#include "andreas/controller/rate_limit.h"

#include "andreas/base/mem.h"
#include "support/check.h"

static const double debounce_s = 0.02;

struct load {
    double gap_s; /* between changes */
    double cpu_s; /* of a plan */
    bool statuses_wait, binding;
};

struct leader {
    struct rate_limit limit;
    double now_s;
    double rest_s; /* after the last plan */
    bool writes;   /* whether the last cycle could go on writing statuses once it had planned */
};

static void lead(struct leader *leader, struct load load, double for_s)
{
    for (double end_s = leader->now_s + for_s; leader->now_s < end_s;) {
        rate_limit_waited(&leader->limit, load.gap_s, true);
        struct rate_limit_cycle cycle = {leader->now_s + load.gap_s, debounce_s, true,
                                         load.binding};
        double planned_s = cycle.began_s + load.cpu_s;
        rate_limit_begin(&leader->limit, &cycle);
        leader->writes = !rate_limit_presses(&leader->limit, planned_s);
        rate_limit_end(&leader->limit, &cycle, load.cpu_s, load.statuses_wait ? 0 : 60);
        leader->rest_s = leader->limit.rested_s - planned_s;
        leader->now_s = leader->limit.rested_s;
    }
}

static void the_rest_follows_the_load(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct load load;
        double rest_s;
        bool writes;
    } cases[] = {
        {"a quick plan", {1, 0.001}, 0.02, true},
        {"a slow plan", {1, 0.5}, 0.5, true},
        {"binds without a flood", {1, 0.05, true, true}, 0.05, true},
        {"a flood", {0, 0.05}, 0.45, true},
        {"a flood of slow plans", {0, 0.5}, 1, true},
        {"a flood of plans slower than the longest rest", {0, 1.5}, 1.5, true},
        {"a flood with statuses waiting", {0, 0.05, true}, 0.05, true},
        {"a flood of binds", {0, 0.05, true, true}, 0.45, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct leader leader = {.now_s = 100};
        lead(&leader, cases[i].load, 25);
        if (fabs(leader.rest_s - cases[i].rest_s) > 1e-6 || leader.writes != cases[i].writes)
            fail_msg("%s: rests %g s, writes %d", cases[i].name, leader.rest_s, leader.writes);
    }
}

static void binds_hold_statuses_back_for_half_a_minute_at_most(void **state)
{
    (void)state;
    const struct load binds = {0, 0.05, true, true};
    struct leader leader = {.now_s = 100};
    lead(&leader, binds, 29);
    assert_false(leader.writes);
    lead(&leader, binds, 3);
    for (int minute = 0; minute < 10; minute++) {
        assert_true(leader.writes);
        lead(&leader, binds, 60);
    }
    lead(&leader, (struct load){1, 0.05}, 1);
    lead(&leader, binds, 5);
    assert_false(leader.writes);
}

static void with_nothing_to_write_a_flood_of_binds_goes_first_for_a_second(void **state)
{
    (void)state;
    static const struct {
        struct load load;
        bool gives_way;
    } cases[] = {
        {{0, 0.01, false, true}, true},
        {{0, 0.01, true, true}, false},
        {{1, 0.01, false, true}, false},
        {{0, 0.01, false, false}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct leader leader = {.now_s = 100};
        lead(&leader, cases[i].load, 5);
        double planned_s = leader.now_s - leader.rest_s;
        assert_true(rate_limit_rest_s(&leader.limit, planned_s, false) > 0);
        assert_true(rate_limit_rest_s(&leader.limit, leader.now_s, false) <= 0);
        assert_int_equal(rate_limit_rest_s(&leader.limit, planned_s + 0.99, true) > 0,
                         cases[i].gives_way);
        assert_true(rate_limit_rest_s(&leader.limit, planned_s + 1.01, true) <= 0);
    }
}

static void one_quiet_turn_ends_a_flood(void **state)
{
    (void)state;
    struct leader leader = {.now_s = 100};
    lead(&leader, (struct load){0, 0.05}, 5);
    assert_near(leader.rest_s, 0.45, 1e-6);
    rate_limit_waited(&leader.limit, 0, false);
    lead(&leader, (struct load){0, 0.05}, 0.01);
    assert_near(leader.rest_s, 0.05, 1e-6);
}

static void a_step_for_time_alone_delays_no_plan(void **state)
{
    (void)state;
    struct rate_limit limit = {0};
    struct rate_limit_cycle cycle = {100, debounce_s, .changed = false};
    rate_limit_begin(&limit, &cycle);
    assert_true(rate_limit_presses(&limit, 100));
    rate_limit_end(&limit, &cycle, 5, 60);
    assert_true(limit.rested_s <= 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rest_follows_the_load),
        cmocka_unit_test(binds_hold_statuses_back_for_half_a_minute_at_most),
        cmocka_unit_test(with_nothing_to_write_a_flood_of_binds_goes_first_for_a_second),
        cmocka_unit_test(one_quiet_turn_ends_a_flood),
        cmocka_unit_test(a_step_for_time_alone_delays_no_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
