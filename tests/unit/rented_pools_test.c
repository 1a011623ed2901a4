/* Rented nodes in the service: pools that grow or fail to, spot notices, bills and chargeback. */
#include "support/small_cluster.h"

#include "../../src/cli/plugin/chargeback.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/controller/snapshot.h"
#include "andreas/extender/placement.h"

#define NOTICE "spec: {taints: [{key: aws-node-termination-handler/spot-itn, effect: NoSchedule}]}"
#define KARPENTER "spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}"
#define NOW ", andreas.io/start: now"
#define ANY_NODE ", andreas.io/spot: 'true'"
/* A tick costs 0.05 on demand, and 0.01 on a spot node. */
#define NODE_POOLS                                                                                 \
    "nodePools: [{name: spot, nodeSelector: {pool: spot}, pricePerHour: 7.2, "                     \
    "interruptionsPerDay: 0.01}, {name: demand, nodeSelector: {pool: demand}, pricePerHour: "      \
    "36}]\n"
#define SCALING(name, price)                                                                       \
    "{name: " name                                                                                 \
    ", gpuType: V100, gpusPerNode: 2, maxNodes: 2, startupTime: 10s, nodeSelector: {pool: " name   \
    "}, pricePerHour: " #price "}"

static struct ledger *ledger;

static int tear_down(void **state)
{
    (void)state;
    object_drop(ledger);
    ledger = NULL;
    cluster_end();
    return 0;
}

static void add_node(const char *name, const char *pool, int gpus)
{
    chaos_create(&cluster, KIND_NODE,
                 yaml_object("{metadata: {name: %s, labels: {nvidia.com/gpu.product: Tesla-V100, "
                             "pool: %s}}, status: {allocatable: {" CHAOS_GPU ": '%d'}}}",
                             name, pool, gpus));
}

static void start(const char *job, const char *annotations, const char *node)
{
    cluster_add_job("team", job, annotations, "");
    cluster_ticks_until(job, node, 1, 10);
    cluster_pass(2);
}

static void read_ledger(const char *namespace)
{
    cluster_pass(3);
    object_drop(ledger);
    ledger = ledger_decode(json_object_get(cluster.objects[KIND_LEDGER], namespace), &cluster.key);
}

static void finish(const char *job)
{
    chaos_patch(&cluster, KIND_POD, cluster_pod(job, NULL),
                json_pack("{si s{sf}}", "ticks", 1, "status", "endsAt", cluster.now_s));
    cluster_pass(5);
    assert_int_equal(cluster_status(job)->state, STATE_SUCCEEDED);
}

static const json_t *pod_of(const char *job)
{
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        if (text_equal(json_text_at(pod, "metadata.labels.job"), job) && chaos_pod_is_live(pod))
            return pod;
    return NULL;
}

static const char *pool_asked_for(const char *job)
{
    return json_text_or_empty(pod_of(job), "spec.nodeSelector.pool");
}

static void a_job_waits_for_owned_gpus_and_says_what_starting_now_would_rent(void **state)
{
    (void)state;
    cluster_begin("scalingPools: [" SCALING("burst", 36) "]");
    add_node("own", "own", 1);
    start("first", "andreas.io/runtime: 2h", "own");
    cluster_add_job("team", "calm", "andreas.io/runtime: 1h, andreas.io/deadline: 12h", "");
    cluster_add_job("team", "plain", "", "");
    cluster_pass(3);
    assert_string_equal(cluster_status("plain")->reason, "Rent");
    assert_contains(cluster_status("calm")->message, "; starting now would rent GPUs and cost 42.");
    assert_null(pod_of("calm"));
    cluster_add_job("team", "urgent", URGENT, "");
    cluster_pass(3);
    assert_string_equal(pool_asked_for("urgent"), "burst");
    assert_contains(cluster_status("urgent")->message, "EUR of rent");
    assert_in_range(cluster_status("urgent")->later_saving, 20, 43);
}

