#include "sweep_write.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/cache/watch.h"
#include "sender.h"

enum {
    MAX_CALLS = 200 /* with the starts and stops */
};

/* A pod that has not been deleted in this time goes on, and its sweep is unstoppable for as long.
 */
static const double patience_s = 30;
/* The Job controller also takes its finalizer off a pod, just before it deletes it. */
static const double untracked_patience_s = 10;

/* Its controller would choose for itself which pod to end, so it never goes below those that stay,
 * or that the controller may think do. */
int sweep_write_parallelism(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct job_status *status = &managed->status;
    if (!job->sweep || !status->released || !status->attempt || job->suspended ||
        (job->completions < 0 && managed_job_succeeded(managed)))
        return 0;
    int left = managed_job_pods_left(managed), most = MIN(job_declared_pods(job), left);
    int lanes = MIN(MAX((int)status->nodes.count, managed->pods.staying), most);
    int now = MIN(job_parallelism(job), left);
    if (lanes == now || (lanes < now && managed->pods.succeeded > job->succeeded_pods))
        return 0;
    return lanes == most ? job_declared_pods(job) : lanes;
}

bool sweep_write_is_due(const struct managed_job *managed)
{
    return managed->sweep.narrowed || sweep_write_parallelism(managed);
}

/* Takes the body. */
static bool send_to_pod(struct cycle *cycle, const struct object *pod, bool deletes, json_t *body)
{
    struct write_request request = {write_target_of(pod), WRITE_STOP,
                                    deletes ? sender_delete : kube_patch_strategic,
                                    watch_ref(KIND_POD, pod), body};
    json_t *reply = NULL;
    bool sent = sender_may_send(cycle, request.target, WRITE_STOP) &&
                sender_send(cycle, &request, &reply, &(struct error){0}) == STATUS_OK;
    if (reply)
        object_drop(cache_learn(cycle->options->cache, KIND_POD, reply));
    json_decref(reply);
    json_decref(body);
    return sent;
}

/* Without its finalizer, the pod's end counts as no failure. The version guards one that has just
 * succeeded, which is to be counted. */
static void stop_pod(struct cycle *cycle, const struct pod *pod)
{
    const struct object *object = &pod->object;
    if (!pod->spec->tracked ||
        send_to_pod(
            cycle, object, false,
            object_guard(json_pack("{s{s[s]}}", "metadata", "$deleteFromPrimitiveList/finalizers",
                                   JOB_TRACKING_FINALIZER),
                         object->version)))
        send_to_pod(cycle, object, true, json_string(object->uid));
}

/* A stop that was given up, or whose leader died, may have got as far as the finalizer. Without
 * that, the pod's success would not count, and its trial would be run again. */
static void track_again(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    double since_s = managed->sweep.untracked_s ? managed->sweep.untracked_s : cycle->now_s;
    managed->sweep.untracked_s = 0;
    if (!job->sweep || job->suspended || job->object.deleted_s || job_has_ended(job) ||
        managed->gone)
        return;
    for (size_t i = 0; i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        if (pod->spec->tracked || !managed_job_keeps(managed, pod))
            continue;
        managed->sweep.untracked_s = since_s;
        if (cycle_due(cycle, since_s + untracked_patience_s) && cycle_may_call(cycle, MAX_CALLS))
            send_to_pod(cycle, &pod->object, false,
                        object_guard(json_pack("{s{s[s]}}", "metadata", "finalizers",
                                               JOB_TRACKING_FINALIZER),
                                     pod->object.version));
    }
}

void sweep_write_stops(struct cycle *cycle, struct managed_job *managed)
{
    struct map *stopping = &managed->sweep.stopping, left = {0};
    for (size_t i = 0; stopping->head && i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const double *since_s = pod->object.deleted_s ? NULL : map_get(stopping, pod->object.uid);
        if (since_s && cycle_due(cycle, *since_s + patience_s)) { /* it gets its lane back */
            managed->sweep.stop_after_s = cycle->now_s + patience_s;
            cycle_due(cycle, cycle->now_s + 1e-3);
        } else if (since_s) {
            map_put(&left, pod->object.uid, map_remove(stopping, pod->object.uid));
            if (cycle_may_call(cycle, MAX_CALLS))
                stop_pod(cycle, pod);
        }
    }
    map_clear(stopping, free);
    *stopping = left;
    track_again(cycle, managed);
}
