/* Sweeps and groups, in the cluster of support/chaos.h without faults. */
#include "support/small_cluster.h"

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/controller/snapshot.h"
#include "andreas/model/lanes.h"

#define V100 "Tesla-V100"
#define T4 "Tesla-T4"
#define POD_SPEC                                                                                   \
    "schedulerName: andreas, containers: [{resources: {limits: {" CHAOS_GPU ": '%d'}}}]"

static const struct job_status *status; /* the last that was looked at */

static int set_up(void **state)
{
    (void)state;
    cluster_begin("jobs: {minRunTime: 10s, startTimeout: 60s, heartbeat: 10s}\n"
                  "energy: {pricePerKWh: 1}");
    return 0;
}

static void add_node(const char *name, const char *product, int gpus)
{
    chaos_create(
        &cluster, KIND_NODE,
        yaml_object("{metadata: {name: %s, labels: {name: %s, nvidia.com/gpu.product: %s}}, "
                    "status: {allocatable: {" CHAOS_GPU ": '%d'}}}",
                    name, name, product, gpus));
}

/* `terms` is a YAML mapping of annotations without their prefix. */
static void add_job(const char *name, const char *spec, const char *terms, int ticks)
{
    json_t *job =
        yaml_object("{spec: {template: {ticks: %d, spec: {" POD_SPEC "}}, %s}}", ticks, 1, spec);
    json_object_set_new(job, "metadata", cluster_metadata(name, terms));
    assert_true(chaos_create(&cluster, KIND_JOB, job));
}

static const struct job_status *status_of(enum object_kind kind, const char *name)
{
    return status = cluster_status_of(kind, name);
}

/* Pods whose names begin so, on that node or, with NULL, on any. */
static int running(const char *prefix, const char *node)
{
    int count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        count += text_starts(name, prefix) && !json_at(pod, "metadata.deletionTimestamp") &&
                 text_equal(json_text_at(pod, "status.phase"), "Running") &&
                 (!node || text_equal(json_text_at(pod, "spec.nodeName"), node));
    return count;
}

static int spec_of(const char *job, const char *key)
{
    return json_int_at(json_at(json_object_get(cluster.objects[KIND_JOB], job), "spec"), key, -1);
}

static void turns_go_to_the_lane_that_is_free_first(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int round = 0; round < 500; round++) {
        struct lane_turns dealt[5], stepped[5] = {0};
        size_t count = 1 + rng_below(&rng, 5);
        int turns = (int)rng_below(&rng, 40);
        for (size_t i = 0; i < count; i++)
            dealt[i] = stepped[i] = (struct lane_turns){(double)rng_below(&rng, 4),
                                                        1.0 + (double)rng_below(&rng, 3), 0};
        lanes_deal(dealt, count, turns);
        for (int turn = 0; turn < turns; turn++) {
            struct lane_turns *first = stepped;
            for (size_t i = 0; i < count; i++)
                first = stepped[i].free_s < first->free_s ? &stepped[i] : first;
            first->turns++;
            first->free_s += first->turn_s;
        }
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(dealt[i].turns, stepped[i].turns);
            assert_near(dealt[i].free_s, stepped[i].free_s, 1e-9);
        }
    }
}

#define PRESSING_BY "late-cost: '100', deadline: "

static const struct width_case {
    const char *name;
    int v100, t4; /* nodes of one GPU */
    const char *spec, *terms;
    int on_v100, on_t4;
    double hours; /* until it ends */
} width_cases[] = {
    {"as wide as it asks", 4, 0, "completions: 5, parallelism: 4", "runtime: 1h", 4, 0, 2},
    {"with a far deadline too", 4, 0, "completions: 5, parallelism: 4",
     "runtime: 1h, deadline: 90h", 4, 0, 2},
    {"as wide as the cluster", 3, 0, "completions: 8, parallelism: 8", "runtime: 1h", 3, 0, 3},
    {"no wider than it asks", 4, 0, "completions: 6, parallelism: 2", "runtime: 1h", 2, 0, 3},
    {"two types for a deadline", 2, 2, "completions: 8, parallelism: 4",
     "runtime: 'V100=1h, T4=1h', " PRESSING_BY "150m", 2, 2, 2},
    {"a slow type for what is left over", 2, 2, "completions: 8, parallelism: 4",
     "runtime: 'V100=1h, T4=170m', " PRESSING_BY "220m", 2, 2, 3},
    {"the cheap type alone if there is time", 2, 2, "completions: 8, parallelism: 4",
     "runtime: 'V100=1h, T4=1h', deadline: 90h", 0, 2, 4},
    {"both if it is to start now", 2, 2, "completions: 8, parallelism: 4",
     "runtime: 'V100=1h, T4=1h', start: now", 2, 2, 2},
    {"independent indexes are no gang", 1, 1,
     "completions: 4, parallelism: 4, completionMode: Indexed",
     "runtime: 'V100=1h, T4=1h', independent: 'true', " PRESSING_BY "150m", 1, 1, 2},
};

