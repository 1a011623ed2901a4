/* What andreas stores where tenants can write: statuses, decisions and the ledger. */
#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/cache/cache.h"
#include "andreas/objects/decision.h"
#include "andreas/objects/ledger.h"
#include "andreas/objects/signed.h"
#include "support/objects.h"

/* Every later release must open this whole. */
static const char job_status_v1[] =
    "{version: 1, state: Running, reason: Running, message: 'Runs on 2 x V100', "
    "deadline: '2030-01-02T00:00:00Z', started: '2030-01-01T01:00:00.250000Z', "
    "ended: '2030-01-01T09:00:00.000000Z', currency: EUR, progress: 0.5, "
    "plan: {gpuType: V100, gpus: 2, pods: 2, start: '2030-01-01T01:00:00Z', "
    "finish: '2030-01-01T07:00:00Z', kWh: 5.5, cost: 1.25, lateCost: 0.25, nodes: [a, b]}, "
    "alternative: {gpuType: T4, gpus: 1, pods: 1, kWh: 4, cost: 2}, "
    "accounts: {kWh: 2.5, energyCost: -0.5, credit: 0.75, lateCost: 1, lateSeconds: 3600, "
    "runSeconds: 100, gpuSeconds: 400, restarts: 1, gpuJoules: 9, baselineCost: 3, "
    "until: '2030-01-01T02:00:00.000000Z', source: modelled}, "
    "predicted: {kWh: 5, energyCost: 1, runSeconds: 200, source: modelled}, "
    "measured: {kWh: 6, energyCost: 1.5, gpuJoules: 11, source: measured}, "
    "control: {revision: 7, writer: 3, attempt: 2, released: true, "
    "since: '2030-01-01T01:00:00.000000Z', running: '2030-01-01T01:00:01.000000Z', setbacks: 1, "
    "setback: why, failedPods: 1, booked: true, trial: true, trials: 2, declaredPods: 4, "
    "chosenPods: 2, whole: true, "
    "retry: '2030-01-01T00:30:00.000000Z', avoid: [c], report: 0.25, anchor: 0.25, "
    "stints: [{gpuType: V100, nodes: 2, gpus: 4, crossesSwitches: true, expectedSeconds: 200, "
    "seconds: 50, knownSeconds: 50, knownShare: 0.25}]}}";

static void a_status_opens_whole_and_only_for_its_own_object(void **state)
{
    (void)state;
    struct decoder decoder = decoder_for("");
    json_t *stored = yaml_object("%s", job_status_v1);
    struct job_status *status = job_status_from_json(stored);
    char *text = job_status_write(status, &decoder, "uid-1");
    struct job_status *again = job_status_read(text, &decoder.key, "uid-1");
    json_t *rewritten = job_status_to_json(again, "EUR");
    char *expected = json_to_text(stored), *actual = json_to_text(rewritten);
    assert_string_equal(actual, expected);

    assert_null(job_status_read(text, &decoder.key, "uid-2"));
    assert_null(decision_read(text, &decoder.key, "uid-1"));
    assert_null(job_status_read(text, &(struct sign_key){{1}}, "uid-1"));
    assert_null(job_status_read(expected, &decoder.key, "uid-1"));
    for (char *c = text; *c; c++) {
        *c ^= 1;
        assert_null(job_status_read(text, &decoder.key, "uid-1"));
        *c ^= 1;
    }
    free(expected);
    free(actual);
    free(text);
    json_decref(stored);
    json_decref(rewritten);
    job_status_free(status);
    job_status_free(again);
    cache_drop_decoder(&decoder);
}

static void a_decision_stands_until_it_is_withdrawn(void **state)
{
    (void)state;
    const struct decision second = {.attempt = 2, .issued_s = 1000};
    assert_true(
        decision_stands(&second, &(struct job_status){.attempt = 2, .released = true}, 9000));
    assert_true(decision_stands(&second, &(struct job_status){.attempt = 1}, 9000));
    assert_false(decision_stands(&second, &(struct job_status){.attempt = 2}, 1001));
    assert_false(
        decision_stands(&second, &(struct job_status){.attempt = 3, .released = true}, 1001));
    assert_true(decision_stands(&second, NULL, 1001));
    assert_false(decision_stands(&second, NULL, 9000));
}

