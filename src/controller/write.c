/* Every write to a job carries its status at the next revision, and is guarded by the version of
 * the object that the status was made for. The reply comes back through the cache, as the word of
 * any other writer would. */
#include "write.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/assume.h"
#include "andreas/cache/watch.h"
#include "announce.h"
#include "assumed_gpus.h"
#include "configs.h"
#include "jobs_sync.h"
#include "room.h"
#include "sender.h"
#include "sweep_write.h"
#include "train_jobs.h"
#include "unplanned_writes.h"

enum {
    /* More wait for the next cycle, so that no write rests on an old view. */
    MAX_ACTIONS = 100,
    MAX_STATUS_WRITES = 50,
    MIN_STATUS_WRITES = 5,
    /* A cycle takes longer the more jobs there are, so it then writes more. */
    JOBS_PER_STATUS_WRITE = 20,
    /* Then an ended job says so, though the ledger does not have it yet. */
    MAX_BOOKING_WAIT_S = 30,
};

static bool may_write(struct cycle *cycle, const struct managed_job *managed,
                      enum write_purpose purpose)
{
    return !managed->gone && !managed->left_alone &&
           sender_may_send(cycle, write_target_of(&managed->job->object), purpose);
}

/* Those that have failed go last, with what is left of a stage's calls. */
static bool has_failed(const struct cycle *cycle, const struct managed_job *managed)
{
    return write_record_is_failing(
        write_records_find(&cycle->controller->writes, managed->job->object.uid));
}

static bool send_patch(struct cycle *cycle, struct managed_job *managed, enum write_purpose purpose,
                       const char *subresource, json_t *patch)
{
    const struct object *object = &managed->job->object;
    struct write_request request = {write_target_of(object), purpose, kube_patch,
                                    watch_job_ref(managed->job),
                                    object_guard(patch, object->version)};
    request.ref.subresource = subresource;
    json_t *reply;
    enum status status = sender_send(cycle, &request, &reply, &(struct error){0});
    if (reply)
        jobs_sync_reply(cycle, managed, reply);
    json_decref(reply);
    return status == STATUS_OK;
}

/* Finds out what became of its last status. One that timed out may yet turn up. */
static void confirm(struct cycle *cycle, struct managed_job *managed)
{
    struct unconfirmed_write *write = &managed->unconfirmed;
    struct write_records *records = &cycle->controller->writes;
    const struct object *object = &managed->job->object;
    const struct job_status *stored = managed->job->status;
    if (stored && stored->revision == write->revision && stored->writer == cycle->options->writer) {
        managed->written = true;
        managed->written_s = cycle->now_s;
        announce_written(cycle, managed, write->announcements, stored, write->before->status);
    } else if (write_records_find(records, object->uid)) {
        write->failed |= !sender_awaits(cycle, object->uid);
        managed->edited |= write->failed;
        return;
    } else if (!write->failed && !managed->gone && managed->status.revision < write->revision) {
        managed->edited = true;
        write_record_undone(
            write_records_open(records, write_target_of(object), write->purpose, cycle->now_s),
            cycle->now_s);
        cycle_due(cycle, cycle->now_s + 1e-3);
    }
    object_drop(write->before);
    write->before = NULL;
}

static bool must_suspend(const struct managed_job *managed)
{
    return managed->job->kind->suspend && !managed->job->suspended && !managed->status.released &&
           !managed->left_alone && !job_state_is_final(managed->status.state);
}

/* Adds the next revision of `status`, and returns its number. */
static int put_status(const struct cycle *cycle, const struct managed_job *managed,
                      struct job_status status, struct job_writes *writes)
{
    status.revision++;
    status.writer = cycle->options->writer;
    char *text = job_status_write(&status, &cycle->view.decoder, managed->job->object.uid);
    job_writes_put(writes, "metadata.annotations", STATUS_ANNOTATION, json_string(text));
    free(text);
    return status.revision;
}

/* Sends what the job's kind wants written, with its status. False if that has failed already. */
static bool send_status(struct cycle *cycle, struct managed_job *managed,
                        enum write_purpose purpose, struct job_status status,
                        struct job_writes *writes)
{
    status.revision = put_status(cycle, managed, status, writes);
    if (writes->status_patch &&
        !send_patch(cycle, managed, purpose, "status", writes->status_patch))
        return false;
    object_drop(managed->unconfirmed.before);
    managed->unconfirmed =
        (struct unconfirmed_write){object_keep(managed->job), purpose, status.revision,
                                   .announcements = managed->announcement_count};
    managed->edited = false;
    send_patch(cycle, managed, purpose, NULL, writes->patch);
    confirm(cycle, managed);
    return managed->status.revision == status.revision ||
           sender_awaits(cycle, managed->job->object.uid);
}

