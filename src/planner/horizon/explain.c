#include "explain.h"

#include <stdlib.h>

#include "../census.h"
#include "andreas/base/mem.h"
#include "route.h"

/* A job that should have ended is looked at again after this share of its run. */
#define OVERRUN_CHECK 0.02

enum {
    THOROUGH_STEPS = 1000000 /* after which alternatives are looked for in haste */
};

struct explainer {
    struct agenda *agenda;
    struct router *router;
    struct census census;
};

static void add_share(const struct agenda *agenda, const struct snapshot_config *config, int node,
                      int gpus, double from_s, double to_s, struct cost *cost)
{
    const struct snapshot *snap = agenda->snap;
    const struct snapshot_node *spec = &snap->nodes[node];
    const struct host *host = &agenda->hosts[node];
    const struct timeline *timeline = &host->timeline;
    double extra_watts = host_extra_watts(host, config, gpus);
    double full_watts = power_share_watts(&spec->power, spec->gpus, gpus);
    for (size_t at = timeline_point_at(timeline, from_s); from_s < to_s; at++) {
        double end_s =
            at + 1 < timeline->count ? lesser(to_s, timeline->points[at + 1].from_s) : to_s;
        int busy = spec->held_gpus + timeline->points[at].used.gpus + gpus;
        double watts = power_share_watts(&spec->power, busy < spec->gpus ? busy : spec->gpus, gpus);
        double sharing = forecast_sharing(&agenda->forecast, from_s, end_s);
        cost_add_energy(cost, &snap->prices, watts + sharing * (full_watts - watts) + extra_watts,
                        agenda->now_s + from_s, agenda->now_s + end_s);
        from_s = end_s;
    }
}

/* When the pods of the leg run, which is before their restart is over. */
static double running_from_s(const struct agenda *agenda, const struct task *task,
                             const struct route *route, int leg)
{
    if (route->legs[leg].site.stays)
        return 0;
    return greater(0, route->legs[leg].start_s + route_lead_s(agenda, task, route, leg) -
                          (leg || task->job->has_run ? task->job->restart_s : 0));
}

struct plan_outlook explain_outlook(const struct agenda *agenda, const struct task *task,
                                    const struct route *route)
{
    if (!route->count)
        return (struct plan_outlook){0};
    struct plan_outlook outlook = {
        .known = true,
        .config = route->legs[0].site.config,
        .start_s = agenda->now_s + running_from_s(agenda, task, route, 0),
        .finish_s = agenda->now_s + route->legs[route->count - 1].end_s,
        .cost.late_s = route_expected_late_s(task, route),
    };
    outlook.cost.lateness = outlook.cost.late_s * task->job->late_cost_per_s;
    for (int i = 0; i < route->count; i++) {
        const struct leg *leg = &route->legs[i];
        const struct snapshot_config *config = site_config(task, &leg->site);
        for (int pod = 0, count; pod < config->pods; pod += count) {
            count = pods_together(leg->site.nodes, config->pods, pod);
            add_share(agenda, config, leg->site.nodes[pod], count * config->gpus,
                      running_from_s(agenda, task, route, i), leg->end_s, &outlook.cost);
        }
    }
    return outlook;
}

/* The cheapest start on GPUs that are free now, though promised to others before it would end. */
static struct route barge_in(struct explainer *explainer, const struct task *task)
{
    struct agenda *agenda = explainer->agenda;
    struct route best = {0};
    double best_cost = INFINITY;
    for (size_t c = 0; c < task->job->config_count; c++) {
        if (!task->prospects[c].possible || !board_within_quota(&agenda->board, task->job, c))
            continue;
        struct scouting found;
        scout(agenda, task, c, NULL, true, &found);
        for (size_t i = 0; i < found.count; i++) {
            if (agenda_earliest(agenda, task, &found.sites[i], 0, 0) > 0)
                continue;
            struct route route = {1, {{.site = found.sites[i]}}};
            route_time(agenda, task, &route);
            struct plan_outlook outlook = explain_outlook(agenda, task, &route);
            if (cost_total(&outlook.cost) < best_cost) {
                best = route;
                best_cost = cost_total(&outlook.cost);
            }
            break;
        }
    }
    return best;
}

static bool quota_holds_back(const struct agenda *agenda, const struct task *task)
{
    const struct leg *leg = &task->route.legs[0];
    const struct snapshot_config *config = site_config(task, &leg->site);
    return task->job->quota &&
           timeline_earliest(&agenda->quotas[task->job->quota - agenda->snap->quotas], 0,
                             leg->end_s - leg->start_s,
                             (struct usage){.gpus = config->gpus * config->pods}) > 0;
}

/* `now` is the task's best route that starts now and disturbs no other. */
static enum plan_reason reason_to_wait(struct explainer *explainer, const struct task *task,
                                       const struct route *now)
{
    const struct agenda *agenda = explainer->agenda;
    if (!task->route.count)
        return census_reason(&explainer->census, &agenda->board, task->job, agenda->now_s);
    if (task->release_s > 0)
        return REASON_NOT_BEFORE;
    const struct leg *leg = &task->route.legs[0];
    double length_s = leg->end_s - leg->start_s;
    double price_now = forecast_price(&agenda->forecast, 0, length_s);
    double price_then = forecast_price(&agenda->forecast, leg->start_s, leg->end_s);
    bool cheaper = price_then < price_now - 0.01 * fabs(price_now);
    bool by_choice = leg->start_s > agenda_earliest(agenda, task, &leg->site, 0, length_s);
    if (cheaper && !task->eager && (now->count || by_choice))
        return REASON_CHEAPER_POWER;
    if (!now->count || task->eager)
        return quota_holds_back(agenda, task) ? REASON_QUOTA : REASON_NO_ROOM;
    const struct site *free_site = &now->legs[0].site;
    bool as_good = free_site->config == leg->site.config && free_site->run_s <= leg->site.run_s;
    return by_choice || as_good ? REASON_SHARED_NODE : REASON_NO_ROOM;
}

