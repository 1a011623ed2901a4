/* The cluster as last heard of, plus the pods that are being bound. Safe from any thread; nothing
 * here waits for the network. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/base/signal_flag.h"
#include "andreas/objects/node_health.h"

struct cache;
struct job_kind;

/* `changed`, which may be NULL, is raised when something that a plan depends on changes. */
struct cache *cache_new(struct config *config, struct signal_flag *changed);
void cache_free(struct cache *cache);

/* Objects that are already in keep their old reading until they are listed again. */
void cache_set_config(struct cache *cache, struct config *config);
void cache_set_key(struct cache *cache, const struct sign_key *key);
bool cache_has_key(struct cache *cache);
/* Release it with cache_drop_decoder(). */
struct decoder cache_decoder(struct cache *cache);
void cache_drop_decoder(struct decoder *decoder);

/* Whether it is filled and current. It starts as false. */
void cache_set_ready(struct cache *cache, bool ready);
bool cache_is_ready(struct cache *cache);

/* From a list or a watch. Whatever is not upserted between begin and end is gone. */
void cache_list_begin(struct cache *cache, enum object_kind kind);
void cache_upsert(struct cache *cache, enum object_kind kind, const json_t *json);
void cache_list_end(struct cache *cache, enum object_kind kind);
void cache_remove(struct cache *cache, enum object_kind kind, const json_t *json);
/* A list of KIND_JOB is one of batch Jobs. These are for a list of any kind of job. */
void cache_job_list_begin(struct cache *cache, const struct job_kind *kind);
void cache_job_list_end(struct cache *cache, const struct job_kind *kind);

/* From the reply to a read or a write, which may be older or newer than the watch. Returns a
 * reference to the decoded object, or NULL for a Job of another scheduler. */
void *cache_learn(struct cache *cache, enum object_kind kind, const json_t *json);

/* Both return a reference or NULL. See object_kind_is_named(). */
void *cache_find(struct cache *cache, enum object_kind kind, const char *uid);
void *cache_find_named(struct cache *cache, enum object_kind kind, const char *namespace,
                       const char *name);

enum {
    CACHE_TOMBSTONE_S = 120
};

/* A deleted job or pod is kept for that long, or until its accounts are settled. */
void cache_settle(struct cache *cache, const char *uid);
void cache_expire(struct cache *cache, double now_s);

/* What telemetry and finished runs say about a node. */
void cache_set_node_health(struct cache *cache, const char *node,
                           const struct node_health *measured);

void cache_write_metrics(struct cache *cache, struct buf *out);
/* Every object's version, each node's pods and assumed GPUs, and the tallies, in sorted lines. Two
 * caches that have heard the same give the same text, in whatever order they heard it. */
void cache_dump(struct cache *cache, struct buf *out);
