/* What a replay tells the planner of run times, and what it must not. */
#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/sim/sim.h"
#include "support/check.h"
#include "support/replay.h"

/* Job j comes every two hours, is due in 40, and takes half of its one epoch of an hour. Each finds
 * a GPU. Power is dear for the first 30 hours. */
static struct instance instance_of(int jobs, const char *keys)
{
    struct buf text = {0};
    buf_text(&text, "{'format': 'gpu-schedule-instance/1', 'tariff': [[0, 1], [108000, 0.1]],"
                    " 'pue': 1, 'gpu_types': {'T': {'watts': [0, 1000]}}, 'nodes': [");
    for (int n = 0; n < jobs; n++)
        buf_printf(&text, "%s{'name': 'n%d', 'gpu_type': 'T', 'gpus': 1}", n ? "," : "", n);
    buf_text(&text, "], 'workloads': {'w': {'seconds_per_epoch': {'T': {'1': 3600}}}}, 'jobs': [");
    for (int j = 0; j < jobs; j++)
        buf_printf(&text,
                   "%s{%s, 'name': 'j%d', 'workload': 'w', 'epochs': 1, 'actual_factor': 0.5,"
                   " 'submit_s': %d, 'deadline_s': %d, 'weight_per_s': 0.0003}",
                   j ? "," : "", keys, j, 7200 * j, 7200 * (j + 20));
    buf_text(&text, "]}");
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct instance instance;
    struct error err;
    assert_ok(instance_parse("in.json", text.data, text.len, &instance, &err), &err);
    buf_clear(&text);
    return instance;
}

static void only_evidence_lets_a_job_wait(void **state)
{
    (void)state;
    static const struct {
        const char *keys;
        int job;
        bool waits;
    } cases[] = {
        {"'declared': 'nothing', 'user': 'ann'", 0, false},
        {"'declared': 'nothing', 'user': 'ann'", 11, true},
        {"'declared': 'nothing'", 11, false},
        {"'declared': 'limit'", 0, true},
        {"'declared': 'estimate', 'user': 'ann'", 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instance instance = instance_of(cases[i].job + 1, cases[i].keys);
        struct sim_result result = replay(&instance, (struct sim_options){POLICY_HORIZON});
        double waited_s = result.finish_s[cases[i].job] - (2 * cases[i].job + 0.5) * HOUR;
        if ((waited_s > 1) != cases[i].waits || result.late_jobs)
            fail_msg("%s: job %d waits %g s", cases[i].keys, cases[i].job, waited_s);
        sim_result_clear(&result);
        instance_clear(&instance);
    }
}

struct told {
    double until_s;
    uint64_t digest;
    double most_sigma;
};

static void note_run_times(void *context, const struct snapshot *snap, double now_s)
{
    struct told *told = context;
    for (size_t j = 0; j < snap->job_count && now_s < told->until_s; j++) {
        const struct snapshot_job *job = &snap->jobs[j];
        struct duration run = job->spec.configs->run;
        double numbers[] = {now_s, run.median_s, run.sigma, run.limit_s, job->status.done};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            told->digest = digest_number(told->digest, numbers[i]);
        told->most_sigma = fmax(told->most_sigma, run.sigma);
    }
}

static struct told told_until(const struct instance *instance, enum policy policy, double until_s)
{
    struct told told = {until_s};
    struct sim_result result =
        replay(instance, (struct sim_options){policy, .observe = note_run_times, .context = &told});
    sim_result_clear(&result);
    return told;
}

static void a_true_run_time_is_not_seen_before_the_job_ends(void **state)
{
    (void)state;
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
        struct instance instance = instance_of(8, "'declared': 'nothing', 'user': 'ann'");
        instance.jobs[1].actual_factor = 10;
        struct told before = told_until(&instance, policy, 12 * HOUR);
        uint64_t after = told_until(&instance, policy, 13 * HOUR).digest;
        instance.jobs[1].actual_factor = 30;
        instance.jobs[7].actual_factor = 5;
        assert_int_equal(told_until(&instance, policy, 12 * HOUR).digest, before.digest);
        assert_int_not_equal(told_until(&instance, policy, 13 * HOUR).digest, after);
        assert_int_equal(before.most_sigma > 0, policy == POLICY_HORIZON);
        instance_clear(&instance);
    }
}

/* Prompt jobs with a node each run alike under any deadline. */
static void no_run_time_is_read_out_of_a_deadline(void **state)
{
    (void)state;
    struct instance instance = instance_of(8, "'declared': 'nothing', 'user': 'ann'");
    uint64_t digests[2];
    for (size_t round = 0; round < 2; round++) {
        for (size_t j = 0; j < instance.job_count; j++) {
            instance.jobs[j].spec.prompt = true;
            instance.jobs[j].spec.deadline_s += (double)(round * j) * 5 * HOUR;
        }
        digests[round] = told_until(&instance, POLICY_HORIZON, INFINITY).digest;
    }
    assert_int_equal(digests[0], digests[1]);
    instance_clear(&instance);
}

static void a_bound_is_judged_by_the_true_run_time(void **state)
{
    (void)state;
    struct instance instance = instance_of(4, "'declared': 'nothing', 'user': 'ann'");
    instance.jobs[3].actual_factor = 100;
    struct sim_result result = replay(&instance, (struct sim_options){POLICY_HORIZON});
    assert_int_equal(result.within_bound, 3);
    sim_result_clear(&result);
    instance_clear(&instance);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_evidence_lets_a_job_wait),
        cmocka_unit_test(a_true_run_time_is_not_seen_before_the_job_ends),
        cmocka_unit_test(no_run_time_is_read_out_of_a_deadline),
        cmocka_unit_test(a_bound_is_judged_by_the_true_run_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
