#include "cluster_dra.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/resource_claim.h"
#include "andreas/objects/resource_slice.h"
#include "andreas/sim/instance.h"

/* A kubelet's restart makes a slice again under another name, so it is known by its first device.
 */
static void add_slice(struct cluster_history *cluster, const json_t *object)
{
    struct resource_slice *slice = resource_slice_decode(object, cluster->config);
    if (!slice)
        return;
    struct map *slices = map_get(&cluster->slices, slice->node);
    if (!slices)
        map_put(&cluster->slices, slice->node, slices = MEM_NEW(struct map, 1));
    const json_t *first = json_array_get(json_at(object, "spec.devices"), 0);
    char *key = mem_printf("%s %s", slice->pool, json_text_or_empty(first, "name"));
    const struct resource_slice *known = map_get(slices, key);
    object_drop(slice->gpus > (known ? known->gpus : 0) ? map_put(slices, key, slice) : slice);
    free(key);
}

static char *claim_key(enum object_kind kind, const char *namespace, const char *name)
{
    return mem_printf("%d %s/%s", (int)kind, namespace, name);
}

/* What it was allocated stands, also once it has been given back. */
static void add_claim(struct cluster_history *cluster, enum object_kind kind, const json_t *object)
{
    struct resource_claim *claim = resource_claim_decode(kind, object, cluster->config);
    free(claim->first_user); /* over a history it has many; see share_claims() */
    claim->first_user = NULL;
    char *key = claim_key(kind, claim->object.namespace, claim->object.name);
    const struct object *known = map_get(&cluster->claims, key);
    bool stands =
        known && text_equal(known->uid, claim->object.uid) && !json_at(object, "status.allocation");
    object_drop(stands ? claim : map_put(&cluster->claims, key, claim));
    free(key);
}

bool cluster_dra_add(struct cluster_history *cluster, const char *kind, const json_t *object)
{
    bool is_slice = text_equal(kind, "ResourceSlice"), is_claim = text_equal(kind, "ResourceClaim");
    if (!is_slice && !is_claim && !text_equal(kind, "ResourceClaimTemplate"))
        return false;
    if (json_at(object, CLUSTER_GONE_KEY))
        return true;
    if (is_slice)
        add_slice(cluster, object);
    else
        add_claim(cluster, is_claim ? KIND_RESOURCE_CLAIM : KIND_CLAIM_TEMPLATE, object);
    return true;
}

char *cluster_dra_citation(const json_t *object, const json_t *spec)
{
    json_t *entries = json_at(spec, "resourceClaims");
    if (!json_array_size(entries))
        return NULL;
    json_t *citation = json_pack("{s{sO*} s{sO} s{sO*}}", "metadata", "namespace",
                                 json_at(object, "metadata.namespace"), "spec", "resourceClaims",
                                 entries, "status", "resourceClaimStatuses",
                                 json_at(object, "status.resourceClaimStatuses"));
    char *text = json_to_text(citation);
    json_decref(citation);
    return text;
}

static void *find_claim(void *context, enum object_kind kind, const char *namespace,
                        const char *name, bool *awaited)
{
    const struct cluster_history *cluster = context;
    char *key = claim_key(kind, namespace, name);
    void *claim = object_keep(map_get(&cluster->claims, key));
    free(key);
    *awaited = false;
    return claim;
}

/* A pod that has a claim by name, which others may have too. */
struct claim_user {
    char *claim;
    struct work_record *pod;
};

/* Returns the key of a claim for GPUs that it has by name, for free(); or NULL. */
static char *count_claims(struct cluster_history *cluster, struct work_record *work)
{
    json_t *citation = json_loads(work->citation, JSON_ALLOW_NUL, NULL), *entry;
    struct decoder decoder = {.config = cluster->config, .claims = {find_claim, cluster}};
    struct requests requests = {0};
    resource_claims_add(&requests, citation, json_at(citation, "spec"), &decoder);
    work->gpus = MIN(work->limit_gpus + requests_gpus(&requests), INSTANCE_MAX_GPUS);
    if (requests_gpus(&requests)) {
        free(work->resource);
        work->resource = mem_string(requests_resource(&requests));
    }
    char *shared = NULL;
    size_t index;
    json_array_foreach (json_at(citation, "spec.resourceClaims"), index, entry) {
        const char *name = json_text_of(entry, "resourceClaimName");
        char *key = name && !shared ? claim_key(KIND_RESOURCE_CLAIM, work->namespace, name) : NULL;
        const struct resource_claim *claim = key ? map_get(&cluster->claims, key) : NULL;
        if (claim && claim->gpus)
            shared = key;
        else
            free(key);
    }
    requests_clear(&requests);
    json_decref(citation);
    return shared;
}

static int compare_users(const void *left, const void *right)
{
    const struct claim_user *a = left, *b = right;
    int order = strcmp(a->claim, b->claim);
    if (order || a->pod->start_s == b->pod->start_s)
        return order ? order : (a->pod->end_s < b->pod->end_s) - (a->pod->end_s > b->pod->end_s);
    return a->pod->start_s < b->pod->start_s ? -1 : 1;
}

/* A claim's GPUs are those of the pod that began first, until it ends. */
static void share_claims(struct claim_user *users, size_t count)
{
    if (count)
        qsort(users, count, sizeof *users, compare_users);
    for (size_t i = 1, holder = 0; i < count; i++)
        if (text_equal(users[i].claim, users[holder].claim) &&
            users[i].pod->start_s < users[holder].pod->end_s)
            users[i].pod->gpus = users[i].pod->limit_gpus;
        else
            holder = i;
}

static void settle_work(struct cluster_history *cluster)
{
    struct claim_user *users = NULL;
    size_t count = 0;
    MAP_FOREACH (entry, &cluster->pods) {
        struct work_record *pod = map_value(entry);
        char *shared = pod->citation ? count_claims(cluster, pod) : NULL;
        if (shared && pod->start_s > 0)
            *MEM_PUSH(users, count) = (struct claim_user){shared, pod};
        else
            free(shared);
    }
    share_claims(users, count);
    for (size_t i = 0; i < count; i++)
        free(users[i].claim);
    free(users);
    MAP_FOREACH (entry, &cluster->jobs)
        if (((struct work_record *)map_value(entry))->citation)
            free(count_claims(cluster, map_value(entry)));
}

static void settle_node(const struct cluster_history *cluster, struct node_record *record,
                        const struct map *slices)
{
    struct sliced_gpus *kinds = NULL;
    size_t count = 0;
    MAP_FOREACH (entry, slices)
        sliced_gpus_add(&kinds, &count, map_value(entry));
    object_drop(record->node);
    record->node = node_with_slices(record->plain, kinds, count, cluster->config);
    sliced_gpus_free(kinds, count);
}

void cluster_dra_settle(struct cluster_history *cluster)
{
    MAP_FOREACH (entry, &cluster->slices) {
        struct node_record *record = map_get(&cluster->nodes, map_key(entry));
        if (record)
            settle_node(cluster, record, map_value(entry));
    }
    settle_work(cluster);
}

static void free_slices(void *slices)
{
    map_clear(slices, object_drop);
    free(slices);
}

void cluster_dra_clear(struct cluster_history *cluster)
{
    map_clear(&cluster->slices, free_slices);
    map_clear(&cluster->claims, object_drop);
}
