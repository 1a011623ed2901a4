/* A Node, with its GPUs identified. */
#pragma once

#include "andreas/model/health.h"
#include "andreas/objects/labels.h"
#include "andreas/objects/object.h"
#include "andreas/objects/resource_list.h"
#include "andreas/objects/resource_slice.h"

/* The GPUs that a node offers under one resource name. */
struct node_gpus {
    char *resource;
    struct gpu_type type;
    int count;               /* allocatable, or in its ResourceSlices */
    bool by_limit, by_claim; /* how a pod can ask for them */
    /* Equal for GPUs on which any pod takes equally long: one model, share and fabric. */
    uint64_t hardware;
};

/* One that keeps pods off: NoSchedule or NoExecute. */
struct taint {
    char *key, *value, *effect;
};

struct node {
    struct object object;
    struct labels labels;
    struct taint *taints;
    size_t taint_count;
    int64_t cpu_milli;
    int64_t memory_bytes;
    struct resource_list others; /* the rest of its allocatable, GPUs included */
    int most_pods;
    struct node_gpus *gpus;
    size_t gpu_kinds;
    bool ready;
    double unready_s; /* since when it has not been; 0 if unknown */
    bool cordoned;
    bool slices_gone;           /* its GPUs are as its ResourceSlices last had them */
    bool offered_twice;         /* by a device plugin and by a DRA driver */
    struct health_reason fault; /* from its conditions; empty for none */
    struct health_override override;
    char *problem;               /* with its annotations, or NULL */
    uint64_t domain[SPAN_COUNT]; /* 0 where it has no topology label */
    struct rent_terms *rent;     /* NULL if it is owned */
};

struct node *node_decode(const json_t *json, const struct decoder *decoder);
/* The GPUs that a node's ResourceSlices have, of one resource. */
struct sliced_gpus {
    const struct resource_slice *smallest; /* a reference, of those that have any */
    int count;
    bool by_limit; /* a DeviceClass lends them to pods that ask by limits */
    bool gone;     /* so were they when it last had slices */
};

/* Counts the slice in with those of its resource, in an array for MEM_PUSH. */
void sliced_gpus_add(struct sliced_gpus **sliced, size_t *count,
                     const struct resource_slice *slice);
void sliced_gpus_free(struct sliced_gpus *sliced, size_t count);

/* The node with those GPUs too. It keeps a reference to `plain`. */
struct node *node_with_slices(const struct node *plain, const struct sliced_gpus *sliced,
                              size_t count, const struct config *config);
/* What a node of this pool will look like once it is added. */
struct node *node_of_pool(const struct config_pool *pool, const struct config *config);

/* Whether the pool's autoscaler adds such nodes, judging by its GPUs of that kind. */
bool node_is_of_pool(const struct node *node, size_t kind, const struct config_pool *pool);
/* The rent that falls to its GPUs of one kind. */
double node_rent_per_s(const struct node *node, size_t kind);

static inline bool node_is_spot(const struct node *node)
{
    return node->rent && node->rent->interruptions_per_s > 0;
}

/* Whether they are one node, or share a domain of that level. */
static inline bool node_is_within(const struct node *a, const struct node *b, enum span span)
{
    return a == b || (a->domain[span] && a->domain[span] == b->domain[span]);
}

/* An index into node->gpus, or -1. */
int node_find_gpus(const struct node *node, const char *resource);
const struct fabric *node_fabric(const struct node *node, const struct config *config);
/* Ready, with its GPUs on offer, and not cordoned. */
static inline bool node_takes_pods(const struct node *node)
{
    return node->ready && !node->cordoned && !node->slices_gone;
}

/* That, and with no taint but the one that GPU nodes usually carry. */
bool node_is_open_to_all(const struct node *node);
