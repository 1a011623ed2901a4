#include "hand_back.h"

#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "andreas/objects/kueue.h"
#include "andreas/objects/opt_in.h"
#include "gang_owner.h"

struct kube_ref release_ref_of(const struct release *release, const json_t *object)
{
    struct kube_ref ref = release->source.collection;
    ref.namespace = json_text_or_empty(object, "metadata.namespace");
    ref.name = json_text_or_empty(object, "metadata.name");
    return ref;
}

static void tell(struct release *release, const json_t *object, const char *outcome)
{
    struct kube_ref ref = release_ref_of(release, object);
    printf("%s %s/%s %s%s\n", release->source.noun, ref.namespace, ref.name, outcome,
           release->dry_run ? " (dry run)" : "");
    release->changed++;
}

static void leave(struct release *release, enum leftover_kind kind, const json_t *object)
{
    leftovers_add(&release->leftovers, kind, release->source.noun, object, NULL);
}

/* Replaces *object with the reply. Fails with CONFLICT if it has changed since it was read. */
static enum status patch_unchanged(const struct release *release, const char *subresource,
                                   json_t **object, json_t *patch, struct error *err)
{
    struct kube_ref ref = release_ref_of(release, *object);
    ref.subresource = subresource;
    json_put(patch, "metadata", "resourceVersion",
             json_string(json_text_or_empty(*object, "metadata.resourceVersion")));
    json_t *reply = NULL;
    enum status status = (release->dry_run ? kube_patch_dry_run : kube_patch)(release->api, &ref,
                                                                              patch, &reply, err);
    if (status == STATUS_OK) {
        json_decref(*object);
        *object = reply;
    }
    return status;
}

static bool names_andreas(const json_t *template)
{
    return text_equal(json_text_at(template, "spec.schedulerName"), SCHEDULER_NAME);
}

/* Whether a template may be edited is for the API server and the operator's webhook to say. */
static enum status try_to_move(struct release *release, json_t **object, bool *stays,
                               struct error *err)
{
    json_t *edited = json_deep_copy(*object), *templates = release->source.kind->templates(edited);
    size_t index;
    json_t *template;
    *stays = false;
    json_array_foreach (templates, index, template)
        if (names_andreas(template)) {
            json_put(template, "spec", "schedulerName", json_string(DEFAULT_SCHEDULER_NAME));
            *stays = true;
        }
    json_t *patch = json_pack("{sO}", "spec", json_at(edited, "spec"));
    const json_t *owner = object_controller(*object); /* which would undo the edit */
    enum status status =
        *stays && !owner ? patch_unchanged(release, NULL, object, patch, err) : STATUS_REJECTED;
    if (status == STATUS_OK) {
        *stays = false;
        map_put(&release->moved, json_text_or_empty(*object, "metadata.uid"), release);
        tell(release, *object, "now names the default scheduler");
    }
    json_decref(patch);
    json_decref(templates);
    json_decref(edited);
    return status == STATUS_REJECTED ? STATUS_OK : status;
}

/* Sends what `restore` asks for, and `writes` besides. Clears those. */
static enum status restore(struct release *release, json_t **object, bool on_hold,
                           struct job_writes *writes, const char *outcome, struct error *err)
{
    release->source.kind->restore(*object, on_hold, writes);
    if (!writes->patch)
        return STATUS_OK;
    /* The status would go on promising a plan that nobody follows. */
    job_writes_put(writes, ANNOTATIONS, STATUS_ANNOTATION, json_null());
    enum status status = STATUS_OK;
    if (writes->status_patch && !release->dry_run)
        status = patch_unchanged(release, "status", object, writes->status_patch, err);
    if (status == STATUS_OK && !release->dry_run)
        status = patch_unchanged(release, NULL, object, writes->patch, err);
    if (status == STATUS_OK && !release->dry_run &&
        json_text_of(json_at(*object, ANNOTATIONS), STATUS_ANNOTATION))
        status = error_set(err, STATUS_REJECTED, "andreas still holds it; uninstall andreas first");
    if (status == STATUS_OK)
        tell(release, *object, outcome);
    job_writes_clear(writes);
    return status;
}

