/* A kube_api over objects in memory: GET, POST, PUT and PATCH, with resourceVersion conflicts. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "andreas/kube/api.h"

/* It must not move once it is initialised. */
struct object_store {
    struct kube_api api;
    atomic_int refuse_with;   /* an HTTP status for every call, or 0 */
    atomic_bool lose_replies; /* writes land, and their callers never learn it */
    atomic_int calls, writes;
    pthread_mutex_t lock; /* guards the rest */
    json_t *objects;      /* by path */
    int version;
};

void object_store_init(struct object_store *store);
void object_store_clear(struct object_store *store);

/* A copy of the first object whose path starts so, or NULL. */
json_t *object_store_get(struct object_store *store, const char *path);
/* Takes over the object; NULL deletes. */
void object_store_put(struct object_store *store, const char *path, json_t *object);
