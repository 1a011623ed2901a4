/* What is read from a large cluster's cache: the summary, /plan.json, estimates and exports. */
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/summary.h"
#include "andreas/controller/estimate.h"
#include "andreas/controller/snapshot.h"
#include "andreas/sim/instance.h"
#include "andreas/ui/plan_json.h"
#include "support/check.h"

#define NOW_S 1800000000.0

static struct cache *new_cache(void)
{
    struct config *config;
    struct error err;
    assert_ok(config_load(NULL, &config, NULL, &err), &err);
    struct cache *cache = cache_new(config, NULL);
    config_drop(config);
    cache_set_ready(cache, true);
    return cache;
}

static void add_node(struct cache *cache, int number, int name_len, bool cordoned)
{
    char *name = mem_printf("n%0*d", name_len - 1, number);
    json_t *node =
        json_pack("{s{ss ss s{ss}} s{sb} s{s{ss ss ss} s[{ss ss}]}}", "metadata", "name", name,
                  "uid", name, "labels", "nvidia.com/gpu.product", "Tesla-T4", "spec",
                  "unschedulable", cordoned, "status", "allocatable", "nvidia.com/gpu", "8", "cpu",
                  "64", "memory", "512Gi", "conditions", "type", "Ready", "status", "True");
    cache_upsert(cache, KIND_NODE, node);
    json_decref(node);
    free(name);
}

static json_t *new_job(const char *name, const char *key, const char *value)
{
    return json_pack("{s{ss ss ss s{ss ss ss}} s{sb s{s{ss s[{s{s{ss}}}]}}}}", "metadata", "name",
                     name, "uid", name, "namespace", "team", "annotations", QUEUED_ANNOTATION,
                     "true", "andreas.io/runtime", "T4=1h", key, value, "spec", "suspend", true,
                     "template", "spec", "schedulerName", "andreas", "containers", "resources",
                     "limits", "nvidia.com/gpu", "8");
}

static void add_job(struct cache *cache, int number, const struct job_status *status)
{
    char *name = mem_printf("job-%d", number);
    struct decoder decoder = cache_decoder(cache);
    char *text = job_status_write(status, &decoder, name);
    json_t *job = new_job(name, STATUS_ANNOTATION, text);
    cache_upsert(cache, KIND_JOB, job);
    json_decref(job);
    cache_drop_decoder(&decoder);
    free(text);
    free(name);
}

static void the_summary_of_5000_nodes_fits_a_config_map(void **state)
{
    (void)state;
    static const struct {
        int name_len;
        bool faulty, complete;
    } cases[] = {{63, false, true}, {63, true, true}, {253, true, false}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct cache *cache = new_cache();
        struct node_health health = {.verdict.state = HEALTH_THROTTLED};
        memset(health.verdict.reason.text, '"', cases[c].faulty ? 159 : 0);
        for (int i = 0; i < 5000; i++) {
            add_node(cache, i, cases[c].name_len, false);
            char *name = mem_printf("n%0*d", cases[c].name_len - 1, i);
            cache_set_node_health(cache, name, &health);
            free(name);
        }
        struct view view;
        view_take(cache, &view);
        char *text = summary_text(&view, SUMMARY_MAX_BYTES);
        json_t *summary = json_loads(text, 0, NULL);
        assert_in_range(strlen(text), 1, SUMMARY_MAX_BYTES);
        int omitted = json_int_at(summary, "omitted", -1);
        assert_int_equal(omitted == 0, cases[c].complete);
        assert_int_equal(json_array_size(json_at(summary, "nodes")) + omitted, 5000);
        assert_contains(text, "[5000,\"T4\",40000,0,40000,0]");
        json_decref(summary);
        free(text);
        view_clear(&view);
        cache_free(cache);
    }
}

struct store {
    json_t *stored;
    int writes;
    bool down;
};

