/* Ended jobs on their way into the ledger and the profiles, in the cluster of support/chaos.h. */
#include "support/small_cluster.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/ledger.h"
#include "andreas/objects/signed.h"

#define ROUNDING_KWH 1.5e-6 /* figures are stored to six decimals */
#define JOULES "andreas_energy_joules_total"
#define SUCCEEDED "andreas_jobs_finished_total{result=\"succeeded\"}"
#define DROPPED "andreas_ledger_entries_dropped_total"

/* Calls whose path holds `part` fail with `status`, `times` times. */
static struct fault {
    const char *part;
    enum status status;
    int times, seen;
} faults[2];

static enum status intercept(struct chaos *self, const struct kube_call *call)
{
    (void)self;
    for (struct fault *fault = faults; fault < faults + COUNT_OF(faults); fault++)
        if (fault->part && strstr(call->path, fault->part) && fault->seen++ < fault->times)
            return fault->status;
    return STATUS_OK;
}

static int set_up(void **state)
{
    (void)state;
    cluster_begin("");
    memset(faults, 0, sizeof faults);
    cluster.intercept = intercept;
    cluster_add_node("a", "Tesla-V100", 1, "");
    return 0;
}

static void submit(const char *namespace, const char *name, const char *annotations)
{
    assert_true(chaos_create(
        &cluster, KIND_JOB,
        yaml_object("{metadata: {namespace: %s, name: %s, annotations: {%s}}, spec: {template: "
                    "{ticks: 3, spec: {schedulerName: andreas, containers: "
                    "[{resources: {limits: {nvidia.com/gpu: '1'}}}]}}}}",
                    namespace, name, annotations)));
}

/* Jobs that have used 1 kWh each, and end in this second. */
static void end_jobs(const char *namespace, const char *prefix, int count, const char *annotations)
{
    struct segment segment = {"V100", {1, 1, false}, .expected_s = 100, .seconds = 100};
    struct job_status status = {.revision = 1,
                                .state = STATE_RUNNING,
                                .released = true,
                                .attempt = 1,
                                .first_start_s = cluster.now_s - 100,
                                .running_s = cluster.now_s - 100,
                                .accounts = {.kwh = 1, .gpu_s = 100, .run_s = 100},
                                .progress = {.segments = &segment, .segment_count = 1}};
    for (int i = 0; i < count; i++) {
        char *name = mem_printf("%s%d", prefix, i);
        submit(namespace, name, annotations);
        const json_t *job = json_object_get(cluster.objects[KIND_JOB], name);
        char *text =
            job_status_write(&status, cluster_decoder(), json_text_at(job, "metadata.uid"));
        chaos_patch(&cluster, KIND_JOB, name,
                    json_pack("{s{s{ss}} s{s[{ss ss ss}]}}", "metadata", "annotations",
                              STATUS_ANNOTATION, text, "status", "conditions", "type", "Complete",
                              "status", "True", "lastTransitionTime",
                              timefmt_utc(cluster.now_s).text));
        free(text);
        free(name);
    }
}

static void pass(int ticks)
{
    while (ticks--)
        chaos_tick(&cluster);
}

static struct ledger_day totals(const char *namespace)
{
    struct ledger *ledger =
        ledger_decode(json_object_get(cluster.objects[KIND_LEDGER], namespace), &cluster.key);
    struct ledger_day day = ledger->day_count ? ledger->days[0] : (struct ledger_day){0};
    assert_true(ledger->day_count <= 1);
    object_drop(ledger);
    return day;
}

/* Without what it owns. */
static struct job_status status_of(const char *name)
{
    struct job_status *status = chaos_status(&cluster, KIND_JOB, name);
    struct job_status plain = {
        .state = status->state, .booked = status->booked, .accounts = status->accounts};
    job_status_free(status);
    return plain;
}

static void no_job_is_lost_however_many_end_in_one_second(void **state)
{
    (void)state;
    end_jobs("team", "job", 1200, "");
    pass(60);
    assert_near(totals("team").jobs, 1200, 0);
    assert_near(chaos_metric(&cluster, SUCCEEDED), 1200, 0);
    assert_true(status_of("job1199").booked);
}

