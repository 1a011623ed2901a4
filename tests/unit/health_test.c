#include "andreas/base/mem.h"
#include "andreas/base/timefmt.h"
#include "andreas/model/health_metrics.h"
#include "support/check.h"

static void conditions_follow_each_monitors_polarity(void **state)
{
    (void)state;
    static const struct {
        const char *type, *status, *reason, *message, *fault;
    } cases[] = {
        {"GpuMemWatch", "True", "Bad", NULL, "GPU memory fault (GpuMemWatch=True, Bad)"},
        {"GpuMemWatch", "False"},
        {"GpuMemWatch", "Unknown"},
        {"GPUMissing", "True", NULL, NULL, "GPU missing (GPUMissing=True)"},
        {"AcceleratedHardwareReady", "True"},
        {"AcceleratedHardwareReady", "False", "NvidiaXID79Error", NULL, "NvidiaXID79Error"},
        {"AcceleratedHardwareReady", "False", "NvidiaXID31Error"},
        {"AcceleratedHardwareReady", "False", "DCGMError"},
        {"XIDErrors", "True", NULL, "Xid 13, 31"},
        {"XIDErrors", "True", NULL, "Xid 13, 48", "XID error"},
        {"SysLogsXIDError", "True", NULL, "ErrorCode:43 PCI:0000"},
        {"SysLogsSXIDError", "True", NULL, "ErrorCode:43", "SXID"},
        {"GpuDcgmConnectivityFailure", "True"},
        {"MemoryPressure", "True"},
        {NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct health_reason reason = {""};
        if (health_condition_fault(cases[i].type, cases[i].status, cases[i].reason,
                                   cases[i].message, &reason) != (cases[i].fault != NULL))
            fail_msg("case %zu: %s", i, reason.text);
        assert_contains(reason.text, cases[i].fault ? cases[i].fault : "");
    }
}

static void a_bad_override_is_named_and_the_others_count(void **state)
{
    (void)state;
    json_t *annotations =
        json_pack("{ss ss ss}", "andreas.io/health", " Quarantined", "andreas.io/speed-factor",
                  "90%", "andreas.io/power-factor", "1.2");
    struct health_override override;
    struct error err;
    assert_int_equal(health_override_read(annotations, &override, &err), STATUS_INVALID);
    assert_contains(err.text, "andreas.io/speed-factor: \"90%\"");
    assert_int_equal(override.state, HEALTH_QUARANTINED);
    assert_true(override.speed == 0 && override.power == 1.2);
    assert_ok(health_override_read(NULL, &override, &err), &err);
    assert_int_equal(override.state, HEALTH_UNKNOWN);
    json_decref(annotations);
}

static void the_operator_beats_a_condition_which_beats_metrics(void **state)
{
    (void)state;
    struct health_override none = {0}, healthy = {HEALTH_HEALTHY};
    struct health_reason condition = {"by condition"};
    struct health_verdict capped = {.over_cap = true, .fault_s = 5, .recovered_s = 9};
    assert_int_equal(health_resolve(&none, NULL, NULL).state, HEALTH_UNKNOWN);
    struct health_verdict verdict = health_resolve(&none, &condition, &capped);
    assert_true(verdict.state == HEALTH_QUARANTINED && !verdict.over_cap);
    assert_string_equal(verdict.reason.text, "by condition");
    verdict = health_resolve(&healthy, &condition, &capped);
    assert_true(verdict.state == HEALTH_HEALTHY && health_verdict_faults_per_s(&verdict, 9) == 0);
}

static void the_cap_keeps_the_earliest_faults(void **state)
{
    (void)state;
    struct health_verdict nodes[6] = {{HEALTH_QUARANTINED, .fault_s = 30, .reason = {"third"}},
                                      {HEALTH_QUARANTINED, .fault_s = 10},
                                      {HEALTH_QUARANTINED, .fault_s = 20}},
                          *all[6];
    for (size_t i = 0; i < 6; i++)
        all[i] = &nodes[i];
    health_cap(all, 6, 1.0 / 3);
    assert_true(nodes[0].state == HEALTH_UNKNOWN && nodes[0].over_cap);
    assert_contains(nodes[0].reason.text, "third; in service");
    assert_true(nodes[1].state == HEALTH_QUARANTINED && nodes[2].state == HEALTH_QUARANTINED);
    health_cap(all, 6, 0);
    assert_true(nodes[1].over_cap && nodes[2].over_cap && !nodes[3].over_cap);
}

static void the_risk_of_a_relapse_fades(void **state)
{
    (void)state;
    struct health_verdict verdict = {.fault_s = 1, .recovered_s = SECONDS_PER_DAY};
    double fresh = health_verdict_faults_per_s(&verdict, SECONDS_PER_DAY);
    assert_true(fresh > 20 * HEALTH_USUAL_FAULTS_PER_S);
    assert_true(health_verdict_faults_per_s(&verdict, 2) == fresh);
    assert_true(health_verdict_faults_per_s(&verdict, 15 * SECONDS_PER_DAY) <
                HEALTH_USUAL_FAULTS_PER_S / 10);
}

struct step {
    enum health_signal signal;
    double time_s, value;
};

#define STEPS(...) {__VA_ARGS__}, sizeof((struct step[]){__VA_ARGS__}) / sizeof(struct step)

/* Judged at 1000 s, with a quarantine of 500 s. */
static const struct history_case {
    const char *name;
    struct step steps[4];
    size_t count;
    const char *fault;
    double recovered_s;
} histories[] = {
    {"a fatal XID", STEPS({SIGNAL_XID, 0, -1}, {SIGNAL_XID, 900, 79}), "GPU 3: XID 79 (fallen",
     1400},
    {"stopped processing", STEPS({SIGNAL_XID, 900, 46}), "XID 46 (stopped", 1400},
    {"a security fault", STEPS({SIGNAL_XID, 900, 110}), "XID 110", 1400},
    {"link training", STEPS({SIGNAL_XID, 900, 136}), "XID 136", 1400},
    {"NVLink's software", STEPS({SIGNAL_XID, 900, 155}), "XID 155", 1400},
    {"a retired resource", STEPS({SIGNAL_XID, 900, 156}), "XID 156", 1400},
    {"a fatal time-out", STEPS({SIGNAL_XID, 900, 158}), "XID 158", 1400},
    {"a context switch's time-out", STEPS({SIGNAL_XID, 900, 109}, {SIGNAL_XID_COUNTED, 900, 109})},
    {"a code that the gauge hides",
     STEPS({SIGNAL_XID, 900, 45}, {SIGNAL_XID_COUNTED, 900, 48}, {SIGNAL_XID_COUNTED, 910, 45}),
     "XID 48", 1400},
    {"a code that repeats",
     STEPS({SIGNAL_XID, 100, 79}, {SIGNAL_XID_COUNTED, 100, 79}, {SIGNAL_XID_COUNTED, 900, 79}),
     "XID 79", 1400},
    {"a counted code, then a reset", STEPS({SIGNAL_XID_COUNTED, 900, 79}, {SIGNAL_RESET, 960, 5}),
     NULL, 960},
    {"a counted code, then a cleared gauge",
     STEPS({SIGNAL_XID, 900, 79}, {SIGNAL_XID_COUNTED, 900, 79}, {SIGNAL_XID, 950, 0}), NULL, 950},
    {"an application's XID", STEPS({SIGNAL_XID, 900, 31})},
    {"an XID from before the history", STEPS({SIGNAL_XID, 0, 79})},
    {"a gauge that never clears", STEPS({SIGNAL_XID, 100, 79}, {SIGNAL_XID, 900, 79}), NULL, 600},
    {"a harmless XID after it", STEPS({SIGNAL_XID, 900, 48}, {SIGNAL_XID, 910, 45}), "XID 48",
     1400},
    {"a cleared gauge", STEPS({SIGNAL_XID, 900, 79}, {SIGNAL_XID, 950, 0}), NULL, 950},
    {"a reset", STEPS({SIGNAL_XID, 900, 79}, {SIGNAL_RESET, 960, 5}), NULL, 960},
    {"a reset before it", STEPS({SIGNAL_RESET, 800, 5}, {SIGNAL_XID, 900, 79}), "XID 79", 1400},
    {"a reboot", STEPS({SIGNAL_XID, 900, 79}, {SIGNAL_ENERGY, 920, -1e9}, {SIGNAL_ENERGY, 970, 5}),
     NULL, 970},
    {"a restart of the exporter",
     STEPS({SIGNAL_XID, 900, 79}, {SIGNAL_ENERGY, 920, -1e9}, {SIGNAL_ENERGY, 970, 2e9}), "XID 79",
     1400},
    {"a code out of range", STEPS({SIGNAL_XID, 900, 9e18})},
    {"a new ECC error", STEPS({SIGNAL_ECC, 0, 2}, {SIGNAL_ECC, 900, 3}), "uncorrectable", 1400},
    {"old ECC errors", STEPS({SIGNAL_ECC, 0, 2})},
    {"a counter reset", STEPS({SIGNAL_ECC, 0, 2}, {SIGNAL_ECC, 900, 0})},
    {"rows remapped before it came", STEPS({SIGNAL_REMAPPED_ROWS, 900, 4})},
    {"one more row", STEPS({SIGNAL_REMAPPED_ROWS, 0, 4}, {SIGNAL_REMAPPED_ROWS, 900, 5}),
     "uncorrectable", 1400},
    {"an old remap failure", STEPS({SIGNAL_REMAP_FAILURE, 0, 1}), "row remapping", INFINITY},
    {"a replaced GPU", STEPS({SIGNAL_REMAP_FAILURE, 0, 1}, {SIGNAL_REMAP_FAILURE, 900, 0}), NULL,
     900},
};

static void faults_begin_and_end_with_the_metrics(void **state)
{
    (void)state;
    struct health_rules rules = health_default_rules();
    rules.quarantine_s = 500;
    for (const struct history_case *test = histories; test < histories + COUNT_OF(histories);
         test++) {
        struct health_change changes[SIGNAL_COUNT][4];
        struct health_gpu gpu = {"3"};
        for (const struct step *step = test->steps; step < test->steps + test->count; step++) {
            struct health_changes *signal = &gpu.signals[step->signal];
            signal->items = changes[step->signal];
            signal->items[signal->count++] = (struct health_change){step->time_s, step->value};
        }
        struct health_verdict verdict =
            health_judge(&(struct health_observation){&gpu, 1, true, true}, &rules, 1000);
        if (verdict.state != (test->fault ? HEALTH_QUARANTINED : HEALTH_HEALTHY) ||
            verdict.recovered_s != test->recovered_s)
            fail_msg("%s: %s until %g", test->name, health_state_name(verdict.state),
                     verdict.recovered_s);
        assert_contains(verdict.reason.text, test->fault ? test->fault : "");
    }
}

static void only_sustained_throttling_slows_a_node(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct health_observation node;
        enum health_state state;
        double slowdown;
    } cases[] = {
        {"stale data", {.watched = true, .thermal_share = 1}, HEALTH_UNKNOWN},
        {"no metric that shows faults", {.reporting = true}, HEALTH_UNKNOWN},
        {"a moment of heat", {NULL, 0, true, true, 0.05}, HEALTH_HEALTHY},
        {"hot, with no peers", {NULL, 0, true, true, 0.5}, HEALTH_THROTTLED, 0.15},
        {"hot, beside its peers", {NULL, 0, true, true, 0.5, 0, 0.6}, HEALTH_THROTTLED, 0.4},
        {"at its power limit, at full clock", {NULL, 0, true, true, 0, 1, 0.99}, HEALTH_HEALTHY},
        {"capped", {NULL, 0, true, true, 0, 1, 0.79}, HEALTH_THROTTLED, 0.2},
    };
    struct health_rules rules = health_default_rules();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct health_verdict verdict = health_judge(&cases[i].node, &rules, 1000);
        if (verdict.state != cases[i].state || fabs(verdict.slowdown - cases[i].slowdown) > 1e-9)
            fail_msg("%s: %s, %g", cases[i].name, health_state_name(verdict.state),
                     verdict.slowdown);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_follow_each_monitors_polarity),
        cmocka_unit_test(a_bad_override_is_named_and_the_others_count),
        cmocka_unit_test(the_operator_beats_a_condition_which_beats_metrics),
        cmocka_unit_test(the_cap_keeps_the_earliest_faults),
        cmocka_unit_test(the_risk_of_a_relapse_fades),
        cmocka_unit_test(faults_begin_and_end_with_the_metrics),
        cmocka_unit_test(only_sustained_throttling_slows_a_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
