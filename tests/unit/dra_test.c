/* ResourceSlices as inventory and claims as demand. tests/e2e/test_dra.py has the allocation. */
#include "support/small_cluster.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/view.h"

#define A100 "attributes: {productName: {string: NVIDIA A100-SXM4-40GB}}"
#define DEVICE "{" A100 ", capacity: {memory: {value: 40Gi}}}"
#define CLASS "deviceClassName: gpu.nvidia.com"
#define TEMPLATE "resourceClaimTemplateName: t"

static void add_slice(const char *name, const char *node, const char *pool, const char *devices)
{
    chaos_create(&cluster, KIND_RESOURCE_SLICE,
                 yaml_object("{metadata: {name: %s}, spec: {driver: gpu.nvidia.com, nodeName: %s, "
                             "pool: {%s}, devices: [%s]}}",
                             name, node, pool, devices));
}

static void add_bare_node(const char *name)
{
    chaos_create(&cluster, KIND_NODE, yaml_object("{metadata: {name: %s}}", name));
}

static void add_class(const char *spec)
{
    chaos_create(&cluster, KIND_DEVICE_CLASS,
                 yaml_object("{metadata: {name: gpu.nvidia.com}, spec: {%s}}", spec));
}

/* The only node's GPUs. */
static void assert_node(const char *expected, const char *title)
{
    cluster_pass(1);
    struct view view;
    view_take(cluster.cache, &view);
    struct buf text = {0};
    const struct view_node *entry = view.node_count ? view.nodes : NULL;
    for (size_t i = 0; entry && i < entry->node->gpu_kinds; i++) {
        const struct node_gpus *gpus = &entry->node->gpus[i];
        buf_printf(&text, "%d %s %.0fGi%s%s%s%s", gpus->count, gpus->type.name,
                   gpus->type.memory_gib, gpus->by_claim ? " claims" : "",
                   gpus->by_limit ? " limits" : "", entry->node->slices_gone ? " gone" : "",
                   entry->node->offered_twice ? " twice" : "");
    }
    if (!text_equal(buf_string(&text), expected))
        fail_msg("%s: \"%s\"", title, buf_string(&text));
    buf_clear(&text);
    view_clear(&view);
}

