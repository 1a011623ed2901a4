#include "admission_checks.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "job_write.h"
#include "kueue_jobs.h"
#include "sender.h"

enum {
    MAX_ANSWERS = 100,
    /* By which the watch of a job may lag that of its Workload. */
    UNKNOWN_JOB_S = 20,
};

/* Takes the patch. */
static void patch_status(struct cycle *cycle, const struct object *object,
                         enum write_purpose purpose, json_t *patch)
{
    struct write_request request = {write_target_of(object), purpose, kube_patch,
                                    watch_ref(object->kind, object),
                                    object_guard(patch, object->version)};
    request.ref.subresource = "status";
    json_t *reply = NULL;
    if (sender_may_send(cycle, request.target, purpose))
        sender_send(cycle, &request, &reply, &(struct error){0});
    if (reply)
        object_drop(cache_learn(cycle->options->cache, object->kind, reply));
    json_decref(reply);
    json_decref(patch);
}

/* Until this is true, Kueue admits nothing to a ClusterQueue that lists the check. */
static void activate(struct cycle *cycle, const struct admission_check *check)
{
    bool active = cycle->config->defer_to_kueue;
    if (!check->ours || (check->answered && check->active == active))
        return;
    patch_status(cycle, &check->object, WRITE_START,
                 json_pack("{s{s[{ss ss ss ss ss si}]}}", "status", "conditions", "type", "Active",
                           "status", active ? "True" : "False", "reason",
                           active ? "Active" : "Disabled", "message",
                           active ? "andreas chooses when each job starts, and on which GPUs"
                                  : "kueue.enabled is false in andreas's configuration",
                           "lastTransitionTime", timefmt_utc(cycle->now_s).text,
                           "observedGeneration", check->generation));
}

struct check_answer {
    enum check_state state;
    const char *message;
    const char *decision; /* or NULL */
};

static json_t *pod_set_updates(const struct kueue_workload *workload, const char *decision)
{
    json_t *updates = json_array(), *sets = json_loads(workload->flavors, 0, NULL), *flavors;
    const char *name;
    json_object_foreach (sets, name, flavors)
        json_array_append_new(updates, json_pack("{ss s{ss}}", "name", name, "annotations",
                                                 DECISION_ANNOTATION, decision));
    json_decref(sets);
    return updates;
}

/* A merge patch replaces the whole list, so it carries the other checks as they are. */
static void send_answer(struct cycle *cycle, const struct kueue_workload *workload,
                        const struct workload_check *check, struct check_answer answer)
{
    static const char *const states[] = {"Pending", "Ready", "Retry", "Rejected"};
    json_t *entries = json_array();
    for (size_t i = 0; i < workload->check_count; i++)
        json_array_append_new(entries, json_loads(workload->checks[i].text, 0, NULL));
    json_t *entry = json_array_get(entries, (size_t)(check - workload->checks));
    json_object_set_new(entry, "state", json_string(states[answer.state]));
    json_object_set_new(entry, "message", json_mended_string(answer.message));
    if (answer.state != check->state)
        json_object_set_new(entry, "lastTransitionTime",
                            json_string(timefmt_utc(cycle->now_s).text));
    json_object_del(entry, "podSetUpdates");
    if (answer.decision)
        json_object_set_new(entry, "podSetUpdates", pod_set_updates(workload, answer.decision));
    patch_status(cycle, &workload->object,
                 answer.state == CHECK_READY     ? WRITE_START
                 : answer.state == CHECK_PENDING ? WRITE_NOTE
                                                 : WRITE_STOP,
                 json_pack("{s{so}}", "status", "admissionChecks", entries));
}

