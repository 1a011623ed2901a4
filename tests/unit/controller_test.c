/* What the controller plans and starts, in the cluster of support/chaos.h without faults. */
#include "support/check.h"

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/controller/snapshot.h"
#include "andreas/objects/decision.h"
#include "support/chaos.h"
#include "support/objects.h"

#define AMD_GPU "amd.com/gpu"

static struct decoder decoder;
static struct chaos world;

static void begin(const char *configuration)
{
    decoder = decoder_for(configuration);
    chaos_init(&world, 1, (struct config *)decoder.config);
    chaos_run_andreas(&world);
}

static void end(void)
{
    chaos_clear(&world);
    cache_drop_decoder(&decoder);
}

static void add_node(const char *name, const char *labels, const char *resource, int gpus, int cpus)
{
    chaos_create(
        &world, KIND_NODE,
        yaml_object(
            "{metadata: {name: %s, labels: {%s}}, status: {allocatable: {%s: '%d', cpu: '%d'}}}",
            name, labels, resource, gpus, cpus));
}

static void add_job(const char *name, const char *resource, const char *annotations)
{
    assert_true(chaos_create(
        &world, KIND_JOB,
        yaml_object("{metadata: {namespace: team, name: %s, annotations: {%s}}, spec: {template: "
                    "{ticks: 100, spec: {schedulerName: andreas, containers: [{resources: {limits: "
                    "{%s: '2'}}}]}}}}",
                    name, annotations, resource)));
}

static void add_pod(const char *name, const char *metadata, const char *spec, int gpus, int cpus)
{
    assert_true(chaos_create(&world, KIND_POD,
                             yaml_object("{ticks: 100, metadata: {namespace: team, name: %s, %s}, "
                                         "spec: {schedulerName: andreas, "
                                         "containers: [{resources: {limits: {" CHAOS_GPU
                                         ": '%d', cpu: '%d'}}}], %s}}",
                                         name, metadata, gpus, cpus, spec)));
}

static void pass(int ticks)
{
    while (ticks--)
        chaos_tick(&world);
}

static int admitted(enum object_kind kind, const char *name)
{
    struct job_status *status = chaos_status(&world, kind, name);
    bool released = status && status->released;
    job_status_free(status);
    return released;
}

/* The ResourceQuota has room for a gated pod, two NVIDIA jobs and three AMD jobs, and the namespace
 * for six jobs. */
static void quotas_hold_in_whatever_order_jobs_come(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int round = 0; round < 12; round++) {
        begin("namespaces: [{name: team, maxGpus: 12}]");
        add_node("nvidia", "nvidia.com/gpu.product: Tesla-V100", CHAOS_GPU, 16, 8);
        add_node("amd", "amd.com/gpu.product-name: MI250X", AMD_GPU, 16, 8);
        chaos_create(&world, KIND_QUOTA,
                     yaml_object("{metadata: {namespace: team, name: gpus}, spec: {hard: "
                                 "{requests." CHAOS_GPU ": '5', requests." AMD_GPU ": '6'}}}"));
        char names[][4] = {"n0", "n1", "n2", "n3", "a0", "a1", "a2", "a3", "p"};
        for (size_t left = COUNT_OF(names); left; left--) {
            char *name = names[rng_below(&rng, left)];
            if (*name == 'p')
                add_pod(name, "", "nodeSelector: {no: such}", 1, 0);
            else
                add_job(name, *name == 'n' ? CHAOS_GPU : AMD_GPU, "");
            memmove(name, names[left - 1], sizeof *names);
        }
        pass(3);
        int nvidia = 0, amd = 0;
        for (int i = 0; i < 4; i++) {
            char digit = (char)('0' + i);
            nvidia += admitted(KIND_JOB, (char[]){'n', digit, 0});
            amd += admitted(KIND_JOB, (char[]){'a', digit, 0});
        }
        assert_int_equal(nvidia, 2);
        assert_int_equal(amd, 3);
        end();
    }
}

static void a_namespace_limit_covers_every_kind_of_gpu(void **state)
{
    (void)state;
    begin("namespaces: [{name: team, maxGpus: 2}]");
    add_node("nvidia", "nvidia.com/gpu.product: Tesla-V100", CHAOS_GPU, 16, 8);
    add_node("amd", "amd.com/gpu.product-name: MI250X", AMD_GPU, 16, 8);
    chaos_create(
        &world, KIND_QUOTA,
        yaml_object("{metadata: {namespace: team, name: gpus}, spec: {hard: {requests." CHAOS_GPU
                    ": '4'}}}"));
    add_job("n", CHAOS_GPU, "");
    add_job("a", AMD_GPU, "");
    pass(3);
    assert_int_equal(admitted(KIND_JOB, "n") + admitted(KIND_JOB, "a"), 1);
    end();
}

#define MEMBER_OF_GROUP                                                                            \
    "labels: {scheduling.x-k8s.io/pod-group: g}, annotations: {andreas.io/group-size: '4'}"

