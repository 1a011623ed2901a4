#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/rng.h"
#include "andreas/kube/lease.h"
#include "support/check.h"
#include "support/object_store.h"

static const char PATH[] = "/apis/coordination.k8s.io/v1/namespaces/ops/leases/planner";

static double now_s, skew_s;
static struct object_store store;
static struct lease *a, *b;
static bool a_eligible;
static int a_changes;

/* These replace the library's clocks at link time. */
double clock_steady_s(void)
{
    return now_s;
}

double clock_wall_s(void)
{
    return 1.8e9 + now_s + skew_s;
}

static bool is_eligible(void *context)
{
    (void)context;
    return a_eligible;
}

static void count_change(void *context)
{
    (void)context;
    a_changes++;
}

static int start(void **state)
{
    (void)state;
    now_s = 1000;
    a_eligible = true;
    a_changes = 0;
    object_store_init(&store);
    a = lease_new(&store.api,
                  &(struct lease_options){"ops", "planner", "a", 15, is_eligible, count_change});
    b = lease_new(&store.api, &(struct lease_options){"ops", "planner", "b", 15});
    lease_round(a);
    lease_round(b);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    lease_free(a);
    lease_free(b);
    object_store_clear(&store);
    return 0;
}

static void the_first_comer_leads_and_keeps_its_term(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        now_s += lease_round(a);
        lease_round(b);
        assert_int_equal(lease_term(a), 1);
        assert_int_equal(lease_term(b), 0);
    }
    assert_int_equal(a_changes, 1);
    json_t *record = object_store_get(&store, PATH);
    assert_string_equal(json_text_at(record, "spec.acquireTime"), "2027-01-15T08:16:40.000000Z");
    json_decref(record);
}

static void a_paused_leader_stops_before_another_starts(void **state)
{
    (void)state;
    now_s += 10;
    assert_int_equal(lease_term(a), 0);
    while (!lease_term(b)) {
        double wait_s = lease_round(b);
        now_s += lease_term(b) ? 0 : wait_s;
    }
    assert_near(now_s, 1015, 1e-6);
    lease_round(a);
    assert_int_equal(lease_term(a), 0);
    assert_int_equal(a_changes, 2);
}

static void leadership_that_lapsed_returns_as_a_new_term(void **state)
{
    (void)state;
    now_s += 11;
    lease_round(a);
    assert_int_equal(lease_term(a), 2);
}

static void an_ineligible_leader_hands_over_at_once(void **state)
{
    (void)state;
    a_eligible = false;
    lease_round(a);
    lease_round(b);
    assert_int_equal(lease_term(a), 0);
    assert_int_equal(lease_term(b), 1);
}

static void a_deleted_lease_is_waited_out(void **state)
{
    (void)state;
    object_store_put(&store, PATH, NULL);
    lease_round(b);
    assert_int_equal(lease_term(b), 0);
    lease_round(a);
    now_s += 9;
    assert_int_equal(lease_term(a), 1);
}

static void two_never_lead_under_faults_and_skew(void **state)
{
    (void)state;
    struct rng rng = {1};
    int led[2] = {0};
    for (int step = 0; step < 20000; step++) {
        store.refuse_with = rng_unit(&rng) < 0.2 ? 500 : 0;
        store.lose_replies = rng_unit(&rng) < 0.2;
        a_eligible = rng_unit(&rng) < 0.97;
        skew_s = rng_between(&rng, -3600, 3600);
        now_s += rng_between(&rng, 0, rng_unit(&rng) < 0.05 ? 20 : 2);
        lease_round(rng_unit(&rng) < 0.5 ? a : b);
        if (lease_term(a) && lease_term(b))
            fail_msg("both lead at step %d", step);
        led[0] += lease_term(a) > 0;
        led[1] += lease_term(b) > 0;
    }
    assert_true(led[0] > 1000 && led[1] > 1000);
}

int main(void)
{
    log_set_level(LOG_LEVEL_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_first_comer_leads_and_keeps_its_term, start, stop),
        cmocka_unit_test_setup_teardown(a_paused_leader_stops_before_another_starts, start, stop),
        cmocka_unit_test_setup_teardown(leadership_that_lapsed_returns_as_a_new_term, start, stop),
        cmocka_unit_test_setup_teardown(an_ineligible_leader_hands_over_at_once, start, stop),
        cmocka_unit_test_setup_teardown(a_deleted_lease_is_waited_out, start, stop),
        cmocka_unit_test_setup_teardown(two_never_lead_under_faults_and_skew, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
