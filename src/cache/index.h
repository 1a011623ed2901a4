/* The inside of the cache, for the files of this folder. */
#pragma once

#include <pthread.h>

#include "andreas/base/map.h"
#include "andreas/cache/cache.h"
#include "andreas/jobs/job.h"
#include "node_table.h"

/* An object, and the list in which it was last seen. */
struct held {
    struct object *object;
    unsigned list;
    unsigned settings; /* cache.settings when it was decoded, or earlier */
};

/* So that a late reply cannot bring a deleted object back. */
struct tombstone {
    struct object *last; /* NULL once it is settled */
    double expiry_s;     /* 0 until cache_expire() has seen it */
};

/* The pods of one Job or pod group, or of one namespace. */
struct tally {
    int pods;
    int staying; /* of those, the ones that are not being deleted */
    int gpus;
};

struct cache {
    /* A writer holds both, and so either guards all but the atomics for a reader. One that reads
     * everything takes the gate: writers then queue there, and the verbs do not wait behind them.
     */
    pthread_mutex_t gate;
    pthread_rwlock_t lock;
    struct config *config;
    struct sign_key key;
    atomic_uint settings; /* counts changes of those two */
    struct signal_flag *changed;
    atomic_bool has_key;
    atomic_bool ready;
    atomic_uint turns[256]; /* deal out the slots of Jobs whose pods have no index */

    struct map objects[KIND_COUNT]; /* of struct held, by UID or by NAMESPACE/NAME */
    unsigned lists[KIND_COUNT];
    unsigned custom_lists[MAX_JOB_KINDS]; /* by row of job_kinds */
    struct map tombstones;                /* the oldest first */
    struct map own_pods;                  /* those with work, borrowed, by UID */
    struct node_table nodes;
    struct map assumed_on;   /* the node of each assumed pod, by UID */
    struct map unsure;       /* UIDs of assumed pods whose bind had no clear answer */
    struct map start_limits; /* see cache_set_start_limits() */
    struct map families;     /* of struct tally */
    struct map namespaces;   /* of struct tally */
    struct map acceptance;   /* the pods that hold a result, by UID */
    struct map warned;       /* GPU models */
    struct map slices;       /* see nodes.h; by node name */
    struct map claimants;    /* see claimants.h; by UID */
    struct map citations;    /* for each claim or template, a map of the UIDs that cite it */
};

void index_lock_to_write(struct cache *cache);
void index_unlock_written(struct cache *cache);

/* Callers of the rest hold the lock. Results are borrowed. */
void *index_find(const struct cache *cache, enum object_kind kind, const char *uid);
void *index_find_named(const struct cache *cache, enum object_kind kind, const char *namespace,
                       const char *name);
/* A Job's or a pod's; NULL for other objects. */
const struct job_spec *index_spec_of(const struct object *object);

/* Makes the nodes reflect that a pod or a job, `old`, is replaced by `new`; either may be NULL.
 * Returns whether a node with GPUs is affected. */
bool index_replace(struct cache *cache, const struct object *old, struct object *new);

void index_add_pod(struct cache *cache, const char *node, struct pod_info pod_info);
/* Only if it is assumed. */
void index_forget_pod(struct cache *cache, const char *uid);
struct pod_info *index_find_pod(const struct cache *cache, const char *uid);
struct tally index_family(const struct cache *cache, const struct pod *pod);
