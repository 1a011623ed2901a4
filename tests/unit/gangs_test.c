/* Which pods of an operator, or of one of Kubernetes' own groups, start together. */
#include "support/small_cluster.h"

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"

#define GPU_POD                                                                                    \
    "{spec: {schedulerName: andreas, containers: [{resources: {limits: {" CHAOS_GPU ": '1'}}}]}}"
#define CPU_POD "{spec: {schedulerName: andreas, containers: [{}]}}"

#define MPI_JOB(workers, launcher, more)                                                           \
    KIND_MPI_JOB, "mpiReplicaSpecs: {Launcher: {template: " launcher                               \
                  "}, Worker: {replicas: " #workers ", template: " GPU_POD "}}, " more
#define RAY(head, more, groups)                                                                    \
    KIND_RAY_CLUSTER, "headGroupSpec: {template: " head "}, workerGroupSpecs: [" groups "], " more
#define RAY_GROUP(name, fields) "{groupName: " #name ", template: " GPU_POD ", " fields "},"
#define LWS(size, more)                                                                            \
    KIND_LEADER_WORKER_SET,                                                                        \
        "leaderWorkerTemplate: {size: " #size ", workerTemplate: " GPU_POD "}, " more

#define MPI_POD(role)                                                                              \
    "labels: {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: " \
    "g, training.kubeflow.org/job-role: " #role "}"
#define RAY_POD(group)                                                                             \
    "labels: {ray.io/cluster: g, ray.io/node-type: worker, ray.io/group: " #group "}"
#define RAY_HEAD "labels: {ray.io/cluster: g, ray.io/node-type: head, ray.io/group: headgroup}"
#define LWS_POD(group, index)                                                                      \
    "labels: {leaderworkerset.sigs.k8s.io/name: g, leaderworkerset.sigs.k8s.io/group-index: "      \
    "'" #group "', leaderworkerset.sigs.k8s.io/worker-index: '" #index "'}"
#define IN_POD_GROUP "schedulingGroup: {podGroupName: g}"
#define IN_WORKLOAD(group, key)                                                                    \
    "workloadRef: {name: g, podGroup: " #group ", podGroupReplicaKey: " #key "}"
#define NOWHERE "nodeSelector: {no: such}"

struct pods {
    int count;
    const char *metadata, *spec;
};

static int made;

static void add_pods(struct pods pods, const char *containers)
{
    for (int i = 0; i < pods.count; i++)
        assert_true(chaos_create(
            &cluster, KIND_POD,
            yaml_object("{ticks: 1000, metadata: {namespace: team, name: p%d, %s}, spec: "
                        "{schedulerName: andreas, containers: [{resources: {limits: {" CHAOS_GPU
                        ": '1'}}}, %s], %s}}",
                        made++, pods.metadata, containers, pods.spec)));
}

static void add_gang(enum object_kind kind, const char *spec, const char *annotations)
{
    chaos_create(
        &cluster, kind,
        yaml_object("{metadata: {namespace: team, name: g, annotations: {%s}}, spec: {%s}}",
                    annotations, spec));
}

static void begin(int gpus)
{
    made = 0;
    cluster_begin("");
    cluster_add_node("a", "Tesla-V100", gpus, "");
}

/* After some time. */
static int bound_on(const char *node)
{
    cluster_pass(6);
    int count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (cluster.objects[KIND_POD], name, pod)
        count += text_equal(json_text_at(pod, "spec.nodeName"), node);
    return count;
}

static void assert_first_pod_says(const char *text)
{
    struct job_status *status = chaos_status(&cluster, KIND_POD, "p0");
    assert_contains(status->message, text);
    job_status_free(status);
}

