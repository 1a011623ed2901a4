#include "jobs_sync.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "groups.h"
#include "kueue_jobs.h"
#include "operator_pods.h"

static const double unknown_job_s = 20, watch_lag_s = 30;

/* Whoever wrote a status counts what it adds to the one before. The last part is counted earlier,
 * when the ledger takes it. */
static void count_status(struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    const char *namespace = managed->job->object.namespace;
    if (!managed->entered)
        stats_spend(cycle->options->stats, namespace, &managed->counted, &status->accounts);
    if (status->booked && !managed->counted_end)
        stats_finish(cycle->options->stats, namespace, status);
}

static void take_later_status(struct cycle *cycle, struct managed_job *managed)
{
    const struct job_status *stored = managed->job->status;
    if (!stored || stored->revision <= managed->status.revision)
        return;
    managed_job_take_status(managed, cycle->options->writer);
    if (stored->writer == cycle->options->writer)
        count_status(cycle, managed);
    else
        managed->written = false;
    managed->counted = stored->accounts;
    managed->counted_end = stored->booked;
    cycle->replan = true;
}

void jobs_sync_reply(struct cycle *cycle, struct managed_job *managed, const json_t *json)
{
    const struct object *known = &managed->job->object;
    struct object *object = cache_learn(cycle->options->cache, known->kind, json);
    if (object && text_equal(object->uid, known->uid)) {
        managed_job_set(managed, job_updated(managed->job, object));
        take_later_status(cycle, managed);
    }
    object_drop(object);
}

static struct managed_job *find(const struct cycle *cycle, const struct object *object)
{
    return map_get(&cycle->controller->jobs, object->uid);
}

/* Takes the reference to `job`. */
static struct managed_job *add(struct cycle *cycle, struct job *job)
{
    struct controller *controller = cycle->controller;
    struct managed_job *managed = find(cycle, &job->object);
    if (managed && managed->seen_cycle == controller->cycles) {
        object_drop(job);
        return managed;
    }
    if (managed) {
        managed_job_set(managed, job);
    } else {
        map_put(&controller->jobs, job->object.uid, managed = managed_job_new(job, cycle->now_s));
        cycle->replan = true;
    }
    managed->seen_cycle = controller->cycles;
    managed->created_s = job->submit_s ? job->submit_s : managed->first_seen_s;
    managed->group = NULL;
    managed->left_alone = false;
    free(managed->pods.bound);
    free(managed->pods.finished.items);
    managed->sweep.narrowed = false;
    managed->pods = (struct pod_counts){0};
    take_later_status(cycle, managed);
    return *MEM_PUSH(cycle->jobs, cycle->job_count) = managed;
}

/* What has ended is of interest only if andreas had a part in it. */
static bool is_managed(const struct cycle *cycle, const struct object *object, bool ended)
{
    const struct job_status *status = job_stored_status(object);
    return find(cycle, object) || (status ? !status->booked : !ended);
}

static void count_pod(struct pod_counts *pods, const struct pod *pod)
{
    bool staying = !pod->object.deleted_s;
    if (pod_has_ended(pod)) {
        pods->succeeded += pod->phase == POD_SUCCEEDED && staying;
        pods->ended_s = fmax(pods->ended_s, pod->ended_s);
        pods->ran_s = fmax(pods->ran_s, pod->ran_s);
    } else if (pod->node) {
        *MEM_PUSH(pods->bound, pods->bound_count) = pod;
        pods->staying += staying;
        pods->stalled = staying && pod->stalled ? pod->stalled : pods->stalled;
        pods->running += staying && pod->phase == POD_RUNNING;
    } else if (staying) {
        pods->unbound++;
        pods->unschedulable = pod->unschedulable ? pod->unschedulable : pods->unschedulable;
        pods->pinned = pod->unschedulable ? pod->spec->pin == PIN_ON : pods->pinned;
    }
}

/* It was held for claims that have turned out to need no GPUs of its own. */
static void let_go(struct cycle *cycle, const struct object *object, bool marked)
{
    if (find(cycle, object)) {
        managed_job_free(map_remove(&cycle->controller->jobs, object->uid));
        cycle->replan = true;
    }
    if (marked && !object->deleted_s)
        *MEM_PUSH(cycle->gpuless.items, cycle->gpuless.count) = object;
}

