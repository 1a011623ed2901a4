/* A PyTorchJob of Kubeflow's training operator: a Master, Workers, or both. The number of Workers
 * can be chosen, within its elasticPolicy if it has one. */
#include <limits.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "kinds.h"
#include "operator.h"

/* A missing bound is the other one. */
static void allow_scaling(struct role_spec *role, json_t *workers, const json_t *policy)
{
    role->scale = workers;
    role->least =
        policy ? json_int_at(policy, "minReplicas", json_int_at(policy, "maxReplicas", 1)) : 1;
    role->most =
        policy ? json_int_at(policy, "maxReplicas", json_int_at(policy, "minReplicas", INT_MAX))
               : INT_MAX;
}

static void list_roles(json_t *json, struct role_list *out)
{
    json_t *master = json_at(json, "spec.pytorchReplicaSpecs.Master");
    json_t *workers = json_at(json, "spec.pytorchReplicaSpecs.Worker");
    role_add(out, "master", json_at(master, "template"), json_int_at(master, "replicas", 1));
    struct role_spec *role =
        role_add(out, "worker", json_at(workers, "template"), json_int_at(workers, "replicas", 1));
    if (role)
        allow_scaling(role, workers, json_at(json, "spec.elasticPolicy"));
}

static void read_state(const json_t *json, struct operator_state *out)
{
    operator_read_conditions(json, "Succeeded", out);
    out->active_deadline_s = json_number_at(json, "spec.runPolicy.activeDeadlineSeconds", 0);
    if (json_array_size(json_at(json, "spec.elasticPolicy.metrics")))
        out->why_not_nodes = "its elasticPolicy has metrics, so an autoscaler sets its count";
    const char *processes = json_text_at(json, "spec.nprocPerNode");
    if (json_at(json, "spec.elasticPolicy.nProcPerNode") ||
        (processes && !text_equal(processes, "auto") && !text_equal(processes, "gpu")))
        out->why_not_gpus = "its nprocPerNode is fixed";
}

static const struct operator_kind operator_kind = {
    .roles_key = "pytorchReplicaSpecs",
    .manager = "kubeflow.org/training-operator",
    .has_deadline = true,
    .owner_label = "training.kubeflow.org/job-name",
    .role_label = "training.kubeflow.org/replica-type",
    .pod_names = {"-", "-[0-9]+"},
    .list_roles = list_roles,
    .read_state = read_state,
};

const struct job_kind pytorch_job_kind = {
    .api_version = "kubeflow.org/v1",
    .kind = "PyTorchJob",
    .prefix = "/apis/kubeflow.org/v1",
    .resource = "pytorchjobs",
    .noun = "pytorchjob",
    .suspend_at = "spec.runPolicy",
    .operator_kind = &operator_kind,
    .keep_decision = operator_keep_decision,
    OPERATOR_OPERATIONS,
};
