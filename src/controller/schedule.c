#include "schedule.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "configs.h"
#include "details_ahead.h"
#include "leaving_nodes.h"
#include "obstacles.h"
#include "plan_status.h"
#include "recorded_plans.h"
#include "setbacks.h"
#include "sweep_verdict.h"
#include "team_report.h"
#include "withdraw.h"

enum {
    MANY_STATUSES = 1000, /* to be worded at one plan */
};

static const double overrun_s = 2;

struct plan_request schedule_request(const struct cycle *cycle, const struct plan *previous)
{
    const struct config_planner *settings = &cycle->config->planner;
    return (struct plan_request){.policy = settings->policy,
                                 .now_s = cycle->now_s,
                                 .seed = 1,
                                 .max_steps = (size_t)settings->max_steps,
                                 .previous = previous,
                                 .detail = PLAN_ON_DEMAND};
}

static struct verdict verdict_at(const struct snapshot_builder *builder, const struct plan *plan,
                                 size_t index)
{
    const struct queue_entry *entry = &builder->queue->entries[index];
    return (struct verdict){&builder->snapshot, &builder->jobs[index], &plan->jobs[index],
                            entry->members,     entry->count,          .plan = plan};
}

struct verdict schedule_verdict(const struct cycle *cycle, struct snapshot_builder *builder,
                                const struct plan *plan, size_t index)
{
    return builder->queue->entries[index].lane.count ? sweep_verdict(cycle, builder, plan, index)
                                                     : verdict_at(builder, plan, index);
}

static int pods_of(const struct verdict *verdict, size_t config)
{
    return snapshot_pod_count(&verdict->job->spec.configs[config]);
}

static bool stays(const struct verdict *verdict)
{
    const int *before = verdict->job->status.nodes, *after = verdict->planned->nodes;
    size_t config = verdict->job->status.config;
    if (!before || !after || verdict->planned->chosen.config != config)
        return false;
    int pods = pods_of(verdict, config);
    for (int i = 0; i < pods; i++) {
        int balance = 0;
        for (int j = 0; j < pods && before[i] != after[i]; j++)
            balance += (before[j] == before[i]) - (after[j] == before[i]);
        if (balance)
            return false;
    }
    return true;
}

static void reserve(struct cycle *cycle, const struct queue_entry *entry,
                    const struct verdict *verdict)
{
    for (int pod = 0; pod < pods_of(verdict, verdict->planned->chosen.config); pod++)
        names_add(&queue_entry_member_of(entry, pod)->status.nodes,
                  cycle->inventory.nodes[verdict->planned->nodes[pod]].name);
    for (size_t i = 0; i < entry->count; i++) {
        struct managed_job *member = entry->members[i];
        cycle_apply(cycle, member, EVENT_RESERVED);
        member->status.trial = entry->trial >= 0;
        member->assumed_s = cycle->now_s;
        plan_status_reserved(cycle, member, verdict);
    }
}

/* Who is given GPUs on a node that this job leaves. */
static const struct job *successor_of(const struct verdict *verdict,
                                      const struct job *const *arrivals)
{
    const struct snapshot_job_status *status = &verdict->job->status;
    for (int i = 0; i < pods_of(verdict, status->config); i++)
        if (arrivals[status->nodes[i]] && arrivals[status->nodes[i]] != verdict->members[0]->job)
            return arrivals[status->nodes[i]];
    return NULL;
}

static void stop(struct cycle *cycle, struct managed_job *managed)
{
    stats_count(cycle->options->stats, COUNT_PREEMPTIONS);
    managed->status.trials += managed->status.trial;
    managed->writes.chose_stop = true;
    withdraw(cycle, managed, EVENT_PREEMPTED);
}

/* Returns whether it was stopped, to try another configuration. */
static bool end_trial(struct cycle *cycle, struct managed_job *managed,
                      const struct snapshot_job *job)
{
    struct job_status *status = &managed->status;
    if (!status->trial || !status->running_s ||
        !cycle_replan_due(cycle, job->status.locked_until_s))
        return false;
    status->trial = false;
    status->trials++;
    status->reason[0] = '\0';
    if (!job->spec.preemptible || configs_trial(cycle, managed) < 0)
        return false;
    managed_job_announce(managed, false, "TrialOver", "Stopped to try its speed on other GPUs");
    stop(cycle, managed);
    cycle_replan_due(cycle, cycle->now_s + 1e-3);
    return true;
}

static void keep_waiting(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict)
{
    cycle_apply(cycle, managed,
                verdict->planned->reason == REASON_NEVER_FITS ? EVENT_UNFITTABLE : EVENT_QUEUED);
    plan_status_waiting(cycle, managed, verdict);
}

static void report_only(struct cycle *cycle, const struct queue_entry *entry,
                        const struct verdict *verdict)
{
    if (entry->placed && !stays(verdict))
        managed_job_say(entry->members[0], "Stop", "Would stop it, to move it or to make room");
    for (size_t i = 0; !entry->placed && i < entry->count; i++)
        keep_waiting(cycle, entry->members[i], verdict);
}

