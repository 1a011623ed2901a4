/* The search runs again after any change to a spec, and not for what changes by itself. */
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/planner/snapshot_members.h"
#include "support/check.h"
#include "support/plan_world.h"

static struct world world;
static struct world *const w = &world;
static double watts[5];

/* The first job runs on the first node. The tests change the second of each. */
static void plan_twice(void)
{
    world_init(w);
    world_node(w, 0, 4);
    memcpy(watts, (double[]){0, 500, 700, 900, 1100}, sizeof watts);
    world_node(w, 0, 4)->spec.power = (struct power_curve){.table = watts, .table_len = 5};
    world_place(w, world_job(w, 4, 10 * HOUR, 20 * HOUR), 0);
    struct snapshot_job *job = world_job(w, 1, HOUR, 20 * HOUR);
    job->status.not_before_s = WORLD_NOW_S + 5 * HOUR;
    world_config(w, job, 0, 2, HOUR);
    static const struct amount port = {1, 1};
    static const struct snapshot_extras listens = {.resources = {&port, 1}};
    world_more_pods(w, job, 1, 1, 1)->extras = &listens;
    w->quotas[0].gpus = w->quotas[1].gpus = w->quotas[2].gpus = 8;
    world_quota(w, job, 0);
    world_quota(w, job, 1);
    world_plan(w);
    assert_true(w->plan.searched);
    world_plan(w);
    assert_false(w->plan.searched);
}

static void change_other(const char *key)
{
    static const bool second_only[] = {false, true};
    static const struct amount one = {0, 1};
    static const struct snapshot_extras charged = {.charges = {&one, 1}};
    struct snapshot_job_spec *job = &w->jobs[1].spec;
    if (text_equal(key, "watts"))
        watts[4]++;
    else if (text_equal(key, "watts_count"))
        w->nodes[1].spec.power.table_len--;
    else if (text_equal(key, "allowed_nodes"))
        w->pod_sets[1][1][1].allowed_nodes = second_only;
    else if (text_equal(key, "resources"))
        w->nodes[1].spec.resources = (struct amounts){&one, 1};
    else if (text_equal(key, "extras"))
        w->pod_sets[1][1][1].extras = &charged;
    else if (text_equal(key, "pod_set_count"))
        w->configs[1][1].pod_set_count--;
    else if (text_equal(key, "pod_sets"))
        w->pod_sets[1][1][0].count++;
    else if (text_equal(key, "id"))
        job->id++;
    else if (text_equal(key, "configs"))
        w->configs[1][0].run.median_s++;
    else if (text_equal(key, "config_count"))
        job->config_count--;
    else if (text_equal(key, "quotas"))
        w->job_quotas[1][1] = 2;
    else if (text_equal(key, "team"))
        job->team = 1;
    else if (text_equal(key, "reservation"))
        job->reservation = 1;
    else if (text_equal(key, "quota_count"))
        job->quota_count--;
    else
        fail_msg("snapshot_digest() must read \"%s\" itself, and this test change it", key);
}

static void change(const struct member *member, void *owner)
{
    void *at = (char *)owner + member->offset;
    switch (member->type) {
    case MEMBER_IS_BOOL:
        *(bool *)at = !*(bool *)at;
        break;
    case MEMBER_IS_INT:
        ++*(int *)at;
        break;
    case MEMBER_IS_INT64:
        ++*(int64_t *)at;
        break;
    case MEMBER_IS_DOUBLE:
        *(double *)at += 0.001;
        break;
    case MEMBER_IS_STRING:
        *(const char **)at = "another";
        break;
    default:
        change_other(member->key);
    }
}

static void a_change_to_any_member_of_a_spec_is_searched(void **state)
{
    (void)state;
    const struct {
        const struct member *members;
        void *owner;
    } tables[] = {
        {snapshot_node_spec_members, &w->nodes[1].spec},
        {snapshot_job_spec_members, &w->jobs[1].spec},
        {snapshot_config_members, &w->configs[1][1]},
        {snapshot_pod_set_members, &w->pod_sets[1][1][1]},
        {snapshot_quota_members, &w->quotas[1]},
        {snapshot_resource_members, &w->resources[1]},
    };
    for (size_t t = 0; t < COUNT_OF(tables); t++)
        for (const struct member *member = tables[t].members; member->key; member++) {
            plan_twice();
            change(member, tables[t].owner);
            world_plan(w);
            if (!w->plan.searched)
                fail_msg("a change to \"%s\" of table %zu went unseen", member->key, t);
            world_clear(w);
        }
}

