/* Assignments for a job of several pods. Each place for a pod on a stretch of neighbouring nodes
 * gets the time from which it is free for the whole run. At each level of the topology, the domain
 * whose last needed place comes up first is an assignment. */
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "candidates.h"
#include "job_plan.h"
#include "rent.h"

enum {
    STRETCH_NODES = 64,
    STRETCH_NODES_PER_POD = 2,
    MOST_PRICES = 4,
};

struct place {
    int node;
    double free_s;
    double cost; /* of work on the node */
};

struct gang {
    struct schedule *schedule;
    const struct schedule_job *job;
    size_t config;
    const struct snapshot_config *shape;
    int pods;
    bool now_only;
    int first_rank, end_rank; /* in schedule.by_merit, of the nodes to keep to */
    struct place *places;     /* in the order of schedule.by_place */
    size_t count, room;
    struct place *sorted; /* scratch */
    int *nodes;           /* scratch */
    struct candidates *out;
};

static bool comes_before(const struct place *a, const struct place *b)
{
    return a->free_s != b->free_s ? a->free_s < b->free_s : a->cost < b->cost;
}

void candidates_add(struct schedule *schedule, const struct schedule_job *job, size_t config,
                    int *nodes, struct candidates *out)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    int pods = snapshot_pod_count(shape);
    if (!snapshot_keeps_within(schedule->snap, shape, nodes))
        return;
    pod_sets_sort(shape, nodes);
    for (size_t i = 0; i < out->count; i++)
        if (!memcmp(out->assignments[i].nodes, nodes, (size_t)pods * sizeof *nodes))
            return;
    if (out->count < CANDIDATES_MOST)
        out->assignments[out->count++] =
            assignment_at(schedule, job, config, schedule_keep_nodes(schedule, nodes, pods));
}

static void offer(struct gang *gang)
{
    candidates_add(gang->schedule, gang->job, gang->config, gang->nodes, gang->out);
}

static void add_places(struct gang *gang, int n, double from_s)
{
    const struct schedule_node *node = &gang->schedule->nodes[n];
    const struct snapshot_node_spec *spec = &gang->schedule->snap->nodes[n].spec;
    if (node->rank < gang->first_rank || node->rank >= gang->end_rank)
        return;
    double length_s =
        job_work(gang->job, gang->config)->mean * gang->shape->run.median_s / spec->speed +
        gang->schedule->snap->start_delay_s;
    /* A woken node is cheaper, and a slow or shaky one holds up all the others. */
    double watts = node->timeline.points[0].used.gpus ? node->gpu_watts : node->full_gpu_watts;
    double pace = spec->speed == 1 ? 1 : pow(spec->speed, gang->pods);
    double cost = watts / pace * (1 + node->rates->interruptions_per_s * length_s * gang->pods);
    if (node->rented) /* as watts, and so more than any owned node's unless others pay it */
        cost += rent_added_on(gang->schedule, n, from_s, from_s + length_s) / length_s /
                    spec->gpus / gang->schedule->prices.price_scale +
                cost_rent_risk_per_s(node->rates) / gang->schedule->prices.price_scale;
    for (int pods = 1;
         pods <= gang->pods && node_suits_pods(gang->schedule, gang->shape, 0, n, pods); pods++) {
        double free_s = timeline_earliest(&node->timeline, from_s, length_s,
                                          resources_times(gang->shape->pod_sets->requests, pods));
        if (gang->shape->pod_sets->extras)
            free_s = extra_timelines_pods_earliest(&gang->schedule->extras, gang->shape->pod_sets,
                                                   pods, n, free_s, length_s);
        if (gang->count == gang->room)
            gang->places = mem_resize(gang->places, gang->room += gang->room + STRETCH_NODES,
                                      sizeof *gang->places);
        gang->places[gang->count++] = (struct place){n, greater(free_s, spec->startup_s), cost};
        gang->schedule->steps += 2;
    }
}

/* The stretch starts at a random node, and goes on until it has places enough. */
static void survey(struct gang *gang, double from_s, bool whole_pool)
{
    const struct pool *pool = &gang->schedule->pools[gang->shape->type];
    int wanted = whole_pool ? pool->count : STRETCH_NODES + STRETCH_NODES_PER_POD * gang->pods;
    int first =
        pool->count > wanted ? (int)rng_below(&gang->schedule->rng, (size_t)pool->count) : 0;
    gang->count = 0;
    for (int i = 0; i < pool->count && wanted; i++) {
        size_t before = gang->count;
        add_places(gang, gang->schedule->by_place[pool->first + (first + i) % pool->count], from_s);
        wanted -= gang->count > before;
    }
}