static void follow(struct cycle *cycle, const struct queue_entry *entry,
                   const struct verdict *verdict, const struct job *const *arrivals)
{
    struct managed_job *lead = entry->members[0];
    if (entry->placed && (stays(verdict) || !verdict->job->spec.preemptible)) {
        if (lead->status.running_s && !lead->job->endless) /* to notice an overrun */
            cycle_replan_due(cycle, fmax(verdict->planned->chosen.likely_finish_s, cycle->now_s) +
                                        overrun_s);
        if (!end_trial(cycle, lead, verdict->job))
            plan_status_placed(cycle, lead, verdict);
        return;
    }
    if (entry->placed && !leaving_nodes_announce_stop(cycle, lead)) {
        struct announcement why = explain_stop(lead->job, verdict, successor_of(verdict, arrivals));
        managed_job_announce(lead, why.warning, why.reason, "%s", why.message);
        free(why.message);
    }
    if (entry->placed)
        stop(cycle, lead);
    if (verdict->planned->nodes) {
        reserve(cycle, entry, verdict);
        return;
    }
    for (size_t i = 0; i < entry->count; i++) {
        struct managed_job *member = entry->members[i];
        if (verdict->planned->reason == REASON_NEVER_FITS && member->status.avoid.count) {
            setbacks_forget_nodes(member); /* there is nowhere else to try */
            cycle_replan_due(cycle, cycle->now_s + 1e-3);
        } else {
            keep_waiting(cycle, member, verdict);
        }
    }
}

static void apply(struct cycle *cycle, struct snapshot_builder *builder, const struct plan *plan)
{
    const struct queue *queue = builder->queue;
    bool states_most =
        !cycle->options->dry_run && queue->unexplained >= MAX(queue->count / 2, MANY_STATUSES);
    struct details_ahead *ahead = states_most ? details_ahead_start(plan) : NULL;
    const struct job **arrivals = MEM_NEW(const struct job *, cycle->inventory.node_count);
    for (size_t i = 0; i < queue->count; i++) {
        struct verdict verdict = verdict_at(builder, plan, i);
        if (!verdict.planned->nodes || stays(&verdict) ||
            (queue->entries[i].lane.count && arrivals[*verdict.planned->nodes]))
            continue;
        for (int pod = 0; pod < pods_of(&verdict, verdict.planned->chosen.config); pod++)
            arrivals[verdict.planned->nodes[pod]] = verdict.members[0]->job;
    }
    struct verdict *verdicts = MEM_UNSET(struct verdict, queue->count);
    struct recorded_plans *records = recorded_plans_new(cycle, &builder->snapshot);
    size_t count = 0;
    for (size_t i = 0, next; i < queue->count; i = next) {
        next = i + (size_t)MAX(queue->entries[i].lane.count, 1);
        details_ahead_wait(ahead, next);
        queue_prefetch(queue, i, managed_job_prefetch_plan);
        struct verdict verdict = verdicts[count++] = schedule_verdict(cycle, builder, plan, i);
        if (queue->entries[i].lane.count)
            sweep_verdict_follow(cycle, builder, plan, i, &verdict, arrivals);
        if (cycle->options->dry_run) {
            report_only(cycle, &queue->entries[i], &verdict);
        } else {
            follow(cycle, &queue->entries[i], &verdict, arrivals);
            recorded_plans_add(records, &verdicts[count - 1]);
        }
    }
    details_ahead_finish(ahead);
    recorded_plans_reconcile(records);
    mem_recycle(verdicts);
    free(arrivals);
}

void schedule(struct cycle *cycle)
{
    struct controller *controller = cycle->controller;
    double began_s = clock_steady_s();
    controller->replan_s = cycle->now_s + cycle->config->planner.interval_s;
    struct queue queue;
    struct snapshot_builder builder;
    struct plan plan;
    queue_build(&queue, cycle);
    snapshot_builder_build(&builder, cycle, &queue);
    struct plan_request request =
        schedule_request(cycle, controller->has_plan ? &controller->plan : NULL);
    plan_build(&builder.snapshot, &request, &plan);
    obstacles_find(cycle, &builder, &plan);
    cycle_replan_due(cycle, fmax(plan.replan_s, cycle->now_s + 0.01));
    apply(cycle, &builder, &plan);
    team_report_publish(cycle, &builder, &plan);
    plan_clear_jobs(&plan);
    snapshot_builder_clear(&builder);
    queue_clear(&queue);

    if (controller->has_plan)
        plan_clear(&controller->plan);
    controller->plan = plan;
    controller->has_plan = true;
    controller->planned_s = cycle->now_s;
    stats_plan_time(cycle->options->stats, clock_steady_s() - began_s);
    if (plan.out_of_steps)
        stats_count(cycle->options->stats, COUNT_PLANS_CUT_SHORT);
}
