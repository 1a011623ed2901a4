#include "andreas/cache/watch.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "andreas/kube/informer.h"
#include "andreas/objects/kueue.h"
#include "andreas/objects/ledger.h"
#include "andreas/predict/profile.h"

static const struct watched_kind {
    const char *prefix;
    const char *resource;
    const char *field_selector;
    bool optional;
    bool foreign; /* it is another project's, which most clusters lack */
    bool bulky;
} sources[KIND_COUNT] = {
    [KIND_NODE] = {"/api/v1", "nodes", NULL},
    [KIND_POD] = {"/api/v1", "pods", NULL},
    [KIND_JOB] = {"/apis/batch/v1", "jobs", NULL},
    [KIND_BUDGET] = {"/apis/policy/v1", "poddisruptionbudgets", NULL},
    [KIND_QUOTA] = {"/api/v1", "resourcequotas", NULL},
    [KIND_PROFILE] = {"/apis/" PROFILE_API_VERSION, PROFILE_RESOURCE, NULL, true},
    [KIND_LEDGER] = {"/api/v1", "configmaps", "metadata.name=" LEDGER_NAME, .bulky = true},
    [KIND_NAMESPACE] = {"/api/v1", "namespaces", NULL},
    [KIND_MPI_JOB] = {"/apis/kubeflow.org/v2beta1", "mpijobs", .foreign = true},
    [KIND_RAY_CLUSTER] = {"/apis/ray.io/v1", "rayclusters", .foreign = true},
    [KIND_LEADER_WORKER_SET] = {"/apis/leaderworkerset.x-k8s.io/v1", "leaderworkersets",
                                .foreign = true},
    [KIND_POD_GROUP] = {"/apis/scheduling.k8s.io/v1alpha2", "podgroups", .foreign = true},
    [KIND_POD_WORKLOAD] = {"/apis/scheduling.k8s.io/v1alpha1", "workloads", .foreign = true},
    [KIND_WORKLOAD] = {KUEUE_PREFIX, "workloads", .foreign = true},
    [KIND_ADMISSION_CHECK] = {KUEUE_PREFIX, "admissionchecks", .foreign = true},
    [KIND_FLAVOR] = {KUEUE_PREFIX, "resourceflavors", .foreign = true},
    [KIND_LIMIT_RANGE] = {"/api/v1", "limitranges", NULL},
    [KIND_RUNTIME_CLASS] = {"/apis/node.k8s.io/v1", "runtimeclasses", NULL},
    [KIND_PRIORITY_CLASS] = {"/apis/scheduling.k8s.io/v1", "priorityclasses", NULL},
    [KIND_STORAGE_CLASS] = {"/apis/storage.k8s.io/v1", "storageclasses", NULL},
    [KIND_CLAIM] = {"/api/v1", "persistentvolumeclaims", NULL},
    [KIND_VOLUME] = {"/api/v1", "persistentvolumes", NULL},
    [KIND_RESOURCE_SLICE] = {DRA_PREFIX, "resourceslices", .foreign = true},
    [KIND_DEVICE_CLASS] = {DRA_PREFIX, "deviceclasses", .foreign = true},
    [KIND_RESOURCE_CLAIM] = {DRA_PREFIX, "resourceclaims", .foreign = true},
    [KIND_CLAIM_TEMPLATE] = {DRA_PREFIX, "resourceclaimtemplates", .foreign = true},
};

/* How long a start waits for an operator's objects, whose CRD may be broken. */
static const double custom_patience_s = 20;

struct feed {
    struct cache *cache;
    enum object_kind kind;
    const struct job_kind *custom; /* or NULL */
    bool filled;                   /* it has had an object */
    struct kube_ref collection;
    struct informer *informer;
};

struct watch {
    struct feed feeds[KIND_COUNT + MAX_JOB_KINDS];
    size_t count;
    double started_s;
};

struct kube_ref watch_ref(enum object_kind kind, const struct object *object)
{
    return (struct kube_ref){sources[kind].prefix, sources[kind].resource,
                             object && *object->namespace ? object->namespace : NULL,
                             object ? object->name : NULL, NULL};
}

