#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/sim/report.h"
#include "support/check.h"

#include <stdlib.h>

#define JOB(name, more)                                                                            \
    "{'name': '" name                                                                              \
    "', 'workload': 'w', 'epochs': 3600, 'submit_s': 0, 'deadline_s': 3600, " more "}"
#define TWO_JOBS(first, second) "'jobs': [" JOB("a", first) ", " JOB("b", second) "]"
#define PLAIN "'weight_per_s': 1"

/* One node of two GPUs, and jobs of one. */
static enum status parse(const char *more, struct instance *out, struct error *err)
{
    char *text = mem_printf("{'format': 'gpu-schedule-instance/1', 'pue': 1, 'price_per_kwh': 1, "
                            "'gpu_types': {'T': {'watts': [0, 1000, 2000]}}, "
                            "'nodes': [{'name': 'n', 'gpu_type': 'T', 'gpus': 2}], 'workloads': "
                            "{'w': {'seconds_per_epoch': {'T': {'1': 1}}}}, %s}",
                            more);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    enum status status = instance_parse("i.json", text, strlen(text), out, err);
    free(text);
    return status;
}

static void each_team_has_its_figures(void **state)
{
    (void)state;
    struct instance instance;
    struct sim_result result;
    struct error err;
    assert_ok(
        parse(
            "'teams': {'hog': {}}, 'jobs': [" JOB("a", "'team': 'hog', 'weight_per_s': 2") ", " JOB(
                "b", "'team': 'hog', 'weight_per_s': 2") ", " JOB("c", "'team': 'meek', "
                                                                       "'weight_per_s': 0.001") "]",
            &instance, &err),
        &err);
    assert_ok(sim_run(&instance, &(struct sim_options){POLICY_EDF}, &result, &err), &err);
    struct report report = {&instance, 0, &result, 1};
    struct buf text = {0}, json = {0};
    report_text(&report, &text);
    report_json(&report, &json);
    assert_contains(text.data, "     2       2.000    7200.000       0.000          1      0.50h   "
                               "   1.00h       1.50h         2.0  hog\n");
    json_t *root = json_loads(json.data, 0, NULL);
    assert_near(json_number_at(root, "teams.meek.total", -1), 1, 1e-6);
    assert_near(json_number_at(root, "teams.meek.max_wait_s", -1), 0, 0);
    assert_near(json_number_at(root, "teams.hog.mean_wait_s", -1), 1800, 1e-6);
    assert_near(json_number_at(root, "teams.hog.gpu_hours", -1), 2, 1e-6);
    json_decref(root);
    buf_clear(&text);
    buf_clear(&json);
    sim_result_clear(&result);
    instance_clear(&instance);
}

static void wrong_teams_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'teams': {'x': {'parent': 'y'}, 'y': {'parent': 'x'}}, 'jobs': []",
         "teams.x.parent: makes a cycle"},
        {"'teams': {'x': {'parent': 'y'}}, 'jobs': []", "\"y\" is not in teams"},
        {"'teams': {'x': {'guaranteed': {'U': 1}}}, 'jobs': []", "\"U\" is not in gpu_types"},
        {"'teams': {'x': {'guaranteed': {'T': 1}}, 'y': {'parent': 'x', 'guaranteed': {'T': 2}}}, "
         "'jobs': []",
         "the children of \"x\""},
        {"'teams': {'x': {'guaranteed': {'T': 2}}}, " TWO_JOBS(PLAIN,
                                                               PLAIN ", 'preemptible': false"),
         "job \"b\": team: it is not preemptible"},
        {"'teams': {'x': {'max_gpus': 0}}, " TWO_JOBS(PLAIN, PLAIN ", 'team': 'x'"),
         "job \"b\": team: the max_gpus"},
        {TWO_JOBS(PLAIN, PLAIN ", 'reservation': 'r'"), "\"r\" is not in reservations"},
        {"'reservations': [{'name': 'r', 'from_s': 0, 'to_s': 1}], 'jobs': []",
         "needs either gpus or a node_set"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instance instance;
        struct error err;
        assert_int_equal(parse(cases[i][0], &instance, &err), STATUS_INVALID);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_team_has_its_figures),
                                       cmocka_unit_test(wrong_teams_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
