/* The training operators. A failed pod is made again, and a job's pods go when it ends. */
#include <stdio.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "chaos.h"
#include "objects.h"

static const char *name_of(const json_t *object)
{
    return json_text_at(object, "metadata.name");
}

static bool holds(const json_t *object, const char *condition)
{
    return object_condition_is(object_condition(object, condition), "True");
}

/* `ending` is NULL while it goes on. Takes `status`. */
static void report(struct chaos *world, const char *key, json_t *status, bool suspended,
                   const char *ending)
{
    json_object_set_new(status, "conditions",
                        json_pack("[{ss ss ss*}]", "type", ending ? ending : "Suspended", "status",
                                  ending || suspended ? "True" : "False", "lastTransitionTime",
                                  ending ? timefmt_utc(world->now_s).text : NULL));
    chaos_patch(world, KIND_JOB, key, json_pack("{so}", "status", status));
}

/* Returns how many of the pods whose names start so were still there. */
static int delete_pods(struct chaos *world, const char *prefix, bool only_live)
{
    int count = 0;
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod)
        if (text_starts(name, prefix) && (!only_live || chaos_pod_is_live(pod))) {
            chaos_delete_pod(world, name);
            count++;
        }
    json_decref(pods);
    return count;
}

static int active_pods(const struct chaos *world, const char *prefix)
{
    int count = 0;
    json_t *pod;
    const char *name;
    json_object_foreach (world->objects[KIND_POD], name, pod)
        count += text_starts(name, prefix) && chaos_pod_is_live(pod) &&
                 !json_at(pod, "metadata.deletionTimestamp");
    return count;
}

struct role {
    const json_t *owner, *spec;
    const char *name;
    json_t *labels; /* taken */
};

/* Makes the pods that it lacks, and returns how many have succeeded. */
static int keep_role(struct chaos *world, struct role role)
{
    int succeeded = 0;
    for (int index = 0; index < json_int_at(role.spec, "replicas", 1); index++) {
        char name[80];
        snprintf(name, sizeof name, "%s-%s-%d", name_of(role.owner), role.name, index);
        const json_t *pod = json_object_get(world->objects[KIND_POD], name);
        const char *phase = json_text_at(pod, "status.phase");
        succeeded += text_equal(phase, "Succeeded");
        if (text_equal(phase, "Failed"))
            chaos_delete_pod(world, name);
        if (pod)
            continue;
        json_t *made = chaos_made_by(role.owner, json_at(role.spec, "template"), name);
        json_put(made, "metadata", "labels", json_deep_copy(role.labels));
        chaos_create(world, KIND_POD, made);
    }
    json_decref(role.labels);
    return succeeded;
}

static int keep_replicas(struct chaos *world, const json_t *job, const char *key, const char *role)
{
    return keep_role(
        world, (struct role){job, json_at(json_at(job, "spec.pytorchReplicaSpecs"), key), role,
                             json_pack("{ss ss}", "training.kubeflow.org/job-name", name_of(job),
                                       "training.kubeflow.org/replica-type", role)});
}

static void run_pytorch_job(struct chaos *world, const char *name, const json_t *job)
{
    bool suspended = json_true_at(job, "spec.runPolicy.suspend");
    char prefix[40];
    snprintf(prefix, sizeof prefix, "%s-", name);
    bool ended = !suspended && keep_replicas(world, job, "Master", "master");
    if (suspended || ended)
        delete_pods(world, prefix, ended);
    else
        keep_replicas(world, job, "Worker", "worker");
    report(world, name, json_object(), suspended, ended ? "Succeeded" : NULL);
}

static int keep_ray_group(struct chaos *world, const json_t *cluster, const json_t *group)
{
    const char *name = json_text_at(group, "groupName");
    return keep_role(world,
                     (struct role){cluster, group, name ? name : "head",
                                   json_pack("{ss ss ss}", "ray.io/cluster", name_of(cluster),
                                             "ray.io/group", name ? name : "headgroup",
                                             "ray.io/node-type", name ? "worker" : "head")});
}

/* Each run has a cluster of its own, and the head's exit stands for the end of the entrypoint. */
static json_t *run_ray_cluster(struct chaos *world, const char *name, const json_t *job)
{
    const char *cluster_name = json_text_or_empty(job, "status.rayClusterName");
    const json_t *cluster = json_object_get(world->objects[KIND_RAY_CLUSTER], cluster_name);
    if (json_true_at(job, "spec.suspend") ||
        text_equal(json_text_at(job, "status.jobDeploymentStatus"), "Suspending")) {
        if (!cluster)
            return yaml_object("{jobDeploymentStatus: Suspended, rayClusterName: ''}");
        delete_pods(world, cluster_name, false);
        chaos_remove(world, KIND_RAY_CLUSTER, cluster_name);
        return yaml_object("{jobDeploymentStatus: Suspending}");
    }
    if (!*cluster_name)
        return yaml_object("{jobDeploymentStatus: Initializing, rayClusterName: %s-%05d}", name,
                           world->version);
    if (!cluster) {
        json_t *wanted = json_pack("{ss ss sO}", "apiVersion", "ray.io/v1", "kind", "RayCluster",
                                   "spec", json_at(job, "spec.rayClusterSpec"));
        chaos_create(world, KIND_RAY_CLUSTER, chaos_made_by(job, wanted, cluster_name));
        json_decref(wanted);
        return json_object();
    }
    if (keep_ray_group(world, cluster, json_at(cluster, "spec.headGroupSpec"))) {
        delete_pods(world, cluster_name, true);
        return json_pack("{ss ss}", "jobDeploymentStatus", "Complete", "endTime",
                         timefmt_utc(world->now_s).text);
    }
    keep_ray_group(world, cluster, json_array_get(json_at(cluster, "spec.workerGroupSpecs"), 0));
    return json_pack("{ss}", "jobDeploymentStatus", "Running");
}

