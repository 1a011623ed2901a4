/* Checks of a real cache on a fake clock, and the histories that they leave. */
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/health/health_check.h"
#include "andreas/telemetry/poll.h"
#include "support/check.h"

#define WRONG "{\"version\":1,\"gpus\":[{\"failure\":\"wrong\"}]}"
#define RIGHT "{\"version\":1,\"gpus\":[{\"tflops\":99}]}"

static struct world {
    struct config *config;
    struct cache *cache;
    struct node_histories histories;
    const struct telemetry_view *metrics;
    struct buf told;
    double now_s;
    int version;
} world;

static void put_node(const char *name, const char *uid, const char *fault)
{
    json_t *node =
        json_pack("{s{ss ss so s{ss}} s{s{ss} s[{ss ss}]}}", "metadata", "name", name, "uid", uid,
                  "resourceVersion", json_sprintf("%d", ++world.version), "labels",
                  "nvidia.com/gpu.product", "Tesla-V100-SXM2-16GB", "status", "allocatable",
                  "nvidia.com/gpu", "2", "conditions", "type", "GPUMissing", "status", fault);
    cache_upsert(world.cache, KIND_NODE, node);
    json_decref(node);
}

static void put_result(const char *namespace, const char *message)
{
    json_t *pod = json_pack(
        "{s{ss so s{ss}} s{ss} s{ss s[{s{s{ss ss}}}]}}", "metadata", "namespace", namespace, "uid",
        json_sprintf("%d", ++world.version), "labels", "andreas.io/acceptance", "true", "spec",
        "nodeName", "a", "status", "phase", "Succeeded", "containerStatuses", "state", "terminated",
        "message", message, "finishedAt", timefmt_utc(world.now_s += 60).text);
    cache_upsert(world.cache, KIND_POD, pod);
    json_decref(pod);
}

static int set_up(void **state)
{
    (void)state;
    static const char yaml[] = "health: {prometheus: {url: 'http://prometheus.test'}}";
    struct error err;
    world = (struct world){.metrics = poll_empty_view(), .now_s = 1.8e9};
    assert_ok(config_parse("c.yaml", yaml, strlen(yaml), &world.config, &err), &err);
    world.cache = cache_new(world.config, NULL);
    put_node("a", "uid-a", "False");
    put_node("b", "uid-b", "False");
    put_node("c", "uid-c", "False");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cache_free(world.cache);
    config_drop(world.config);
    node_histories_clear(&world.histories);
    telemetry_view_release(world.metrics);
    buf_clear(&world.told);
    return 0;
}

static void post(void *context, const struct kube_event *event)
{
    (void)context;
    buf_printf(&world.told, "%s %s;", event->name, event->reason);
}

/* Returns the health of node a. A second check must have nothing to store. */
static struct node_health check_after(const struct finished_run *run)
{
    struct view view;
    struct node_health measured[4], of_a = {0};
    view_take_nodes(world.cache, &view);
    struct health_check check = {&world.histories, &view,       world.metrics,
                                 "system",         world.now_s, post};
    if (run)
        health_check_run(&check, run);
    health_check_nodes(&check, measured);
    assert_false(health_check_nodes(&check, measured));
    for (size_t i = 0; i < view.node_count; i++) {
        cache_set_node_health(world.cache, view.nodes[i].node->object.name, &measured[i]);
        if (text_equal(view.nodes[i].node->object.name, "a"))
            of_a = node_health_resolve(view.nodes[i].node, &measured[i]);
    }
    view_clear(&view);
    return of_a;
}

static struct node_health check(void)
{
    return check_after(NULL);
}

static void restart(void)
{
    struct error err;
    char *text = node_histories_write(&world.histories, NODE_HISTORIES_MAX_BYTES);
    assert_ok(node_histories_read(&world.histories, text, &err), &err);
    free(text);
    telemetry_view_release(world.metrics);
    world.metrics = poll_empty_view();
}