static void nor_counted_twice_by_leaders_that_come_and_go(void **state)
{
    (void)state;
    end_jobs("team", "job", 600, "");
    for (int i = 0; i < 6; i++) {
        pass(4);
        cluster.dead = true;
    }
    pass(20);
    assert_near(totals("team").jobs, 600, 0);
}

static void nor_when_they_are_deleted_at_once(void **state)
{
    (void)state;
    end_jobs("team", "job", 1200, "");
    for (int i = 0; i < 1200; i++) {
        char name[24];
        snprintf(name, sizeof name, "job%d", i);
        chaos_remove(&cluster, KIND_JOB, name);
    }
    pass(10);
    assert_near(totals("team").jobs, 1200, 0);
}

static void an_old_copy_of_a_forgotten_job_is_not_entered_again(void **state)
{
    (void)state;
    end_jobs("team", "first", 1, "");
    json_t *old_copy = json_incref(json_object_get(cluster.objects[KIND_JOB], "first0"));
    pass(4);
    end_jobs("team", "job", 510, "");
    pass(20);
    end_jobs("team", "last", 1, "");
    pass(4);
    json_t *latest = json_incref(json_object_get(cluster.objects[KIND_JOB], "first0"));
    json_object_set_new(cluster.objects[KIND_JOB], "first0", old_copy);
    chaos_fill(&cluster, cluster.cache, KIND_JOB); /* a list that was slow to arrive */
    json_object_set_new(cluster.objects[KIND_JOB], "first0", latest);
    pass(4);
    assert_near(totals("team").jobs, 512, 0);
}

static bool reading_is_late;

static struct energy_reading measure(void *context, const struct energy_request *request)
{
    (void)context;
    bool pending = reading_is_late && text_equal(request->job, "slow0");
    return (struct energy_reading){.state = pending ? ENERGY_PENDING : ENERGY_UNKNOWN};
}

static void a_job_that_waits_for_its_reading_is_entered_after_later_ones(void **state)
{
    (void)state;
    cluster.hooks.measure = measure;
    cluster.dead = reading_is_late = true;
    pass(1);
    end_jobs("team", "slow", 1, "");
    pass(2);
    end_jobs("team", "job", 501, "");
    pass(20);
    assert_near(totals("team").jobs, 501, 0);
    reading_is_late = false;
    signal_flag_raise(&cluster.changed);
    pass(3);
    assert_near(totals("team").jobs, 502, 0);
}

static void one_namespace_does_not_use_up_the_patience_for_another(void **state)
{
    (void)state;
    faults[0] = (struct fault){"/bad/configmaps", STATUS_REJECTED, 1000};
    faults[1] = (struct fault){"/good/configmaps", STATUS_REJECTED, 1};
    end_jobs("bad", "bad", 1, "");
    pass(2);
    while (faults[0].seen < 30)
        pass(1);
    end_jobs("good", "good", 1, "");
    pass(5);
    assert_near(totals("good").jobs, 1, 0);
    assert_int_equal(status_of("bad0").state, STATE_SUCCEEDED);
    assert_false(status_of("bad0").booked);

    faults[0].times = 0;
    pass(15);
    assert_near(totals("bad").jobs, 1, 0);
    assert_near(chaos_metric(&cluster, DROPPED), 0, 0);
}

static void a_ledger_of_a_later_version_gets_nothing_and_that_is_counted(void **state)
{
    (void)state;
    char *later = signed_write(&cluster.key, "ledger", "team", json_pack("{si}", "version", 2));
    chaos_create(&cluster, KIND_LEDGER,
                 json_pack("{s{ss ss} s{ss}}", "metadata", "namespace", "team", "name", LEDGER_NAME,
                           "data", LEDGER_KEY, later));
    free(later);
    faults[0] = (struct fault){"/configmaps"};
    end_jobs("team", "job", 2, "");
    pass(10);
    assert_int_equal(status_of("job0").state, STATE_SUCCEEDED);
    assert_false(status_of("job0").booked);
    chaos_remove(&cluster, KIND_JOB, "job0");
    pass(400);
    assert_near(chaos_metric(&cluster, DROPPED), 1, 0);
    assert_int_equal(faults[0].seen, 0);
}

