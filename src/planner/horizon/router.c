/* First the best single leg: on each site, a run that begins or ends where room, watts or prices
 * change, or just in time. Then, for a job that may be stopped, pairs of legs: a head that starts
 * now, and a tail that takes over when the deadline calls for another speed, when the head must
 * make way, when the tail's site comes free, or after a peak in the price.
 *
 * Say a job needs 10 h on one GPU or 6 h on two, and is due in 8 h. One leg is late or wasteful; a
 * head of 5 h on one GPU and a tail of 3 h on two ends on time. */
#include "router.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "lane.h"
#include "route.h"

/* A first leg is at least this share of the job's run. */
#define SHORTEST_LEG 0.01

enum {
    HURRIED_CONFIGS = 2,
    KEPT_ANSWERS = 4,
    MOST_LANES = 96,
    MOST_HEADS = 3,
    MOST_TAILS = 6,
    MOST_OPENINGS = 6, /* of a tail's lane, to switch at */
};

/* A lane that might be one of two legs, with its cost for all the work. */
struct pick {
    const struct lane *lane;
    double cost;
};

/* A quota's timeline is long, and the lanes of one configuration ask the same of it. */
struct quota_answer {
    int gpus;
    double length_s, from_s, start_s;
};

struct router {
    struct quota_answer answers[KEPT_ANSWERS];
    size_t answer_count;
    struct agenda *agenda;
    struct task *task;
    enum router_mode mode;
    struct route best;
    double best_cost;
    struct lane lanes[MOST_LANES + 1]; /* the last is for sites that are not kept */
    size_t lane_count;
    size_t most_configs;
    struct scouting scouting;
};

struct router *router_new(struct agenda *agenda)
{
    struct router *router = mem_resize(NULL, 1, sizeof *router);
    router->agenda = agenda;
    router->most_configs = SIZE_MAX;
    return router;
}

void router_free(struct router *router)
{
    free(router);
}

void router_hurry(struct router *router)
{
    router->most_configs = HURRIED_CONFIGS;
}

bool router_prefers(const struct task *task, const struct route *route, double cost,
                    const struct route *other, double other_cost)
{
    if (!route->count || !other->count)
        return route->count;
    if (task->eager && route_starts_now(route) != route_starts_now(other))
        return route_starts_now(route);
    return cost < other_cost - 1e-9 * task->money_per_s * task->shortest_s;
}

static double quota_earliest(struct router *router, const struct site *site, double from_s,
                             double length_s)
{
    const struct snapshot_quota *quota = router->task->job->quota;
    if (!quota)
        return from_s;
    const struct snapshot_config *config = site_config(router->task, site);
    int gpus = config->gpus * config->pods;
    for (size_t i = 0; i < router->answer_count && i < KEPT_ANSWERS; i++) {
        const struct quota_answer *kept = &router->answers[i];
        if (kept->gpus == gpus && fabs(kept->length_s - length_s) < SLIVER_S / 100 &&
            kept->from_s <= from_s && from_s <= kept->start_s)
            return kept->start_s;
    }
    double start_s =
        timeline_earliest(&router->agenda->quotas[quota - router->agenda->snap->quotas], from_s,
                          length_s, (struct usage){.gpus = gpus});
    router->answers[router->answer_count++ % KEPT_ANSWERS] =
        (struct quota_answer){gpus, length_s, from_s, start_s};
    return start_s;
}

/* Prices the route with its last leg on the lane from start_s. False if there is no room. */
static bool try_last_leg(struct router *router, struct route *route, double head_cost,
                         const struct lane *lane, double start_s)
{
    struct agenda *agenda = router->agenda;
    struct leg *leg = &route->legs[route->count - 1];
    leg->start_s = start_s;
    route_time(agenda, router->task, route);
    agenda->steps++;
    if (!lane_has_room(lane, start_s, leg->end_s))
        return false;
    double cost = head_cost + route_penalty(agenda, router->task, route) +
                  lane_cost_until(lane, &agenda->forecast, leg->end_s) -
                  lane_cost_until(lane, &agenda->forecast, start_s);
    agenda->steps += 2;
    if (!router_prefers(router->task, route, cost, &router->best, router->best_cost))
        return true;
    if (quota_earliest(router, &leg->site, start_s, leg->end_s - start_s) > start_s)
        return false;
    router->best = *route;
    router->best_cost = cost;
    return true;
}