static json_t *gauge(const char *a, const char *others)
{
    json_t *results = json_array();
    for (int i = 0; i < 3; i++)
        json_array_append_new(results,
                              json_pack("{s{so} s[is]}", "metric", "Hostname",
                                        json_sprintf("%c", 'a' + i), "value", 1, i ? others : a));
    return results;
}

/* The other nodes run at 1000 MHz. */
static void poll(const char *clock_mhz, const char *xid)
{
    struct history history = {0};
    json_t *xids =
        json_pack("[{s{ss} s[fs]}]", "metric", "Hostname", "a", "value", world.now_s, xid);
    history_replace(&history, SIGNAL_XID, xids, 1);
    json_t *gauges[GAUGE_COUNT] = {
        [GAUGE_WATCHED] = gauge("1", "1"), [GAUGE_BUSY_CLOCK] = gauge(clock_mhz, "1000")};
    telemetry_view_release(world.metrics);
    world.metrics = poll_build_view(gauges, &history, NULL, &world.config->health, world.now_s);
    json_decref(gauges[GAUGE_WATCHED]);
    json_decref(gauges[GAUGE_BUSY_CLOCK]);
    json_decref(xids);
    history_clear(&history);
}

static double risk(void)
{
    struct node_health health = check();
    return health_verdict_faults_per_s(&health.verdict, world.now_s);
}

static void a_cleared_condition_leaves_a_risk_for_a_while(void **state)
{
    (void)state;
    assert_true(risk() == 0);
    put_node("a", "uid-a", "True");
    assert_int_equal(check().verdict.state, HEALTH_QUARANTINED);
    restart();
    world.now_s += 30 * SECONDS_PER_DAY;
    put_node("a", "uid-a", "False");
    assert_true(risk() == health_extra_faults_per_s(0));
    restart();
    world.now_s += SECONDS_PER_DAY;
    assert_true(risk() == health_extra_faults_per_s(SECONDS_PER_DAY));
    world.now_s += 30 * SECONDS_PER_DAY;
    assert_true(risk() == 0);
    assert_string_equal(buf_string(&world.told), "a GPUQuarantined;a GPURecovered;");
}

static void a_quarantine_outlasts_a_restart_in_an_outage_until_it_lapses(void **state)
{
    (void)state;
    poll("0", "79");
    assert_int_equal(check().verdict.state, HEALTH_QUARANTINED);
    restart();
    world.now_s += SECONDS_PER_DAY - 1;
    assert_contains(check().verdict.reason.text, "XID 79");
    world.now_s += 2;
    assert_int_equal(check().verdict.state, HEALTH_UNKNOWN);
    assert_string_equal(buf_string(&world.told), "a GPUQuarantined;a GPURecovered;");
}

static void a_slow_clock_counts_once_a_window(void **state)
{
    (void)state;
    poll("700", "0");
    double first = check().speed;
    assert_near(first, pow(0.7, 0.25), 0.001);
    restart();
    world.now_s += 30;
    poll("700", "0");
    assert_true(check().speed == first);
    world.now_s += 600;
    poll("700", "0");
    assert_true(check().speed < first && check().outlier);
    assert_string_equal(buf_string(&world.told), "a GPUOutlier;");
}

static void only_the_operators_acceptance_runs_count(void **state)
{
    (void)state;
    put_result("tenant", WRONG);
    put_result("system", "exec: python3: not found");
    assert_int_equal(check().verdict.state, HEALTH_UNKNOWN);
    put_result("system", WRONG);
    check();
    cache_list_begin(world.cache, KIND_POD);
    cache_list_end(world.cache, KIND_POD);
    restart();
    assert_contains(check().verdict.reason.text, "failed its acceptance run: GPU 0: wrong");
    put_result("system", RIGHT);
    assert_int_equal(check().verdict.state, HEALTH_UNKNOWN);
    assert_string_equal(buf_string(&world.told), "a GPUQuarantined;a GPUAccepted;a GPURecovered;");
}