static void a_gang_starts_whole_or_not_at_all(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int expected; /* on a node of three GPUs */
        enum object_kind kind;
        const char *spec;
        struct pods pods[3];
    } cases[] = {
        {"all workers", 3, MPI_JOB(3, CPU_POD, ""), {{3, MPI_POD(worker), ""}}},
        {"one worker is yet to come", 0, MPI_JOB(3, CPU_POD, ""), {{2, MPI_POD(worker), ""}}},
        {"too many workers", 0, MPI_JOB(4, CPU_POD, ""), {{4, MPI_POD(worker), ""}}},
        {"known by their owner alone",
         0,
         MPI_JOB(4, CPU_POD, ""),
         {{4, "ownerReferences: [{kind: MPIJob, name: g, controller: true}]", ""}}},
        {"minAvailable",
         3,
         MPI_JOB(5, CPU_POD, "runPolicy: {schedulingPolicy: {minAvailable: 3}}"),
         {{5, MPI_POD(worker), ""}}},
        {"a launcher with a GPU is waited for",
         0,
         MPI_JOB(2, GPU_POD, ""),
         {{2, MPI_POD(worker), ""}}},
        {"and starts with them",
         3,
         MPI_JOB(2, GPU_POD, ""),
         {{2, MPI_POD(worker), ""}, {1, MPI_POD(launcher), ""}}},
        {"unless it waits for them",
         2,
         MPI_JOB(2, GPU_POD, "launcherCreationPolicy: WaitForWorkersReady"),
         {{2, MPI_POD(worker), ""}}},
        {"its object is unknown, so all that have come",
         0,
         KIND_POD_GROUP,
         "",
         {{4, MPI_POD(worker), ""}}},

        {"a head and workers",
         3,
         RAY(GPU_POD, "", RAY_GROUP(x, "replicas: 2")),
         {{1, RAY_HEAD, ""}, {2, RAY_POD(x), ""}}},
        {"replicas of two hosts",
         0,
         RAY(CPU_POD, "", RAY_GROUP(x, "replicas: 2, numOfHosts: 2")),
         {{3, RAY_POD(x), ""}}},
        {"replicas above maxReplicas",
         2,
         RAY(CPU_POD, "", RAY_GROUP(x, "replicas: 9, maxReplicas: 2")),
         {{2, RAY_POD(x), ""}}},
        {"autoscaled from nothing",
         3,
         RAY(CPU_POD, "enableInTreeAutoscaling: true", RAY_GROUP(x, "replicas: 5")),
         {{5, RAY_POD(x), ""}}},
        {"spares do not make up for a group that cannot fit",
         0,
         RAY(CPU_POD, "enableInTreeAutoscaling: true",
             RAY_GROUP(x, "replicas: 3, minReplicas: 1")
                 RAY_GROUP(y, "replicas: 1, minReplicas: 1")),
         {{3, RAY_POD(x), ""}, {1, RAY_POD(y), NOWHERE}}},
        {"nor for one that has not come",
         0,
         RAY(CPU_POD, "enableInTreeAutoscaling: true",
             RAY_GROUP(x, "replicas: 3, minReplicas: 1")
                 RAY_GROUP(y, "replicas: 1, minReplicas: 1")),
         {{3, RAY_POD(x), ""}}},
        {"a suspended cluster",
         0,
         RAY(CPU_POD, "suspend: true", RAY_GROUP(x, "replicas: 1")),
         {{1, RAY_POD(x), ""}}},

        {"a leader waits for its workers", 0, LWS(2, ""), {{1, LWS_POD(0, 0), ""}}},
        {"each group is a gang",
         2,
         LWS(2, ""),
         {{1, LWS_POD(0, 0), ""}, {1, LWS_POD(1, 0), ""}, {1, LWS_POD(1, 1), ""}}},
        {"a group of the last revision has its own size",
         2,
         LWS(3, ""),
         {{1, LWS_POD(0, 0) ", annotations: {leaderworkerset.sigs.k8s.io/size: '2'}", ""},
          {1, LWS_POD(0, 1) ", annotations: {leaderworkerset.sigs.k8s.io/size: '2'}", ""}}},

        {"a PodGroup's minimum, and a spare",
         3,
         KIND_POD_GROUP,
         "schedulingPolicy: {gang: {minCount: 2}}",
         {{4, "", IN_POD_GROUP}}},
        {"a PodGroup that is too large",
         0,
         KIND_POD_GROUP,
         "schedulingPolicy: {gang: {minCount: 4}}",
         {{4, "", IN_POD_GROUP}}},
        {"a PodGroup that is no gang",
         3,
         KIND_POD_GROUP,
         "schedulingPolicy: {basic: {}}",
         {{4, "", IN_POD_GROUP}}},
        {"each group and replica of a Workload",
         2,
         KIND_POD_WORKLOAD,
         "podGroups: [{name: x, policy: {gang: {minCount: 2}}}, {name: z, policy: {gang: "
         "{minCount: 2}}}]",
         {{2, "", IN_WORKLOAD(x, r0)}, {1, "", IN_WORKLOAD(x, r1)}, {1, "", IN_WORKLOAD(z, r1)}}},

        {"another owner's pods are separate",
         3,
         KIND_POD_GROUP,
         "",
         {{4, "ownerReferences: [{kind: Workflow, name: g, uid: u, controller: true}]", ""}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(3);
        add_gang(cases[i].kind, cases[i].spec, "");
        for (size_t set = 0; set < COUNT_OF(cases[i].pods); set++)
            add_pods(cases[i].pods[set], "");
        int bound = bound_on("a");
        if (bound != cases[i].expected)
            fail_msg("%s: %d pods run\n%s", cases[i].name, bound, cluster_events());
        cluster_end();
    }
}

/* No API server at hand has PodGroups, so this example is tried here. */
static void the_example_of_a_pod_group_starts_whole(void **state)
{
    (void)state;
    struct buf text = {0};
    struct error err;
    json_t *documents, *object;
    assert_ok(file_read("deploy/examples/gangs/podgroup.yaml", 1 << 20, &text, &err), &err);
    assert_ok(yaml_read_all("example", text.data, text.len, &documents, NULL, &err), &err);
    begin(4);
    size_t index;
    json_array_foreach (documents, index, object) {
        json_put(object, "metadata", "namespace", json_string("team"));
        if (index)
            json_put(object, "spec.template", "ticks", json_integer(FOR_EVER));
        assert_true(chaos_create(&cluster, index ? KIND_JOB : KIND_POD_GROUP, json_incref(object)));
    }
    assert_int_equal(bound_on("a"), 0);
    cluster_add_node("b", "Tesla-V100", 4, "");
    assert_int_equal(bound_on("a") + bound_on("b"), 2);
    cluster_end();
    json_decref(documents);
    buf_clear(&text);
}

static void the_size_follows_a_ray_cluster_that_shrinks(void **state)
{
    (void)state;
    static const char *const shrunk[] = {RAY_GROUP(x, "replicas: 2") RAY_GROUP(y, "replicas: 0"),
                                         RAY_GROUP(x, "replicas: 2")
                                             RAY_GROUP(y, "replicas: 2, suspend: true")};
    for (size_t i = 0; i < COUNT_OF(shrunk); i++) {
        begin(4);
        add_gang(RAY(CPU_POD, "", RAY_GROUP(x, "replicas: 2") RAY_GROUP(y, "replicas: 2")), "");
        add_pods((struct pods){2, RAY_POD(x), ""}, "");
        assert_int_equal(bound_on("a"), 0);
        assert_first_pod_says("Waits for the rest of its group");
        chaos_patch(&cluster, KIND_RAY_CLUSTER, "g",
                    yaml_object("{spec: {workerGroupSpecs: [%s]}}", shrunk[i]));
        assert_int_equal(bound_on("a"), 2);
        cluster_end();
    }
}

static void room_is_counted_from_the_pod_with_its_injected_sidecar(void **state)
{
    (void)state;
    begin(2);
    chaos_patch(&cluster, KIND_NODE, "a", yaml_object("{status: {allocatable: {cpu: '2'}}}"));
    add_gang(RAY(GPU_POD, "", RAY_GROUP(x, "replicas: 1")), "");
    add_pods((struct pods){1, RAY_HEAD, ""}, "{resources: {requests: {cpu: '4'}}}");
    add_pods((struct pods){1, RAY_POD(x), ""}, "");
    assert_int_equal(bound_on("a"), 0);
    chaos_patch(&cluster, KIND_NODE, "a", yaml_object("{status: {allocatable: {cpu: '4'}}}"));
    assert_int_equal(bound_on("a"), 2);
    cluster_end();
}

/* Alone, the leader would take the type of which there is just one. */
static void a_leader_that_goes_first_picks_a_type_with_room_for_its_workers(void **state)
{
    (void)state;
    static const char *const products[] = {"Tesla-T4", "NVIDIA-A100-SXM4-40GB"};
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        begin(3);
        cluster_add_node("lone", products[i], 1, "");
        add_gang(LWS(3, "startupPolicy: LeaderReady"), "");
        add_pods((struct pods){1, LWS_POD(0, 0), ""}, "");
        assert_int_equal(bound_on("a"), 1);
        add_pods((struct pods){1, LWS_POD(0, 1), ""}, "");
        assert_int_equal(bound_on("a"), 1);
        add_pods((struct pods){1, LWS_POD(0, 2), ""}, "");
        assert_int_equal(bound_on("a"), 3);
        cluster_end();
    }
}

