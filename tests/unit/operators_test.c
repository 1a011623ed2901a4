/* How the objects of operators are read into pod sets, and what the webhook lets a tenant do. */
#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/jobs/job.h"
#include "andreas/jobs/train_job.h"
#include "andreas/webhook/admission.h"
#include "support/objects.h"

#define OBJECT(api, kind, spec)                                                                    \
    "{apiVersion: " api ", kind: " kind ", metadata: {name: train, namespace: team, uid: u}, "     \
    "spec: {" spec "}}"
#define POD_FOR(scheduler, gpus)                                                                   \
    "template: {spec: {schedulerName: " scheduler ", containers: [{name: node, resources: "        \
    "{limits: {nvidia.com/gpu: " #gpus "}}}]}}"
#define POD(gpus) POD_FOR("andreas", gpus)

#define JOB_SET(roles) OBJECT("jobset.x-k8s.io/v1alpha2", "JobSet", "replicatedJobs: [" roles "]")
#define ROLE(name, pods, gpus, more)                                                               \
    "{name: " name ", template: {spec: {parallelism: " #pods ", " POD(gpus) "}}, " more "},"
#define AFTER(name) "dependsOn: [{name: " name ", status: Complete}]"

#define PYTORCH(master, workers, more)                                                             \
    OBJECT("kubeflow.org/v1", "PyTorchJob",                                                        \
           "pytorchReplicaSpecs: {Master: {" master "}, Worker: {replicas: 3, " workers            \
           "}}, " more)

#define RAY(groups, cluster, more)                                                                 \
    OBJECT("ray.io/v1", "RayJob",                                                                  \
           "rayClusterSpec: {headGroupSpec: {" POD(0) "}, workerGroupSpecs: [" groups              \
                                                      "], " cluster "}, " more)
#define GROUP(fields) "{groupName: g, " POD(2) ", " fields "}"
#define ENDS "shutdownAfterJobFinishes: true"

#define TRAIN(trainer)                                                                             \
    OBJECT("trainer.kubeflow.org/v1alpha1", "TrainJob",                                            \
           "runtimeRef: {name: r}, trainer: {" trainer "}")
#define RUNTIME(policy, roles)                                                                     \
    "{spec: {mlPolicy: {" policy "}, template: {spec: {replicatedJobs: [" roles "]}}}}"
#define TRAINER(name, gpus)                                                                        \
    "{name: " name                                                                                 \
    ", template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: "               \
    "trainer}}, spec: {" POD(gpus) "}}},"
#define FOUR_GPUS "resourcesPerNode: {limits: {nvidia.com/gpu: 4}}"

static const struct reading {
    const char *name, *object;
    const char *sets; /* each as PODSxGPUS */
    int due;          /* GPU pods that are made at once */
    int least, most;  /* pods, if their number can be chosen */
    const char *why_not_held, *runtime;
} readings[] = {
    {"roles that are alike", JOB_SET(ROLE("a", 1, 8, "") ROLE("b", 3, 8, "replicas: 2")), "7x8",
     .due = 7},
    {"the largest first", JOB_SET(ROLE("a", 1, 0, "") ROLE("b", 1, 1, "") ROLE("c", 2, 8, "")),
     "2x8 1x1 1x0", .due = 3},
    {"trainers after an initializer", JOB_SET(ROLE("a", 1, 0, "") ROLE("b", 2, 8, AFTER("a"))),
     "2x8 1x0", .due = 0},
    {"a step in the room of the next", JOB_SET(ROLE("a", 1, 1, "") ROLE("b", 2, 8, AFTER("a"))),
     "2x8", .due = 1},
    {"a role that waits for readiness runs beside",
     JOB_SET(ROLE("a", 1, 1, "") ROLE("b", 2, 8, "dependsOn: [{name: a, status: Ready}]")),
     "2x8 1x1", .due = 1},
    {"a role of no pods", JOB_SET(ROLE("a", 2, 8, "replicas: 0") ROLE("b", 1, 1, "")), "1x1",
     .due = 1},
    {"a master and workers", PYTORCH(POD(2), POD(2), ""), "4x2", 4, .least = 2, 100001},
    {"an elastic policy",
     PYTORCH(POD(2), POD(2), "elasticPolicy: {minReplicas: 2, maxReplicas: 5}"), "4x2", 4,
     .least = 3, 6},
    {"a missing bound is the other", PYTORCH("", POD(2), "elasticPolicy: {maxReplicas: 3}"), "3x2",
     3, .least = 3, 3},
    {"an autoscaler's count", PYTORCH(POD(2), POD(2), "elasticPolicy: {metrics: [{}]}"), "4x2",
     .due = 4},
    {"a role for another scheduler", PYTORCH(POD(2), POD_FOR("other", 2), ""), "4x2", 4, 2, 100001,
     .why_not_held = "lacks schedulerName"},
    {"another manager's", PYTORCH(POD(1), POD(2), "runPolicy: {managedBy: other}"), "3x2 1x1", 4,
     .why_not_held = "another controller"},
    {"replicas are clamped", RAY(GROUP("replicas: 9, minReplicas: 1, maxReplicas: 4"), "", ENDS),
     "4x2 1x0", 4, .least = 1, 4},
    {"several hosts to a replica", RAY(GROUP("replicas: 2, numOfHosts: 3"), "", ENDS), "6x2 1x0",
     .due = 6},
    {"Ray's autoscaler",
     RAY(GROUP("replicas: 2, numOfHosts: 2"), "enableInTreeAutoscaling: true", ENDS), "4x2 1x0", 4,
     .why_not_held = "autoscaler"},
    {"a cluster that stays", RAY(GROUP("minReplicas: 2, maxReplicas: 2"), "", ""), "2x2 1x0", 2,
     .why_not_held = "shutdownAfterJobFinishes"},
    {"the runtime's size", TRAIN(""), "2x1", 2,
     .runtime = RUNTIME("numNodes: 2", TRAINER("node", 1))},
    {"the trainer's size", TRAIN("numNodes: 3, " FOUR_GPUS), "3x4", 3,
     .runtime = RUNTIME("numNodes: 2", TRAINER("node", 1))},
    {"an MPI launcher that is a node", TRAIN("numNodes: 3, " FOUR_GPUS), "3x4", 3,
     .runtime =
         RUNTIME("mpi: {runLauncherAsNode: true}", TRAINER("launcher", 0) ROLE("node", 1, 0, ""))},
};