static void ledgers_wait_for_their_turn_and_for_the_end_of_an_outage(void **state)
{
    (void)state;
    enum {
        NAMESPACES = 60
    };
    char name[24];
    for (int i = 0; i < NAMESPACES; i++) {
        snprintf(name, sizeof name, "team%d-", i);
        end_jobs(name, name, 1, "");
    }
    faults[0] = (struct fault){"/configmaps", STATUS_UNAVAILABLE, 1000};
    pass(4);
    assert_in_range(faults[0].seen, 1, 4);
    faults[0] = (struct fault){"/configmaps"};
    pass(1);
    assert_in_range(faults[0].seen, 1, NAMESPACES / 2);
    pass(10);
    assert_near(chaos_metric(&cluster, SUCCEEDED), NAMESPACES, 0);
}

static void a_profile_learns_from_many_jobs_in_one_patch(void **state)
{
    (void)state;
    chaos_create(&cluster, KIND_PROFILE,
                 yaml_object("{metadata: {namespace: team, name: net}, spec: {localBatch: 64}}"));
    faults[0] = (struct fault){"/workloadprofiles"};
    end_jobs("team", "job", 10, "andreas.io/profile: net, andreas.io/steps: '100'");
    pass(5);
    assert_int_equal(faults[0].seen, 1);
    const json_t *profile = json_object_get(cluster.objects[KIND_PROFILE], "net");
    assert_int_equal(json_int_at(profile, "status.observations", 0), 10);
    assert_true(status_of("job9").booked);
}

/* The leader has entered it and counted it, and cannot tell the Job. */
static void run_a_job_into_the_ledger(void)
{
    submit("team", "job", "");
    pass(3);
    assert_int_equal(status_of("job").state, STATE_RUNNING);
    faults[0] = (struct fault){"/jobs/", STATUS_REJECTED, 1000};
    while (!totals("team").jobs)
        pass(1);
    assert_near(chaos_metric(&cluster, JOULES), totals("team").kwh * JOULES_PER_KWH,
                ROUNDING_KWH * JOULES_PER_KWH);
    faults[0].times = 0;
    cluster.dead = true;
}

static void check_all_three_agree(void)
{
    assert_true(status_of("job").booked);
    assert_near(totals("team").jobs, 1, 0);
    assert_near(status_of("job").accounts.kwh, totals("team").kwh, ROUNDING_KWH);
    assert_near(chaos_metric(&cluster, JOULES), totals("team").kwh * JOULES_PER_KWH,
                ROUNDING_KWH * JOULES_PER_KWH);
}

static void the_next_leader_gives_the_job_the_figures_in_the_ledger(void **state)
{
    (void)state;
    run_a_job_into_the_ledger();
    pass(3);
    check_all_three_agree();
}

static void even_if_it_has_yet_to_hear_of_the_ledger(void **state)
{
    (void)state;
    run_a_job_into_the_ledger();
    json_t *ledger = json_incref(json_object_get(cluster.objects[KIND_LEDGER], "team"));
    json_object_del(cluster.objects[KIND_LEDGER], "team");
    faults[0] = (struct fault){"/configmaps", STATUS_CONFLICT, 2};
    pass(1);
    json_object_set_new(cluster.objects[KIND_LEDGER], "team", ledger);
    pass(4);
    check_all_three_agree();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, cluster_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_job_is_lost_however_many_end_in_one_second),
        TEST(nor_counted_twice_by_leaders_that_come_and_go),
        TEST(nor_when_they_are_deleted_at_once),
        TEST(an_old_copy_of_a_forgotten_job_is_not_entered_again),
        TEST(a_job_that_waits_for_its_reading_is_entered_after_later_ones),
        TEST(one_namespace_does_not_use_up_the_patience_for_another),
        TEST(a_ledger_of_a_later_version_gets_nothing_and_that_is_counted),
        TEST(ledgers_wait_for_their_turn_and_for_the_end_of_an_outage),
        TEST(a_profile_learns_from_many_jobs_in_one_patch),
        TEST(the_next_leader_gives_the_job_the_figures_in_the_ledger),
        TEST(even_if_it_has_yet_to_hear_of_the_ledger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