/* Leaves the best places of the range in gang.sorted, best first. */
static void pick(struct gang *gang, size_t first, size_t end)
{
    size_t pods = (size_t)gang->pods, count = 0;
    for (size_t i = first; i < end; i++) {
        if (count == pods && !comes_before(&gang->places[i], &gang->sorted[pods - 1]))
            continue;
        size_t at = count < pods ? count++ : pods - 1;
        for (; at && comes_before(&gang->places[i], &gang->sorted[at - 1]); at--)
            gang->sorted[at] = gang->sorted[at - 1];
        gang->sorted[at] = gang->places[i];
    }
}

/* False if no domain has places enough. */
static bool offer_best_domain(struct gang *gang, enum span span)
{
    const struct capacity_node *nodes = gang->schedule->capacity.nodes;
    size_t pods = (size_t)gang->pods, best_spare = 0;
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
    return isfinite(best.free_s);
}

static int compare_domains(const void *left, const void *right, void *context)
{
    const struct gang *gang = context;
    return candidates_compare_domains(gang->schedule, gang->shape,
                                      ((const struct place *)left)->node,
                                      ((const struct place *)right)->node);
}

/* A domain's nodes need not be neighbours: a clique may lie under several switches. */
static bool offer_required_domain(struct gang *gang)
{
    if (gang->count)
        qsort_r(gang->places, gang->count, sizeof *gang->places, compare_domains, gang);
    return offer_best_domain(gang, snapshot_widest_span(gang->shape));
}

static void offer_among(struct gang *gang, double from_s, int first_rank, int end_rank)
{
    gang->first_rank = first_rank;
    gang->end_rank = end_rank;
    survey(gang, from_s, false);
    for (enum span span = SPAN_CLIQUE; span < snapshot_widest_span(gang->shape); span++)
        if (gang->schedule->capacity.domain_counts[span])
            offer_best_domain(gang, span);
    if (!gang->shape->within) {
        offer_best_domain(gang, SPAN_CLUSTER);
    } else if (!offer_required_domain(gang)) {
        survey(gang, from_s, true);
        offer_required_domain(gang);
    }
}

/* Of all nodes, and then of those of each price, which may be worth a wait. */
static void offer_from(struct gang *gang, double from_s)
{
    if (gang->shape->pod_set_count > 1) {
        candidates_unequal(gang->schedule, gang->job, gang->config, from_s, gang->now_only,
                           gang->out);
        return;
    }
    const struct pool *pool = &gang->schedule->pools[gang->shape->type];
    const int *ends = gang->schedule->price_ends;
    int end = pool->first + pool->count;
    offer_among(gang, from_s, pool->first, end);
    for (int rank = pool->first, prices = 0;
         ends && rank < end && ends[pool->first] < end && prices++ < MOST_PRICES; rank = ends[rank])
        offer_among(gang, from_s, rank, ends[rank]);
}

static bool offers_tight_room_now(const struct gang *gang)
{
    for (size_t i = 0; i < gang->out->count; i++) {
        const struct node_assignment *assignment = &gang->out->assignments[i];
        enum span span = snapshot_span(gang->schedule->snap, assignment->nodes, gang->pods);
        if (gang->shape->span_penalty[span] <= gang->shape->span_penalty[SPAN_SWITCH] &&
            schedule_earliest(gang->schedule, gang->job, assignment, 0, 0) == 0)
            return true;
    }
    return false;
}

void candidates_gang(struct schedule *schedule, const struct schedule_job *job, size_t config,
                     bool now_only, struct candidates *out)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    if (now_only && !capacity_may_fit(&schedule->capacity, shape))
        return;
    struct gang gang = {schedule, job,       config, shape, snapshot_pod_count(shape),
                        now_only, .out = out};
    gang.sorted = MEM_NEW(struct place, (size_t)gang.pods);
    gang.nodes = MEM_NEW(int, (size_t)gang.pods);
    for (const struct run_span *run = job->plan.runs; run < job->plan.runs + job->plan.count; run++)
        if (run->assignment.config == config && !run->assignment.stays)
            out->assignments[out->count++] = run->assignment;
    offer_from(&gang, job->release_s);
    if (!now_only && job->prospects[config].cheap_start_s > job->release_s)
        offer_from(&gang, job->prospects[config].cheap_start_s);
    if (job->release_s == 0 && capacity_within_quota(&schedule->capacity, job->input, config) &&
        !offers_tight_room_now(&gang) && capacity_fit(&schedule->capacity, shape, gang.nodes))
        offer(&gang);
    free(gang.places);
    free(gang.sorted);
    free(gang.nodes);
}
