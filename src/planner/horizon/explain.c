#include "explain.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../policies.h"
#include "../wait_reason.h"
#include "andreas/base/mem.h"
#include "booking.h"
#include "forecast.h"
#include "job_plan.h"
#include "rent.h"
#include "settling.h"

/* A job that should have ended is looked at again after this share of its run. */
#define OVERRUN_CHECK 0.02
/* No deadline that is later by more than this is suggested. */
#define MOST_EXTENSION_S (30 * SECONDS_PER_DAY)

enum {
    THOROUGH_STEPS = 1000000 /* after which alternatives are looked for in haste */
};

struct explainer {
    struct schedule *schedule;
    struct job_search *search;
    struct empty_cluster cluster;
};

/* The steps of the node's timeline that the run meets. Its rent may depend on any. */
static size_t count_others(const struct timeline *timeline, const struct run_span *run)
{
    if (run->assignment.rents)
        return timeline->count;
    return timeline_point_at(timeline, run->end_s) - timeline_point_at(timeline, run->start_s) + 1;
}

/* Writes no more than count_others() steps, and returns their number. */
static size_t list_others(const struct schedule *schedule, const struct node_cursor *own,
                          double from_s, double to_s, struct occupancy *out)
{
    const struct snapshot_node_spec *spec = &schedule->snap->nodes[own->node].spec;
    const struct timeline *timeline = &schedule->nodes[own->node].timeline;
    size_t count = 0;
    for (size_t at = timeline_point_at(timeline, from_s); from_s < to_s; at++) {
        double end_s =
            at + 1 < timeline->count ? lesser(to_s, timeline->points[at + 1].from_s) : to_s;
        int gpus =
            MIN(spec->held_gpus + timeline->points[at].used.gpus, spec->gpus - own->used.gpus);
        out[count++] = (struct occupancy){schedule->now_s + end_s, MAX(gpus, 0),
                                          price_curve_sharing(&schedule->prices, from_s, end_s)};
        from_s = end_s;
    }
    return count;
}

/* Other pods than the snapshot's are not counted on to keep a node rented. */
static size_t list_tenants(const struct schedule *schedule, const struct node_cursor *own,
                           const struct run_span *run, struct occupancy *out)
{
    const struct timeline *timeline = &schedule->nodes[own->node].timeline;
    for (size_t at = 0; at < timeline->count; at++) {
        double to_s = at + 1 < timeline->count ? timeline->points[at + 1].from_s : INFINITY;
        double from_s = greater(timeline->points[at].from_s, run->start_s),
               until_s = lesser(to_s, run->end_s);
        out[at] = (struct occupancy){
            schedule->now_s + to_s, timeline->points[at].used.gpus,
            from_s < until_s ? price_curve_sharing(&schedule->prices, from_s, until_s) : 0};
    }
    return timeline->count;
}

/* When the run's pods start, which is before their restart is over. */
static double running_from_s(const struct schedule *schedule, const struct schedule_job *job,
                             const struct job_plan *plan, int run)
{
    if (plan->runs[run].assignment.stays)
        return 0;
    return greater(0, plan->runs[run].start_s + job_plan_lead_s(schedule, job, plan, run) -
                          (run || job->input->status.has_run ? job->input->spec.restart_s : 0));
}

