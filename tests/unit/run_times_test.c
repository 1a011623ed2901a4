/* What the controller does and says when run times are unknown or wrong, in the cluster of
 * support/chaos.h without faults. */
#include "support/small_cluster.h"

#include <math.h>
#include <string.h>

#include "andreas/base/mem.h"

#define HELD "andreas_finish_bounds_total{result=\"held\"}"
#define EXCEEDED "andreas_finish_bounds_total{result=\"exceeded\"}"

static const struct job_status *status; /* the last that was looked at */

/* The world begins at 08:00, and power is ten times cheaper from 20:00. */
static int set_up(void **state)
{
    (void)state;
    cluster_begin(
        "energy: {pricePerKWh: 1, tariff: [{from: '20:00', to: '06:00', pricePerKWh: 0.1}]}\n"
        "gpuTypes: [{name: T4, baseWatts: 50, gpuWatts: 50}]\n"
        "jobs: {minRunTime: 1m, heartbeat: 10s}");
    cluster_add_node("a", "Tesla-V100", 1, "");
    return 0;
}

static void pass(double seconds)
{
    cluster_pass((int)ceil(seconds / CHAOS_TICK_S));
}

static json_t *pod_of(double run_s, const char *container)
{
    return yaml_object("{ticks: %d, spec: {schedulerName: andreas, containers: [{image: net, "
                       "resources: {limits: {nvidia.com/gpu: '1'}}, %s}]}}",
                       (int)(run_s / CHAOS_TICK_S), container);
}

static void submit(const char *name, double run_s, const char *annotations, const char *container)
{
    assert_true(
        chaos_create(&cluster, KIND_JOB,
                     json_pack("{so s{so}}", "metadata", cluster_metadata(name, annotations),
                               "spec", "template", pod_of(run_s, container))));
    pass(3 * CHAOS_TICK_S);
}

static const struct job_status *look_at(enum object_kind kind, const char *name)
{
    return status = cluster_status_of(kind, name);
}

static const struct job_status *look(const char *name)
{
    return look_at(KIND_JOB, name);
}

static void remove_job(const char *name)
{
    json_t *pods = json_copy(cluster.objects[KIND_POD]), *pod;
    const char *pod_name;
    json_object_foreach (pods, pod_name, pod)
        chaos_remove(&cluster, KIND_POD, pod_name);
    json_decref(pods);
    chaos_remove(&cluster, KIND_JOB, name);
    pass(2 * CHAOS_TICK_S);
}

static void a_job_waits_by_choice_only_on_evidence_and_if_it_may(void **state)
{
    static const struct {
        const char *annotations;
        bool waits;
        const char *evidence;
    } cases[] = {
        {"deadline: 40h", false, "no run time known"},
        {"deadline: 40h, runtime: 2h", true, "its declared run time"},
        {"deadline: 40h, time-limit: 2h", true, "only its time limit"},
        {"deadline: 40h, runtime: 2h, start: now", false, "its declared run time"},
        {"runtime: 2h", false, "its declared run time"},
        {"runtime: 2h, delay-cost: '0.001'", true, "its declared run time"},
        {"runtime: 2h, delay-cost: '5'", false, "its declared run time"},
        {"deadline: 15h, runtime: 1h-4h, late-cost: '0.01', confidence: '0.6'", true, "declared"},
        {"deadline: 15h, runtime: 1h-20h, late-cost: '0.01', confidence: '0.99'", false,
         "declared"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        submit("job", FOR_EVER, cases[i].annotations, "");
        if ((look("job")->state == STATE_WAITING) != cases[i].waits)
            fail_msg("%s: %s", cases[i].annotations, status->message);
        assert_contains(status->evidence, cases[i].evidence);
        assert_contains(status->message, status->evidence);
        assert_true(status->plan.finish_p90_s > status->plan.finish_s);
        assert_false(job_status_is_at_risk(status, cluster.now_s));
        cluster_tear_down(state);
        set_up(state);
    }
}

static void ended_runs_are_learned_and_outlive_a_restart(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        char name[] = {'r', (char)('0' + i), 0}, args[32];
        snprintf(args, sizeof args, "args: [--seed=%d]", i);
        submit(name, 300, "", args);
        pass(320);
    }
    assert_near(chaos_metric(&cluster, HELD), 4, 0);
    cluster.dead = true;
    pass(CHAOS_TICK_S);
    submit("next", 300, "", "args: [--seed=9]");
    assert_string_equal(look("next")->evidence, "your last 4 runs of this kind");
    assert_in_range(status->accounts.predicted_run_s, 200, 450);
}