static void a_sweep_takes_the_width_and_types_that_pay(void **state)
{
    for (const struct width_case *row = width_cases; row < width_cases + COUNT_OF(width_cases);
         row++) {
        print_message("%s\n", row->name);
        for (int i = 0; i < row->v100 + row->t4; i++)
            add_node((char[]){i < row->v100 ? 'v' : 't', (char)('0' + i), 0},
                     i < row->v100 ? V100 : T4, 1);
        add_job("sweep", row->spec, row->terms, FOR_EVER);
        cluster_pass(8);
        status_of(KIND_JOB, "sweep");
        int on_v100 = 0;
        for (int i = 0; i < row->v100; i++)
            on_v100 += running("sweep", (char[]){'v', (char)('0' + i), 0});
        assert_int_equal(on_v100, row->on_v100);
        assert_int_equal(running("sweep", NULL), row->on_v100 + row->on_t4);
        assert_int_equal(json_object_size(cluster.objects[KIND_POD]), row->on_v100 + row->on_t4);
        assert_near((status->plan.finish_s - cluster.now_s) / HOUR, row->hours, 0.1);
        assert_int_equal(status->pod_sets.count, row->on_v100 && row->on_t4 ? 2 : 0);
        cluster_tear_down(state);
        set_up(state);
    }
}

static void a_quota_narrows_a_sweep_and_its_forecast(void **state)
{
    (void)state;
    add_node("a", V100, 8);
    chaos_create(
        &cluster, KIND_QUOTA,
        yaml_object("{metadata: {namespace: team, name: cap}, spec: {hard: {pods: '2'}}}"));
    add_job("sweep", "completions: 8, parallelism: 8", "runtime: 1h", FOR_EVER);
    cluster_pass(6);
    assert_int_equal(running("sweep", NULL), 2);
    assert_int_equal(spec_of("sweep", "parallelism"), 2);
    assert_near((status_of(KIND_JOB, "sweep")->plan.finish_s - cluster.now_s) / HOUR, 4, 0.1);
}

static void a_partial_round_costs_only_its_pods(void **state)
{
    (void)state;
    for (char name[] = "a"; *name < 'f'; ++*name)
        add_node(name, V100, 1);
    add_job("single", "", "runtime: 1h", FOR_EVER);
    add_job("sweep", "completions: 5, parallelism: 4", "runtime: 1h", FOR_EVER);
    cluster_pass(4);
    double one_kwh = status_of(KIND_JOB, "single")->plan.kwh;
    assert_near(status_of(KIND_JOB, "sweep")->plan.kwh / one_kwh, 5, 0.05);
}

static void a_sweep_widens_as_gpus_come_free_and_learns_from_its_pods(void **state)
{
    (void)state;
    add_node("a", V100, 3);
    add_job("other", "completions: 2, parallelism: 2, completionMode: Indexed", "runtime: 60s", 12);
    cluster_pass(3);
    add_job("sweep", "completions: 12, parallelism: 3", "runtime: 1h", 20);
    cluster_pass(5);
    assert_int_equal(running("sweep", NULL), 1);
    assert_int_equal(spec_of("sweep", "parallelism"), 1);
    cluster_pass(12);
    assert_int_equal(running("sweep", NULL), 3);
    assert_int_equal(spec_of("sweep", "parallelism"), 3);
    cluster_pass(36);
    assert_near(status_of(KIND_JOB, "sweep")->progress.report, 0.5, 0.1);
    assert_true(status->plan.finish_s - cluster.now_s < 0.25 * HOUR);
    cluster_pass(60);
    assert_int_equal(status_of(KIND_JOB, "sweep")->state, STATE_SUCCEEDED);
    assert_int_equal(status->attempt, 1);
}

