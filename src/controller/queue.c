#include "queue.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "configs.h"
#include "groups.h"
#include "needs.h"
#include "plan_status.h"
#include "room.h"
#include "sweep_lanes.h"
#include "withdraw.h"

enum {
    /* Shared out among the sweeps, each of which has at least one. One that is cut short is
     * forecast to be narrower than it may become. */
    MAX_WAITING_LANES = 1024,
    FAR_AHEAD = 24, /* entries, past any that mem_ahead() gives */
};

/* A group's pods, or a Job and its claim, are not all made at one moment. */
static const double least_patience_s = 30;

/* A change on a node without GPUs starts no cycle. */
static const double room_recheck_s = 5;

static void leave_out(const struct cycle *cycle, struct managed_job *managed, const char *reason,
                      const char *message)
{
    cycle_apply(cycle, managed, EVENT_QUEUED);
    plan_status_unplanned(managed, reason, message);
}

/* When half of its spare time is gone. INFINITY if it has no deadline. */
static double patience_end_s(const struct cycle *cycle, struct managed_job *managed)
{
    if (!managed->status.deadline_s)
        return INFINITY;
    if (!managed->configs.count)
        configs_update(cycle, managed, managed->group ? MAX(managed->group->size, 1) : 1);
    double run_s = managed->configs.count ? INFINITY : 0;
    for (size_t i = 0; i < managed->configs.count; i++)
        run_s = fmin(run_s, managed->configs.items[i].run.median_s);
    return fmax((managed->created_s + managed->status.deadline_s - run_s) / 2,
                managed->created_s + least_patience_s);
}

/* For a wait with no known end. */
static void leave_waiting(struct cycle *cycle, struct managed_job *managed, const char *reason,
                          const char *cause)
{
    static const char risk[] = ". Its deadline is at risk";
    const struct job_status *status = &managed->status;
    double due_s = patience_end_s(cycle, managed);
    bool at_risk = isfinite(due_s) && cycle_replan_due(cycle, due_s);
    char *message = mem_printf("%s%s", cause, at_risk ? risk : "");
    if (at_risk && !(status->message && text_ends(status->message, risk)))
        managed_job_announce(managed, true, "DeadlineAtRisk", "%s", message);
    leave_out(cycle, managed, reason, message);
    free(message);
}

static bool lacks_room(struct cycle *cycle, struct managed_job *managed)
{
    char *why = managed->job->roles ? room_lacking(cycle, managed) : NULL;
    if (!why)
        return false;
    char *message = mem_printf("Waits, because %s", why);
    leave_waiting(cycle, managed, "Room", message);
    cycle_replan_due(cycle, cycle->now_s + room_recheck_s);
    free(message);
    free(why);
    return true;
}

/* The planner is not told of a job that backs off, or it would keep GPUs free for it. */
static bool must_wait(struct cycle *cycle, const struct queue_entry *entry)
{
    const struct managed_job *lead = entry->members[0];
    const struct job_status *last = &lead->status;
    for (size_t i = 0; i < entry->count; i++)
        if (entry->members[i]->status.retry_s > last->retry_s)
            last = &entry->members[i]->status;
    const char *claim = NULL;
    for (size_t i = 0; i < entry->count && !claim; i++)
        claim = needs_awaited(entry->members[i]);
    bool backs_off = !cycle_replan_due(cycle, last->retry_s);
    if (!backs_off && !claim)
        return lacks_room(cycle, entry->members[0]);
    char *message =
        backs_off ? mem_printf("Backs off until %s, because %s",
                               time_zone_text(cycle->config->time_zone, last->retry_s, true).text,
                               last->setback ? last->setback : "a start failed")
                  : mem_printf("Waits for %s", claim);
    for (size_t i = 0; i < entry->count; i++)
        if (backs_off)
            leave_out(cycle, entry->members[i], "BackOff", message);
        else
            leave_waiting(cycle, entry->members[i],
                          text_starts(claim, "ResourceClaim") ? "ResourceClaim" : "Volume",
                          message);
    free(message);
    return true;
}

static void add_waiting(struct queue *queue, struct cycle *cycle,
                        struct managed_job *const *members, size_t count)
{
    struct queue_entry entry = {.members = members, .count = count};
    configs_update(cycle, members[0], (int)count);
    if (must_wait(cycle, &entry))
        return;
    entry.trial = configs_trial(cycle, members[0]);
    queue_push(queue, entry);
}

static void add_placed(struct queue *queue, const struct cycle *cycle,
                       struct managed_job *const *member)
{
    struct managed_job *managed = *member;
    const struct job_status *status = &managed->status;
    struct run_config config;
    const struct gpu_node *first =
        managed_job_has_all_slots(managed) ? configs_placement(cycle, managed, &config) : NULL;
    if (!first)
        return;
    managed->node_guess = (size_t)(first - cycle->inventory.nodes);
    configs_update(cycle, managed, status->plan.pods);
    struct queue_entry entry = {.members = member,
                                .count = 1,
                                .placed = true,
                                .nodes = status->nodes,
                                .first_node = first,
                                .trial = -1};
    if (configs_of_placement(cycle, managed, first->type, &config, &entry.current))
        queue_push(queue, entry);
}

