#include "unplanned_writes.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/cache/watch.h"
#include "sender.h"

/* Whether the pod's owner is known, or is for certain not andreas's: its watch may only be late. */
static bool knows_owner(struct cycle *cycle, const struct pod *pod)
{
    struct object *job = cache_find(cycle->options->cache, KIND_JOB, pod->job_uid);
    bool known = job || !pod->job_name;
    if (!known) {
        struct kube_ref ref = watch_ref(KIND_JOB, &pod->object);
        ref.name = pod->job_name;
        json_t *json = NULL;
        struct error err;
        if (kube_get(cycle->options->urgent_api, &ref, &json, &err) == STATUS_OK)
            job = cache_learn(cycle->options->cache, KIND_JOB, json);
        known = json && !job;
        json_decref(json);
        cycle->calls++;
    }
    object_drop(job);
    return known;
}

static void patch_and_learn(struct cycle *cycle, enum object_kind kind,
                            const struct write_request *request)
{
    json_t *reply;
    sender_send(cycle, request, &reply, &(struct error){0});
    if (reply)
        object_drop(cache_learn(cycle->options->cache, kind, reply));
    json_decref(reply);
}

void unplanned_writes_excuse(struct cycle *cycle, const struct object *pod)
{
    if (!sender_may_send(cycle, write_target_of(pod), WRITE_STOP))
        return;
    json_t *patch = json_pack("{s{ss s[s]}}", "metadata", "uid", pod->uid,
                              "$deleteFromPrimitiveList/finalizers", JOB_TRACKING_FINALIZER);
    patch_and_learn(cycle, KIND_POD,
                    &(struct write_request){write_target_of(pod), WRITE_STOP, kube_patch_strategic,
                                            watch_ref(KIND_POD, pod), patch});
    json_decref(patch);
}

void unplanned_writes_let_pass(struct cycle *cycle, const struct object *pod)
{
    if (!sender_may_send(cycle, write_target_of(pod), WRITE_START) ||
        !knows_owner(cycle, (const struct pod *)pod))
        return;
    struct job *job = job_of(pod, NULL, NULL);
    char *decision =
        decision_write(&(struct decision){.pass = true}, &cycle->view.decoder.key, pod->uid);
    struct job_writes writes = {0};
    job->kind->run(job, &(struct job_start){.decision = decision}, &writes);
    patch_and_learn(cycle, KIND_POD,
                    &(struct write_request){write_target_of(pod), WRITE_START, kube_patch,
                                            watch_job_ref(job),
                                            object_guard(writes.patch, pod->version)});
    job_writes_clear(&writes);
    free(decision);
    object_drop(job);
}

void unplanned_writes_let_go(struct cycle *cycle, const struct object *object)
{
    struct job *job = job_of(object, NULL, NULL);
    bool resumes = job->kind->suspend_at && job->queued;
    if (sender_may_send(cycle, write_target_of(object), WRITE_START)) {
        json_t *patch = json_object();
        json_put(patch, "metadata.annotations", STATUS_ANNOTATION, json_null());
        if (resumes) {
            json_put(patch, "metadata.annotations", QUEUED_ANNOTATION, json_null());
            json_put(patch, job->kind->suspend_at, "suspend", json_false());
        }
        patch_and_learn(cycle, object->kind,
                        &(struct write_request){write_target_of(object), WRITE_START, kube_patch,
                                                watch_job_ref(job),
                                                object_guard(patch, object->version)});
        json_decref(patch);
    }
    object_drop(job);
}
