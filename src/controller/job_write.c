#include "job_write.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "andreas/objects/pin.h"
#include "announce.h"
#include "assumed_gpus.h"
#include "configs.h"
#include "jobs_sync.h"
#include "missed_defaults.h"
#include "sender.h"
#include "spare_nodes.h"
#include "sweep_write.h"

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

void job_write_confirm(struct cycle *cycle, struct managed_job *managed)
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

bool job_write_must_suspend(const struct managed_job *managed)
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
    missed_defaults_put(cycle, managed->job, writes);
    status.revision = put_status(cycle, managed, status, writes);
    if (writes->status_patch &&
        !send_patch(cycle, managed, purpose, "status", writes->status_patch))
        return false;
    object_drop(managed->unconfirmed.before);
    managed->unconfirmed =
        (struct unconfirmed_write){object_keep(managed->job), purpose, status.revision,
                                   .announcements = managed->announcement_count,
                                   .parallelism = sweep_write_parallelism(managed)};
    managed->edited = false;
    send_patch(cycle, managed, purpose, NULL, writes->patch);
    job_write_confirm(cycle, managed);
    return managed->status.revision == status.revision ||
           sender_awaits(cycle, managed->job->object.uid);
}

void job_write_remove(struct cycle *cycle, struct managed_job *managed)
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

void job_write_state(struct cycle *cycle, struct managed_job *managed, enum write_purpose purpose)
{
    const struct job *job = managed->job;
    struct job_writes writes = {0};
    if (job_write_must_suspend(managed))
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

char *job_write_decision(const struct cycle *cycle, const struct managed_job *managed, int attempt,
                         struct names spare)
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
        .spare = spare,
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

bool job_write_start(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct config_pool *pool = assumed_gpus_pool(cycle, managed);
    struct job_status status = managed->status; /* in force only once it is written */
    lifecycle_apply(&status, EVENT_ADMITTED, cycle->now_s);
    status.failed_pods = job->failed_pods;
    struct names spare = spare_nodes_find(cycle, managed);
    char *decision = job_write_decision(cycle, managed, status.attempt, spare);
    json_t *pin = spare.count && !job->kind->makes_pods ? pin_of(&status.nodes, &spare) : NULL;
    struct job_start start = {
        .decision = decision, .pin = pin, .node_selector = pool ? pool->node_selector : NULL};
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
    json_decref(pin);
    free(decision);
    names_clear(&spare);
    return sent;
}

void job_write_test_start(struct cycle *cycle, struct managed_job *managed, int most_calls)
{
    const struct job *job = managed->job;
    struct write_request request = {write_target_of(&job->object), WRITE_TEST, kube_patch_dry_run,
                                    .ref = watch_job_ref(job)};
    request.target.key = managed->writes.start_test;
    if (managed->gone || managed->writes.blocked || !job->runnable ||
        job_state_is_final(managed->status.state) || !cycle_due(cycle, managed->status.retry_s) ||
        !sender_may_send(cycle, request.target, WRITE_TEST) || !cycle_may_call(cycle, most_calls))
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