static void slices_are_inventory_whichever_comes_first(void **state)
{
    (void)state;
    static const struct {
        const char *name, *devices, *second_pool, *expected;
    } cases[] = {
        {"two GPUs", DEVICE ", " DEVICE, NULL, "2 A100 40Gi claims"},
        {"qualified names",
         "{attributes: {gpu.nvidia.com/productName: {string: Tesla T4}}, capacity: "
         "{gpu.nvidia.com/memory: {value: 15Gi}}}",
         NULL, "1 T4 15Gi claims"},
        {"parts",
         DEVICE ", {attributes: {type: {string: mig}}}, {attributes: {type: {string: vfio}}}", NULL,
         "1 A100 40Gi claims"},
        {"taints",
         "{" A100 ", taints: [{effect: NoSchedule}]}, {" A100 ", taints: [{effect: None}]}", NULL,
         "1 A100 40Gi claims"},
        {"two sizes",
         DEVICE
         ", {attributes: {productName: {string: Tesla T4}}, capacity: {memory: {value: 16Gi}}}",
         NULL, "2 T4 16Gi claims"},
        {"two slices", DEVICE ", " DEVICE, "name: p, generation: 1", "3 A100 40Gi claims"},
        {"a new generation", DEVICE ", " DEVICE, "name: p, generation: 2", "1 A100 40Gi claims"},
        {"another pool", DEVICE ", " DEVICE, "name: q, generation: 2", "3 A100 40Gi claims"},
        {"no devices", "", NULL, ""},
        {"nonsense", "7, {attributes: [], capacity: {memory: {value: lots}}}, " DEVICE, NULL,
         "3 A100 40Gi claims"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        cluster_begin("");
        if (i % 2)
            add_bare_node("n");
        cluster_pass(1);
        add_slice("first", "n", "name: p, generation: 1", cases[i / 2].devices);
        if (cases[i / 2].second_pool)
            add_slice("second", "n", cases[i / 2].second_pool, DEVICE);
        cluster_pass(1);
        if (i % 2 == 0)
            add_bare_node("n");
        assert_node(cases[i / 2].expected, cases[i / 2].name);
        cluster_end();
    }
}

static void a_node_changes_from_a_device_plugin_to_a_driver_and_back(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("n", "NVIDIA-A100-SXM4-40GB", 2, "");
    assert_node("2 A100 40Gi limits", "the plugin");
    add_slice("s", "n", "", DEVICE ", " DEVICE);
    assert_node("2 A100 40Gi claims limits twice", "both");
    cluster_patch_node("n", "status: {allocatable: {" CHAOS_GPU ": '0'}}");
    assert_node("2 A100 40Gi claims", "the driver");
    add_class("extendedResourceName: " CHAOS_GPU);
    assert_node("2 A100 40Gi claims limits", "lent to limits");
    chaos_remove(&cluster, KIND_DEVICE_CLASS, "gpu.nvidia.com");
    chaos_remove(&cluster, KIND_RESOURCE_SLICE, "s");
    assert_node("2 A100 40Gi claims gone", "neither");
    cluster_patch_node("n", "status: {allocatable: {" CHAOS_GPU ": '2'}}");
    assert_node("2 A100 40Gi limits", "the plugin again");
    cluster_end();
}

static void add_template(const char *requests)
{
    chaos_create(&cluster, KIND_CLAIM_TEMPLATE,
                 yaml_object("{metadata: {namespace: team, name: t}, spec: {spec: {devices: "
                             "{requests: [%s]}}}}",
                             requests));
}

static void add_job(const char *annotations)
{
    chaos_create(&cluster, KIND_JOB,
                 yaml_object("{metadata: {namespace: team, name: job, annotations: {%s}}, spec: "
                             "{template: {ticks: 1000, metadata: {labels: {job: job}}, spec: "
                             "{schedulerName: andreas, resourceClaims: [{name: g, " TEMPLATE "}], "
                             "containers: [{resources: {claims: [{name: g}]}}]}}}}",
                             annotations));
}

static void a_template_is_demand(void **state)
{
    (void)state;
    static const struct {
        const char *configuration, *requests, *annotations;
        int gpus; /* 0: it is not planned */
        const char *message;
    } cases[] = {
        {"", "{exactly: {" CLASS "}}", "", 1},
        {"", "{exactly: {" CLASS ", count: 2}}, {exactly: {" CLASS "}}", "", 3},
        {"", "{exactly: {" CLASS ", allocationMode: All}}", "", 3},
        {"", "{firstAvailable: [{" CLASS ", count: 2}, {" CLASS "}]}", "", 2},
        {"", "{exactly: {" CLASS ", adminAccess: true}}", ""},
        {"", "{exactly: {deviceClassName: nlp-gpu}}", ""},
        {"draDrivers: [{name: gpu.nvidia.com, resource: " CHAOS_GPU ", deviceClasses: ['*-gpu']}]",
         "{exactly: {deviceClassName: nlp-gpu}}", "", 1},
        {"draDrivers: []", "{exactly: {" CLASS "}}", ""},
        {"", "{exactly: {" CLASS ", count: 4}}", "", .message = "It can never fit"},
        {"", "{exactly: {" CLASS ", count: 9999999999}}", "", .message = "It can never fit"},
        {"", "{exactly: {" CLASS "}}", "andreas.io/gpu-memory: 41Gi",
         .message = "A100, has 40 GiB"},
        {"", "{exactly: {deviceClassName: gpu.amd.com}}", "",
         .message = "no node offers such GPUs through DRA"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].requests);
        cluster_begin(cases[i].configuration);
        cluster_add_node("plugin", "NVIDIA-H100", 8, "");
        add_bare_node("n");
        add_slice("s", "n", "", DEVICE ", " DEVICE ", " DEVICE);
        add_class("");
        add_template(cases[i].requests);
        cluster_pass(1);
        add_job(cases[i].annotations);
        cluster_pass(4);
        if (cases[i].message) {
            assert_contains(cluster_status("job")->message, cases[i].message);
        } else if (cases[i].gpus) {
            assert_int_equal(cluster_running("job", "n"), 1);
            assert_int_equal(cluster_status("job")->plan.gpus, cases[i].gpus);
        } else {
            assert_null(chaos_status(&cluster, KIND_JOB, "job"));
            assert_int_equal(cluster_running("job", NULL), 1);
        }
        cluster_end();
    }
}

static void a_cluster_without_this_version_of_dra_holds_no_claim(void **state)
{
    (void)state;
    cluster_begin("");
    cluster_add_node("plugin", "NVIDIA-H100", 8, "");
    add_job("");
    cluster_ticks_until("job", NULL, 1, 4);
    assert_null(chaos_status(&cluster, KIND_JOB, "job"));
    cluster_end();
}

