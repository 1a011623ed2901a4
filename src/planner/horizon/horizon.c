/* The `horizon` policy. It keeps a schedule of every job to its expected end, and at each call:
 *
 * 1. books the jobs that run, then those that their teams are owed GPUs for or that starve, then
 * what is left of the last plan, or, if run times are vague, the queue in the order of
 * queue_order();
 * 2. plans the jobs that are new or lost their place, most urgent first;
 * 3. unless nothing has happened, lets each job that is not settled choose again, then searches in
 * small groups;
 * 4. starts every job whose wait saves too little. */
#include <stdlib.h>

#include "../job_ids.h"
#include "../policies.h"
#include "../snapshot_digest.h"
#include "alternative.h"
#include "andreas/base/mem.h"
#include "andreas/base/sort.h"
#include "booking.h"
#include "crowding.h"
#include "explain.h"
#include "forecast.h"
#include "improve.h"
#include "job_plan.h"
#include "outlook.h"
#include "queue_order.h"
#include "rent.h"
#include "schedule_setup.h"
#include "search_bias.h"
#include "settling.h"
#include "warm_start.h"
#include "windows.h"

enum {
    CHOOSING_STEPS = 1000000,
    FEW_JOBS = 1000,
    QUEUE_HEAD = 8,     /* these jobs of an ordered queue are planned afresh at each call, */
    QUEUE_REFRESH = 32, /* and one in so many of the others */
    BACKLOG_HEAD = 16,
    BACKLOG_REFRESH = 16,
    MOST_STARTING_PASSES = 3,
    THOROUGH_STEPS = 1000000, /* after which reasons and alternatives are looked for in haste */
};

enum stage {
    STAGE_OWED,
    STAGE_STARVED,
    STAGE_QUEUED,
    STAGE_RECALLED,
    STAGE_NEW,
    STAGE_NEW_UNDATED,
};

struct turn {
    struct schedule_job *job;
    enum stage stage;
    double time_s;
    struct job_plan recalled;
};

struct horizon {
    struct schedule schedule;
    struct job_search *search;
    struct turn *turns;      /* by job */
    struct sort_item *order; /* in which they are taken */
    size_t count;
    bool calm; /* nothing has happened that the last plan did not foresee */
};

/* By stage, then by time, then by id. */
static void order_turns(struct horizon *horizon, const struct job_ids *ids)
{
    struct sort_item *order = horizon->order;
    for (size_t rank = 0; rank < horizon->count; rank++) {
        size_t j = job_ids_by_rank(ids, rank);
        order[rank] = (struct sort_item){sort_key_of(horizon->turns[j].time_s), j};
    }
    sort_items(order, horizon->count);
    for (size_t i = 0; i < horizon->count; i++)
        order[i].key = horizon->turns[order[i].index].stage;
    sort_items(order, horizon->count);
}

static struct turn *turn_at(const struct horizon *horizon, size_t place)
{
    return &horizon->turns[horizon->order[place].index];
}

/* Whether the recalled plan starts from where the job truly is. A running job leaves only if the
 * old plan had it leave by now. */
static bool still_applies(const struct schedule *schedule, const struct schedule_job *job,
                          const struct job_plan *plan)
{
    const struct run_span *first = &plan->runs[0];
    if (!plan->count || !job->input->status.nodes)
        return plan->count &&
               (plan->count == 1 || (job->input->spec.preemptible && job->release_s == 0));
    if (!first->assignment.stays)
        return !job->pinned && job->due_to_leave;
    if (!job->pinned && snapshot_must_leave(schedule->snap, job->input))
        return false;
    return plan->count == 1 || job->input->spec.preemptible;
}

/* A settled job keeps the cost that it was recalled with. */
static void book(struct schedule *schedule, struct schedule_job *job, const struct job_plan *plan)
{
    if (job->settled) {
        job->plan = *plan;
        schedule_put_back(schedule, job);
    } else {
        schedule_book(schedule, job, plan);
    }
}

/* Books what the job holds now, room or not. A first run that is to end holds only until then, or
 * until its lock runs out if it began late. */