static enum status call_store(void *context, const struct kube_call *call, json_t **reply,
                              struct error *err)
{
    struct store *store = context;
    if (text_equal(call->method, "GET")) {
        *reply = store->stored ? json_incref(store->stored) : json_object();
        return STATUS_OK;
    }
    store->writes++;
    if (store->down)
        return error_set(err, STATUS_UNAVAILABLE, "down");
    json_decref(store->stored);
    store->stored = json_deep_copy(call->body);
    return STATUS_OK;
}

static void the_summary_is_written_only_on_a_change_and_not_often(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    struct store store = {0};
    const struct summary_writer fresh = {
        .api = &(struct kube_api){call_store, &store}, .namespace = "ns", .name = "andreas"};
    struct summary_writer writer = fresh;
    double now_s = NOW_S;
    add_node(cache, 0, 4, false);
    for (int i = 0; i < 1000; i++) {
        writer = i == 500 ? fresh : writer; /* a new leader */
        summary_publish(&writer, cache, now_s++);
    }
    assert_int_equal(store.writes, 1);

    for (int i = 1; i <= 100; i++) {
        add_node(cache, i, 4, false);
        summary_publish(&writer, cache, now_s + i / 10.0);
    }
    assert_in_range(store.writes, 2, 7);

    store.writes = 0;
    store.down = true;
    add_node(cache, 0, 4, true);
    for (int i = 0; i < 600; i++)
        summary_publish(&writer, cache, now_s++);
    assert_in_range(store.writes, 2, 10);
    store.down = false;
    summary_publish(&writer, cache, now_s + 300);
    assert_contains(json_text_of(json_at(store.stored, "data"), SUMMARY_KEY), "Cordoned");
    json_decref(store.stored);
    cache_free(cache);
}

static json_t *read_plan(struct cache *cache, enum planner_state planner)
{
    struct plan_json *json = plan_json_new(cache, planner, NOW_S);
    struct buf text = {0};
    for (size_t before = 0; plan_json_next(json, &text); before = text.len)
        assert_in_range(text.len - before, 1, 4096);
    json_t *plan = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(plan);
    buf_clear(&text);
    plan_json_free(json);
    return plan;
}

static void the_plan_of_a_large_cluster_is_whole_and_comes_in_small_pieces(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    for (int i = 0; i < 1000; i++) {
        add_node(cache, i, 5, i == 999);
        char node[16];
        snprintf(node, sizeof node, "n%04d", i);
        struct job_status status = {.revision = 1,
                                    .state = STATE_RUNNING,
                                    .message = "<u>&\"\\\n",
                                    .deadline_s = NOW_S,
                                    .plan = {"T4", 8, 1, NOW_S - 60, NOW_S + 3600},
                                    .nodes = {(char *[]){node}, 1}};
        add_job(cache, i, &status);
        status.state = STATE_WAITING;
        status.nodes.count = 0;
        add_job(cache, 1000 + i, &status);
    }
    json_t *plan = read_plan(cache, PLANNER_ACTIVE), *job;
    const json_t *nodes = json_at(plan, "nodes");
    assert_int_equal(json_array_size(nodes), 1000);
    assert_null(json_at(json_array_get(nodes, 998), "closed"));
    assert_string_equal(json_text_or_empty(json_array_get(nodes, 999), "closed"), "Cordoned");
    size_t index, placed = 0;
    json_array_foreach (json_at(plan, "jobs"), index, job) {
        assert_string_equal(json_text_or_empty(job, "message"), "<u>&\"\\\n");
        assert_true(json_is_true(json_at(job, "atRisk")));
        assert_int_equal(json_int_at(json_array_get(json_at(job, "plan.legs"), 0), "gpus", 0), 8);
        placed += json_array_size(json_at(job, "plan.nodes"));
    }
    assert_int_equal(index, 2000);
    assert_int_equal(placed, 1000);
    json_decref(plan);
    cache_free(cache);
}