static struct decoder decoder;
static struct admission admission;

static json_t *object_of(const struct reading *reading)
{
    json_t *object = yaml_object("%s", reading->object);
    json_t *runtime = reading->runtime ? yaml_object("%s", reading->runtime) : NULL;
    assert_true(!runtime || train_job_copy_runtime(object, runtime));
    json_decref(runtime);
    return object;
}

static void roles_become_pod_sets(void **state)
{
    (void)state;
    for (const struct reading *c = readings; c < readings + COUNT_OF(readings); c++) {
        print_message("%s\n", c->name);
        json_t *object = object_of(c);
        struct job *job = job_decode(object, &decoder);
        struct buf sets = {0};
        for (size_t i = 0; i < job_set_count(job); i++)
            buf_printf(&sets, "%s%dx%d", i ? " " : "", job->pod_sets[i].count,
                       requests_gpus(job->pod_sets[i].requests));
        assert_string_equal(sets.data, c->sets);
        assert_int_equal(job->roles->due_pods, c->due);
        assert_int_equal(job->pod_sets->least_count, c->least);
        assert_int_equal(job->pod_sets->most_count, c->most);
        assert_int_equal(job->control, c->why_not_held ? CONTROL_PODS : CONTROL_JOB);
        if (c->why_not_held)
            assert_contains(job->roles->why_not_held, c->why_not_held);
        buf_clear(&sets);
        object_drop(job);
        json_decref(object);
    }
}

static void too_many_roles_are_left_to_the_gate(void **state)
{
    (void)state;
    json_t *object = yaml_object(JOB_SET(""));
    for (int roles = 1; roles <= MAX_ROLES + 1; roles++) {
        json_array_append_new(json_at(object, "spec.replicatedJobs"),
                              yaml_object("{name: r%d, template: {spec: {" POD(1) "}}}", roles));
        struct job *job = job_decode(object, &decoder);
        assert_int_equal(job->control, roles > MAX_ROLES ? CONTROL_PODS : CONTROL_JOB);
        object_drop(job);
    }
    json_decref(object);
}

static void one_that_was_suspended_late_waits_for_its_operator(void **state)
{
    (void)state;
    static const char *const stopped =
        "{jobDeploymentStatus: Suspended, conditions: [{type: Suspended, status: 'True'}]}";
    for (const struct reading *c = readings; c < readings + COUNT_OF(readings); c++) {
        for (int generation = 1; generation <= 3; generation++) {
            json_t *object = object_of(c);
            json_put(object, job_kind_of(object)->suspend_at, "suspend", json_true());
            json_put(object, "metadata.annotations", QUEUED_ANNOTATION, json_string("true"));
            json_put(object, "metadata", "generation", json_integer(generation));
            if (generation == 3)
                json_object_set_new(object, "status", yaml_object("%s", stopped));
            struct job *job = job_decode(object, &decoder);
            assert_int_equal(job->runnable, generation != 2);
            object_drop(job);
            json_decref(object);
        }
    }
}