static bool add(struct ledger *ledger, int number)
{
    char uid[40];
    snprintf(uid, sizeof uid, "%036d", number);
    double figure = 2.000001;
    struct job_status status = {.state = STATE_SUCCEEDED, .ended_s = 1.8e9 + number * 70000.0};
    status.accounts = (struct accounts){2,
                                        figure,
                                        figure,
                                        .late_cost = figure,
                                        figure,
                                        figure,
                                        figure,
                                        figure,
                                        1.8e9,
                                        1.8e9,
                                        figure,
                                        figure,
                                        figure,
                                        figure,
                                        .gpu_joules = figure,
                                        figure,
                                        2,
                                        figure};
    return ledger_add(ledger, uid, &status, 7);
}

/* Every job says that it is booked, but the first. */
static enum ledger_need only_the_first(const void *context, const char *uid)
{
    (void)context;
    return strtol(uid, NULL, 10) ? LEDGER_NEEDS_NOTHING : LEDGER_NEEDS_UID;
}

static enum ledger_need every_uid(const void *context, const char *uid)
{
    (void)context;
    (void)uid;
    return LEDGER_NEEDS_UID;
}

static void the_ledger_forgets_only_what_is_not_needed(void **state)
{
    (void)state;
    struct ledger *ledger = ledger_draft(NULL, "team");
    for (int i = 0; i < LEDGER_RECENT + 100; i++) {
        assert_true(add(ledger, i));
        ledger_forget(ledger, only_the_first, NULL);
    }
    assert_int_equal(ledger->recent_count, LEDGER_RECENT + 1);
    assert_int_equal(ledger->receipt_count, 0);
    assert_false(add(ledger, 0));
    assert_false(add(ledger, 100));
    assert_true(ledger_may_have_had(ledger, 1.8e9 + 99 * 70000.0));
    assert_false(ledger_may_have_had(ledger, 1.8e9 + 100 * 70000.0));
    object_drop(ledger);
}

static size_t size_with_all_charges(struct ledger *ledger, const struct decoder *decoder)
{
    const double figure = 12345.678901;
    for (struct ledger_day *day = ledger->days; day < ledger->days + ledger->day_count; day++)
        day->co2_kg = day->rent = day->charge = day->baseline_bill = day->saving = figure;
    for (size_t i = 0; i < ledger->receipt_count; i++) {
        struct accounts *accounts = &ledger->receipts[i].accounts;
        accounts->co2_kg = accounts->rent = accounts->charge = accounts->baseline_bill =
            accounts->interruptions = figure;
    }
    for (int i = 0; i < CHARGES_MAX; i++) {
        char label[129];
        snprintf(label, sizeof label, "%0128d", i);
        charges_add(&ledger->charges,
                    &(struct charge){1.8e9,
                                     {label, label, label, label, "EUR"},
                                     {{figure, figure, figure, figure, figure, figure}}});
    }
    json_t *config_map = ledger_encode(ledger, decoder);
    size_t size = strlen(json_text_of(json_at(config_map, "data"), LEDGER_KEY));
    json_decref(config_map);
    return size;
}

static void assert_survives_stowing(struct ledger *ledger, const struct decoder *decoder)
{
    assert_true(ledger->day_count && ledger->charges.count);
    json_t *before = ledger_encode(ledger, decoder);
    ledger_stow(ledger);
    struct ledger *draft = ledger_draft(ledger, "team");
    json_t *after = ledger_encode(draft, decoder);
    assert_true(json_equal(before, after));
    object_drop(draft);
    json_decref(before);
    json_decref(after);
}