static void a_job_that_waits_for_its_node_can_be_planned_around(void **state)
{
    (void)state;
    cluster_begin(
        "jobs: {minRunTime: 10m}\nplanner: {startDelay: 0s}\nscalingPools: [{name: burst, "
        "gpuType: V100, gpusPerNode: 2, maxNodes: 2, startupTime: 5m, "
        "nodeSelector: {pool: burst}, pricePerHour: 1}]");
    double asked_s = cluster.now_s;
    cluster_add_job("team", "job", URGENT ", andreas.io/checkpoint-interval: 10m", "");
    cluster_pass(10);
    assert_int_equal(cluster_status("job")->state, STATE_STARTING);
    struct controller_snapshot *seen = controller_snapshot(cluster.cache, cluster.now_s);
    const struct snapshot_job *job = seen->snapshot.jobs;
    assert_true(job->spec.preemptible);
    assert_near(job->status.progress_from_s - asked_s, 300, 15);
    assert_near(job->status.locked_until_s - asked_s, 900, 15);
    controller_snapshot_free(seen);
}

static void a_gang_keeps_its_start_when_an_idle_node_of_its_pool_is_removed(void **state)
{
    (void)state;
    cluster_begin("scalingPools: [" SCALING("cloud", 36) "]");
    add_node("idle", "cloud", 2);
    cluster_patch_node("idle", "barred: true");
    cluster_add_job("team", "gang", URGENT, GANG(4));
    cluster_pass(2);
    assert_int_equal(names_count(&cluster_status("gang")->nodes, "idle"), 2);
    chaos_remove(&cluster, KIND_NODE, "idle");
    cluster_pass(2);
    add_node("first", "cloud", 2);
    add_node("second", "cloud", 2);
    cluster_ticks_until("gang", NULL, 4, 3);
    assert_int_equal(cluster_status("gang")->attempt, 1);
}

static void a_pool_that_delivers_nothing_is_backed_off_for_all_jobs(void **state)
{
    (void)state;
    cluster_begin("jobs: {startTimeout: 40s}\nscalingPools: [" SCALING("cheap", 1) ", " SCALING(
        "dear", 9) "]");
    cluster_add_job("team", "first", URGENT, "");
    cluster_pass(3);
    assert_string_equal(pool_asked_for("first"), "cheap");
    cluster_pass(15);
    assert_contains(cluster_events(), "the pool cheap has delivered no node");
    assert_string_equal(pool_asked_for("first"), "dear");
    assert_near(chaos_metric(&cluster, "andreas_pool_backed_off{pool=\"cheap\"}"), 1, 0);
    cluster.dead = true; /* the next leader knows it too */
    cluster_add_job("team", "second", URGENT, GANG(2));
    cluster_pass(3);
    assert_string_equal(pool_asked_for("second"), "dear");
    add_node("added", "dear", 2);
    cluster_ticks_until("first", "added", 1, 3);
}

static void the_only_pool_is_asked_again_after_its_back_off(void **state)
{
    (void)state;
    cluster_begin("jobs: {startTimeout: 40s}\nscalingPools: [" SCALING("only", 1) "]");
    cluster_add_job("team", "job", URGENT, "");
    cluster_pass(20);
    assert_contains(cluster_status("job")->message,
                    "Waits for the pool only, which has failed to deliver");
    assert_null(pod_of("job"));
    cluster_pass(10);
    assert_string_equal(pool_asked_for("job"), "only");
}

static void only_a_job_that_can_be_stopped_or_asks_for_it_gets_a_spot_node(void **state)
{
    (void)state;
    cluster_begin(NODE_POOLS);
    add_node("spot", "spot", 4);
    cluster_add_job("team", "plain", PATIENT NOW, "");
    cluster_add_job("team", "refuses", CHECKPOINTS NOW ", andreas.io/spot: 'false'", "");
    start("saves", CHECKPOINTS NOW, "spot");
    start("asks", PATIENT NOW ANY_NODE, "spot");
    assert_contains(cluster_status("plain")->message, "kept off spot nodes (see andreas.io/spot)");
    assert_int_equal(cluster_running("refuses", NULL), 0);
    const json_t *marks = json_at(pod_of("asks"), "metadata.annotations");
    assert_string_equal(json_text_of(marks, "karpenter.sh/do-not-disrupt"), "true");
    assert_string_equal(json_text_of(marks, "cluster-autoscaler.kubernetes.io/safe-to-evict"),
                        "false");
    assert_null(json_text_of(json_at(pod_of("saves"), "metadata.annotations"),
                             "karpenter.sh/do-not-disrupt"));
}

