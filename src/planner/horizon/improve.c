#include "improve.h"

#include <assert.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "route.h"

/* Of all moves, those in which a job is denied its own choice. */
#define FORCED_SHARE 0.5

enum {
    USUAL_STEPS = 20000,
    PATIENCE = 100,   /* failed moves in a row */
    MOST_EFFORT = 10, /* times both of those */
    MOST_MOVED = 6,   /* jobs at once, unless the seed is wide */
    CAPACITY = 32,
};

struct move {
    struct task *tasks[CAPACITY]; /* the first is the seed */
    struct route before[CAPACITY];
    size_t count;
    struct scout_hints cleared;
};

void improve_task(struct agenda *agenda, struct router *router, struct task *task)
{
    if (task->pinned && !task->job->preemptible)
        return;
    struct route kept = task->route, found;
    double kept_cost = agenda_withdraw(agenda, task);
    double cost = router_find(router, task, ROUTER_BEST, NULL, &found);
    agenda_book(agenda, task,
                router_prefers(task, &found, cost, &kept, kept_cost) ? &found : &kept);
}

static bool can_move(const struct task *task)
{
    return !task->pinned && task->route.count;
}

/* What a better place might save. */
static double regret(const struct task *task)
{
    return greater(task->cost - task->fair_cost, 0) + 0.02 * task->money_per_s * task->shortest_s;
}

/* A task at random, by the square root of its regret. `sums` is the running total of that. */
static struct task *draw_seed(struct agenda *agenda, const double *sums)
{
    size_t low = 0, high = agenda->snap->job_count - 1;
    double drawn = rng_unit(&agenda->rng) * sums[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sums[middle] > drawn)
            high = middle;
        else
            low = middle + 1;
    }
    return &agenda->tasks[low];
}

static void include(struct move *move, struct task *task, size_t most)
{
    /* A starved job keeps its place, and one without a deadline stops no other. */
    if (move->count >= most || !can_move(task) || task->starved ||
        (task->job->nodes && isinf(move->tasks[0]->deadline_s)))
        return;
    for (size_t i = 0; i < move->count; i++)
        if (move->tasks[i] == task)
            return;
    move->tasks[move->count++] = task;
}

/* Includes tasks of the node that begin before until_s, from a random one on. */
static void clear_node(struct agenda *agenda, struct move *move, int node, double until_s,
                       size_t most)
{
    const struct host *host = &agenda->hosts[node];
    if (move->cleared.count < COUNT_OF(move->cleared.nodes))
        move->cleared.nodes[move->cleared.count++] = node;
    size_t first = rng_below(&agenda->rng, host->task_count);
    for (size_t i = 0; i < host->task_count && move->count < most; i++) {
        struct task *task = &agenda->tasks[host->tasks[(first + i) % host->task_count]];
        if (task->route.legs[0].start_s <= until_s)
            include(move, task, most);
    }
    agenda->steps += host->task_count / 8;
}

/* Clears the nodes of a site that the seed could use, in one of its better configurations. */
static void clear_rival_site(struct agenda *agenda, struct move *move, double until_s, size_t most)
{
    const struct task *seed = move->tasks[0];
    size_t config = seed->route.legs[0].site.config;
    for (int draw = 0, found = 0; draw < 8 && found < 2; draw++) {
        size_t c = rng_below(&agenda->rng, seed->job->config_count);
        if (seed->prospects[c].possible &&
            (!found++ || seed->prospects[c].least_cost < seed->prospects[config].least_cost))
            config = c;
    }
    const struct snapshot_config *shape = &seed->job->configs[config];
    const struct pool *pool = &agenda->pools[shape->type];
    int at = (int)rng_below(&agenda->rng, (size_t)pool->count), pods = shape->pods;
    for (int tries = 0; tries < pool->count && tries < 64 + shape->pods && pods > 0; tries++) {
        int node = agenda->by_place[pool->first + (at + tries) % pool->count];
        if (!scout_suits(agenda, seed, shape, node, 1))
            continue;
        clear_node(agenda, move, node, until_s, most);
        pods -= agenda->hosts[node].timeline.limit.gpus / shape->gpus;
    }
}

/* Jobs of one quota compete even if they share no node. */
static void clear_quota(struct agenda *agenda, struct move *move, double until_s, size_t most)
{
    size_t count = agenda->snap->job_count, first = rng_below(&agenda->rng, count);
    for (size_t i = 0; i < count && i < 256 && move->count < most; i++) {
        struct task *task = &agenda->tasks[(first + i) % count];
        if (task->job->quota == move->tasks[0]->job->quota &&
            task->route.legs[0].start_s <= until_s)
            include(move, task, most);
    }
}

static void choose_tasks(struct agenda *agenda, struct move *move, struct task *seed)
{
    *move = (struct move){.tasks = {seed}, .count = 1};
    const struct leg *last = &seed->route.legs[seed->route.count - 1];
    const struct snapshot_config *shape = site_config(seed, &last->site);
    size_t most = 2 + rng_below(&agenda->rng, MOST_MOVED - 1);
    double until_s = last->end_s * (rng_below(&agenda->rng, 2) ? 2 : rng_unit(&agenda->rng));
    /* A wide job needs many narrow ones out of its way at once. */
    if (!rng_below(&agenda->rng, 4))
        most += (size_t)(shape->gpus * shape->pods);
    most = most < CAPACITY ? most : CAPACITY;
    if (seed->job->quota && !rng_below(&agenda->rng, 3))
        clear_quota(agenda, move, until_s, most);
    size_t kind = rng_below(&agenda->rng, 3);
    const struct site *own =
        &seed->route.legs[rng_below(&agenda->rng, (size_t)seed->route.count)].site;
    for (int pod = 0; kind != 0 && pod < site_config(seed, own)->pods; pod++)
        clear_node(agenda, move, own->nodes[pod], until_s, kind == 1 ? most : (most + 1) / 2);
    if (kind != 1 || move->count == 1)
        clear_rival_site(agenda, move, until_s, most);
}