static double length_from(const struct router *router, struct route *route, double start_s)
{
    struct leg *leg = &route->legs[route->count - 1];
    leg->start_s = start_s;
    route_time(router->agenda, router->task, route);
    return leg->end_s - start_s;
}

/* The first start from from_s on with room on the lane and in the quota. */
static double first_start(struct router *router, const struct lane *lane, double from_s,
                          double length_s)
{
    const struct lane_piece *end = lane->pieces + lane->count;
    for (;;) {
        const struct lane_piece *piece = lane_piece_at(lane, from_s);
        while (piece->room_until_s <= from_s ||
               piece->room_until_s < from_s + length_s - SLIVER_S) {
            if (++piece == end)
                return INFINITY;
            from_s = piece->from_s;
        }
        double quota_s = quota_earliest(router, &lane->site, from_s, length_s);
        if (quota_s == from_s || isinf(quota_s))
            return quota_s;
        from_s = quota_s;
    }
}

/* Tries the starts of the route's last leg, from from_s on, that can be the best. */
static void try_starts(struct router *router, struct route *route, double head_cost,
                       const struct lane *lane, double from_s)
{
    const struct task *task = router->task;
    double first_s = first_start(router, lane, from_s, length_from(router, route, from_s));
    if (isinf(first_s))
        return;
    try_last_leg(router, route, head_cost, lane, first_s);
    double length_s = length_from(router, route, greater(first_s, lane->site.ready_s));
    double last_s = route_safe_finish_s(router->agenda, task, &lane->site) - length_s;
    if (task->eager || last_s <= first_s)
        return;
    /* So short a wait is not worth a timer. */
    double soonest_s = greater(first_s, SHORTEST_LEG * task->shortest_s);
    double cheap_s = route->count == 1 ? task->prospects[lane->site.config].cheap_start_s
                                       : forecast_cheapest_start(&router->agenda->forecast, first_s,
                                                                 last_s, length_s);
    if (cheap_s > first_s && !try_last_leg(router, route, head_cost, lane, cheap_s) &&
        (cheap_s = first_start(router, lane, cheap_s, length_s)) <= last_s)
        try_last_leg(router, route, head_cost, lane, cheap_s);
    if (last_s > soonest_s)
        try_last_leg(router, route, head_cost, lane, last_s);
    const struct lane_piece *piece = lane_piece_at(lane, first_s) + 1;
    for (; piece < lane->pieces + lane->count && piece->from_s <= last_s + length_s; piece++) {
        bool room = piece->room_until_s > piece->from_s;
        bool had_room = piece[-1].room_until_s > piece[-1].from_s;
        bool better = room && (!had_room || piece->watts < piece[-1].watts);
        double start_s = better ? piece->from_s : piece->from_s - length_s;
        if (start_s > (better ? first_s : soonest_s) && start_s <= last_s)
            try_last_leg(router, route, head_cost, lane, start_s);
    }
}

/* As a single leg from from_s on, if that is finite, and later as one of two. */
static void try_site(struct router *router, const struct site *site, double from_s)
{
    struct lane *lane = &router->lanes[router->lane_count];
    lane_init(lane, router->agenda, router->task, site);
    router->lane_count += router->lane_count < MOST_LANES;
    struct route route = {1, {{.site = *site}}};
    if (isinf(from_s))
        return;
    if (site->stays || router->mode == ROUTER_NOW)
        try_last_leg(router, &route, 0, lane, 0);
    else
        try_starts(router, &route, 0, lane, from_s);
}

