#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/model/variability.h"
#include "support/check.h"

#define NOW_S 1.8e9

static double speed_after(int runs, double ratio, double later_s)
{
    struct variability_node node = {"V100"};
    while (runs--)
        variability_observe(&node.evidence, VARIABILITY_JOBS, ratio, 0, NOW_S);
    variability_judge(&node, 1, NOW_S + later_s);
    assert_true(node.power == 1 && !node.speed_outlier);
    return node.speed;
}

static void evidence_is_shrunk_bounded_and_fades(void **state)
{
    (void)state;
    assert_true(speed_after(0, 0.8, 0) == 1);
    assert_near(speed_after(1, 0.8, 0), pow(0.8, 0.1), 1e-9);
    assert_near(speed_after(9, 0.8, 0), pow(0.8, 0.5), 1e-9);
    assert_true(speed_after(1, 1e-9, 0) > 0.9);
    assert_true(speed_after(1, NAN, 0) == 1 && speed_after(1, INFINITY, 0) == 1);
    assert_near(speed_after(9, 0.8, 365 * 86400.0), 1, 0.001);
}

static void shrinking_beats_both_raw_ratios_and_ignorance(void **state)
{
    (void)state;
    struct rng rng = {1};
    double raw = 0, ignorant = 0, shrunk = 0;
    for (int i = 0; i < 2000; i++) {
        double truth = rng_between(&rng, -0.087, 0.087), sum = 0;
        struct variability_node node = {"V100"};
        for (int run = 0; run < 6; run++) {
            double seen = truth + rng_between(&rng, -0.26, 0.26);
            variability_observe(&node.evidence, VARIABILITY_JOBS, exp(seen), 0, NOW_S);
            sum += seen;
        }
        variability_judge(&node, 1, NOW_S);
        raw += pow(sum / 6 - truth, 2);
        ignorant += truth * truth;
        shrunk += pow(log(node.speed) - truth, 2);
    }
    assert_true(shrunk < 0.7 * raw && shrunk < 0.7 * ignorant);
}

static void outliers_stand_against_their_own_model(void **state)
{
    (void)state;
    struct variability_node nodes[] = {
        {"V100", {.tflops = 100, .watts = 250}}, {"T4", {.tflops = 40}},
        {"V100", {.tflops = 102, .watts = 300}}, {"T4", {.tflops = 20}},
        {"V100", {.tflops = 80, .watts = 251}},  {"V100"},
    };
    variability_judge(nodes, COUNT_OF(nodes), NOW_S);
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_int_equal(nodes[i].speed_outlier, i == 4);
        assert_int_equal(nodes[i].power_outlier, i == 2);
    }
    assert_near(nodes[4].speed, 0.9, 0.01);
    assert_true(nodes[2].power > 1.1);
    assert_true(nodes[3].speed == 1 && nodes[5].speed == 1); /* two cannot tell who is odd */
}

static void a_newer_acceptance_run_replaces_older_evidence(void **state)
{
    (void)state;
    struct variability node = {0};
    struct acceptance run = {.passed = true, .tflops = 90};
    variability_observe(&node, VARIABILITY_JOBS, 0.5, 0, 50);
    assert_true(variability_accept(&node, &run, 100));
    assert_true(node.speed[VARIABILITY_JOBS].count == 0 && node.tflops == 90);
    assert_false(variability_accept(&node, &(struct acceptance){0}, 100));
    assert_true(node.tflops == 90);
}

static void acceptance_results_are_read_or_explained(void **state)
{
    (void)state;
    static const struct {
        const char *message, *error, *failure;
        double tflops, watts;
    } cases[] = {
        {"{\"version\":1,\"gpus\":[{\"tflops\":99,\"watts\":200},{\"tflops\":90},{\"tflops\":95,"
         "\"watts\":300}]}",
         NULL, "", 90, 250},
        {"{\"version\":1,\"gpus\":[{\"tflops\":99},{\"failure\":\"wrong\"}]}", NULL,
         "GPU 1: wrong"},
        {"{\"version\":1,\"error\":\"no driver\"}", "no driver"},
        {"{\"version\":1,\"gpus\":[]}", "no GPU"},
        {"{\"version\":1,\"gpus\":[{\"tflops\":-1}]}", "GPU 0 has no plausible"},
        {"{\"version\":2,\"gpus\":[{\"tflops\":1}]}", "version 1"},
        {"Traceback", "not JSON"},
        {"", "not JSON"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct acceptance run;
        struct error err;
        assert_int_equal(acceptance_parse(cases[i].message, &run, &err),
                         cases[i].error ? STATUS_INVALID : STATUS_OK);
        if (cases[i].error) {
            assert_contains(err.text, cases[i].error);
            continue;
        }
        assert_string_equal(run.failure, cases[i].failure);
        assert_int_equal(run.passed, !*cases[i].failure);
        assert_true(run.tflops == cases[i].tflops && run.watts == cases[i].watts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evidence_is_shrunk_bounded_and_fades),
        cmocka_unit_test(shrinking_beats_both_raw_ratios_and_ignorance),
        cmocka_unit_test(outliers_stand_against_their_own_model),
        cmocka_unit_test(a_newer_acceptance_run_replaces_older_evidence),
        cmocka_unit_test(acceptance_results_are_read_or_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