static void a_notice_stops_even_a_protected_job_and_spends_no_retry(void **state)
{
    static const struct {
        const char *annotations, *taint;
    } cases[] = {{CHECKPOINTS NOW, NOTICE},
                 {CHECKPOINTS NOW, KARPENTER},
                 {PATIENT NOW ANY_NODE, NOTICE},
                 {PATIENT NOW ANY_NODE, KARPENTER}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (i)
            tear_down(state);
        cluster_begin(NODE_POOLS);
        add_node("spot", "spot", 1);
        add_node("demand", "demand", 1);
        start("job", cases[i].annotations, "spot");
        chaos_create(&cluster, KIND_BUDGET,
                     yaml_object("{metadata: {namespace: team, name: keep}, spec: {selector: "
                                 "{matchLabels: {job: job}}}, status: {disruptionsAllowed: 0}}"));
        cluster_patch_node("spot", cases[i].taint);
        cluster_pass(1);
        assert_int_equal(cluster_running("job", "spot"), 0);
        assert_contains(cluster_events(), "a spot node that is interrupted. This spends no retry");
        cluster_ticks_until("job", "demand", 1, 8);
        chaos_remove(&cluster, KIND_NODE, "spot");
        cluster_pass(2);
        assert_int_equal(cluster_failures("job") + cluster.false_successes, 0);
        assert_near(cluster_status("job")->accounts.interruptions, 1, 0);
        assert_near(chaos_metric(&cluster, "andreas_pool_interruptions_total{pool=\"spot\"}"), 1,
                    0);
        assert_near(chaos_metric(&cluster, "andreas_pool_interruptions_per_day{pool=\"spot\"}"),
                    0.015, 1e-4);
    }
}

static void a_node_that_is_back_before_its_driver_fails_no_job(void **state)
{
    (void)state;
    cluster_begin(NODE_POOLS);
    add_node("spot", "spot", 1);
    start("job", CHECKPOINTS NOW, "spot");
    cluster_patch_node("spot", "status: {capacity: {" CHAOS_GPU ": '1'}, allocatable: {" CHAOS_GPU
                               ": '0'}}");
    chaos_patch(&cluster, KIND_POD, cluster_pod("job", "spot"),
                yaml_object("{status: {phase: Failed, containerStatuses: [{state: {terminated: "
                            "{finishedAt: '%s'}}}]}}",
                            timefmt_utc(cluster.now_s).text));
    cluster_pass(5);
    assert_int_equal(cluster_status("job")->state, STATE_WAITING);
    assert_contains(cluster_status("job")->message, "when the cloud took back its spot node spot");
    cluster_patch_node("spot", "status: {allocatable: {" CHAOS_GPU ": '1'}}");
    cluster_ticks_until("job", "spot", 1, 8);
    assert_int_equal(cluster_failures("job"), 0);
}

static void a_rate_of_interruptions_is_learned_and_fades(void **state)
{
    (void)state;
    cluster_begin("");
    const double day_s = SECONDS_PER_DAY, now_s = 1000 * day_s;
    const struct rent_terms terms = {"spot", .interruptions_per_s = 1 / day_s};
    struct pool_days days = {0};
    assert_near(pool_days_interruptions_per_s(&days, &terms, now_s) * day_s, 1, 1e-9);
    struct pool_day *day = pool_days_open(&days, now_s, "spot", "EUR");
    day->busy_node_s = 18 * day_s;
    assert_near(pool_days_interruptions_per_s(&days, &terms, now_s) * day_s, 0.1, 1e-9);
    day->interruptions = 98;
    assert_near(pool_days_interruptions_per_s(&days, &terms, now_s) * day_s, 5, 1e-9);
    assert_near(pool_days_interruptions_per_s(&days, &terms, now_s + 100 * day_s) * day_s, 1, 1e-9);
    free(days.items);
}