/* Nodes that are booked for a start draw nothing until its pods run. */
static struct cost price_run(const struct schedule *schedule, const struct schedule_job *job,
                             const struct job_plan *plan, int index, enum cost_basis basis)
{
    const struct run_span *span = &plan->runs[index];
    size_t node_count = 0, step_count = 0;
    for (struct node_cursor at = assignment_cursor(job, &span->assignment); node_cursor_next(&at);
         node_count++)
        step_count += count_others(&schedule->nodes[at.node].timeline, span);
    struct node_use *uses = mem_resize(NULL, node_count, sizeof *uses), *use = uses;
    struct occupancy *steps = mem_resize(NULL, step_count, sizeof *steps), *others = steps;
    double from_s = greater(running_from_s(schedule, job, plan, index), span->start_s);
    for (struct node_cursor at = assignment_cursor(job, &span->assignment); node_cursor_next(&at);
         use++) {
        *use =
            (struct node_use){&schedule->rates[at.node], at.used.gpus, at.config->gpu_watts, others,
                              schedule->nodes[at.node].rented
                                  ? list_tenants(schedule, &at, span, others)
                                  : list_others(schedule, &at, from_s, span->end_s, others)};
        others += use->other_count;
    }
    struct cost_run run = job_plan_cost_run(job, plan, index);
    run.start_s = schedule->now_s + from_s;
    run.ahead_s += from_s - span->start_s;
    run.requested_s = from_s - span->start_s;
    run.nodes = uses;
    run.node_count = node_count;
    struct job_costs costs = snapshot_job_costs(job->input);
    struct cost cost = cost_of_run(&schedule->snap->prices, &costs, &run, basis);
    free(uses);
    free(steps);
    return cost;
}

struct cost explain_cost(const struct schedule *schedule, const struct schedule_job *job,
                         const struct job_plan *plan, enum cost_basis basis)
{
    struct cost sum = {0};
    for (int run = 0; run < plan->count; run++) {
        struct cost cost = price_run(schedule, job, plan, run, basis);
        cost_add(&sum, &cost);
    }
    if (plan->count == 2 && plan->runs[1].assignment.rents) /* the first may keep its nodes up */
        sum.rent -= rent_added(schedule, job, &plan->runs[1], NULL) -
                    rent_added(schedule, job, &plan->runs[1], plan->runs);
    return sum;
}

struct plan_outlook explain_outlook(const struct schedule *schedule, const struct schedule_job *job,
                                    const struct job_plan *plan)
{
    if (!plan->count || plan->runs[plan->count - 1].start_s > SNAPSHOT_ENDLESS_S / 2)
        return (struct plan_outlook){.config = plan->count ? plan->runs[0].assignment.config : 0};
    struct plan_outlook outlook = {
        .known = true,
        .config = plan->runs[0].assignment.config,
        .start_s = schedule->now_s + running_from_s(schedule, job, plan, 0),
        .leg_count = plan->count,
        .cost = explain_cost(schedule, job, plan, COST_SHARE),
    };
    for (int run = 0; run < plan->count; run++)
        outlook.legs[run] =
            (struct plan_leg){plan->runs[run].assignment.config,
                              schedule->now_s + running_from_s(schedule, job, plan, run),
                              schedule->now_s + plan->runs[run].end_s};
    struct cost_run last = job_plan_cost_run(job, plan, plan->count - 1);
    last.start_s += schedule->now_s;
    plan_outlook_finish(&outlook, job->input, &last);
    return outlook;
}

/* The cheapest start on GPUs that are free now, though promised to others before it would end. */
static struct job_plan barge_in(struct explainer *explainer, const struct schedule_job *job)
{
    struct schedule *schedule = explainer->schedule;
    struct job_plan best = {0};
    double best_cost = INFINITY;
    for (size_t c = 0; c < job->input->spec.config_count; c++) {
        if (!job_can_use(job, c) || !capacity_within_quota(&schedule->capacity, job->input, c))
            continue;
        struct candidates found;
        candidates_find(schedule, job, c, NULL, true, &found);
        for (size_t i = 0; i < found.count; i++) {
            if (schedule_earliest(schedule, job, &found.assignments[i], 0, 0) > 0)
                continue;
            struct job_plan plan = {1, {{.assignment = found.assignments[i]}}};
            job_plan_time(schedule, job, &plan);
            struct plan_outlook outlook = explain_outlook(schedule, job, &plan);
            if (cost_total(&outlook.cost) < best_cost) {
                best = plan;
                best_cost = cost_total(&outlook.cost);
            }
            break;
        }
    }
    return best;
}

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
        explain_cost(schedule, job, now, COST_MARGINAL).rent >=
            explain_cost(schedule, job, &job->plan, COST_MARGINAL).rent)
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