static void book_running(struct schedule *schedule, struct turn *turn)
{
    struct schedule_job *job = turn->job;
    struct job_plan *recalled = &turn->recalled;
    struct job_plan whole = {1, {{.assignment = job->current}}};
    bool leaves = recalled->count ? !recalled->runs[0].assignment.stays
                                  : !job->pinned && snapshot_must_leave(schedule->snap, job->input);
    if (!job->input->status.nodes || leaves)
        return;
    job_plan_time(schedule, job, &whole);
    if (recalled->count == 2)
        recalled->runs[0].end_s =
            greater(recalled->runs[0].end_s, job->input->status.locked_until_s - schedule->now_s);
    if (recalled->count == 2 && recalled->runs[0].end_s < whole.runs[0].end_s) {
        whole.runs[0].end_s = recalled->runs[0].end_s;
    } else {
        settling_review(job, &whole, recalled);
        *recalled = whole;
    }
    book(schedule, job, &whole);
}

static void take_turn(const struct schedule *schedule, struct turn *turn)
{
    struct schedule_job *job = turn->job;
    const struct job_plan *recalled = &turn->recalled;
    job->starved = !job->input->status.nodes &&
                   schedule->now_s >= job->blocked_since_s + job->patience_s - SLIVER_S;
    job->eager |= job->starved;
    if (job->starved)
        job->bias.idle_per_s = greater(job->bias.idle_per_s, job->money_per_s);
    if (terms_of_job(schedule->snap, job->input).turn) {
        turn->stage = STAGE_OWED;
        turn->time_s = terms_of_job(schedule->snap, job->input).turn;
    } else if (job->starved) {
        turn->stage = STAGE_STARVED;
        turn->time_s = job->blocked_since_s;
    } else if (job->place) {
        turn->stage = STAGE_QUEUED;
        turn->time_s = (double)job->place;
    } else if (recalled->count) {
        turn->stage = STAGE_RECALLED;
        turn->time_s =
            recalled->runs[recalled->runs[0].assignment.stays ? recalled->count - 1 : 0].start_s;
    } else {
        turn->stage = isinf(job->costs.deadline_s) ? STAGE_NEW_UNDATED : STAGE_NEW;
        turn->time_s = turn->stage == STAGE_NEW ? job->costs.deadline_s - job->shortest_s
                       : job->costs.delay_per_s > 0
                           ? -job->costs.delay_per_s / greater(job->cluster_s, SLIVER_S)
                           : job->input->spec.submit_s;
    }
}

/* Moves the plan's last run to where it has room. False if the plan cannot be kept. */
static bool mend(const struct schedule *schedule, const struct schedule_job *job,
                 struct job_plan *plan)
{
    struct run_span *first = &plan->runs[0], *last = &plan->runs[plan->count - 1];
    if (plan->count == 2 &&
        (job_plan_last_work(schedule, job, plan) <= 0 ||
         (!first->assignment.stays &&
          schedule_earliest(schedule, job, &first->assignment, 0, first->end_s) > 0)))
        return false;
    last->start_s = greater(last->start_s, plan->count == 2 ? first->end_s : job->release_s);
    job_plan_time(schedule, job, plan);
    last->start_s = schedule_earliest(schedule, job, &last->assignment, last->start_s,
                                      last->end_s - last->start_s);
    job_plan_time(schedule, job, plan);
    return isfinite(last->start_s);
}

static bool searches_afresh(struct horizon *horizon, const struct turn *turn)
{
    if (turn->stage == STAGE_QUEUED)
        return turn->job->place <= QUEUE_HEAD || !rng_below(&horizon->schedule.rng, QUEUE_REFRESH);
    if (turn->stage == STAGE_OWED)
        return !horizon->calm && !job_plan_starts_now(&turn->recalled);
    return turn->stage == STAGE_STARVED && !horizon->calm;
}

/* A running job that a reservation will stop is planned to go on after it, or elsewhere. */
static void plan_past_window(struct horizon *horizon, const struct turn *turn)
{
    struct schedule *schedule = &horizon->schedule;
    struct schedule_job *job = turn->job;
    if (!schedule->has_windows_ahead || !job->input->spec.preemptible ||
        job->input->spec.restartable)
        return;
    struct job_plan whole = job->plan, found = {0};
    schedule_withdraw(schedule, job);
    if (isfinite(windows_first_block_s(schedule, job, &job->current, whole.runs[0].end_s)))
        job_search_find(horizon->search, job, JOB_SEARCH_BEST, NULL, &found);
    schedule_book(schedule, job, job_plan_starts_now(&found) ? &found : &whole);
    settling_review(job, &job->plan, &turn->recalled);
}