static void the_owners_annotations_count_and_win(void **state)
{
    (void)state;
    begin(2);
    cluster_add_node("b", "Tesla-T4", 2, "");
    add_gang(MPI_JOB(2, CPU_POD, ""), "andreas.io/hold: 'true', andreas.io/gpu-types: T4");
    add_pods((struct pods){2, MPI_POD(worker) ", annotations: {andreas.io/gpu-types: V100}", ""},
             "");
    assert_int_equal(bound_on("b"), 0);
    assert_first_pod_says("Held");
    chaos_patch(&cluster, KIND_MPI_JOB, "g",
                yaml_object("{metadata: {annotations: {andreas.io/hold: null}}}"));
    assert_int_equal(bound_on("b"), 2);
    cluster_end();
}

static void workers_that_are_deleted_at_the_end_have_their_jobs_outcome(void **state)
{
    (void)state;
    begin(1);
    add_gang(MPI_JOB(1, CPU_POD, ""), "");
    add_pods((struct pods){1, MPI_POD(worker), ""}, "");
    assert_int_equal(bound_on("a"), 1);
    chaos_patch(&cluster, KIND_MPI_JOB, "g",
                yaml_object("{status: {conditions: [{type: Succeeded, status: 'True'}]}}"));
    chaos_delete_pod(&cluster, "p0");
    cluster_pass(12);
    assert_near(chaos_metric(&cluster, "andreas_jobs_finished_total{result=\"succeeded\"}"), 1, 0);
    cluster_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_starts_whole_or_not_at_all),
        cmocka_unit_test(the_example_of_a_pod_group_starts_whole),
        cmocka_unit_test(the_size_follows_a_ray_cluster_that_shrinks),
        cmocka_unit_test(room_is_counted_from_the_pod_with_its_injected_sidecar),
        cmocka_unit_test(a_leader_that_goes_first_picks_a_type_with_room_for_its_workers),
        cmocka_unit_test(the_owners_annotations_count_and_win),
        cmocka_unit_test(workers_that_are_deleted_at_the_end_have_their_jobs_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
