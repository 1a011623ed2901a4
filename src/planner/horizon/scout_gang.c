/* Sites for a job of several pods. Each place for a pod on a stretch of neighbouring nodes gets the
 * time from which it is free for the whole run. At each level of the topology, the domain whose
 * last needed place comes up first is a site. */
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "route.h"
#include "scout.h"

enum {
    STRETCH_NODES = 64,
    STRETCH_NODES_PER_POD = 2,
};

struct place {
    int node;
    double free_s;
    double cost; /* of work on the node */
};

struct gang {
    struct agenda *agenda;
    const struct task *task;
    size_t config;
    const struct snapshot_config *shape;
    struct place *places; /* in the order of agenda.by_place */
    size_t count;
    struct place *sorted; /* scratch */
    int *nodes;           /* scratch */
    struct scouting *out;
};

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static bool comes_before(const struct place *a, const struct place *b)
{
    return a->free_s != b->free_s ? a->free_s < b->free_s : a->cost < b->cost;
}

static void offer(struct gang *gang)
{
    size_t pods = (size_t)gang->shape->pods;
    struct scouting *out = gang->out;
    qsort(gang->nodes, pods, sizeof *gang->nodes, compare_ints);
    for (size_t i = 0; i < out->count; i++)
        if (!memcmp(out->sites[i].nodes, gang->nodes, pods * sizeof *gang->nodes))
            return;
    if (out->count < SCOUT_MOST_SITES)
        out->sites[out->count++] =
            site_at(gang->agenda, gang->task, gang->config,
                    agenda_keep_nodes(gang->agenda, gang->nodes, gang->shape->pods));
}

static void add_places(struct gang *gang, int node, double from_s)
{
    const struct host *host = &gang->agenda->hosts[node];
    const struct snapshot_node *spec = &gang->agenda->snap->nodes[node];
    double length_s =
        gang->task->work * gang->shape->run_s / spec->speed + gang->agenda->snap->start_delay_s;
    /* A woken node is cheaper, and a slow or shaky one holds up all the others. */
    double watts = host->timeline.points[0].used.gpus ? host->gpu_watts : host->full_gpu_watts;
    double cost = watts / pow(spec->speed, gang->shape->pods) *
                  (1 + spec->faults_per_s * length_s * gang->shape->pods);
    for (int pods = 1; pods <= gang->shape->pods &&
                       scout_suits(gang->agenda, gang->task, gang->shape, node, pods);
         pods++) {
        double free_s = timeline_earliest(&host->timeline, from_s, length_s,
                                          task_pods(gang->task, gang->shape, pods));
        *MEM_PUSH(gang->places, gang->count) =
            (struct place){node, greater(free_s, spec->startup_s), cost};
        gang->agenda->steps += 2;
    }
}

/* The stretch starts at a random node, and goes on until it has places enough. */
static void survey(struct gang *gang, double from_s)
{
    const struct pool *pool = &gang->agenda->pools[gang->shape->type];
    int wanted = STRETCH_NODES + STRETCH_NODES_PER_POD * gang->shape->pods;
    int first = pool->count > wanted ? (int)rng_below(&gang->agenda->rng, (size_t)pool->count) : 0;
    gang->count = 0;
    for (int i = 0; i < pool->count && wanted; i++) {
        size_t before = gang->count;
        add_places(gang, gang->agenda->by_place[pool->first + (first + i) % pool->count], from_s);
        wanted -= gang->count > before;
    }
}

/* Leaves the best places of the range in gang.sorted, best first. */
static void pick(struct gang *gang, size_t first, size_t end)
{
    size_t pods = (size_t)gang->shape->pods, count = 0;
    for (size_t i = first; i < end; i++) {
        if (count == pods && !comes_before(&gang->places[i], &gang->sorted[pods - 1]))
            continue;
        size_t at = count < pods ? count++ : pods - 1;
        for (; at && comes_before(&gang->places[i], &gang->sorted[at - 1]); at--)
            gang->sorted[at] = gang->sorted[at - 1];
        gang->sorted[at] = gang->places[i];
    }
}

static void offer_best_domain(struct gang *gang, enum span span)
{
    const struct board_node *nodes = gang->agenda->board.nodes;
    size_t pods = (size_t)gang->shape->pods, best_spare = 0;
    struct place best = {.free_s = INFINITY};
    for (size_t first = 0, end; first < gang->count; first = end) {
        int domain = nodes[gang->places[first].node].domain[span];
        for (end = first;
             end < gang->count && nodes[gang->places[end].node].domain[span] == domain;)
            end++;
        if (!domain || end - first < pods)
            continue;
        pick(gang, first, end);
        const struct place *last = &gang->sorted[pods - 1];
        size_t spare = 0;
        for (size_t i = first; i < end; i++)
            spare += gang->places[i].free_s <= last->free_s;
        if (!comes_before(last, &best) && (comes_before(&best, last) || spare >= best_spare))
            continue;
        best = *last;
        best_spare = spare;
        for (size_t pod = 0; pod < pods; pod++)
            gang->nodes[pod] = gang->sorted[pod].node;
    }
    if (isfinite(best.free_s))
        offer(gang);
}

static void offer_from(struct gang *gang, double from_s)
{
    survey(gang, from_s);
    for (enum span span = SPAN_CLIQUE; span < SPAN_COUNT; span++)
        if (gang->agenda->board.domain_counts[span])
            offer_best_domain(gang, span);
}

static bool offers_tight_room_now(const struct gang *gang)
{
    for (size_t i = 0; i < gang->out->count; i++) {
        const struct site *site = &gang->out->sites[i];
        enum span span = snapshot_span(gang->agenda->snap, site->nodes, gang->shape->pods);
        if (gang->shape->span_penalty[span] <= gang->shape->span_penalty[SPAN_SWITCH] &&
            agenda_earliest(gang->agenda, gang->task, site, 0, 0) == 0)
            return true;
    }
    return false;
}

void scout_gang(struct agenda *agenda, const struct task *task, size_t config, bool now_only,
                struct scouting *out)
{
    const struct snapshot_config *shape = &task->job->configs[config];
    if (now_only && !board_may_fit(&agenda->board, shape))
        return;
    struct gang gang = {agenda, task, config, shape, .out = out};
    gang.sorted = MEM_NEW(struct place, (size_t)shape->pods);
    gang.nodes = MEM_NEW(int, (size_t)shape->pods);
    for (const struct leg *leg = task->route.legs; leg < task->route.legs + task->route.count;
         leg++)
        if (leg->site.config == config && !leg->site.stays)
            out->sites[out->count++] = leg->site;
    offer_from(&gang, task->release_s);
    if (!now_only && task->prospects[config].cheap_start_s > task->release_s)
        offer_from(&gang, task->prospects[config].cheap_start_s);
    if (task->release_s == 0 && board_within_quota(&agenda->board, task->job, config) &&
        !offers_tight_room_now(&gang) && board_fit(&agenda->board, task->job, config, gang.nodes))
        offer(&gang);
    free(gang.places);
    free(gang.sorted);
    free(gang.nodes);
}