static void stop_one_pod_of_eleven(void)
{
    add_node("a", V100, 11);
    add_job("sweep", "completions: 22, parallelism: 11",
            "runtime: 10h, deadline: 900h, checkpoint-interval: 10m", FOR_EVER);
    cluster_pass(8);
    json_t *before = json_copy(cluster.objects[KIND_POD]), *pod;
    assert_int_equal(running("sweep", NULL), 11);
    add_job("urgent", "", "runtime: 1h, " PRESSING_BY "90m", 20);
    cluster_pass(20);
    assert_int_equal(running("urgent", NULL), 1);
    int kept = 0;
    const char *name;
    json_object_foreach (before, name, pod)
        kept += json_object_get(cluster.objects[KIND_POD], name) == pod;
    json_decref(before);
    assert_int_equal(kept, 10);
    assert_int_equal(spec_of("sweep", "parallelism"), 10);
    cluster_pass(30);
    assert_int_equal(running("sweep", NULL), 11);
    assert_int_equal(status_of(KIND_JOB, "sweep")->attempt, 1);
    assert_int_equal(
        json_int_at(json_object_get(cluster.objects[KIND_JOB], "sweep"), "status.failed", 0), 0);
}

static void an_urgent_job_stops_one_pod_of_a_sweep(void **state)
{
    (void)state;
    stop_one_pod_of_eleven();
}

static void a_pod_is_stopped_even_if_each_write_to_it_is_slow(void **state)
{
    (void)state;
    cluster.faults[0] = (struct chaos_fault){"/pods/sweep-", CHAOS_IS_SLOW};
    stop_one_pod_of_eleven();
}

static void a_sweep_that_cannot_end_within_its_time_limit_is_told_so(void **state)
{
    for (int too_short = 0; too_short <= 1; too_short++) {
        add_node("a", V100, 2);
        add_job("sweep", "completions: 8, parallelism: 2",
                too_short ? "runtime: 1h, deadline: 9h, time-limit: 3h"
                          : "runtime: 1h, deadline: 9h, time-limit: 6h",
                FOR_EVER);
        cluster_pass(8);
        assert_int_equal(job_status_is_at_risk(status_of(KIND_JOB, "sweep"), cluster.now_s),
                         too_short);
        assert_int_equal(text_ends(status->message, "its time limit before it is done"), too_short);
        cluster_tear_down(state);
        set_up(state);
    }
}

static enum status refuse_deletes(struct chaos *chaos, const struct kube_call *call)
{
    (void)chaos;
    return text_equal(call->method, "DELETE") ? STATUS_REJECTED : STATUS_OK;
}

static int untracked_pods(void)
{
    int count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        count += !json_at(pod, "metadata.finalizers");
    return count;
}

static void a_pod_whose_stop_is_left_half_done_counts_for_its_job_again(void **state)
{
    for (int leader_dies = 0; leader_dies <= 1; leader_dies++) {
        add_node("a", V100, 2);
        add_job("sweep", "completions: 4, parallelism: 2",
                "runtime: 10h, deadline: 900h, start: now, checkpoint-interval: 10m", FOR_EVER);
        cluster_pass(8);
        cluster.intercept = refuse_deletes;
        add_job("urgent", "", "runtime: 1h, " PRESSING_BY "90m", 20);
        cluster_pass(3);
        assert_int_equal(untracked_pods(), 1);
        chaos_remove(&cluster, KIND_JOB, "urgent");
        cluster.dead = leader_dies;
        cluster_pass(16);
        assert_int_equal(running("sweep", NULL), 2);
        assert_int_equal(untracked_pods(), 0);
        cluster_tear_down(state);
        set_up(state);
    }
}

