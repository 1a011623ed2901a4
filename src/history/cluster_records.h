/* What is kept of each object. Times are 0 where they are not known. */
#pragma once

#include "andreas/history/cluster.h"
#include "andreas/model/job_annotations.h"
#include "andreas/objects/node.h"

struct node_record {
    struct node *plain; /* as its own object has it */
    struct node *node;  /* with its slices' GPUs too */
    int *capacity;      /* of each kind of the first, with the broken GPUs */
    double gone_s;
};

/* A pod that asks for GPUs or cites a claim, or such a Job. */
struct work_record {
    char *namespace;
    char *name;     /* of a pod: its owner's, if it has one */
    char *group;    /* equal for pods that may be one gang */
    char *job_uid;  /* of the Job that made the pod, or NULL */
    char *node;     /* or NULL */
    char *deadline; /* its annotation, or NULL */
    char *resource;
    char *citation; /* see cluster_dra.h */
    int gpus;       /* of each pod */
    int limit_gpus; /* of those, the ones that it asks for by limits */
    int pods;
    double created_s, start_s;
    double end_s; /* INFINITY while it runs */
    double limit_s;
    bool service;
};

struct cluster_history {
    const struct config *config;
    struct map nodes;          /* of struct node_record, by name */
    struct map jobs, pods;     /* of struct work_record, by UID */
    struct map slices, claims; /* see cluster_dra.h */
    struct site_tallies left_out;
    double latest_s; /* of all times seen */
    double clock_s;  /* of the last clock object */
};

/* A label or an annotation with one of these keys names a gang that spans owners. NULL ends them.
 */
extern const char *const cluster_group_keys[];

/* `map` is "labels" or "annotations". */
const char *cluster_meta(const json_t *object, const char *map, const char *key);