static void order_tasks(struct agenda *agenda, struct move *move)
{
    size_t first = move->tasks[0]->starved || rng_below(&agenda->rng, 3);
    bool by_slack = rng_below(&agenda->rng, 2);
    for (size_t i = first; i + 1 < move->count; i++) {
        size_t next = by_slack ? i : i + rng_below(&agenda->rng, move->count - i);
        assert(next < move->count);
        for (size_t k = i + 1; by_slack && k < move->count; k++)
            if (move->tasks[k]->deadline_s - move->tasks[k]->shortest_s <
                move->tasks[next]->deadline_s - move->tasks[next]->shortest_s)
                next = k;
        struct task *task = move->tasks[next];
        move->tasks[next] = move->tasks[i];
        move->tasks[i] = task;
    }
}

/* A job that picks first takes what suits itself. Now and then it is made to take a configuration
 * at random or to start at once, which may suit the others better. */
static bool reroute(struct agenda *agenda, struct router *router, struct move *move, size_t at,
                    struct route *out)
{
    struct task *task = move->tasks[at];
    if (at + 1 < move->count && !task->starved &&
        rng_unit(&agenda->rng) * (double)(move->count - 1) < FORCED_SHARE) {
        move->cleared.config = rng_below(&agenda->rng, task->job->config_count);
        enum router_mode mode = rng_below(&agenda->rng, 4) ? ROUTER_ONLY : ROUTER_NOW;
        if (isfinite(router_find(router, task, mode, &move->cleared, out)))
            return true;
    }
    return isfinite(router_find(router, task, ROUTER_BEST, &move->cleared, out));
}

static bool try_move(struct agenda *agenda, struct router *router, struct move *move)
{
    double gain = 0, still_to_pay = 0, least_gain = 0, costs[CAPACITY] = {0};
    for (size_t i = 0; i < move->count; i++) {
        struct task *task = move->tasks[i];
        move->before[i] = task->route;
        costs[i] = task->cost;
        gain += agenda_withdraw(agenda, task);
        still_to_pay += task->least_cost;
        least_gain += 1e-6 * task->money_per_s * task->shortest_s;
    }
    size_t booked = 0;
    for (; booked < move->count && gain - still_to_pay > least_gain; booked++) {
        struct task *task = move->tasks[booked];
        struct route route;
        if (!reroute(agenda, router, move, booked, &route))
            break;
        gain -= agenda_book(agenda, task, &route);
        still_to_pay -= task->least_cost;
    }
    if (booked == move->count && gain > least_gain)
        return true;
    while (booked-- > 0)
        agenda_withdraw(agenda, move->tasks[booked]);
    for (size_t i = 0; i < move->count; i++) {
        agenda_book(agenda, move->tasks[i], &move->before[i]);
        move->tasks[i]->cost = costs[i];
    }
    return false;
}

/* How many times the usual effort the agenda is worth: more when lateness that a better plan might
 * avoid is large beside the electricity. */
static double effort(const struct agenda *agenda)
{
    double avoidable = 0, electricity = 0;
    for (const struct task *task = agenda->tasks; task < agenda->tasks + agenda->snap->job_count;
         task++) {
        if (!can_move(task))
            continue;
        double late_s = route_expected_late_s(task, &task->route) -
                        greater(0, task->shortest_s - task->deadline_s);
        avoidable += task->late_cost_per_s * greater(0, late_s);
        electricity += task->money_per_s * task->shortest_s;
    }
    return avoidable > 0 ? 1 + (MOST_EFFORT - 1) * avoidable / (avoidable + electricity / 5) : 1;
}

bool improve_together(struct agenda *agenda, struct router *router, size_t steps)
{
    double worth = effort(agenda);
    size_t until_steps = agenda->steps + (steps ? steps : (size_t)(worth * USUAL_STEPS));
    size_t count = agenda->snap->job_count, movable = 0;
    double *sums = MEM_NEW(double, count), sum = 0;
    for (size_t j = 0; j < count; j++) {
        bool moves = can_move(&agenda->tasks[j]);
        movable += moves;
        sums[j] = sum += moves ? sqrt(regret(&agenda->tasks[j])) : 0;
    }
    size_t patience = movable < 2 ? 0 : (size_t)(worth * PATIENCE), failures = 0;
    while (failures < patience && agenda->steps < until_steps) {
        struct task *seed = draw_seed(agenda, sums);
        failures++;
        if (!can_move(seed))
            continue;
        struct move move;
        choose_tasks(agenda, &move, seed);
        order_tasks(agenda, &move);
        if (move.count > 1 && try_move(agenda, router, &move))
            failures = 0;
    }
    free(sums);
    return failures >= patience;
}
