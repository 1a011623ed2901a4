/* Assignments for a job of unequal pods. Whether a node has room for one of them depends on which
 * others go there, so they are packed as a whole: into each domain of a stretch of neighbouring
 * nodes, at each time that GPUs come free there, until they fit. */
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "candidates.h"
#include "job_plan.h"

enum {
    STRETCH_NODES = 32, /* for each set, and two more for each pod */
    /* So many times are tried one after the other, as many again in strides, and then the last. */
    NEAR_TIMES = 12,
};

struct packing {
    struct schedule *schedule;
    const struct snapshot_config *shape;
    double length_s;         /* on nodes of speed 1 */
    struct node_room *rooms; /* in the order of schedule.by_place */
    size_t count;
    int *nodes; /* scratch */
    bool owned_only;
    double time_s; /* that is being tried */
};

/* The stretch starts at a random node, and goes on until each set has nodes enough. Pods that
 * must share a domain get the whole pool. */
static void survey(struct packing *packing, int type)
{
    struct schedule *schedule = packing->schedule;
    const struct snapshot_config *shape = packing->shape;
    const struct pool *pool = &schedule->pools[type];
    int *found = MEM_NEW(int, (size_t)shape->pod_set_count), short_sets = 0;
    for (int s = 0; s < shape->pod_set_count; s++)
        short_sets += snapshot_set_type(shape, &shape->pod_sets[s]) == type;
    int first = short_sets && pool->count > STRETCH_NODES + 2 * snapshot_pod_count(shape)
                    ? (int)rng_below(&schedule->rng, (size_t)pool->count)
                    : 0;
    int wanted = shape->within ? pool->count : STRETCH_NODES + 2 * snapshot_pod_count(shape);
    for (int i = 0; i < pool->count && short_sets; i++) {
        int node = schedule->by_place[pool->first + (first + i) % pool->count];
        bool useful = false;
        for (int s = 0; s < shape->pod_set_count; s++)
            if (found[s] < wanted && !(packing->owned_only && schedule->nodes[node].rented) &&
                node_suits_pods(schedule, shape, s, node, 1)) {
                useful = true;
                short_sets -= ++found[s] == wanted;
            }
        if (useful)
            *MEM_PUSH(packing->rooms, packing->count) =
                (struct node_room){.node = node, .type = type};
    }
    free(found);
}

static double length_on(const struct packing *packing, int node)
{
    const struct snapshot *snap = packing->schedule->snap;
    return packing->length_s / snap->nodes[node].spec.speed + snap->start_delay_s;
}

static int64_t extra_left(const void *context, int node, size_t resource)
{
    const struct packing *packing = context;
    return extra_timelines_room(&packing->schedule->extras, node, resource, packing->time_s,
                                length_on(packing, node));
}

static bool packs_at(struct packing *packing, struct node_room *rooms, size_t count, double time_s)
{
    struct schedule *schedule = packing->schedule;
    for (size_t i = 0; i < count; i++) {
        const struct snapshot_node_spec *spec = &schedule->snap->nodes[rooms[i].node].spec;
        double length_s = length_on(packing, rooms[i].node);
        rooms[i].room =
            time_s < spec->startup_s
                ? (struct resources){0}
                : timeline_room(&schedule->nodes[rooms[i].node].timeline, time_s, length_s);
    }
    schedule->steps += 2 * count;
    packing->time_s = time_s;
    return pod_sets_pack(packing->shape, rooms, count, (struct extras_room){extra_left, packing},
                         packing->nodes);
}

/* The first time after after_s, and the last of all, at which one of the nodes changes. */
static double next_change_s(const struct packing *packing, const struct node_room *rooms,
                            size_t count, double after_s, double *last_s)
{
    double next_s = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const struct timeline *timeline = &packing->schedule->nodes[rooms[i].node].timeline;
        double startup_s = packing->schedule->snap->nodes[rooms[i].node].spec.startup_s;
        size_t at = timeline_point_at(timeline, after_s) + 1;
        if (at < timeline->count)
            next_s = lesser(next_s, timeline->points[at].from_s);
        if (startup_s > after_s)
            next_s = lesser(next_s, startup_s);
        *last_s =
            greater(*last_s, greater(startup_s, timeline->points[timeline->count - 1].from_s));
    }
    return next_s;
}