struct kube_ref watch_kind_ref(const struct job_kind *kind, const char *namespace)
{
    return (struct kube_ref){kind->prefix, kind->resource, namespace, NULL, NULL};
}

struct kube_ref watch_job_ref(const struct job *job)
{
    return (struct kube_ref){job->kind->prefix, job->kind->resource, job->object.namespace,
                             job->object.name, NULL};
}

static bool is_foreign(const struct feed *feed)
{
    return feed->custom || sources[feed->kind].foreign;
}

static void on_list_begin(void *context)
{
    const struct feed *feed = context;
    if (feed->custom)
        cache_job_list_begin(feed->cache, feed->custom);
    else
        cache_list_begin(feed->cache, feed->kind);
}

static void on_upsert(void *context, const json_t *object)
{
    struct feed *feed = context;
    feed->filled = true;
    cache_upsert(feed->cache, feed->kind, object);
}

static void on_list_end(void *context)
{
    const struct feed *feed = context;
    if (is_foreign(feed) && !feed->filled) /* an absent kind is asked for again and again */
        return;
    if (feed->custom)
        cache_job_list_end(feed->cache, feed->custom);
    else
        cache_list_end(feed->cache, feed->kind);
}

static void on_remove(void *context, const json_t *object)
{
    const struct feed *feed = context;
    cache_remove(feed->cache, feed->kind, object);
}

static void follow(struct watch *watch, struct kube_client *client, struct feed source)
{
    struct feed *feed = &watch->feeds[watch->count++];
    *feed = source;
    feed->informer =
        informer_start(client, &(struct informer_options){
                                   .collection = feed->collection,
                                   .field_selector = sources[feed->kind].field_selector,
                                   .optional = is_foreign(feed) || sources[feed->kind].optional,
                                   .bulky = sources[feed->kind].bulky,
                                   .sink = {on_list_begin, on_upsert, on_list_end, on_remove, feed},
                               });
}

struct watch *watch_start(struct kube_client *client, struct cache *cache)
{
    struct watch *watch = MEM_NEW(struct watch, 1);
    watch->started_s = clock_steady_s();
    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
        follow(watch, client, (struct feed){cache, kind, .collection = watch_ref(kind, NULL)});
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++)
        if ((*kind)->custom)
            follow(
                watch, client,
                (struct feed){cache, KIND_JOB, *kind, .collection = watch_kind_ref(*kind, NULL)});
    return watch;
}

void watch_stop(struct watch *watch)
{
    for (size_t i = 0; watch && i < watch->count; i++)
        informer_cancel(watch->feeds[i].informer);
    for (size_t i = 0; watch && i < watch->count; i++)
        informer_stop(watch->feeds[i].informer);
    free(watch);
}

void watch_relist(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        informer_relist(watch->feeds[i].informer);
}

double watch_staleness_s(struct watch *watch)
{
    bool starting = clock_steady_s() < watch->started_s + custom_patience_s;
    double stalest_s = 0;
    for (const struct feed *feed = watch->feeds; feed < watch->feeds + watch->count; feed++) {
        double stale_s = informer_staleness_s(feed->informer);
        if (is_foreign(feed) ? starting && isinf(stale_s)
                             : feed->kind <= KIND_JOB || isinf(stale_s))
            stalest_s = fmax(stalest_s, stale_s);
    }
    return stalest_s;
}

void watch_write_metrics(struct watch *watch, struct buf *out)
{
    static const char name[] = "andreas_watch_staleness_seconds";
    metrics_family(out, name, "gauge", "Time since each watch was last known to be current.");
    for (size_t i = 0; watch && i < watch->count; i++)
        metrics_sample(out, name, informer_staleness_s(watch->feeds[i].informer), "resource",
                       watch->feeds[i].kind == KIND_POD_WORKLOAD /* Kueue's have the same name */
                           ? "workloads.scheduling.k8s.io"
                           : watch->feeds[i].collection.resource,
                       NULL);
}
