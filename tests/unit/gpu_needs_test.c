/* What a job asks of its GPUs and of the network, and its retry after running out of GPU memory. */
#include "support/small_cluster.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/controller/snapshot.h"
#include "andreas/sim/instance.h"

#define NEVER "It can never fit on the cluster as it is: "
#define SWITCH "fabric.topograph.run/tier-0"

static void values_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const struct {
        const char *key, *value;
        double gib;
        const char *types, *error;
    } cases[] = {
        {"gpu-memory", "40Gi", 40},
        {"gpu-memory", " 40 GiB ", 40},
        {"gpu-memory", "40960mi", 40},
        {"gpu-memory", "42949672960", 40},
        {"gpu-memory", "40GB", 40e9 / 0x1p30},
        {"gpu-memory", "0.5Gi", 0.5},
        {"gpu-memory", "40", .error = "it has no unit"},
        {"gpu-memory", "0Gi", .error = "below 1Mi"},
        {"gpu-memory", "-1Gi", .error = "below 1Mi"},
        {"gpu-memory", "1e9Gi", .error = "above 64Ti"},
        {"gpu-memory", "40 gigs", .error = "like \"40Gi\""},
        {"gpu-memory", "Gi", .error = "like \"40Gi\""},
        {"gpu-types", "A100*,h100;\nT4,", .types = "A100*, h100, T4"},
        {"gpu-types", "A100 H100", .error = "has no spaces"},
        {"gpu-types", " , ", .error = "like \"A100*, H100\""},
        {"gpu-types", "a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a",
         .error = "up to 32"},
        {"shared-gpus", "no", .error = "\"true\" or \"false\""},
        {"topology", "Switch"},
        {"topology", "rack", .error = "\"clique\", \"switch\" or \"block\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_annotations annotations;
        struct error err = {0};
        job_annotations_init(&annotations);
        enum status status = job_annotations_set(&annotations, cases[i].key, cases[i].value, &err);
        struct gpu_needs needs = job_annotations_gpu_needs(&annotations, CHAOS_GPU, true);
        if (status != (cases[i].error ? STATUS_INVALID : STATUS_OK) ||
            needs.memory_gib != cases[i].gib ||
            (cases[i].error && !strstr(err.text, cases[i].error)) ||
            !(needs.types == cases[i].types || text_equal(needs.types, cases[i].types)))
            fail_msg("%s: \"%s\" gave %g GiB and \"%s\"", cases[i].key, cases[i].value,
                     needs.memory_gib, err.text);
        job_annotations_clear(&annotations);
    }
}

