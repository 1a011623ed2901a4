/* Follows one collection on a thread of its own: a paged list, then a watch, for ever. */
#pragma once

#include <stdbool.h>

#include "andreas/kube/client.h"

/* Called on the informer's thread. Objects are borrowed. A list that fails part-way is begun
 * again with no list_end. */
struct informer_sink {
    void (*list_begin)(void *context);
    /* No reference into the object may outlive the call. */
    void (*upsert)(void *context, const json_t *object);
    /* Whatever was not upserted since list_begin is gone. */
    void (*list_end)(void *context);
    void (*remove)(void *context, const json_t *object);
    void *context;
};

struct informer_options {
    struct kube_ref collection; /* its strings must outlive the informer */
    const char *field_selector; /* or NULL */
    const char *label_selector; /* or NULL */
    /* A collection that is not served or not permitted counts as empty, and is tried again. */
    bool optional;
    bool bulky; /* as in struct kube_listing */
    struct informer_sink sink;
    int watch_s; /* how long each watch lasts, and so how soon a stall shows; 0 for 10 */
};

struct informer;

struct informer *informer_start(struct kube_client *client, const struct informer_options *options);
/* Stops the thread and frees the informer. */
void informer_stop(struct informer *informer);
/* Begins that without waiting, so that many can stop at once. */
void informer_cancel(struct informer *informer);

/* Asks for a fresh list. */
void informer_relist(struct informer *informer);

/* 0 while a watch is open and not stalled, INFINITY before the first list, else the time since it
 * was last known to be current. */
double informer_staleness_s(struct informer *informer);
