/* Teams in the whole service, on a cluster in memory. plan_teams_test.c has the decisions. */
#include <stdlib.h>

#include "andreas/base/text.h"
#include "support/small_cluster.h"

#define QUICK "jobs: {minRunTime: 10s, restartTime: 1s}\n"
#define HOG                                                                                        \
    "andreas.io/runtime: 100h, andreas.io/deadline: 1h, andreas.io/late-cost: '1000', "            \
    "andreas.io/checkpoint-interval: 10m"
#define TEAMS                                                                                      \
    QUICK "teams: [{name: lab, guaranteed: {V100: 4}}, {name: nlp, parent: lab, namespaces: "      \
          "['nlp-*'], guaranteed: {V100: 3}}]\n"
#define NLP "{team=\"nlp\",parent=\"lab\",gpu_type=\"V100\"}"

static void add_jobs(const char *namespace, const char *prefix, int count, const char *annotations)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        cluster_add_job(namespace, name, annotations, "");
    }
}

static int running(const char *prefix)
{
    int pods = 0;
    for (int i = 0; i < 10; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i);
        pods += cluster_running(name, NULL);
    }
    return pods;
}

static const struct job_status *first_waiting(const char *prefix)
{
    char name[32];
    for (int i = 0; snprintf(name, sizeof name, "%s%d", prefix, i) && cluster_running(name, NULL);)
        i++;
    return cluster_status(name);
}

static void remove_job(const char *name)
{
    chaos_remove(&cluster, KIND_POD, cluster_pod(name, NULL));
    chaos_remove(&cluster, KIND_JOB, name);
}

static void a_guarantee_is_taken_back_in_owned_gpus_rather_than_rented(void **state)
{
    (void)state;
    cluster_begin(TEAMS "scalingPools: [{name: cloud, nodeSelector: {pool: cloud}, gpuType: V100, "
                        "gpusPerNode: 4, maxNodes: 8, startupTime: 1m, pricePerHour: 100000}]");
    cluster_add_node("a", "Tesla-V100", 4, "");
    add_jobs("hog", "h", 4, HOG);
    cluster_pass(6);
    assert_int_equal(running("h"), 4);
    add_jobs("nlp-a", "n", 3, PATIENT);
    cluster_pass(12);
    assert_int_equal(running("n"), 3);
    assert_near(chaos_metric(&cluster, "andreas_team_guaranteed_gpus" NLP), 3, 0);
    cluster_end();
}

static void a_second_namespace_gets_half_unless_fairness_is_off(void **state)
{
    (void)state;
    for (int fair = 1; fair >= 0; fair--) {
        cluster_begin(fair ? QUICK : QUICK "fairness: {enabled: false}");
        cluster_add_node("a", "Tesla-V100", 4, "");
        add_jobs("hog", "h", 4, HOG);
        cluster_pass(6);
        assert_int_equal(running("h"), 4);
        add_jobs("meek", "m", 3, PATIENT);
        cluster_pass(12);
        assert_int_equal(running("m"), 2 * fair);
        assert_near(chaos_metric(&cluster, "andreas_preemptions_total"), 2 * fair, 0);
        assert_string_equal(first_waiting("m")->reason, fair ? WAITS_FOR_SHARE : WAITS_FOR_ROOM);
        if (fair) {
            assert_contains(first_waiting("h")->message,
                            "Waits for its team's share of the GPUs (team hog): starts ");
            assert_contains(
                cluster_events(),
                "Reclaimed: Stopped to give GPUs back to another team, since team hog had more");
        }
        cluster_end();
    }
}

