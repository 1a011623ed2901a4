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

#include "../policies.h"
#include "../snapshot_digest.h"
#include "andreas/base/mem.h"
#include "booking.h"
#include "crowding.h"
#include "explain.h"
#include "improve.h"
#include "job_plan.h"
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
    struct turn *turns;
    size_t count;
    bool calm; /* nothing has happened that the last plan did not foresee */
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->stage != b->stage)
        return a->stage < b->stage ? -1 : 1;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return a->job->input->spec.id < b->job->input->spec.id
               ? -1
               : a->job->input->spec.id > b->job->input->spec.id;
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
    schedule_book(schedule, job, &whole);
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
static void plan_past_window(struct horizon *horizon, struct schedule_job *job)
{
    struct schedule *schedule = &horizon->schedule;
    if (!schedule->has_windows_ahead || !job->input->spec.preemptible ||
        job->input->spec.restartable)
        return;
    struct job_plan whole = job->plan, found = {0};
    schedule_withdraw(schedule, job);
    if (isfinite(windows_first_block_s(schedule, job, &job->current, whole.runs[0].end_s)))
        job_search_find(horizon->search, job, JOB_SEARCH_BEST, NULL, &found);
    schedule_book(schedule, job, job_plan_starts_now(&found) ? &found : &whole);
}

static void book_turn(struct horizon *horizon, struct turn *turn)
{
    struct schedule *schedule = &horizon->schedule;
    struct schedule_job *job = turn->job;
    struct job_plan plan = turn->recalled;
    if (plan.count == 1 && plan.runs[0].assignment.stays) {
        plan_past_window(horizon, job);
        return;
    }
    schedule_withdraw(schedule, job);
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
    schedule_book(schedule, job, &plan);
}

static void book_all(struct horizon *horizon)
{
    struct schedule *schedule = &horizon->schedule;
    if (!horizon->calm && schedule->vague)
        queue_order(schedule);
    for (size_t j = 0; j < horizon->count; j++) {
        struct schedule_job *job = &schedule->jobs[j];
        struct turn *turn = &horizon->turns[j];
        turn->job = job;
        if (still_applies(schedule, job, &job->plan))
            turn->recalled = job->plan;
        job->plan.count = 0;
        book_running(schedule, turn);
        take_turn(schedule, turn);
    }
    qsort(horizon->turns, horizon->count, sizeof *horizon->turns, compare_turns);
    for (struct turn *turn = horizon->turns; turn < horizon->turns + horizon->count; turn++) {
        book_turn(horizon, turn);
        settling_review(turn->job, &turn->job->plan, &turn->recalled);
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
        const struct turn *turn = &horizon->turns[(first + j) % horizon->count];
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

/* Returns whether any started, which may have left room for another. */
static bool start_needless_waiters(struct horizon *horizon)
{
    bool any = false;
    struct schedule *schedule = &horizon->schedule;
    for (size_t j = 0; j < horizon->count; j++) {
        struct schedule_job *job = horizon->turns[j].job;
        struct job_plan later = job->plan, now;
        if (!later.count || job_plan_starts_now(&later) || settling_keeps_waiting(job))
            continue;
        if (!job->input->status.nodes && !job_search_may_start(schedule, job))
            continue;
        double later_cost = schedule_withdraw(schedule, job);
        double now_cost = job_search_find(horizon->search, job, JOB_SEARCH_NOW, NULL, &now);
        bool starts = job_search_prefers(job, &now, now_cost, &later, later_cost) ||
                      (now.count && may_not_choose_to_wait(job, &now, &later));
        if (now.count && !starts) {
            /* A share of a node says nothing of the rent that a start adds. */
            bool rents = job_plan_rents(&now) || job_plan_rents(&later);
            struct cost cost_now = rents ? explain_cost(schedule, job, &now, COST_MARGINAL)
                                         : explain_outlook(schedule, job, &now).cost;
            struct cost cost_later = rents ? explain_cost(schedule, job, &later, COST_MARGINAL)
                                           : explain_outlook(schedule, job, &later).cost;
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

void horizon_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    const struct warm_start *warm = request->previous ? request->previous->warm_start : NULL;
    struct horizon horizon = {.turns = MEM_NEW(struct turn, snap->job_count),
                              .count = snap->job_count};
    struct schedule *schedule = &horizon.schedule;
    struct arrival_rate arrivals = warm_start_arrivals(warm, snap, request->now_s);
    schedule_init(schedule, snap, request->now_s, request->seed, arrivals);
    crowding_init(schedule, arrivals);
    search_bias_init(schedule);
    horizon.search = job_search_new(schedule);
    struct snapshot_digest digest = snapshot_digest(snap, request->now_s);
    warm_start_recall(warm, &digest, schedule);
    horizon.calm = warm_start_still_holds(warm, snap, digest.whole, request->now_s);
    book_all(&horizon);
    out->searched = !horizon.calm || warm_start_has_drifted(warm, schedule);
    if (out->searched) {
        out->out_of_steps = !choose_again(&horizon);
        out->out_of_steps |= !improve_together(schedule, horizon.search, request->max_steps);
        for (int pass = 0; pass < MOST_STARTING_PASSES && start_needless_waiters(&horizon);)
            pass++;
    }
    free(horizon.turns);
    out->steps = schedule->steps;
    explain_plan(schedule, horizon.search, request, out);
    out->warm_start = warm_start_save(warm, schedule, &digest, out->replan_s);
    free(digest.jobs);
    job_search_free(horizon.search);
    schedule_clear(schedule);
}