static void find_cheap_start(struct router *router, size_t config)
{
    const struct agenda *agenda = router->agenda;
    const struct task *task = router->task;
    struct prospect *prospect = &task->prospects[config];
    if (!isnan(prospect->cheap_start_s) || task->eager)
        return;
    struct route route = {
        1, {{.site = {.config = config, .run_s = task->job->configs[config].run_s}}}};
    double length_s = length_from(router, &route, 0);
    double last_s = route_safe_finish_s(agenda, task, &route.legs[0].site) - length_s;
    prospect->cheap_start_s =
        forecast_cheapest_start(&agenda->forecast, task->release_s, last_s, length_s);
    router->agenda->steps += agenda->forecast.flat ? 0 : 32;
}

/* The untried configuration with the least bound, or config_count. */
static size_t next_config(const struct task *task, size_t after)
{
    const struct prospect *prospects = task->prospects;
    size_t count = task->job->config_count, next = count;
    for (size_t c = 0; c < count; c++) {
        bool later = after == count || prospects[c].least_cost > prospects[after].least_cost ||
                     (prospects[c].least_cost == prospects[after].least_cost && c > after);
        if (prospects[c].possible && later &&
            (next == count || prospects[c].least_cost < prospects[next].least_cost))
            next = c;
    }
    return next;
}

static bool beaten(const struct router *router, double least_cost, double start_s)
{
    return router->best.count && least_cost >= router->best_cost &&
           (!router->task->eager || start_s > 0 || route_starts_now(&router->best));
}

/* No single leg in the configuration starts before this. INFINITY if none can be the best. */
static double first_hopeful_start(struct router *router, size_t config)
{
    const struct task *task = router->task;
    const struct prospect *prospect = &task->prospects[config];
    if (task->pinned || beaten(router, prospect->least_cost, task->release_s))
        return INFINITY;
    if (!task->job->quota)
        return task->release_s;
    double from_s =
        quota_earliest(router, &(struct site){.config = config}, task->release_s, prospect->run_s);
    if (router->mode == ROUTER_NOW && from_s > 0)
        return INFINITY;
    double least_cost =
        prospect->least_energy + task->wait_cost_per_s * from_s +
        task->late_cost_per_s * greater(0, from_s + prospect->run_s - task->deadline_s);
    return beaten(router, least_cost, from_s) ? INFINITY : from_s;
}

static bool is_open(const struct router *router, const struct scout_hints *hints, size_t config)
{
    if (router->mode == ROUTER_OTHER)
        return config != router->task->route.legs[0].site.config;
    return router->mode != ROUTER_ONLY || config == hints->config;
}

static void try_configs(struct router *router, const struct scout_hints *hints, bool may_split)
{
    struct task *task = router->task;
    size_t count = task->job->config_count, tried = 0;
    for (size_t c = next_config(task, count); c < count; c = next_config(task, c)) {
        if (!is_open(router, hints, c))
            continue;
        if (tried++ >= router->most_configs && router->best.count && router->mode == ROUTER_OTHER)
            return;
        double from_s = first_hopeful_start(router, c);
        if (isinf(from_s) && !(may_split && task->prospects[c].least_energy < router->best_cost))
            continue;
        find_cheap_start(router, c);
        scout(router->agenda, task, c, hints, router->mode == ROUTER_NOW, &router->scouting);
        for (size_t i = 0; i < router->scouting.count; i++)
            try_site(router, &router->scouting.sites[i], from_s);
    }
}

