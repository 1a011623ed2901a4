#include "andreas/cache/cache.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/gang.h"
#include "andreas/objects/kueue.h"
#include "andreas/objects/ledger.h"
#include "andreas/objects/namespace.h"
#include "andreas/objects/policy.h"
#include "andreas/objects/profile.h"
#include "andreas/objects/resource_claim.h"
#include "andreas/objects/rule.h"
#include "claimants.h"
#include "index.h"
#include "node_warnings.h"
#include "nodes.h"

enum {
    MAX_TOMBSTONES = 4096,
};

struct cache *cache_new(struct config *config, struct signal_flag *changed)
{
    struct cache *cache = MEM_NEW(struct cache, 1);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&cache->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    pthread_mutex_init(&cache->gate, NULL);
    cache->config = config_keep(config);
    cache->key = sign_key_random();
    cache->changed = changed;
    return cache;
}

static void held_free(void *value)
{
    object_drop(((struct held *)value)->object);
    free(value);
}

static void tombstone_free(void *value)
{
    if (value)
        object_drop(((struct tombstone *)value)->last);
    free(value);
}

void cache_free(struct cache *cache)
{
    node_table_clear(&cache->nodes);
    nodes_clear(cache);
    claimants_clear(cache);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        map_clear(&cache->objects[kind], held_free);
    map_clear(&cache->tombstones, tombstone_free);
    map_clear(&cache->own_pods, NULL);
    map_clear(&cache->assumed_on, NULL);
    map_clear(&cache->unsure, NULL);
    map_clear(&cache->start_limits, free);
    map_clear(&cache->families, free);
    map_clear(&cache->namespaces, free);
    map_clear(&cache->acceptance, NULL);
    map_clear(&cache->warned, NULL);
    config_drop(cache->config);
    pthread_rwlock_destroy(&cache->lock);
    pthread_mutex_destroy(&cache->gate);
    free(cache);
}

static void unlock(struct cache *cache, bool changed)
{
    index_unlock_written(cache);
    if (changed && cache->changed)
        signal_flag_raise(cache->changed);
}

void cache_set_config(struct cache *cache, struct config *config)
{
    index_lock_to_write(cache);
    config_drop(cache->config);
    cache->config = config_keep(config);
    cache->settings++;
    unlock(cache, true);
}

void cache_set_key(struct cache *cache, const struct sign_key *key)
{
    index_lock_to_write(cache);
    cache->key = *key;
    cache->has_key = true;
    cache->settings++;
    unlock(cache, true);
}

bool cache_has_key(struct cache *cache)
{
    return cache->has_key;
}

struct decoder cache_decoder(struct cache *cache)
{
    pthread_rwlock_rdlock(&cache->lock);
    struct decoder decoder = {config_keep(cache->config), cache->key,
                              claimants_finder(cache, false)};
    pthread_rwlock_unlock(&cache->lock);
    return decoder;
}

void cache_drop_decoder(struct decoder *decoder)
{
    config_drop((struct config *)decoder->config);
    decoder->config = NULL;
}

void cache_set_ready(struct cache *cache, bool ready)
{
    if (atomic_exchange(&cache->ready, ready) != ready && cache->changed)
        signal_flag_raise(cache->changed);
}

bool cache_is_ready(struct cache *cache)
{
    return cache->ready;
}

static void *decode_with(enum object_kind kind, const json_t *json, const struct decoder *decoder)
{
    switch (kind) {
    case KIND_NODE:
        return node_decode(json, decoder);
    case KIND_POD:
        return pod_decode(json, decoder);
    case KIND_JOB:
        return job_decode(json, decoder);
    case KIND_BUDGET:
        return budget_decode(json);
    case KIND_QUOTA:
        return quota_decode(json);
    case KIND_PROFILE:
        return profile_decode(json);
    case KIND_LEDGER: {
        struct ledger *ledger = ledger_decode(json, &decoder->key);
        ledger_stow(ledger);
        return ledger;
    }
    case KIND_NAMESPACE:
        return namespace_decode(json);
    case KIND_MPI_JOB:
    case KIND_RAY_CLUSTER:
    case KIND_LEADER_WORKER_SET:
    case KIND_POD_GROUP:
    case KIND_POD_WORKLOAD:
        return gang_decode(kind, json, decoder);
    case KIND_WORKLOAD:
        return kueue_workload_decode(json);
    case KIND_ADMISSION_CHECK:
        return admission_check_decode(json);
    case KIND_RESOURCE_SLICE:
        return resource_slice_decode(json, decoder->config);
    case KIND_DEVICE_CLASS:
        return device_class_decode(json);
    case KIND_RESOURCE_CLAIM:
    case KIND_CLAIM_TEMPLATE:
        return resource_claim_decode(kind, json, decoder->config);
    default:
        return rule_decode(kind, json);
    }
}