static void an_unplanned_pod_is_scored_by_rent_too(void **state)
{
    (void)state;
    cluster_begin(NODE_POOLS);
    add_node("busy", "demand", 2);
    start("job", PATIENT NOW, "busy");
    add_node("own", "own", 2);
    add_node("empty", "demand", 2);
    add_node("spot", "spot", 2);
    cluster_pass(1);
    json_t *pod = yaml_object(
        "{metadata: {namespace: team, name: pod, uid: u, annotations: {andreas.io/runtime: 1h}}, "
        "spec: {schedulerName: andreas, containers: [{resources: {limits: {" CHAOS_GPU
        ": '1'}}}]}}");
    struct candidate nodes[] = {{"own", 3}, {"busy", 4}, {"empty", 5}, {"spot", 4}};
    struct placement placement = {pod, cluster.now_s, nodes, COUNT_OF(nodes)};
    struct error err;
    assert_ok(placement_filter(cluster.cache, &placement, &err), &err);
    assert_ok(placement_prioritize(cluster.cache, &placement, &err), &err);
    assert_true(nodes[0].score > nodes[1].score && nodes[1].score > nodes[2].score);
    assert_contains(nodes[3].refusal, "may not use spot nodes");
    placement_clear(&placement);
    json_decref(pod);
}

/* The figure of the row with that name, or with none. */
static double reported(const char *by, const char *name, const char *figure)
{
    struct chargeback chargeback = {chargeback_grouping(by), .last_s = INFINITY};
    chargeback_add(&chargeback, ledger);
    json_t *items = chargeback_to_json(&chargeback), *item;
    double value = NAN;
    size_t index;
    json_array_foreach (items, index, item)
        if (text_equal(json_text_or_empty(item, text_equal(by, "gpu-type") ? "gpuType" : by), name))
            value = json_number_at(item, figure, NAN);
    json_decref(items);
    chargeback_clear(&chargeback);
    return value;
}

static void the_shares_of_a_node_and_its_idle_time_add_up_to_its_bill(void **state)
{
    (void)state;
    cluster_begin(NODE_POOLS);
    double added_s = cluster.now_s;
    add_node("node", "demand", 4);
    start("long", PATIENT NOW, "node");
    start("short", PATIENT NOW, "node");
    cluster.dead = true;
    cluster_pass(10);
    finish("short");
    cluster.dead = true;
    cluster_pass(10);
    finish("long");
    chaos_create(
        &cluster, KIND_POD,
        yaml_object("{ticks: 10, metadata: {namespace: web, name: rival}, spec: {nodeName: node, "
                    "containers: [{resources: {limits: {" CHAOS_GPU ": '1'}}}]}}"));
    cluster_pass(80);
    chaos_remove(&cluster, KIND_NODE, "node");
    double bill = (cluster.now_s + CHAOS_TICK_S - added_s) * 36 / SECONDS_PER_HOUR;
    read_ledger("team");
    double shares = reported("namespace", "team", "rent");
    assert_near(reported("job", "team/long", "rent") + reported("job", "team/short", "rent"),
                shares, 1e-5);
    assert_near(reported("namespace", "team", "kWh"), 0, 0);
    read_ledger("andreas");
    assert_near(reported("pool", "demand", "bill"), bill, 1e-5);
    assert_near(reported("pool", "demand", "jobsRent"), shares,
                0.15); /* three ticks: ends are seen late */
    assert_near(reported("pool", "demand", "otherRent"), 0.5, 0.11);
    assert_true(shares > 1 && reported("pool", "demand", "idleRent") > 3);
}

static void use_is_charged_by_team_user_job_and_type(void **state)
{
    (void)state;
    cluster_begin("teams: [{name: nlp, namespaces: [team]}]\nenergy: {carbon: {gramsPerKWh: 500, "
                  "pricePerTonne: 0}}\n"
                  "gpuTypes: [{name: V100, pricePerGpuHour: 2}, {name: T4, pricePerGpuHour: 1}]");
    add_node("old", "own", 1);
    cluster.user = "ada";
    start("job", CHECKPOINTS NOW ", andreas.io/submitted-by: eve", "old");
    cluster_pass(20);
    cluster_add_node("new", "Tesla-T4", 1, "");
    cluster_patch_node("old", KARPENTER);
    cluster_ticks_until("job", "new", 1, 8);
    cluster_pass(10);
    finish("job");
    read_ledger("team");
    double v100_h = reported("gpu-type", "V100", "gpuHours"),
           t4_h = reported("gpu-type", "T4", "gpuHours");
    assert_true(v100_h > t4_h && t4_h > 0);
    assert_near(reported("team", "nlp", "charge"), 2 * v100_h + t4_h, 1e-5);
    assert_near(reported("user", "ada", "co2Kg"), ledger->days[0].kwh / 2, 1e-5);
    assert_near(reported("job", "team/job", "bill"),
                ledger->days[0].energy_cost + ledger->days[0].charge, 1e-5);
}

