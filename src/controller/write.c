#include "write.h"

#include <limits.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/cache/assume.h"
#include "announce.h"
#include "assumed_gpus.h"
#include "job_write.h"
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
        if (!may_write(cycle, members[i], WRITE_START) || !job_write_start(cycle, members[i]))
            return;
}

static bool is_withdrawn(const struct managed_job *managed)
{
    const struct job_status *stored = managed->job->status;
    return stored && stored->released && !managed->status.released &&
           !job_state_is_final(managed->status.state);
}

/* The pods that will be left once its writes have landed; INT_MAX if they take none away. */
static int pods_spared(const struct managed_job *managed)
{
    if (is_withdrawn(managed))
        return 0;
    int due = sweep_write_parallelism(managed);
    int sent = managed->unconfirmed.before ? managed->unconfirmed.parallelism : 0;
    return MIN(due ? due : INT_MAX, sent ? sent : INT_MAX);
}

/* A pod that was bound while a stop or a lower parallelism is on its way would be killed, or have
 * another killed in its place. */
static void confirm_and_limit_starts(struct cycle *cycle)
{
    struct map limits = {0};
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        if (managed->unconfirmed.before)
            job_write_confirm(cycle, managed);
        struct start_limit limit = {.pods = pods_spared(managed)};
        if (limit.pods == INT_MAX || !managed->job->status)
            continue;
        limit.attempt = managed->job->status->attempt;
        map_put(&limits, managed->job->object.uid, mem_copy(&limit, 1, sizeof limit));
    }
    cache_set_start_limits(cycle->options->cache, limits);
}

static void write_stops(struct cycle *cycle, bool retries)
{
    for (size_t i = 0; i < cycle->job_count && cycle_may_call(cycle, MAX_ACTIONS); i++) {
        struct managed_job *managed = cycle->jobs[i];
        if (!(managed->doomed || is_withdrawn(managed) || job_write_must_suspend(managed) ||
              managed->expired || sweep_write_is_due(managed)) ||
            has_failed(cycle, managed) != retries || !may_write(cycle, managed, WRITE_STOP))
            continue;
        if (managed->doomed)
            job_write_remove(cycle, managed);
        else
            job_write_state(cycle, managed, WRITE_STOP);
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
    confirm_and_limit_starts(cycle);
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
        job_write_state(cycle, managed, WRITE_NOTE);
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
            job_write_test_start(cycle, managed, MAX_STATUS_WRITES);
    }
}