/* With `cites`, it only finds out whether the object has claims, and leaves those out. */
static struct object *decode(struct cache *cache, enum object_kind kind, const json_t *json,
                             bool *cites)
{
    struct decoder decoder = cache_decoder(cache);
    if (cites)
        decoder.claims = claimants_detector(cites);
    struct object *object = decode_with(kind, json, &decoder);
    cache_drop_decoder(&decoder);
    return object;
}

static bool is_claim(enum object_kind kind)
{
    return kind == KIND_RESOURCE_CLAIM || kind == KIND_CLAIM_TEMPLATE;
}

static char *key_of(const struct object *object)
{
    if (object_kind_is_named(object->kind))
        return mem_printf("%s/%s", object->namespace, object->name);
    return mem_string(object->uid);
}

static void warn_about(struct cache *cache, const struct node *old, const struct node *node)
{
    if (node->problem && !(old && text_equal(old->problem, node->problem)))
        log_warn("a node's annotation is ignored", "node", node->object.name, "error",
                 node->problem);
    node_warnings_log(&cache->warned, old, node);
}

static bool lost_its_status(const struct object *old, const struct object *new)
{
    const struct job_spec *before = index_spec_of(old), *after = index_spec_of(new);
    return before && before->status &&
           (!after || !after->status || after->status->revision < before->status->revision);
}

static bool is_own_pod(const struct object *object)
{
    const struct pod *pod = (const struct pod *)object;
    return object && object->kind == KIND_POD && pod->spec;
}

/* Returns whether a plan could change. */
static bool replace_one(struct cache *cache, const struct object *old, struct object *new)
{
    const struct object *either = new ? new : old;
    bool on_gpu_node = nodes_replace(cache, old, new) || index_replace(cache, old, new);
    if (is_own_pod(new))
        map_put(&cache->own_pods, new->uid, new);
    else if (is_own_pod(old))
        map_remove(&cache->own_pods, old->uid);
    if (either->kind >= KIND_RESOURCE_SLICE)
        return on_gpu_node;
    if (old && new && old->digest == new->digest)
        return lost_its_status(old, new);
    if (either->kind == KIND_WORKLOAD)
        return kueue_workload_matters((const struct kueue_workload *)old) ||
               kueue_workload_matters((const struct kueue_workload *)new);
    if (either->kind == KIND_POD)
        return on_gpu_node || is_own_pod(either) || ((const struct pod *)either)->acceptance;
    return on_gpu_node || (either->kind != KIND_NODE && either->kind != KIND_NAMESPACE);
}

static bool decode_again(struct cache *cache, const char *uid)
{
    struct object *object = claimants_decode_again(cache, uid);
    char *key = object ? key_of(object) : NULL;
    struct held *held = key ? map_get(&cache->objects[object->kind], key) : NULL;
    free(key);
    struct object *old = held ? held->object : object;
    if (held)
        held->object = object;
    bool changed = held && replace_one(cache, old, object);
    object_drop(old);
    return changed;
}

/* The same, along with the pods and jobs whose requests depend on it. */
static bool replace(struct cache *cache, const struct object *old, struct object *new)
{
    const struct object *either = new ? new : old;
    bool changed = replace_one(cache, old, new);
    struct names uids = {0};
    if (is_claim(either->kind) && !(old && new && old->digest == new->digest))
        claimants_list(cache, either, &uids);
    else if (either->kind == KIND_DEVICE_CLASS && !(old && new) &&
             map_count(&cache->objects[KIND_DEVICE_CLASS]) == !old)
        claimants_list(cache, NULL, &uids); /* the first has come, or the last has gone */
    for (size_t i = 0; i < uids.count; i++)
        changed |= decode_again(cache, uids.items[i]);
    names_clear(&uids);
    return changed;
}

