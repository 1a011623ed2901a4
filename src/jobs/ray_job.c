/* A RayJob: the head and the worker groups of the cluster that it makes for each run. Its submitter
 * comes only once that is ready, and is no role. */
#include <limits.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "kinds.h"
#include "operator.h"

#define WORKER_GROUPS "spec.rayClusterSpec.workerGroupSpecs"

static void list_roles(json_t *json, struct role_list *out)
{
    role_add(out, "headgroup", json_at(json, "spec.rayClusterSpec.headGroupSpec.template"), 1);
    size_t index;
    json_t *group;
    json_array_foreach (json_at(json, WORKER_GROUPS), index, group) {
        int least = json_int_at(group, "minReplicas", 0);
        int most = json_int_at(group, "maxReplicas", INT_MAX);
        int hosts = json_int_at(group, "numOfHosts", 1);
        long long replicas = MAX(MIN(json_int_at(group, "replicas", 0), most), least);
        struct role_spec *role =
            role_add(out, json_text_or_empty(group, "groupName"), json_at(group, "template"),
                     json_true_at(group, "suspend") ? 0 : replicas * hosts);
        if (!role || hosts != 1 || least >= most)
            continue;
        role->scale = group;
        role->least = least;
        role->most = most;
    }
}

static bool autoscales(const json_t *json)
{
    size_t index;
    const json_t *group;
    json_array_foreach (json_at(json, WORKER_GROUPS), index, group)
        if (json_int_at(group, "minReplicas", 0) < json_int_at(group, "maxReplicas", INT_MAX))
            return json_true_at(json, "spec.rayClusterSpec.enableInTreeAutoscaling");
    return false;
}

/* Ray accepts a suspension in the first two cases, and then fails the job for it. */
static const char *why_not_held(const json_t *json)
{
    if (json_object_size(json_at(json, "spec.clusterSelector")))
        return "Ray cannot suspend a job that has a clusterSelector";
    if (!json_true_at(json, "spec.shutdownAfterJobFinishes"))
        return "Ray suspends only a job with shutdownAfterJobFinishes: true";
    if (text_equal(json_text_at(json, "spec.submissionMode"), "InteractiveMode"))
        return "Ray cannot suspend a job in InteractiveMode while it waits for its submission";
    return autoscales(json) ? "Ray's autoscaler sets its number of workers" : NULL;
}

static void read_state(const json_t *json, struct operator_state *out)
{
    const char *phase = json_text_or_empty(json, "status.jobDeploymentStatus");
    if (text_equal(phase, "Complete") &&
        !text_equal(json_text_at(json, "status.jobStatus"), "STOPPED"))
        out->outcome = STATE_SUCCEEDED;
    else if (text_equal(phase, "Complete") || text_ends(phase, "Failed"))
        out->outcome = STATE_FAILED;
    out->ended_s = out->outcome ? json_time_at(json, "status.endTime", 0) : 0;
    out->stopped = text_equal(phase, "Suspended");
    out->active_deadline_s = json_number_at(json, "spec.activeDeadlineSeconds", 0);
    out->owner_name = json_text_at(json, "status.rayClusterName");
    out->why_not_held = why_not_held(json);
    out->why_not_gpus = "Ray counts a worker's GPUs from its template";
}

static const struct operator_kind operator_kind = {
    .roles_key = "rayClusterSpec",
    .manager = "ray.io/kuberay-operator",
    .maker = "RayCronJob",
    .has_deadline = true,
    .shrinks = true,
    .owner_label = "ray.io/cluster",
    .role_label = "ray.io/group",
    .pod_names = {"-[a-z0-9]{5}-(head|", "-worker)-[a-z0-9]{5}"},
    .list_roles = list_roles,
    .read_state = read_state,
};

const struct job_kind ray_job_kind = {
    .api_version = "ray.io/v1",
    .kind = "RayJob",
    .prefix = "/apis/ray.io/v1",
    .resource = "rayjobs",
    .noun = "rayjob",
    .suspend_at = "spec",
    .operator_kind = &operator_kind,
    .keep_decision = operator_keep_decision,
    OPERATOR_OPERATIONS,
};
