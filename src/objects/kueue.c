#include "andreas/objects/kueue.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/decision.h"

static bool holds(const json_t *json, const char *condition)
{
    return object_condition_is(object_condition(json, condition), "True");
}

static struct workload_check read_check(const json_t *entry)
{
    const char *state = json_text_at(entry, "state");
    const json_t *update = json_array_get(json_at(entry, "podSetUpdates"), 0);
    return (struct workload_check){
        .name = mem_string(json_text_or_empty(entry, "name")),
        .message = mem_string(json_text_or_empty(entry, "message")),
        .state = text_equal(state, "Ready")      ? CHECK_READY
                 : text_equal(state, "Retry")    ? CHECK_RETRY
                 : text_equal(state, "Rejected") ? CHECK_REJECTED
                                                 : CHECK_PENDING,
        .decided = json_text_of(json_at(update, "annotations"), DECISION_ANNOTATION),
        .text = json_to_text(entry),
    };
}

static void read_pod_sets(struct kueue_workload *workload, const json_t *json)
{
    size_t index;
    const json_t *set;
    json_array_foreach (json_at(json, "spec.podSets"), index, set) {
        const json_t *assigned =
            json_array_get(json_at(json, "status.admission.podSetAssignments"), index);
        int count = json_int_at(set, "count", 1);
        workload->names_andreas |=
            text_equal(json_text_at(set, "template.spec.schedulerName"), SCHEDULER_NAME);
        workload->has_decision |= json_text_of(json_at(set, "template.metadata.annotations"),
                                               DECISION_ANNOTATION) != NULL;
        workload->placed |=
            json_at(assigned, "topologyAssignment") ||
            json_at(assigned, "delayedTopologyRequest") ||
            (json_at(set, "minCount") && json_int_at(assigned, "count", count) < count);
    }
}

static bool is_split(const json_t *json)
{
    json_t *first = json_object(), *assigned, *flavor;
    bool split = false;
    size_t index;
    json_array_foreach (json_at(json, "status.admission.podSetAssignments"), index, assigned) {
        const char *resource;
        json_object_foreach (json_at(assigned, "flavors"), resource, flavor) {
            if (!json_object_get(first, resource))
                json_object_set(first, resource, flavor);
            split |= strchr(resource, '/') && !json_equal(json_object_get(first, resource), flavor);
        }
    }
    json_decref(first);
    return split;
}

static char *flavors_text(const json_t *json)
{
    json_t *flavors = json_object(), *assigned, *flavor;
    size_t index;
    json_array_foreach (json_at(json, "status.admission.podSetAssignments"), index, assigned) {
        json_t *names = json_array();
        const char *resource;
        json_object_foreach (json_at(assigned, "flavors"), resource, flavor)
            json_array_append(names, flavor);
        json_object_set_new(flavors, json_text_or_empty(assigned, "name"), names);
    }
    char *text = json_to_text(flavors);
    json_decref(flavors);
    return text;
}

static void workload_clear(struct object *object)
{
    struct kueue_workload *workload = (struct kueue_workload *)object;
    for (size_t i = 0; i < workload->check_count; i++) {
        free(workload->checks[i].name);
        free(workload->checks[i].message);
        free(workload->checks[i].text);
    }
    free(workload->checks);
    free(workload->job_uid);
    free(workload->job_reference);
    free(workload->flavors);
}

static uint64_t digest_of(const struct kueue_workload *workload)
{
    const double flags[] = {workload->reserved, workload->admitted, workload->finished,
                            workload->placed, workload->has_decision};
    uint64_t digest = digest_numbers(workload->object.digest, flags, COUNT_OF(flags));
    for (size_t i = 0; i < workload->check_count; i++)
        digest =
            digest_number(digest_text(digest, workload->checks[i].name), workload->checks[i].state);
    return digest_text(digest, workload->flavors);
}

struct kueue_workload *kueue_workload_decode(const json_t *json)
{
    struct kueue_workload *workload =
        object_new(sizeof *workload, KIND_WORKLOAD, json, workload_clear);
    const json_t *owner = object_controller(json), *entry;
    workload->job_uid = owner ? mem_string(json_text_or_empty(owner, "uid")) : NULL;
    workload->finished = holds(json, "Finished") || workload->object.deleted_s;
    workload->reserved =
        holds(json, "QuotaReserved") && !holds(json, "Evicted") && !workload->finished;
    workload->admitted = holds(json, "Admitted");
    read_pod_sets(workload, json);
    size_t index;
    json_array_foreach (workload->finished ? NULL : json_at(json, "status.admissionChecks"), index,
                        entry)
        *MEM_PUSH(workload->checks, workload->check_count) = read_check(entry);
    if (workload->check_count && owner)
        workload->job_reference = json_to_text(owner);
    if (workload->check_count && workload->reserved) {
        workload->flavors = flavors_text(json);
        workload->split = is_split(json);
    }
    workload->object.digest = digest_of(workload);
    return workload;
}

struct admission_check *admission_check_decode(const json_t *json)
{
    struct admission_check *check = object_new(sizeof *check, KIND_ADMISSION_CHECK, json, NULL);
    const json_t *active = object_condition(json, "Active");
    check->ours = text_equal(json_text_at(json, "spec.controllerName"), CHECK_CONTROLLER);
    check->generation = json_int_at(json, "metadata.generation", 0);
    check->answered = active && json_int_at(active, "observedGeneration", 0) == check->generation;
    check->active = object_condition_is(active, "True");
    check->object.digest = digest_number(0, check->ours + 2 * check->answered + 4 * check->active);
    return check;
}

bool kueue_workload_matters(const struct kueue_workload *workload)
{
    return workload && (workload->names_andreas || (workload->check_count && workload->reserved));
}

bool kueue_is_named(const json_t *object)
{
    const json_t *labels = json_at(object, "metadata.labels");
    return json_text_of(labels, "kueue.x-k8s.io/queue-name") ||
           text_equal(json_text_of(labels, "kueue.x-k8s.io/managed"), "true");
}

bool kueue_has_admitted(const json_t *pod)
{
    return json_text_of(json_at(pod, "metadata.labels"), "kueue.x-k8s.io/podset");
}