static void run_job_set(struct chaos *world, const char *key, const json_t *job_set)
{
    bool suspended = json_true_at(job_set, "spec.suspend");
    const json_t *role = json_array_get(json_at(job_set, "spec.replicatedJobs"), 0);
    const char *role_name = json_text_at(role, "name");
    char name[80];
    snprintf(name, sizeof name, "%s-%s-0", name_of(job_set), role_name);
    json_t *wanted = chaos_made_by(job_set, json_at(role, "template"), name);
    json_put(wanted, "spec", "suspend", json_boolean(suspended));
    json_put(wanted, "spec.template.metadata", "labels",
             json_pack("{ss ss}", "jobset.sigs.k8s.io/jobset-name", name_of(job_set),
                       "jobset.sigs.k8s.io/replicatedjob-name", role_name));
    const json_t *job = json_object_get(world->objects[KIND_JOB], name);
    bool complete = holds(job, "Complete");
    if (!job)
        chaos_create(world, KIND_JOB, json_incref(wanted));
    else if (json_true_at(job, "spec.suspend") != suspended && !complete)
        chaos_patch(world, KIND_JOB, name,
                    suspended ? json_pack("{s{sb}}", "spec", "suspend", true)
                              : json_pack("{sO}", "spec", json_at(wanted, "spec")));
    json_decref(wanted);
    report(world, key,
           json_pack("{s[{ss si si}]}", "replicatedJobsStatus", "name", role_name, "succeeded",
                     complete, "active", active_pods(world, name) > 0),
           suspended, complete ? "Completed" : NULL);
}

static json_t *job_set_of(const struct chaos *world, const json_t *train_job)
{
    const json_t *runtime = json_object_get(world->runtimes, name_of(train_job));
    const json_t *patch = json_array_get(json_at(train_job, "spec.runtimePatches"), 0);
    const json_t *role = json_array_get(json_at(runtime, "spec.template.spec.replicatedJobs"), 0);
    const json_t *changes =
        json_array_get(json_at(patch, "trainingRuntimeSpec.template.spec.replicatedJobs"), 0);
    return json_pack("{ss ss s{sb s[o]}}", "apiVersion", "jobset.x-k8s.io/v1alpha2", "kind",
                     "JobSet", "spec", "suspend", json_true_at(train_job, "spec.suspend"),
                     "replicatedJobs", merge_patch(role, changes ? changes : role));
}

static void run_train_job(struct chaos *world, const char *name, const json_t *train_job)
{
    char key[40];
    snprintf(key, sizeof key, "%s" CHAOS_OWN_JOB_SET, name);
    const json_t *job_set = json_object_get(world->objects[KIND_JOB], key);
    bool suspended = json_true_at(train_job, "spec.suspend");
    json_t *wanted = job_set_of(world, train_job);
    if (!job_set)
        chaos_create(world, KIND_JOB, chaos_made_by(train_job, wanted, name));
    else if (json_true_at(job_set, "spec.suspend") != suspended)
        chaos_patch(world, KIND_JOB, key, json_incref(wanted));
    json_decref(wanted);
    job_set = json_object_get(world->objects[KIND_JOB], key);
    report(world, name,
           json_pack("{sO*}", "jobsStatus", json_at(job_set, "status.replicatedJobsStatus")),
           suspended, holds(job_set, "Completed") ? "Complete" : NULL);
}

bool chaos_has_ended(const json_t *job)
{
    return holds(job, "Complete") || holds(job, "Succeeded") || holds(job, "Completed") ||
           json_at(job, "status.endTime");
}

void chaos_run_operator(struct chaos *world, const char *key, const json_t *job)
{
    const char *kind = json_text_at(job, "kind");
    if (text_equal(kind, "PyTorchJob"))
        run_pytorch_job(world, key, job);
    else if (text_equal(kind, "JobSet"))
        run_job_set(world, key, job);
    else if (text_equal(kind, "TrainJob"))
        run_train_job(world, key, job);
    else
        chaos_patch(world, KIND_JOB, key,
                    json_pack("{so}", "status", run_ray_cluster(world, key, job)));
}
