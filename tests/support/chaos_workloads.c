/* The objects that a user submits, for each kind of job. */
#include "andreas/base/json.h"
#include "chaos.h"
#include "objects.h"

static json_t *batch_spec(const struct chaos_job *job)
{
    return json_pack("{si si ss* sO}", "parallelism", job->pods, "completions", job->pods,
                     "completionMode", job->gang ? "Indexed" : NULL, "template", job->pod);
}

static json_t *job_set_spec(const struct chaos_job *job, const char *role)
{
    return json_pack("{s[{ss si s{so}}]}", "replicatedJobs", "name", role, "replicas", 1,
                     "template", "spec", batch_spec(job));
}

static json_t *spec_of(struct chaos *world, const struct chaos_job *job)
{
    json_t *spec;
    switch (job->kind) {
    case CHAOS_JOB_SET:
        return job_set_spec(job, "worker");
    case CHAOS_TRAIN_JOB:
        json_object_set_new(
            world->runtimes, job->name,
            json_pack("{s{s{so}}}", "spec", "template", "spec", job_set_spec(job, "node")));
        return json_pack("{s{ss}}", "runtimeRef", "name", job->name);
    case CHAOS_PYTORCH_JOB:
        return json_pack("{s{s{sO} s{si sO}}}", "pytorchReplicaSpecs", "Master", "template",
                         job->pod, "Worker", "replicas", job->pods - 1, "template", job->pod);
    case CHAOS_RAY_JOB:
    case CHAOS_RAY_CLUSTER:
        spec = json_pack("{s{sO} s[{ss si sO}]}", "headGroupSpec", "template", job->pod,
                         "workerGroupSpecs", "groupName", "gpus", "replicas", job->pods - 1,
                         "template", job->pod);
        return job->kind == CHAOS_RAY_CLUSTER
                   ? spec
                   : json_pack("{sb so}", "shutdownAfterJobFinishes", true, "rayClusterSpec", spec);
    case CHAOS_MPI_JOB:
        return json_pack("{s{s{si sO}}}", "mpiReplicaSpecs", "Worker", "replicas", job->pods,
                         "template", job->pod);
    case CHAOS_LEADER_WORKER_SET:
        return json_pack("{s{si sO}}", "leaderWorkerTemplate", "size", job->pods, "workerTemplate",
                         job->pod);
    case CHAOS_POD_GROUP:
        return json_pack("{s{s{si}}}", "schedulingPolicy", "gang", "minCount", job->pods);
    default:
        spec = batch_spec(job);
        json_object_set_new(spec, "suspend", json_false());
        if (job->vanishes)
            json_object_set_new(spec, "ttlSecondsAfterFinished", json_integer(0));
        return spec;
    }
}

/* What tells that a pod is a member of the job's gang. */
static json_t *membership_of(const struct chaos_job *job, int index)
{
    switch (job->kind) {
    case CHAOS_MPI_JOB:
        return yaml_object("{metadata: {labels: {training.kubeflow.org/operator-name: mpi-operator,"
                           " training.kubeflow.org/job-name: %s}}}",
                           job->name);
    case CHAOS_RAY_CLUSTER:
        return yaml_object(
            "{metadata: {labels: {ray.io/cluster: %s, ray.io/group: gpus, ray.io/node-type: %s}}}",
            job->name, index ? "worker" : "head");
    case CHAOS_LEADER_WORKER_SET:
        return yaml_object("{metadata: {labels: {leaderworkerset.sigs.k8s.io/name: %s, "
                           "leaderworkerset.sigs.k8s.io/group-index: '0', "
                           "leaderworkerset.sigs.k8s.io/worker-index: '%d'}}}",
                           job->name, index);
    case CHAOS_POD_GROUP:
        return yaml_object("{spec: {schedulingGroup: {podGroupName: %s}}}", job->name);
    default:
        return yaml_object("{metadata: {labels: {scheduling.x-k8s.io/pod-group: %s}, "
                           "annotations: {andreas.io/group-size: '%d'}}}",
                           job->name, job->pods);
    }
}

static bool create_object(struct chaos *world, const struct chaos_job *job)
{
    static const struct {
        enum object_kind stored_as;
        const char *api_version, *name;
    } kinds[CHAOS_JOB_KINDS] = {
        [CHAOS_JOB] = {KIND_JOB},
        [CHAOS_JOB_SET] = {KIND_JOB, "jobset.x-k8s.io/v1alpha2", "JobSet"},
        [CHAOS_TRAIN_JOB] = {KIND_JOB, "trainer.kubeflow.org/v1alpha1", "TrainJob"},
        [CHAOS_PYTORCH_JOB] = {KIND_JOB, "kubeflow.org/v1", "PyTorchJob"},
        [CHAOS_RAY_JOB] = {KIND_JOB, "ray.io/v1", "RayJob"},
        [CHAOS_MPI_JOB] = {KIND_MPI_JOB},
        [CHAOS_RAY_CLUSTER] = {KIND_RAY_CLUSTER},
        [CHAOS_LEADER_WORKER_SET] = {KIND_LEADER_WORKER_SET},
        [CHAOS_POD_GROUP] = {KIND_POD_GROUP},
    };
    json_t *object =
        json_pack("{ss* ss* s{ss ss sO*} so}", "apiVersion", kinds[job->kind].api_version, "kind",
                  kinds[job->kind].name, "metadata", "name", job->name, "namespace", job->namespace,
                  "annotations", job->annotations, "spec", spec_of(world, job));
    bool created = chaos_create(world, kinds[job->kind].stored_as, json_deep_copy(object));
    json_decref(object);
    return created;
}

static void create_members(struct chaos *world, const struct chaos_job *job)
{
    for (int index = 0; index < job->pods; index++) {
        json_t *membership = membership_of(job, index);
        json_put(membership, "metadata", "namespace", json_string(job->namespace));
        json_put(membership, "metadata", "name", json_sprintf("%s-%d", job->name, index));
        chaos_create(world, KIND_POD, merge_patch(job->pod, membership));
        json_decref(membership);
    }
}

bool chaos_submit(struct chaos *world, const struct chaos_job *job)
{
    /* Nothing would make a refused pod again, and only the webhook reads a TrainJob's runtime. */
    bool needs_webhook = job->kind >= CHAOS_LABELLED_PODS || job->kind == CHAOS_TRAIN_JOB;
    bool created = !(needs_webhook && world->dead);
    double fault_share = world->fault_share;
    world->fault_share = needs_webhook ? 0 : fault_share;
    if (created && job->kind != CHAOS_LABELLED_PODS)
        created = create_object(world, job);
    if (created && job->kind >= CHAOS_LABELLED_PODS)
        create_members(world, job);
    world->fault_share = fault_share;
    json_decref(job->pod);
    json_decref(job->annotations);
    return created;
}