/* Keeps the `most` cheapest picks, and at most `alike` of one configuration. */
static size_t add_pick(struct pick *picks, size_t count, size_t most, size_t alike,
                       struct pick pick)
{
    size_t at = count, same = 0, worst_same = count;
    for (size_t i = 0; i < count; i++)
        if (picks[i].lane->site.config == pick.lane->site.config && !picks[i].lane->site.stays) {
            same++;
            worst_same = i;
        }
    if (same >= alike && !pick.lane->site.stays)
        at = worst_same;
    else if (count == most)
        at = count - 1;
    if (at < count && picks[at].cost <= pick.cost)
        return count;
    count += at == count;
    for (; at && picks[at - 1].cost > pick.cost; at--)
        picks[at] = picks[at - 1];
    picks[at] = pick;
    return count;
}

static double shortest_head_s(const struct router *router, const struct site *site)
{
    const struct task *task = router->task;
    const struct agenda *agenda = router->agenda;
    double lead_s = route_lead_s(agenda, task, &(struct route){1, {{.site = *site}}}, 0);
    double locked_s =
        site->stays ? task->job->locked_until_s - agenda->now_s : lead_s + agenda->snap->min_run_s;
    return greater(locked_s, lead_s + greater(SHORTEST_LEG * task->shortest_s, 100 * SLIVER_S));
}

static size_t pick_heads(const struct router *router, struct pick *heads)
{
    const struct task *task = router->task;
    size_t count = 0;
    for (const struct lane *lane = router->lanes; lane < router->lanes + router->lane_count;
         lane++) {
        const struct site *site = &lane->site;
        double until_s = lesser(lane->pieces[0].room_until_s, task->work * site->run_s / 2);
        if (until_s <= 0 || (!site->stays && (task->pinned || task->release_s > 0)) ||
            lane->pieces[0].room_until_s < shortest_head_s(router, site))
            continue;
        double cost =
            lane_cost_until(lane, &router->agenda->forecast, until_s) / until_s * site->run_s;
        count = add_pick(heads, count, MOST_HEADS, 1,
                         (struct pick){lane, site->stays ? -INFINITY : cost});
    }
    return count;
}

/* Lanes with room shortly before the job is due, by the cost of work then; failing that, lanes by
 * how soon they can finish it. */
static size_t pick_tails(struct router *router, const struct lane *head, struct pick *tails)
{
    const struct task *task = router->task;
    const struct forecast *forecast = &router->agenda->forecast;
    double head_end_s = lesser(head->pieces[0].room_until_s, task->work * head->site.run_s);
    double due_s = greater(task->deadline_s, task->shortest_s);
    size_t count = 0;
    for (const struct lane *lane = router->lanes; lane < router->lanes + router->lane_count;
         lane++) {
        if (lane->site.stays)
            continue;
        double length_s = task->work * lane->site.run_s / 3;
        double from_s = greater(0, lesser(head_end_s, due_s - length_s));
        double start_s = first_start(router, lane, from_s, length_s);
        if (isinf(start_s))
            continue;
        double cost = 3 * (lane_cost_until(lane, forecast, start_s + length_s) -
                           lane_cost_until(lane, forecast, start_s));
        double both_s = lesser(head->site.run_s, lane->site.run_s) * task->work;
        cost += task->late_cost_per_s *
                (greater(0, start_s + length_s - due_s) + greater(0, both_s - due_s));
        count = add_pick(tails, count, MOST_TAILS, 2, (struct pick){lane, cost});
    }
    router->agenda->steps += 2 * router->lane_count;
    return count;
}

struct pair {
    const struct lane *head, *tail;
    double first_s, last_s; /* between which the head may end */
};

static void try_switch(struct router *router, const struct pair *pair, double switch_s,
                       bool may_pause)
{
    if (switch_s < pair->first_s || switch_s > pair->last_s ||
        quota_earliest(router, &pair->head->site, 0, switch_s) > 0)
        return;
    struct route route = {2, {{pair->head->site, 0, switch_s}, {.site = pair->tail->site}}};
    double head_cost = lane_cost_until(pair->head, &router->agenda->forecast, switch_s);
    if (may_pause)
        try_starts(router, &route, head_cost, pair->tail, switch_s);
    else
        try_last_leg(router, &route, head_cost, pair->tail, switch_s);
}