static void remove_object(struct cycle *cycle, struct managed_job *managed)
{
    const struct object *object = &managed->job->object;
    if (!cycle_due(cycle, managed->removed_s + 1)) /* the watch has yet to show it */
        return;
    json_t *uid = json_string(object->uid), *reply;
    struct write_request request = {write_target_of(object), WRITE_STOP, sender_delete,
                                    watch_job_ref(managed->job), uid};
    if (sender_send(cycle, &request, &reply, &(struct error){0}) == STATUS_OK ||
        sender_awaits(cycle, object->uid))
        announce_now(cycle, managed, true, "RolledBack",
                     "Deleted, because the rest of its gang could not be bound in time");
    json_decref(reply);
    json_decref(uid);
    managed->removed_s = cycle->now_s;
    cycle_due(cycle, cycle->now_s + 1);
}

static void announce_expiry(const struct cycle *cycle, struct managed_job *managed)
{
    double limit_s = job_time_limit_s(managed->job);
    if (limit_s == managed->job->active_deadline_s)
        managed_job_announce(managed, true, "ActiveDeadline",
                             "Its runs together have used up activeDeadlineSeconds (%.0f)",
                             limit_s);
    else
        managed_job_announce(managed, true, "TimeLimit",
                             "It has used up its " ANNOTATION_PREFIX "time-limit (%s)",
                             timefmt_duration(limit_s * cycle->config->speedup).text);
}

static void send_state(struct cycle *cycle, struct managed_job *managed, enum write_purpose purpose)
{
    const struct job *job = managed->job;
    struct job_writes writes = {0};
    if (must_suspend(managed))
        job->kind->suspend(job, &writes);
    if (managed->expired)
        job->kind->expire(job, &writes);
    if (managed->expired && !managed->announcement_count)
        announce_expiry(cycle, managed);
    struct job_status status = managed->status; /* in force only once it is written */
    int pods = sweep_write_parallelism(managed);
    if (pods) {
        job->kind->resize(job, pods, &writes);
        status.declared_pods = job_declared_pods(job);
        status.chosen_pods = pods;
    }
    send_status(cycle, managed, purpose, status, &writes);
    job_writes_clear(&writes);
}

char *write_decision(const struct cycle *cycle, const struct managed_job *managed, int attempt)
{
    const struct job_status *status = &managed->status;
    const struct config_pool *pool = assumed_gpus_pool(cycle, managed);
    bool gang = managed->job->gang;
    struct decision decision = {
        .attempt = attempt,
        .issued_s = cycle->now_s,
        .gpus = status->plan.gpus,
        .pods = status->plan.pods + (gang ? managed->job->succeeded_pods : 0) -
                (managed->group ? managed->group->succeeded : 0),
        .gang = gang && !managed->job->binds_alone,
        .via_kueue = managed->job->kueues,
        .pod_sets = status->pod_sets,
        .nodes = status->nodes,
        .finish_s = status->plan.finish_s,
        .cost = status->plan.cost,
        .late_cost = status->plan.late_cost,
    };
    TEXT_SET(decision.gpu_type, status->plan.gpu_type);
    TEXT_SET(decision.pool, pool ? pool->name : NULL);
    if (managed->job->roles) {
        TEXT_SET(decision.job, managed->job->object.uid);
        TEXT_SET(decision.namespace, managed->job->object.namespace);
        decision.room = managed->room;
    }
    struct run_config config;
    struct predicted_run run;
    if (configs_current(cycle, managed, &config, &run) && run.grid[0])
        snprintf(decision.grid, sizeof decision.grid, "%dx%dx%d", run.grid[0], run.grid[1],
                 run.grid[2]);
    return decision_write(&decision, &cycle->view.decoder.key, managed->job->object.uid);
}