static void a_type_is_matched_by_name_family_or_pattern(void **state)
{
    (void)state;
    static const struct {
        struct gpu_needs needs;
        const char *type;
        enum gpu_refusal expected;
    } cases[] = {
        {{.types = "T4, h100"}, "H100-PCIe", GPU_SUITS},
        {{.types = "A10"}, "A100", GPU_OF_OTHER_TYPE},
        {{.types = "a100*"}, "A100-80GB", GPU_SUITS},
        {{.types = "A100-80GB"}, "A100", GPU_OF_OTHER_TYPE},
        {{.types = "A100"}, "A100-MIG-1g.5gb", GPU_OF_OTHER_TYPE},
        {{.types = "A100*", .whole = true}, "A100-MIG-1g.5gb", GPU_NOT_WHOLE},
        {{.whole = true}, "T4-SHARED", GPU_NOT_WHOLE},
        {{.whole = true}, "NVIDIA-A16-4Q", GPU_NOT_WHOLE},
        {{.memory_gib = 40}, "A100", GPU_SUITS},
        {{.memory_gib = 40.01}, "A100", GPU_TOO_SMALL},
        {{.memory_gib = 1}, "Mystery", GPU_TOO_SMALL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gpu_type type = gpu_type_named(cases[i].type);
        if (gpu_needs_refusal(&cases[i].needs, &type) != cases[i].expected)
            fail_msg("case %zu, %s", i, cases[i].type);
    }
    struct job_annotations none = {0};
    assert_true(job_annotations_gpu_needs(&none, CHAOS_GPU, false).whole);
    assert_false(job_annotations_gpu_needs(&none, "nvidia.com/mig-1g.5gb", false).whole);
}

static void assert_outcome(const char *job, const char *node, const char *message,
                           const char *title)
{
    const struct job_status *status = cluster_status(job);
    if (node ? !cluster_running(job, node)
             : status->state != STATE_UNFITTABLE || !strstr(status->message, message))
        fail_msg("%s: %s", title, status->message);
}

static void a_job_runs_on_what_it_asks_for_or_says_why_not(void **state)
{
    (void)state;
    static const struct {
        const char *configuration, *annotations, *node, *message;
    } cases[] = {
        {"", "andreas.io/gpu-memory: 20Gi", "a100"},
        {"", "andreas.io/gpu-types: 't4, L4'", "t4"},
        {"", "andreas.io/gpu-types: '*-SHARED'", "shared"},
        {"jobs: {sharedGpus: false}",
         "andreas.io/gpu-types: 'V100*', andreas.io/shared-gpus: 'true'", "shared"},
        {"jobs: {sharedGpus: false}", "andreas.io/gpu-types: 'V100*'",
         .message = NEVER "it takes only whole GPUs (see andreas.io/shared-gpus), and all that it "
                          "could otherwise use are shares or parts: V100-SHARED"},
        {"", "andreas.io/gpu-types: 'V100*', andreas.io/shared-gpus: 'false'",
         .message = "only whole GPUs"},
        {"", "andreas.io/gpu-memory: 80Gi",
         .message =
             NEVER "andreas.io/gpu-memory asks for 80 GiB, and the largest GPU, A100, has 40 GiB"},
        {"", "andreas.io/gpu-memory: 20Gi, andreas.io/gpu-types: T4",
         .message = "the largest GPU that it could otherwise use, T4, has 16 GiB"},
        {"", "andreas.io/gpu-memory: 1Gi, andreas.io/gpu-types: Mystery",
         .message = "neither a label nor gpuTypes gives the memory of Mystery"},
        {"", "andreas.io/gpu-types: H100",
         .message = "gpu-types allows H100, and the GPUs are A100, Mystery, V100-SHARED, T4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cluster_begin(cases[i].configuration);
        cluster_add_node("a100", "NVIDIA-A100-SXM4-40GB", 1, "");
        cluster_add_node("odd", "Mystery", 1, "");
        cluster_add_node("shared", "Tesla-V100-SHARED", 2, "");
        cluster_add_node("t4", "Tesla-T4", 1, "");
        cluster_add_job("team", "job", cases[i].annotations, "");
        cluster_pass(4);
        assert_outcome("job", cases[i].node, cases[i].message, cases[i].annotations);
        cluster_end();
    }
}

/* a1 and a2 lie under one switch, and b1 and b2 under another. Each has one GPU. */
static void begin_switches(const char *configuration)
{
    cluster_begin(configuration);
    for (int i = 0; i < 4; i++) {
        char name[] = {(char)('a' + i / 2), (char)('1' + i % 2), '\0'};
        char *label = mem_printf("metadata: {labels: {" SWITCH ": %c}}", *name);
        cluster_add_node(name, "Tesla-V100", 1, "");
        cluster_patch_node(name, label);
        free(label);
    }
}

static void occupy(const char *node)
{
    chaos_create(&cluster, KIND_POD,
                 yaml_object("{ticks: 1000, metadata: {namespace: other, name: on-%s}, spec: "
                             "{nodeName: %s, containers: [{resources: {limits: {" CHAOS_GPU
                             ": '1'}}}]}}",
                             node, node));
}

static void a_gang_waits_for_one_domain(void **state)
{
    (void)state;
    begin_switches("");
    occupy("a1");
    occupy("b2");
    cluster_add_job("team", "gang", "andreas.io/topology: switch", GANG(2));
    cluster_add_job("team", "wide", "andreas.io/topology: switch", GANG(3));
    cluster_add_job("team", "clique", "andreas.io/topology: clique", GANG(2));
    cluster_pass(4);
    assert_contains(cluster_status("gang")->message, "Waits for GPUs in one switch");
    assert_outcome(
        "wide", NULL,
        NEVER
        "andreas.io/topology asks for one switch, and the largest has room for 2 of its 3 pods",
        "wide");
    assert_outcome("clique", NULL, "has one of the labels in topology.cliqueLabels", "clique");
    chaos_remove(&cluster, KIND_POD, "on-b2");
    cluster_ticks_until("gang", NULL, 2, 4);
    assert_int_equal(cluster_running("gang", "b1") + cluster_running("gang", "b2"), 2);
    cluster_end();
}

static void a_pod_whose_planned_node_is_not_offered_stays_in_the_domain(void **state)
{
    (void)state;
    begin_switches("");
    cluster_patch_node("a2", "barred: true");
    occupy("b2");
    cluster_add_job("team", "gang", "andreas.io/topology: switch", GANG(2));
    for (int tick = 0; tick < 10; tick++) {
        cluster_pass(1);
        assert_int_equal(cluster_running("gang", "b1"), 0);
    }
    assert_true(cluster_status("gang")->attempt > 0);
    cluster_end();
}

static void add_member(const char *name)
{
    chaos_create(
        &cluster, KIND_POD,
        yaml_object("{ticks: 1000, metadata: {namespace: team, name: %s, labels: {job: group, "
                    "scheduling.x-k8s.io/pod-group: g}, annotations: {andreas.io/group-size: '1', "
                    "andreas.io/topology: switch}}, spec: {schedulerName: andreas, containers: "
                    "[{resources: {limits: {" CHAOS_GPU ": '1'}}}]}}",
                    name));
}

static void pods_that_join_a_group_go_to_its_domain(void **state)
{
    (void)state;
    begin_switches("");
    occupy("a2");
    occupy("b1");
    occupy("b2");
    add_member("first");
    cluster_ticks_until("group", "a1", 1, 6);
    chaos_remove(&cluster, KIND_POD, "on-b1");
    add_member("second");
    cluster_pass(6);
    assert_int_equal(cluster_running("group", NULL), 1);
    chaos_remove(&cluster, KIND_POD, "on-a2");
    cluster_ticks_until("group", "a2", 1, 6);
    cluster_end();
}

/* The cheapest victims lie one under each switch, and the team may take back only two GPUs. */
static void a_team_takes_back_gpus_of_one_domain(void **state)
{
    (void)state;
    begin_switches(
        "{jobs: {minRunTime: 1s}, teams: [{name: owner, namespaces: [owner], guaranteed: {V100: "
        "2}}, {name: other, namespaces: [other], guaranteed: {V100: 2}}]}");
    static const char *const order[] = {"a2", "b2", "a1", "b1"};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cluster_patch_node(order[i], "spec: {unschedulable: true}");
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        cluster_patch_node(order[i], "spec: {unschedulable: false}");
        cluster_add_job("other", order[i],
                        i < 2 ? CHECKPOINTS ", andreas.io/start: now, andreas.io/restart-time: 1h"
                              : CHECKPOINTS ", andreas.io/start: now",
                        "");
        cluster_ticks_until(order[i], order[i], 1, 4);
    }
    cluster_add_job("owner", "gang", "andreas.io/topology: switch", GANG(2));
    cluster_ticks_until("gang", NULL, 2, 12);
    assert_int_equal(cluster_running("gang", "a1"), cluster_running("gang", "a2"));
    cluster_end();
}

static void an_export_keeps_the_needs(void **state)
{
    (void)state;
    begin_switches("");
    cluster_add_node("t4", "Tesla-T4", 4, "");
    cluster_add_job("team", "gang", "andreas.io/topology: switch, andreas.io/gpu-types: V100",
                    GANG(2));
    cluster_pass(1);
    struct controller_snapshot *seen = controller_snapshot(cluster.cache, cluster.now_s);
    struct instance instance;
    struct buf text = {0};
    assert_int_equal(
        instance_from_snapshot(
            &(struct instance_origin){&seen->snapshot, seen->type_names, cluster.now_s, 1},
            &instance),
        0);
    instance_write(&instance, &text);
    assert_contains(text.data, "\"topology\": \"switch\"");
    assert_int_equal(instance.workloads[0].config_count, 1);
    assert_string_equal(seen->type_names[instance.workloads[0].configs[0].type], "V100");
    buf_clear(&text);
    instance_clear(&instance);
    controller_snapshot_free(seen);
    cluster_end();
}

#define CUDA "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"

static void exit_with(const char *job, const char *node, const char *message, bool restarts)
{
    chaos_patch(&cluster, KIND_POD, cluster_pod(job, node),
                yaml_object("{status: {phase: %s, containerStatuses: [{%s: {terminated: {exitCode: "
                            "1, message: '%s'}}}]}}",
                            restarts ? "Running" : "Failed", restarts ? "lastState" : "state",
                            message));
}

/* The smaller a GPU, the cheaper. */
static void begin_sizes(void)
{
    cluster_begin("gpuTypes: [{name: T4, baseWatts: 10, gpuWatts: 10, speed: 1}, {name: A100, "
                  "baseWatts: 100, gpuWatts: 100, speed: 1}, {name: H100, speed: 1}]");
    cluster_add_node("small", "Tesla-T4", 2, "");
    cluster_add_node("medium", "NVIDIA-A100-SXM4-40GB", 2, "");
    cluster_add_node("large", "NVIDIA-H100", 2, "");
}

static void a_retry_after_running_out_of_memory_gets_more(void **state)
{
    (void)state;
    static const struct {
        const char *name, *annotations, *spec, *message;
        bool restarts;
        int pods;
        const char *next;
    } cases[] = {
        {"a failed pod", "", "", CUDA, false, 1, "medium"},
        {"a container that restarts", "", "", CUDA, true, 1, "medium"},
        {"a gang", "", GANG(2), "CUDA_ERROR_OUT_OF_MEMORY", false, 2, "medium"},
        {"within its types", "andreas.io/gpu-types: 'T4, H100'", "", CUDA, false, 1, "large"},
        {"none is larger", "andreas.io/gpu-types: T4", "", CUDA, false, 1, "small"},
        {"the host's memory", "", "", "MemoryError: out of memory", false, 1, "small"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].name);
        begin_sizes();
        cluster_add_job("team", "job", cases[i].annotations, cases[i].spec);
        cluster_ticks_until("job", "small", cases[i].pods, 4);
        exit_with("job", "small", cases[i].message, cases[i].restarts);
        cluster_pass(1);
        cluster_ticks_until("job", cases[i].next, cases[i].pods, 10);
        assert_int_equal(cluster_running("job", NULL), cases[i].pods);
        cluster_end();
    }
}