static void book_turn(struct horizon *horizon, struct turn *turn)
{
    struct schedule *schedule = &horizon->schedule;
    struct schedule_job *job = turn->job;
    struct job_plan plan = turn->recalled;
    if (plan.count == 1 && plan.runs[0].assignment.stays) {
        plan_past_window(horizon, turn);
        return;
    }
    schedule_lift(schedule, job);
    job->plan = plan;
    /* A job that found no room moves up with its queue. */
    if (turn->stage == STAGE_QUEUED && plan.count == 1 && isfinite(job->blocked_since_s))
        plan.runs[0].start_s = 0;
    if (searches_afresh(horizon, turn) || !plan.count || !mend(schedule, job, &plan))
        job_search_find(horizon->search, job, JOB_SEARCH_BEST, NULL, &plan);
    if (!job_plan_starts_now(&plan) && job->pinned) {
        plan = (struct job_plan){1, {{.assignment = job->current}}};
        job_plan_time(schedule, job, &plan);
    }
    settling_review(job, &plan, &turn->recalled);
    book(schedule, job, &plan);
}

/* The last run of the plan that a turn is to book, unless that is booked already or yet to be
 * found. */
static const struct node_assignment *recalled_run(const struct turn *turn)
{
    const struct job_plan *plan = &turn->recalled;
    const struct node_assignment *last =
        plan->count ? &plan->runs[plan->count - 1].assignment : NULL;
    return last && !last->stays ? last : NULL;
}

static void prefetch_turns(const struct horizon *horizon, size_t place)
{
    const struct schedule *schedule = &horizon->schedule;
    const struct turn *turn = turn_at(horizon, mem_ahead(place, horizon->count, 0));
    mem_prefetch(turn, sizeof *turn);

    turn = turn_at(horizon, mem_ahead(place, horizon->count, 1));
    const struct node_assignment *run = recalled_run(turn);
    if (run || !turn->recalled.count) {
        mem_prefetch(turn->job, sizeof *turn->job);
        mem_prefetch(&schedule->snap->jobs[turn - horizon->turns], sizeof *turn->job->input);
        mem_prefetch(run ? &schedule->nodes[*run->nodes] : NULL, sizeof *schedule->nodes);
    }

    turn = turn_at(horizon, mem_ahead(place, horizon->count, 2));
    if ((run = recalled_run(turn))) {
        const struct schedule_node *node = &schedule->nodes[*run->nodes];
        mem_prefetch(turn->job->works, 1);
        mem_prefetch(assignment_config(turn->job, run), sizeof(struct snapshot_config));
        mem_prefetch(node->timeline.points, node->timeline.count * sizeof *node->timeline.points);
    } else if (!turn->recalled.count) {
        const struct snapshot_job_spec *spec = &turn->job->input->spec;
        mem_prefetch(turn->job->works, 1);
        mem_prefetch(spec->configs, spec->config_count * sizeof *spec->configs);
        mem_prefetch(turn->job->prospects, spec->config_count * sizeof *turn->job->prospects);
    }
}

static void book_all(struct horizon *horizon, const struct job_ids *ids)
{
    struct schedule *schedule = &horizon->schedule;
    if (!horizon->calm && schedule->vague)
        queue_order(schedule);
    for (size_t j = 0; j < horizon->count; j++) {
        struct schedule_job *job = &schedule->jobs[j];
        struct turn *turn = &horizon->turns[j];
        turn->job = job;
        turn->recalled =
            still_applies(schedule, job, &job->plan) ? job->plan : (struct job_plan){0};
        job->plan.count = 0;
        book_running(schedule, turn);
        take_turn(schedule, turn);
    }
    order_turns(horizon, ids);
    for (size_t i = 0; i < horizon->count; i++) {
        prefetch_turns(horizon, i);
        book_turn(horizon, turn_at(horizon, i));
    }
    settling_review_nodes(schedule);
}