static void only_the_pods_on_a_leaving_node_move(void **state)
{
    (void)state;
    add_node("a", V100, 2);
    add_node("b", V100, 1);
    add_job("sweep", "completions: 6, parallelism: 3",
            "runtime: 10h, start: now, checkpoint-interval: 10m", FOR_EVER);
    cluster_pass(4);
    add_node("c", T4, 1);
    chaos_patch(
        &cluster, KIND_NODE, "b",
        yaml_object(
            "{spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}]}}"));
    cluster_pass(10);
    assert_int_equal(running("sweep", "a"), 2);
    assert_int_equal(running("sweep", "b"), 0);
    assert_int_equal(running("sweep", "c"), 1);
    assert_int_equal(status_of(KIND_JOB, "sweep")->attempt, 1);
}

static void a_sweep_that_cannot_be_stopped_gives_way_between_its_pods(void **state)
{
    for (int gpus = 1; gpus <= 3; gpus++) {
        add_node("a", V100, gpus);
        add_job("sweep", "completions: 24, parallelism: 3", "runtime: 50s", 10);
        cluster_pass(5);
        add_job("urgent", "", "runtime: 60s, late-cost: '1000', deadline: 3m", 12);
        for (int tick = 0; tick < 320; tick++) {
            cluster_pass(1);
            const char *name;
            json_t *pod;
            json_object_foreach (cluster.objects[KIND_POD], name, pod)
                assert_null(json_at(pod, "metadata.deletionTimestamp"));
        }
        assert_int_equal(status_of(KIND_JOB, "urgent")->state, STATE_SUCCEEDED);
        assert_near(status->accounts.late_s, 0, 0);
        assert_int_equal(status_of(KIND_JOB, "sweep")->state, STATE_SUCCEEDED);
        cluster_tear_down(state);
        set_up(state);
    }
}

/* Its pods may use one node of four, so its lanes follow one another. */
static void a_sweep_that_waits_for_cheap_power_keeps_its_deadline_likely(void **state)
{
    cluster_tear_down(state);
    cluster_begin(
        "energy: {pricePerKWh: 1, tariff: [{from: '22:00', to: '06:00', pricePerKWh: 0.1}]}");
    add_node("a", V100, 1);
    for (char name[] = "b"; *name < 'e'; ++*name) {
        add_node(name, V100, 1);
        chaos_patch(&cluster, KIND_NODE, name,
                    yaml_object("{spec: {taints: [{key: k, effect: NoSchedule}]}}"));
    }
    add_job("sweep", "completions: 4, parallelism: 4",
            "runtime: 1h, deadline: 18h15m, late-cost: '0.5'", FOR_EVER);
    cluster_pass(20);
    status_of(KIND_JOB, "sweep");
    assert_near((status->plan.finish_s - status->plan.start_s) / HOUR, 4, 0.1);
    assert_true(status->plan.miss_chance <= 0.06);
}

/* It runs from 08:00 to 16:00 on one GPU, and power is cheap from 12:00. */
static void later_trials_pay_the_prices_of_their_hours(void **state)
{
    cluster_tear_down(state);
    cluster_begin(
        "energy: {pricePerKWh: 1, tariff: [{from: '12:00', to: '06:00', pricePerKWh: 0.1}]}\n"
        "teams: [{name: team, maxGpus: 1}]");
    add_node("a", V100, 4);
    add_job("sweep", "completions: 4, parallelism: 4", "runtime: 2h, start: now", FOR_EVER);
    cluster_pass(4);
    status_of(KIND_JOB, "sweep");
    assert_near((status->plan.finish_s - cluster.now_s) / HOUR, 8, 0.1);
    assert_near(status->plan.cost / status->plan.kwh, 0.55, 0.02);
}

static void a_higher_parallelism_applies_at_once(void **state)
{
    (void)state;
    add_node("a", V100, 3);
    add_job("sweep", "completions: 9, parallelism: 2", "runtime: 1h", FOR_EVER);
    cluster_pass(4);
    chaos_patch(&cluster, KIND_JOB, "sweep", yaml_object("{spec: {parallelism: 5}}"));
    cluster_pass(8);
    assert_int_equal(running("sweep", NULL), 3);
    assert_int_equal(json_object_size(cluster.objects[KIND_POD]), 3);
    assert_int_equal(status_of(KIND_JOB, "sweep")->declared_pods, 5);
}

static enum status refuse_binds_to_b(struct chaos *chaos, const struct kube_call *call)
{
    (void)chaos;
    return text_equal(json_text_at(call->body, "target.name"), "b") ? STATUS_REJECTED : STATUS_OK;
}