static void a_claim_asks_for_a_pool_only_if_that_has_a_driver(void **state)
{
    (void)state;
    for (int dra = 0; dra < 2; dra++) {
        char *configuration = mem_printf("scalingPools: [{name: p, gpuType: A100, gpusPerNode: 2, "
                                         "maxNodes: 1, nodeSelector: {pool: p}, dra: %s}]",
                                         dra ? "true" : "false");
        cluster_begin(configuration);
        add_class("");
        add_template("{exactly: {" CLASS "}}");
        cluster_pass(1);
        add_job("");
        cluster_pass(3);
        assert_int_equal(cluster_status("job")->state, dra ? STATE_STARTING : STATE_UNFITTABLE);
        if (dra) {
            add_bare_node("n");
            cluster_patch_node("n", "metadata: {labels: {pool: p}}");
            cluster_pass(2); /* its driver starts later */
            add_slice("s", "n", "", DEVICE ", " DEVICE);
            cluster_ticks_until("job", "n", 1, 4);
            assert_int_equal(cluster_status("job")->attempt, 1);
        }
        cluster_end();
        free(configuration);
    }
}

#define CLAIMING(entry) "{schedulerName: andreas, resourceClaims: [{name: g, " entry "}]}"

/* The launcher claims a network card, and so is not waited for. */
static void a_gang_counts_the_roles_whose_claims_are_for_gpus(void **state)
{
    (void)state;
    cluster_begin("");
    add_bare_node("n");
    add_slice("s", "n", "", DEVICE ", " DEVICE);
    add_class("");
    chaos_create(&cluster, KIND_RESOURCE_CLAIM,
                 yaml_object("{metadata: {namespace: team, name: nic}}"));
    chaos_create(
        &cluster, KIND_MPI_JOB,
        yaml_object("{metadata: {namespace: team, name: g}, spec: {mpiReplicaSpecs: {Launcher: "
                    "{template: {spec: %s}}, Worker: {replicas: 2, template: {spec: %s}}}}}",
                    CLAIMING("resourceClaimName: nic"), CLAIMING(TEMPLATE)));
    cluster_pass(1);
    add_template("{exactly: {" CLASS "}}");
    cluster_pass(1);
    for (int i = 0; i < 2; i++) {
        chaos_create(
            &cluster, KIND_POD,
            yaml_object("{ticks: 1000, metadata: {namespace: team, name: p%d, labels: {job: g, "
                        "training.kubeflow.org/operator-name: mpi-operator, "
                        "training.kubeflow.org/job-name: g, "
                        "training.kubeflow.org/job-role: worker}}, spec: %s}",
                        i, CLAIMING(TEMPLATE)));
        cluster_pass(6);
        assert_int_equal(cluster_running("g", "n"), 2 * i);
    }
    cluster_end();
}

/* Whoever scheduled the pod, and through whichever class. */
static void allocated_gpus_count_once(void **state)
{
    (void)state;
    cluster_begin("");
    add_bare_node("n");
    add_slice("s", "n", "", DEVICE ", " DEVICE ", " DEVICE);
    add_class("");
    add_template("{exactly: {" CLASS ", count: 2}}");
    for (int i = 0; i < 2; i++)
        chaos_create(&cluster, KIND_POD,
                     yaml_object("{ticks: 1000, metadata: {namespace: team, name: p%d}, spec: "
                                 "{nodeName: n, resourceClaims: [{resourceClaimName: c}]}}",
                                 i));
    cluster_pass(1);
#define RESULT "{driver: gpu.nvidia.com, pool: n, device: "
    chaos_create(&cluster, KIND_RESOURCE_CLAIM,
                 yaml_object("{metadata: {namespace: team, name: c}, status: {reservedFor: [{name: "
                             "p0}, {name: p1}], allocation: {devices: {results: [" RESULT
                             "gpu-0}, " RESULT "gpu-0}, " RESULT "gpu-1}, " RESULT
                             "gpu-2, adminAccess: true}]}}}}"));
    cluster_pass(1);
    add_job("");
    cluster_pass(3);
    assert_int_equal(cluster_status("job")->state, STATE_WAITING);
    chaos_patch(&cluster, KIND_CLAIM_TEMPLATE, "t",
                yaml_object("{spec: {spec: {devices: {requests: [{exactly: {" CLASS "}}]}}}}"));
    cluster_ticks_until("job", "n", 1, 4);
    cluster_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_are_inventory_whichever_comes_first),
        cmocka_unit_test(a_node_changes_from_a_device_plugin_to_a_driver_and_back),
        cmocka_unit_test(a_template_is_demand),
        cmocka_unit_test(a_cluster_without_this_version_of_dra_holds_no_claim),
        cmocka_unit_test(a_claim_asks_for_a_pool_only_if_that_has_a_driver),
        cmocka_unit_test(a_gang_counts_the_roles_whose_claims_are_for_gpus),
        cmocka_unit_test(allocated_gpus_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
