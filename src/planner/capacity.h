/* What is free on each node and in each quota while a plan is being put together. */
#pragma once

#include "pod_sets.h"
#include "terms.h"

/* Open nodes are bucketed by type and free GPUs; the last bucket also holds those with more. */
enum {
    CAPACITY_BUCKETS = 17
};

struct capacity_node {
    struct resources free;  /* negative on a node that was over-committed to begin with */
    int domain[SPAN_COUNT]; /* renumbered densely from 1 */
};

/* What is taken on one node of the snapshot's `resources`. */
struct capacity_extras {
    struct amount *taken;
    size_t count;
};

struct capacity {
    const struct snapshot *snap;
    struct capacity_node *nodes;
    struct capacity_extras *extras; /* by node; NULL if the snapshot has no resources */
    struct resources *quota_left;
    size_t words;       /* in a set of nodes */
    uint64_t *buckets;  /* [type][bucket][word] */
    int *bucket_counts; /* [type][bucket] */
    uint32_t *filled;   /* [type]: a bit for each bucket that holds a node */
    int domain_counts[SPAN_COUNT];
    int *domain_room;         /* scratch */
    int *node_room;           /* scratch */
    struct resources *wanted; /* scratch */
};

/* Starts with none of the snapshot's jobs placed. */
void capacity_init(struct capacity *capacity, const struct snapshot *snap);
void capacity_clear(struct capacity *capacity);

void capacity_take(struct capacity *capacity, const struct snapshot_job *job, size_t config,
                   const int *nodes);
void capacity_release(struct capacity *capacity, const struct snapshot_job *job, size_t config,
                      const int *nodes);

struct extras_room capacity_extras(const struct capacity *capacity);

static inline int capacity_busy_gpus(const struct capacity *capacity, int node)
{
    return capacity->snap->nodes[node].spec.gpus - capacity->nodes[node].free.gpus;
}

/* The first open node of the type in that bucket with an index of at least `from`, or -1.
 * `among` is a set of nodes to keep to, or NULL. */
int capacity_next_of(const struct capacity *capacity, int type, int bucket, int from,
                     const uint64_t *among);

static inline int capacity_next(const struct capacity *capacity, int type, int bucket, int from)
{
    return capacity_next_of(capacity, type, bucket, from, NULL);
}

static inline int capacity_bucket_count(const struct capacity *capacity, int type, int bucket)
{
    return capacity->bucket_counts[type * CAPACITY_BUCKETS + bucket];
}

/* Whether any node, of whatever type, may have so many GPUs free. */
bool capacity_has_node_for(const struct capacity *capacity, int gpus);
/* Quick, and false only if the free GPUs alone rule it out. */
bool capacity_may_fit(const struct capacity *capacity, const struct snapshot_config *config);
/* Whether the nodes have room for all pods. */
bool capacity_holds(const struct capacity *capacity, const struct snapshot_config *config);

/* Whether each quota of the job has room for the configuration. */
bool capacity_within_quota(const struct capacity *capacity, const struct snapshot_job *job,
                           size_t config);
/* Whether a running job, which has not been taken yet, can go on where it is. */
bool capacity_can_stay(const struct capacity *capacity, const struct snapshot_job *job);

/* Writes a node for each pod: the tightest fit in the narrowest domain. It looks at no quota. */
bool capacity_fit(struct capacity *capacity, const struct snapshot_config *config, int *nodes);