static void a_lane_that_stays_empty_is_given_up_for_another(void **state)
{
    (void)state;
    add_node("a", V100, 1);
    add_node("b", V100, 1);
    cluster.intercept = refuse_binds_to_b;
    add_job("sweep", "completions: 4, parallelism: 2", "runtime: 1h", FOR_EVER);
    cluster_pass(17);
    assert_int_equal(status_of(KIND_JOB, "sweep")->nodes.count, 1);
    add_node("c", V100, 1);
    cluster_pass(8);
    assert_int_equal(running("sweep", NULL), 2);
    assert_int_equal(status_of(KIND_JOB, "sweep")->attempt, 1);
}

static void wide_sweeps_add_a_bounded_number_of_jobs_to_a_plan(void **state)
{
    (void)state;
    for (char name[] = "a"; *name < 'i'; ++*name)
        add_node(name, V100, 1000);
    add_job("one", "completions: 100000, parallelism: 100000", "", 1);
    add_job("two", "completions: 100000, parallelism: 100000", "", 1);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        chaos_fill(&cluster, cluster.cache, kind);
    struct controller_snapshot *seen = controller_snapshot(cluster.cache, cluster.now_s);
    assert_int_equal(seen->snapshot.job_count, 1024);
    assert_int_equal(seen->unplanned_jobs, 0);
    assert_string_equal(seen->snapshot.jobs[1].spec.name, "team/one#2");
    controller_snapshot_free(seen);
}

static void a_gang_is_not_sized_below_its_success_policy(void **state)
{
    static const struct {
        const char *rule;
        int pods;
    } cases[] = {{"succeededIndexes: '0'", 1},
                 {"succeededIndexes: '0,1-2'", 3},
                 {"succeededCount: 2", 2},
                 {"succeededIndexes: '3', succeededCount: 1", 4}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char spec[200];
        snprintf(spec, sizeof spec,
                 "completions: 4, parallelism: 4, completionMode: Indexed, successPolicy: {rules: "
                 "[{%s}]}",
                 cases[i].rule);
        for (int node = 0; node < cases[i].pods; node++)
            add_node((char[]){(char)('a' + node), 0}, V100, 1);
        add_job("gang", spec, "runtime: 1h, nodes: '1-3'", FOR_EVER);
        cluster_pass(3);
        assert_int_equal(running("gang", NULL), cases[i].pods);
        if (cases[i].pods > 1) {
            chaos_remove(&cluster, KIND_JOB, "gang");
            chaos_remove(&cluster, KIND_NODE, "a");
            add_job("next", spec, "runtime: 1h, nodes: '1-3'", FOR_EVER);
            cluster_pass(3);
            assert_int_equal(status_of(KIND_JOB, "next")->state, STATE_UNFITTABLE);
        }
        cluster_tear_down(state);
        set_up(state);
    }
}

static void add_member(const char *name, const char *metadata, const char *spec, int gpus,
                       int ticks)
{
    assert_true(chaos_create(
        &cluster, KIND_POD,
        yaml_object("{ticks: %d, metadata: {namespace: team, name: %s, labels: {"
                    "pod-group.scheduling.sigs.k8s.io/name: g, "
                    "pod-group.scheduling.sigs.k8s.io/min-available: '2'}, %s}, spec: {" POD_SPEC
                    ", %s}}",
                    ticks, name, metadata, gpus, spec)));
}

static void a_group_starts_its_minimum_together_and_the_rest_as_they_fit(void **state)
{
    (void)state;
    add_member("g-0", "", "nodeSelector: {name: none}", 1, FOR_EVER);
    add_member("g-1", "annotations: {andreas.io/hold: 'true'}", "", 1, FOR_EVER);
    for (char name[] = "g-2"; name[2] < '6'; name[2]++)
        add_member(name, "", "", 1, FOR_EVER);
    static const int runs_with_nodes[] = {0, 2, 3, 4, 4};
    for (size_t i = 0; i < COUNT_OF(runs_with_nodes); i++) {
        add_node((char[]){(char)('a' + i), 0}, V100, 1);
        cluster_pass(5);
        assert_int_equal(running("g", NULL), runs_with_nodes[i]);
    }
    assert_int_equal(status_of(KIND_POD, "g-0")->state, STATE_UNFITTABLE);
}

