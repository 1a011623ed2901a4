#include "room.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"
#include "quota_usage.h"
#include "setbacks.h"

/* What is counted as taken. */
enum room_time {
    ROOM_NOW,
    ROOM_SOON, /* once the pods that are being deleted have gone */
    ROOM_EVER, /* once andreas's jobs have ended too */
};

struct spare_node {
    const struct node *node;
    struct resources left;
    struct resources own; /* of that, what the job's GPU pods are to take */
    int pods_left;
};

struct spare_nodes {
    struct spare_node *items; /* those without GPUs first */
    size_t count;
};

static struct resources taken_on(const struct gpu_node *gpu_node, enum room_time time)
{
    if (time == ROOM_NOW)
        return resources_plus(gpu_node->used, gpu_node->assumed);
    if (time == ROOM_SOON)
        return resources_plus(resources_minus(gpu_node->used, gpu_node->leaving),
                              gpu_node->assumed);
    struct resources taken = {0};
    for (size_t i = 0; i < gpu_node->pod_count; i++) {
        const struct pod *pod = (const struct pod *)gpu_node->pods[i];
        if (!pod->attempt && !pod->object.deleted_s)
            taken = resources_plus(taken, resources_of(&pod->requests, ""));
    }
    return taken;
}

static struct spare_node *add_place(struct spare_nodes *places, const struct cycle *cycle,
                                    const struct node *node, struct resources taken, size_t pods)
{
    const struct resources *given = map_get(&cycle->room_given, node->object.name);
    struct spare_node *place = MEM_PUSH(places->items, places->count);
    *place = (struct spare_node){
        node,
        resources_minus((struct resources){0, node->cpu_milli, node->memory_bytes},
                        given ? resources_plus(taken, *given) : taken),
        .pods_left = node->most_pods - (int)pods};
    return place;
}

static struct spare_nodes list_places(const struct cycle *cycle, const struct managed_job *managed,
                                      enum room_time time)
{
    struct spare_nodes places = {0};
    for (size_t i = 0; i < cycle->view.plain_node_count; i++) {
        const struct view_plain_node *plain = &cycle->view.plain_nodes[i];
        add_place(&places, cycle, plain->node,
                  time == ROOM_NOW    ? plain->used
                  : time == ROOM_SOON ? plain->staying
                                      : plain->unplanned,
                  plain->pod_count);
    }
    const struct names *slots = &managed->status.nodes;
    for (size_t i = 0; i < cycle->inventory.node_count; i++) {
        const struct gpu_node *gpu_node = &cycle->inventory.nodes[i];
        if (gpu_node->upcoming || (i && gpu_node[-1].node == gpu_node->node))
            continue;
        struct spare_node *place =
            add_place(&places, cycle, gpu_node->node, taken_on(gpu_node, time),
                      time == ROOM_EVER ? 0 : gpu_node->pod_count);
        for (size_t slot = 0; time != ROOM_EVER && slot < slots->count; slot++)
            if (text_equal(slots->items[slot], gpu_node->name))
                place->own = resources_plus(place->own, managed_job_slot(managed, slot));
        if (managed->assumed_cycle == cycle->controller->cycles) /* they were counted as taken */
            place->left = resources_plus(place->left, place->own);
    }
    return places;
}

static bool holds(const struct spare_node *place, struct resources wanted, bool beside_own)
{
    struct resources left = beside_own ? resources_minus(place->left, place->own) : place->left;
    return !place->node->cordoned && place->pods_left > 0 && wanted.cpu_milli <= left.cpu_milli &&
           wanted.memory_bytes <= left.memory_bytes;
}

/* The first fit. Returns the set that is left without room, or NULL. If its own GPU pods are in the
 * way on some node, that is *crowded. */