static void it_climbs_to_the_largest_and_stays_there(void **state)
{
    (void)state;
    static const char *const nodes[] = {"small", "medium", "large", "large"};
    begin_sizes();
    cluster_add_job("team", "job", "", "");
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        cluster_ticks_until("job", nodes[i], 1, 20);
        exit_with("job", nodes[i], CUDA, false);
        cluster.dead = i == 1; /* a new leader knows from the status */
        cluster_pass(1);
    }
    assert_contains(cluster_events(),
                    "ran out of GPU memory on T4 (16 GiB); any retry goes to GPUs with more");
    assert_contains(cluster_events(),
                    "on H100 (80 GiB); no open node that it may use has GPUs with more");
    cluster_end();
}

static void it_does_not_wait_for_larger_gpus_that_are_closed(void **state)
{
    (void)state;
    begin_sizes();
    cluster_patch_node("medium", "spec: {unschedulable: true}");
    cluster_patch_node("large", "spec: {taints: [{key: theirs, effect: NoSchedule}]}");
    cluster_add_job("team", "job", "", "");
    cluster_ticks_until("job", "small", 1, 4);
    exit_with("job", "small", CUDA, false);
    cluster_ticks_until("job", "small", 1, 10);
    cluster_end();
}

static void the_other_trials_of_a_sweep_carry_on(void **state)
{
    (void)state;
    begin_sizes();
    cluster_add_job("team", "sweep", "", "parallelism: 2, completions: 2");
    cluster_ticks_until("sweep", "small", 2, 6);
    exit_with("sweep", "small", CUDA, false);
    cluster_ticks_until("sweep", "medium", 1, 10);
    assert_int_equal(cluster_running("sweep", "small"), 1);
    assert_int_equal(cluster_status("sweep")->attempt, 1);
    cluster_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_people_write_them),
        cmocka_unit_test(a_type_is_matched_by_name_family_or_pattern),
        cmocka_unit_test(a_job_runs_on_what_it_asks_for_or_says_why_not),
        cmocka_unit_test(a_gang_waits_for_one_domain),
        cmocka_unit_test(a_pod_whose_planned_node_is_not_offered_stays_in_the_domain),
        cmocka_unit_test(pods_that_join_a_group_go_to_its_domain),
        cmocka_unit_test(a_team_takes_back_gpus_of_one_domain),
        cmocka_unit_test(an_export_keeps_the_needs),
        cmocka_unit_test(a_retry_after_running_out_of_memory_gets_more),
        cmocka_unit_test(it_climbs_to_the_largest_and_stays_there),
        cmocka_unit_test(it_does_not_wait_for_larger_gpus_that_are_closed),
        cmocka_unit_test(the_other_trials_of_a_sweep_carry_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