static void the_roles_of_a_group_may_ask_for_different_gpu_types(void **state)
{
    static const struct {
        const char *head_metadata, *head_spec;
    } cases[] = {{"", "nodeSelector: {name: t}"},
                 {"annotations: {andreas.io/runtime: T4=1h}", "tolerations: []"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_node("v", V100, 2);
        add_node("t", T4, 1);
        add_job("other", "", "runtime: T4=1m", 10);
        cluster_pass(2);
        add_member("g-head", cases[i].head_metadata, cases[i].head_spec, 1, FOR_EVER);
        add_member("g-worker", "", "nodeSelector: {name: v}", 2, FOR_EVER);
        cluster_pass(4);
        assert_int_equal(running("g", NULL), 0);
        assert_contains(status_of(KIND_POD, "g-head")->message,
                        "on 1 pod of 2 x V100 and 1 pod of 1 x T4");
        cluster_pass(10);
        assert_int_equal(running("g-head", "t") + running("g-worker", "v"), 2);
        assert_string_equal(status_of(KIND_POD, "g-head")->plan.gpu_type, "T4");
        chaos_remove(&cluster, KIND_POD, "g-head");
        add_member("g-retry", cases[i].head_metadata, cases[i].head_spec, 1, FOR_EVER);
        cluster_pass(3);
        assert_int_equal(running("g-retry", "t"), 1);
        cluster_tear_down(state);
        set_up(state);
    }
}

#define OWNER(uid) "ownerReferences: [{kind: PyTorchJob, name: g, uid: " uid ", controller: true}]"

static void a_retry_runs_alone_but_a_new_run_waits_for_its_group(void **state)
{
    static const struct {
        const char *name, *first, *later;
        bool both_succeed, runs;
    } cases[] = {
        {"a controller's retry", OWNER("one"), OWNER("one"), false, true},
        {"a retry by hand", "", "", false, true},
        {"another controller's run", OWNER("one"), OWNER("two"), false, false},
        {"a second run by hand", "", "", true, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].name);
        add_node("a", V100, 2);
        add_member("done", cases[i].first, "", 1, 2);
        add_member("other", cases[i].first, "", 1, cases[i].both_succeed ? 2 : FOR_EVER);
        cluster_pass(8);
        if (!cases[i].both_succeed)
            chaos_remove(&cluster, KIND_POD, "other");
        add_member("later", cases[i].later, "", 1, FOR_EVER);
        cluster_pass(20);
        assert_int_equal(running("later", NULL), cases[i].runs);
        cluster_tear_down(state);
        set_up(state);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, cluster_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turns_go_to_the_lane_that_is_free_first),
        TEST(a_sweep_takes_the_width_and_types_that_pay),
        TEST(a_quota_narrows_a_sweep_and_its_forecast),
        TEST(a_partial_round_costs_only_its_pods),
        TEST(a_sweep_widens_as_gpus_come_free_and_learns_from_its_pods),
        TEST(an_urgent_job_stops_one_pod_of_a_sweep),
        TEST(a_sweep_that_waits_for_cheap_power_keeps_its_deadline_likely),
        TEST(a_sweep_that_cannot_be_stopped_gives_way_between_its_pods),
        TEST(a_pod_is_stopped_even_if_each_write_to_it_is_slow),
        TEST(a_pod_whose_stop_is_left_half_done_counts_for_its_job_again),
        TEST(a_sweep_that_cannot_end_within_its_time_limit_is_told_so),
        TEST(only_the_pods_on_a_leaving_node_move),
        TEST(later_trials_pay_the_prices_of_their_hours),
        TEST(a_higher_parallelism_applies_at_once),
        TEST(a_lane_that_stays_empty_is_given_up_for_another),
        TEST(wide_sweeps_add_a_bounded_number_of_jobs_to_a_plan),
        TEST(a_gang_is_not_sized_below_its_success_policy),
        TEST(a_group_starts_its_minimum_together_and_the_rest_as_they_fit),
        TEST(the_roles_of_a_group_may_ask_for_different_gpu_types),
        TEST(a_retry_runs_alone_but_a_new_run_waits_for_its_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
