#include "explain.h"

#include <stdlib.h>

#include "../wait_reason.h"
#include "andreas/base/mem.h"
#include "booking.h"
#include "forecast.h"
#include "job_plan.h"
#include "outlook.h"
#include "rent.h"
#include "settling.h"

/* A job that should have ended is looked at again after this share of its run. */
#define OVERRUN_CHECK 0.02

struct explainer {
    struct schedule *schedule;
    struct job_search *search;
    struct empty_cluster cluster;
};

static bool quota_holds_back(const struct schedule *schedule, const struct schedule_job *job)
{
    const struct run_span *run = &job->plan.runs[0];
    const struct snapshot_config *config = assignment_config(job, &run->assignment);
    return schedule_quota_earliest(schedule, job, config, 0, run->end_s - run->start_s) > 0;
}

/* `now` is the job's best plan that starts now and disturbs no other. */
static enum plan_reason reason_to_wait(struct explainer *explainer, const struct schedule_job *job,
                                       const struct job_plan *now)
{
    const struct schedule *schedule = explainer->schedule;
    if (!job->plan.count)
        return wait_reason_of(&explainer->cluster, &schedule->capacity, job->input,
                              schedule->now_s);
    if (job->release_s > 0)
        return REASON_NOT_BEFORE;
    const struct run_span *run = &job->plan.runs[0];
    if (job_plan_rents(now) && !(job->eager && job_plan_rents(&job->plan)) &&
        outlook_cost(schedule, job, now, COST_MARGINAL).rent >=
            outlook_cost(schedule, job, &job->plan, COST_MARGINAL).rent)
        return REASON_RENT;
    double length_s = run->end_s - run->start_s;
    double price_now = price_curve_per_watt(&schedule->prices, 0, length_s);
    double price_then = price_curve_per_watt(&schedule->prices, run->start_s, run->end_s);
    bool cheaper = price_then < price_now - 0.01 * fabs(price_now);
    bool by_choice = run->start_s > schedule_earliest(schedule, job, &run->assignment, 0, length_s);
    if (cheaper && !job->eager && (now->count || by_choice))
        return REASON_CHEAPER_POWER;
    if (!now->count || job->eager)
        return quota_holds_back(schedule, job) ? REASON_QUOTA : REASON_NO_ROOM;
    const struct node_assignment *free_assignment = &now->runs[0].assignment;
    bool as_good = free_assignment->config == run->assignment.config &&
                   free_assignment->run_s <= run->assignment.run_s;
    return by_choice || as_good ? REASON_SHARED_NODE : REASON_NO_ROOM;
}

/* Nothing has changed for it, and it has no room now. */
static bool still_lacks_room(const struct schedule *schedule, const struct schedule_job *job)
{
    return job->settled && job->reason == REASON_NO_ROOM && !job->input->spec.quota_count &&
           !job->input->status.nodes && job->release_s == 0 && !job_search_may_start(schedule, job);
}

static void explain_job(struct explainer *explainer, struct schedule_job *job, struct plan_job *out)
{
    struct schedule *schedule = explainer->schedule;
    if (job_plan_starts_now(&job->plan)) {
        const struct node_assignment *assignment = &job->plan.runs[0].assignment;
        out->nodes = mem_copy(assignment->stays ? job->input->status.nodes : assignment->nodes,
                              (size_t)snapshot_pod_count(assignment_config(job, assignment)),
                              sizeof *out->nodes);
        job->reason = REASON_RUNS;
    } else if (!settling_keeps_waiting(job) && !still_lacks_room(schedule, job)) {
        schedule_lift(schedule, job);
        struct job_plan now =
            job->plan.count ? job_search_start_now(explainer->search, job) : (struct job_plan){0};
        job->reason = reason_to_wait(explainer, job, &now);
        schedule_put_back(schedule, job);
    }
    out->reason = job->reason;
    out->chosen.config = job->plan.runs[0].assignment.config;
}

/* Whether the run's GPUs come free only at its start, which an event will announce. */
static bool follows_another(const struct schedule *schedule, const struct schedule_job *job,
                            const struct run_span *run)
{
    return schedule_earliest(schedule, job, &run->assignment,
                             greater(0, run->start_s - 2 * SLIVER_S), 0) >= run->start_s;
}

/* When the job needs another look, in seconds from now. */
static double next_look_s(const struct schedule *schedule, const struct schedule_job *job)
{
    const struct snapshot *snap = schedule->snap;
    const struct job_plan *plan = &job->plan;
    const struct run_span *first = &plan->runs[0];
    double look_s = job->release_s > 0 ? job->release_s : INFINITY;
    if (!plan->count)
        return look_s;
    if (!job_plan_starts_now(plan)) {
        double starves_s = job->blocked_since_s + job->patience_s - schedule->now_s;
        if (starves_s > 0)
            look_s = lesser(look_s, starves_s);
        double grace_s = OVERRUN_CHECK * job->shortest_s;
        bool graced = grace_s > first->start_s && follows_another(schedule, job, first);
        return lesser(look_s, graced ? grace_s : first->start_s);
    }
    if (!job->input->spec.preemptible)
        return INFINITY;
    double unlocks_s = first->assignment.stays ? job->input->status.locked_until_s - schedule->now_s
                       : snap->min_run_s > 0
                           ? outlook_running_from_s(schedule, job, plan, 0) + snap->min_run_s
                           : 0;
    look_s = unlocks_s > 0 && unlocks_s < first->end_s ? unlocks_s : INFINITY;
    if (plan->count == 2)
        return lesser(look_s, first->end_s);
    if (job->eager)
        return look_s;
    /* A pause may pay once the price changes, and a faster configuration once it overruns. */
    double price_s = price_curve_next_change_s(&schedule->prices, 0);
    if (price_s < first->end_s)
        look_s = lesser(look_s, price_s);
    return lesser(look_s, first->end_s + OVERRUN_CHECK * first->assignment.run_s);
}

void explain_plan(struct schedule *schedule, struct job_search *search,
                  const struct plan_request *request, struct plan *out)
{
    struct explainer explainer = {schedule, search, .cluster = {.snap = schedule->snap}};
    bool *queued = MEM_NEW(bool, out->job_count);
    for (size_t j = 0; j < out->job_count; j++) {
        struct schedule_job *job = &schedule->jobs[j];
        explain_job(&explainer, job, &out->jobs[j]);
        if (request->detail != PLAN_DECISIONS)
            out->jobs[j].chosen = outlook_times(schedule, job, &job->plan);
        enum plan_reason reason = out->jobs[j].reason;
        bool awaits_owned = reason == REASON_RENT && !job_plan_rents(&job->plan) &&
                            follows_another(schedule, job, &job->plan.runs[0]);
        queued[j] = (awaits_owned || reason == REASON_NO_ROOM) && job->plan.count;
        job->blocked_since_s = awaits_owned || reason == REASON_NO_ROOM || reason == REASON_QUOTA
                                   ? lesser(job->blocked_since_s, schedule->now_s)
                                   : INFINITY;
        double look_s = next_look_s(schedule, job);
        out->replan_s = lesser(out->replan_s, schedule->now_s + look_s);
        if (out->searched && !job->settled)
            settling_begin(schedule, job, look_s);
    }
    if (request->detail != PLAN_DECISIONS)
        forecast_correct(schedule, queued, out);
    free(queued);
    empty_cluster_clear(&explainer.cluster);
}
