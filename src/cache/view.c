#include "andreas/cache/view.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "claimants.h"

static void add(struct objects *objects, const void *object)
{
    *MEM_PUSH(objects->items, objects->count) = object_keep(object);
}

static void add_node(struct view *view, const struct node_info *info)
{
    if (!info->node || !info->node->gpu_kinds)
        return;
    struct view_node *entry = MEM_PUSH(view->nodes, view->node_count);
    *entry = (struct view_node){object_keep(info->node), info->health, view->placed.count, 0};
    for (size_t i = 0; i < info->pod_count; i++)
        if (!info->pods[i].assumed)
            add(&view->placed, info->pods[i].pod);
    entry->pod_count = view->placed.count - entry->first_pod;
}

static void add_plain_node(struct view *view, const struct node_info *info)
{
    struct view_plain_node *entry = MEM_PUSH(view->plain_nodes, view->plain_node_count);
    *entry = (struct view_plain_node){object_keep(info->node), .pod_count = info->pod_count};
    for (size_t i = 0; i < info->pod_count; i++) {
        const struct pod *pod = info->pods[i].pod;
        struct resources taken = {0, pod->requests.cpu_milli, pod->requests.memory_bytes};
        entry->used = resources_plus(entry->used, taken);
        if (!pod->object.deleted_s)
            entry->staying = resources_plus(entry->staying, taken);
        if (!pod->object.deleted_s && !pod->attempt)
            entry->unplanned = resources_plus(entry->unplanned, taken);
    }
}

static void add_plain_nodes(struct view *view, const struct cache *cache)
{
    NODE_TABLE_FOREACH (info, &cache->nodes)
        if (info->node && !info->node->gpu_kinds)
            add_plain_node(view, info);
}

static bool needs_plain_nodes(const struct job *job)
{
    return job->roles && job->roles->gpuless_sets && !job_has_ended(job);
}

void view_provide_for(struct cache *cache, const struct job *job, struct view *view)
{
    pthread_mutex_lock(&cache->gate);
    if (!view->plain_node_count && needs_plain_nodes(job))
        add_plain_nodes(view, cache);
    pthread_mutex_unlock(&cache->gate);
}

static void add_kind(struct view *view, const struct cache *cache, enum object_kind kind)
{
    view->unlisted[kind] = !cache->lists[kind];
    MAP_FOREACH (entry, &cache->objects[kind]) {
        struct object *object = ((struct held *)map_value(entry))->object;
        add(&view->of[kind], object);
        if (object_kind_is_named(kind))
            map_put(&view->named[kind], map_key(entry), object);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct view_node *)a)->node->object.name,
                  ((const struct view_node *)b)->node->object.name);
}

void view_take(struct cache *cache, struct view *out)
{
    *out = (struct view){0};
    pthread_mutex_lock(&cache->gate);
    out->decoder =
        (struct decoder){config_keep(cache->config), cache->key, claimants_finder(cache, false)};
    NODE_TABLE_FOREACH (info, &cache->nodes)
        add_node(out, info);
    MAP_FOREACH (entry, &cache->own_pods)
        add(&out->of[KIND_POD], map_value(entry));
    for (int kind = KIND_JOB; kind < KIND_RESOURCE_SLICE; kind++)
        add_kind(out, cache, (enum object_kind)kind);
    bool plain = false;
    for (size_t i = 0; i < out->of[KIND_JOB].count && !plain; i++)
        plain = needs_plain_nodes((const struct job *)out->of[KIND_JOB].items[i]);
    if (plain)
        add_plain_nodes(out, cache);
    MAP_FOREACH (entry, &cache->tombstones) {
        const struct tombstone *tombstone = map_value(entry);
        if (tombstone->last)
            add(&out->departed, tombstone->last);
    }
    pthread_mutex_unlock(&cache->gate);
    if (out->node_count)
        qsort(out->nodes, out->node_count, sizeof *out->nodes, by_name);
}

void view_take_nodes(struct cache *cache, struct view *out)
{
    *out = (struct view){0};
    pthread_mutex_lock(&cache->gate);
    out->decoder =
        (struct decoder){config_keep(cache->config), cache->key, claimants_finder(cache, false)};
    NODE_TABLE_FOREACH (info, &cache->nodes) {
        if (info->node && info->node->gpu_kinds)
            *MEM_PUSH(out->nodes, out->node_count) =
                (struct view_node){.node = object_keep(info->node), .health = info->health};
    }
    MAP_FOREACH (entry, &cache->acceptance)
        add(&out->of[KIND_POD], map_value(entry));
    pthread_mutex_unlock(&cache->gate);
}

static void drop_all(struct objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        object_drop((void *)objects->items[i]);
    free(objects->items);
}

void view_clear(struct view *view)
{
    for (size_t i = 0; i < view->node_count; i++)
        object_drop((void *)view->nodes[i].node);
    free(view->nodes);
    for (size_t i = 0; i < view->plain_node_count; i++)
        object_drop((void *)view->plain_nodes[i].node);
    free(view->plain_nodes);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        drop_all(&view->of[kind]);
        map_clear(&view->named[kind], NULL);
    }
    drop_all(&view->placed);
    drop_all(&view->departed);
    cache_drop_decoder(&view->decoder);
    *view = (struct view){0};
}

const void *view_named(const struct view *view, enum object_kind kind, const char *namespace,
                       const char *name)
{
    if (!name || !view->of[kind].count)
        return NULL;
    char key[512];
    snprintf(key, sizeof key, "%s/%s", namespace, name);
    return map_get(&view->named[kind], key);
}