enum status hand_back_job(struct release *release, const json_t *listed, struct error *err)
{
    const struct job_kind *kind = release->source.kind;
    struct job *job = kind->decode(listed, &release->decoder);
    bool ended = job && job_has_ended(job);
    bool waits = job_is_suspended(kind, listed) || (job && job->control == CONTROL_PODS);
    bool more_to_come =
        job_is_suspended(kind, listed) ||
        (job && job->sweep && job->succeeded_pods + job_parallelism(job) < job->completions);
    bool kueues = release->has_kueue && kueue_is_named(listed); /* so Kueue alone resumes it */
    bool on_hold = !kueues && job_is_on_hold(kind, listed), stays = false;
    bool concerned = job || json_text_of(json_at(listed, ANNOTATIONS), QUEUED_ANNOTATION);
    object_drop(job);
    if (ended || !concerned)
        return STATUS_OK;
    json_t *object = json_deep_copy(listed);
    struct job_writes writes = {0};
    enum status status = try_to_move(release, &object, &stays, err);
    /* A later install must not take for its own a job that another scheduler has started. */
    if (status == STATUS_OK && opt_in_is_set(object) && !(on_hold && waits))
        job_writes_put(&writes, ANNOTATIONS, OPTED_IN_ANNOTATION, json_null());
    if (kueues && json_text_of(json_at(object, ANNOTATIONS), QUEUED_ANNOTATION))
        job_writes_put(&writes, ANNOTATIONS, QUEUED_ANNOTATION, json_null());
    const char *outcome = stays || (on_hold && waits) ? "released"
                          : kueues ? "released to Kueue and the default scheduler"
                                   : "released to the default scheduler";
    if (status == STATUS_OK)
        status = restore(release, &object, on_hold || kueues, &writes, outcome, err);
    job_writes_clear(&writes);
    if (on_hold && waits)
        leave(release, LEFT_ON_HOLD, listed);
    else if (status == STATUS_OK && stays)
        leave(release, more_to_come ? LEFT_STRANDED : LEFT_RUNNING, listed);
    json_decref(object);
    return status;
}

/* Other controllers, such as a workflow's, take a deleted pod for a failure. */
static bool is_made_again(const struct release *release, const json_t *pod)
{
    const json_t *owner = object_controller(pod);
    const char *kind = json_text_at(owner, "kind");
    return map_get(&release->moved, json_text_or_empty(owner, "uid")) ||
           (opt_in_label_is(pod, "true") &&
            (job_kind_of(owner) || text_equal(kind, "ReplicaSet") ||
             text_equal(kind, "StatefulSet") || text_equal(kind, "RayCluster") ||
             text_equal(kind, "MPIJob")));
}

/* Without the Job controller's finalizer, the pod's end counts as no failure. */
static enum status delete_pending(struct release *release, const json_t *pod, struct error *err)
{
    struct kube_ref ref = release_ref_of(release, pod);
    enum status status = STATUS_OK;
    json_t *patch = json_pack("{s{s[s] sO}}", "metadata", "$deleteFromPrimitiveList/finalizers",
                              JOB_TRACKING_FINALIZER, "resourceVersion",
                              json_at(pod, "metadata.resourceVersion"));
    if (pod_mishap_is_tracked(pod) && !release->dry_run)
        status = kube_patch_strategic(release->api, &ref, patch, NULL, err);
    json_decref(patch);
    if (status == STATUS_OK && !release->dry_run)
        status = kube_delete(release->api, &ref, json_text_or_empty(pod, "metadata.uid"), err);
    if (status == STATUS_OK)
        tell(release, pod, "had not started, and is made again for the default scheduler");
    return status;
}

static bool is_pod_on_hold(const struct release *release, const json_t *pod)
{
    json_t *gang = gang_owner_get(release->api, pod);
    const char *hold = gang_owner_term(gang, ANNOTATION_PREFIX "hold");
    bool held = hold ? job_annotations_say_hold(hold) : job_is_on_hold(release->source.kind, pod);
    json_decref(gang);
    return held ||
           leftovers_hold(&release->leftovers, json_text_or_empty(object_controller(pod), "uid"));
}

