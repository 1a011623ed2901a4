#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/cache/cache.h"
#include "andreas/jobs/job.h"
#include "andreas/objects/constraints.h"
#include "support/objects.h"

#define GPUS(n) "resources: {limits: {nvidia.com/gpu: '" n "'}}"
#define CPU(n) "resources: {requests: {cpu: '" n "'}}"

static void requests_are_counted_as_kubernetes_counts_them(void **state)
{
    (void)state;
    static const struct {
        const char *name, *spec;
        int gpus;
        int64_t cpu_milli;
    } cases[] = {
        {"containers add up", "containers: [{" GPUS("1") "}, {" GPUS("2") "}]", 3, 0},
        {"init containers do not",
         "initContainers: [{" GPUS("1") "}, {" GPUS("1") "}, {" GPUS("1") "}], containers: [{" GPUS(
             "1") "}]",
         1, 0},
        {"a large init container",
         "initContainers: [{" GPUS("4") "}], containers: [{" GPUS("1") "}]", 4, 0},
        {"a sidecar runs beside later init containers",
         "initContainers: [{restartPolicy: Always, " CPU("1") "}, {" CPU(
             "3") "}], containers: [{" CPU("1") "}]",
         0, 4000},
        {"but not beside earlier ones",
         "initContainers: [{" CPU("3") "}, {restartPolicy: Always, " CPU(
             "1") "}], containers: [{" CPU("1") "}]",
         0, 3000},
        {"overhead", "overhead: {cpu: 250m}, containers: [{" CPU("0.5") "}]", 0, 750},
        {"pod-level requests win", CPU("2") ", containers: [{" CPU("1") "}]", 0, 2000},
        {"a request wins over a limit",
         "containers: [{resources: {requests: {cpu: '1'}, limits: {cpu: '2'}}}]", 0, 1000},
        {"1k", "containers: [{" GPUS("1k") "}]", 1000, 0},
        {"1Ki", "containers: [{" GPUS("1Ki") "}]", 1024, 0},
        {"1000m", "containers: [{" GPUS("1000m") "}]", 1, 0},
        {"1e1", "containers: [{" GPUS("1e1") "}]", 10, 0},
        {"overflow", "containers: [{" GPUS("9E") "}, {" GPUS("9Ei") "}]", 1 << 20, 0},
        {"a bookmark", "containers: null", 0, 0},
    };
    struct decoder decoder = decoder_for("");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *spec = yaml_object("{%s}", cases[i].spec);
        struct requests requests = requests_read(spec, decoder.config);
        if (requests_gpus(&requests) != cases[i].gpus || requests.cpu_milli != cases[i].cpu_milli)
            fail_msg("%s: %d GPUs, %lld mCPU", cases[i].name, requests_gpus(&requests),
                     (long long)requests.cpu_milli);
        requests_clear(&requests);
        json_decref(spec);
    }
    cache_drop_decoder(&decoder);
}

#define TOLERANT "tolerations: [{key: team, value: ml}]"
#define REQUIRES(annotations)                                                                      \
    TOLERANT ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "        \
             "{nodeSelectorTerms: [" annotations "]}}}"
#define TERM(key, test, values)                                                                    \
    "{matchExpressions: [{key: " key ", operator: " test ", values: [" values "]}]}"

