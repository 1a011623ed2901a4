/* Which jobs rent, which nodes they take, and what the simulator bills for them. */
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/sim/generate.h"
#include "andreas/sim/sim.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;

/* One that an autoscaler has yet to add. */
static struct snapshot_node *rented(int type, int gpus, double per_hour)
{
    struct snapshot_node *node = world_node(w, type, gpus);
    node->spec.power = (struct power_curve){0};
    node->spec.rent_per_hour = per_hour;
    node->spec.linger_s = 600;
    node->spec.startup_s = node->spec.replacement_s = 300;
    return node;
}

static struct snapshot_node *spot(int type, int gpus, double per_hour)
{
    struct snapshot_node *node = rented(type, gpus, per_hour);
    node->spec.interruptions_per_day = 1;
    return node;
}

static int node_of(const struct plan_job *planned)
{
    return planned->nodes ? planned->nodes[0] : -1;
}

/* The owned node is busy for three hours. The job takes one, and a rented node costs 12 for each.
 */
static void a_job_rents_only_where_waiting_costs_more(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double due_h, late_per_h, delay_per_h, confidence;
        bool prompt, rents_to_start, rents;
    } cases[] = {
        {"it has time", 8, 100, .rents = false},
        {"it would be late, dearly", 2, 100, .rents = true},
        {"it would be late, for cents", 2, 0.1, .confidence = 0.95, .rents = false},
        {"no deadline", INFINITY, .rents = false},
        {"the usual delay cost", INFINITY, 0, 0.1, .prompt = true, .rents = false},
        {"a high one", INFINITY, 0, 50, .rents = true},
        {"it is to start now", 8, 1, .prompt = true, .rents_to_start = true, .rents = true},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        size_t at = i / 2;
        int type = (int)(i % 2); /* of the rented node */
        world_init(w);
        world_node(w, 0, 4);
        rented(type, 4, 12);
        world_place(w, world_job(w, 4, 3 * HOUR, 9 * HOUR), 0);
        struct snapshot_job *job = world_job(w, 4, HOUR, cases[at].due_h * HOUR);
        if (type)
            world_config(w, job, type, 4, HOUR);
        job->spec.late_cost_per_s = cases[at].late_per_h / HOUR;
        job->spec.delay_cost_per_s = cases[at].delay_per_h / HOUR;
        job->spec.confidence = cases[at].confidence;
        job->spec.prompt = cases[at].prompt;
        job->spec.rents_to_start = cases[at].rents_to_start;
        const struct plan_job *planned = world_plan(w) + 1;
        if (node_of(planned) != (cases[at].rents ? 1 : -1))
            fail_msg("%s: on node %d", cases[at].name, node_of(planned));
        /* Five minutes to start, the hour, and ten to linger. */
        assert_near((cases[at].rents ? planned->chosen : planned->alternative).cost.rent, 15, 1e-6);
        assert_int_equal(planned->reason, cases[at].rents ? REASON_RUNS : REASON_RENT);
        world_clear(w);
    }
}

static void a_job_that_rents_is_told_of_the_deadline_that_would_spare_it(void **state)
{
    (void)state;
    world_init(w);
    world_node(w, 0, 4);
    rented(0, 4, 12);
    world_place(w, world_job(w, 4, 3 * HOUR, 9 * HOUR), 0);
    world_job(w, 4, HOUR, 2 * HOUR)->spec.late_cost_per_s = 100 / HOUR;
    const struct plan_job *planned = world_plan(w) + 1;
    assert_near(planned->later_deadline_s - WORLD_NOW_S, 4 * HOUR, 1);
    assert_near(planned->later_saving, 15 - 1.2 * 0.2, 1e-6);
    w->jobs[1].spec.deadline_s = planned->later_deadline_s;
    assert_int_equal(world_plan(w)[1].reason, REASON_RENT);
    world_clear(w);
}

/* Also where the owned node is one of many, is busy, and a rented one is paid for anyway. */
static void owned_gpus_are_filled_first(void **state)
{
    (void)state;
    for (int pods = 1; pods <= 2; pods++) {
        world_init(w);
        for (int n = 0; n < 20; n++) {
            rented(0, 8, 24)->spec.startup_s = 0;
            world_place(w, world_job(w, 6, 10 * HOUR, 20 * HOUR), n);
        }
        for (int n = 20; n < 22; n++) {
            world_node(w, 0, 8);
            world_place(w, world_job(w, 6, 10 * HOUR, 20 * HOUR), n);
        }
        struct snapshot_job *job = world_job(w, 2, HOUR, 1.1 * HOUR);
        world_pods(w, job, 0)->count = pods;
        const struct plan_job *planned = world_plan(w) + 22;
        for (int pod = 0; pod < pods; pod++)
            assert_in_range(planned->nodes[pod], 20, 21);
        world_clear(w);
    }
}