/* Behind the head of a backlog of several teams, a job's start changes many times before it comes.
 * Such a job is counted in *backlog, and chooses again at only some calls. */
static bool rests_in_backlog(struct schedule *schedule, const struct schedule_job *job,
                             size_t *backlog)
{
    return schedule->snap->team_count > 1 && !schedule->owned && isfinite(job->blocked_since_s) &&
           !job_plan_starts_now(&job->plan) && ++*backlog > BACKLOG_HEAD &&
           rng_below(&schedule->rng, BACKLOG_REFRESH);
}

/* In the order of their starts, so that each can move up into room that the last has left. Among
 * very many jobs it begins at a random one, and once out of steps turns only to those that run
 * late. */
static bool choose_again(struct horizon *horizon)
{
    struct schedule *schedule = &horizon->schedule;
    size_t until_steps = schedule->steps + CHOOSING_STEPS;
    size_t backlog = 0;
    size_t first = horizon->count > FEW_JOBS ? rng_below(&schedule->rng, horizon->count) : 0;
    for (size_t j = 0; j < horizon->count; j++) {
        const struct turn *turn = turn_at(horizon, (first + j) % horizon->count);
        const struct job_plan *plan = &turn->job->plan;
        if (turn->stage == STAGE_RECALLED && !turn->job->settled &&
            !rests_in_backlog(schedule, turn->job, &backlog) &&
            (schedule->steps < until_steps ||
             (job_plan_starts_now(plan) && job_plan_may_be_late(turn->job, plan))))
            improve_job(schedule, horizon->search, turn->job);
    }
    return schedule->steps < until_steps;
}

static bool may_not_choose_to_wait(const struct schedule_job *job, const struct job_plan *now,
                                   const struct job_plan *later)
{
    bool in_doubt = job->input->spec.confidence > 0 && job_plan_may_be_late(job, later);
    return (job->in_the_way || in_doubt) && !rent_is_at_stake(job, now, later) &&
           now->runs[0].assignment.run_s <= later->runs[0].assignment.run_s;
}

static bool may_start_sooner(const struct schedule *schedule, const struct schedule_job *job)
{
    return job->plan.count && !job_plan_starts_now(&job->plan) && !settling_keeps_waiting(job) &&
           (job->input->status.nodes || job_search_may_start(schedule, job));
}

/* In the order of memory, which is far quicker than that of their turns. */
static bool any_may_start_sooner(const struct schedule *schedule)
{
    for (size_t j = 0; j < schedule->snap->job_count; j++)
        if (may_start_sooner(schedule, &schedule->jobs[j]))
            return true;
    return false;
}

/* Returns whether any started, which may have left room for another. */
static bool start_needless_waiters(struct horizon *horizon)
{
    bool any = false;
    struct schedule *schedule = &horizon->schedule;
    if (!any_may_start_sooner(schedule))
        return false;
    for (size_t j = 0; j < horizon->count; j++) {
        struct schedule_job *job = turn_at(horizon, j)->job;
        if (!may_start_sooner(schedule, job))
            continue;
        struct job_plan later = job->plan, now;
        double later_cost = schedule_withdraw(schedule, job);
        double now_cost = job_search_find(horizon->search, job, JOB_SEARCH_NOW, NULL, &now);
        bool starts = job_search_prefers(job, &now, now_cost, &later, later_cost) ||
                      (now.count && may_not_choose_to_wait(job, &now, &later));
        if (now.count && !starts) {
            /* A share of a node says nothing of the rent that a start adds. */
            bool rents = job_plan_rents(&now) || job_plan_rents(&later);
            struct cost cost_now = rents ? outlook_cost(schedule, job, &now, COST_MARGINAL)
                                         : outlook_of(schedule, job, &now).cost;
            struct cost cost_later = rents ? outlook_cost(schedule, job, &later, COST_MARGINAL)
                                           : outlook_of(schedule, job, &later).cost;
            cost_now.rent += rent_risk(schedule, job, &now);
            cost_later.rent += rent_risk(schedule, job, &later);
            starts = cost_total(&cost_now) - cost_total(&cost_later) <= schedule->snap->min_saving;
        }
        schedule_book(schedule, job, starts ? &now : &later);
        job->settled &= !starts;
        any |= starts;
    }
    return any;
}