static void follow_status(struct cycle *cycle, const struct kueue_workload *workload,
                          const struct workload_check *check, const struct managed_job *managed)
{
    const struct job_status *stored = managed->job->status;
    if (!stored || stored->revision != managed->status.revision ||
        stored->released != managed->status.released || job_state_is_final(managed->status.state))
        return;
    const char *message = stored->message ? stored->message : "";
    if (check->state == CHECK_READY && !stored->released) {
        send_answer(cycle, workload, check,
                    (struct check_answer){CHECK_RETRY, "andreas has withdrawn this start", NULL});
    } else if (check->state == CHECK_PENDING && stored->released) {
        char *decision = job_write_decision(cycle, managed, stored->attempt, (struct names){0});
        send_answer(cycle, workload, check, (struct check_answer){CHECK_READY, message, decision});
        free(decision);
    } else if (check->state == CHECK_PENDING && !stored->nodes.count &&
               !text_equal(message, check->message)) {
        send_answer(cycle, workload, check, (struct check_answer){CHECK_PENDING, message, NULL});
    }
}

static bool is_of_known_kind(const struct kueue_workload *workload)
{
    json_t *owner = workload->job_reference ? json_loads(workload->job_reference, 0, NULL) : NULL;
    const struct job_kind *kind = owner ? job_kind_of(owner) : NULL;
    json_decref(owner);
    return kind && kind->makes_pods;
}

/* NULL if it is too early to tell. */
static const char *why_unplanned(struct cycle *cycle, const struct kueue_workload *workload,
                                 const struct workload_check *check)
{
    if (!workload->names_andreas)
        return "its pods name another scheduler";
    if (!is_of_known_kind(workload))
        return "it is no kind of job that andreas holds";
    if (check != kueue_jobs_check(cycle, workload))
        return "another check of andreas's stands for it";
    struct job *job = cache_find(cycle->options->cache, KIND_JOB, workload->job_uid);
    const char *why =
        job ? kueue_job_why_unplanned(job, &(struct kueue_standing){workload, check, NULL})
        : cycle_due(cycle, workload->object.created_s + UNKNOWN_JOB_S)
            ? "andreas cannot see its job"
            : NULL;
    object_drop(job);
    return why;
}

/* Such a job is only suspended, which Kueue would undo. */
static bool has_expired(const struct cycle *cycle, const struct kueue_workload *workload)
{
    struct job *job = cache_find(cycle->options->cache, KIND_JOB, workload->job_uid);
    bool expired = job && job->expired;
    object_drop(job);
    return expired;
}

static void answer_check(struct cycle *cycle, const struct kueue_workload *workload,
                         const struct workload_check *check)
{
    const struct managed_job *managed =
        workload->job_uid ? map_get(&cycle->controller->jobs, workload->job_uid) : NULL;
    if (check->state <= CHECK_READY &&
        (managed ? managed->job->expired : has_expired(cycle, workload))) {
        send_answer(cycle, workload, check,
                    (struct check_answer){CHECK_REJECTED, "It has used up its time limit", NULL});
        return;
    }
    if (managed && managed->job->kueues && managed->job->control == CONTROL_JOB &&
        map_get(&cycle->workloads, workload->job_uid) == workload &&
        check == kueue_jobs_check(cycle, workload)) {
        follow_status(cycle, workload, check, managed);
        return;
    }
    const char *why = check->state == CHECK_PENDING ? why_unplanned(cycle, workload, check) : NULL;
    if (!why)
        return;
    char *message = mem_printf("Not planned by andreas: %s", why);
    send_answer(cycle, workload, check, (struct check_answer){CHECK_READY, message, NULL});
    free(message);
}

void admission_checks_write(struct cycle *cycle)
{
    const struct objects *checks = &cycle->view.of[KIND_ADMISSION_CHECK];
    const struct objects *workloads = &cycle->view.of[KIND_WORKLOAD];
    cycle->calls = 0;
    for (size_t i = 0; i < checks->count; i++)
        activate(cycle, (const struct admission_check *)checks->items[i]);
    if (!checks->count || !cycle->config->defer_to_kueue)
        return;
    for (size_t i = 0; i < workloads->count && cycle_may_call(cycle, MAX_ANSWERS); i++) {
        const struct kueue_workload *workload = (const struct kueue_workload *)workloads->items[i];
        int calls = cycle->calls; /* a write outdates the version that the next would name */
        for (size_t c = 0; workload->reserved && c < workload->check_count && cycle->calls == calls;
             c++)
            if (kueue_jobs_answers(cycle, &workload->checks[c]))
                answer_check(cycle, workload, &workload->checks[c]);
    }
}