static void rented_nodes_are_packed(void **state)
{
    (void)state;
    world_init(w);
    for (int n = 0; n < 12; n++)
        rented(0, 8, 24);
    for (int j = 0; j < 8; j++)
        world_job(w, 2, HOUR, 1.2 * HOUR)->spec.late_cost_per_s = 100 / HOUR;
    const struct plan_job *jobs = world_plan(w);
    bool used[12] = {false};
    int nodes = 0;
    for (int j = 0; j < 8; j++) {
        assert_non_null(jobs[j].nodes);
        nodes += !used[jobs[j].nodes[0]];
        used[jobs[j].nodes[0]] = true;
    }
    assert_int_equal(nodes, 2);
    world_clear(w);
}

static void the_last_job_leaves_a_rented_node_for_an_owned_one(void **state)
{
    (void)state;
    world_init(w);
    rented(0, 8, 24)->spec.startup_s = 0;
    world_node(w, 0, 8);
    for (int j = 0; j < 2; j++) { /* neither would save a cent by leaving alone */
        struct snapshot_job *job = world_job(w, 2, 5 * HOUR, 6 * HOUR);
        job->spec.preemptible = true;
        job->spec.restart_s = 60;
        world_place(w, job, 0);
    }
    const struct plan_job *jobs = world_plan(w);
    assert_int_not_equal(node_of(&jobs[0]), 0);
    assert_int_not_equal(node_of(&jobs[1]), 0);
    world_clear(w);
}