static double next_price_change_s(const struct price_curve *prices, double after_s)
{
    for (size_t i = price_curve_step_at(prices, after_s) + 1; i < prices->count; i++)
        if (prices->steps[i].price_changes)
            return prices->steps[i].from_s;
    return INFINITY;
}

/* For a job that runs or finds no room: another configuration, or else the cheapest later start. */
static struct job_plan other_way(struct explainer *explainer, struct schedule_job *job)
{
    struct job_plan plan = {0};
    if (job->pinned && !job->input->spec.preemptible)
        return plan;
    struct schedule_job unpinned = *job;
    unpinned.pinned = false;
    if (job->pinned)
        unpinned.release_s = job->input->status.locked_until_s - explainer->schedule->now_s;
    if (isfinite(job_search_find(explainer->search, &unpinned, JOB_SEARCH_OTHER, NULL, &plan)))
        return plan;
    const struct run_span *first = &job->plan.runs[0];
    double later_s = next_price_change_s(&explainer->schedule->prices, first->start_s);
    unpinned.release_s = greater(unpinned.release_s, lesser(later_s, first->end_s));
    job_search_find(explainer->search, &unpinned, JOB_SEARCH_ONLY,
                    &(struct candidate_hints){.config = first->assignment.config}, &plan);
    return plan;
}

/* Plans the job as if it were due much later, and as early as that is cheap. */
static void weigh_later_deadline(struct explainer *explainer, const struct schedule_job *job,
                                 struct plan_job *out)
{
    const struct schedule *schedule = explainer->schedule;
    size_t count = job->input->spec.config_count;
    struct schedule_job patient = *job;
    patient.costs.deadline_s = greater(job->costs.deadline_s, 0) + MOST_EXTENSION_S;
    patient.in_the_way = true;
    patient.pinned = false;
    if (job->pinned)
        patient.release_s = job->input->status.locked_until_s - schedule->now_s;
    patient.prospects = mem_copy(job->prospects, count, sizeof *job->prospects);
    for (size_t c = 0; c < count; c++)
        if (job_can_use(job, c))
            patient.prospects[c].least_cost = patient.prospects[c].least_energy;
    struct job_plan plan;
    job_search_find(explainer->search, &patient, JOB_SEARCH_BEST, NULL, &plan);
    free(patient.prospects);
    if (!plan.count)
        return;
    const struct run_span *last = &plan.runs[plan.count - 1];
    struct cost cost = explain_cost(schedule, job, &plan, COST_SHARE);
    double due_s = schedule->now_s + last->end_s + assignment_margin_s(job, &last->assignment);
    double locked_share =
        job->pinned ? patient.release_s / (out->chosen.legs[0].end_s - schedule->now_s) : 0;
    double saving = (1 - locked_share) * cost_bill(&out->chosen.cost) - cost_bill(&cost);
    if (due_s > job->input->spec.deadline_s && cost.rent < out->chosen.cost.rent &&
        saving > schedule->snap->min_saving) {
        out->later_deadline_s = due_s;
        out->later_saving = saving;
    }
}

/* The alternative that the last plan found for a settled job, if there is still room for it. */
static struct job_plan kept_rival(const struct schedule *schedule, const struct schedule_job *job)
{
    struct job_plan plan = {1, {job->rival}};
    struct run_span *run = &plan.runs[0];
    if (!job->settled || !run->assignment.nodes)
        return (struct job_plan){0};
    job_plan_time(schedule, job, &plan);
    double length_s = run->start_s > 0 ? run->end_s - run->start_s : 0;
    if (schedule_earliest(schedule, job, &run->assignment, run->start_s, length_s) > run->start_s)
        return (struct job_plan){0};
    return plan;
}

static struct job_plan best_start_now(struct explainer *explainer, struct schedule_job *job)
{
    struct job_plan now = {0};
    if (job->plan.count &&
        (job->input->status.nodes || job_search_may_start(explainer->schedule, job)))
        job_search_find(explainer->search, job, JOB_SEARCH_NOW, NULL, &now);
    return now;
}

