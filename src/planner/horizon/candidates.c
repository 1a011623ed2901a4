#include "candidates.h"

#include <limits.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "job_plan.h"

enum {
    SMALL_POOL = 8, /* is looked at whole */
    BUCKET_ASSIGNMENTS = 6,
    ASSIGNMENTS_PER_BUCKET = 2,
    BUCKET_TRIES = 8,
    RANDOM_ASSIGNMENTS = 3,
    UNBOOKED_TRIES = 32,
    MOST_PRICES = 8,
    FEW_POINTS = 12,
    MOST_ON_ONE_NODE = 24, /* leaves room for gangs */
};

struct node_search {
    struct schedule *schedule;
    const struct schedule_job *job;
    size_t config;
    const struct snapshot_config *shape;
    struct resources wanted; /* by all its pods */
    struct pool *pool;
    bool now_only;
    struct candidates *out;
    const uint64_t *allowed; /* to its first pod set */
};

static bool has_room_now(const struct node_search *search, int node)
{
    const struct timeline *timeline = &search->schedule->nodes[node].timeline;
    return resources_fit_beside(timeline->points[0].used, search->wanted, timeline->limit) &&
           (!extras_in(search->shape) ||
            extras_fit(capacity_extras(&search->schedule->capacity), search->shape, NULL, node));
}

static bool alike(const struct schedule *schedule, int a, int b)
{
    const struct schedule_node *x = &schedule->nodes[a], *y = &schedule->nodes[b];
    const struct snapshot_node *p = &schedule->snap->nodes[a], *q = &schedule->snap->nodes[b];
    return a == b ||
           (!x->job_count && !y->job_count && !x->closes && !y->closes &&
            x->idle_gpus == y->idle_gpus && x->timeline.limit.gpus == y->timeline.limit.gpus &&
            x->full_gpu_watts == y->full_gpu_watts && p->spec.speed == q->spec.speed &&
            p->status.faults_per_s == q->status.faults_per_s &&
            p->spec.startup_s == q->spec.startup_s &&
            p->spec.rent_per_hour == q->spec.rent_per_hour &&
            p->spec.linger_s == q->spec.linger_s &&
            p->status.paid_until_s == q->status.paid_until_s &&
            p->spec.interruptions_per_day == q->spec.interruptions_per_day);
}

static const int *all_on(const struct node_search *search, int node)
{
    int pods = snapshot_pod_count(search->shape);
    if (pods == 1)
        return &search->schedule->node_numbers[node];
    int *nodes = schedule_new_nodes(search->schedule, pods);
    for (int pod = 0; pod < pods; pod++)
        nodes[pod] = node;
    return nodes;
}

/* Whether the node suits the job, even if one like it is in the list already. */
static bool offer(struct node_search *search, int node)
{
    struct candidates *out = search->out;
    if (!pod_sets_allow(search->shape, node) ||
        !node_offers(search->schedule, node, search->shape->type, search->wanted) ||
        (extras_in(search->shape) &&
         !extras_fit(extras_when_empty(search->schedule->snap), search->shape, NULL, node)) ||
        (search->now_only && !has_room_now(search, node)))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (alike(search->schedule, out->assignments[i].nodes[0], node))
            return true;
    if (out->count == MOST_ON_ONE_NODE)
        return true;
    const struct schedule_node *offered = &search->schedule->nodes[node];
    mem_prefetch(offered->timeline.points,
                 MIN(offered->timeline.count, FEW_POINTS) * sizeof *offered->timeline.points);
    mem_prefetch(offered->watts, (size_t)offered->timeline.limit.gpus * sizeof *offered->watts);
    out->assignments[out->count++] =
        assignment_at(search->schedule, search->job, search->config, all_on(search, node));
    return true;
}

static bool offer_unbooked_among(struct node_search *search, int first, int end)
{
    const struct schedule *schedule = search->schedule;
    for (int rank = first, tries = 0; rank < end && tries < UNBOOKED_TRIES; rank++) {
        uint64_t later = schedule->unbooked[rank / 64] >> (rank % 64);
        if (!later) {
            rank |= 63;
            continue;
        }
        rank += __builtin_ctzll(later);
        if (rank < end && offer(search, schedule->by_merit[rank]))
            return true;
        tries++;
    }
    return false;
}

/* The best of each price. Returns whether the cheapest had one. */
static bool offer_unbooked(struct node_search *search)
{
    const struct pool *pool = search->pool;
    const int *ends = search->schedule->price_ends;
    int end = pool->first + pool->count, first = ends ? ends[pool->first] : end;
    bool found = offer_unbooked_among(search, pool->first, first);
    for (int prices = 1; first < end && prices < MOST_PRICES; first = ends[first])
        prices += offer_unbooked_among(search, first, ends[first]);
    return found;
}

/* Goes once round the bucket from a random node. */
static int offer_bucket(struct node_search *search, int bucket, int tries)
{
    struct schedule *schedule = search->schedule;

    int type = search->shape->type, found = 0;
    if (!capacity_bucket_count(&schedule->capacity, type, bucket))
        return 0;
    int first = (int)rng_below(&schedule->rng, schedule->snap->node_count);
    for (int round = 0; round < 2; round++)
        for (int n = round ? -1 : first - 1;
             found < ASSIGNMENTS_PER_BUCKET && tries-- > 0 &&
             (n = capacity_next_of(&schedule->capacity, type, bucket, n + 1, search->allowed)) >=
                 0 &&
             (!round || n < first);)
            found += has_room_now(search, n) && offer(search, n);
    return found;
}

