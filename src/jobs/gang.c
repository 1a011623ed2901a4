#include "andreas/jobs/gang.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/opt_in.h"
#include "andreas/objects/resource_claim.h"
#include "role.h"

struct reading {
    struct pod_gang *gang;
    const json_t *json;
    const struct decoder *decoder;
};

static void add_role(struct pod_gang *gang, const char *name, long long least, bool later, int gpus)
{
    if (gang->role_count < MAX_ROLES)
        *MEM_PUSH(gang->roles, gang->role_count) = (struct gang_role){
            mem_string(name), (int)MAX(MIN(least, MAX_ROLE_PODS), 0), later, gpus};
}

/* Only pods with GPUs are gated, and only andreas's are seen. One of the default scheduler may be
 * opted in by its Namespace, so it counts if it turns up. */
static void add_template(const struct reading *reading, const char *name, const json_t *template,
                         long long least, bool later)
{
    struct requests requests = requests_read(json_at(template, "spec"), reading->decoder->config);
    resource_claims_add(&requests, reading->json, json_at(template, "spec"), reading->decoder);
    bool named = text_equal(json_text_at(template, "spec.schedulerName"), SCHEDULER_NAME);
    int gpus = requests_gpus(&requests);
    if (gpus && (named || opt_in_is_open(template)))
        add_role(reading->gang, name, least, later || !named, gpus);
    requests_clear(&requests);
}

/* Its minAvailable counts the launcher too. */
static void read_mpi_job(const struct reading *reading)
{
    const json_t *json = reading->json, *spec = json_at(json, "spec");
    struct job *job = &reading->gang->job;
    long long workers = json_int_at(spec, "mpiReplicaSpecs.Worker.replicas", 0);
    long long stated = json_int_at(spec, "runPolicy.schedulingPolicy.minAvailable", MAX_ROLE_PODS);
    add_template(reading, ROLE_WORKER, json_at(spec, "mpiReplicaSpecs.Worker.template"),
                 MIN(workers, stated - 1), false);
    add_template(reading, ROLE_LEADER, json_at(spec, "mpiReplicaSpecs.Launcher.template"), 1,
                 text_equal(json_text_at(spec, "launcherCreationPolicy"), "WaitForWorkersReady"));
    job->hold = json_true_at(spec, "runPolicy.suspend") ? "Its MPIJob is suspended" : NULL;
    if (object_condition_is(object_condition(json, "Succeeded"), "True"))
        job->outcome = STATE_SUCCEEDED;
    else if (object_condition_is(object_condition(json, "Failed"), "True"))
        job->outcome = STATE_FAILED;
}

/* Ray's autoscaler may take away whatever is above the minimum. */
static long long least_ray_workers(const json_t *group, bool autoscales)
{
    int least = json_int_at(group, "minReplicas", 0);
    int wanted =
        MIN(json_int_at(group, "replicas", 0), json_int_at(group, "maxReplicas", MAX_ROLE_PODS));
    return json_true_at(group, "suspend") ? 0
                                          : (long long)(autoscales ? least : MAX(wanted, least)) *
                                                json_int_at(group, "numOfHosts", 1);
}

static void read_ray_cluster(const struct reading *reading)
{
    const json_t *spec = json_at(reading->json, "spec"), *group;
    struct job *job = &reading->gang->job;
    add_template(reading, ROLE_LEADER, json_at(spec, "headGroupSpec.template"), 1, false);
    size_t index;
    json_array_foreach (json_at(spec, "workerGroupSpecs"), index, group)
        add_template(reading, json_text_or_empty(group, "groupName"), json_at(group, "template"),
                     least_ray_workers(group, json_true_at(spec, "enableInTreeAutoscaling")),
                     false);
    job->hold = json_true_at(spec, "suspend") ? "Its RayCluster is suspended" : NULL;
    reading->gang->of_job =
        text_equal(json_text_at(object_controller(reading->json), "kind"), "RayJob");
    job->endless = !reading->gang->of_job;
}

