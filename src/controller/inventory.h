/* The GPUs of the cluster as one cycle sees them. A gpu_node is a node's GPUs of one resource; it
 * has the same index as its node in the planner's snapshot. */
#pragma once

#include "andreas/cache/view.h"
#include "andreas/model/resources.h"
#include "andreas/objects/node_removal.h"
#include "andreas/predict/predictor.h"

struct gpu_node {
    const char *name; /* "POOL/N" for a node that an autoscaler has yet to add */
    const struct node *node;
    struct node_health health;
    int type;
    int gpus;
    const struct config_pool *pool; /* that it belongs to, or NULL */
    bool upcoming;
    /* Of a rented one; see rented_pools.h */
    double paid_until_s, interruptions_per_s;
    double backed_off_until_s; /* 0 unless it is upcoming, and not to be asked for now */
    bool lost;                 /* it has not been ready for a while */
    bool refusing;             /* its kubelet has lately refused a pod for want of its GPUs */
    const struct node_removal *removal; /* NULL if it is staying */

    const struct node *sibling;       /* for an upcoming one, a real node of its pool, or NULL */
    const struct object *const *pods; /* that have not ended; borrowed from the view */
    size_t pod_count;

    struct resources used;    /* by every pod that has not ended */
    struct resources leaving; /* of that, by pods on their way out and not overdue */
    double drained_s;
    struct resources assumed;  /* promised to pods that are not bound yet */
    struct resources released; /* of that, to jobs that are free to take it */
};

struct inventory_type {
    uint64_t key; /* node_gpus.hardware, and its scaling pool if that is rented */
    struct hardware hardware;
    const char *resource;
    const char *name;       /* which outlasts the cycle */
    double price_per_gpu_s; /* of an owned one */
    int owned_gpus;
    double rent_per_gpu_s; /* the least that is not spot, or else the least; 0 if none is rented */
    bool all_spot;
    bool by_limit, by_claim; /* some node offers it in that way */
    int most_claimed;        /* GPUs that claims can have of one node */
    int gpus;                /* on real nodes */
    double power;            /* the type_power of their health; 0 if it has none */
};

struct inventory {
    struct gpu_node *nodes; /* those of one node are adjacent */
    size_t node_count;
    struct inventory_type *types;
    size_t type_count;
    uint64_t types_digest;
    bool has_topology;
    bool has_removals;
    int stuck_pods;
    double recheck_s; /* when the next leaving pod becomes overdue */

    double overdue_s;    /* a pod whose grace period ended before this is stuck */
    struct map stopping; /* UIDs of pods of stopped jobs that have yet to be deleted */

    struct map by_name;          /* the first GPU node of each node */
    struct map *most_whole_gpus; /* what shares.c has worked out so far */
    struct node **pool_nodes;
    size_t pool_count;
};

/* Borrows the view. */
void inventory_build(struct inventory *inventory, const struct view *view, double now_s);
void inventory_clear(struct inventory *inventory);

/* NULL if there is no such node, or it lacks the resource. */
struct gpu_node *inventory_find(const struct inventory *inventory, const char *node,
                                const char *resource);

/* The same, and quicker if it is the one at the index `guess`. */
struct gpu_node *inventory_find_near(const struct inventory *inventory, size_t guess,
                                     const char *node, const char *resource);

/* Call at each index of a pass over all nodes that reads their objects. */
void inventory_prefetch(const struct inventory *inventory, size_t index);

/* It takes no new starts. */
bool gpu_node_is_closed(const struct gpu_node *gpu_node);
/* Jobs on it should leave. */
bool gpu_node_is_failing(const struct gpu_node *gpu_node);
bool gpu_node_holds(const struct gpu_node *gpu_node, struct resources wanted);

/* It is on its way out, and not overdue. */
bool inventory_pod_is_leaving(const struct inventory *inventory, const struct pod *pod);

enum pod_choice {
    PODS_ALL,
    PODS_STAYING,
    PODS_RESIDENT,
};

/* These three take any resource by its name, a host port and POD_COUNT too. Of a node that has yet
 * to be added and has no sibling, only GPUs, CPU and memory are known; it offers plenty of the
 * rest. */
int64_t inventory_pod_takes(const struct pod *pod, const char *resource);
int64_t gpu_node_offers(const struct gpu_node *gpu_node, const char *resource);
int64_t gpu_node_left(const struct inventory *inventory, const struct gpu_node *gpu_node,
                      const char *resource, enum pod_choice beside);

/* What its GPUs cost to use. */
struct node_rates gpu_node_rates(const struct inventory *inventory,
                                 const struct gpu_node *gpu_node);

struct resources resources_of(const struct requests *requests, const char *resource);