/* `other` is its best start now, if that has been looked for and found. */
static void give_alternative(struct explainer *explainer, struct schedule_job *job,
                             struct job_plan other, struct plan_job *out)
{
    struct schedule *schedule = explainer->schedule;
    struct rng rng = schedule->rng;
    if (!other.count)
        other = kept_rival(schedule, job);
    if (!other.count && !out->nodes && settling_keeps_waiting(job))
        other = best_start_now(explainer, job);
    if (job->plan.count && !other.count && !out->nodes)
        other = barge_in(explainer, job);
    if (job->plan.count && !other.count)
        other = other_way(explainer, job);
    job->rival = other.count ? other.runs[0] : (struct run_span){0};
    out->alternative = explain_outlook(schedule, job, &other);
    if (job_plan_rents(&job->plan) && isfinite(job->costs.deadline_s) && !job->eager &&
        (!job->pinned || job->input->spec.preemptible))
        weigh_later_deadline(explainer, job, out);
    schedule->rng = rng;
}

static void explain_job(struct explainer *explainer, struct schedule_job *job,
                        const struct plan_request *request, struct plan_job *out)
{
    struct schedule *schedule = explainer->schedule;
    const struct job_plan chosen = job->plan;
    struct job_plan now = {0};
    if (job_plan_starts_now(&chosen)) {
        const struct node_assignment *assignment = &chosen.runs[0].assignment;
        out->nodes = mem_copy(assignment->stays ? job->input->status.nodes : assignment->nodes,
                              (size_t)snapshot_pod_count(assignment_config(job, assignment)),
                              sizeof *out->nodes);
        job->reason = REASON_RUNS;
    }
    out->reason = job->reason;
    out->chosen.config = chosen.runs[0].assignment.config;
    bool has_reason = out->nodes || settling_keeps_waiting(job);
    if (request->no_outlooks && has_reason)
        return;
    schedule_lift(schedule, job);
    if (!request->no_outlooks)
        out->chosen = explain_outlook(schedule, job, &chosen);
    if (!has_reason) {
        now = best_start_now(explainer, job);
        out->reason = job->reason = reason_to_wait(explainer, job, &now);
    }
    if (!request->no_alternatives)
        give_alternative(explainer, job, now, out);
    schedule_put_back(schedule, job);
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
        double grace_s =
            follows_another(schedule, job, first) ? OVERRUN_CHECK * job->shortest_s : 0;
        return lesser(look_s, greater(first->start_s, grace_s));
    }
    if (!job->input->spec.preemptible)
        return INFINITY;
    double unlocks_s = first->assignment.stays ? job->input->status.locked_until_s - schedule->now_s
                       : snap->min_run_s > 0
                           ? running_from_s(schedule, job, plan, 0) + snap->min_run_s
                           : 0;
    look_s = unlocks_s > 0 && unlocks_s < first->end_s ? unlocks_s : INFINITY;
    if (plan->count == 2)
        return lesser(look_s, first->end_s);
    if (job->eager)
        return look_s;
    /* A pause may pay once the price changes, and a faster configuration once it overruns. */
    double price_s = next_price_change_s(&schedule->prices, 0);
    if (price_s < first->end_s)
        look_s = lesser(look_s, price_s);
    return lesser(look_s, first->end_s + OVERRUN_CHECK * first->assignment.run_s);
}

void explain_plan(struct schedule *schedule, struct job_search *search,
                  const struct plan_request *request, struct plan *out)
{
    struct explainer explainer = {schedule, search, .cluster = {.snap = schedule->snap}};
    bool *queued = MEM_NEW(bool, out->job_count);
    size_t hurry_steps = schedule->steps + THOROUGH_STEPS;
    for (size_t j = 0; j < out->job_count; j++) {
        if (schedule->steps > hurry_steps)
            job_search_hurry(search);
        struct schedule_job *job = &schedule->jobs[j];
        explain_job(&explainer, job, request, &out->jobs[j]);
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
    if (!request->no_outlooks)
        forecast_correct(schedule, queued, out);
    free(queued);
    empty_cluster_clear(&explainer.cluster);
}