static void a_team_is_measured_against_its_guarantee(void **state)
{
    (void)state;
    cluster_begin(TEAMS);
    cluster_add_node("a", "Tesla-V100", 2, "");
    cluster_add_node("b", "Tesla-V100", 4, "");
    add_jobs("other", "f", 3, PATIENT);
    add_jobs("nlp-a", "n", 4, CHECKPOINTS);
    cluster_pass(8);
    assert_int_equal(running("f"), 2);
    assert_string_equal(first_waiting("f")->reason, "CannotBorrow");
    assert_near(chaos_metric(&cluster, "andreas_team_guaranteed_gpus" NLP), 3, 0);
    assert_near(chaos_metric(&cluster, "andreas_team_used_gpus" NLP), 4, 0);
    assert_near(chaos_metric(&cluster, "andreas_team_borrowed_gpus" NLP), 1, 0);
    assert_near(
        chaos_metric(&cluster,
                     "andreas_team_waiting_gpus{team=\"other\",parent=\"\",gpu_type=\"V100\"}"),
        1, 0);
    double before = chaos_metric(&cluster, "andreas_team_gpu_seconds_total{team=\"lab\"}");
    cluster_pass(4);
    assert_near(chaos_metric(&cluster, "andreas_team_gpu_seconds_total{team=\"lab\"}") - before,
                4 * 4 * CHAOS_TICK_S, 1e-6);
    assert_near(chaos_metric(&cluster, "andreas_guarantees_shrunk"), 0, 0);
    cluster_end();
}

static void guarantees_shrink_with_a_warning_and_what_is_owed_shows(void **state)
{
    (void)state;
    cluster_begin(TEAMS);
    cluster_add_node("a", "Tesla-V100", 2, "");
    add_jobs("lab", "l", 1, PATIENT);
    cluster_add_job("nlp-a", "pinned", PATIENT, "");
    chaos_patch(&cluster, KIND_JOB, "pinned",
                yaml_object("{spec: {template: {spec: {nodeSelector: {rack: none}}}}}"));
    cluster_pass(6);
    assert_near(chaos_metric(&cluster, "andreas_team_guaranteed_gpus" NLP), 1.5, 0);
    assert_near(chaos_metric(&cluster, "andreas_guarantees_shrunk"), 1, 0);
    assert_near(chaos_metric(&cluster, "andreas_team_owed_gpus" NLP), 0, 0);
    char *summary = team_stats_summary(cluster.team_stats);
    assert_contains(summary, "more V100 GPUs are guaranteed than are usable");
    free(summary);
    cluster_end();

    cluster_begin(TEAMS "planner: {interval: 5s}");
    cluster_add_node("a", "Tesla-V100", 2, "");
    cluster_add_node("b", "Tesla-V100", 2, "");
    cluster_add_node("c", "Tesla-V100", 2, "");
    add_jobs("other", "f", 2, PATIENT);
    cluster_pass(6);
    const char *nodes[] = {"a", "b", "c"};
    for (int n = 0, cordoned = 0; n < 3; n++)
        if (!cluster_running("f0", nodes[n]) && !cluster_running("f1", nodes[n]) && !cordoned++)
            cluster_patch_node(nodes[n], "spec: {unschedulable: true}");
    add_jobs("nlp-a", "n", 3, PATIENT);
    cluster_pass(6);
    assert_near(chaos_metric(&cluster, "andreas_team_owed_gpus" NLP), 1, 0);
    cluster_end();
}

static void recent_use_outlives_its_jobs_and_a_restart(void **state)
{
    (void)state;
    static const char series[] = "andreas_team_recent_gpus{team=\"old\",parent=\"\"}";
    cluster_begin("fairness: {halfLife: 100s}\nplanner: {interval: 5s}");
    cluster_add_node("a", "Tesla-V100", 1, "");
    cluster_add_job("old", "done", PATIENT, "");
    cluster_ticks_until("done", NULL, 1, 5);
    cluster_pass(20);
    assert_near(chaos_metric(&cluster, series), 0.5, 0.06);
    cluster_add_job("blocker", "blocker", PATIENT, "");
    remove_job("done");
    cluster_ticks_until("blocker", NULL, 1, 12);
    cluster_pass(3);
    double before = chaos_metric(&cluster, series);
    assert_true(before > 0.35);
    cluster.dead = true;
    cluster_add_job("old", "again", URGENT, "");
    cluster_pass(1);
    cluster_add_job("new", "first", PATIENT, "");
    cluster_pass(19);
    assert_near(chaos_metric(&cluster, series), before / 2, 0.02);
    remove_job("blocker");
    cluster_ticks_until("first", NULL, 1, 12);
    cluster_end();
}