static void the_ledger_is_bounded_and_counts_each_job_once(void **state)
{
    (void)state;
    enum {
        JOBS = LEDGER_MAX_RECENT
    };
    struct decoder decoder = decoder_for("");
    struct ledger *draft = ledger_draft(NULL, "team");
    for (int i = 0; i < JOBS; i++) {
        if (i % LEDGER_MAX_RECEIPTS == 0)
            ledger_forget(draft, every_uid, NULL);
        assert_true(add(draft, i));
        ledger_add_run(draft,
                       &(struct run_time_record){
                           {0, i, ~0UL, 8, 1.000001, 0.000001, 9.000001}, 5.000001, true, 1.8e9});
        ledger_observe(draft, i % 100, &(struct observation){{"V100", 1, 1, 1, false}, 60, 1, 0});
    }
    json_t *config_map = ledger_encode(draft, &decoder);
    assert_true(strlen(json_text_of(json_at(config_map, "data"), LEDGER_KEY)) < 1 << 19);
    struct ledger *ledger = ledger_decode(config_map, &decoder.key);
    assert_false(add(ledger, JOBS));
    assert_int_equal(ledger->receipt_count, LEDGER_MAX_RECEIPTS);
    assert_memory_equal(&ledger->receipts[0].accounts, &draft->receipts[0].accounts,
                        sizeof(struct accounts));
    for (int i = 0; i < JOBS; i++)
        assert_true(ledger_has(ledger, draft->recent[i].uid));
    assert_int_equal(ledger->day_count, LEDGER_MAX_DAYS);
    assert_true(size_with_all_charges(draft, &decoder) < 7 << 17); /* of a ConfigMap's 1 MiB */
    assert_int_equal(ledger->run_count, LEDGER_MAX_RUNS);
    assert_int_equal(ledger->runs[0].job.kind, JOBS - LEDGER_MAX_RUNS);
    assert_true(ledger->runs[0].job.variant == ~0UL &&
                ledger->runs[0].job.owner == ledger_owner("team"));
    assert_near(ledger->runs[0].ran_s, 5.000001, 1e-9);
    assert_int_equal(ledger->history_count, LEDGER_MAX_HISTORIES);
    assert_near(ledger->days[1].kwh, 2 * ledger->days[1].jobs, 1e-9);
    assert_near(ledger_history(ledger, 99)->runs[0].seconds, 60, 1e-6);

    assert_survives_stowing(draft, &decoder);

    json_put(config_map, "metadata", "namespace", json_string("thief"));
    struct ledger *copied = ledger_decode(config_map, &decoder.key);
    assert_int_equal(copied->day_count, 0);

    char *later = signed_write(&decoder.key, "ledger", "thief", json_pack("{si}", "version", 2));
    json_put(config_map, "data", LEDGER_KEY, json_string(later));
    struct ledger *newer = ledger_decode(config_map, &decoder.key);
    assert_true(newer->too_new);
    free(later);
    object_drop(newer);
    object_drop(copied);
    object_drop(ledger);
    object_drop(draft);
    json_decref(config_map);
    cache_drop_decoder(&decoder);
}

static void progress_follows_time_and_then_reports(void **state)
{
    (void)state;
    const struct run_config slow = {"T4", 1, 1, 1, false}, fast = {"V100", 1, 1, 1, false};
    const struct estimate guess = {.seconds = 100, .uncertainty = 0.5};
    struct progress progress = {0};
    progress_run(&progress, &slow, 100, 20);
    progress_run(&progress, &fast, 50, 10);
    assert_near(progress_done(&progress), 0.4, 1e-9);
    assert_near(progress_correct(&progress, &slow, guess).seconds, 100, 1e-9);
    progress_run(&progress, &fast, 50, -5);
    assert_near(progress_done(&progress), 0.3, 1e-9);

    progress_report(&progress, 0.15);
    assert_near(progress_done(&progress), 0.15, 1e-9);
    struct estimate corrected = progress_correct(&progress, &slow, guess);
    assert_near(corrected.seconds, 200, 10);
    assert_true(corrected.uncertainty < 0.15);
    progress_run(&progress, &slow, 100, 20);
    progress_report(&progress, 0.15);
    assert_near(progress_done(&progress), 0.25, 0.01);

    for (int gpus = 2; gpus < 12; gpus++)
        progress_run(&progress, &(struct run_config){"T4", 1, gpus, 1, false}, 100, 1);
    assert_int_equal(progress.segment_count, PROGRESS_MAX_SEGMENTS);
    assert_near(progress_done(&progress), 0.33, 0.04);
    progress_restart(&progress);
    assert_near(progress_done(&progress), 0, 0);
    progress_clear(&progress);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_status_opens_whole_and_only_for_its_own_object),
        cmocka_unit_test(a_decision_stands_until_it_is_withdrawn),
        cmocka_unit_test(the_ledger_forgets_only_what_is_not_needed),
        cmocka_unit_test(the_ledger_is_bounded_and_counts_each_job_once),
        cmocka_unit_test(progress_follows_time_and_then_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
