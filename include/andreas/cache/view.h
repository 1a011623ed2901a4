/* The cache at one moment, to be read at leisure and with no lock. */
#pragma once

#include "andreas/base/map.h"
#include "andreas/cache/cache.h"
#include "andreas/jobs/job.h"
#include "andreas/model/resources.h"

struct objects {
    const struct object **items;
    size_t count;
};

/* A node with GPUs. */
struct view_node {
    const struct node *node;
    struct node_health health;
    size_t first_pod; /* in view.placed */
    size_t pod_count;
};

/* A node without. */
struct view_plain_node {
    const struct node *node;
    struct resources used;      /* by its pods that have not ended */
    struct resources staying;   /* by those that are not being deleted */
    struct resources unplanned; /* and have no decision of andreas's */
    size_t pod_count;
};

struct view {
    struct decoder decoder;
    struct view_node *nodes; /* by name */
    size_t node_count;
    struct view_plain_node *plain_nodes; /* only while a job has pods without GPUs */
    size_t plain_node_count;
    struct objects placed; /* pods that are bound to those nodes and have not ended */
    /* No nodes, and only the pods that andreas schedules. */
    struct objects of[KIND_COUNT];
    struct objects departed; /* deleted Jobs and pods whose accounts may be open */
    struct map named[KIND_COUNT];
    bool unlisted[KIND_COUNT]; /* no list of the kind has begun */
};

void view_take(struct cache *cache, struct view *out);
/* For a job that is not in the cache: adds the plain nodes if it needs them. */
void view_provide_for(struct cache *cache, const struct job *job, struct view *view);
/* Only the nodes, in no order, and the pods that hold an acceptance result. */
void view_take_nodes(struct cache *cache, struct view *out);
void view_clear(struct view *view);

/* An object of a named kind; NULL if there is none or the name is NULL. */
const void *view_named(const struct view *view, enum object_kind kind, const char *namespace,
                       const char *name);