static void a_late_job_changes_no_bill_and_no_saving(void **state)
{
    (void)state;
    cluster_begin("");
    add_node("own", "own", 1);
    start("job", "andreas.io/runtime: 1h, andreas.io/deadline: 1s, andreas.io/late-cost: '100000'",
          "own");
    assert_contains(cluster_status("job")->message, " 0.12 EUR. ");
    cluster_pass(50);
    finish("job");
    assert_true(cluster_status("job")->accounts.late_cost > 1000);
    assert_near(chaos_metric(&cluster, "andreas_bill_saving"), 0, 0.001);
    assert_true(chaos_metric(&cluster, "andreas_baseline_bill_total") > 0.005);
}

static void old_charges_lose_their_labels_but_not_their_money(void **state)
{
    (void)state;
    cluster_begin("");
    ledger = ledger_draft(NULL, "team");
    struct job_status status = {
        .state = STATE_SUCCEEDED, .ended_s = 1e9, .accounts.rent = 1, .currency = "EUR"};
    ledger_add(ledger, "before", &status, 1); /* as by a release that kept no charges */
    assert_near(reported("team", "team", "rent"), 1, 0);
    const int jobs = CHARGES_MAX + 100;
    for (int i = 0; i < jobs; i++) {
        char name[16];
        snprintf(name, sizeof name, "j%d", i);
        ledger->receipt_count = 0;
        assert_true(ledger_add(ledger, name, &status, 1));
        ledger_itemise(ledger, &status, name, "nlp", i < 50 ? "ada" : name);
    }
    assert_int_equal(ledger->charges.count, CHARGES_MAX);
    assert_near(reported("team", "nlp", "rent"), jobs + 1, 1e-9);
    assert_near(reported("job", "", "rent"), jobs + 1 - CHARGES_MAX_NAMED, 1e-9);
    assert_near(reported("user", "", "rent"), 101, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_job_waits_for_owned_gpus_and_says_what_starting_now_would_rent,
                                  tear_down),
        cmocka_unit_test_teardown(a_gang_keeps_its_start_when_an_idle_node_of_its_pool_is_removed,
                                  tear_down),
        cmocka_unit_test_teardown(a_pool_that_delivers_nothing_is_backed_off_for_all_jobs,
                                  tear_down),
        cmocka_unit_test_teardown(a_job_that_waits_for_its_node_can_be_planned_around, tear_down),
        cmocka_unit_test_teardown(the_only_pool_is_asked_again_after_its_back_off, tear_down),
        cmocka_unit_test_teardown(only_a_job_that_can_be_stopped_or_asks_for_it_gets_a_spot_node,
                                  tear_down),
        cmocka_unit_test_teardown(a_notice_stops_even_a_protected_job_and_spends_no_retry,
                                  tear_down),
        cmocka_unit_test_teardown(a_node_that_is_back_before_its_driver_fails_no_job, tear_down),
        cmocka_unit_test_teardown(a_rate_of_interruptions_is_learned_and_fades, tear_down),
        cmocka_unit_test_teardown(an_unplanned_pod_is_scored_by_rent_too, tear_down),
        cmocka_unit_test_teardown(the_shares_of_a_node_and_its_idle_time_add_up_to_its_bill,
                                  tear_down),
        cmocka_unit_test_teardown(use_is_charged_by_team_user_job_and_type, tear_down),
        cmocka_unit_test_teardown(a_late_job_changes_no_bill_and_no_saving, tear_down),
        cmocka_unit_test_teardown(old_charges_lose_their_labels_but_not_their_money, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
