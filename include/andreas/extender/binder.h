/* Binds a pod: reserve its GPUs in the cache, post the Binding, then confirm or undo. */
#pragma once

#include <stdatomic.h>

#include "andreas/kube/api.h"
#include "andreas/kube/events.h"

struct cache;

struct binder {
    struct cache *cache;
    const struct kube_api *api;
    struct events *events;        /* or NULL */
    struct urgent_writes *urgent; /* marked at each bind; or NULL */
    atomic_int *posting;          /* Bindings that await their answers; or NULL */
    double gang_wait_s;           /* how long a member waits for the rest of its gang */
    bool dry_run;
};

struct bind_request {
    const char *namespace;
    const char *name;
    const char *uid;
    const char *node;
    double now_s;
};

/* Safe from any thread. UNAVAILABLE means that the pod may be bound, so its GPUs stay reserved
 * until binder_recheck() or the watch settles it; any other failure reserves nothing. */
enum status binder_bind(const struct binder *binder, const struct bind_request *request,
                        struct error *err);

/* Waits, for a second at most, while many Bindings await their answers. kube-scheduler starts a
 * bind for each pod that it has filtered, without limit, and each takes a connection on both sides.
 */
void binder_await_room(const struct binder *binder);

/* Asks the API server about each pod whose bind had no clear answer. */
void binder_recheck(const struct binder *binder);
