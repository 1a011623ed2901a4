/* What every kind of job must do. A new kind needs a row of `samples`. */
#include "support/check.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/cache.h"
#include "andreas/jobs/job.h"
#include "support/objects.h"

#define METADATA "name: train, namespace: team, uid: u, creationTimestamp: '2030-01-01T00:00:00Z'"
#define POD_SPEC                                                                                   \
    "schedulerName: %s, containers: [{resources: {limits: {nvidia.com/gpu: '2', cpu: '3'}}}]"

#define QUEUED "andreas.io/queued: 'true', andreas.io/runtime: 1h"
#define UNQUEUED "{metadata: {annotations: {andreas.io/queued: null}}}"
#define CONDITION(type)                                                                            \
    "{status: {conditions: [{type: " type ", status: 'True', lastTransitionTime: "                 \
    "'2030-01-01T01:00:00Z'}]}}"
#define RAY_PHASE(phase)                                                                           \
    "{status: {jobDeploymentStatus: " phase ", endTime: '2030-01-01T01:00:00Z'}}"

/* Each asks for pods of 2 GPUs and 3 CPUs. The rest are merge patches. */
static const struct sample {
    const char *kind;
    const char *waiting; /* as its webhook leaves it, with %s for the scheduler */
    int pods;
    const char *own_pod; /* NULL where its decision marks a pod as its own */
    const char *held_by_another, *succeeded, *failed;
    bool scales, lacks_deadline;
} samples[] = {
    {
        "Job",
        "{metadata: {" METADATA
        ", annotations: {andreas.io/queued: 'true', andreas.io/runtime: 1h}}, "
        "spec: {suspend: true, parallelism: 4, completions: 4, completionMode: Indexed, template: "
        "{spec: {" POD_SPEC "}}}, "
        "status: {startTime: '2030-01-01T00:00:00Z', conditions: [{type: Suspended, status: "
        "'True'}]}}",
        4,
        "{metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, uid: u, controller: "
        "true}]}}",
        UNQUEUED,
        CONDITION("Complete"),
        CONDITION("Failed"),
        .scales = true,
    },
    {
        "PyTorchJob",
        "{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {" METADATA
        ", annotations: {" QUEUED "}}, "
        "spec: {runPolicy: {suspend: true}, pytorchReplicaSpecs: {Worker: {replicas: 4, template: "
        "{spec: {" POD_SPEC "}}}}}}",
        4,
        NULL,
        UNQUEUED,
        CONDITION("Succeeded"),
        CONDITION("Failed"),
        .scales = true,
    },
    {
        "TrainJob",
        "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {" METADATA
        ", annotations: {" QUEUED ", andreas.io/training-runtime: '"
        "{\"replicatedJobs\": [{\"name\": \"node\", \"template\": {\"metadata\": {\"labels\": "
        "{\"trainer.kubeflow.org/trainjob-ancestor-step\": \"trainer\"}}, \"spec\": {\"template\": "
        "{\"spec\": "
        "{\"schedulerName\": \"%s\", \"containers\": [{\"name\": \"node\"}]}}}}}]}'}}, "
        "spec: {suspend: true, trainer: {numNodes: 4, resourcesPerNode: {limits: {nvidia.com/gpu: "
        "'2', cpu: '3'}}}}}",
        4,
        NULL,
        UNQUEUED,
        CONDITION("Complete"),
        CONDITION("Failed"),
        .lacks_deadline = true,
    },
    {
        "JobSet",
        "{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {" METADATA
        ", annotations: {" QUEUED "}}, "
        "spec: {suspend: true, replicatedJobs: [{name: workers, replicas: 2, template: {spec: "
        "{parallelism: 2, template: {spec: {" POD_SPEC "}}}}}]}}",
        4,
        NULL,
        UNQUEUED,
        CONDITION("Completed"),
        CONDITION("Failed"),
        .lacks_deadline = true,
    },
    {
        "RayJob",
        "{apiVersion: ray.io/v1, kind: RayJob, metadata: {" METADATA ", annotations: {" QUEUED
        "}}, "
        "spec: {suspend: true, shutdownAfterJobFinishes: true, rayClusterSpec: {workerGroupSpecs: "
        "[{groupName: gpus, replicas: 4, template: {spec: {" POD_SPEC "}}}]}}}",
        4,
        NULL,
        UNQUEUED,
        RAY_PHASE("Complete"),
        RAY_PHASE("Failed"),
        .scales = true,
    },
    {
        "Pod",
        "{metadata: {" METADATA ", annotations: {andreas.io/runtime: 1h}}, "
        "spec: {schedulingGates: [{name: andreas.io/plan}], " POD_SPEC "}}",
        1,
        "{metadata: {uid: u}}",
        "{spec: {schedulingGates: [{name: andreas.io/plan}, {name: other}]}}",
        "{status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: "
        "'2030-01-01T01:00:00Z'}}}]}}",
        .failed = "{status: {phase: Failed, containerStatuses: [{state: {terminated: {finishedAt: "
                  "'2030-01-01T01:00:00Z'}}}]}}",
    },
};

