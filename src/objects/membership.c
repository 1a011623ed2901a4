#include "andreas/objects/membership.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define KUBEFLOW "training.kubeflow.org/"
#define LWS "leaderworkerset.sigs.k8s.io/"

/* Borrowed from the pod. */
struct found {
    enum object_kind kind;
    const char *kind_name, *name, *role;
    const char *part, *replica; /* where one object has several groups; or NULL */
    int size;
};

static const char *label(const json_t *pod, const char *key)
{
    return json_text_of(json_at(pod, "metadata.labels"), key);
}

static const char *controller_name(const json_t *pod, const char *kind)
{
    const json_t *owner = object_controller(pod);
    return text_equal(json_text_at(owner, "kind"), kind) ? json_text_at(owner, "name") : NULL;
}

static struct found find_pod_group(const json_t *pod)
{
    return (struct found){KIND_POD_GROUP, "PodGroup",
                          json_text_at(pod, "spec.schedulingGroup.podGroupName"), .role = ""};
}

static struct found find_workload(const json_t *pod)
{
    const json_t *reference = json_at(pod, "spec.workloadRef");
    const char *group = json_text_or_empty(reference, "podGroup");
    return (struct found){
        KIND_POD_WORKLOAD, "Workload",    json_text_at(reference, "name"),
        .role = group,     .part = group, .replica = json_text_at(reference, "podGroupReplicaKey")};
}

/* The launcher's pod belongs to a Job, so only its labels name the MPIJob. */
static struct found find_mpi_job(const json_t *pod)
{
    bool labelled = text_equal(label(pod, KUBEFLOW "operator-name"), "mpi-operator");
    const char *name = labelled ? label(pod, KUBEFLOW "job-name") : NULL;
    bool launches = text_equal(label(pod, KUBEFLOW "job-role"), "launcher");
    return (struct found){KIND_MPI_JOB, "MPIJob", name ? name : controller_name(pod, "MPIJob"),
                          .role = launches ? ROLE_LEADER : ROLE_WORKER};
}

static struct found find_ray_cluster(const json_t *pod)
{
    const char *name = label(pod, "ray.io/cluster"), *group = label(pod, "ray.io/group");
    bool heads = text_equal(label(pod, "ray.io/node-type"), "head");
    return (struct found){KIND_RAY_CLUSTER, "RayCluster",
                          name ? name : controller_name(pod, "RayCluster"),
                          .role = heads   ? ROLE_LEADER
                                  : group ? group
                                          : ""};
}

static struct found find_leader_worker_set(const json_t *pod)
{
    const char *index = label(pod, LWS "group-index");
    const char *size = json_text_of(json_at(pod, "metadata.annotations"), LWS "size");
    bool leads = text_equal(label(pod, LWS "worker-index"), "0");
    struct found found = {KIND_LEADER_WORKER_SET, "LeaderWorkerSet",
                          index ? label(pod, LWS "name") : NULL,
                          .role = leads ? ROLE_LEADER : ROLE_WORKER, .part = index};
    if (size)
        text_to_int(size, 1, 100000, &found.size);
    return found;
}

struct membership *membership_read(const json_t *pod, char **group)
{
    static struct found (*const finders[])(const json_t *) = {
        find_mpi_job, find_ray_cluster, find_leader_worker_set, find_pod_group, find_workload};
    struct found found = {0};
    for (size_t i = 0; i < COUNT_OF(finders) && !found.name; i++)
        found = finders[i](pod);
    if (!found.name)
        return NULL;
    *group = mem_printf("%s/%.253s/%.63s/%.63s", found.kind_name, found.name,
                        found.part ? found.part : "", found.replica ? found.replica : "");
    struct membership *membership = MEM_NEW(struct membership, 1);
    *membership = (struct membership){found.kind, mem_string(found.name), mem_string(found.role),
                                      .size = found.size};
    return membership;
}

void membership_free(struct membership *membership)
{
    if (!membership)
        return;
    free(membership->name);
    free(membership->role);
    free(membership->terms);
    free(membership);
}
