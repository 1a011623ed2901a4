#include "assumed_gpus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "node_resources.h"
#include "quota_usage.h"
#include "withdraw.h"

static struct gpu_node *node_named(const struct cycle *cycle, const struct managed_job *managed,
                                   const char *node)
{
    return inventory_find(&cycle->inventory, node, managed_job_resource(managed));
}

const struct config_pool *assumed_gpus_pool(const struct cycle *cycle,
                                            const struct managed_job *managed)
{
    const struct names *nodes = &managed->status.nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const char *slash = strrchr(nodes->items[i], '/');
        for (size_t j = 0; slash && j < cycle->config->pool_count; j++) {
            const struct config_pool *pool = &cycle->config->pools[j];
            if (nodes->items[i] + strlen(pool->name) == slash &&
                text_starts(nodes->items[i], pool->name))
                return pool;
        }
    }
    return NULL;
}

/* The pods of a stopped job are on their way out before they are seen to be deleted. They are
 * expected to take as long again as they have so far. */
static void count_leaving(struct cycle *cycle, const struct managed_job *managed)
{
    bool unstoppable = managed->stuck || (managed->writes.blocked && !managed->job->suspended);
    for (size_t i = 0; i < managed->pods.bound_count && managed->job->kind->suspend && !unstoppable;
         i++) {
        const struct pod *pod = managed->pods.bound[i];
        struct gpu_node *gpu_node = node_named(cycle, managed, pod->node);
        bool stopped = !managed->status.released && !managed->left_alone;
        if (!gpu_node || (!stopped && managed_job_keeps(managed, pod)))
            continue;
        if (!pod->object.deleted_s) {
            gpu_node->leaving = resources_plus(
                gpu_node->leaving, resources_of(&pod->requests, managed_job_resource(managed)));
            map_put(&cycle->inventory.stopping, pod->object.uid, gpu_node);
        }
        double expected_s = cycle->now_s + fmax(cycle->config->planner.stop_delay_s,
                                                cycle->now_s - managed->status.since_s);
        gpu_node->drained_s =
            fmax(gpu_node->drained_s,
                 pod->object.deleted_s ? fmin(pod->object.deleted_s, expected_s) : expected_s);
    }
}

static bool has_room(const struct gpu_node *gpu_node, struct resources wanted)
{
    if (!gpu_node || gpu_node_is_closed(gpu_node))
        return false;
    struct resources taken =
        resources_plus(resources_minus(gpu_node->used, gpu_node->leaving), gpu_node->assumed);
    return gpu_node_holds(gpu_node, resources_plus(taken, wanted));
}

/* A slot on a node that was yet to be added moves to a real one as soon as there is one. It moves
 * back if the autoscaler removes that while the gang waits for the rest, since its pods will ask
 * for another. */
static struct gpu_node *find_slot(struct cycle *cycle, struct managed_job *managed, size_t slot)
{
    struct resources wanted = managed_job_slot(managed, slot);
    char **name = &managed->status.nodes.items[slot];
    struct gpu_node *gpu_node = node_named(cycle, managed, *name);
    bool lost = managed->job->gang && managed->status.released && !has_room(gpu_node, wanted) &&
                !managed->pods.staying;
    const struct config_pool *pool =
        lost || strchr(*name, '/') ? assumed_gpus_pool(cycle, managed) : NULL;
    for (size_t i = 0; pool && i < cycle->inventory.node_count; i++) {
        struct gpu_node *other = &cycle->inventory.nodes[i];
        if (other->pool == pool && has_room(other, wanted) &&
            (other->upcoming ? !has_room(gpu_node, wanted) : node_is_open_to_all(other->node))) {
            free(*name);
            *name = mem_string(other->name);
            if (!other->upcoming && !managed->status.whole) { /* its time to bind starts now */
                cycle_apply(cycle, managed, EVENT_PROVISIONED);
                managed->short_s = cycle->now_s;
            }
            managed->edited = true;
            return other;
        }
    }
    bool refused = managed->status.released && managed->pods.staying &&
                   names_count(&managed->status.avoid, *name);
    return has_room(gpu_node, wanted) && !refused ? gpu_node : NULL;
}