static void a_new_node_inherits_nothing_from_its_name(void **state)
{
    (void)state;
    poll("700", "0");
    check();
    restart();
    cache_list_begin(world.cache, KIND_NODE);
    put_node("a", "other", "False");
    cache_list_end(world.cache, KIND_NODE);
    assert_true(check().speed == 1);
    assert_int_equal(map_count(&world.histories.nodes), 3);
    world.now_s += 2 * SECONDS_PER_DAY;
    check();
    assert_int_equal(map_count(&world.histories.nodes), 1);
}

static void runs_calibrate_the_type_and_leave_a_usual_node_near_1(void **state)
{
    (void)state;
    struct gpu_type type = gpu_type_named("V100");
    struct node_health health = check();
    for (int i = 0; i < 30; i++) {
        char *name = (char *[]){"a", "b", "c"}[i % 3];
        health =
            check_after(&(struct finished_run){"V100", &(struct names){&name, 1}, 0, 250,
                                               250 / node_health_power(&health, &type).gpu_watts});
    }
    restart();
    health = check();
    assert_near(node_health_power(&health, &type).gpu_watts, 250, 5);
    assert_near(health.power, 1, 0.04);
    assert_true(health.speed == 1);
}

static void a_slow_gang_blames_no_member(void **state)
{
    (void)state;
    assert_true(
        check_after(&(struct finished_run){"V100", &(struct names){(char *[]){"a", "b"}, 2}, 0.6})
            .speed == 1);
    assert_true(
        check_after(&(struct finished_run){"V100", &(struct names){(char *[]){"a", "a"}, 2}, 0.6})
            .speed < 0.96);
}

static void the_store_is_bounded_and_keeps_what_matters(void **state)
{
    (void)state;
    char name[64];
    for (int i = 0; i < 8000; i++) {
        snprintf(name, sizeof name, "ip-10-0-%04d.eu-central-1.compute.internal", i);
        struct node_history *history = node_histories_node(&world.histories, name, "0123456789");
        variability_observe(&history->evidence, VARIABILITY_TELEMETRY, 1.01234, 0.98765,
                            world.now_s);
        variability_observe(&history->evidence, VARIABILITY_JOBS, 1.01234, 0.98765, world.now_s);
    }
    TEXT_SET(node_histories_node(&world.histories, name, "0123456789")->rejection.text, "wrong");
    char *text = node_histories_write(&world.histories, NODE_HISTORIES_MAX_BYTES);
    assert_in_range(strlen(text), 1, NODE_HISTORIES_MAX_BYTES);
    free(text);
    restart();
    assert_in_range(map_count(&world.histories.nodes), 5000, 7999);
    const struct node_history *kept = node_histories_node(&world.histories, name, "0123456789");
    assert_string_equal(kept->rejection.text, "wrong");
    assert_near(exp(kept->evidence.power[VARIABILITY_JOBS].log_ratio), 0.98765, 1e-4);
}

static void damaged_and_newer_stores_are_told_apart(void **state)
{
    (void)state;
    struct error err;
    assert_int_equal(node_histories_read(&world.histories, "{\"version\":2}", &err),
                     STATUS_REJECTED);
    assert_int_equal(node_histories_read(&world.histories, "{\"vers", &err), STATUS_INVALID);
    assert_ok(node_histories_read(
                  &world.histories,
                  "{\"version\":1,\"gpuTypes\":{\"V100\":{\"gpuWatts\":-1}},\"nodes\":{\"b\":7,"
                  "\"a\":{\"id\":\"uid-a\",\"jobs\":[-1,1e300,\"x\",1e300,-5,1e300]}}}",
                  &err),
              &err);
    struct node_health health = check();
    assert_true(health.speed == 1 && health.power == 1 && health.type_power == 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cleared_condition_leaves_a_risk_for_a_while),
        TEST(a_quarantine_outlasts_a_restart_in_an_outage_until_it_lapses),
        TEST(a_slow_clock_counts_once_a_window),
        TEST(only_the_operators_acceptance_runs_count),
        TEST(a_new_node_inherits_nothing_from_its_name),
        TEST(runs_calibrate_the_type_and_leave_a_usual_node_near_1),
        TEST(a_slow_gang_blames_no_member),
        TEST(the_store_is_bounded_and_keeps_what_matters),
        TEST(damaged_and_newer_stores_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
