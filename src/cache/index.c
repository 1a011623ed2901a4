#include "index.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/jobs/job.h"

enum {
    KEY_SIZE = 512
};

void index_lock_to_write(struct cache *cache)
{
    pthread_mutex_lock(&cache->gate);
    pthread_rwlock_wrlock(&cache->lock);
}

void index_unlock_written(struct cache *cache)
{
    pthread_rwlock_unlock(&cache->lock);
    pthread_mutex_unlock(&cache->gate);
}

void *index_find(const struct cache *cache, enum object_kind kind, const char *uid)
{
    const struct held *held = uid ? map_get(&cache->objects[kind], uid) : NULL;
    return held ? held->object : NULL;
}

void *index_find_named(const struct cache *cache, enum object_kind kind, const char *namespace,
                       const char *name)
{
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "%s/%s", namespace, name ? name : "");
    return index_find(cache, kind, key);
}

const struct job_spec *index_spec_of(const struct object *object)
{
    if (object && object->kind == KIND_JOB)
        return ((const struct job *)object)->spec;
    return object && object->kind == KIND_POD ? ((const struct pod *)object)->spec : NULL;
}

static void close_node(struct cache *cache, struct node_info *info)
{
    if (node_info_is_empty(info))
        node_table_remove(&cache->nodes, info);
}

static const char *family_key(const struct pod *pod, char key[KEY_SIZE])
{
    if (!pod->spec || !pod->spec->group || pod->decided_by_job)
        return pod->job_uid;
    snprintf(key, KEY_SIZE, "%s/%s", pod->object.namespace, pod->spec->group);
    return key;
}

struct tally index_family(const struct cache *cache, const struct pod *pod)
{
    char space[KEY_SIZE];
    const char *key = family_key(pod, space);
    const struct tally *tally = key ? map_get(&cache->families, key) : NULL;
    return tally ? *tally : (struct tally){0};
}

static void count_in(struct map *tallies, const char *key, const struct pod *pod, int sign)
{
    struct tally *tally = map_get(tallies, key);
    if (!tally)
        map_put(tallies, key, tally = MEM_NEW(struct tally, 1));
    tally->pods += sign;
    tally->staying += pod->object.deleted_s ? 0 : sign;
    tally->gpus += sign * requests_gpus(&pod->requests);
    if (!tally->pods)
        free(map_remove(tallies, key));
}

static void count(struct cache *cache, const struct pod *pod, int sign)
{
    if (!requests_gpus(&pod->requests))
        return;
    char space[KEY_SIZE];
    const char *family = family_key(pod, space);
    if (family)
        count_in(&cache->families, family, pod, sign);
    count_in(&cache->namespaces, pod->object.namespace, pod, sign);
}

void index_add_pod(struct cache *cache, const char *node, struct pod_info pod_info)
{
    struct node_info *info = node_table_open(&cache->nodes, node);
    node_info_add_pod(info, pod_info);
    if (pod_info.assumed)
        map_put(&cache->assumed_on, pod_info.pod->object.uid, info);
    count(cache, pod_info.pod, 1);
}

static void remove_pod(struct cache *cache, struct node_info *info, const char *uid)
{
    const struct pod_info *pod_info = info ? node_info_find_pod(info, uid) : NULL;
    if (!pod_info)
        return;
    count(cache, pod_info->pod, -1);
    node_info_remove_pod(info, pod_info);
    close_node(cache, info);
}

void index_forget_pod(struct cache *cache, const char *uid)
{
    remove_pod(cache, map_remove(&cache->assumed_on, uid), uid);
}

/* `pod` may be NULL. */
static struct node_info *bound_to(const struct cache *cache, const struct pod *pod)
{
    return pod && pod->node ? node_table_find(&cache->nodes, pod->node) : NULL;
}

struct pod_info *index_find_pod(const struct cache *cache, const char *uid)
{
    const struct node_info *info = map_get(&cache->assumed_on, uid);
    info = info ? info : bound_to(cache, index_find(cache, KIND_POD, uid));
    return info ? node_info_find_pod(info, uid) : NULL;
}

static bool index_pod(struct cache *cache, const struct pod *old, struct pod *new)
{
    const struct pod *pod = new ? new : old;
    if (new &&new->acceptance)
        map_put(&cache->acceptance, pod->object.uid, new);
    else if (old && old->acceptance)
        map_remove(&cache->acceptance, pod->object.uid);
    if (!new || new->node || pod_has_ended(new)) /* else a bind in progress keeps its GPUs */
        index_forget_pod(cache, pod->object.uid);
    remove_pod(cache, bound_to(cache, old), pod->object.uid);
    if (new &&new->node && !pod_has_ended(new))
        index_add_pod(cache, new->node, (struct pod_info){.pod = new, .finish_s = new->finish_s});
    const struct node_info *info = bound_to(cache, pod);
    return info && info->gpu_kinds;
}

/* The status of a job that has ended, or of a pod that is bound, assumes nothing, whatever it says.
 */
static const struct job_status *assuming_status(const struct object *object, const char **resource)
{
    const struct job_status *status = object ? job_stored_status(object) : NULL;
    if (!status)
        return NULL;
    const struct job *job = (const struct job *)object;
    const struct pod *pod = (const struct pod *)object;
    bool is_job = object->kind == KIND_JOB;
    *resource = requests_resource(is_job ? job_requests(job) : &pod->requests);
    return (is_job ? job_has_ended(job) : pod->node || pod_has_ended(pod)) ? NULL : status;
}

/* Of unequal pods, which is which is known only while it has a slot for each. */
static int slot_gpus(const struct object *object, const struct job_status *status, size_t slot)
{
    const struct job *job = (const struct job *)object;
    if (object->kind != KIND_JOB || job->pod_set_count == 1)
        return status->plan.gpus;
    const struct pod_set *set = job->pod_sets, *last = set + job->pod_set_count - 1;
    bool whole = (int)status->nodes.count == job_parallelism(job);
    for (; set < last && (!whole || slot >= (size_t)set->count); set++)
        slot -= (size_t)set->count;
    return requests_gpus(set->requests);
}

static void index_assumed(struct cache *cache, const struct object *old, const struct object *new)
{
    const char *resource;
    const struct job_status *status = assuming_status(old, &resource);
    for (size_t i = 0; status && i < status->nodes.count; i++) {
        struct node_info *info = node_table_open(&cache->nodes, status->nodes.items[i]);
        node_info_forget(info, old->uid);
        close_node(cache, info);
    }
    status = new ? assuming_status(new, &resource) : NULL;
    for (size_t i = 0; status && i < status->nodes.count; i++)
        node_info_assume(node_table_open(&cache->nodes, status->nodes.items[i]),
                         (struct assumed_gpus){new->uid, resource, slot_gpus(new, status, i)});
}

bool index_replace(struct cache *cache, const struct object *old, struct object *new)
{
    enum object_kind kind = (new ? new : old)->kind;
    index_assumed(cache, old, new);
    return kind == KIND_POD && index_pod(cache, (const struct pod *)old, (struct pod *)new);
}
