/* What admission makes of a pod, and where it may then run. */
#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/objects/constraints.h"
#include "andreas/objects/pod.h"
#include "andreas/objects/pod_needs.h"
#include "andreas/objects/policy.h"
#include "support/objects.h"

static struct decoder decoder;

static void describe(const struct requests *requests, struct buf *out)
{
    buf_printf(out, "gpus=%d cpu=%s memory=%s", requests_gpus(requests),
               resource_format("cpu", requests->cpu_milli).text,
               resource_format("memory", requests->memory_bytes).text);
    for (size_t i = 0; i < requests->others.count; i++) {
        const struct resource_amount *other = &requests->others.items[i];
        buf_printf(out, " %s=%s", other->resource,
                   resource_format(other->resource, other->amount).text);
    }
}

#define TWO_CPUS "containers: [{name: a, resources: {requests: {cpu: '2'}}}]"
#define GRANTED(cpus) "containerStatuses: [{name: a, allocatedResources: {cpu: '" cpus "'}}]"

static void a_pod_takes_what_kube_scheduler_counts(void **state)
{
    (void)state;
    static const struct {
        const char *name, *spec, *status, *expected;
    } cases[] = {
        {"devices, pages and storage",
         "containers: [{resources: {limits: {rdma/hca: '1', hugepages-2Mi: 1Gi}}}, {resources: "
         "{requests: {ephemeral-storage: 5Gi}, limits: {rdma/hca: '2'}}}]",
         "", "cpu=0 memory=0 ephemeral-storage=5Gi hugepages-2Mi=1Gi rdma/hca=3"},
        {"an init container's device",
         "initContainers: [{resources: {limits: {a/b: '4'}}}], containers: [{resources: {limits: "
         "{a/b: '1'}}}]",
         "", "cpu=0 memory=0 a/b=4"},
        {"a pod's limit stands for its request",
         "resources: {limits: {cpu: '8', memory: 1Gi}}, " TWO_CPUS, "", "cpu=2 memory=1Gi"},
        {"a pod's huge pages",
         "resources: {limits: {hugepages-1Gi: 4Gi}}, containers: [{resources: {limits: "
         "{hugepages-1Gi: 1Gi}}}]",
         "", "cpu=0 memory=0 hugepages-1Gi=4Gi"},
        {"shrinking", TWO_CPUS, GRANTED("6"), "cpu=6 memory=0"},
        {"shrunk only on paper", TWO_CPUS,
         "containerStatuses: [{name: a, resources: {requests: {cpu: '5'}}}]", "cpu=5 memory=0"},
        {"growing", TWO_CPUS, GRANTED("1"), "cpu=2 memory=0"},
        {"growth that is infeasible", TWO_CPUS,
         GRANTED("1") ", conditions: [{type: PodResizePending, reason: Infeasible}]",
         "cpu=1 memory=0"},
        {"growth that is deferred", TWO_CPUS,
         GRANTED("1") ", conditions: [{type: PodResizePending, reason: Deferred}]",
         "cpu=2 memory=0"},
        {"a sidecar that shrinks", "initContainers: [{name: s, restartPolicy: Always}], " TWO_CPUS,
         "initContainerStatuses: [{name: s, allocatedResources: {cpu: '1'}}]", "cpu=3 memory=0"},
        {"a whole pod that shrinks", "overhead: {cpu: '1'}, resources: {requests: {cpu: '2'}}",
         "allocatedResources: {cpu: '5'}", "cpu=5 memory=0"},
        {"ports",
         "containers: [{ports: [{containerPort: 1}, {hostPort: 80}, {hostPort: 53, protocol: UDP, "
         "hostIP: 10.0.0.1}]}]",
         "", "cpu=0 memory=0 hostPort TCP/80=1000 hostPort UDP/10.0.0.1:53=1000 hostPort UDP/53=1"},
        {"the host's network",
         "hostNetwork: true, initContainers: [{ports: [{containerPort: 1}]}], containers: [{ports: "
         "[{containerPort: 2}]}]",
         "", "cpu=0 memory=0 hostPort TCP/2=1000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *json = yaml_object("{spec: {%s}, status: {%s}}", cases[i].spec, cases[i].status);
        struct pod *pod = pod_decode(json, &decoder);
        struct buf text = {0};
        describe(&pod->requests, &text);
        if (strcmp(text.data + strlen("gpus=0 "), cases[i].expected) != 0)
            fail_msg("%s: %s", cases[i].name, text.data);
        buf_clear(&text);
        object_drop(pod);
        json_decref(json);
    }
}

struct admission_case {
    const char *name;
    const char *spec; /* of a template */
    struct {
        enum object_kind kind;
        const char *members; /* it is named x, in the pod's namespace if it has one */
    } objects[3];
    const char *expected; /* a part of what admitted() says */
};

/* Where it may run is told of a node in zone a with the taint `pool`. */
static char *admitted(const struct admission_case *c)
{
    struct rule_index rules = {0};
    const struct object *objects[COUNT_OF(c->objects)] = {0};
    for (size_t i = 0; i < COUNT_OF(objects) && c->objects[i].members; i++) {
        enum object_kind kind = c->objects[i].kind;
        bool namespaced = kind == KIND_QUOTA || kind == KIND_LIMIT_RANGE || kind == KIND_CLAIM;
        json_t *json = yaml_object("{%s}", c->objects[i].members);
        json_put(json, "metadata", "name", json_string("x"));
        json_put(json, "metadata", "namespace", json_string(namespaced ? "team" : ""));
        objects[i] =
            kind == KIND_QUOTA ? &quota_decode(json)->object : &rule_decode(kind, json)->object;
        rules.of[kind] = (struct rule_list){&objects[i], 1};
        json_decref(json);
    }
    json_t *spec = yaml_object("{%s}", c->spec);
    struct requests requests = requests_read(spec, decoder.config);
    char *text = constraints_of_template(spec, "nvidia.com/gpu", decoder.config);
    struct pod_needs needs =
        pod_needs_of(&(struct pod_source){"team", text, &requests, true}, &rules, decoder.config);
    struct constraints *constraints = constraints_new(needs.constraints);
    json_t *json = yaml_object("{metadata: {name: n, labels: {topology.kubernetes.io/zone: a}}, "
                               "spec: {taints: [{key: pool, effect: NoSchedule}]}}");
    struct node *node = node_decode(json, &decoder);
    static const char *const places[] = {"driver",   "gpus",    "name",   "selector",
                                         "affinity", "runtime", "volume", "spot",
                                         "taint",    "cordon",  "none"};

    struct buf out = {0};
    describe(&needs.requests, &out);
    buf_printf(&out, "; %d to %d; kept off by %s; charges:", needs.least_gpus, needs.most_gpus,
               places[constraints_refusal(constraints, node, NULL)]);
    for (const struct quota_charge *charge = needs.charges;
         charge < needs.charges + needs.charge_count; charge++)
        buf_printf(&out, " %s=%s%s", charge->key, resource_format(charge->key, charge->amount).text,
                   charge->of_gpus ? "*" : "");
    buf_printf(&out, "; %s; %s", needs.awaited ? needs.awaited : "no wait",
               needs.refusal ? needs.refusal : "admitted");

    for (size_t i = 0; i < COUNT_OF(objects); i++)
        object_drop((void *)objects[i]);
    object_drop(node);
    json_decref(json);
    constraints_free(constraints);
    json_decref(spec);
    free(text);
    pod_needs_clear(&needs);
    requests_clear(&requests);
    rule_index_clear(&rules);
    return buf_take(&out);
}

static void check(const struct admission_case *cases, size_t count)
{
    for (const struct admission_case *c = cases; c < cases + count; c++) {
        char *text = admitted(c);
        if (!strstr(text, c->expected))
            fail_msg("%s: %s", c->name, text);
        free(text);
    }
}

#define MAIN(resources) "containers: [{resources: {" resources "}}]"
#define GPU "nvidia.com/gpu: '1'"
#define PLAIN MAIN("limits: {" GPU "}")
#define RANGE(item)                                                                                \
    {                                                                                              \
        {                                                                                          \
            KIND_LIMIT_RANGE, "spec: {limits: [{" item "}]}"                                       \
        }                                                                                          \
    }

static void a_limit_range_fills_in_and_refuses(void **state)
{
    (void)state;
    static const struct admission_case cases[] = {
        {"defaults", PLAIN,
         RANGE("type: Container, default: {cpu: '4'}, defaultRequest: {cpu: '3', memory: 1Gi}"),
         "gpus=1 cpu=3 memory=1Gi;"},
        {"a limit comes before a default request", MAIN("limits: {cpu: '2'}"),
         RANGE("type: Container, defaultRequest: {cpu: '1'}"), "cpu=2 "},
        {"so does the pod's own", "resources: {limits: {cpu: '8'}}, " PLAIN,
         RANGE("type: Container, defaultRequest: {cpu: '1'}"), "cpu=8 "},
        {"a sidecar is given GPUs", "containers: [{resources: {limits: {" GPU "}}}, {}]",
         RANGE("type: Container, default: {" GPU "}, defaultRequest: {" GPU "}"), "gpus=2 "},
        {"a request over the default limit", MAIN("requests: {cpu: '8'}"),
         RANGE("type: Container, default: {cpu: '4'}"),
         "LimitRange x gives containers[0] a limit of 4 of cpu, which is below its request of 8"},
        {"max", MAIN("limits: {memory: 3Gi}"), RANGE("type: Container, max: {memory: 2Gi}"),
         "allows a container at most 2Gi of memory, and containers[0] has a limit of 3Gi"},
        {"max, met", MAIN("limits: {memory: 2Gi}"), RANGE("type: Container, max: {memory: 2Gi}"),
         "admitted"},
        {"min", "initContainers: [{resources: {requests: {cpu: 100m}}}]",
         RANGE("type: Container, min: {cpu: 500m}"),
         "at least 500m of cpu, and initContainers[0] has a request of 100m"},
        {"a pod's max",
         "containers: [{resources: {limits: {cpu: '2'}}}, {resources: {limits: {cpu: '2'}}}]",
         RANGE("type: Pod, max: {cpu: '3'}"), "its pod has a limit of 4"},
        {"a pod's max needs a limit", PLAIN, RANGE("type: Pod, max: {cpu: '3'}"),
         "its pod has no limit"},
        {"ratio", MAIN("requests: {cpu: '1'}, limits: {cpu: '3'}"),
         RANGE("type: Container, maxLimitRequestRatio: {cpu: 2500m}"),
         "at most 2.5 times its request"},
        {"ratio, met", MAIN("requests: {cpu: '1'}, limits: {cpu: '3'}"),
         RANGE("type: Container, maxLimitRequestRatio: {cpu: '3'}"), "admitted"},
        {"GPUs can be chosen within it", PLAIN,
         RANGE("type: Pod, min: {nvidia.com/gpu: '2'}, max: {nvidia.com/gpu: '4'}"),
         "; 2 to 4; kept off by taint; charges:; no wait; admitted"},
        {"one for claims", PLAIN, RANGE("type: PersistentVolumeClaim, max: {storage: 1Gi}"),
         "admitted"},
    };
    check(cases, COUNT_OF(cases));
}

#define TOLERANT "tolerations: [{key: pool, operator: Exists}]"
#define CLAIMING TOLERANT ", volumes: [{persistentVolumeClaim: {claimName: x}}]"
#define BOUND                                                                                      \
    {                                                                                              \
        KIND_CLAIM, "metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: "    \
                    "{volumeName: x}"                                                              \
    }
#define IN_ZONE(zone)                                                                              \
    "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: "              \
    "topology.kubernetes.io/zone, operator: In, values: [" zone "]}]}]}}}"

static void classes_volumes_and_names_decide_the_nodes(void **state)
{
    (void)state;
    static const struct admission_case cases[] = {
        {"a class's toleration and overhead",
         "runtimeClassName: x, " PLAIN,
         {{KIND_RUNTIME_CLASS, "overhead: {podFixed: {cpu: 250m}}, scheduling: {" TOLERANT "}"}},
         "cpu=250m memory=0; 1 to 2147483647; kept off by none"},
        {"its selector",
         "runtimeClassName: x",
         {{KIND_RUNTIME_CLASS, "scheduling: {nodeSelector: {kata: 'yes'}}"}},
         "kept off by runtime"},
        {"against the pod's",
         "runtimeClassName: x, nodeSelector: {kata: 'no'}",
         {{KIND_RUNTIME_CLASS, "scheduling: {nodeSelector: {kata: 'yes'}}"}},
         "disagree on kata"},
        {"no such class", "runtimeClassName: x", .expected = "RuntimeClass x does not exist"},
        {"no such priority", "priorityClassName: x", .expected = "PriorityClass x does not exist"},
        {"a name passes NoSchedule", "nodeName: n", .expected = "kept off by none"},
        {"another name", "nodeName: m", .expected = "kept off by name"},
        {"a volume here",
         CLAIMING,
         {BOUND, {KIND_VOLUME, IN_ZONE("a")}},
         "kept off by none; charges:; no wait"},
        {"a volume elsewhere",
         CLAIMING,
         {BOUND, {KIND_VOLUME, IN_ZONE("b")}},
         "kept off by volume"},
        {"labelled for two zones",
         CLAIMING,
         {BOUND,
          {KIND_VOLUME, "metadata: {labels: {failure-domain.beta.kubernetes.io/zone: b__a}}"}},
         "kept off by none"},
        {"labelled for others",
         CLAIMING,
         {BOUND, {KIND_VOLUME, "metadata: {labels: {topology.kubernetes.io/zone: aa__b}}"}},
         "kept off by volume"},
        {"no claim", CLAIMING, .expected = "PersistentVolumeClaim x, which does not exist"},
        {"a claim that only names its volume",
         CLAIMING,
         {{KIND_CLAIM, "spec: {volumeName: x}"}},
         "which is not bound"},
        {"no volume yet",
         CLAIMING,
         {{KIND_CLAIM, "spec: {storageClassName: x}"},
          {KIND_STORAGE_CLASS, "volumeBindingMode: Immediate"}},
         "which is not bound"},
        {"a volume that waits for its pod",
         CLAIMING,
         {{KIND_CLAIM, "spec: {storageClassName: x}"},
          {KIND_STORAGE_CLASS,
           "volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: "
           "[{key: topology.kubernetes.io/zone, values: [b]}]}]"}},
         "kept off by volume; charges:; no wait"},
    };
    check(cases, COUNT_OF(cases));
}

#define QUOTA(hard)                                                                                \
    {                                                                                              \
        {                                                                                          \
            KIND_QUOTA, "spec: {hard: {" hard "}}"                                                 \
        }                                                                                          \
    }
#define SCOPED(scopes)                                                                             \
    {                                                                                              \
        KIND_QUOTA, "spec: {hard: {pods: '9'}, " scopes "}"                                        \
    }
#define OF_CLASS(test) "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, " test "}]}"
#define SIZED                                                                                      \
    MAIN("requests: {cpu: '1', memory: 1Gi}, limits: {cpu: '2', memory: 2Gi, ephemeral-storage: "  \
         "3Gi, hugepages-2Mi: 4Mi, a/b: '5', " GPU "}")
#define CHARGED "charges: pods=1;"
#define FREE "charges:;"

static void quotas_charge_by_key_and_scope(void **state)
{
    (void)state;
    static const struct admission_case cases[] = {
        {"compute", SIZED,
         QUOTA("cpu: '9', requests.memory: 9Gi, limits.cpu: '9', limits.memory: 9Gi"),
         "charges: cpu=1 requests.memory=1Gi limits.cpu=2 limits.memory=2Gi;"},
        {"the rest", SIZED,
         QUOTA("limits.ephemeral-storage: 9Gi, hugepages-2Mi: 9Gi, requests.a/b: '9', count/pods: "
               "'9', requests.nvidia.com/gpu: '9'"),
         "charges: limits.ephemeral-storage=3Gi hugepages-2Mi=4Mi requests.a/b=5 count/pods=1 "
         "requests.nvidia.com/gpu=1*;"},
        {"keys that Kubernetes does not enforce", SIZED,
         QUOTA("limits.nvidia.com/gpu: '0', nvidia.com/gpu: '0', services: '0'"), FREE},
        {"overhead",
         "runtimeClassName: x, " SIZED,
         {{KIND_QUOTA, "spec: {hard: {cpu: '9', limits.cpu: '9'}}"},
          {KIND_RUNTIME_CLASS, "overhead: {podFixed: {cpu: '1'}}"}},
         "charges: cpu=2 limits.cpu=3;"},
        {"claims that are made with the pod",
         "volumes: [{ephemeral: {volumeClaimTemplate: {spec: {storageClassName: ssd, resources: "
         "{requests: {storage: 2Gi}}}}}}]",
         QUOTA("persistentvolumeclaims: '9', ssd.storageclass.storage.k8s.io/requests.storage: "
               "9Gi, hdd.storageclass.storage.k8s.io/requests.storage: '0'"),
         "charges: persistentvolumeclaims=1 ssd.storageclass.storage.k8s.io/requests.storage=2Gi;"},
        {"a limit must be stated", PLAIN, QUOTA("limits.cpu: '9'"),
         "ResourceQuota x counts limits.cpu, and containers[0] states no limit of cpu"},
        {"unless the pod states its own", "resources: {limits: {cpu: '2'}}, " PLAIN,
         QUOTA("limits.cpu: '9'"), "limits.cpu=2; no wait; admitted"},
        {"terminating", "activeDeadlineSeconds: 5", {SCOPED("scopes: [Terminating]")}, CHARGED},
        {"not terminating", PLAIN, {SCOPED("scopes: [Terminating]")}, FREE},
        {"GPUs alone are best effort",
         PLAIN,
         {SCOPED("scopes: [BestEffort, NotTerminating]")},
         CHARGED},
        {"CPU is not", SIZED, {SCOPED("scopes: [BestEffort, NotTerminating]")}, FREE},
        {"a priority",
         "priorityClassName: x",
         {SCOPED(OF_CLASS("operator: In, values: [x]"))},
         CHARGED},
        {"the default priority",
         PLAIN,
         {SCOPED(OF_CLASS("operator: NotIn, values: [x]")),
          {KIND_PRIORITY_CLASS, "globalDefault: true"}},
         FREE},
        {"no priority", PLAIN, {SCOPED(OF_CLASS("operator: NotIn, values: [x]"))}, CHARGED},
        {"affinity across namespaces",
         "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "
         "[{podAffinityTerm: {namespaceSelector: {}}}]}}",
         {SCOPED("scopes: [CrossNamespacePodAffinity]")},
         CHARGED},
        {"none", PLAIN, {SCOPED("scopes: [CrossNamespacePodAffinity]")}, FREE},
    };
    check(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_takes_what_kube_scheduler_counts),
        cmocka_unit_test(a_limit_range_fills_in_and_refuses),
        cmocka_unit_test(classes_volumes_and_names_decide_the_nodes),
        cmocka_unit_test(quotas_charge_by_key_and_scope),
    };
    decoder = decoder_for("");
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    config_drop((struct config *)decoder.config);
    return failed;
}
