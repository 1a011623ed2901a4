/* Replays of generated instances, judged without the simulator's own accounts. */
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/sim/generate.h"
#include "andreas/sim/report.h"
#include "andreas/ui/report_html.h"
#include "support/check.h"
#include "support/replay.h"

static struct instance generated(enum generate_kind kind, uint64_t seed)
{
    struct generate_options options = generate_defaults(kind);
    options.seed = seed;
    options.nodes = kind == GENERATE_GANGS ? 12 : 3 + (int)(seed % 3);
    options.jobs = 20;
    options.spot_share = 0; /* or work would be done twice */
    options.load = 0.3 * (double)(1 + seed % 4);
    struct instance instance;
    generate_instance(&options, &instance);
    return instance;
}

static int busy_gpus(const struct sim_result *result, int node, double time_s)
{
    int busy = 0;
    for (const struct sim_run *run = result->runs; run < result->runs + result->run_count; run++)
        busy += run->node == node && run->start_s <= time_s && time_s < run->end_s ? run->gpus : 0;
    return busy;
}

/* The true time for all of the job in the stretch whose pods are these runs. */
static double stretch_run_s(const struct instance *instance, const struct sim_run *runs, int pods)
{
    const struct instance_job *job = &instance->jobs[runs->job];
    const struct instance_workload *workload = &instance->workloads[job->workload];
    const struct snapshot_node_spec *first = &instance->nodes[runs->node].spec;
    enum span span = pods == 1 ? SPAN_NODE : SPAN_SWITCH;
    for (int pod = 1; pod < pods; pod++) {
        const struct snapshot_node_spec *node = &instance->nodes[runs[pod].node].spec;
        assert_int_equal(node->type, first->type);
        span = node->domain[SPAN_SWITCH] == first->domain[SPAN_SWITCH] ? span : SPAN_CLUSTER;
    }
    for (size_t c = 0; c < workload->config_count; c++) {
        const struct snapshot_config *config = &workload->configs[c];
        if (config->type == first->type && config->pod_sets->requests.gpus == runs->gpus &&
            config->pod_sets->count == pods)
            return config->run.median_s * job->epochs * job->actual_factor *
                   (1 + config->span_penalty[span]);
    }
    fail_msg("%s has no such configuration", job->spec.name);
    return 0;
}

static void check_job(const struct instance *instance, const struct sim_result *result, size_t j)
{
    double done = 0, free_s = instance->jobs[j].spec.submit_s;
    int stretches = 0;
    const struct sim_run *end = result->runs + result->run_count;
    for (const struct sim_run *run = result->runs; run < end; run++) {
        if (run->job != j)
            continue;
        int pods = 1;
        while (run + pods < end && run[pods].job == j && run[pods].start_s == run->start_s)
            pods++;
        assert_true(run->start_s >= free_s);
        double restart_s = stretches++ ? instance->restart_s : 0;
        done += fmax(0, run->end_s - run->start_s - restart_s) / stretch_run_s(instance, run, pods);
        free_s = run->end_s;
        run += pods - 1;
    }
    assert_near(done, 1, 1e-6);
    assert_true(free_s == result->finish_s[j]);
    assert_true(stretches == 1 || instance->jobs[j].spec.preemptible);
}

static void every_policy_gives_a_feasible_schedule(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct instance instance = generated(seed % GENERATE_KINDS, seed);
        double bound = instance_lower_bound(&instance), delay_s = seed > 3 ? 20 : 0;
        instance.settings = (struct instance_settings){delay_s, delay_s, 30 * delay_s};
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
            struct sim_result result = replay(&instance, (struct sim_options){policy, seed});
            for (size_t j = 0; j < instance.job_count; j++)
                check_job(&instance, &result, j);
            for (const struct sim_run *run = result.runs; run < result.runs + result.run_count;
                 run++)
                assert_true(busy_gpus(&result, run->node, run->start_s) <=
                            instance.nodes[run->node].spec.gpus);
            assert_true(cost_total(&result.cost) >= bound && bound > 0);
            sim_result_clear(&result);
        }
        instance_clear(&instance);
    }
}