/* Each kind of job is listed by itself. `job_kind` may be NULL. */
static unsigned *list_count(struct cache *cache, enum object_kind kind,
                            const struct job_kind *job_kind)
{
    if (!job_kind || !job_kind->custom)
        return &cache->lists[kind];
    size_t row = 0;
    while (job_kinds[row] != job_kind)
        row++;
    return &cache->custom_lists[row];
}

static unsigned *list_count_of(struct cache *cache, const struct object *object)
{
    return list_count(cache, object->kind,
                      object->kind == KIND_JOB ? ((const struct job *)object)->kind : NULL);
}

/* The controller holds on to the old one until its next cycle, so keeping both would double the
 * memory at each relist. */
static bool is_listed_unchanged(const struct held *held, const struct held *listed)
{
    const struct object *old = held->object, *new = listed->object;
    return old && held->list != listed->list && held->settings == listed->settings &&
           old->version == new->version &&
           old->digest == new->digest &&text_equal(old->uid, new->uid);
}

/* The first word from a new list is taken whatever its version, since versions start again when
 * etcd is restored. An object that has claims comes with its JSON, and *decoded is replaced by a
 * reading with them: only under the lock can none of their changes be missed. */
static bool put(struct cache *cache, struct object **decoded, const json_t *claimant,
                unsigned settings, bool from_informer)
{
    struct object *object = *decoded;
    struct map *objects = &cache->objects[object->kind];
    unsigned list = *list_count_of(cache, object);
    char *key = key_of(object);
    struct held *held = map_get(objects, key);
    if (!held)
        map_put(objects, key, held = MEM_NEW(struct held, 1));
    free(key);
    struct object *old = held->object;
    bool outdated = old && object->version < old->version && (!from_informer || held->list == list);
    if (outdated)
        return false;
    if (old && cache->claimants.head) /* under a name, it may have had another UID */
        claimants_forget(cache, old->uid);
    if (claimant) {
        *decoded = claimants_decode(cache, object->kind, claimant);
        object_drop(object);
        object = *decoded;
    } else if (is_listed_unchanged(held, &(struct held){object, list, settings})) {
        object = old;
    }
    if (object->kind == KIND_NODE)
        warn_about(cache, (const struct node *)old, (const struct node *)object);
    *held = (struct held){object_keep(object), list, settings};
    bool changed = replace(cache, old, object);
    object_drop(old);
    return changed;
}

static void bury(struct cache *cache, const struct object *last)
{
    if (!index_spec_of(last))
        return;
    struct tombstone *tombstone = MEM_NEW(struct tombstone, 1);
    const struct job_status *status = index_spec_of(last)->status;
    const struct pod *pod = last->kind == KIND_POD ? (const struct pod *)last : NULL;
    bool tells_nothing = pod && pod->job_uid && !status && !pod->mishap;
    if (!tells_nothing && !(status && status->booked))
        tombstone->last = object_keep(last);
    tombstone_free(map_put(&cache->tombstones, last->uid, tombstone));
    if (map_count(&cache->tombstones) > MAX_TOMBSTONES)
        tombstone_free(map_remove(&cache->tombstones, map_key(cache->tombstones.head)));
}

static bool take_out(struct cache *cache, enum object_kind kind, const char *key)
{
    struct held *held = map_remove(&cache->objects[kind], key);
    if (!held)
        return false;
    bool changed = replace(cache, held->object, NULL);
    claimants_forget(cache, held->object->uid);
    held_free(held);
    return changed;
}

static void begin_list(struct cache *cache, unsigned *count)
{
    index_lock_to_write(cache);
    ++*count;
    unlock(cache, false);
}

void cache_list_begin(struct cache *cache, enum object_kind kind)
{
    begin_list(cache, list_count(cache, kind, NULL));
}

void cache_job_list_begin(struct cache *cache, const struct job_kind *kind)
{
    begin_list(cache, list_count(cache, KIND_JOB, kind));
}

