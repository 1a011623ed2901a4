#include "inventory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include <glib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/quantity.h"

/* Longer than a kubelet takes to restart, and shorter than the five minutes after which Kubernetes
 * evicts the node's pods and so spends their Jobs' retries. */
static const double lost_after_s = 180;

struct resources resources_of(const struct requests *requests, const char *resource)
{
    return (struct resources){requests_of(requests, resource), requests->cpu_milli,
                              requests->memory_bytes};
}

bool gpu_node_is_failing(const struct gpu_node *gpu_node)
{
    return gpu_node->lost || gpu_node->removal ||
           gpu_node->health.verdict.state == HEALTH_QUARANTINED;
}

bool gpu_node_is_closed(const struct gpu_node *gpu_node)
{
    return !node_takes_pods(gpu_node->node) || gpu_node->refusing || gpu_node->backed_off_until_s ||
           gpu_node_is_failing(gpu_node);
}

bool gpu_node_holds(const struct gpu_node *gpu_node, struct resources taken)
{
    return taken.gpus <= gpu_node->gpus && taken.cpu_milli <= gpu_node->node->cpu_milli &&
           taken.memory_bytes <= gpu_node->node->memory_bytes;
}

bool inventory_pod_is_leaving(const struct inventory *inventory, const struct pod *pod)
{
    return pod->object.deleted_s ? pod->object.deleted_s > inventory->overdue_s
                                 : map_get(&inventory->stopping, pod->object.uid) != NULL;
}

int64_t inventory_pod_takes(const struct pod *pod, const char *resource)
{
    return text_equal(resource, "cpu")       ? pod->requests.cpu_milli
           : text_equal(resource, "memory")  ? pod->requests.memory_bytes
           : text_equal(resource, POD_COUNT) ? 1
                                             : requests_amount(&pod->requests, resource);
}

int64_t gpu_node_offers(const struct gpu_node *gpu_node, const char *resource)
{
    const struct node *known = gpu_node->upcoming ? gpu_node->sibling : gpu_node->node;
    return text_equal(resource, "cpu")          ? gpu_node->node->cpu_milli
           : text_equal(resource, "memory")     ? gpu_node->node->memory_bytes
           : text_starts(resource, PORT_PREFIX) ? WHOLE_PORT
           : !known                             ? QUANTITY_MAX
           : text_equal(resource, POD_COUNT)    ? known->most_pods
                                                : resource_list_get(&known->others, resource);
}

int64_t gpu_node_left(const struct inventory *inventory, const struct gpu_node *gpu_node,
                      const char *resource, enum pod_choice beside)
{
    int64_t left = gpu_node_offers(gpu_node, resource);
    for (size_t i = 0; i < gpu_node->pod_count; i++) {
        const struct pod *pod = (const struct pod *)gpu_node->pods[i];
        if (beside == PODS_RESIDENT
                ? pod->resident
                : beside == PODS_ALL || !inventory_pod_is_leaving(inventory, pod))
            left -= inventory_pod_takes(pod, resource);
    }
    return left;
}

void inventory_prefetch(const struct inventory *inventory, size_t index)
{
    size_t count = inventory->node_count;
    mem_prefetch(inventory->nodes[mem_ahead(index, count, 0)].node, sizeof(struct node));
    const struct node *node = inventory->nodes[mem_ahead(index, count, 1)].node;
    mem_prefetch(node->gpus, sizeof *node->gpus);
    mem_prefetch(node->taints, sizeof *node->taints);
    mem_prefetch(inventory->nodes[mem_ahead(index, count, 2)].node->gpus->resource, 1);
}

struct node_rates gpu_node_rates(const struct inventory *inventory, const struct gpu_node *gpu_node)
{
    const struct node *node = gpu_node->node;
    struct node_rates rates =
        node_rates_of(node, (size_t)node_find_gpus(node, inventory->types[gpu_node->type].resource),
                      &gpu_node->health);
    rates.interruptions_per_s = gpu_node->interruptions_per_s;
    rates.paid_until_s = gpu_node->paid_until_s;
    return rates;
}