static void the_plan_has_a_job_from_before_its_status_until_a_day_after_its_end(void **state)
{
    (void)state;
    static const struct {
        struct job_status status;
        const char *shown; /* NULL if it is left out */
        int gpus;
    } cases[] = {
        {{0}, "Unplanned", 0},
        {{.revision = 1, .state = STATE_WAITING, .plan = {"T4", 8, 4, NOW_S}}, "Waiting", 32},
        {{.revision = 1, .state = STATE_SUCCEEDED, .ended_s = NOW_S - 80000}, "Succeeded", 0},
        {{.revision = 1, .state = STATE_SUCCEEDED, .ended_s = NOW_S - 90000}, NULL, 0},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct cache *cache = new_cache();
        json_t *fresh = new_job("job-0", "andreas.io/deadline", "1h");
        if (cases[c].status.revision)
            add_job(cache, 0, &cases[c].status);
        else
            cache_upsert(cache, KIND_JOB, fresh);
        json_t *plan = read_plan(cache, PLANNER_ABSENT);
        const json_t *job = json_array_get(json_at(plan, "jobs"), 0);
        assert_string_equal(json_text_or_empty(plan, "planner"), "Absent");
        assert_string_equal(json_text_or_empty(job, "state"), cases[c].shown ? cases[c].shown : "");
        assert_int_equal(json_int_at(json_array_get(json_at(job, "plan.legs"), 0), "gpus", 0),
                         cases[c].gpus);
        json_decref(plan);
        json_decref(fresh);
        cache_free(cache);
    }
}

static json_t *ask(struct estimator *estimator, const char *question)
{
    json_t *job = new_job("new", ESTIMATE_ANNOTATION, question);
    char *text = estimator_answer(estimator, job, NOW_S);
    json_t *answer = json_loads(text, 0, NULL);
    assert_null(strstr(text, "job-"));
    json_decref(job);
    free(text);
    return answer;
}

static void estimates_give_way_and_refuse_bad_questions(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    struct estimator *estimator = estimator_new(cache);
    add_node(cache, 0, 4, false);
    for (int i = 0; i < 20; i++)
        add_job(cache, i, &(struct job_status){.revision = 1});
    static const char *const bad[] = {"", "1h,", "soon", "1h,1h,1h,1h,1h,1h,1h,1h,1h"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        json_t *answer = ask(estimator, bad[i]);
        assert_contains(json_text_or_empty(answer, "error"), "durations");
        json_decref(answer);
    }
    json_t *first = ask(estimator, "30m");
    assert_true(json_number_at(json_array_get(json_at(first, "deadlines"), 0), "lateSeconds", 0) >=
                1800);
    json_decref(first);

    bool turned_away = false;
    for (int i = 0; i < 20 && !turned_away; i++) {
        json_t *answer = ask(estimator, "auto");
        turned_away = json_true_at(answer, "retry");
        json_decref(answer);
    }
    assert_true(turned_away);
    estimator_free(estimator);
    cache_free(cache);
}

static void an_answer_outlives_a_second_call_of_the_webhook(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    struct estimator *estimator = estimator_new(cache);
    add_node(cache, 0, 4, false);
    static const char *const questions[] = {"auto", ESTIMATE_ASK_TICKET};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        json_t *first = ask(estimator, questions[i]);
        char *text = json_to_text(first);
        json_t *second = ask(estimator, text);
        assert_null(json_at(first, "error"));
        assert_true(json_equal(first, second));
        json_decref(first);
        json_decref(second);
        free(text);
    }
    estimator_free(estimator);
    cache_free(cache);
}

/* By an estimator of its own, which need not rest first. Takes the tickets. */
static json_t *ask_together(struct cache *cache, json_t *tickets, double now_s)
{
    struct estimator *estimator = estimator_new(cache);
    json_t *question = json_pack("{ss so}", "deadlines", "1d", "tickets", tickets);
    char *asked = json_to_text(question);
    json_t *job = new_job("new", ESTIMATE_ANNOTATION, asked);
    char *text = estimator_answer(estimator, job, now_s);
    json_t *answer = json_loads(text, 0, NULL);
    assert_null(strstr(text, "job-"));
    json_decref(job);
    json_decref(question);
    free(text);
    free(asked);
    estimator_free(estimator);
    return answer;
}