static void a_smoke_test_does_not_shorten_a_declared_time(void **state)
{
    static const char *const smoke_tests[] = {"args: [--steps=1]",
                                              "env: [{name: SMOKE, value: '1'}]", ""};
    for (size_t i = 0; i < COUNT_OF(smoke_tests); i++) {
        submit("smoke", 60, "runtime: 10h", smoke_tests[i]);
        pass(80);
        assert_true(look("smoke")->booked);
        submit("real", FOR_EVER, "runtime: 10h", "");
        assert_true(look("real")->accounts.predicted_run_s >= 8 * HOUR);
        cluster_tear_down(state);
        set_up(state);
    }
}

static void runs_that_were_cut_short_count_as_at_least_that_long(void **state)
{
    (void)state;
    for (int i = 0; i < 6; i++) {
        submit("cut", FOR_EVER, "runtime: 1m", "");
        pass(600);
        remove_job("cut");
    }
    submit("next", FOR_EVER, "runtime: 1m", "");
    assert_true(look("next")->accounts.predicted_run_s > 400);
}

static void an_overrun_is_not_nearly_done_and_warns_in_time(void **state)
{
    (void)state;
    submit("job", 2400, "runtime: 10m, deadline: 30m", "");
    assert_false(job_status_is_at_risk(look("job"), cluster.now_s));
    while (!job_status_is_at_risk(look("job"), cluster.now_s)) {
        assert_true(progress_shown(&status->progress) <= 0.9);
        pass(30);
    }
    assert_true(status->deadline_s - cluster.now_s >= 300);
    assert_contains(status->message, "outlasted its declared run time");
    pass(2400);
    assert_near(chaos_metric(&cluster, EXCEEDED), 1, 0);
}

static void a_job_that_gets_its_gpus_in_time_is_not_at_risk(void **state)
{
    static const struct {
        double run_s;
        const char *annotations;
    } blockers[] = {
        {600, "runtime: 5m"},
        {600, ""},
        {FOR_EVER, "runtime: 500h, deadline: 5000h, checkpoint-interval: 10m, start: now"},
    };
    for (size_t i = 0; i < COUNT_OF(blockers); i++) {
        submit("first", blockers[i].run_s, blockers[i].annotations, "");
        submit("second", 600, "runtime: 10m, deadline: 8h, start: now, late-cost: '100'", "");
        assert_int_equal(look("second")->state, STATE_WAITING);
        for (; look("second")->state != STATE_SUCCEEDED; pass(30))
            if (job_status_is_at_risk(status, cluster.now_s))
                fail_msg("behind \"%s\": %s", blockers[i].annotations, status->message);
        cluster_tear_down(state);
        set_up(state);
    }
}

static void doubt_about_the_job_ahead_is_in_the_stated_bound(void **state)
{
    (void)state;
    submit("first", FOR_EVER, "", "");
    submit("second", 600, "runtime: 10m, deadline: 70m, start: now", "");
    assert_in_range(look("second")->plan.start_s - cluster.now_s, 0.7 * HOUR, 1.4 * HOUR);
    assert_true(status->plan.finish_p90_s - cluster.now_s > 8 * HOUR);
    assert_near(status->plan.miss_chance, 0.5, 0.1);
    assert_true(job_status_is_at_risk(status, cluster.now_s));
}

static void reports_replace_a_guess(void **state)
{
    (void)state;
    submit("job", FOR_EVER, "", "");
    pass(600);
    chaos_patch(&cluster, KIND_JOB, "job",
                yaml_object("{metadata: {annotations: {andreas.io/progress: '0.02'}}}"));
    pass(120);
    assert_string_equal(look("job")->evidence, "its progress so far");
    assert_in_range(status->plan.finish_s - status->plan.start_s, 25000, 35000);
}

static void a_time_limit_ends_a_job(void **state)
{
    (void)state;
    submit("job", FOR_EVER, "time-limit: 5m", "");
    assert_true(look("job")->plan.finish_p90_s <= cluster.now_s + 300 + 2 * CHAOS_TICK_S);
    pass(270);
    assert_null(
        json_at(json_object_get(cluster.objects[KIND_JOB], "job"), "spec.activeDeadlineSeconds"));
    pass(40);
    assert_int_equal(json_int_at(json_object_get(cluster.objects[KIND_JOB], "job"),
                                 "spec.activeDeadlineSeconds", 0),
                     1);
}