static double next_price_change_s(const struct forecast *forecast, double after_s)
{
    for (size_t i = forecast_step_at(forecast, after_s) + 1; i < forecast->count; i++)
        if (forecast->steps[i].price_changes)
            return forecast->steps[i].from_s;
    return INFINITY;
}

/* For a job that runs or finds no room: another configuration, or else the cheapest later start. */
static struct route other_way(struct explainer *explainer, struct task *task)
{
    struct route route = {0};
    if (task->pinned && !task->job->preemptible)
        return route;
    struct task unpinned = *task;
    unpinned.pinned = false;
    if (task->pinned)
        unpinned.release_s = task->job->locked_until_s - explainer->agenda->now_s;
    if (isfinite(router_find(explainer->router, &unpinned, ROUTER_OTHER, NULL, &route)))
        return route;
    const struct leg *first = &task->route.legs[0];
    double later_s = next_price_change_s(&explainer->agenda->forecast, first->start_s);
    unpinned.release_s = greater(unpinned.release_s, lesser(later_s, first->end_s));
    router_find(explainer->router, &unpinned, ROUTER_ONLY,
                &(struct scout_hints){.config = first->site.config}, &route);
    return route;
}

static void explain_task(struct explainer *explainer, struct task *task, bool with_alternative,
                         struct plan_job *out)
{
    struct agenda *agenda = explainer->agenda;
    const struct route chosen = task->route;
    struct route other = {0};
    agenda_withdraw(agenda, task);
    out->chosen = explain_outlook(agenda, task, &chosen);
    if (route_starts_now(&chosen)) {
        const struct site *site = &chosen.legs[0].site;
        out->nodes = mem_copy(site->stays ? task->job->nodes : site->nodes,
                              (size_t)site_config(task, site)->pods, sizeof *out->nodes);
    } else {
        if (chosen.count)
            router_find(explainer->router, task, ROUTER_NOW, NULL, &other);
        out->reason = reason_to_wait(explainer, task, &other);
    }
    struct rng rng = agenda->rng;
    if (with_alternative && chosen.count && !other.count && !out->nodes)
        other = barge_in(explainer, task);
    if (with_alternative && chosen.count && !other.count)
        other = other_way(explainer, task);
    if (with_alternative)
        out->alternative = explain_outlook(agenda, task, &other);
    agenda->rng = rng;
    agenda_book(agenda, task, &chosen);
}

/* Whether the leg's GPUs come free only at its start, which an event will announce. */
static bool follows_another(const struct agenda *agenda, const struct task *task,
                            const struct leg *leg)
{
    return agenda_earliest(agenda, task, &leg->site, greater(0, leg->start_s - 2 * SLIVER_S), 0) >=
           leg->start_s;
}

/* When the task needs another look, in seconds from now. */
static double next_look_s(const struct agenda *agenda, const struct task *task)
{
    const struct snapshot *snap = agenda->snap;
    const struct route *route = &task->route;
    const struct leg *first = &route->legs[0];
    double look_s = task->release_s > 0 ? task->release_s : INFINITY;
    if (!route->count)
        return look_s;
    if (!route_starts_now(route)) {
        double starves_s = task->blocked_since_s + snap->starvation_s - agenda->now_s;
        if (snap->starvation_s > 0 && starves_s > 0)
            look_s = lesser(look_s, starves_s);
        double grace_s =
            follows_another(agenda, task, first) ? OVERRUN_CHECK * task->shortest_s : 0;
        return lesser(look_s, greater(first->start_s, grace_s));
    }
    if (!task->job->preemptible)
        return INFINITY;
    double unlocks_s = first->site.stays ? task->job->locked_until_s - agenda->now_s
                       : snap->min_run_s > 0
                           ? running_from_s(agenda, task, route, 0) + snap->min_run_s
                           : 0;
    look_s = unlocks_s > 0 && unlocks_s < first->end_s ? unlocks_s : INFINITY;
    if (route->count == 2)
        return lesser(look_s, first->end_s);
    if (task->eager)
        return look_s;
    /* A pause may pay once the price changes, and a faster configuration once it overruns. */
    double price_s = next_price_change_s(&agenda->forecast, 0);
    if (price_s < first->end_s)
        look_s = lesser(look_s, price_s);
    return lesser(look_s, first->end_s + OVERRUN_CHECK * first->site.run_s);
}

void explain_plan(struct agenda *agenda, struct router *router, bool with_alternatives,
                  struct plan *out)
{
    struct explainer explainer = {agenda, router, .census = {.snap = agenda->snap}};
    size_t hurry_steps = agenda->steps + THOROUGH_STEPS;
    for (size_t j = 0; j < out->job_count; j++) {
        if (agenda->steps > hurry_steps)
            router_hurry(router);
        struct task *task = &agenda->tasks[j];
        explain_task(&explainer, task, with_alternatives, &out->jobs[j]);
        enum plan_reason reason = out->jobs[j].reason;
        task->blocked_since_s = reason == REASON_NO_ROOM || reason == REASON_QUOTA
                                    ? lesser(task->blocked_since_s, agenda->now_s)
                                    : INFINITY;
        out->replan_s = lesser(out->replan_s, agenda->now_s + next_look_s(agenda, task));
    }
    census_clear(&explainer.census);
}
