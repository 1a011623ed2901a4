#include "capacity.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

static int bucket_of(int gpus)
{
    return gpus < CAPACITY_BUCKETS ? gpus : CAPACITY_BUCKETS - 1;
}

static size_t bucket_index(int type, int bucket)
{
    return (size_t)type * CAPACITY_BUCKETS + (size_t)bucket;
}

/* Puts the node on its bucket (+1) or takes it off (-1). */
static void file_in_bucket(struct capacity *capacity, int node, int change)
{
    const struct snapshot_node_spec *spec = &capacity->snap->nodes[node].spec;
    if (spec->closed || spec->evacuate || capacity->nodes[node].free.gpus <= 0)
        return;
    size_t bucket = bucket_index(spec->type, bucket_of(capacity->nodes[node].free.gpus));
    capacity->buckets[bucket * capacity->words + (size_t)node / 64] ^= UINT64_C(1) << (node % 64);
    capacity->bucket_counts[bucket] += change;
    if (capacity->bucket_counts[bucket] == (change > 0))
        capacity->filled[spec->type] ^= 1U << bucket % CAPACITY_BUCKETS;
}

static int compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void number_domains(struct capacity *capacity, enum span span)
{
    const struct snapshot *snap = capacity->snap;
    int *ids = capacity->node_room;
    size_t count = 0, distinct = 0;
    for (size_t n = 0; n < snap->node_count; n++)
        if (snap->nodes[n].spec.domain[span])
            ids[count++] = snap->nodes[n].spec.domain[span];
    qsort(ids, count, sizeof *ids, compare_ints);
    for (size_t i = 0; i < count; i++)
        if (!distinct || ids[i] != ids[distinct - 1])
            ids[distinct++] = ids[i];
    capacity->domain_counts[span] = (int)distinct;
    for (size_t n = 0; distinct && n < snap->node_count; n++) {
        const int *id =
            bsearch(&snap->nodes[n].spec.domain[span], ids, distinct, sizeof *ids, compare_ints);
        capacity->nodes[n].domain[span] = id ? (int)(id - ids) + 1 : 0;
    }
}

void capacity_init(struct capacity *capacity, const struct snapshot *snap)
{
    size_t words = (snap->node_count + 63) / 64;
    *capacity = (struct capacity){
        .snap = snap,
        .nodes = MEM_NEW(struct capacity_node, snap->node_count),
        .extras = snap->resource_count ? MEM_NEW(struct capacity_extras, snap->node_count) : NULL,
        .quota_left = MEM_NEW(struct resources, snap->quota_count),
        .words = words,
        .buckets = MEM_NEW(uint64_t, snap->type_count * CAPACITY_BUCKETS * words),
        .bucket_counts = MEM_NEW(int, snap->type_count *CAPACITY_BUCKETS),
        .filled = MEM_NEW(uint32_t, snap->type_count),
        .domain_room = MEM_NEW(int, snap->node_count + 2),
        .node_room = MEM_NEW(int, snap->node_count),
        .wanted = MEM_NEW(struct resources, snap->node_count),
    };
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node_spec *spec = &snap->nodes[n].spec;
        capacity->nodes[n] = (struct capacity_node){
            .free = {terms_close_now(snap, n) ? 0 : spec->gpus - spec->held_gpus, spec->cpu_milli,
                     spec->memory_bytes},
            .domain[SPAN_CLUSTER] = 1,
        };
        file_in_bucket(capacity, (int)n, +1);
    }
    for (enum span span = SPAN_CLIQUE; span < SPAN_CLUSTER; span++)
        number_domains(capacity, span);
    capacity->domain_counts[SPAN_CLUSTER] = 1;
    for (size_t q = 0; q < snap->quota_count; q++)
        capacity->quota_left[q] = terms_quota_cap_now(snap, q);
}

void capacity_clear(struct capacity *capacity)
{
    for (size_t n = 0; capacity->extras && n < capacity->snap->node_count; n++)
        free(capacity->extras[n].taken);
    free(capacity->extras);
    free(capacity->nodes);
    free(capacity->quota_left);
    free(capacity->buckets);
    free(capacity->bucket_counts);
    free(capacity->filled);
    free(capacity->domain_room);
    free(capacity->node_room);
    free(capacity->wanted);
}

static int64_t extra_left(const void *context, int node, size_t resource)
{
    const struct capacity *capacity = context;
    const struct capacity_extras *extras = &capacity->extras[node];
    return snapshot_node_resource(capacity->snap, node, resource) -
           amounts_get((struct amounts){extras->taken, extras->count}, resource, 0);
}