/* Leaves the packing in packing.nodes. INFINITY if there is none before before_s. */
static double first_packing_s(struct packing *packing, struct node_room *rooms, size_t count,
                              double time_s, double before_s)
{
    double last_s = 0;
    for (int tries = 0; time_s < before_s; tries++) {
        if (packs_at(packing, rooms, count, time_s))
            return time_s;
        if (tries == 2 * NEAR_TIMES && time_s < last_s) {
            time_s = last_s;
            continue;
        }
        double stride_s = tries < NEAR_TIMES ? 0 : (last_s - time_s) / 4;
        time_s = next_change_s(packing, rooms, count, time_s + stride_s, &last_s);
    }
    return INFINITY;
}

/* Writes the nodes in the domain of this level that has room first. */
static bool pack_best_domain(struct packing *packing, enum span span, double from_s,
                             double before_s, int *out)
{
    const struct capacity_node *nodes = packing->schedule->capacity.nodes;
    struct node_room *rooms = packing->rooms;
    bool found = false;
    for (size_t first = 0, end; first < packing->count; first = end) {
        int domain = nodes[rooms[first].node].domain[span];
        for (end = first; end < packing->count && nodes[rooms[end].node].domain[span] == domain;)
            end++;
        double start_s =
            domain ? first_packing_s(packing, rooms + first, end - first, from_s, before_s)
                   : INFINITY;
        if (isinf(start_s))
            continue;
        before_s = start_s;
        found = true;
        memcpy(out, packing->nodes, (size_t)snapshot_pod_count(packing->shape) * sizeof *out);
    }
    return found;
}

static int compare_domains(const void *left, const void *right, void *context)
{
    const struct packing *packing = context;
    return candidates_compare_domains(packing->schedule, packing->shape,
                                      ((const struct node_room *)left)->node,
                                      ((const struct node_room *)right)->node);
}

static void offer_packings(struct packing *packing, const struct schedule_job *job, size_t config,
                           double from_s, double before_s, struct candidates *out)
{
    struct schedule *schedule = packing->schedule;
    int *best = MEM_NEW(int, (size_t)snapshot_pod_count(packing->shape));
    packing->count = 0;
    for (int type = 0; type < (int)schedule->snap->type_count; type++)
        survey(packing, type);
    if (packing->shape->within && packing->count)
        qsort_r(packing->rooms, packing->count, sizeof *packing->rooms, compare_domains, packing);
    /* Nodes of a narrower domain are together only within a type. */
    enum span widest = snapshot_widest_span(packing->shape);
    for (enum span span = snapshot_mixes_types(packing->shape) ? widest : SPAN_CLIQUE;
         span <= widest; span++)
        if (schedule->capacity.domain_counts[span] &&
            pack_best_domain(packing, span, from_s, before_s, best))
            candidates_add(schedule, job, config, best, out);
    free(best);
}

void candidates_unequal(struct schedule *schedule, const struct schedule_job *job, size_t config,
                        double from_s, bool now_only, struct candidates *out)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    size_t pods = (size_t)snapshot_pod_count(shape);
    struct packing packing = {schedule, shape, job_work(job, config)->mean * shape->run.median_s,
                              .nodes = MEM_NEW(int, pods)};
    offer_packings(&packing, job, config, from_s, now_only ? from_s + SLIVER_S : INFINITY, out);
    const struct pool *pool = &schedule->pools[shape->type];
    packing.owned_only = pool->owned_count && pool->owned_count < pool->count;
    if (packing.owned_only)
        offer_packings(&packing, job, config, from_s, now_only ? from_s + SLIVER_S : INFINITY, out);
    free(packing.nodes);
    free(packing.rooms);
}
