#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/names.h"
#include "index.h"

#define ADD_LINE(lines, ...) (*MEM_PUSH((lines)->items, (lines)->count) = mem_printf(__VA_ARGS__))

static void add_objects(struct names *lines, const struct cache *cache)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        MAP_FOREACH (entry, &cache->objects[kind]) {
            const struct object *object = ((const struct held *)map_value(entry))->object;
            ADD_LINE(lines, "object %d %s: version %" PRIu64 ", digest %" PRIx64, kind,
                     map_key(entry), object->version, object->digest);
        }
    MAP_FOREACH (entry, &cache->own_pods)
        ADD_LINE(lines, "own pod %s: version %" PRIu64, map_key(entry),
                 ((const struct object *)map_value(entry))->version);
    MAP_FOREACH (entry, &cache->acceptance)
        ADD_LINE(lines, "acceptance result %s", map_key(entry));
    MAP_FOREACH (entry, &cache->assumed_on)
        ADD_LINE(lines, "pod %s is on %s", map_key(entry),
                 ((const struct node_info *)map_value(entry))->name);
    MAP_FOREACH (entry, &cache->unsure)
        ADD_LINE(lines, "pod %s is unsure", map_key(entry));
}

static void add_node(struct names *lines, const struct node_info *info)
{
    const char *name = info->name;
    ADD_LINE(lines, "node %s: version %" PRIu64 ", %s, busy until %.0f", name,
             info->node ? info->node->object.version : 0,
             health_state_name(info->health.verdict.state), info->busy_until_s);
    for (size_t i = 0; i < info->gpu_kinds; i++)
        ADD_LINE(lines, "node %s: GPUs %zu: %d, %d used, %d assumed", name, i, info->gpus[i].count,
                 info->gpus[i].used, info->gpus[i].promised);
    for (const struct pod_info *pod = info->pods; pod < info->pods + info->pod_count; pod++)
        ADD_LINE(lines, "node %s: pod %s, version %" PRIu64 "%s", name, pod->pod->object.uid,
                 pod->pod->object.version, pod->assumed ? ", assumed" : "");
    for (size_t i = 0; i < info->assumed_count; i++)
        ADD_LINE(lines, "node %s: %d %s for %s", name, info->assumed[i].gpus,
                 info->assumed[i].resource, info->assumed[i].holder);
}

static void add_tallies(struct names *lines, const char *what, const struct map *tallies)
{
    MAP_FOREACH (entry, tallies) {
        const struct tally *tally = map_value(entry);
        ADD_LINE(lines, "%s %s: %d pods, %d staying, %d GPUs", what, map_key(entry), tally->pods,
                 tally->staying, tally->gpus);
    }
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void cache_dump(struct cache *cache, struct buf *out)
{
    struct names lines = {0};
    pthread_mutex_lock(&cache->gate);
    add_objects(&lines, cache);
    NODE_TABLE_FOREACH (info, &cache->nodes)
        add_node(&lines, info);
    add_tallies(&lines, "family", &cache->families);
    add_tallies(&lines, "namespace", &cache->namespaces);
    pthread_mutex_unlock(&cache->gate);
    if (lines.count)
        qsort(lines.items, lines.count, sizeof *lines.items, by_text);
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "%s\n", lines.items[i]);
    names_clear(&lines);
}