struct extras_room capacity_extras(const struct capacity *capacity)
{
    return (struct extras_room){extra_left, capacity};
}

static void take_extras(struct capacity_extras *extras, struct amounts asked, int sign)
{
    for (const struct amount *each = asked.items; each < asked.items + asked.count; each++) {
        size_t at = 0;
        while (at < extras->count && extras->taken[at].of != each->of)
            at++;
        if (at == extras->count)
            MEM_PUSH(extras->taken, extras->count)->of = each->of;
        extras->taken[at].value += sign * each->value;
    }
}

static void move(struct capacity *capacity, const struct snapshot_job *job, size_t config,
                 const int *nodes, int sign)
{
    const struct snapshot_config *shape = &job->spec.configs[config];
    for (int s = 0; s < shape->pod_set_count; s++) {
        struct resources change = resources_times(shape->pod_sets[s].requests, sign);
        for (const int *end = nodes + shape->pod_sets[s].count; nodes < end; nodes++) {
            file_in_bucket(capacity, *nodes, -1);
            capacity->nodes[*nodes].free = resources_plus(capacity->nodes[*nodes].free, change);
            file_in_bucket(capacity, *nodes, +1);
            if (snapshot_set_resources(&shape->pod_sets[s]).count)
                take_extras(&capacity->extras[*nodes], shape->pod_sets[s].extras->resources, -sign);
        }
    }
    for (size_t q = 0; q < job->spec.quota_count; q++) {
        struct resources *left = &capacity->quota_left[job->spec.quotas[q]];
        *left = resources_plus(
            *left,
            resources_times(terms_quota_use(capacity->snap, shape, job->spec.quotas[q]), sign));
    }
}

void capacity_take(struct capacity *capacity, const struct snapshot_job *job, size_t config,
                   const int *nodes)
{
    move(capacity, job, config, nodes, -1);
}

void capacity_release(struct capacity *capacity, const struct snapshot_job *job, size_t config,
                      const int *nodes)
{
    move(capacity, job, config, nodes, +1);
}

int capacity_next_of(const struct capacity *capacity, int type, int bucket, int from,
                     const uint64_t *among)
{
    size_t index = bucket_index(type, bucket);
    if (!capacity->bucket_counts[index])
        return -1;
    const uint64_t *set = &capacity->buckets[index * capacity->words];
    uint64_t mask = ~UINT64_C(0) << (from % 64);
    for (size_t word = (size_t)from / 64; word < capacity->words; word++, mask = ~UINT64_C(0)) {
        uint64_t found = set[word] & mask & (among ? among[word] : mask);
        if (found)
            return (int)word * 64 + __builtin_ctzll(found);
    }
    return -1;
}

/* How many of the set's pods an open node of their type can take. */
static int pod_room(const struct capacity *capacity, const struct snapshot_pod_set *set, int node)
{
    int pods = snapshot_allows(set, node) ? pod_set_room(set, capacity->nodes[node].free) : 0;
    return set->extras ? extras_pod_room(capacity_extras(capacity), set, node, pods) : pods;
}

bool capacity_within_quota(const struct capacity *capacity, const struct snapshot_job *job,
                           size_t config)
{
    for (size_t q = 0; q < job->spec.quota_count; q++)
        if (!resources_fit(
                terms_quota_use(capacity->snap, &job->spec.configs[config], job->spec.quotas[q]),
                capacity->quota_left[job->spec.quotas[q]]))
            return false;
    return true;
}

bool capacity_can_stay(const struct capacity *capacity, const struct snapshot_job *job)
{
    const int *nodes = job->status.nodes;
    if (!nodes || snapshot_must_leave(capacity->snap, job) ||
        !capacity_within_quota(capacity, job, job->status.config))
        return false;
    const struct snapshot_config *config = &job->spec.configs[job->status.config];
    int pods = snapshot_pod_count(config);
    for (int pod = 0; pod < pods; pod++)
        capacity->wanted[nodes[pod]] = (struct resources){0};
    for (int pod = 0; pod < pods; pod++) {
        struct resources *wanted = &capacity->wanted[nodes[pod]];
        *wanted = resources_plus(*wanted, snapshot_pod_set_of(config, pod)->requests);
        if (!resources_fit(*wanted, capacity->nodes[nodes[pod]].free) ||
            !extras_fit(capacity_extras(capacity), config, nodes, nodes[pod]))
            return false;
    }
    return true;
}