static const struct job_kind *kind;
static const struct sample *sample;
static struct decoder decoder;
static json_t *object;
static struct job *job;

/* Takes the patch. */
static void apply(json_t *patch)
{
    json_t *next = merge_patch(object, patch);
    json_decref(object);
    json_decref(patch);
    object_drop(job);
    job = kind->decode(object = next, &decoder);
}

static void apply_writes(struct job_writes *writes)
{
    if (writes->status_patch)
        apply(json_incref(writes->status_patch));
    apply(json_incref(writes->patch));
    job_writes_clear(writes);
}

static void run(void)
{
    struct job_writes writes = {0};
    kind->run(job, &(struct job_start){.decision = "the decision"}, &writes);
    apply_writes(&writes);
}

static bool is_held_by_andreas(void)
{
    struct job_writes writes = {0};
    bool held = kind->restore(object, false, &writes);
    job_writes_clear(&writes);
    return held;
}

static int set_up(void **state)
{
    (void)state;
    decoder = decoder_for("");
    object = yaml_object(sample->waiting, "andreas");
    job = kind->decode(object, &decoder);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    object_drop(job);
    json_decref(object);
    cache_drop_decoder(&decoder);
    return 0;
}

static void it_says_what_it_asks_for(void **state)
{
    (void)state;
    assert_ptr_equal(job->kind, kind);
    assert_string_equal(job->object.name, "train");
    assert_int_equal(job->control, CONTROL_JOB);
    assert_near(job->submit_s, 1893456000, 0);
    assert_near(job->spec->annotations.run_s, 3600, 0);
    assert_int_equal(job_pods_wanted(job, 0), sample->pods);
    assert_int_equal(job_pods_wanted(job, sample->pods), 0);
    assert_int_equal(requests_gpus(job_requests(job)), 2);
    assert_int_equal(job_requests(job)->cpu_milli, 3000);
    assert_true(job->suspended && job->queued && job->runnable);
    assert_false(job->hold || job_has_ended(job) || job->abandoned || job->status);
}

static void another_schedulers_is_no_job(void **state)
{
    (void)state;
    json_t *other = yaml_object(sample->waiting, "default-scheduler");
    assert_null(kind->decode(other, &decoder));
    json_decref(other);
}

static json_t *decided(void)
{
    struct decision decision = {
        .attempt = 1, .gpus = 2, .pods = 4, .job = "u", .namespace = "team"};
    char *text = decision_write(&decision, &decoder.key, "u");
    json_t *marks = yaml_object(
        "{metadata: {namespace: team, ownerReferences: [{uid: part, controller: true}]}}");
    json_put(marks, "metadata.annotations", DECISION_ANNOTATION, json_string(text));
    free(text);
    return marks;
}

