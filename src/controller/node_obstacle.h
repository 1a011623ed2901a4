/* The first thing that leaves a pod set too few places on the nodes of one GPU type. */
#pragma once

#include "needs.h"

/* The worst first. */
enum obstacle_class {
    OBSTACLE_OF_NODES, /* for good */
    OBSTACLE_OF_QUOTA, /* likewise */
    OBSTACLE_CLOSED_NODES,
    OBSTACLE_OTHER_PODS,
    OBSTACLE_NONE,
};

struct fit_obstacle {
    enum obstacle_class class;
    int64_t depth;   /* within its class, the greater the nearer the job is to fitting */
    char text[400];  /* empty where "Waits for GPUs" says it all */
    bool diminished; /* cordons, or other pods' CPU, memory or resources, take places from it */
};

/* It stops at the node that makes the places enough, unless `diminished` is wanted of all_nodes. */
struct fit_obstacle node_obstacle_of(const struct cycle *cycle, const struct snapshot *snapshot,
                                     const struct snapshot_config *config,
                                     const struct snapshot_pod_set *set,
                                     const struct shared_needs *needs, bool all_nodes);

/* "CPU", "host port TCP/80", "rdma/hca". */
struct resource_noun {
    char text[120];
};

struct resource_noun node_obstacle_noun(const char *resource);
