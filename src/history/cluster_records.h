/* What is kept of each object. Times are 0 where they are not known. */
#pragma once

#include "andreas/history/cluster.h"
#include "andreas/objects/node.h"

struct node_record {
    struct node *node;
    int *gpus; /* of each of its kinds, the broken ones too */
    double gone_s;
};

/* A pod that asks for GPUs, or such a Job. */
struct work_record {
    char *namespace;
    char *name;     /* of a pod: its owner's, if it has one */
    char *group;    /* equal for pods that may be one gang */
    char *job_uid;  /* of the Job that made the pod, or NULL */
    char *node;     /* or NULL */
    char *deadline; /* its annotation, or NULL */
    char *resource;
    int gpus; /* of each pod */
    int pods;
    double created_s, start_s;
    double end_s; /* INFINITY while it runs */
    double limit_s;
    bool service;
};

struct cluster_history {
    const struct config *config;
    struct map nodes;      /* of struct node_record, by name */
    struct map jobs, pods; /* of struct work_record, by UID */
    struct map claimants;  /* the UIDs of pods that were left out for their ResourceClaims */
    struct site_tallies left_out;
    double latest_s; /* of all times seen */
    double clock_s;  /* of the last clock object */
};