/* A pod's constraints include its pin only once its status says that its start is given up. */
static bool has_unread_pin(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    return !managed->status.released && job->object.kind == KIND_POD && job_pin(job) == PIN_ON &&
           job->status && job->status->released;
}

static bool is_plannable(const struct managed_job *managed)
{
    return !has_unread_pin(managed) && !job_state_is_final(managed->status.state) &&
           !managed->left_alone && !managed->held && !managed->job->object.deleted_s;
}

/* A group's members get their GPUs all at once, so one that has lost them voids the rest. */
static void add_group(struct queue *queue, struct cycle *cycle, const struct group *group)
{
    size_t reserved = 0, held = 0;
    for (size_t i = 0; i < group->waiting_count; i++) {
        reserved += group->waiting[i]->status.nodes.count > 0;
        held += !is_plannable(group->waiting[i]);
    }
    if (reserved == group->waiting_count) {
        for (size_t i = 0; i < group->waiting_count; i++)
            add_placed(queue, cycle, &group->waiting[i]);
        return;
    }
    bool whole = groups_is_whole(cycle, group);
    for (size_t i = 0; i < group->waiting_count; i++) {
        struct managed_job *managed = group->waiting[i];
        if (managed->status.nodes.count)
            withdraw(cycle, managed, EVENT_WITHDRAWN);
        if (is_plannable(managed) && (held || (!whole && group->size)))
            leave_waiting(cycle, managed, "Group",
                          group->spare ? "Waits for its group's minimum to start first"
                                       : "Waits for the rest of its group");
    }
    if (whole && !held)
        add_waiting(queue, cycle, group->waiting, group->waiting_count);
}

static void add_sweep(struct queue *queue, struct cycle *cycle, struct managed_job *const *member,
                      int sweeps)
{
    struct managed_job *managed = *member;
    const struct job_status *status = &managed->status;
    configs_update(cycle, managed, 1);
    if (status->released
            ? !managed_job_pods_wanted(managed)
            : !status->nodes.count &&
                  must_wait(cycle, &(struct queue_entry){.members = member, .count = 1}))
        return;
    sweep_lanes_add(queue, cycle, member, MAX(MAX_WAITING_LANES / sweeps, 1));
}

static int count_narrow_sweeps(const struct cycle *cycle)
{
    int sweeps = 0;
    for (size_t i = 0; i < cycle->job_count; i++) {
        const struct managed_job *managed = cycle->jobs[i];
        sweeps += managed->job->sweep && is_plannable(managed) &&
                  (int)managed->status.nodes.count <
                      MIN(job_declared_pods(managed->job), managed_job_pods_left(managed));
    }
    return sweeps;
}

static void prefetch_job(const struct cycle *cycle, const struct managed_job *managed, int depth)
{
    managed_job_prefetch_terms(managed, depth);
    if (!depth || !managed->status.nodes.count ||
        managed->node_guess >= cycle->inventory.node_count)
        return;
    const struct gpu_node *node = &cycle->inventory.nodes[managed->node_guess];
    if (depth == 1) {
        mem_prefetch(node, offsetof(struct gpu_node, pool));
        mem_prefetch(managed->configs.items,
                     managed->configs.count * sizeof *managed->configs.items);
    } else if (depth == 2) {
        mem_prefetch(node->name, 1);
        mem_prefetch(node->node->domain, sizeof node->node->domain);
    }
}

void queue_build(struct queue *queue, struct cycle *cycle)
{
    *queue = (struct queue){MEM_UNSET(struct queue_entry, cycle->job_count),
                            .capacity = cycle->job_count};
    int sweeps = 0; /* counted once there is one */
    for (size_t i = 0; i < cycle->job_count; i++) {
        for (int depth = 0; depth < MEM_DEPTHS; depth++)
            prefetch_job(cycle, cycle->jobs[mem_ahead(i, cycle->job_count, depth)], depth);
        const struct managed_job *managed = cycle->jobs[i];
        const struct job_status *status = &managed->status;
        const struct group *group = managed->group;
        if (group && group->waiting_count && group->waiting[0] == managed)
            add_group(queue, cycle, group);
        if (!is_plannable(managed) || (group && !status->released))
            continue;
        if (managed->job->sweep && !sweeps)
            sweeps = MAX(count_narrow_sweeps(cycle), 1);
        if (managed->job->sweep)
            add_sweep(queue, cycle, &cycle->jobs[i], sweeps);
        else if (status->released ? managed_job_pods_wanted(managed) > 0 : status->nodes.count > 0)
            add_placed(queue, cycle, &cycle->jobs[i]);
        else if (!status->released)
            add_waiting(queue, cycle, &cycle->jobs[i], 1);
    }
}

void queue_prefetch(const struct queue *queue, size_t index,
                    void (*prefetch)(const struct managed_job *managed, int depth))
{
    mem_prefetch(&queue->entries[MIN(index + FAR_AHEAD, queue->count - 1)], sizeof *queue->entries);
    for (int depth = 0; depth < MEM_DEPTHS; depth++)
        prefetch(queue->entries[mem_ahead(index, queue->count, depth)].members[0], depth);
}

void queue_clear(struct queue *queue)
{
    mem_recycle(queue->entries);
}

struct managed_job *queue_entry_member_of(const struct queue_entry *entry, int pod)
{
    return entry->members[entry->count > 1 ? pod : 0];
}
