/* The `horizon` policy. It keeps a schedule of every job to its expected end, and at each call:
 *
 * 1. books the jobs that run, then those that starve, then what is left of the last plan;
 * 2. routes the jobs that are new or lost their place, most urgent first;
 * 3. unless nothing has happened, lets each job choose again, then searches in small groups;
 * 4. starts every job whose wait saves too little. */
#include <stdlib.h>

#include "../policies.h"
#include "andreas/base/mem.h"
#include "explain.h"
#include "improve.h"
#include "memory.h"
#include "route.h"

enum {
    CHOOSING_STEPS = 1000000,
    FEW_JOBS = 1000,
    MOST_STARTING_PASSES = 3,
};

enum stage {
    STAGE_STARVED,
    STAGE_RECALLED,
    STAGE_NEW,
    STAGE_NEW_EAGER,
};

struct turn {
    struct task *task;
    enum stage stage;
    double time_s;
    struct route recalled;
};

struct horizon {
    struct agenda agenda;
    struct router *router;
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
    return a->task->job->id < b->task->job->id ? -1 : a->task->job->id > b->task->job->id;
}

/* Whether the recalled route starts from where the job truly is. A running job leaves only if the
 * old plan had it leave by now. */
static bool still_applies(const struct agenda *agenda, const struct task *task,
                          const struct route *route)
{
    const struct leg *first = &route->legs[0];
    if (!route->count || !task->job->nodes)
        return route->count &&
               (route->count == 1 || (task->job->preemptible && task->release_s == 0));
    if (!first->site.stays)
        return !task->pinned && task->due_to_leave;
    if (!task->pinned && snapshot_must_leave(agenda->snap, task->job))
        return false;
    return route->count == 1 ||
           (task->job->preemptible && first->end_s >= task->job->locked_until_s - agenda->now_s);
}

/* Books what the job holds now, room or not. A first leg that is to end holds only until then. */
static void book_running(struct agenda *agenda, struct turn *turn)
{
    struct task *task = turn->task;
    struct route *recalled = &turn->recalled;
    struct route whole = {1, {{.site = task->current}}};
    bool leaves = recalled->count ? !recalled->legs[0].site.stays
                                  : !task->pinned && snapshot_must_leave(agenda->snap, task->job);
    if (!task->job->nodes || leaves)
        return;
    route_time(agenda, task, &whole);
    if (recalled->count == 2 && recalled->legs[0].end_s < whole.legs[0].end_s)
        whole.legs[0].end_s = recalled->legs[0].end_s;
    else
        *recalled = whole;
    agenda_book(agenda, task, &whole);
}

static void take_turn(const struct agenda *agenda, struct turn *turn)
{
    struct task *task = turn->task;
    const struct snapshot *snap = agenda->snap;
    const struct route *recalled = &turn->recalled;
    task->starved = !task->job->nodes && snap->starvation_s > 0 &&
                    agenda->now_s >= task->blocked_since_s + snap->starvation_s - SLIVER_S;
    task->eager |= task->starved;
    if (task->starved) {
        task->wait_cost_per_s = greater(task->wait_cost_per_s, task->money_per_s);
        turn->stage = STAGE_STARVED;
        turn->time_s = task->blocked_since_s;
    } else if (recalled->count) {
        turn->stage = STAGE_RECALLED;
        turn->time_s =
            recalled->legs[recalled->legs[0].site.stays ? recalled->count - 1 : 0].start_s;
    } else {
        turn->stage = task->eager ? STAGE_NEW_EAGER : STAGE_NEW;
        turn->time_s = task->eager ? task->job->submit_s : task->deadline_s - task->shortest_s;
    }
}

/* Moves the route's last leg to where it has room. False if the route cannot be kept. */
static bool mend(const struct agenda *agenda, const struct task *task, struct route *route)
{
    struct leg *first = &route->legs[0], *last = &route->legs[route->count - 1];
    if (route->count == 2 &&
        (route_last_work(agenda, task, route) <= 0 ||
         (!first->site.stays && agenda_earliest(agenda, task, &first->site, 0, first->end_s) > 0)))
        return false;
    last->start_s = greater(last->start_s, route->count == 2 ? first->end_s : task->release_s);
    route_time(agenda, task, route);
    last->start_s =
        agenda_earliest(agenda, task, &last->site, last->start_s, last->end_s - last->start_s);
    route_time(agenda, task, route);
    return isfinite(last->start_s);
}

