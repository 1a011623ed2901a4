#include "nodes.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "node_warnings.h"

/* What is known of one node name. */
struct node_slices {
    const struct resource_slice **present; /* borrowed from the cache */
    size_t present_count;
    /* Each holds a reference to its slice. A restart of the kubelet takes the slices away, and the
     * pods go on running. */
    struct sliced_gpus *gpus;
    size_t gpu_kinds;
    struct node *plain;  /* borrowed from the cache, or NULL */
    struct node *sliced; /* a reference, or NULL */
};

static void forget_gpus(struct node_slices *slices)
{
    sliced_gpus_free(slices->gpus, slices->gpu_kinds);
    slices->gpus = NULL;
    slices->gpu_kinds = 0;
}

static void node_slices_free(void *value)
{
    struct node_slices *slices = value;
    forget_gpus(slices);
    object_drop(slices->sliced);
    free((void *)slices->present);
    free(slices);
}

static bool is_outdated(const struct node_slices *slices, const struct resource_slice *slice)
{
    for (size_t i = 0; i < slices->present_count; i++)
        if (slices->present[i]->generation > slice->generation &&
            text_equal(slices->present[i]->pool, slice->pool))
            return true;
    return false;
}

static bool is_lent(const struct cache *cache, const char *resource)
{
    MAP_FOREACH (entry, &cache->objects[KIND_DEVICE_CLASS])
        if (text_equal(
                ((const struct device_class *)((const struct held *)map_value(entry))->object)
                    ->resource,
                resource))
            return true;
    return false;
}

static void count_gpus(struct node_slices *slices)
{
    if (slices->present_count)
        forget_gpus(slices);
    for (size_t i = 0; i < slices->gpu_kinds; i++)
        slices->gpus[i].gone = true;
    for (size_t i = 0; i < slices->present_count; i++) {
        const struct resource_slice *slice = slices->present[i];
        if ((slice->gpus || *slice->product) && !is_outdated(slices, slice))
            sliced_gpus_add(&slices->gpus, &slices->gpu_kinds, slice);
    }
}

/* Returns whether the node has changed. */
static bool reread(struct cache *cache, struct node_slices *slices)
{
    struct node *old = slices->sliced;
    for (size_t i = 0; i < slices->gpu_kinds; i++)
        slices->gpus[i].by_limit = is_lent(cache, slices->gpus[i].smallest->resource);
    struct node *new = slices->sliced =
        slices->plain
            ? node_with_slices(slices->plain, slices->gpus, slices->gpu_kinds, cache->config)
            : NULL;
    if (new)
        node_warnings_log(&cache->warned, old ? old : slices->plain, new);
    bool changed = !old || !new || old->object.digest != new->object.digest;
    object_drop(old);
    return changed;
}

static bool reread_in_place(struct cache *cache, struct node_slices *slices)
{
    if (!slices->plain)
        return false;
    bool changed = reread(cache, slices);
    struct node_info *info = node_table_find(&cache->nodes, slices->plain->object.name);
    info->node = slices->sliced;
    node_info_recount(info);
    return changed;
}

static void close_if_empty(struct cache *cache, const char *name, const struct node_slices *slices)
{
    if (!slices->plain && !slices->present_count)
        node_slices_free(map_remove(&cache->slices, name));
}

static bool replace_slice(struct cache *cache, const struct resource_slice *old,
                          const struct resource_slice *new)
{
    const char *name = (new ? new : old)->node; /* it cannot change */
    struct node_slices *slices = map_get(&cache->slices, name);
    if (!slices) {
        const struct node_info *info = node_table_find(&cache->nodes, name);
        map_put(&cache->slices, name, slices = MEM_NEW(struct node_slices, 1));
        slices->plain = info ? info->node : NULL;
    }
    for (size_t i = slices->present_count; i-- > 0;)
        if (slices->present[i] == old)
            slices->present[i] = slices->present[--slices->present_count];
    if (new)
        *MEM_PUSH(slices->present, slices->present_count) = new;
    count_gpus(slices);
    bool changed = reread_in_place(cache, slices);
    close_if_empty(cache, name, slices);
    return changed;
}

static bool reread_all(struct cache *cache)
{
    bool changed = false;
    MAP_FOREACH (entry, &cache->slices)
        changed |= reread_in_place(cache, map_value(entry));
    return changed;
}

/* The node as pods find it. `node` is NULL once the one of that name is gone. */
static struct node *with_slices(struct cache *cache, const char *name, struct node *node)
{
    struct node_slices *slices = map_get(&cache->slices, name);
    if (!slices)
        return node;
    slices->plain = node;
    reread(cache, slices);
    struct node *sliced = slices->sliced;
    close_if_empty(cache, name, slices);
    return sliced;
}

static bool replace_node(struct cache *cache, const struct node *old, struct node *new)
{
    struct node_info *info = node_table_open(&cache->nodes, (new ? new : old)->object.name);
    bool matters = info->gpu_kinds;
    /* Another node may have taken the name. */
    if (new || (info->node && text_equal(info->node->object.uid, old->object.uid)))
        info->node = with_slices(cache, info->name, new);
    node_info_recount(info);
    matters |= info->gpu_kinds > 0;
    if (node_info_is_empty(info))
        node_table_remove(&cache->nodes, info);
    return matters;
}

bool nodes_replace(struct cache *cache, const struct object *old, struct object *new)
{
    switch ((new ? new : old)->kind) {
    case KIND_NODE:
        return replace_node(cache, (const struct node *)old, (struct node *)new);
    case KIND_RESOURCE_SLICE:
        return replace_slice(cache, (const struct resource_slice *)old,
                             (const struct resource_slice *)new);
    case KIND_DEVICE_CLASS:
        return reread_all(cache);
    default:
        return false;
    }
}

void nodes_clear(struct cache *cache)
{
    map_clear(&cache->slices, node_slices_free);
}
