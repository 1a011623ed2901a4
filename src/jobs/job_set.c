/* A JobSet: a role for each replicated job. Only its templates' metadata may change, so it keeps
 * its number of pods. */
#include "job_set.h"

#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/objects/eviction_policy.h"
#include "kinds.h"
#include "operator.h"

static void wait_for(struct role_spec *role, const struct role_list *roles, size_t earlier,
                     bool completion)
{
    const struct role_spec *other = &roles->items[earlier];
    role->later = true;
    role->waiting |= !(completion ? other->complete : other->ready);
    role->follows |= other->follows | (uint64_t)completion << earlier;
}

/* A role can depend only on those before it. */
static void read_order(struct role_spec *role, const json_t *spec, const json_t *replicated,
                       const struct role_list *roles)
{
    bool in_order = text_equal(json_text_at(spec, "startupPolicy.startupPolicyOrder"), "InOrder");
    for (size_t i = 0; &roles->items[i] < role; i++) {
        const json_t *dependency =
            json_find(json_at(replicated, "dependsOn"), "name", roles->items[i].name);
        if (dependency || in_order)
            wait_for(role, roles, i, text_equal(json_text_at(dependency, "status"), "Complete"));
    }
}

void job_set_list_roles(json_t *spec, const json_t *statuses, struct role_list *out)
{
    size_t index;
    json_t *replicated;
    json_array_foreach (json_at(spec, "replicatedJobs"), index, replicated) {
        const char *name = json_text_or_empty(replicated, "name");
        json_t *job = json_at(replicated, "template");
        long long jobs = MAX(json_int_at(replicated, "replicas", 1), 0);
        int parallelism = json_int_at(job, "spec.parallelism", 1);
        int completions = json_int_at(job, "spec.completions", parallelism);
        struct role_spec *role = role_add(out, name, json_at(job, "spec.template"),
                                          jobs * MIN(parallelism, completions));
        if (!role)
            continue;
        const json_t *status = json_find(statuses, "name", name);
        long long succeeded = json_int_at(status, "succeeded", 0);
        role->completions = role->count ? (int)MIN(jobs * completions, MAX_ROLE_PODS) : 0;
        role->complete = succeeded >= jobs;
        role->ready =
            succeeded + json_int_at(status, "ready", 0) + json_int_at(status, "failed", 0) >= jobs;
        role->counts_evictions = eviction_policy_counts(job);
        read_order(role, spec, replicated, out);
    }
}

bool job_set_is_active(const json_t *statuses)
{
    size_t index;
    const json_t *status;
    json_array_foreach (statuses, index, status)
        if (json_int_at(status, "active", 0))
            return true;
    return false;
}

static void list_roles(json_t *json, struct role_list *out)
{
    job_set_list_roles(json_at(json, "spec"), json_at(json, "status.replicatedJobsStatus"), out);
}

static void read_state(const json_t *json, struct operator_state *out)
{
    operator_read_conditions(json, "Completed", out);
    out->stopped &= !job_set_is_active(json_at(json, "status.replicatedJobsStatus"));
    out->why_not_nodes = "a JobSet's counts cannot be edited";
}

static const struct operator_kind operator_kind = {
    .roles_key = "replicatedJobs",
    .manager = "jobset.sigs.k8s.io/jobset-controller",
    .owner_label = JOB_SET_NAME_LABEL,
    .role_label = JOB_SET_ROLE_LABEL,
    .pod_names = {"-", JOB_SET_POD_SUFFIX},
    .list_roles = list_roles,
    .read_state = read_state,
};

const struct job_kind job_set_kind = {
    .api_version = "jobset.x-k8s.io/v1alpha2",
    .kind = "JobSet",
    .prefix = "/apis/jobset.x-k8s.io/v1alpha2",
    .resource = "jobsets",
    .noun = "jobset",
    .suspend_at = "spec",
    .operator_kind = &operator_kind,
    .keep_decision = operator_keep_decision,
    OPERATOR_OPERATIONS,
};