static void book_turn(struct horizon *horizon, struct turn *turn)
{
    struct agenda *agenda = &horizon->agenda;
    struct task *task = turn->task;
    struct route route = turn->recalled;
    if (route.count == 1 && route.legs[0].site.stays)
        return;
    agenda_withdraw(agenda, task);
    task->route = route;
    if ((task->starved && !horizon->calm) || !route.count || !mend(agenda, task, &route))
        router_find(horizon->router, task, ROUTER_BEST, NULL, &route);
    if (!route_starts_now(&route) && task->pinned) {
        route = (struct route){1, {{.site = task->current}}};
        route_time(agenda, task, &route);
    }
    agenda_book(agenda, task, &route);
}

static void book_all(struct horizon *horizon)
{
    struct agenda *agenda = &horizon->agenda;
    for (size_t j = 0; j < horizon->count; j++) {
        struct task *task = &agenda->tasks[j];
        struct turn *turn = &horizon->turns[j];
        turn->task = task;
        if (still_applies(agenda, task, &task->route))
            turn->recalled = task->route;
        task->route.count = 0;
        book_running(agenda, turn);
        take_turn(agenda, turn);
    }
    qsort(horizon->turns, horizon->count, sizeof *horizon->turns, compare_turns);
    for (size_t j = 0; j < horizon->count; j++)
        book_turn(horizon, &horizon->turns[j]);
}

/* In the order of their starts, so that each can move up into room that the last has left. Among
 * very many jobs it begins at a random one, and once out of steps turns only to those that run
 * late. */
static bool choose_again(struct horizon *horizon)
{
    struct agenda *agenda = &horizon->agenda;
    size_t until_steps = agenda->steps + CHOOSING_STEPS;
    size_t first = horizon->count > FEW_JOBS ? rng_below(&agenda->rng, horizon->count) : 0;
    for (size_t j = 0; j < horizon->count; j++) {
        const struct turn *turn = &horizon->turns[(first + j) % horizon->count];
        const struct route *route = &turn->task->route;
        if (turn->stage == STAGE_RECALLED &&
            (agenda->steps < until_steps ||
             (route_starts_now(route) && route_expected_late_s(turn->task, route) > 0)))
            improve_task(agenda, horizon->router, turn->task);
    }
    return agenda->steps < until_steps;
}

/* Returns whether any started, which may have left room for another. */
static bool start_needless_waiters(struct horizon *horizon)
{
    bool any = false;
    struct agenda *agenda = &horizon->agenda;
    for (size_t j = 0; j < horizon->count; j++) {
        struct task *task = horizon->turns[j].task;
        struct route later = task->route, now;
        if (!later.count || route_starts_now(&later))
            continue;
        double later_cost = agenda_withdraw(agenda, task);
        double now_cost = router_find(horizon->router, task, ROUTER_NOW, NULL, &now);
        bool starts = router_prefers(task, &now, now_cost, &later, later_cost);
        if (now.count && !starts) {
            struct cost cost_now = explain_outlook(agenda, task, &now).cost;
            struct cost cost_later = explain_outlook(agenda, task, &later).cost;
            starts = cost_total(&cost_now) - cost_total(&cost_later) <= agenda->snap->min_saving;
        }
        agenda_book(agenda, task, starts ? &now : &later);
        any |= starts;
    }
    return any;
}

void horizon_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    const struct plan_memory *memory = request->previous ? request->previous->memory : NULL;
    struct horizon horizon = {.turns = MEM_NEW(struct turn, snap->job_count),
                              .count = snap->job_count};
    struct agenda *agenda = &horizon.agenda;
    agenda_init(agenda, snap, request->now_s, request->seed,
                memory_demand(memory, snap, request->now_s));
    horizon.router = router_new(agenda);
    memory_recall(memory, agenda);
    horizon.calm = memory_still_holds(memory, agenda);
    book_all(&horizon);
    if (!horizon.calm || memory_has_drifted(memory, agenda)) {
        out->out_of_steps = !choose_again(&horizon);
        out->out_of_steps |= !improve_together(agenda, horizon.router, request->max_steps);
        for (int pass = 0; pass < MOST_STARTING_PASSES && start_needless_waiters(&horizon);)
            pass++;
    }
    out->steps = agenda->steps;
    explain_plan(agenda, horizon.router, !request->no_alternatives, out);
    out->memory = memory_save(memory, agenda, out->replan_s);
    router_free(horizon.router);
    agenda_clear(agenda);
    free(horizon.turns);
}
