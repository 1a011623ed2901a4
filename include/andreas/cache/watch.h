/* Keeps a cache filled: one informer for each kind of object. */
#pragma once

#include "andreas/cache/cache.h"
#include "andreas/jobs/job.h"
#include "andreas/kube/client.h"

struct watch;

struct watch *watch_start(struct kube_client *client, struct cache *cache);
/* NULL is allowed. */
void watch_stop(struct watch *watch);
void watch_relist(struct watch *watch);

/* Of the stalest of nodes, pods and Jobs; INFINITY until every kind has been listed. */
double watch_staleness_s(struct watch *watch);
void watch_write_metrics(struct watch *watch, struct buf *out);

/* Names an object, or with NULL the collection of its kind. It borrows from the object. */
struct kube_ref watch_ref(enum object_kind kind, const struct object *object);
/* Its collection. The namespace may be NULL. */
struct kube_ref watch_kind_ref(const struct job_kind *kind, const char *namespace);
struct kube_ref watch_job_ref(const struct job *job);