static void add_own_pod(struct cycle *cycle, const struct pod *pod, const struct job *owner)
{
    const struct pod_gang *gang = groups_gang_of(cycle, pod);
    struct group *group = groups_join(cycle, pod, owner, gang);
    if (gang && gang_owns_pods(gang) && !(owner && owner->roles)) /* a RayJob's terms come first */
        owner = &gang->job;
    if (!requests_gpus(&pod->requests) || !is_managed(cycle, &pod->object, pod_has_ended(pod)))
        return;
    const struct managed_job *known = find(cycle, &pod->object);
    struct managed_job *managed =
        add(cycle, job_of(&pod->object, owner, known ? known->job : NULL));
    managed->group = group;
    managed->role = groups_role_of(group, pod);
    if (group)
        group->newest_s = fmax(group->newest_s, managed->first_seen_s);
    count_pod(&managed->pods, pod);
}

static bool is_at_our_gate(const struct pod *pod)
{
    return pod->gated && !pod->other_gates && !pod->object.deleted_s;
}

static bool may_have_a_job(const struct cycle *cycle, const struct pod *pod)
{
    const struct membership *member = pod->spec->membership;
    if (member && member->kind == KIND_RAY_CLUSTER) {
        const struct pod_gang *gang = groups_gang_of(cycle, pod);
        return !gang || gang->of_job;
    }
    const struct job_kind *kind = pod->owner_kind ? job_kind_called(pod->owner_kind) : NULL;
    return kind && kind->custom;
}

/* Its job would start it with the others. The watch of that kind may only be behind, or a TrainJob
 * may yet get its runtime. `known` is the highest of its owners that is, or NULL. */
static bool awaits_its_job(struct cycle *cycle, const struct pod *pod, const struct job *known)
{
    return pod->gated && !pod->spec->status && (known ? known->part : may_have_a_job(cycle, pod)) &&
           !cycle_due(cycle, pod->object.created_s + unknown_job_s);
}

static void add_pod(struct cycle *cycle, const struct pod *pod, const struct map *jobs,
                    const struct pod_owners *owners)
{
    const struct job *whole = pod_owners_find(owners, pod);
    const char *uid = whole ? whole->object.uid : pod->job_uid;
    const struct job *job = uid ? map_get(jobs, uid) : NULL;
    if (!pod->spec)
        return;
    if (!requests_gpus(&pod->requests) && !pod_has_ended(pod))
        let_go(cycle, &pod->object, pod->spec->status);
    if (pod->job_uid && !job && !pod->spec->status) {
        /* Its owner may name another scheduler, with some policy changing only the pods. */
        if (is_at_our_gate(pod) && cycle_due(cycle, pod->object.created_s + unknown_job_s))
            *MEM_PUSH(cycle->misgated.items, cycle->misgated.count) = &pod->object;
        return;
    }
    if (awaits_its_job(cycle, pod, job))
        return;
    bool planned = !job || job->control != CONTROL_NONE;
    struct managed_job *owner = job ? find(cycle, &job->object) : NULL;
    if (owner && owner->seen_cycle == cycle->controller->cycles) {
        bool counts =
            job->roles ? operator_pods_count(owner, pod) : job->kind->pod_set_of(job, pod) >= 0;
        if (counts)
            count_pod(&owner->pods, pod);
        if ((job->sweep || (job->roles && counts)) && pod->phase == POD_SUCCEEDED && pod->node &&
            !pod->object.deleted_s)
            *MEM_PUSH(owner->pods.finished.items, owner->pods.finished.count) = &pod->object;
        /* A job that was adopted while it ran has no decision to give its later pods. */
        planned = !owner->status.released || owner->status.attempt > 0;
        planned &= !job->kueues || job->control == CONTROL_JOB;
    } else if (pod->spec->for_kueue) {
        planned = false;
    } else if (planned &&
               (!job || job->control == CONTROL_PODS || pod_owners_has_begun(owners, job))) {
        add_own_pod(cycle, pod, job);
    }
    if (is_at_our_gate(pod) && !(planned && requests_gpus(&pod->requests)))
        *MEM_PUSH(cycle->misgated.items, cycle->misgated.count) = &pod->object;
}