static void no_job_is_put_on_gpus_too_slow_for_its_time_limit(void **state)
{
    static const struct {
        const char *annotations;
        bool fast_is_barred;
        const char *type;
        bool cut_off;
    } cases[] = {
        {"runtime: 1h, time-limit: 5h", false, "T4", false},
        {"runtime: 1h, time-limit: 90m", false, "V100", false},
        {"runtime: 1h, time-limit: 90m", true, "T4", true},
        {"runtime: 10h, time-limit: 1h", false, "T4", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        chaos_create(&cluster, KIND_NODE,
                     yaml_object("{metadata: {name: b, labels: {nvidia.com/gpu.product: Tesla-T4}},"
                                 " status: {allocatable: {nvidia.com/gpu: '1'}}}"));
        if (cases[i].fast_is_barred)
            chaos_patch(&cluster, KIND_NODE, "a",
                        yaml_object("{spec: {taints: [{key: theirs, effect: NoSchedule}]}}"));
        pass(2 * CHAOS_TICK_S);
        char terms[100];
        snprintf(terms, sizeof terms, "%s, deadline: 9h", cases[i].annotations);
        submit("job", FOR_EVER, terms, "");
        if (strcmp(look("job")->plan.gpu_type, cases[i].type) != 0)
            fail_msg("%s: %s", terms, status->message);
        assert_int_equal(job_status_is_at_risk(status, cluster.now_s), cases[i].cut_off);
        assert_int_equal(strstr(status->message, "likely reach its time limit") != NULL,
                         cases[i].cut_off);
        assert_true(status->accounts.baseline_cost < 1.5);
        cluster_tear_down(state);
        set_up(state);
    }
}

static void a_cost_that_rests_on_long_runs_is_called_an_average(void **state)
{
    (void)state;
    submit("unknown", FOR_EVER, "", "");
    assert_contains(look("unknown")->message, "not that of the likely run, but an average");
    submit("declared", FOR_EVER, "runtime: 1h", "");
    assert_null(strstr(look("declared")->message, "average"));
}

static void a_restartable_job_gives_way_and_starts_over(void **state)
{
    (void)state;
    submit("long", FOR_EVER, "runtime: 10h, restartable: 'true'", "");
    pass(120);
    submit("urgent", 300, "runtime: 5m, deadline: 15m, late-cost: '100'", "");
    pass(60);
    assert_int_equal(look("urgent")->state, STATE_RUNNING);
    assert_near(progress_done(&look("long")->progress), 0, 0);
}

static void a_pod_of_a_deployment_never_ends(void **state)
{
    (void)state;
    json_t *pod = pod_of(FOR_EVER, "");
    json_object_set_new(pod, "metadata", cluster_metadata("server", ""));
    json_put(pod, "metadata", "ownerReferences",
             yaml_object("[{apiVersion: apps/v1, kind: ReplicaSet, uid: r, controller: true}]"));
    assert_true(chaos_create(&cluster, KIND_POD, pod));
    pass(20);
    assert_contains(look_at(KIND_POD, "server")->message, "until it is deleted");
    assert_near(status->plan.finish_s, 0, 0);
    submit("job", 60, "runtime: 1m, deadline: 21m", "");
    assert_false(job_status_is_at_risk(look("job"), cluster.now_s));
    assert_near(status->plan.start_s, 0, 0);
    assert_contains(status->message, "cannot tell when it will start");
    pass(750);
    assert_true(job_status_is_at_risk(look("job"), cluster.now_s));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, cluster_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_job_waits_by_choice_only_on_evidence_and_if_it_may),
        TEST(ended_runs_are_learned_and_outlive_a_restart),
        TEST(a_smoke_test_does_not_shorten_a_declared_time),
        TEST(runs_that_were_cut_short_count_as_at_least_that_long),
        TEST(an_overrun_is_not_nearly_done_and_warns_in_time),
        TEST(a_job_that_gets_its_gpus_in_time_is_not_at_risk),
        TEST(doubt_about_the_job_ahead_is_in_the_stated_bound),
        TEST(reports_replace_a_guess),
        TEST(a_time_limit_ends_a_job),
        TEST(no_job_is_put_on_gpus_too_slow_for_its_time_limit),
        TEST(a_cost_that_rests_on_long_runs_is_called_an_average),
        TEST(a_restartable_job_gives_way_and_starts_over),
        TEST(a_pod_of_a_deployment_never_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