/* Both began the same runs before until_s, and ended the same. */
static void assert_same_until(const struct sim_result *a, const struct sim_result *b,
                              double until_s)
{
    size_t r = 0;
    for (; r < a->run_count && a->runs[r].start_s < until_s; r++) {
        assert_true(r < b->run_count);
        const struct sim_run *x = &a->runs[r], *y = &b->runs[r];
        assert_true(x->job == y->job && x->node == y->node && x->gpus == y->gpus);
        assert_true(x->start_s == y->start_s && fmin(x->end_s, until_s) == fmin(y->end_s, until_s));
    }
    assert_true(r > 0 && (r == b->run_count || b->runs[r].start_s >= until_s));
}

static void decisions_depend_on_the_seed_and_the_past_alone(void **state)
{
    (void)state;
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
        struct instance instance = generated(policy % 2 ? GENERATE_PAPER : GENERATE_MIXED, 4);
        struct sim_options options = {.policy = policy, .seed = 7};
        struct sim_result first = replay(&instance, options), again = replay(&instance, options);
        assert_same_until(&first, &again, INFINITY);

        double cut_s = instance.jobs[14].spec.submit_s;
        for (size_t j = 0; j < instance.job_count; j++) {
            instance.jobs[j].actual_factor *= first.finish_s[j] > cut_s ? 1.5 : 1;
            instance.jobs[j].epochs *= j >= 14 ? 3 : 1;
        }
        struct sim_result changed = replay(&instance, options);
        assert_same_until(&first, &changed, cut_s);
        assert_true(changed.cost.energy_kwh > first.cost.energy_kwh);
        sim_result_clear(&first);
        sim_result_clear(&again);
        sim_result_clear(&changed);
        instance_clear(&instance);
    }
}

static double horizon_total(const struct instance *instance)
{
    struct sim_result result = replay(instance, (struct sim_options){0});
    double total = cost_total(&result.cost);
    sim_result_clear(&result);
    return total;
}

static void horizon_beats_the_papers_greedy_at_any_scale(void **state)
{
    (void)state;
    struct instance instance = generated(GENERATE_MIXED, 4);
    struct sim_result greedy = replay(&instance, (struct sim_options){.policy = POLICY_GREEDY});
    double total = horizon_total(&instance);
    assert_true(total < 0.8 * cost_total(&greedy.cost));

    /* 128 times as fast, in a currency worth 1024 times less. */
    struct tariff slow = instance.tariff;
    instance.tariff = (struct tariff){0};
    for (size_t i = 0; i < slow.count; i++)
        tariff_add(&instance.tariff, slow.steps[i].start_s / 128,
                   slow.steps[i].price_per_kwh * 1024);
    for (struct instance_job *job = instance.jobs; job < instance.jobs + instance.job_count;
         job++) {
        job->epochs /= 128;
        job->spec.restart_s /= 128;
        job->spec.submit_s /= 128;
        job->spec.deadline_s /= 128;
        job->spec.late_cost_per_s *= 1024;
    }
    assert_near(horizon_total(&instance) / 8 / total, 1, 0.03);
    tariff_clear(&slow);
    sim_result_clear(&greedy);
    instance_clear(&instance);
}

/* Two nodes of one GPU at 1000 W, 1 a kWh, and a job of 10 h that is due in 10 h. */
static struct instance tiny(void)
{
    struct instance instance = {.name = mem_string("tiny"), .pue = 1, .restart_s = 360};
    tariff_add(&instance.tariff, 0, 1);
    instance_add_type(&instance, "T", &(struct power_curve){.gpu_watts = 1000}, 1);
    instance_add_node(&instance, "a", 0, 1);
    instance_add_node(&instance, "b", 0, 1);
    instance_add_plain_config(&instance, instance_add_workload(&instance, "w"), 0, 1, 1, 36000);
    struct instance_job *job = instance_add_job(&instance, "j", 0);
    job->spec.deadline_s = 36000;
    job->spec.late_cost_per_s = 2 / 3600.0;
    return instance;
}