static int offer_buckets(struct node_search *search, int tries)
{
    int gpus = search->wanted.gpus, found = 0;
    for (int bucket = gpus < CAPACITY_BUCKETS ? gpus : CAPACITY_BUCKETS - 1;
         bucket < CAPACITY_BUCKETS && bucket <= search->pool->largest.gpus &&
         found < BUCKET_ASSIGNMENTS;
         bucket++)
        found += offer_bucket(search, bucket, tries);
    return found;
}

static bool was_refused(const struct node_search *search)
{
    const struct schedule *schedule = search->schedule;
    const struct snapshot_pod_set *set = search->shape->pod_sets;
    for (size_t i = 0; i < schedule->refusal_count && i < SCHEDULE_REFUSALS; i++) {
        const struct no_room *refusal = &schedule->refusals[i];
        if (refusal->pool == search->pool && refusal->allowed == search->allowed &&
            refusal->releases == search->pool->releases &&
            resources_fit(refusal->wanted, search->wanted) &&
            (!refusal->set ||
             (refusal->set->extras == set->extras && refusal->set->count <= set->count)))
            return true;
    }
    return false;
}

/* `enough` is set if some assignment with room now is known already. */
static void offer_room_now(struct node_search *search, bool enough)
{
    struct schedule *schedule = search->schedule;

    if (!capacity_may_fit(&schedule->capacity, search->shape))
        return;
    /* Free GPUs that are owned must not be missed among those of rented nodes. */
    search->allowed = schedule->owned;
    if (search->pool->owned_count && search->pool->owned_count < search->pool->count && !enough &&
        !offer_buckets(search, BUCKET_TRIES))
        offer_buckets(search, INT_MAX);
    search->allowed = schedule_node_set(schedule, search->shape->pod_sets->allowed_nodes);
    if (was_refused(search))
        return;
    /* A refusal is keyed by the nodes of one pod set, so that of several is not kept. */
    if (!offer_buckets(search, BUCKET_TRIES) && !enough && !offer_buckets(search, INT_MAX) &&
        search->shape->pod_set_count == 1)
        schedule->refusals[schedule->refusal_count++ % SCHEDULE_REFUSALS] =
            (struct no_room){search->pool, search->pool->releases, search->allowed, search->wanted,
                             extras_in(search->shape) ? search->shape->pod_sets : NULL};
}

/* Asks for the nodes that offer_random() will begin at, unless another draws a number first. */
static void prefetch_random(const struct node_search *search)
{
    const struct schedule *schedule = search->schedule;
    struct rng rng = schedule->rng;
    for (int i = 0; i < RANDOM_ASSIGNMENTS; i++) {
        int node = schedule->by_merit[(size_t)search->pool->first +
                                      rng_below(&rng, (size_t)search->pool->count)];
        mem_prefetch(&schedule->nodes[node], sizeof *schedule->nodes);
        mem_prefetch(&schedule->snap->nodes[node], sizeof *schedule->snap->nodes);
    }
}

/* From each random place, the next node that suits. */
static void offer_random(struct node_search *search)
{
    const struct pool *pool = search->pool;
    const int *nodes = &search->schedule->by_merit[pool->first];
    for (int i = 0; i < RANDOM_ASSIGNMENTS; i++) {
        int at = (int)rng_below(&search->schedule->rng, (size_t)pool->count), left = pool->count;
        for (; left && !offer(search, nodes[at]); left--)
            at = at + 1 < pool->count ? at + 1 : 0;
        search->schedule->steps += (size_t)(pool->count - left) / 16;
        if (left < pool->count / 2)
            return;
    }
}

static void offer_single_nodes(struct node_search *search, const struct candidate_hints *hints)
{
    const struct pool *pool = search->pool;
    const struct job_plan *plan = &search->job->plan;
    for (int run = 0; run < plan->count; run++)
        offer(search, plan->runs[run].assignment.nodes[0]);
    if (pool->count <= SMALL_POOL) {
        for (int rank = pool->first; rank < pool->first + pool->count; rank++)
            offer(search, search->schedule->by_merit[rank]);
        return;
    }
    if (!search->now_only)
        prefetch_random(search);
    for (size_t i = 0; hints && i < hints->count; i++)
        offer(search, hints->nodes[i]);
    bool found = offer_unbooked(search);
    if (capacity_within_quota(&search->schedule->capacity, search->job->input, search->config))
        offer_room_now(search, found);
    if (!search->now_only)
        offer_random(search);
}

void candidates_find(struct schedule *schedule, const struct schedule_job *job, size_t config,
                     const struct candidate_hints *hints, bool now_only, struct candidates *out)
{
    const struct snapshot_config *shape = &job->input->spec.configs[config];
    struct node_search search = {
        schedule, job,       config, shape, snapshot_requests(shape), &schedule->pools[shape->type],
        now_only, .out = out};
    out->count = 0;
    if (now_only && !capacity_within_quota(&schedule->capacity, job->input, config))
        return;
    if (resources_fit(search.wanted, search.pool->largest))
        offer_single_nodes(&search, hints);
    if (snapshot_pod_count(shape) > 1)
        candidates_gang(schedule, job, config, now_only, out);
}
