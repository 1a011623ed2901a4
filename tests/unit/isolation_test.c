/* Jobs whose writes hang or fail, beside jobs whose writes work. */
#include "support/small_cluster.h"

#include "andreas/base/mem.h"

static const struct {
    const char *name;
    enum chaos_effect effect;
} effects[] = {{"403", CHAOS_REFUSES},
               {"500", CHAOS_ERRS},
               {"409", CHAOS_CONFLICTS},
               {"undone", CHAOS_UNDOES},
               {"no answer", CHAOS_HANGS}};

/* A late cost stops only jobs of the same team. */
#define ONE_TEAM "teams: [{name: all, namespaces: [team, other]}]\n"

static void add_broken_jobs(const char *namespace, int count)
{
    for (int i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "bad%d", i);
        cluster_add_job(namespace, name, URGENT, "");
    }
}

static void a_broken_job_gives_up_its_gpu_is_warned_and_recovers(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(effects); i++)
        for (enum chaos_writes writes = CHAOS_ALL; writes <= CHAOS_STARTS; writes++) {
            print_message("%s, %s\n", effects[i].name, writes ? "starts" : "all writes");
            cluster_begin("");
            cluster_add_node("a", "Tesla-V100", 1, "");
            cluster.faults[0] = (struct chaos_fault){"/jobs/bad", effects[i].effect, writes};
            add_broken_jobs("team", 1);
            cluster_add_job("team", "sound", PATIENT, "");
            cluster_ticks_until("sound", "a", 1, 6);
            assert_contains(cluster_events(), "bad0 Warning WriteFailed");
            cluster.faults[0].effect = CHAOS_SOUND;
            cluster_add_node("b", "Tesla-V100", 1, "");
            cluster_ticks_until("bad0", "b", 1, 8);
            cluster_end();
        }
}

/* They are the more pressing, so each GPU would go to the next of them. */
static void many_broken_jobs_do_not_hand_the_gpu_round(void **state)
{
    (void)state;
    static const struct {
        const char *namespace;
        enum chaos_effect effect;
        enum chaos_writes writes;
        int most_ticks;
    } cases[] = {
        {"other", CHAOS_ERRS, CHAOS_ALL, 5},       {"other", CHAOS_HANGS, CHAOS_ALL, 5},
        {"other", CHAOS_REFUSES, CHAOS_STARTS, 5}, {"other", CHAOS_HANGS, CHAOS_STARTS, 5},
        {"team", CHAOS_REFUSES, CHAOS_ALL, 6},     {"team", CHAOS_HANGS, CHAOS_ALL, 14},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("case %zu\n", i);
        cluster_begin("");
        cluster_add_node("a", "Tesla-V100", 1, "");
        cluster.faults[0] = (struct chaos_fault){"/jobs/bad", cases[i].effect, cases[i].writes};
        add_broken_jobs(cases[i].namespace, 40);
        cluster_add_job("team", "sound", PATIENT, "");
        cluster_ticks_until("sound", "a", 1, cases[i].most_ticks);
        cluster_end();
    }
}

static void a_cycle_waits_little_for_many_writes_that_hang(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("a", "Tesla-V100", 128, "");
    cluster.faults[0] = (struct chaos_fault){"/other/", CHAOS_HANGS};
    add_broken_jobs("other", 100);
    cluster_add_job("team", "sound", PATIENT, "");
    assert_int_equal(cluster_ticks_until("sound", "a", 1, 1), 1);
    assert_in_range(cluster.late_call_count, 1, 32);
    assert_true(cluster.blocked_s < 2);
    cluster_end();
}

static void a_broken_job_is_tried_ever_more_rarely(void **state)
{
    (void)state;
    cluster_begin("");
    cluster.faults[0] = (struct chaos_fault){"/jobs/bad", CHAOS_REFUSES};
    add_broken_jobs("team", 1);
    cluster_pass(120);
    int hits = cluster.faults[0].hits;
    cluster_pass(120);
    assert_in_range(cluster.faults[0].hits - hits, 9, 11); /* once a minute */
    cluster_end();
}

static void slow_writes_start_a_job_once_and_without_a_warning(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("a", "Tesla-V100", 1, "");
    cluster.faults[0] = (struct chaos_fault){"/jobs/", CHAOS_IS_SLOW};
    cluster_add_job("team", "slow", PATIENT, "");
    cluster_add_job("team", "next", PATIENT, "");
    cluster_pass(10);
    int hits = cluster.faults[0].hits;
    cluster_pass(10);
    assert_in_range(cluster.faults[0].hits - hits, 0, 2);
    const char *first = cluster_running("slow", "a") ? "slow" : "next";
    assert_int_equal(cluster_status(first)->state, STATE_RUNNING);
    assert_int_equal(cluster_status(first)->attempt, 1);
    assert_contains(cluster_events(), "Normal Starting");
    assert_null(strstr(cluster_events(), "Warning"));
    cluster_end();
}

static void nobody_is_stopped_again_for_a_job_that_cannot_be_started(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(effects); i++) {
        cluster_begin(ONE_TEAM "jobs: {minRunTime: 5s}");
        cluster_add_node("a", "Tesla-V100", 1, "");
        cluster_add_job("team", "victim", CHECKPOINTS, "");
        cluster_pass(3);
        cluster.faults[0] = (struct chaos_fault){"/jobs/bad", effects[i].effect, CHAOS_STARTS};
        add_broken_jobs("other", 1);
        cluster_pass(100);
        assert_int_equal(cluster_running("victim", "a"), 1);
        assert_int_equal(cluster_status("victim")->attempt, 2);
        assert_contains(cluster_status("bad0")->message, "once a dry run of its start succeeds");
        cluster_end();
    }
}