static const struct pod_set *fit(const struct cycle *cycle, const struct managed_job *managed,
                                 enum room_time time, struct names *nodes, const char **crowded)
{
    const struct job *job = managed->job;
    const struct pod_set *left_out = NULL;
    struct spare_nodes places = list_places(cycle, managed, time);
    for (size_t set = job->pod_set_count; !left_out && set < job_set_count(job); set++) {
        struct resources each = managed->needs[set].each;
        struct constraints *constraints =
            constraints_new(managed->needs[set].shared->pod.constraints);
        int pods = job->pod_sets[set].count;
        for (struct spare_node *at = places.items; pods && at < places.items + places.count; at++) {
            if (!holds(at, each, false) || !constraints_allow(constraints, at->node))
                continue;
            for (; pods && holds(at, each, !job->pod_sets[set].apart); pods--, at->pods_left--) {
                at->left = resources_minus(at->left, each);
                names_add(nodes, at->node->object.name);
            }
            *crowded = pods && holds(at, each, false) ? at->node->object.name : *crowded;
        }
        left_out = pods ? &job->pod_sets[set] : NULL;
        constraints_free(constraints);
    }
    free(places.items);
    return left_out;
}

static bool has_gpuless(const struct job *job)
{
    return job_set_count(job) > job->pod_set_count;
}

/* An autoscaler adds a node only for a pod that exists, so no job waits for that. */
static bool may_grow(const struct cycle *cycle)
{
    return cycle->config->pool_count || cycle->config->rent_count;
}

static char *describe(const struct managed_job *managed, const struct pod_set *set,
                      const char *when)
{
    struct resources each = managed->needs[set - managed->job->pod_sets].each;
    return mem_printf(
        "no node that its role %s may use has room for it%s (%d x %g CPU and %.3g GiB)", set->name,
        when, set->count, (double)each.cpu_milli / 1000, (double)each.memory_bytes / (1 << 30));
}

char *room_lacking(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct job *job = managed->job;
    for (size_t set = job->pod_set_count; set < job_set_count(job); set++)
        if (managed->needs[set].shared->pod.refusal)
            return mem_printf("the pods of its role %s would be refused: %s",
                              job->pod_sets[set].name, managed->needs[set].shared->pod.refusal);
    struct names nodes = {0};
    const char *crowded = NULL;
    const struct pod_set *set = has_gpuless(job) && !may_grow(cycle)
                                    ? fit(cycle, managed, ROOM_EVER, &nodes, &crowded)
                                    : NULL;
    names_clear(&nodes);
    return set ? describe(managed, set, "") : NULL;
}

/* So that a job that starts later in this cycle does not count on the same room. */
static void give(struct cycle *cycle, const struct managed_job *managed)
{
    const struct job *job = managed->job;
    char *const *node = managed->room.items;
    for (size_t set = job->pod_set_count; set < job_set_count(job); set++)
        for (int pod = 0; pod < job->pod_sets[set].count; pod++, node++) {
            struct resources *given = map_get(&cycle->room_given, *node);
            if (!given)
                map_put(&cycle->room_given, *node, given = MEM_NEW(struct resources, 1));
            *given = resources_plus(*given, managed->needs[set].each);
        }
}

bool room_take(struct cycle *cycle, struct managed_job *managed)
{
    names_clear(&managed->room);
    const char *quota = quota_usage_lacking(managed), *crowded = NULL;
    if (quota) {
        setbacks_no_room(cycle, managed, NULL,
                         mem_printf("the ResourceQuota %s has too little left for its pods with "
                                    "and without GPUs together",
                                    quota));
        return false;
    }
    if (!has_gpuless(managed->job))
        return true;
    if (!fit(cycle, managed, ROOM_NOW, &managed->room, &crowded)) {
        give(cycle, managed);
        return true;
    }
    names_clear(&managed->room);
    if (may_grow(cycle))
        return true;
    crowded = NULL;
    const struct pod_set *set = fit(cycle, managed, ROOM_SOON, &managed->room, &crowded);
    if (set)
        setbacks_no_room(cycle, managed, crowded,
                         describe(managed, set, crowded ? " beside its GPU pods" : " now"));
    else
        cycle_due(cycle, cycle->now_s + 1); /* nodes without GPUs raise no signal */
    return false;
}
