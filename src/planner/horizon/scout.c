#include "scout.h"

#include <limits.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "route.h"

enum {
    SMALL_POOL = 8, /* is looked at whole */
    SHELF_SITES = 6,
    SITES_PER_SHELF = 2,
    SHELF_TRIES = 8,
    RANDOM_SITES = 3,
    UNBOOKED_TRIES = 32,
    MOST_ON_ONE_NODE = 24, /* leaves room for gangs */
};

struct search {
    struct agenda *agenda;
    const struct task *task;
    size_t config;
    const struct snapshot_config *shape;
    struct pool *pool;
    bool now_only;
    struct scouting *out;
};

static bool has_room_now(const struct search *search, int node)
{
    const struct timeline *timeline = &search->agenda->hosts[node].timeline;
    return usage_fits(timeline->points[0].used,
                      task_pods(search->task, search->shape, search->shape->pods), timeline->limit);
}

static bool alike(const struct agenda *agenda, int a, int b)
{
    const struct host *x = &agenda->hosts[a], *y = &agenda->hosts[b];
    const struct snapshot_node *p = &agenda->snap->nodes[a], *q = &agenda->snap->nodes[b];
    return a == b || (!x->task_count && !y->task_count && x->idle_gpus == y->idle_gpus &&
                      x->timeline.limit.gpus == y->timeline.limit.gpus &&
                      x->full_gpu_watts == y->full_gpu_watts && p->speed == q->speed &&
                      p->faults_per_s == q->faults_per_s && p->startup_s == q->startup_s);
}

static const int *all_on(const struct search *search, int node)
{
    if (search->shape->pods == 1)
        return &search->agenda->node_numbers[node];
    int *nodes = MEM_NEW(int, (size_t)search->shape->pods);
    for (int pod = 0; pod < search->shape->pods; pod++)
        nodes[pod] = node;
    return *MEM_PUSH(search->agenda->kept_nodes, search->agenda->kept_count) = nodes;
}

/* Whether the node suits the job, even if one like it is in the list already. */
static bool offer(struct search *search, int node)
{
    struct scouting *out = search->out;
    if (!scout_suits(search->agenda, search->task, search->shape, node, search->shape->pods) ||
        (search->now_only && !has_room_now(search, node)))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (alike(search->agenda, out->sites[i].nodes[0], node))
            return true;
    if (out->count < MOST_ON_ONE_NODE)
        out->sites[out->count++] =
            site_at(search->agenda, search->task, search->config, all_on(search, node));
    return true;
}

static bool offer_unbooked(struct search *search)
{
    const struct agenda *agenda = search->agenda;
    int end = search->pool->first + search->pool->count;
    for (int rank = search->pool->first, tries = 0; rank < end && tries < UNBOOKED_TRIES; rank++) {
        uint64_t later = agenda->unbooked[rank / 64] >> (rank % 64);
        if (!later) {
            rank |= 63;
            continue;
        }
        rank += __builtin_ctzll(later);
        if (rank < end && offer(search, agenda->by_merit[rank]))
            return true;
        tries++;
    }
    return false;
}

/* Goes once round the shelf from a random node. */
static int offer_shelf(struct search *search, int shelf, int tries)
{
    struct agenda *agenda = search->agenda;
    const uint64_t *allowed = search->task->allowed;
    int type = search->shape->type, found = 0;
    if (!board_shelf_count(&agenda->board, type, shelf))
        return 0;
    int first = (int)rng_below(&agenda->rng, agenda->snap->node_count);
    for (int round = 0; round < 2; round++)
        for (int n = round ? -1 : first - 1;
             found < SITES_PER_SHELF && tries-- > 0 &&
             (n = board_next_of(&agenda->board, type, shelf, n + 1, allowed)) >= 0 &&
             (!round || n < first);)
            found += has_room_now(search, n) && offer(search, n);
    return found;
}

static int offer_shelves(struct search *search, int tries)
{
    int gpus = search->shape->gpus * search->shape->pods, found = 0;
    for (int shelf = gpus < BOARD_SHELVES ? gpus : BOARD_SHELVES - 1;
         shelf < BOARD_SHELVES && shelf <= search->pool->largest.gpus && found < SHELF_SITES;
         shelf++)
        found += offer_shelf(search, shelf, tries);
    return found;
}

static bool was_refused(const struct search *search, struct usage wanted)
{
    const struct agenda *agenda = search->agenda;
    for (size_t i = 0; i < agenda->refusal_count && i < AGENDA_REFUSALS; i++) {
        const struct refusal *refusal = &agenda->refusals[i];
        if (refusal->pool == search->pool && refusal->allowed == search->task->allowed &&
            refusal->releases == search->pool->releases &&
            usage_fits((struct usage){0}, refusal->wanted, wanted))
            return true;
    }
    return false;
}

/* `enough` is set if some site with room now is known already. */
static void offer_room_now(struct search *search, bool enough)
{
    struct agenda *agenda = search->agenda;
    struct usage wanted = task_pods(search->task, search->shape, search->shape->pods);
    if (!board_may_fit(&agenda->board, search->shape) || was_refused(search, wanted))
        return;
    if (!offer_shelves(search, SHELF_TRIES) && !enough && !offer_shelves(search, INT_MAX))
        agenda->refusals[agenda->refusal_count++ % AGENDA_REFUSALS] =
            (struct refusal){search->pool, search->pool->releases, search->task->allowed, wanted};
}

/* From each random place, the next node that suits. */
static void offer_random(struct search *search)
{
    const struct pool *pool = search->pool;
    const int *nodes = &search->agenda->by_merit[pool->first];
    for (int i = 0; i < RANDOM_SITES; i++) {
        int at = (int)rng_below(&search->agenda->rng, (size_t)pool->count), left = pool->count;
        for (; left && !offer(search, nodes[at]); left--)
            at = at + 1 < pool->count ? at + 1 : 0;
        search->agenda->steps += (size_t)(pool->count - left) / 16;
        if (left < pool->count / 2)
            return;
    }
}

static void offer_single_nodes(struct search *search, const struct scout_hints *hints)
{
    const struct pool *pool = search->pool;
    const struct route *route = &search->task->route;
    for (int leg = 0; leg < route->count; leg++)
        offer(search, route->legs[leg].site.nodes[0]);
    if (pool->count <= SMALL_POOL) {
        for (int rank = pool->first; rank < pool->first + pool->count; rank++)
            offer(search, search->agenda->by_merit[rank]);
        return;
    }
    for (size_t i = 0; hints && i < hints->count; i++)
        offer(search, hints->nodes[i]);
    bool found = offer_unbooked(search);
    if (board_within_quota(&search->agenda->board, search->task->job, search->config))
        offer_room_now(search, found);
    if (!search->now_only)
        offer_random(search);
}

void scout(struct agenda *agenda, const struct task *task, size_t config,
           const struct scout_hints *hints, bool now_only, struct scouting *out)
{
    const struct snapshot_config *shape = &task->job->configs[config];
    struct search search = {agenda,   task, config, shape, &agenda->pools[shape->type],
                            now_only, out};
    out->count = 0;
    if (now_only && !board_within_quota(&agenda->board, task->job, config))
        return;
    if (usage_fits((struct usage){0}, task_pods(task, shape, shape->pods), search.pool->largest))
        offer_single_nodes(&search, hints);
    if (shape->pods > 1)
        scout_gang(agenda, task, config, now_only, out);
}
