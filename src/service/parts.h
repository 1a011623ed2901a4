/* The parts of the running service, for the files of this folder. */
#pragma once

#include <pthread.h>

#include "andreas/base/metrics.h"
#include "andreas/cache/watch.h"
#include "andreas/controller/controller.h"
#include "andreas/controller/estimate.h"
#include "andreas/extender/binder.h"
#include "andreas/extender/extender.h"
#include "andreas/health/monitor.h"
#include "andreas/kube/keys.h"
#include "andreas/kube/lease.h"
#include "andreas/service/service.h"
#include "andreas/ui/plan_page.h"
#include "andreas/webhook/admission.h"

enum listener {
    LISTENER_METRICS,
    LISTENER_EXTENDER,
    LISTENER_WEBHOOK,
    LISTENER_PLAN,
    LISTENER_COUNT,
};

struct service {
    struct serve_flags flags;
    struct signal_flag stop;
    struct signal_flag changed; /* something that a plan depends on */
    struct kube_client *client;
    struct cache *cache;
    struct keys *keys;
    struct events *events; /* NULL in a dry run, as is the Lease */
    struct lease *lease;
    struct watch *_Atomic watch; /* NULL until the signing key is known */
    struct stats *stats;
    struct team_stats *team_stats;
    struct monitor *monitor;
    struct urgent_writes binds;
    atomic_int bindings; /* that await their answers */
    struct binder binder;
    struct extender *extender;
    struct estimator *estimator;
    struct admission admission;
    struct plan_page plan_page;
    struct http_server *listeners[LISTENER_COUNT];
    pthread_t leader;
    bool has_leader_thread;
    double started_s;

    /* Only the main thread writes these. */
    struct config *config;
    uint64_t config_digest;     /* of the files as last tried */
    struct names config_files;  /* besides flags.config */
    struct metric config_valid; /* 1 if that try succeeded */
    struct sign_key key;
    double reload_s, trim_s;
};

/* config.c */
enum status service_load_config(struct service *service, struct error *err);
void service_reload_config(struct service *service);

/* leader.c: the thread that runs the controller while this replica leads. */
void *service_lead(void *service);
/* As lease_term(). A dry run always leads. */
unsigned service_term(struct service *service);

/* status.c: /metrics, /healthz and /readyz. */
enum {
    STATUS_ROUTE_COUNT = 4
};
void service_status_routes(struct service *service, struct http_route routes[STATUS_ROUTE_COUNT]);