void cache_upsert(struct cache *cache, enum object_kind kind, const json_t *json)
{
    bool cites = false;
    unsigned settings = cache->settings;
    struct object *object = decode(cache, kind, json, &cites);
    if (!object)
        return;
    index_lock_to_write(cache);
    unlock(cache, put(cache, &object, cites ? json : NULL, settings, true));
    object_drop(object);
}

static void end_list(struct cache *cache, enum object_kind kind, const unsigned *count)
{
    index_lock_to_write(cache);
    MAP_FOREACH (entry, &cache->objects[kind]) {
        const struct held *held = map_value(entry);
        if (held->list == *count || list_count_of(cache, held->object) != count)
            continue;
        bury(cache, held->object);
        take_out(cache, kind, map_key(entry));
    }
    unlock(cache, true);
}

void cache_list_end(struct cache *cache, enum object_kind kind)
{
    end_list(cache, kind, list_count(cache, kind, NULL));
}

void cache_job_list_end(struct cache *cache, const struct job_kind *kind)
{
    end_list(cache, KIND_JOB, list_count(cache, KIND_JOB, kind));
}

void cache_remove(struct cache *cache, enum object_kind kind, const json_t *json)
{
    struct object *object = decode(cache, kind, json, NULL);
    if (!object)
        return;
    char *key = key_of(object);
    index_lock_to_write(cache);
    const struct object *held = index_find(cache, kind, key);
    bury(cache, object);
    unlock(cache, held && text_equal(held->uid, object->uid) && take_out(cache, kind, key));
    free(key);
    object_drop(object);
}

void *cache_learn(struct cache *cache, enum object_kind kind, const json_t *json)
{
    bool cites = false;
    unsigned settings = cache->settings;
    struct object *object = decode(cache, kind, json, &cites);
    if (!object)
        return NULL;
    index_lock_to_write(cache);
    unlock(cache, !map_get(&cache->tombstones, object->uid) &&
                      put(cache, &object, cites ? json : NULL, settings, false));
    if (cites) { /* it may have been too old to be read with its claims */
        object_drop(object);
        object = decode(cache, kind, json, NULL);
    }
    return object;
}

void *cache_find(struct cache *cache, enum object_kind kind, const char *uid)
{
    pthread_rwlock_rdlock(&cache->lock);
    void *object = object_keep(index_find(cache, kind, uid));
    pthread_rwlock_unlock(&cache->lock);
    return object;
}

void *cache_find_named(struct cache *cache, enum object_kind kind, const char *namespace,
                       const char *name)
{
    pthread_rwlock_rdlock(&cache->lock);
    void *object = object_keep(index_find_named(cache, kind, namespace, name));
    pthread_rwlock_unlock(&cache->lock);
    return object;
}

void cache_settle(struct cache *cache, const char *uid)
{
    index_lock_to_write(cache);
    struct tombstone *tombstone = map_get(&cache->tombstones, uid);
    if (tombstone) {
        object_drop(tombstone->last);
        tombstone->last = NULL;
    }
    unlock(cache, false);
}

void cache_expire(struct cache *cache, double now_s)
{
    index_lock_to_write(cache);
    MAP_FOREACH (entry, &cache->tombstones) {
        struct tombstone *tombstone = map_value(entry);
        if (!tombstone->expiry_s)
            tombstone->expiry_s = now_s + CACHE_TOMBSTONE_S;
        else if (tombstone->expiry_s < now_s)
            tombstone_free(map_remove(&cache->tombstones, map_key(entry)));
    }
    unlock(cache, false);
}

void cache_set_node_health(struct cache *cache, const char *node,
                           const struct node_health *measured)
{
    static const double noticeable = 0.01;
    index_lock_to_write(cache);
    struct node_info *info = node_table_find(&cache->nodes, node);
    bool changed = false;
    if (info) {
        struct node_health before = info->health;
        info->measured = *measured;
        node_info_recount(info);
        changed = before.verdict.state != info->health.verdict.state ||
                  fabs(before.speed - info->health.speed) > noticeable;
    }
    unlock(cache, changed);
}