static json_t *tickets_for(struct cache *cache, int count)
{
    struct estimator *estimator = estimator_new(cache);
    json_t *tickets = json_array();
    while (count--) {
        json_t *answer = ask(estimator, ESTIMATE_ASK_TICKET);
        json_array_append(tickets, json_at(answer, "ticket"));
        json_decref(answer);
    }
    estimator_free(estimator);
    return tickets;
}

static void jobs_that_each_need_the_cluster_are_planned_one_after_another(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    add_node(cache, 0, 4, false);
    json_t *answer = ask_together(cache, tickets_for(cache, 5), NOW_S), *item;
    size_t index;
    int start_now = 0;
    assert_int_equal(json_array_size(json_at(answer, "items")), 5);
    json_array_foreach (json_at(answer, "items"), index, item) {
        start_now += planned_run_from_json(json_at(item, "plan")).start_s < NOW_S + 1800;
        assert_null(json_at(item, "plan.deadline"));
    }
    assert_int_equal(start_now, 1);
    json_decref(answer);
    cache_free(cache);
}

static void only_fresh_and_unaltered_tickets_are_planned(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    add_node(cache, 0, 4, false);
    json_t *moved = tickets_for(cache, 2);
    json_put(json_array_get(moved, 1), "content.job.metadata", "namespace", json_string("other"));
    const struct {
        json_t *tickets;
        double age_s;
        const char *error;
    } cases[] = {
        {moved, 0, "not admitted"},
        {tickets_for(cache, 2), 301, "not admitted"},
        {json_pack("[i]", 1), 0, "not admitted"},
        {tickets_for(cache, ESTIMATE_MAX_JOBS + 1), 0, "1 to 50 jobs"},
        {json_null(), 0, "1 to 50 jobs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *answer = ask_together(cache, cases[i].tickets, NOW_S + cases[i].age_s);
        assert_contains(json_text_or_empty(answer, "error"), cases[i].error);
        json_decref(answer);
    }
    cache_free(cache);
}

static void an_export_can_be_read_back_with_or_without_jobs(void **state)
{
    (void)state;
    struct cache *cache = new_cache();
    add_node(cache, 0, 4, false);
    add_node(cache, 1, 4, true);
    for (size_t jobs = 0; jobs < 2; jobs++) {
        struct instance instance, read;
        struct buf text = {0};
        struct error err;
        struct controller_snapshot *live = controller_snapshot(cache, NOW_S);
        struct instance_origin origin = {&live->snapshot, live->type_names, NOW_S, 1};
        assert_int_equal(instance_from_snapshot(&origin, &instance), 0);
        controller_snapshot_free(live);
        instance_write(&instance, &text);
        assert_ok(instance_parse("export", text.data, text.len, &read, &err), &err);
        assert_int_equal(read.job_count, jobs);
        assert_true(read.nodes[0].spec.closed != read.nodes[1].spec.closed);
        instance_clear(&read);
        instance_clear(&instance);
        buf_clear(&text);
        add_job(cache, 0, &(struct job_status){.revision = 1});
    }
    cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_of_5000_nodes_fits_a_config_map),
        cmocka_unit_test(the_summary_is_written_only_on_a_change_and_not_often),
        cmocka_unit_test(the_plan_of_a_large_cluster_is_whole_and_comes_in_small_pieces),
        cmocka_unit_test(the_plan_has_a_job_from_before_its_status_until_a_day_after_its_end),
        cmocka_unit_test(estimates_give_way_and_refuse_bad_questions),
        cmocka_unit_test(an_answer_outlives_a_second_call_of_the_webhook),
        cmocka_unit_test(jobs_that_each_need_the_cluster_are_planned_one_after_another),
        cmocka_unit_test(only_fresh_and_unaltered_tickets_are_planned),
        cmocka_unit_test(an_export_can_be_read_back_with_or_without_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