static void add_departed(struct cycle *cycle, const struct object *object)
{
    const struct managed_job *known = find(cycle, object);
    if (is_managed(cycle, object, true))
        add(cycle, known ? job_updated(known->job, object) : job_of(object, NULL, NULL))->gone =
            true;
    else if (cycle->options->cache)
        cache_settle(cycle->options->cache, object->uid);
}

/* Jobs whose objects have vanished are closed. Those that are no longer ours to plan, after a
 * change of label or configuration, are let go. */
static void add_missing(struct cycle *cycle, const struct map *jobs)
{
    MAP_FOREACH (entry, &cycle->controller->jobs) {
        struct managed_job *managed = map_value(entry);
        if (managed->seen_cycle == cycle->controller->cycles)
            continue;
        if (map_get(jobs, map_key(entry)))
            managed_job_free(map_remove(&cycle->controller->jobs, map_key(entry)));
        else
            add(cycle, object_keep(managed->job))->gone = true;
    }
}

/* Returns a reference to the job as this cycle sees it. */
static struct job *add_job(struct cycle *cycle, const struct job *cached,
                           const struct pod_owners *owners)
{
    const struct managed_job *known = find(cycle, &cached->object);
    struct job *job = kueue_jobs_wrap(cycle, cached, known ? known->job : NULL);
    job = job ? job : object_keep(cached);
    if (!requests_gpus(job_requests(job)) && !job_has_ended(job))
        let_go(cycle, &cached->object, job->status || (job->queued && job->suspended));
    /* A job that has a status stays andreas's care, whatever its labels become. */
    bool ours = job->control == CONTROL_JOB || (requests_gpus(job_requests(job)) && job->status);
    ours &= known || !pod_owners_has_begun(owners, job);
    if (ours && is_managed(cycle, &job->object, job_has_ended(job)))
        add(cycle, object_keep(job));
    return job;
}

void jobs_sync(struct cycle *cycle)
{
    const struct view *view = &cycle->view;
    struct map jobs = {0};
    struct pod_owners owners;
    pod_owners_init(&owners, cycle);
    kueue_jobs_index(cycle);
    for (size_t i = 0; i < view->of[KIND_JOB].count; i++) {
        struct job *job = add_job(cycle, (const struct job *)view->of[KIND_JOB].items[i], &owners);
        map_put(&jobs, job->object.uid, job);
    }
    for (size_t i = 0; i < view->of[KIND_POD].count; i++)
        add_pod(cycle, (const struct pod *)view->of[KIND_POD].items[i], &jobs, &owners);
    pod_owners_clear(&owners);
    groups_count_ended(cycle);
    for (size_t i = 0; i < view->departed.count; i++)
        add_departed(cycle, view->departed.items[i]);
    add_missing(cycle, &jobs);
    map_clear(&jobs, object_drop);
}

static void remember_deleted(struct cycle *cycle, const char *uid)
{
    double until_s = cycle->now_s + CACHE_TOMBSTONE_S + watch_lag_s;
    free(map_put(&cycle->controller->deleted, uid, mem_copy(&until_s, 1, sizeof until_s)));
}

void jobs_sync_retire(struct cycle *cycle)
{
    struct controller *controller = cycle->controller;
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        const char *uid = managed->job->object.uid;
        bool says_so = managed->job->status && managed->job->status->booked;
        if (!managed->status.booked || !(managed->gone || says_so))
            continue;
        if (!says_so)
            remember_deleted(cycle, uid);
        if (managed->gone && managed->entered_here) /* no write will have counted its end */
            count_status(cycle, managed);
        cache_settle(cycle->options->cache, uid);
        managed_job_free(map_remove(&controller->jobs, uid));
    }
    while (controller->deleted.head &&
           *(double *)map_value(controller->deleted.head) < cycle->now_s)
        free(map_remove(&controller->deleted, map_key(controller->deleted.head)));
}
