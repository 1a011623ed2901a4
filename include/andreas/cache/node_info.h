/* One node name in the cache: the node, the pods on it and the GPUs promised there. It may
 * exist before the Node is known, or after it is gone. */
#pragma once

#include <uthash.h>

#include "andreas/objects/node_health.h"
#include "andreas/objects/pod.h"

/* A pod that has not ended. */
struct pod_info {
    struct pod *pod; /* a reference */
    double finish_s; /* 0 if unknown */
    bool assumed;    /* reserved by a bind that the watch has not confirmed */
};

/* Room for some of one holder's pods. It borrows from the holder, which the cache keeps. */
struct assumed_gpus {
    const char *holder;
    const char *resource;
    int gpus; /* in all */
};

/* It repeats what the verbs need of the node, whose pointers would cost them three cache misses. */
struct node_info_gpus {
    uint64_t resource, type; /* digests of their names */
    uint64_t hardware;
    int count;
    int used;
    int promised; /* and not yet taken */
    struct power_curve power;
};

/* What the verbs read comes first. */
struct node_info {
    UT_hash_handle hh; /* for struct node_table */
    /* Equal for nodes that any pod without a plan finds the same, but for `busy_until_s`. 0 for one
     * that must be looked at by itself. Both are derived. */
    uint64_t likeness;
    double busy_until_s; /* when its last GPU is expected to be free */
    char short_name[56];
    char *name;        /* points at `short_name` if it fits there */
    struct node *node; /* borrowed from the cache, or NULL */

    /* Derived by node_info_recount() */
    struct node_info_gpus *gpus; /* one for each of node->gpus */
    size_t gpu_kinds;
    struct node_info_gpus only; /* where `gpus` points if there is one kind */
    bool leaving;               /* it has a removal taint */
    bool sliced;                /* its GPUs are, or were, in ResourceSlices */
    bool rented;
    struct node_health health;

    struct node_health measured;
    struct pod_info *pods;
    size_t pod_count;
    struct assumed_gpus *assumed;
    size_t assumed_count;
};

#define NODE_INFO_BYTES_IF_ALIKE offsetof(struct node_info, name)
#define NODE_INFO_BYTES_FOR_VERBS offsetof(struct node_info, health.verdict.reason)

/* It points into itself, so it must not move. */
void node_info_init(struct node_info *info, const char *name);
void node_info_clear(struct node_info *info);
bool node_info_is_empty(const struct node_info *info);
void node_info_recount(struct node_info *info);

/* An index into node->gpus, or -1. */
static inline int node_info_find_gpus(const struct node_info *info, uint64_t resource)
{
    for (size_t i = 0; i < info->gpu_kinds; i++)
        if (info->gpus[i].resource == resource)
            return (int)i;
    return -1;
}

/* Each recounts. */
void node_info_add_pod(struct node_info *info, struct pod_info pod_info);
void node_info_remove_pod(struct node_info *info, const struct pod_info *pod_info);
void node_info_assume(struct node_info *info, struct assumed_gpus assumed);
void node_info_forget(struct node_info *info, const char *holder);

struct pod_info *node_info_find_pod(const struct node_info *info, const char *uid);
/* A holder is a Job or a pod, by UID. */
int node_info_pods_of(const struct node_info *info, const char *holder);
/* What is promised to this holder and not yet taken. */
int node_info_assumed_for(const struct node_info *info, const char *holder);