static void a_victim_that_cannot_be_stopped_runs_on_and_another_is_chosen(void **state)
{
    (void)state;
    for (enum chaos_writes writes = CHAOS_ALL; writes <= CHAOS_STOPS; writes += CHAOS_STOPS) {
        cluster_begin(ONE_TEAM "jobs: {minRunTime: 5s}");
        cluster_add_node("a", "Tesla-V100", 1, "");
        cluster_add_job("other", "bad", CHECKPOINTS, "");
        cluster_pass(3);
        cluster_add_node("b", "Tesla-V100", 1, "");
        cluster_add_job("team", "dear", CHECKPOINTS ", andreas.io/restart-time: 5h", "");
        cluster_pass(3);
        cluster.faults[0] = (struct chaos_fault){"/jobs/bad", CHAOS_ERRS, writes};
        cluster_add_job("team", "urgent", URGENT, "");
        cluster_ticks_until("urgent", "b", 1, 10);
        assert_true(cluster.faults[0].hits);
        cluster.faults[0].effect = CHAOS_SOUND;
        cluster_pass(10);
        assert_int_equal(cluster_status("bad")->state, STATE_RUNNING);
        assert_int_equal(cluster_status("bad")->attempt, 1);
        assert_null(strstr(cluster_events(), "bad Normal Preempted"));
        cluster_end();
    }
}

static size_t annotation_bytes(const json_t *annotations)
{
    size_t bytes = 0;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)annotations, key, value)
        bytes += strlen(key) + json_string_length(value);
    return bytes;
}

/* Names of the greatest length, which share nothing, do not fit even when they are packed. */
static void a_gang_of_4096_pods_fits_in_its_annotations(void **state)
{
    (void)state;
    static const struct {
        int nodes, name_len;
        bool omits;
    } cases[] = {{64, 63, false}, {1024, 253, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cluster_begin("planner: {maxSteps: 10}");
        for (int node = 0; node < cases[i].nodes; node++) {
            char name[254] = "";
            for (int at = 0; at < cases[i].name_len; at++)
                name[at] = (char)('a' + rng_below(&cluster.rng, 26));
            cluster_add_node(name, "Tesla-V100", 4096 / cases[i].nodes, "");
        }
        cluster_add_job("team", "wide", PATIENT, GANG(4096));
        chaos_run_andreas(&cluster);
        cluster_add_job("team", "next", PATIENT, "");
        chaos_run_andreas(&cluster);
        const json_t *job = json_object_get(cluster.objects[KIND_JOB], "wide");
        assert_false(json_true_at(job, "spec.suspend"));
        assert_true(annotation_bytes(json_at(job, "metadata.annotations")) < 140 << 10);
        assert_true(annotation_bytes(json_at(job, "spec.template.metadata.annotations")) < 1 << 10);
        const struct job_status *status = cluster_status("wide");
        assert_int_equal(status->omitted_nodes > 0, cases[i].omits);
        assert_int_equal((int)status->nodes.count + status->omitted_nodes, 4096);
        assert_false(cluster_status("next")->released); /* all its GPUs stay promised */
        cluster_end();
    }
}

static void no_pod_is_bound_while_its_stop_is_on_its_way(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("a", "Tesla-V100", 1, "barred: true");
    cluster.faults[0] = (struct chaos_fault){"/jobs/", CHAOS_IS_SLOW, CHAOS_STOPS};
    cluster_add_job("team", "train", URGENT, "");
    cluster_pass(2);
    assert_true(cluster_status("train")->released);
    cluster_patch_node("a", "spec: {unschedulable: true}");
    cluster_add_node("b", "Tesla-V100", 1, "");
    cluster_pass(1);
    assert_int_equal(cluster.faults[0].hits, 1);
    assert_int_equal(cluster_running("train", NULL), 0);
    cluster_ticks_until("train", "b", 1, 6);
    assert_int_equal(cluster_status("train")->attempt, 2);
    cluster_end();
}

static void a_slow_write_that_met_a_conflict_is_sent_again_at_once(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("a", "Tesla-V100", 1, "");
    cluster.faults[0] = (struct chaos_fault){"/jobs/", CHAOS_IS_SLOW, CHAOS_STARTS};
    cluster_add_job("team", "train", URGENT, "");
    cluster_pass(1);
    assert_int_equal(cluster.faults[0].hits, 1);
    chaos_patch(&cluster, KIND_JOB, "train", yaml_object("{metadata: {labels: {run: first}}}"));
    cluster_pass(1);
    assert_int_equal(cluster.faults[0].hits, 2);
    cluster_ticks_until("train", "a", 1, 1);
    cluster_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_job_gives_up_its_gpu_is_warned_and_recovers),
        cmocka_unit_test(many_broken_jobs_do_not_hand_the_gpu_round),
        cmocka_unit_test(a_cycle_waits_little_for_many_writes_that_hang),
        cmocka_unit_test(a_broken_job_is_tried_ever_more_rarely),
        cmocka_unit_test(slow_writes_start_a_job_once_and_without_a_warning),
        cmocka_unit_test(no_pod_is_bound_while_its_stop_is_on_its_way),
        cmocka_unit_test(a_slow_write_that_met_a_conflict_is_sent_again_at_once),
        cmocka_unit_test(nobody_is_stopped_again_for_a_job_that_cannot_be_started),
        cmocka_unit_test(a_victim_that_cannot_be_stopped_runs_on_and_another_is_chosen),
        cmocka_unit_test(a_gang_of_4096_pods_fits_in_its_annotations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