static void add_ranked(const char *name, const char *class)
{
    assert_true(chaos_create(
        &cluster, KIND_JOB,
        yaml_object("{metadata: {namespace: team, name: %s, annotations: {" CHECKPOINTS
                    "}}, spec: {template: {ticks: 100000, metadata: {labels: {job: %s}}, "
                    "spec: {schedulerName: andreas, priorityClassName: %s, containers: "
                    "[{resources: {limits: {" CHAOS_GPU ": '1'}}}]}}}}",
                    name, name, class)));
}

static void a_priority_class_stops_lower_jobs_unless_it_never_preempts(void **state)
{
    (void)state;
    cluster_begin(QUICK);
    cluster_add_node("a", "Tesla-V100", 1, "");
    chaos_create(&cluster, KIND_PRIORITY_CLASS,
                 yaml_object("{metadata: {name: high}, value: 100}"));
    chaos_create(&cluster, KIND_PRIORITY_CLASS,
                 yaml_object("{metadata: {name: polite}, value: 50, preemptionPolicy: Never}"));
    cluster_add_job("team", "low", HOG, "");
    cluster_pass(6);
    add_ranked("polite", "polite");
    cluster_pass(8);
    assert_int_equal(cluster_running("low", NULL), 1);
    add_ranked("high", "high");
    cluster_ticks_until("high", NULL, 1, 8);
    assert_contains(cluster_events(), "low Normal Preempted: Stopped to make room for a job of its "
                                      "team with a higher PriorityClass");
    cluster_pass(4);
    assert_string_equal(cluster_status("low")->reason, WAITS_FOR_PRIORITY);
    remove_job("high");
    cluster_ticks_until("polite", NULL, 1, 12);
    cluster_end();
}

static void a_reservation_is_for_its_team_and_the_jobs_that_name_it(void **state)
{
    (void)state;
    cluster_begin("{}");
    double now_s = cluster.now_s;
    cluster_end();
    char text[400];
    snprintf(text, sizeof text,
             QUICK
             "reservations: [{name: week, from: '%s', to: '%s', gpus: {V100: 2}, teams: [ann]}]",
             timefmt_utc(now_s + 60).text, timefmt_utc(now_s + 200).text);
    cluster_begin(text);
    cluster_add_node("a", "Tesla-V100", 2, "");
    cluster_add_job("bob", "filler", "andreas.io/runtime: 30m, andreas.io/checkpoint-interval: 10s",
                    "");
    cluster_add_job("bob", "intruder", PATIENT ", andreas.io/reservation: week", "");
    cluster_add_job("ann", "unnamed", PATIENT, "");
    cluster_pass(6);
    assert_int_equal(cluster_running("filler", NULL), 1);
    assert_contains(cluster_status("intruder")->message,
                    "Waits because of reservation week, which keeps GPUs from ");
    assert_contains(cluster_status("unnamed")->message,
                    "(it may use them with andreas.io/reservation=week)");
    cluster_pass(10);
    assert_contains(cluster_events(),
                    "filler Normal Reserved: Stopped because reservation week has begun");
    cluster_add_job("ann", "named", PATIENT ", andreas.io/reservation: week", "");
    cluster_ticks_until("named", NULL, 1, 4);
    assert_int_equal(cluster_running("filler", NULL) + cluster_running("intruder", NULL) +
                         cluster_running("unnamed", NULL),
                     0);
    cluster_pass(26);
    assert_int_equal(cluster_running("filler", NULL) + cluster_running("intruder", NULL) +
                         cluster_running("unnamed", NULL),
                     1);
    cluster_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guarantee_is_taken_back_in_owned_gpus_rather_than_rented),
        cmocka_unit_test(a_second_namespace_gets_half_unless_fairness_is_off),
        cmocka_unit_test(a_team_is_measured_against_its_guarantee),
        cmocka_unit_test(guarantees_shrink_with_a_warning_and_what_is_owed_shows),
        cmocka_unit_test(recent_use_outlives_its_jobs_and_a_restart),
        cmocka_unit_test(a_priority_class_stops_lower_jobs_unless_it_never_preempts),
        cmocka_unit_test(a_reservation_is_for_its_team_and_the_jobs_that_name_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
