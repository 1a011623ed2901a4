#include "claimants.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/jobs/gang.h"
#include "andreas/jobs/job.h"

struct claimant {
    enum object_kind kind;
    char *json;
    struct names cited; /* keys of cache.citations */
};

struct recording {
    const struct cache *cache;
    struct names *cited;
};

static char *key_of(enum object_kind kind, const char *namespace, const char *name)
{
    return mem_printf("%d %s/%s", kind, namespace, name);
}

/* A cluster with no DeviceClass of this version may have claims of another, which are not read. */
static void *find_locked(void *context, enum object_kind kind, const char *namespace,
                         const char *name, bool *awaited)
{
    const struct cache *cache = context;
    *awaited = cache->objects[KIND_DEVICE_CLASS].head;
    return object_keep(index_find_named(cache, kind, namespace, name));
}

static void *find_unlocked(void *context, enum object_kind kind, const char *namespace,
                           const char *name, bool *awaited)
{
    struct cache *cache = context;
    pthread_rwlock_rdlock(&cache->lock);
    void *found = find_locked(cache, kind, namespace, name, awaited);
    pthread_rwlock_unlock(&cache->lock);
    return found;
}

static void *find_and_record(void *context, enum object_kind kind, const char *namespace,
                             const char *name, bool *awaited)
{
    const struct recording *recording = context;
    *MEM_PUSH(recording->cited->items, recording->cited->count) = key_of(kind, namespace, name);
    return find_locked((void *)recording->cache, kind, namespace, name, awaited);
}

static void *detect(void *context, enum object_kind kind, const char *namespace, const char *name,
                    bool *awaited)
{
    (void)kind, (void)namespace, (void)name;
    *(bool *)context = true;
    *awaited = false;
    return NULL;
}

struct claim_finder claimants_finder(const struct cache *cache, bool locked)
{
    return (struct claim_finder){locked ? find_locked : find_unlocked, (void *)cache};
}

struct claim_finder claimants_detector(bool *cites)
{
    return (struct claim_finder){detect, cites};
}

static void claimant_free(void *value)
{
    struct claimant *claimant = value;
    names_clear(&claimant->cited);
    free(claimant->json);
    free(claimant);
}

static void citers_free(void *citers)
{
    map_clear(citers, NULL);
    free(citers);
}

void claimants_forget(struct cache *cache, const char *uid)
{
    struct claimant *claimant = map_remove(&cache->claimants, uid);
    if (!claimant)
        return;
    for (size_t i = 0; i < claimant->cited.count; i++) {
        struct map *citers = map_get(&cache->citations, claimant->cited.items[i]);
        if (citers && map_remove(citers, uid) && !citers->head)
            citers_free(map_remove(&cache->citations, claimant->cited.items[i]));
    }
    claimant_free(claimant);
}

/* The bulk of an object's text says only who wrote which field. */
static char *text_of(const json_t *json)
{
    json_t *copy = json_copy((json_t *)json),
           *metadata = json_copy(json_object_get(json, "metadata"));
    json_object_del(metadata, "managedFields");
    json_object_set_new(copy, "metadata", metadata);
    char *text = json_to_text(copy);
    json_decref(copy);
    return text;
}

struct object *claimants_decode(struct cache *cache, enum object_kind kind, const json_t *json)
{
    struct claimant *claimant = MEM_NEW(struct claimant, 1);
    *claimant = (struct claimant){.kind = kind, .json = text_of(json)};
    struct recording recording = {cache, &claimant->cited};
    struct decoder decoder = {cache->config, cache->key, {find_and_record, &recording}};
    struct object *object = kind == KIND_POD   ? (void *)pod_decode(json, &decoder)
                            : kind == KIND_JOB ? (void *)job_decode(json, &decoder)
                                               : (void *)gang_decode(kind, json, &decoder);
    if (!object) {
        claimant_free(claimant);
        return NULL;
    }
    claimants_forget(cache, object->uid);
    map_put(&cache->claimants, object->uid, claimant);
    for (size_t i = 0; i < claimant->cited.count; i++) {
        struct map *citers = map_get(&cache->citations, claimant->cited.items[i]);
        if (!citers)
            map_put(&cache->citations, claimant->cited.items[i], citers = MEM_NEW(struct map, 1));
        map_put(citers, object->uid, cache);
    }
    return object;
}

void claimants_list(const struct cache *cache, const struct object *cited, struct names *uids)
{
    char *key = cited ? key_of(cited->kind, cited->namespace, cited->name) : NULL;
    const struct map *citers = key ? map_get(&cache->citations, key) : &cache->claimants;
    free(key);
    if (citers)
        MAP_FOREACH (entry, citers)
            names_add(uids, map_key(entry));
}

struct object *claimants_decode_again(struct cache *cache, const char *uid)
{
    const struct claimant *claimant = map_get(&cache->claimants, uid);
    json_t *json = json_loads(claimant->json, JSON_ALLOW_NUL, NULL);
    struct object *object = json ? claimants_decode(cache, claimant->kind, json) : NULL;
    json_decref(json);
    return object;
}

void claimants_clear(struct cache *cache)
{
    map_clear(&cache->claimants, claimant_free);
    map_clear(&cache->citations, citers_free);
}