enum status hand_back_pod(struct release *release, const json_t *pod, struct error *err)
{
    if (json_at(pod, "metadata.deletionTimestamp") || json_at(pod, "spec.nodeName") ||
        !text_equal(json_text_at(pod, "status.phase"), "Pending"))
        return STATUS_OK;
    if (pod_has_gate(pod) && is_pod_on_hold(release, pod)) {
        leave(release, LEFT_ON_HOLD, pod);
        return STATUS_OK;
    }
    if (is_made_again(release, pod))
        return delete_pending(release, pod, err);
    json_t *object = json_deep_copy(pod);
    enum status status = restore(release, &object, false, &(struct job_writes){0}, "released", err);
    json_decref(object);
    if (status == STATUS_OK)
        leave(release, LEFT_POD, pod);
    return status;
}

enum status hand_back_cron_job(struct release *release, const json_t *listed, struct error *err)
{
    if (!names_andreas(json_at(listed, "spec.jobTemplate.spec.template")))
        return STATUS_OK;
    json_t *object = json_deep_copy(listed), *patch = json_object();
    json_put(patch, "spec.jobTemplate.spec.template.spec", "schedulerName", json_null());
    enum status status = patch_unchanged(release, NULL, &object, patch, err);
    if (status == STATUS_OK)
        tell(release, object, "now names the default scheduler");
    json_decref(patch);
    json_decref(object);
    return status;
}

/* An edit would restart the pods that run, so that is left to their owner. */
enum status hand_back_controller(struct release *release, const json_t *object, struct error *err)
{
    (void)err;
    bool owned = object_controller(object);
    if (!names_andreas(json_at(object, "spec.template")) ||
        (owned && !json_int_at(object, "spec.replicas", 1))) /* a Deployment's earlier version */
        return STATUS_OK;
    if (owned) { /* its owner would undo an edit */
        leave(release, LEFT_STRANDED, object);
        return STATUS_OK;
    }
    struct kube_ref ref = release_ref_of(release, object);
    char *command = mem_printf("kubectl -n %s patch %s %s -p "
                               "'{\"spec\":{\"template\":{\"spec\":{\"schedulerName\":null}}}}'",
                               ref.namespace, release->source.noun, ref.name);
    leftovers_add(&release->leftovers, LEFT_CONTROLLER, release->source.noun, object, command);
    free(command);
    return STATUS_OK;
}

enum status hand_back_check(struct release *release, const json_t *object, struct error *err)
{
    (void)err;
    if (text_equal(json_text_at(object, "spec.controllerName"), CHECK_CONTROLLER))
        names_add(&release->checks, json_text_or_empty(object, "metadata.name"));
    return STATUS_OK;
}

/* Kueue's settings are their administrator's to edit. */
enum status hand_back_queue(struct release *release, const json_t *object, struct error *err)
{
    (void)err;
    const json_t *checks = json_at(object, "spec.admissionChecksStrategy.admissionChecks");
    json_t *kept = json_array(), *check;
    size_t index;
    json_array_foreach (checks, index, check)
        if (!names_count(&release->checks, json_text_or_empty(check, "name")))
            json_array_append(kept, check);
    if (json_array_size(kept) < json_array_size(checks)) {
        json_t *patch =
            json_pack("{s{so?}}", "spec", "admissionChecksStrategy",
                      json_array_size(kept) ? json_pack("{sO}", "admissionChecks", kept) : NULL);
        char *text = json_to_text(patch);
        char *command = mem_printf("kubectl patch clusterqueue %s --type=merge -p '%s'",
                                   release_ref_of(release, object).name, text);
        leftovers_add(&release->leftovers, LEFT_QUEUE, release->source.noun, object, command);
        free(command);
        free(text);
        json_decref(patch);
    }
    json_decref(kept);
    return STATUS_OK;
}
