#include "kueue_jobs.h"

#include "andreas/base/json.h"
#include "andreas/objects/rule.h"

void kueue_jobs_index(struct cycle *cycle)
{
    const struct objects *all = &cycle->view.of[KIND_WORKLOAD];
    for (size_t i = 0; cycle->config->defer_to_kueue && i < all->count; i++) {
        const struct kueue_workload *workload = (const struct kueue_workload *)all->items[i];
        if (!workload->job_uid || !workload->names_andreas)
            continue;
        const struct kueue_workload *other = map_get(&cycle->workloads, workload->job_uid);
        if (!other || other->finished || (workload->reserved && !other->reserved))
            map_put(&cycle->workloads, workload->job_uid, (void *)workload);
    }
}

bool kueue_jobs_answers(const struct cycle *cycle, const struct workload_check *check)
{
    const struct admission_check *defined =
        view_named(&cycle->view, KIND_ADMISSION_CHECK, "", check->name);
    return defined && defined->ours;
}

const struct workload_check *kueue_jobs_check(const struct cycle *cycle,
                                              const struct kueue_workload *workload)
{
    for (size_t i = 0; workload && i < workload->check_count; i++)
        if (kueue_jobs_answers(cycle, &workload->checks[i]))
            return &workload->checks[i];
    return NULL;
}

static void add_to(json_t *addition, json_t *selector, json_t *tolerations)
{
    json_object_update(json_object_get(addition, "selector"), selector);
    json_array_extend(json_object_get(addition, "tolerations"), tolerations);
}

/* Those of its flavors and of its other checks. NULL until it is reserved. */
static json_t *additions_of(const struct cycle *cycle, const struct kueue_workload *workload)
{
    json_t *flavors = workload->flavors ? json_loads(workload->flavors, 0, NULL) : NULL;
    json_t *additions = flavors ? json_object() : NULL, *names, *item;
    const char *pod_set;
    size_t index;
    json_object_foreach (flavors, pod_set, names) {
        json_t *addition = json_pack("{s{} s[]}", "selector", "tolerations");
        json_object_set_new(additions, pod_set, addition);
        json_array_foreach (names, index, item) {
            json_t *flavor =
                rule_members(view_named(&cycle->view, KIND_FLAVOR, "", json_string_value(item)));
            add_to(addition, json_at(flavor, "selector"), json_at(flavor, "tolerations"));
            json_decref(flavor);
        }
    }
    for (size_t i = 0; additions && workload->check_count > 1 && i < workload->check_count; i++) {
        json_t *check = json_loads(workload->checks[i].text, 0, NULL);
        json_array_foreach (json_at(check, "podSetUpdates"), index, item)
            add_to(json_object_get(additions, json_text_or_empty(item, "name")),
                   json_at(item, "nodeSelector"), json_at(item, "tolerations"));
        json_decref(check);
    }
    json_decref(flavors);
    return additions;
}

struct job *kueue_jobs_wrap(const struct cycle *cycle, const struct job *job,
                            const struct job *last)
{
    const struct kueue_workload *workload = map_get(&cycle->workloads, job->object.uid);
    if (!workload && !kueue_job_is_left(job))
        return NULL;
    const struct workload_check *check = kueue_jobs_check(cycle, workload);
    if (!check && !job->status && job->control == CONTROL_NONE)
        return NULL; /* it is left alone as it is */
    json_t *additions = check ? additions_of(cycle, workload) : NULL;
    struct job *wrapped =
        kueue_job_of(job, &(struct kueue_standing){workload, check, additions}, last);
    json_decref(additions);
    return wrapped;
}