static void it_knows_its_own_pods(void **state)
{
    (void)state;
    json_t *stranger = yaml_object("{metadata: {uid: p}, spec: {" POD_SPEC "}}", "andreas");
    json_t *marks = sample->own_pod ? yaml_object("%s", sample->own_pod) : decided();
    json_t *own = merge_patch(stranger, marks);
    struct pod *pods[] = {pod_decode(stranger, &decoder), pod_decode(own, &decoder)};
    if (sample->own_pod) {
        assert_int_equal(kind->pod_set_of(job, pods[0]), -1);
    } else {
        assert_null(pods[0]->job_uid);
        assert_string_equal(pods[1]->job_uid, "u");
    }
    assert_int_equal(kind->pod_set_of(job, pods[1]), 0);
    object_drop(pods[0]);
    object_drop(pods[1]);
    json_decref(stranger);
    json_decref(marks);
    json_decref(own);
}

static void it_runs_with_its_decision_and_stops_if_it_can(void **state)
{
    (void)state;
    run();
    assert_false(job->suspended || job->queued || job->hold || is_held_by_andreas());
    char *text = json_to_text(object);
    assert_contains(text, "\"" DECISION_ANNOTATION "\":\"the decision\"");
    free(text);
    if (!kind->suspend)
        return;
    struct job_writes writes = {0};
    kind->suspend(job, &writes);
    apply_writes(&writes);
    assert_true(job->suspended && job->queued && !job->hold && is_held_by_andreas());
}

static void it_is_sized_if_its_api_allows(void **state)
{
    (void)state;
    struct job_writes writes = {0};
    kind->run(job, &(struct job_start){.decision = "", .pods = 7}, &writes);
    apply_writes(&writes);
    assert_int_equal(job_pods_wanted(job, 0), sample->scales ? 7 : sample->pods);
}

static void it_can_run_out_of_time(void **state)
{
    (void)state;
    run();
    struct job_writes writes = {0};
    kind->expire(job, &writes);
    apply_writes(&writes);
    if (sample->lacks_deadline)
        assert_true(job->suspended && job->outcome == STATE_FAILED && !is_held_by_andreas());
    else
        assert_near(job->active_deadline_s, 1, 0);
}

static void an_uninstall_hands_it_back(void **state)
{
    (void)state;
    struct job_writes writes = {0};
    assert_true(kind->restore(object, false, &writes));
    apply_writes(&writes);
    assert_false(job->suspended || job->queued || is_held_by_andreas());
}

static void another_may_hold_it(void **state)
{
    (void)state;
    apply(yaml_object("%s", sample->held_by_another));
    assert_non_null(job->hold);
}

static void it_ends_either_way(void **state)
{
    (void)state;
    run();
    apply(yaml_object("%s", sample->succeeded));
    assert_int_equal(job->outcome, STATE_SUCCEEDED);
    assert_near(job->ended_s - job->submit_s, 3600, 0);
    apply(yaml_object("%s", sample->failed));
    assert_int_equal(job->outcome, STATE_FAILED);
    assert_true(job_has_ended(job));
}

static void it_carries_its_status_and_is_abandoned_when_deleted(void **state)
{
    (void)state;
    char *text = job_status_write(&(struct job_status){.revision = 3}, &decoder, "u");
    apply(json_pack("{s{s{ss}}}", "metadata", "annotations", STATUS_ANNOTATION, text));
    free(text);
    assert_int_equal(job->status->revision, 3);
    apply(yaml_object("{metadata: {deletionTimestamp: '2030-01-01T01:00:00Z'}}"));
    assert_true(job->abandoned);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_says_what_it_asks_for),
        TEST(another_schedulers_is_no_job),
        TEST(it_knows_its_own_pods),
        TEST(it_runs_with_its_decision_and_stops_if_it_can),
        TEST(it_is_sized_if_its_api_allows),
        TEST(it_can_run_out_of_time),
        TEST(an_uninstall_hands_it_back),
        TEST(another_may_hold_it),
        TEST(it_ends_either_way),
        TEST(it_carries_its_status_and_is_abandoned_when_deleted),
    };
    int failures = 0;
    for (size_t i = 0; (kind = job_kinds[i]); i++) {
        sample =
            i < COUNT_OF(samples) && text_equal(samples[i].kind, kind->kind) ? &samples[i] : NULL;
        print_message("%s%s\n", kind->kind, sample ? "" : " has no sample");
        failures += sample ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    }
    return failures;
}