static void improve(struct horizon *horizon, size_t max_steps, struct plan *out)
{
    out->out_of_steps = !choose_again(horizon);
    out->out_of_steps |= !improve_together(&horizon->schedule, horizon->search, max_steps);
    for (int pass = 0; pass < MOST_STARTING_PASSES && start_needless_waiters(horizon);)
        pass++;
}

void horizon_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    const struct plan *previous = request->previous;
    struct last_plan last = {previous ? previous->warm_start : NULL,
                             job_ids_match(out->ids, previous ? previous->ids : NULL)};
    struct horizon *horizon = out->horizon = MEM_NEW(struct horizon, 1);
    struct schedule *schedule = &horizon->schedule;
    horizon->count = snap->job_count;
    horizon->turns = MEM_UNSET(struct turn, snap->job_count);
    horizon->order = MEM_NEW(struct sort_item, snap->job_count);
    struct arrival_rate arrivals = warm_start_arrivals(&last, snap, request->now_s);
    schedule_init(schedule, snap, request->now_s, request->seed, arrivals);
    crowding_init(schedule, arrivals);
    search_bias_init(schedule);
    horizon->search = job_search_new(schedule);
    struct snapshot_digest digest = snapshot_digest(snap, request->now_s);
    warm_start_recall(&last, &digest, schedule);
    horizon->calm = warm_start_still_holds(&last, snap, digest.whole, request->now_s);
    book_all(horizon, out->ids);
    out->searched = !horizon->calm || warm_start_has_drifted(&last, schedule);
    if (out->searched)
        improve(horizon, request->max_steps, out);
    mem_recycle(horizon->turns);
    free(horizon->order);
    out->steps = schedule->steps;
    job_search_hurry_after(horizon->search, THOROUGH_STEPS);
    explain_plan(schedule, horizon->search, request, out);
    out->warm_start = warm_start_save(&last, schedule, &digest, out->replan_s);
    free(digest.jobs);
    free(last.indices);
}

/* Jobs are mostly asked about in their order. */
static void prefetch_details(const struct schedule *schedule, size_t j)
{
    for (int depth = 2; depth < MEM_DEPTHS; depth++) {
        const struct job_plan *plan =
            &schedule->jobs[mem_ahead(j, schedule->snap->job_count, depth)].plan;
        if (!plan->count)
            continue;
        int n = *plan->runs[0].assignment.nodes;
        const struct schedule_node *node = &schedule->nodes[n];
        if (depth == 2) {
            mem_prefetch(node, sizeof *node);
            mem_prefetch(&schedule->rates[n], sizeof *schedule->rates);
            mem_prefetch(&schedule->snap->nodes[n], sizeof *schedule->snap->nodes);
        } else {
            mem_prefetch(node->timeline.points,
                         node->timeline.count * sizeof *node->timeline.points);
        }
    }
}

static void add_details(struct horizon *horizon, struct schedule_job *job, bool weighs,
                        struct plan_job *out)
{
    struct schedule *schedule = &horizon->schedule;
    if (weighs ? job->weighed : job->priced)
        return;
    prefetch_details(schedule, (size_t)(job - schedule->jobs));
    schedule_lift(schedule, job);
    if (!job->priced && out->chosen.known)
        forecast_price(job, outlook_cost(schedule, job, &job->plan, COST_SHARE), &out->chosen);
    if (weighs)
        alternative_weigh(schedule, horizon->search, job, out);
    schedule_put_back(schedule, job);
    job->priced = true;
    job->weighed = weighs;
}

void horizon_price(struct horizon *horizon, size_t job, struct plan_job *out)
{
    add_details(horizon, &horizon->schedule.jobs[job], false, out);
}

void horizon_weigh_alternative(struct horizon *horizon, size_t job, struct plan_job *out)
{
    add_details(horizon, &horizon->schedule.jobs[job], true, out);
}

void horizon_free(struct horizon *horizon)
{
    if (!horizon)
        return;
    job_search_free(horizon->search);
    schedule_clear(&horizon->schedule);
    free(horizon);
}