static bool admit(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct config_pool *pool = assumed_gpus_pool(cycle, managed);
    struct job_status status = managed->status; /* in force only once it is written */
    lifecycle_apply(&status, EVENT_ADMITTED, cycle->now_s);
    status.failed_pods = job->failed_pods;
    char *decision = write_decision(cycle, managed, status.attempt);
    struct job_start start = {.decision = decision,
                              .node_selector = pool ? pool->node_selector : NULL};
    if (job->kind->makes_pods && status.plan.pods != job_pods_wanted(job, job->succeeded_pods)) {
        status.declared_pods = job_declared_pods(job);
        status.chosen_pods = start.pods = status.plan.pods;
    }
    struct job_writes writes = {0};
    job->kind->run(job, &start, &writes);
    bool sent = send_status(cycle, managed, WRITE_START, status, &writes);
    if (sent)
        cycle_due(cycle, cycle->now_s + cycle->config->jobs.start_timeout_s / 100);
    job_writes_clear(&writes);
    free(decision);
    return sent;
}

static void test_start(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    struct write_request request = {write_target_of(&job->object), WRITE_TEST, kube_patch_dry_run,
                                    .ref = watch_job_ref(job)};
    request.target.key = managed->writes.start_test;
    if (managed->gone || managed->writes.blocked || !job->runnable ||
        job_state_is_final(managed->status.state) || !cycle_due(cycle, managed->status.retry_s) ||
        !sender_may_send(cycle, request.target, WRITE_TEST) ||
        !cycle_may_call(cycle, MAX_STATUS_WRITES))
        return;
    char *decision =
        decision_write(&(struct decision){.pass = true}, &cycle->view.decoder.key, job->object.uid);
    struct job_writes writes = {0};
    job->kind->run(job, &(struct job_start){.decision = decision}, &writes);
    put_status(cycle, managed, managed->status, &writes);
    request.ref.subresource = writes.status_patch ? "status" : NULL;
    request.body = writes.status_patch ? writes.status_patch : writes.patch;
    json_t *reply;
    if (sender_send(cycle, &request, &reply, &(struct error){0}) == STATUS_OK)
        cycle_due(cycle, cycle->now_s + 1e-3);
    json_decref(reply);
    job_writes_clear(&writes);
    free(decision);
}

static bool is_ready(struct cycle *cycle, const struct managed_job *managed)
{
    const struct job *job = managed->job;
    return lifecycle_allows(&managed->status, EVENT_ADMITTED) && job->runnable &&
           !(job->kind->makes_pods && (managed->pods.unbound || managed->pods.gpuless_unbound)) &&
           may_write(cycle, managed, WRITE_START);
}

static void admit_if_free(struct cycle *cycle, struct managed_job *const *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_ready(cycle, members[i]) ||
            (members[i]->job->roles && !room_take(cycle, members[i])))
            return;
    for (size_t i = 0; i < count; i++)
        if (!assumed_gpus_take(cycle, members[i]))
            return;
    for (size_t i = 0; i < count; i++)
        if (!may_write(cycle, members[i], WRITE_START) || !admit(cycle, members[i]))
            return;
}

static bool is_withdrawn(const struct managed_job *managed)
{
    const struct job_status *stored = managed->job->status;
    return stored && stored->released && !managed->status.released &&
           !job_state_is_final(managed->status.state);
}

/* A pod that was bound while the stop is on its way would only be killed. */
static void refuse_withdrawn(const struct cycle *cycle)
{
    struct map attempts = {0};
    for (size_t i = 0; i < cycle->job_count; i++) {
        const struct job *job = cycle->jobs[i]->job;
        if (is_withdrawn(cycle->jobs[i]))
            map_put(&attempts, job->object.uid, mem_copy(&job->status->attempt, 1, sizeof(int)));
    }
    cache_set_withdrawn(cycle->options->cache, attempts);
}

static void write_stops(struct cycle *cycle, bool retries)
{
    for (size_t i = 0; i < cycle->job_count && cycle_may_call(cycle, MAX_ACTIONS); i++) {
        struct managed_job *managed = cycle->jobs[i];
        if (!(managed->doomed || is_withdrawn(managed) || must_suspend(managed) ||
              managed->expired || sweep_write_is_due(managed)) ||
            has_failed(cycle, managed) != retries || !may_write(cycle, managed, WRITE_STOP))
            continue;
        if (managed->doomed)
            remove_object(cycle, managed);
        else
            send_state(cycle, managed, WRITE_STOP);
    }
}