static bool fit_on_one_node(const struct capacity *capacity, const struct snapshot_config *config,
                            int *nodes)
{
    struct resources wanted = snapshot_requests(config);
    for (int bucket = bucket_of(wanted.gpus); bucket < CAPACITY_BUCKETS; bucket++)
        for (int n = -1; (n = capacity_next(capacity, config->type, bucket, n + 1)) >= 0;) {
            if (!pod_sets_allow(config, n) || !resources_fit(wanted, capacity->nodes[n].free) ||
                !extras_fit(capacity_extras(capacity), config, NULL, n))
                continue;
            for (int pod = snapshot_pod_count(config); nodes && pod-- > 0;)
                nodes[pod] = n;
            return true;
        }
    return false;
}

bool capacity_has_node_for(const struct capacity *capacity, int gpus)
{
    for (size_t type = 0; type < capacity->snap->type_count; type++)
        if (capacity->filled[type] >> bucket_of(gpus))
            return true;
    return false;
}

bool capacity_may_fit(const struct capacity *capacity, const struct snapshot_config *config)
{
    for (int s = 0; s < config->pod_set_count; s++) {
        int type = snapshot_set_type(config, &config->pod_sets[s]);
        const int *counts = &capacity->bucket_counts[bucket_index(type, 0)];
        if (counts[CAPACITY_BUCKETS - 1])
            continue;
        int gpus = config->pod_sets[s].requests.gpus, missing = config->pod_sets[s].count;
        uint32_t roomy = capacity->filled[type] & ~0U << bucket_of(gpus);
        for (; roomy && missing > 0; roomy &= roomy - 1)
            missing -= counts[__builtin_ctz(roomy)] * (__builtin_ctz(roomy) / gpus);
        if (missing > 0)
            return false;
    }
    return true;
}

/* The next three are for a configuration of one set. */

/* Fills node_room, and returns the domain with the least room that is enough, or 0. */
static int tightest_domain(const struct capacity *capacity, const struct snapshot_config *config,
                           enum span span)
{
    const struct snapshot_pod_set *set = config->pod_sets;
    int *room = capacity->domain_room;
    memset(room, 0, ((size_t)capacity->domain_counts[span] + 1) * sizeof *room);
    for (int bucket = bucket_of(set->requests.gpus); bucket < CAPACITY_BUCKETS; bucket++)
        for (int n = -1; (n = capacity_next(capacity, config->type, bucket, n + 1)) >= 0;) {
            capacity->node_room[n] = pod_room(capacity, set, n);
            room[capacity->nodes[n].domain[span]] += capacity->node_room[n];
        }
    int best = 0;
    for (int domain = 1; domain <= capacity->domain_counts[span]; domain++)
        if (room[domain] >= set->count && (!best || room[domain] < room[best]))
            best = domain;
    return best;
}

/* The tightest node of the domain with room for `pods`, or -1. */
static int tightest_node(const struct capacity *capacity, const struct snapshot_config *config,
                         enum span span, int domain, int pods)
{
    for (int bucket = bucket_of(config->pod_sets->requests.gpus * pods); bucket < CAPACITY_BUCKETS;
         bucket++)
        for (int n = -1; (n = capacity_next(capacity, config->type, bucket, n + 1)) >= 0;)
            if (capacity->nodes[n].domain[span] == domain && capacity->node_room[n] >= pods)
                return n;
    return -1;
}

/* Roomy nodes first, so that the gang spans few; the last pods go to the tightest node that holds
 * them all. */
static void fill_domain(struct capacity *capacity, const struct snapshot_config *config,
                        enum span span, int domain, int *nodes)
{
    int left = config->pod_sets->count;
    for (int bucket = CAPACITY_BUCKETS - 1;
         left && bucket >= bucket_of(config->pod_sets->requests.gpus); bucket--)
        for (int n = -1; left && (n = capacity_next(capacity, config->type, bucket, n + 1)) >= 0;) {
            if (capacity->nodes[n].domain[span] != domain)
                continue;
            int node = capacity->node_room[n] < left
                           ? n
                           : tightest_node(capacity, config, span, domain, left);
            for (; left && capacity->node_room[node] > 0; capacity->node_room[node]--)
                nodes[config->pod_sets->count - left--] = node;
        }
}

static bool uses_type(const struct snapshot_config *config, int type)
{
    for (int s = 0; s < config->pod_set_count; s++)
        if (snapshot_set_type(config, &config->pod_sets[s]) == type)
            return true;
    return false;
}

