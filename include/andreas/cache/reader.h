/* The cache read in place, for the verbs, which cannot afford a copy. All of it needs the lock, and
 * what it returns is borrowed until that is released. */
#pragma once

#include "andreas/cache/cache.h"
#include "andreas/cache/node_info.h"
#include "andreas/jobs/job.h"

/* Hold it for one verb, and never across the network. */
void reader_lock(struct cache *cache);
void reader_unlock(struct cache *cache);

struct decoder reader_decoder(const struct cache *cache);

/* Each gives NULL if there is none. */
const void *reader_find(const struct cache *cache, enum object_kind kind, const char *uid);
const void *reader_find_named(const struct cache *cache, enum object_kind kind,
                              const char *namespace, const char *name);
const struct node_info *reader_node(const struct cache *cache, const char *name);
/* The job that made the pod. */
const struct job *reader_owner(const struct cache *cache, const struct pod *pod);
/* Of the object that pod_holder() names. */
const struct job_status *reader_holder_status(const struct cache *cache, const struct pod *pod);
/* The pods that a write which has yet to land leaves of the pod's start; INT_MAX with no such
 * write.
 */
int reader_start_limit(const struct cache *cache, const struct pod *pod);

/* Whether the pod is bound or assumed, and has not ended. */
bool reader_has_node(const struct cache *cache, const char *uid);
/* How many such GPU pods its job or group has, less those being deleted. */
int reader_peers(const struct cache *cache, const struct pod *pod);
int reader_namespace_gpus(const struct cache *cache, const char *namespace);

/* A number that rises with each call for this holder, to deal out its nodes in turn. */
unsigned reader_take_turn(struct cache *cache, const char *holder);

enum {
    WALK_AHEAD = 64
};

/* Finds the nodes of a list of names one after another, while memory fetches the next ones. Each
 * name is announced with node_walk_expect(), at most WALK_AHEAD places before it is found. */
struct node_walk {
    const struct node_table *nodes;
    unsigned hashes[WALK_AHEAD];
    bool alike; /* the walker expects to read no more of the next nodes than their likeness */
};

struct node_walk reader_walk(const struct cache *cache);
/* Names need not end with NUL. */
void node_walk_expect(struct node_walk *walk, size_t index, const char *name, size_t len);
const struct node_info *node_walk_find(const struct node_walk *walk, size_t index, const char *name,
                                       size_t len);