/* As four pods of the largest, or on the nodes that all may use, it would fit nowhere. */
static void a_group_of_unequal_pods_is_planned_as_it_is(void **state)
{
    (void)state;
    begin("");
    add_node("big", "nvidia.com/gpu.product: Tesla-V100, role: lead", CHAOS_GPU, 8, 64);
    add_node("small", "nvidia.com/gpu.product: Tesla-V100, role: work", CHAOS_GPU, 6, 6);
    add_pod("a", MEMBER_OF_GROUP, "nodeSelector: {role: work}", 2, 2);
    add_pod("leader", MEMBER_OF_GROUP, "nodeSelector: {role: lead}", 8, 64);
    add_pod("b", MEMBER_OF_GROUP, "nodeSelector: {role: work}", 2, 2);
    add_pod("c", MEMBER_OF_GROUP, "", 2, 1);
    pass(1);
    struct job_status *leader = chaos_status(&world, KIND_POD, "leader");
    struct job_status *worker = chaos_status(&world, KIND_POD, "c");
    assert_contains(worker->message, "Starts now on 1 pod of 8 and 3 pods of 2 x V100 (small)");
    assert_near(leader->plan.kwh, 4 * worker->plan.kwh, 1e-5);
    assert_int_equal(worker->pod_sets.count, 2);
    assert_string_equal(worker->pod_sets.items[0].name, "leader");
    job_status_free(leader);
    job_status_free(worker);

    const json_t *pod = json_object_get(world.objects[KIND_POD], "c");
    struct decision *decision =
        decision_read(json_text_of(json_at(pod, "metadata.annotations"), DECISION_ANNOTATION),
                      &world.key, json_text_at(pod, "metadata.uid"));
    assert_int_equal(decision->gpus, 2);
    assert_int_equal(decision->pod_sets.items[1].pods, 3);
    decision_free(decision);

    pass(3);
    const char *name;
    json_object_foreach (world.objects[KIND_POD], name, pod) {
        assert_string_equal(json_text_at(pod, "status.phase"), "Running");
        assert_string_equal(json_text_at(pod, "spec.nodeName"), *name == 'l' ? "big" : "small");
    }
    end();
}

static void an_untried_gpu_type_is_less_sure_than_a_measured_one(void **state)
{
    (void)state;
    begin("");
    add_node("measured", "nvidia.com/gpu.product: Tesla-V100", CHAOS_GPU, 2, 8);
    add_node("untried", "nvidia.com/gpu.product: Tesla-T4", CHAOS_GPU, 2, 8);
    chaos_create(
        &world, KIND_PROFILE,
        yaml_object("{metadata: {namespace: team, name: net}, spec: {localBatch: 64, samples: "
                    "[{gpu: V100, nodes: 1, gpus: 2, localBatch: 64, stepSeconds: 0.1}]}}"));
    add_job("job", CHAOS_GPU, "andreas.io/profile: net, andreas.io/steps: '10000'");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        chaos_fill(&world, world.cache, kind);
    struct controller_snapshot *seen = controller_snapshot(world.cache, world.now_s);
    const struct snapshot_job_spec *job = &seen->snapshot.jobs[0].spec;
    assert_string_equal(job->name, "team/job");
    assert_int_equal(job->config_count, 2);
    assert_string_equal(seen->type_names[job->configs[0].type], "V100");
    assert_true(job->configs[0].run.sigma > 0);
    assert_true(job->configs[1].run.sigma > 2 * job->configs[0].run.sigma);
    controller_snapshot_free(seen);
    end();
}

static void a_list_from_before_its_start_does_not_stop_a_job(void **state)
{
    (void)state;
    begin("");
    add_node("a", "nvidia.com/gpu.product: Tesla-V100", CHAOS_GPU, 2, 8);
    add_job("job", CHAOS_GPU, "");
    json_t *old_copy = json_incref(json_object_get(world.objects[KIND_JOB], "job"));
    pass(3);
    cache_list_begin(world.cache, KIND_JOB);
    cache_upsert(world.cache, KIND_JOB, old_copy);
    cache_list_end(world.cache, KIND_JOB);
    json_decref(old_copy);
    pass(5);
    struct job_status *status = chaos_status(&world, KIND_JOB, "job");
    assert_int_equal(status->state, STATE_RUNNING);
    assert_int_equal(status->attempt, 1);
    job_status_free(status);
    end();
}

static struct object *list_again(const json_t *json)
{
    cache_list_begin(world.cache, KIND_JOB);
    cache_upsert(world.cache, KIND_JOB, json);
    cache_list_end(world.cache, KIND_JOB);
    return cache_find(world.cache, KIND_JOB, json_text_at(json, "metadata.uid"));
}

static void a_list_replaces_an_unchanged_object_only_after_new_settings(void **state)
{
    (void)state;
    begin("");
    add_job("job", CHAOS_GPU, "");
    pass(1);
    const json_t *json = json_object_get(world.objects[KIND_JOB], "job");
    struct object *first = list_again(json), *second = list_again(json);
    struct sign_key key = sign_key_random();
    cache_set_key(world.cache, &key);
    struct object *third = list_again(json);
    assert_ptr_equal(first, second);
    assert_ptr_not_equal(second, third);
    object_drop(first);
    object_drop(second);
    object_drop(third);
    end();
}

int main(void)
{
    log_set_level(LOG_LEVEL_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_replaces_an_unchanged_object_only_after_new_settings),
        cmocka_unit_test(quotas_hold_in_whatever_order_jobs_come),
        cmocka_unit_test(a_namespace_limit_covers_every_kind_of_gpu),
        cmocka_unit_test(a_group_of_unequal_pods_is_planned_as_it_is),
        cmocka_unit_test(an_untried_gpu_type_is_less_sure_than_a_measured_one),
        cmocka_unit_test(a_list_from_before_its_start_does_not_stop_a_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