static void delays_make_a_job_late_but_draw_nothing(void **state)
{
    (void)state;
    struct instance instance = tiny();
    instance.settings.start_delay_s = 1800;
    struct sim_result result = replay(&instance, (struct sim_options){0});
    assert_near(result.cost.energy, 10, 1e-9);
    assert_near(result.cost.lateness, 1, 1e-9);
    assert_near(instance_lower_bound(&instance), 10, 1e-6);
    sim_result_clear(&result);
    instance_clear(&instance);
}

static void a_fault_loses_the_work_since_the_last_checkpoint(void **state)
{
    (void)state;
    struct instance instance = tiny();
    *MEM_PUSH(instance.faults, instance.fault_count) = (struct instance_fault){0, 9000, 1e6};
    assert_near(horizon_total(&instance), 12.6 + 2 * 2.6, 1e-6);
    instance.jobs[0].spec.checkpoint_interval_s = 3600;
    assert_near(horizon_total(&instance), 10.6 + 2 * 0.6, 1e-6);
    instance_clear(&instance);
}

static void knowledge_of_faults_and_speeds_picks_the_better_node(void **state)
{
    (void)state;
    struct instance instance = tiny();
    instance.jobs[0].spec.submit_s = 100;
    *MEM_PUSH(instance.faults, instance.fault_count) = (struct instance_fault){0, 0, 50};
    for (unsigned flaw = SIM_BLIND_FAULTS; flaw >= SIM_BLIND_VARIABILITY; flaw /= 2) {
        struct sim_result aware = replay(&instance, (struct sim_options){0});
        struct sim_result blind = replay(&instance, (struct sim_options){.blind = flaw});
        assert_int_equal(aware.runs[0].node, 1);
        assert_int_equal(blind.runs[0].node, 0);
        sim_result_clear(&aware);
        sim_result_clear(&blind);
        instance.fault_count = 0;
        instance.nodes[0].spec.speed = 0.9;
    }
    instance_clear(&instance);
}

static void names_stay_text_in_the_page_and_the_schedule(void **state)
{
    (void)state;
    struct instance instance = tiny();
    char **names[] = {&instance.name,
                      (char **)&instance.jobs[0].spec.name,
                      (char **)&instance.nodes[0].spec.name,
                      &instance.types[0].name,
                      &instance.workloads[0].name,
                      &instance.source};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        free(*names[i]);
        *names[i] = mem_string("=<script>,\"");
    }
    struct sim_result result = replay(&instance, (struct sim_options){0});
    struct buf page = {0}, schedule = {0};
    report_html(&(struct report){&instance, 10, &result, 1}, &page);
    assert_null(strstr(page.data, "<script"));
    assert_contains(page.data, "&#60;script&#62;");
    assert_contains(page.data, "<rect class=\"c0\"");
    sim_write_schedule(&instance, &result, &schedule);
    assert_contains(schedule.data, "\n\"'=<script>,\"\"\",");
    buf_clear(&page);
    buf_clear(&schedule);
    sim_result_clear(&result);
    instance_clear(&instance);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_gives_a_feasible_schedule),
        cmocka_unit_test(decisions_depend_on_the_seed_and_the_past_alone),
        cmocka_unit_test(horizon_beats_the_papers_greedy_at_any_scale),
        cmocka_unit_test(delays_make_a_job_late_but_draw_nothing),
        cmocka_unit_test(a_fault_loses_the_work_since_the_last_checkpoint),
        cmocka_unit_test(knowledge_of_faults_and_speeds_picks_the_better_node),
        cmocka_unit_test(names_stay_text_in_the_page_and_the_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