/* With an exclusive topology, the workers are made once the leader has a node. */
static void read_leader_worker_set(const struct reading *reading)
{
    const json_t *json = reading->json, *group = json_at(json, "spec.leaderWorkerTemplate");
    const json_t *worker = json_at(group, "workerTemplate");
    const json_t *leader = json_at(group, "leaderTemplate");
    bool in_order = text_equal(json_text_at(json, "spec.startupPolicy"), "LeaderReady") ||
                    json_text_of(json_at(json, "metadata.annotations"),
                                 "leaderworkerset.sigs.k8s.io/exclusive-topology");
    add_template(reading, ROLE_LEADER, leader ? leader : worker, 1, false);
    add_template(reading, ROLE_WORKER, worker, json_int_at(group, "size", 1) - 1LL, in_order);
}

/* With the policy "basic" it has no minimum. */
static void read_pod_group(const struct reading *reading)
{
    add_role(reading->gang, "",
             json_int_at(reading->json, "spec.schedulingPolicy.gang.minCount", 0), false, 0);
}

/* Each of its podGroups is a group by itself, in which no other's pods ever turn up. */
static void read_workload(const struct reading *reading)
{
    size_t index;
    const json_t *group;
    json_array_foreach (json_at(reading->json, "spec.podGroups"), index, group)
        add_role(reading->gang, json_text_or_empty(group, "name"),
                 json_int_at(group, "policy.gang.minCount", 0), true, 0);
}

static void clear(struct object *object)
{
    struct pod_gang *gang = (struct pod_gang *)object;
    for (size_t i = 0; i < gang->role_count; i++)
        free(gang->roles[i].name);
    free(gang->roles);
    free(gang->terms);
    config_drop(gang->config);
}

static uint64_t digest_of(const struct pod_gang *gang)
{
    uint64_t digest = digest_text(digest_text(0, gang->terms), gang->job.hold);
    for (const struct gang_role *role = gang->roles; role < gang->roles + gang->role_count; role++)
        digest = digest_number(digest_number(digest_text(digest, role->name), role->gpus),
                               2 * role->least + role->later);
    return digest_number(digest, gang->job.outcome);
}

struct pod_gang *gang_decode(enum object_kind kind, const json_t *json,
                             const struct decoder *decoder)
{
    static void (*const readers[KIND_COUNT])(const struct reading *) = {
        [KIND_MPI_JOB] = read_mpi_job,
        [KIND_RAY_CLUSTER] = read_ray_cluster,
        [KIND_LEADER_WORKER_SET] = read_leader_worker_set,
        [KIND_POD_GROUP] = read_pod_group,
        [KIND_POD_WORKLOAD] = read_workload,
    };
    struct pod_gang *gang = object_new(sizeof *gang, kind, json, clear);
    readers[kind](&(struct reading){gang, json, decoder});
    gang->terms = gang_owns_pods(gang) ? job_spec_terms(json) : NULL;
    if (gang->terms) {
        gang->config = config_keep((struct config *)decoder->config);
        gang->job.submit_s = gang->job.object.created_s;
    }
    gang->job.object.digest = digest_of(gang);
    return gang;
}

bool gang_kind_owns_pods(enum object_kind kind)
{
    return kind != KIND_POD_GROUP && kind != KIND_POD_WORKLOAD;
}

bool gang_owns_pods(const struct pod_gang *gang)
{
    return gang_kind_owns_pods(gang->job.object.kind);
}

int gang_role_of(const struct pod_gang *gang, const struct membership *member)
{
    for (size_t i = 0; i < gang->role_count; i++)
        if (text_equal(gang->roles[i].name, member->role))
            return (int)i;
    return -1;
}

/* During a rolling update, a group of the old revision keeps its size. */
int gang_least(const struct pod_gang *gang, size_t role, const struct membership *member)
{
    bool stated = member->size && text_equal(gang->roles[role].name, ROLE_WORKER);
    return stated ? member->size - 1 : gang->roles[role].least;
}