/* The switch at which the job ends at finish_s. The end is linear in it. */
static double switch_to_finish(const struct router *router, const struct pair *pair,
                               double finish_s)
{
    struct route route = {2, {{pair->head->site, 0, pair->first_s}, {.site = pair->tail->site}}};
    double end_s = pair->first_s + length_from(router, &route, pair->first_s);
    return pair->first_s +
           (finish_s - end_s) / (1 - pair->tail->site.run_s / pair->head->site.run_s);
}

static void try_pair(struct router *router, const struct lane *head, const struct lane *tail)
{
    const struct task *task = router->task;
    struct route alone = {1, {{.site = head->site}}};
    double whole_s = length_from(router, &alone, 0), room_s = head->pieces[0].room_until_s;
    struct pair pair = {head, tail, shortest_head_s(router, &head->site),
                        lesser(room_s, whole_s - SLIVER_S)};
    if (pair.first_s > pair.last_s)
        return;
    if (room_s < whole_s)
        try_switch(router, &pair, room_s, true);
    if (head->site.config == tail->site.config && !task->eager)
        try_switch(router, &pair,
                   forecast_next_peak_s(&router->agenda->forecast, pair.first_s, pair.last_s),
                   true);
    if (head->site.run_s != tail->site.run_s && !task->eager) {
        double safe_s = route_safe_finish_s(router->agenda, task, &tail->site);
        double switch_s = switch_to_finish(router, &pair, safe_s);
        bool slows = tail->site.run_s > head->site.run_s;
        try_switch(router, &pair, slows ? greater(switch_s, pair.first_s) : switch_s, false);
        if (task->pinned)
            try_switch(router, &pair, pair.first_s, false);
    }
    int tries = 0;
    for (const struct lane_piece *piece = tail->pieces + 1;
         piece < tail->pieces + tail->count && piece->from_s <= pair.last_s &&
         tries < MOST_OPENINGS;
         piece++)
        if (piece->room_until_s > piece->from_s && piece[-1].room_until_s <= piece[-1].from_s) {
            try_switch(router, &pair, piece->from_s, false);
            tries++;
        }
}

static void try_pairs(struct router *router)
{
    struct pick heads[MOST_HEADS], tails[MOST_TAILS];
    size_t head_count = pick_heads(router, heads);
    for (size_t h = 0; h < head_count; h++)
        for (size_t t = 0, count = pick_tails(router, heads[h].lane, tails); t < count; t++)
            try_pair(router, heads[h].lane, tails[t].lane);
}

/* Quick, and sometimes true in error. */
static bool can_start_now(const struct router *router)
{
    const struct task *task = router->task;
    const struct board *board = &router->agenda->board;
    for (size_t c = 0; c < task->job->config_count && task->release_s == 0; c++)
        if (board_within_quota(board, task->job, c) && board_may_fit(board, &task->job->configs[c]))
            return true;
    return false;
}

double router_find(struct router *router, struct task *task, enum router_mode mode,
                   const struct scout_hints *hints, struct route *out)
{
    const struct snapshot_job *job = task->job;
    router->task = task;
    router->mode = mode;
    router->best = (struct route){0};
    router->best_cost = INFINITY;
    router->lane_count = router->answer_count = 0;
    bool may_split = job->preemptible && mode == ROUTER_BEST && !task->starved;
    bool may_stay = job->nodes && (task->pinned || !snapshot_must_leave(router->agenda->snap, job));
    may_split &= may_stay || can_start_now(router);
    if (may_stay && (mode == ROUTER_BEST || task->release_s == 0) &&
        is_open(router, hints, job->config))
        try_site(router, &task->current, 0);
    if (mode != ROUTER_NOW || task->release_s == 0)
        try_configs(router, hints, may_split);
    if (may_split)
        try_pairs(router);
    *out = router->best;
    return router->best_cost;
}