static int type_index(struct inventory *inventory, const struct node_gpus *gpus, uint64_t key,
                      const struct fabric *fabric, const struct config *config)
{
    size_t index = 0;
    while (index < inventory->type_count &&
           !(inventory->types[index].key == key &&
             text_equal(inventory->types[index].resource, gpus->resource)))
        index++;
    if (index == inventory->type_count)
        *MEM_PUSH(inventory->types, inventory->type_count) =
            (struct inventory_type){.key = key,
                                    .name = g_intern_string(gpus->type.name),
                                    .price_per_gpu_s = config_gpu_price_per_s(config, &gpus->type),
                                    .hardware = {&gpus->type, fabric, 0},
                                    .resource = gpus->resource};
    struct hardware *hardware = &inventory->types[index].hardware;
    hardware->node_gpus = MAX(hardware->node_gpus, gpus->count);
    struct inventory_type *type = &inventory->types[index];
    type->by_limit |= gpus->by_limit;
    type->by_claim |= gpus->by_claim;
    type->most_claimed = MAX(type->most_claimed, gpus->by_claim ? gpus->count : 0);
    return (int)index;
}

static void note_price(struct inventory_type *type, const struct node *node, size_t kind)
{
    int gpus = node->gpus[kind].count;
    if (!node->rent || !gpus) {
        type->owned_gpus += gpus;
        return;
    }
    double per_gpu_s = node_rent_per_s(node, kind) / gpus;
    bool spot = node_is_spot(node);
    if (!type->rent_per_gpu_s ||
        (spot == type->all_spot ? per_gpu_s < type->rent_per_gpu_s : !spot)) {
        type->rent_per_gpu_s = per_gpu_s;
        type->all_spot = spot;
    }
}

/* All pods of a job get the selector of the pool that must grow for it. So that no gang is planned
 * to lie partly outside, a rented scaling pool is a type of its own. */
static struct gpu_node *add_gpu_node(struct inventory *inventory, const char *name,
                                     const struct node *node, size_t kind,
                                     const struct config_pool *pool, const struct config *config)
{
    uint64_t key = node->gpus[kind].hardware;
    key = pool && node->rent ? digest_text(key, pool->name) : key;
    struct gpu_node *gpu_node = MEM_PUSH(inventory->nodes, inventory->node_count);
    *gpu_node = (struct gpu_node){
        .name = name,
        .node = node,
        .type = type_index(inventory, &node->gpus[kind], key, node_fabric(node, config), config),
        .pool = pool,
        .gpus = node->gpus[kind].count};
    note_price(&inventory->types[gpu_node->type], node, kind);
    inventory->has_topology |= node->domain[SPAN_SWITCH] || node->domain[SPAN_BLOCK];
    return gpu_node;
}

static void count_pod(struct inventory *inventory, struct gpu_node *gpu_node, const struct pod *pod,
                      double patience_s, double now_s)
{
    struct resources taken =
        resources_of(&pod->requests, inventory->types[gpu_node->type].resource);
    gpu_node->used = resources_plus(gpu_node->used, taken);
    if (!pod->object.deleted_s)
        return;
    double overdue_s = pod->object.deleted_s + patience_s;
    if (now_s >= overdue_s) {
        inventory->stuck_pods += taken.gpus > 0;
        return;
    }
    gpu_node->leaving = resources_plus(gpu_node->leaving, taken);
    inventory->recheck_s = fmin(inventory->recheck_s, overdue_s);
    if (taken.gpus && !pod->job_uid) /* a job's own stop is timed from its status */
        gpu_node->drained_s = fmax(gpu_node->drained_s, pod->object.deleted_s);
}

static const struct config_pool *pool_of(const struct node *node, size_t kind,
                                         const struct config *config)
{
    for (const struct config_pool *pool = config->pools; pool < config->pools + config->pool_count;
         pool++)
        if (node_is_of_pool(node, kind, pool))
            return pool;
    return NULL;
}

static void add_node(struct inventory *inventory, const struct view *view,
                     const struct view_node *entry, double now_s)
{
    const struct config *config = view->decoder.config;
    const struct node *node = entry->node;
    for (size_t kind = 0; kind < node->gpu_kinds; kind++) {
        struct gpu_node *gpu_node = add_gpu_node(inventory, node->object.name, node, kind,
                                                 pool_of(node, kind, config), config);
        gpu_node->health = entry->health;
        gpu_node->pods = entry->pod_count ? &view->placed.items[entry->first_pod] : NULL;
        gpu_node->pod_count = entry->pod_count;
        gpu_node->removal = node_removal_of(node);
        inventory->has_removals |= gpu_node->removal != NULL;
        gpu_node->lost = !node->ready && now_s >= node->unready_s + lost_after_s / config->speedup;
        inventory->types[gpu_node->type].gpus += gpu_node->gpus;
        inventory->types[gpu_node->type].power = entry->health.type_power;
        for (size_t i = 0; i < entry->pod_count; i++)
            count_pod(inventory, gpu_node,
                      (const struct pod *)view->placed.items[entry->first_pod + i],
                      config->jobs.stop_timeout_s, now_s);
    }
}