static void write_starts(struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->job_count && cycle_may_call(cycle, MAX_ACTIONS); i++) {
        const struct group *group = cycle->jobs[i]->group;
        if (!group)
            admit_if_free(cycle, &cycle->jobs[i], 1);
        else if (group->waiting_count && group->waiting[0] == cycle->jobs[i])
            admit_if_free(cycle, group->waiting, group->waiting_count);
    }
}

void write_actions(struct cycle *cycle)
{
    if (cycle->options->dry_run)
        return;
    for (size_t i = 0; i < cycle->job_count; i++)
        if (cycle->jobs[i]->unconfirmed.before)
            confirm(cycle, cycle->jobs[i]);
    refuse_withdrawn(cycle);
    /* Before the stops, each of which has the Job controller count at once. */
    for (size_t i = 0; i < cycle->excused.count && cycle_may_call(cycle, MAX_ACTIONS); i++)
        unplanned_writes_excuse(cycle, cycle->excused.items[i]);
    train_jobs_fetch_missed(cycle);
    write_stops(cycle, false);
    for (size_t i = 0; i < cycle->job_count; i++)
        sweep_write_stops(cycle, cycle->jobs[i]);
    write_starts(cycle);
    for (size_t i = 0; i < cycle->gpuless.count && cycle_may_call(cycle, MAX_ACTIONS); i++)
        unplanned_writes_let_go(cycle, cycle->gpuless.items[i]);
    for (size_t i = 0; i < cycle->misgated.count && cycle_may_call(cycle, MAX_ACTIONS); i++)
        unplanned_writes_let_pass(cycle, cycle->misgated.items[i]);
    if (cycle->controller->writes.records.head)
        write_stops(cycle, true);
}

static bool status_is_due(struct cycle *cycle, const struct managed_job *managed)
{
    const struct job_status *status = &managed->status, *stored = managed->job->status;
    if (job_state_is_final(status->state))
        return managed->edited && (status->booked || managed->measuring ||
                                   cycle_due(cycle, managed->end_seen_s + MAX_BOOKING_WAIT_S));
    if (job_has_ended(managed->job)) /* its accounts are about to be closed */
        return false;
    if (has_failed(cycle, managed)) /* it is not planned until one succeeds */
        return true;
    if (status->revision && (!stored || stored->revision < status->revision))
        return true;
    /* A pod that the verbs placed has been told all there is to tell. */
    bool quiet = !managed->job->kind->makes_pods && status->released && !status->revision &&
                 !managed->announcement_count;
    return (managed->edited && !quiet && (*status->reason || managed->announcement_count)) ||
           (managed->meter.gpus &&
            cycle_due(cycle, managed->written_s + cycle->config->jobs.heartbeat_s));
}

/* `next` is the job whose turn it is. */
static void write_due_statuses(struct cycle *cycle, bool retries, size_t *next)
{
    int most = MAX(MAX_STATUS_WRITES, (int)(cycle->job_count / JOBS_PER_STATUS_WRITE));
    for (size_t turn = *next, end = turn + cycle->job_count; turn < end; turn++) {
        struct managed_job *managed = cycle->jobs[turn % cycle->job_count];
        if (!status_is_due(cycle, managed) || has_failed(cycle, managed) != retries ||
            !may_write(cycle, managed, WRITE_NOTE))
            continue;
        if (!cycle_may_call(cycle, cycle_is_pressed(cycle) ? MIN_STATUS_WRITES : most))
            return;
        send_state(cycle, managed, WRITE_NOTE);
        *next = (turn + 1) % cycle->job_count;
    }
}

static void log_statuses(struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        managed->gone |= managed->status.booked;
        if (!managed->edited)
            continue;
        announce_written(cycle, managed, managed->announcement_count, &managed->status, NULL);
        managed->edited = false;
        managed->written_s = cycle->now_s;
    }
}

void write_statuses(struct cycle *cycle)
{
    struct controller *controller = cycle->controller;
    if (cycle->options->dry_run) {
        log_statuses(cycle);
        return;
    }
    cycle->calls = 0;
    write_due_statuses(cycle, false, &controller->next_status);
    cycle->calls = 0;
    if (!controller->writes.records.head)
        return;
    write_due_statuses(cycle, true, &controller->next_retry);
    for (size_t turn = 0; turn < cycle->job_count; turn++) {
        struct managed_job *managed = cycle->jobs[(controller->cycles + turn) % cycle->job_count];
        if (managed->writes.start_test)
            test_start(cycle, managed);
    }
}