/* Changes the object as the webhook would. `old` may be NULL. */
static void admit(json_t *object, const json_t *old)
{
    struct admission_request request = {object, old, .user = "tenant"};
    assert_int_equal(admission_job(&admission, &request, &(struct error){0}), STATUS_OK);
}

static void start(json_t **object, const struct job *job)
{
    struct job_writes writes = {0};
    job->kind->run(job, &(struct job_start){.decision = "the decision"}, &writes);
    json_t *started = merge_patch(*object, writes.patch);
    json_decref(*object);
    *object = json_deep_copy(started);
    json_decref(started);
    job_writes_clear(&writes);
}

static bool has_decision(const json_t *object)
{
    return job_template_annotation(job_kind_of(object), object, DECISION_ANNOTATION);
}

static void a_tenant_cannot_start_one(void **state)
{
    (void)state;
    for (const struct reading *c = readings; c < readings + COUNT_OF(readings); c++) {
        if (c->why_not_held)
            continue;
        print_message("%s\n", c->name);
        json_t *held = object_of(c);
        const struct job_kind *kind = job_kind_of(held);
        struct job *job = job_decode(held, &decoder);
        kind->suspend(job, &(struct job_writes){.patch = held});
        json_t *edited = json_deep_copy(held);
        start(&edited, job);
        assert_true(has_decision(edited) && !job_is_suspended(kind, edited));
        admit(edited, held);
        assert_true(!has_decision(edited) && job_is_suspended(kind, edited));
        object_drop(job);
        json_decref(edited);
        json_decref(held);
    }
}

static void a_decision_holds_only_in_its_jobs_namespace(void **state)
{
    (void)state;
    struct decision decision = {
        .attempt = 1, .gpus = 1, .pods = 1, .job = "u", .namespace = "team"};
    char *text = decision_write(&decision, &decoder.key, "u");
    struct decision *own = decision_read_named(text, &decoder.key, "team");
    assert_non_null(own);
    assert_null(decision_read_named(text, &decoder.key, "other"));
    decision_free(own);
    free(text);
}

/* Whatever is held has GPU pods, and can be started. */
static void exercise(const json_t *object)
{
    json_t *copy = json_deep_copy(object);
    struct job *job = job_decode(copy, &decoder);
    admit(copy, object);
    if (job && job->control == CONTROL_JOB) {
        assert_true(job_parallelism(job) > 0 && requests_gpus(job_requests(job)) > 0);
        start(&copy, job);
        assert_false(job_is_suspended(job->kind, copy));
    }
    object_drop(job);
    json_decref(copy);
}

static void spoil_each(const json_t *object, json_t *part, const json_t *junk)
{
    const char *key;
    json_t *value, *wrong;
    size_t index;
    json_array_foreach (part, index, value)
        spoil_each(object, value, junk);
    json_object_foreach (part, key, value) {
        spoil_each(object, json_incref(value), junk);
        json_array_foreach (junk, index, wrong) {
            json_object_set(part, key, wrong);
            exercise(object);
        }
        json_object_set_new(part, key, value);
    }
}

/* A CRD need not check its fields. */
static void a_field_of_any_type_does_no_harm(void **state)
{
    (void)state;
    json_t *junk = json_loads("[null, -1, 2147483647, 1e30, \"x\", [], [1], {}]", 0, NULL);
    for (const struct reading *c = readings; c < readings + COUNT_OF(readings); c++) {
        json_t *object = object_of(c);
        spoil_each(object, json_at(object, "spec"), junk);
        json_decref(object);
    }
    json_decref(junk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roles_become_pod_sets),
        cmocka_unit_test(too_many_roles_are_left_to_the_gate),
        cmocka_unit_test(one_that_was_suspended_late_waits_for_its_operator),
        cmocka_unit_test(a_tenant_cannot_start_one),
        cmocka_unit_test(a_decision_holds_only_in_its_jobs_namespace),
        cmocka_unit_test(a_field_of_any_type_does_no_harm),
    };
    decoder = decoder_for("");
    struct signal_flag changed;
    signal_flag_init(&changed);
    admission.cache = cache_new((struct config *)decoder.config, &changed);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cache_free(admission.cache);
    cache_drop_decoder(&decoder);
    return failures;
}