static void assume(struct gpu_node *gpu_node, const struct managed_job *managed, size_t slot,
                   int sign)
{
    struct resources wanted = managed_job_slot(managed, slot);
    gpu_node->assumed = (sign > 0 ? resources_plus : resources_minus)(gpu_node->assumed, wanted);
    if (managed->status.released)
        gpu_node->released =
            (sign > 0 ? resources_plus : resources_minus)(gpu_node->released, wanted);
}

/* The others keep their order, which says whose they are. */
static void drop_slot(struct managed_job *managed, bool *taken, size_t slot)
{
    struct names *nodes = &managed->status.nodes;
    managed->needs[managed_job_slot_set(managed, slot)].slots--;
    free(nodes->items[slot]);
    size_t after = --nodes->count - slot;
    memmove(&nodes->items[slot], &nodes->items[slot + 1], after * sizeof *nodes->items);
    memmove(&taken[slot], &taken[slot + 1], after * sizeof *taken);
}

static void check_slots(struct cycle *cycle, struct managed_job *managed)
{
    struct names *nodes = &managed->status.nodes;
    bool *taken = managed_job_taken_slots(managed);
    for (size_t slot = 0; slot < nodes->count; slot++) {
        if (taken[slot])
            continue;
        struct gpu_node *gpu_node = find_slot(cycle, managed, slot);
        if (gpu_node) {
            assume(gpu_node, managed, slot, 1);
        } else if (managed->status.released && managed->pods.staying) {
            drop_slot(managed, taken, slot--);
            managed->edited = cycle->replan = true;
        } else {
            while (slot-- > 0)
                assume(node_named(cycle, managed, nodes->items[slot]), managed, slot, -1);
            withdraw(cycle, managed, EVENT_WITHDRAWN);
            break;
        }
    }
    managed->assumed_cycle = nodes->count ? cycle->controller->cycles : 0;
    free(taken);
}

static bool has_assumed_gpus(const struct managed_job *managed)
{
    return managed->status.nodes.count && !job_state_is_final(managed->status.state) &&
           !managed->job->object.deleted_s &&
           (!managed->status.released || managed_job_pods_wanted(managed));
}

/* Apart from GPUs, CPU and memory, and once the pods that are leaving have gone. */
static bool can_start(const struct cycle *cycle, const struct managed_job *managed)
{
    return needs_admit(managed, managed->status.plan.gpus) && !needs_awaited(managed) &&
           managed_job_has_all_slots(managed) &&
           node_resources_suffice(cycle, managed, PODS_STAYING);
}

void assumed_gpus_check(struct cycle *cycle)
{
    cycle_due(cycle, cycle->inventory.recheck_s);
    for (size_t i = 0; i < cycle->job_count; i++)
        count_leaving(cycle, cycle->jobs[i]);
    for (int released = 1; released >= 0; released--)
        for (size_t i = 0; i < cycle->job_count; i++) {
            struct managed_job *managed = cycle->jobs[i];
            if (!has_assumed_gpus(managed) || managed->status.released != released)
                continue;
            /* A reservation that has waited long for its GPUs may do better elsewhere. */
            if (!released && !managed->writes.under_way &&
                (cycle_due(cycle, managed->assumed_s + cycle->config->jobs.start_timeout_s) ||
                 !can_start(cycle, managed)))
                withdraw(cycle, managed, EVENT_WITHDRAWN);
            else
                check_slots(cycle, managed);
        }
}

static void give_back(struct cycle *cycle, const struct managed_job *managed, size_t slots)
{
    while (slots-- > 0) {
        struct gpu_node *gpu_node = node_named(cycle, managed, managed->status.nodes.items[slots]);
        gpu_node->released = resources_minus(gpu_node->released, managed_job_slot(managed, slots));
    }
}

bool assumed_gpus_take(struct cycle *cycle, struct managed_job *managed)
{
    const struct names *nodes = &managed->status.nodes;
    size_t slot = 0;
    for (; slot < nodes->count; slot++) {
        struct resources wanted = managed_job_slot(managed, slot);
        struct gpu_node *gpu_node = node_named(cycle, managed, nodes->items[slot]);
        if (!gpu_node ||
            !gpu_node_holds(
                gpu_node,
                resources_plus(resources_plus(gpu_node->used, gpu_node->released), wanted)))
            break;
        gpu_node->released = resources_plus(gpu_node->released, wanted);
    }
    if (slot == nodes->count && node_resources_suffice(cycle, managed, PODS_ALL) &&
        quota_usage_take(managed))
        return true;
    give_back(cycle, managed, slot);
    return false;
}