/* The open nodes of its types with a free GPU, those of a domain together and the fullest first.
 * Leaves in domain_room where each domain's nodes end. The caller frees the list. */
static struct node_room *rooms_by_domain(const struct capacity *capacity,
                                         const struct snapshot_config *config, enum span span)
{
    int *ends = capacity->domain_room, domains = capacity->domain_counts[span];
    memset(ends, 0, ((size_t)domains + 2) * sizeof *ends);
    for (int type = 0; type < (int)capacity->snap->type_count; type++)
        for (int bucket = 1; bucket < CAPACITY_BUCKETS && uses_type(config, type); bucket++)
            for (int n = -1; (n = capacity_next(capacity, type, bucket, n + 1)) >= 0;)
                ends[capacity->nodes[n].domain[span] + 1]++;
    for (int domain = 0; domain <= domains; domain++)
        ends[domain + 1] += ends[domain];
    struct node_room *rooms = MEM_NEW(struct node_room, (size_t)ends[domains + 1]);
    for (int type = 0; type < (int)capacity->snap->type_count; type++)
        for (int bucket = 1; bucket < CAPACITY_BUCKETS && uses_type(config, type); bucket++)
            for (int n = -1; (n = capacity_next(capacity, type, bucket, n + 1)) >= 0;)
                rooms[ends[capacity->nodes[n].domain[span]]++] =
                    (struct node_room){n, type, capacity->nodes[n].free};
    return rooms;
}

/* Of the domains that hold all pods, takes the one with the fewest nodes that have a free GPU. */
static bool fit_unequal(const struct capacity *capacity, const struct snapshot_config *config,
                        enum span span, int *nodes)
{
    struct node_room *rooms = rooms_by_domain(capacity, config, span);
    const int *ends = capacity->domain_room;
    size_t pods = (size_t)snapshot_pod_count(config), fewest = SIZE_MAX;
    int *packed = MEM_NEW(int, pods);
    for (int domain = 1; domain <= capacity->domain_counts[span]; domain++) {
        size_t count = (size_t)(ends[domain] - ends[domain - 1]);
        if (count >= fewest || !pod_sets_pack(config, rooms + ends[domain - 1], count,
                                              capacity_extras(capacity), packed))
            continue;
        fewest = count;
        if (nodes)
            memcpy(nodes, packed, pods * sizeof *nodes);
    }
    free(packed);
    free(rooms);
    return fewest != SIZE_MAX;
}

static bool fit_across_nodes(struct capacity *capacity, const struct snapshot_config *config,
                             enum span span, int *nodes)
{
    if (config->pod_set_count > 1)
        return fit_unequal(capacity, config, span, nodes);
    int domain = tightest_domain(capacity, config, span);
    if (domain)
        fill_domain(capacity, config, span, domain, nodes);
    return domain != 0;
}

bool capacity_fit(struct capacity *capacity, const struct snapshot_config *config, int *nodes)
{
    if (fit_on_one_node(capacity, config, nodes))
        return true;
    if (snapshot_pod_count(config) == 1 || !capacity_may_fit(capacity, config))
        return false;
    for (enum span span = SPAN_CLIQUE; span <= snapshot_widest_span(config); span++)
        if (capacity->domain_counts[span] && fit_across_nodes(capacity, config, span, nodes) &&
            snapshot_keeps_within(capacity->snap, config, nodes))
            return true;
    return false;
}

static bool holds_within(const struct capacity *capacity, const struct snapshot_config *config)
{
    enum span span = snapshot_widest_span(config);
    return fit_on_one_node(capacity, config, NULL) ||
           (config->pod_set_count > 1 ? fit_unequal(capacity, config, span, NULL)
                                      : tightest_domain(capacity, config, span) != 0);
}

bool capacity_holds(const struct capacity *capacity, const struct snapshot_config *config)
{
    const struct snapshot_pod_set *set = config->pod_sets;
    int pods = 0;
    if (!capacity_may_fit(capacity, config))
        return false;
    if (config->within)
        return holds_within(capacity, config);
    if (config->pod_set_count > 1)
        return fit_unequal(capacity, config, SPAN_CLUSTER, NULL);
    for (int bucket = CAPACITY_BUCKETS - 1; bucket >= bucket_of(set->requests.gpus); bucket--)
        for (int n = -1; (n = capacity_next(capacity, config->type, bucket, n + 1)) >= 0;)
            if ((pods += pod_room(capacity, set, n)) >= set->count)
                return true;
    return false;
}