static void a_change_to_a_setting_is_searched(void **state)
{
    (void)state;
    double *const settings[] = {&w->snap.prices.pue, &w->snap.start_delay_s, &w->snap.stop_delay_s,
                                &w->snap.min_run_s,  &w->snap.min_saving,    &w->snap.starvation_s};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        plan_twice();
        ++*settings[i];
        world_plan(w);
        assert_true(w->plan.searched);
        world_clear(w);
    }
}

static void progress_and_order_are_no_news(void **state)
{
    (void)state;
    plan_twice();
    world_advance(w, HOUR);
    w->jobs[0].status.lost_s = 600;
    w->jobs[0].status.locked_until_s = w->request.now_s - 1;
    w->nodes[1].status = (struct snapshot_node_status){1, w->request.now_s + 30, 1e-7};
    struct snapshot_quota first = w->quotas[0];
    w->quotas[0] = w->quotas[1];
    w->quotas[1] = first;
    struct snapshot_job job = w->jobs[0];
    w->jobs[0] = w->jobs[1];
    w->jobs[1] = job;
    world_plan(w);
    assert_false(w->plan.searched);
    world_clear(w);
}

static void a_job_that_has_lost_its_gpus_is_news(void **state)
{
    (void)state;
    plan_twice();
    world_advance(w, HOUR);
    w->jobs[0].status.nodes = NULL;
    world_plan(w);
    assert_true(w->plan.searched);
    world_clear(w);
}

static void the_same_instant_is_no_news_however_near_the_timer(void **state)
{
    (void)state;
    plan_twice();
    w->jobs[1].status.not_before_s = WORLD_NOW_S + 1e-6;
    world_plan(w);
    world_plan(w);
    assert_false(w->plan.searched);
    world_advance(w, 1e-6);
    world_plan(w);
    assert_true(w->plan.searched);
    world_clear(w);
}

/* `bytes` is non-zero wherever the struct has a member. */
static void check_covered(const char *name, const struct member *members, void *bytes, size_t size)
{
    for (; members->key; members++)
        memset((char *)bytes + members->offset, 0, members->size);
    for (size_t at = 0; at < size; at++)
        if (((char *)bytes)[at])
            fail_msg("the member at byte %zu of struct %s is not in its table", at, name);
}

/* Only GCC can tell padding from a member. */
#if __has_builtin(__builtin_clear_padding)
#define CLEAR_PADDING(pointer) __builtin_clear_padding(pointer)
#else
#define CLEAR_PADDING(pointer) skip()
#endif

#define CHECK_COVERED(tag, exempt)                                                                 \
    do {                                                                                           \
        struct tag value;                                                                          \
        memset(&value, 1, sizeof value);                                                           \
        CLEAR_PADDING(&value);                                                                     \
        (void)(exempt);                                                                            \
        check_covered(#tag, tag##_members, &value, sizeof value);                                  \
    } while (0)

static void the_tables_miss_no_member(void **state)
{
    (void)state;
    CHECK_COVERED(snapshot_node_spec, value.domain[SPAN_NODE] = value.domain[SPAN_CLUSTER] = 0);
    CHECK_COVERED(snapshot_node_status, 0);
    CHECK_COVERED(snapshot_pod_set, 0);
    CHECK_COVERED(snapshot_resource, 0);
    CHECK_COVERED(snapshot_config, 0);
    CHECK_COVERED(snapshot_job_spec, 0);
    CHECK_COVERED(snapshot_job_status, 0);
    CHECK_COVERED(snapshot_quota, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_to_any_member_of_a_spec_is_searched),
        cmocka_unit_test(a_change_to_a_setting_is_searched),
        cmocka_unit_test(progress_and_order_are_no_news),
        cmocka_unit_test(a_job_that_has_lost_its_gpus_is_news),
        cmocka_unit_test(the_same_instant_is_no_news_however_near_the_timer),
        cmocka_unit_test(the_tables_miss_no_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
