#include "andreas/cache/reader.h"

#include <limits.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/cache/assume.h"
#include "claimants.h"

void reader_lock(struct cache *cache)
{
    pthread_rwlock_rdlock(&cache->lock);
}

void reader_unlock(struct cache *cache)
{
    pthread_rwlock_unlock(&cache->lock);
}

struct decoder reader_decoder(const struct cache *cache)
{
    return (struct decoder){cache->config, cache->key, claimants_finder(cache, true)};
}

const void *reader_find(const struct cache *cache, enum object_kind kind, const char *uid)
{
    return index_find(cache, kind, uid);
}

const void *reader_find_named(const struct cache *cache, enum object_kind kind,
                              const char *namespace, const char *name)
{
    return index_find_named(cache, kind, namespace, name);
}

const struct node_info *reader_node(const struct cache *cache, const char *name)
{
    return node_table_find(&cache->nodes, name);
}

const struct job *reader_owner(const struct cache *cache, const struct pod *pod)
{
    return index_find(cache, KIND_JOB, pod->job_uid);
}

const struct job_status *reader_holder_status(const struct cache *cache, const struct pod *pod)
{
    const struct job_spec *spec = index_spec_of(
        index_find(cache, pod->decided_by_job ? KIND_JOB : KIND_POD, pod_holder(pod)));
    return spec ? spec->status : NULL;
}

int reader_start_limit(const struct cache *cache, const struct pod *pod)
{
    const struct start_limit *limit = map_get(&cache->start_limits, pod_holder(pod));
    return limit && limit->attempt == pod->decision->attempt ? limit->pods : INT_MAX;
}

bool reader_has_node(const struct cache *cache, const char *uid)
{
    return index_find_pod(cache, uid);
}

int reader_peers(const struct cache *cache, const struct pod *pod)
{
    return index_family(cache, pod).staying;
}

int reader_namespace_gpus(const struct cache *cache, const char *namespace)
{
    const struct tally *tally = map_get(&cache->namespaces, namespace);
    return tally ? tally->gpus : 0;
}

unsigned reader_take_turn(struct cache *cache, const char *holder)
{
    return cache->turns[digest_text(0, holder) % COUNT_OF(cache->turns)]++;
}

struct node_walk reader_walk(const struct cache *cache)
{
    return (struct node_walk){.nodes = &cache->nodes};
}