static void with_no_owned_node_the_cheapest_that_is_in_time_is_rented(void **state)
{
    (void)state;
    static const struct {
        double due_h;
        int node;
    } cases[] = {{INFINITY, 0}, {12, 0}, {5, 2}, {1.5, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        world_init(w);
        rented(0, 1, 0.5);
        rented(1, 8, 32);
        rented(1, 1, 4);
        struct snapshot_job *job = world_job(w, 1, 10 * HOUR, cases[i].due_h * HOUR);
        world_config(w, job, 1, 1, 4 * HOUR);
        world_config(w, job, 1, 8, HOUR);
        job->spec.confidence = 0.95;
        assert_int_equal(node_of(world_plan(w)), cases[i].node);
        world_clear(w);
    }
}

static void spot_nodes_are_used_while_there_is_slack_and_little_to_lose(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double run_h, due_h, checkpoint_h;
        int node;
    } cases[] = {
        {"slack and checkpoints", 10, 20, 0.5, 1},
        {"no slack", 10, 10.3, 0.5, 0},
        {"a short run that starts over", 1, 20, 0, 1},
        {"a long one", 200, 2000, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        world_init(w);
        rented(0, 1, 3);
        spot(0, 1, 1);
        struct snapshot_job *job = world_job(w, 1, cases[i].run_h * HOUR, cases[i].due_h * HOUR);
        job->spec.checkpoint_interval_s = cases[i].checkpoint_h * HOUR;
        job->spec.confidence = 0.95;
        if (node_of(world_plan(w)) != cases[i].node)
            fail_msg("%s", cases[i].name);
        world_clear(w);
    }
}

static struct sim_result replay(const char *node, const char *jobs)
{
    char *text =
        mem_printf("{'format': 'gpu-schedule-instance/1', 'price_per_kwh': 1, 'pue': 1, "
                   "'gpu_types': {'T': {'watts': [0, 0, 0]}},"
                   " 'nodes': [{%s, 'name': 'n', 'gpu_type': 'T', 'gpus': 2}, {'name': 'dear', "
                   "'gpu_type': 'T', 'gpus': 2, 'rent_per_hour': 1000}],"
                   " 'workloads': {'w': {'seconds_per_epoch': {'T': {'1': 3600}}}}, 'jobs': [%s]}",
                   node, jobs);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct instance instance;
    struct sim_result result;
    struct error err;
    assert_ok(instance_parse("in.json", text, strlen(text), &instance, &err), &err);
    assert_ok(sim_run(&instance, &(struct sim_options){.seed = 1}, &result, &err), &err);
    instance_clear(&instance);
    free(text);
    return result;
}

#define JOB(name, hours, at_s, keys)                                                               \
    "{" keys "'name': '" name "', 'workload': 'w', 'epochs': " #hours ", 'submit_s': " #at_s "}"
#define NODE "'rent_per_hour': 6, 'linger_s': 600"

static void a_node_is_billed_from_its_request_until_it_has_lingered(void **state)
{
    (void)state;
    static const struct {
        const char *name, *node, *jobs;
        double rent, idle_rent, end_s;
    } cases[] = {
        {"one job", NODE, JOB("a", 1, 0, ""), 7, 1, 3600},
        {"two at once", NODE, JOB("a", 1, 0, "") "," JOB("b", 1, 0, ""), 7, 1, 3600},
        {"its start-up", NODE ", 'startup_s': 300", JOB("a", 1, 0, ""), 7.5, 1.5, 3900},
        {"a job while it lingers", NODE ", 'startup_s': 300",
         JOB("a", 1, 0, "") "," JOB("b", 1, 4200, ""), 14, 2, 7800},
        {"a job once it is gone", NODE ", 'startup_s': 300",
         JOB("a", 1, 0, "") "," JOB("b", 1, 9000, ""), 15, 3, 12900},
        {"no spot node for a job that cannot be stopped", NODE ", 'interruptions_per_day': 0.01",
         JOB("a", 1, 0, "'preemptible': false,"), 1000, 0, 3600},
        {"unless it says so", NODE ", 'interruptions_per_day': 0.01",
         JOB("a", 1, 0, "'preemptible': false, 'spot': true,"), 7, 1, 3600},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sim_result result = replay(cases[i].node, cases[i].jobs);
        if (fabs(result.cost.rent - cases[i].rent) + fabs(result.idle_rent - cases[i].idle_rent) +
                fabs(result.end_s - cases[i].end_s) >
            1e-6)
            fail_msg("%s: %g, %g idle, until %g", cases[i].name, result.cost.rent, result.idle_rent,
                     result.end_s);
        sim_result_clear(&result);
    }
}

static void interruptions_come_at_their_rate_and_cost_work(void **state)
{
    (void)state;
    struct sim_result result = replay(NODE ", 'interruptions_per_day': 2.4",
                                      JOB("a", 1000, 0, "'checkpoint_interval_s': 3600,"));
    assert_in_range(result.interruptions, 75, 135);
    assert_near(result.end_s / HOUR, 1000 + 0.5 * (double)result.interruptions, 12);
    assert_near(result.cost.rent, 6 * result.end_s / HOUR + 1, 1e-6);
    sim_result_clear(&result);
}

static void a_hybrid_instance_is_the_same_once_it_is_written(void **state)
{
    (void)state;
    struct generate_options options = generate_defaults(GENERATE_HYBRID);
    options.jobs = 12;
    options.load = 20;
    struct instance instances[2];
    struct sim_result results[2];
    struct buf text = {0};
    struct error err;
    generate_instance(&options, &instances[0]);
    instance_write(&instances[0], &text);
    assert_ok(instance_parse("in.json", text.data, text.len, &instances[1], &err), &err);
    for (int i = 0; i < 2; i++)
        assert_ok(
            sim_run(&instances[i], &(struct sim_options){.policy = POLICY_FIFO}, &results[i], &err),
            &err);
    assert_true(results[0].cost.rent > 0 && results[0].cost.energy > 0);
    assert_near(cost_total(&results[1].cost), cost_total(&results[0].cost), 1e-6);
    for (int i = 0; i < 2; i++) {
        sim_result_clear(&results[i]);
        instance_clear(&instances[i]);
    }
    buf_clear(&text);
}

/* The owned nodes can do all of this work in time. */
static void doubt_about_run_times_is_no_reason_to_rent(void **state)
{
    (void)state;
    struct generate_options options = generate_defaults(GENERATE_HYBRID);
    options.nodes = 12;
    options.jobs = 70;
    options.seed = 2;
    options.runtime_error = 0.9;
    struct instance instance;
    struct sim_result result;
    struct error err;
    generate_instance(&options, &instance);
    assert_ok(sim_run(&instance, &(struct sim_options){.policy = POLICY_HORIZON}, &result, &err),
              &err);
    assert_true(result.cost.rent + result.cost.lateness < result.cost.energy / 5);
    sim_result_clear(&result);
    instance_clear(&instance);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_rents_only_where_waiting_costs_more),
        cmocka_unit_test(a_job_that_rents_is_told_of_the_deadline_that_would_spare_it),
        cmocka_unit_test(owned_gpus_are_filled_first),
        cmocka_unit_test(rented_nodes_are_packed),
        cmocka_unit_test(the_last_job_leaves_a_rented_node_for_an_owned_one),
        cmocka_unit_test(with_no_owned_node_the_cheapest_that_is_in_time_is_rented),
        cmocka_unit_test(spot_nodes_are_used_while_there_is_slack_and_little_to_lose),
        cmocka_unit_test(a_node_is_billed_from_its_request_until_it_has_lingered),
        cmocka_unit_test(interruptions_come_at_their_rate_and_cost_work),
        cmocka_unit_test(a_hybrid_instance_is_the_same_once_it_is_written),
        cmocka_unit_test(doubt_about_run_times_is_no_reason_to_rent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
