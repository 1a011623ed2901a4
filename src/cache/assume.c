#include "andreas/cache/assume.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "index.h"

enum status cache_assume(struct cache *cache, const struct assumption *assumption,
                         struct error *err)
{
    struct pod_info assumed = {.pod = assumption->pod, .assumed = true};
    index_lock_to_write(cache);
    enum status status = assumption->check(assumption->context, cache, &assumed.finish_s, err);
    if (status == STATUS_OK)
        index_add_pod(cache, assumption->node, assumed);
    index_unlock_written(cache);
    return status;
}

static bool is_assumed(const struct cache *cache, const char *uid)
{
    const struct pod_info *pod_info = index_find_pod(cache, uid);
    return pod_info && pod_info->assumed;
}

void cache_forget(struct cache *cache, const char *uid)
{
    index_lock_to_write(cache);
    map_remove(&cache->unsure, uid);
    index_forget_pod(cache, uid);
    index_unlock_written(cache);
}

void cache_recheck_later(struct cache *cache, const char *uid)
{
    index_lock_to_write(cache);
    if (is_assumed(cache, uid))
        map_put(&cache->unsure, uid, cache);
    index_unlock_written(cache);
}

struct pod **cache_unsure_pods(struct cache *cache, size_t *count)
{
    struct pod **pods = NULL;
    index_lock_to_write(cache);
    MAP_FOREACH (entry, &cache->unsure) {
        const struct pod_info *pod_info = index_find_pod(cache, map_key(entry));
        if (pod_info && pod_info->assumed)
            *MEM_PUSH(pods, *count) = object_keep(pod_info->pod);
        else
            map_remove(&cache->unsure, map_key(entry));
    }
    index_unlock_written(cache);
    return pods;
}

void cache_set_start_limits(struct cache *cache, struct map limits)
{
    struct map before = cache->start_limits;
    if (!before.head && !limits.head)
        return;
    index_lock_to_write(cache);
    cache->start_limits = limits;
    index_unlock_written(cache);
    map_clear(&before, free);
}