static void constraints_select_nodes(void **state)
{
    (void)state;
    static const struct {
        const char *spec;
        bool allowed;
    } cases[] = {
        {"", false},
        {TOLERANT, true},
        {"tolerations: [{operator: Exists}]", true},
        {"tolerations: [{key: team, value: web}]", false},
        {"tolerations: [{key: team, operator: Exists, effect: NoExecute}]", false},
        {TOLERANT ", nodeSelector: {zone: a}", true},
        {TOLERANT ", nodeSelector: {zone: a, disk: ssd}", false},
        {REQUIRES(TERM("zone", "In", "b") ", " TERM("zone", "In", "a")), true},
        {REQUIRES(TERM("zone", "NotIn", "a")), false},
        {REQUIRES(TERM("disk", "NotIn", "ssd")), true},
        {REQUIRES(TERM("disk", "Exists", "")), false},
        {REQUIRES(TERM("cores", "Gt", "'8'")), true},
        {REQUIRES(TERM("zone", "Lt", "'8'")), false},
        {REQUIRES("{matchFields: [{key: metadata.name, operator: In, values: [gpu]}]}"), true},
        {REQUIRES("{}"), false},
    };
    struct decoder decoder = decoder_for("");
    json_t *json = yaml_object(
        "{metadata: {name: gpu, labels: {zone: a, cores: '16'}}, spec: {taints: "
        "[{key: team, value: ml, effect: NoSchedule}, {key: soft, effect: PreferNoSchedule}]}}");
    struct node *node = node_decode(json, &decoder);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *spec = yaml_object("{%s}", cases[i].spec);
        char *text = constraints_text(spec, "nvidia.com/gpu", decoder.config);
        struct constraints *constraints = constraints_new(text);
        if (constraints_allow(constraints, node) != cases[i].allowed)
            fail_msg("%s", cases[i].spec);
        constraints_free(constraints);
        json_decref(spec);
        free(text);
    }
    object_drop(node);
    json_decref(json);
    cache_drop_decoder(&decoder);
}

static void a_job_is_suspended_gated_or_left_to_the_verbs(void **state)
{
    (void)state;
    static const struct {
        const char *metadata, *gpus;
        enum job_control control;
    } cases[] = {
        {"", "1", CONTROL_JOB},
        {"", "0", CONTROL_NONE},
        {"ownerReferences: [{kind: CronJob, controller: true}]", "1", CONTROL_JOB},
        {"ownerReferences: [{kind: JobSet, controller: true}]", "1", CONTROL_PODS},
        {"ownerReferences: [{kind: Workflow}]", "1", CONTROL_JOB},
        {"labels: {kueue.x-k8s.io/queue-name: main}", "1", CONTROL_NONE},
    };
    struct decoder decoder = decoder_for("kueue: {enabled: true}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *json = yaml_object(
            "{metadata: {%s}, spec: {template: {spec: {schedulerName: andreas, containers: [{" GPUS(
                "%s") "}]}}}}",
            cases[i].metadata, cases[i].gpus);
        struct job *job = job_decode(json, &decoder);
        assert_int_equal(job->control, cases[i].control);
        object_drop(job);
        json_decref(json);
    }
    cache_drop_decoder(&decoder);
}

static void a_bad_configuration_names_the_line_and_the_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"energy:\n  pue: 1.2\n  pricePerKwh: 1\n", "andreas.yaml:3: energy.pricePerKwh"},
        {"jobs:\n  minRunTime: 10\n", "andreas.yaml:2: jobs.minRunTime"},
        {"planner: {policy: fastest}", "horizon, rg"},
        {"gpuTypes:\n- name: A\n- name: a\n", "andreas.yaml:3: gpuTypes[1].name"},
        {"scalingPools: [{name: p, gpuType: V100, maxNodes: 2}]", "gpusPerNode: is required"},
        {"nodePools: [{name: p}]", "nodePools[0].pricePerHour: is required"},
        {"nodePools: [{name: p, pricePerHour: -1}]", "nodePools[0].pricePerHour"},
        {"nodePools: [{name: p, pricePerHour: 1, lingerTime: 8d}]", "at most 7d"},
        {"nodePools: [{name: p, pricePerHour: 1}, {name: p, pricePerHour: 2}]",
         "p is listed twice"},
        {"scalingPools: [{name: p, gpuType: V100, gpusPerNode: 1, maxNodes: 2, "
         "interruptionsPerDay: 1}]",
         "interruptionsPerDay: needs pricePerHour"},
        {"namespaces: [{name: a, maxGpus: -1}]", "namespaces[0].maxGpus"},
        {"energy: {pue: 1\n", "andreas.yaml:"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config;
        struct error err;
        assert_int_equal(
            config_parse("andreas.yaml", cases[i][0], strlen(cases[i][0]), &config, &err),
            STATUS_INVALID);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_are_counted_as_kubernetes_counts_them),
        cmocka_unit_test(constraints_select_nodes),
        cmocka_unit_test(a_job_is_suspended_gated_or_left_to_the_verbs),
        cmocka_unit_test(a_bad_configuration_names_the_line_and_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