static void add_pool(struct inventory *inventory, const struct config_pool *pool,
                     const struct config *config)
{
    int missing = pool->max_nodes;
    const struct node *sibling = NULL; /* the oldest, since device plugins take a while to start */
    for (size_t i = 0; i < inventory->node_count; i++) {
        const struct node *real =
            inventory->nodes[i].pool == pool ? inventory->nodes[i].node : NULL;
        missing -= real != NULL;
        sibling = real && (!sibling || real->object.created_s < sibling->object.created_s)
                      ? real
                      : sibling;
    }
    struct node *node = node_of_pool(pool, config);
    *MEM_PUSH(inventory->pool_nodes, inventory->pool_count) = node;
    for (int i = 1; i <= missing; i++) {
        struct gpu_node *gpu_node =
            add_gpu_node(inventory, mem_printf("%s/%d", pool->name, i), node, 0, pool, config);
        gpu_node->health = node_health_resolve(
            node, &(struct node_health){.type_power = inventory->types[gpu_node->type].power});
        gpu_node->upcoming = true;
        gpu_node->sibling = sibling;
    }
}

void inventory_build(struct inventory *inventory, const struct view *view, double now_s)
{
    const struct config *config = view->decoder.config;
    *inventory = (struct inventory){.recheck_s = INFINITY,
                                    .most_whole_gpus = MEM_NEW(struct map, 1),
                                    .overdue_s = now_s - config->jobs.stop_timeout_s};
    for (size_t i = 0; i < view->node_count; i++)
        add_node(inventory, view, &view->nodes[i], now_s);
    for (size_t i = 0; i < config->pool_count; i++)
        add_pool(inventory, &config->pools[i], config);
    for (size_t i = inventory->node_count; i-- > 0;)
        map_put(&inventory->by_name, inventory->nodes[i].name, &inventory->nodes[i]);
    uint64_t digest = inventory->has_topology;
    for (const struct inventory_type *type = inventory->types;
         type < inventory->types + inventory->type_count; type++) {
        digest = digest_text(digest_bytes(digest, &type->key, sizeof type->key), type->resource);
        digest = digest_number(digest_number(digest, type->hardware.node_gpus), type->gpus);
        digest =
            digest_number(digest, 4 * type->most_claimed + 2 * type->by_claim + type->by_limit);
        digest = digest_number(digest, type->hardware.fabric->nic.bytes_per_s);
    }
    inventory->types_digest = digest;
}

void inventory_clear(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->node_count; i++)
        if (inventory->nodes[i].upcoming)
            free((char *)inventory->nodes[i].name);
    for (size_t i = 0; i < inventory->pool_count; i++)
        object_drop(inventory->pool_nodes[i]);
    free(inventory->pool_nodes);
    free(inventory->nodes);
    free(inventory->types);
    map_clear(&inventory->by_name, NULL);
    if (inventory->most_whole_gpus)
        map_clear(inventory->most_whole_gpus, free);
    free(inventory->most_whole_gpus);
    map_clear(&inventory->stopping, NULL);
}

struct gpu_node *inventory_find(const struct inventory *inventory, const char *node,
                                const char *resource)
{
    struct gpu_node *first = map_get(&inventory->by_name, node);
    if (first && text_equal(inventory->types[first->type].resource, resource))
        return first; /* as nearly always, and with no look at the node */
    int kind = first ? node_find_gpus(first->node, resource) : -1;
    return kind >= 0 ? first + kind : NULL;
}

struct gpu_node *inventory_find_near(const struct inventory *inventory, size_t guess,
                                     const char *node, const char *resource)
{
    struct gpu_node *guessed = guess < inventory->node_count ? &inventory->nodes[guess] : NULL;
    return guessed && text_equal(guessed->name, node) &&
                   text_equal(inventory->types[guessed->type].resource, resource)
               ? guessed
               : inventory_find(inventory, node, resource);
}
