#include "parts.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    /* A cache that has not been current for this long makes the replica unready. */
    MAX_STALE_S = 10,
    /* Well within kube-scheduler's httpTimeout, which the chart sets to 30 s. */
    GANG_WAIT_S = 10,
    TRIM_EVERY_S = 20,
};

/* 5,000 whole Nodes, as kube-scheduler sends them without nodeCacheCapable, and two of the largest
 * objects that etcd stores. */
static const size_t extender_body_bytes = (size_t)128 << 20, webhook_body_bytes = (size_t)8 << 20;
/* A kept connection would hold the API server to a replica that is about to stop, and it does not
 * send a call again that the stop cuts off. */
static const double webhook_age_s = 0.25;

static enum status listen_on(struct service *service, enum listener listener, const char *flag,
                             const struct http_options *options, struct error *err)
{
    enum status status = http_start(options, &service->listeners[listener], err);
    return status == STATUS_OK ? status : error_wrap(err, status, "--%s", flag);
}

static enum planner_state planner_state(void *context)
{
    struct service *service = context;
    return !service->lease                 ? PLANNER_DRY_RUN
           : lease_is_held(service->lease) ? PLANNER_ACTIVE
                                           : PLANNER_ABSENT;
}

/* The default port may be another replica's, on a host that runs two. */
static enum status start_plan_page(struct service *service, struct error *err)
{
    const char *address = service->flags.plan_address;
    if (text_equal(address, "off"))
        return STATUS_OK;
    size_t route_count;
    service->plan_page = (struct plan_page){service->cache, planner_state, service};
    struct http_route *routes = plan_page_routes(&service->plan_page, &route_count);
    enum status status =
        listen_on(service, LISTENER_PLAN, "plan-address",
                  &(struct http_options){.address = address ? address : "127.0.0.1:8889",
                                         .routes = routes,
                                         .route_count = route_count,
                                         .max_body_bytes = 1024,
                                         .max_connections = 32,
                                         .idle_timeout_s = 30},
                  err);
    free(routes);
    if (status != STATUS_OK && !address)
        log_warn("the plan page is off", "error", err->text);
    return address ? status : STATUS_OK;
}

static enum status start_listeners(struct service *service, struct error *err)
{
    const struct serve_flags *flags = &service->flags;
    struct http_route status_routes[STATUS_ROUTE_COUNT], verbs[EXTENDER_ROUTE_COUNT],
        hooks[ADMISSION_ROUTE_COUNT];
    service_status_routes(service, status_routes);
    extender_routes(service->extender, verbs);
    admission_routes(&service->admission, hooks);
    enum status status = listen_on(service, LISTENER_EXTENDER, "extender-address",
                                   &(struct http_options){.address = flags->extender_address,
                                                          .routes = verbs,
                                                          .route_count = COUNT_OF(verbs),
                                                          .max_body_bytes = extender_body_bytes,
                                                          .max_connections = 512,
                                                          .idle_timeout_s = 120},
                                   err);
    if (status == STATUS_OK && flags->webhook_address)
        status = listen_on(service, LISTENER_WEBHOOK, "webhook-address",
                           &(struct http_options){.address = flags->webhook_address,
                                                  .routes = hooks,
                                                  .route_count = COUNT_OF(hooks),
                                                  .max_body_bytes = webhook_body_bytes,
                                                  .max_connections = 256,
                                                  .idle_timeout_s = 120,
                                                  .keypair = keys_keypair(service->keys),
                                                  .max_age_s = webhook_age_s},
                           err);
    if (status == STATUS_OK)
        status = listen_on(service, LISTENER_METRICS, "metrics-address",
                           &(struct http_options){.address = flags->metrics_address,
                                                  .routes = status_routes,
                                                  .route_count = COUNT_OF(status_routes),
                                                  .max_body_bytes = 1024,
                                                  .max_connections = 64,
                                                  .idle_timeout_s = 120},
                           err);
    return status;
}

static enum status start_keys(struct service *service, struct error *err)
{
    const struct serve_flags *flags = &service->flags;
    char *secret = mem_printf("%s-keys", flags->name);
    enum status status = keys_start(kube_client_api(service->client, KUBE_PRIORITY_EXEMPT),
                                    &(struct keys_options){.namespace = flags->namespace,
                                                           .secret_name = secret,
                                                           .webhook_config_name = flags->name,
                                                           .cert_file = flags->cert_file,
                                                           .key_file = flags->key_file,
                                                           .serve_webhook = flags->webhook_address,
                                                           .dry_run = flags->dry_run},
                                    &service->keys, err);
    free(secret);
    return status;
}

static bool may_lead(void *context)
{
    return cache_is_ready(((struct service *)context)->cache);
}

static void wake_leader(void *context)
{
    signal_flag_raise(&((struct service *)context)->changed);
}

static void start_election(struct service *service)
{
    const struct serve_flags *flags = &service->flags;
    char *name = mem_printf("%s-planner", flags->name);
    service->events = events_start(kube_client_api(service->client, KUBE_PRIORITY_BACKGROUND),
                                   &service->binds, flags->identity);
    service->lease =
        lease_start(kube_client_api(service->client, KUBE_PRIORITY_EXEMPT),
                    &(struct lease_options){flags->namespace, name, flags->identity, flags->lease_s,
                                            may_lead, wake_leader, service});
    free(name);
}

static bool may_write(void *context)
{
    struct service *service = context;
    return service->lease && lease_term(service->lease);
}

static void start_monitor(struct service *service)
{
    service->monitor = monitor_start(
        &(struct monitor_options){.cache = service->cache,
                                  .client = service->client,
                                  .api = kube_client_api(service->client, KUBE_PRIORITY_NORMAL),
                                  .events = service->events,
                                  .changed = &service->changed,
                                  .namespace = service->flags.namespace,
                                  .name = service->flags.name,
                                  .leads = may_write,
                                  .context = service});
}

enum status service_start(const struct serve_flags *flags, struct service **out, struct error *err)
{
    struct service *service = *out = MEM_NEW(struct service, 1);
    *service = (struct service){.flags = *flags,
                                .started_s = clock_wall_s(),
                                .stats = stats_new(),
                                .team_stats = team_stats_new()};
    signal_flag_init(&service->stop);
    signal_flag_init(&service->changed);
    json_object_seed(0);
    mallopt(M_ARENA_MAX, 4); /* an arena for each connection's thread would hoard memory */
    /* A plan's large arrays then leave no holes in the heap. glibc would raise both limits. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
    enum status status = service_load_config(service, err);
    if (status == STATUS_OK)
        status = kube_client_new(&flags->client, &service->client, err);
    if (status != STATUS_OK)
        return status;
    if (!flags->namespace)
        service->flags.namespace = kube_client_namespace(service->client);
    service->cache = cache_new(service->config, &service->changed);
    status = start_keys(service, err);
    if (status != STATUS_OK)
        return status;
    if (!flags->dry_run)
        start_election(service);
    start_monitor(service);
    service->binder = (struct binder){
        .cache = service->cache,
        .api = kube_client_api(service->client, KUBE_PRIORITY_EXEMPT),
        .events = service->events,
        .urgent = &service->binds,
        .posting = &service->bindings,
        .gang_wait_s = GANG_WAIT_S,
        .dry_run = flags->dry_run,
    };
    service->extender =
        extender_new(service->cache, &service->binder, (size_t)flags->shortlist_above);
    service->estimator = estimator_new(service->cache);
    service->admission = (struct admission){service->cache, estimator_answer, service->estimator,
                                            kube_client_api(service->client, KUBE_PRIORITY_EXEMPT)};
    status = start_listeners(service, err);
    if (status == STATUS_OK)
        status = start_plan_page(service, err);
    if (status != STATUS_OK)
        return status;
    service->has_leader_thread = pthread_create(&service->leader, NULL, service_lead, service) == 0;
    if (!service->has_leader_thread)
        return error_set(err, STATUS_UNAVAILABLE, "cannot start a thread");
    log_info("started", "version", ANDREAS_VERSION, "identity", flags->identity, "namespace",
             service->flags.namespace, "policy", policy_name(service->config->planner.policy));
    return STATUS_OK;
}

/* Objects cannot be read until it is known which signatures hold. */
static void follow_key(struct service *service)
{
    struct sign_key key;
    if (!keys_signing_key(service->keys, &key) ||
        (service->watch && memcmp(&key, &service->key, sizeof key) == 0))
        return;
    service->key = key;
    cache_set_key(service->cache, &key);
    if (service->watch)
        watch_relist(service->watch);
    else
        service->watch = watch_start(service->client, service->cache);
}

void service_tend(struct service *service)
{
    follow_key(service);
    bool ready = service->watch && watch_staleness_s(service->watch) < MAX_STALE_S &&
                 monitor_catch_up(service->monitor);
    if (ready != cache_is_ready(service->cache))
        log_write(ready ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
                  ready ? "the cache is current" : "the cache is stale", NULL);
    cache_set_ready(service->cache, ready);

    double now_s = clock_steady_s();
    if (now_s >= service->reload_s) {
        service->reload_s = now_s + 1;
        service_reload_config(service);
        cache_expire(service->cache, now_s);
    }
    if (now_s >= service->trim_s) {
        service->trim_s = now_s + TRIM_EVERY_S;
        mem_trim();
    }
}

void service_stop(struct service *service)
{
    signal_flag_raise(&service->stop);
    signal_flag_raise(&service->changed);
    if (service->has_leader_thread)
        pthread_join(service->leader, NULL);
    if (service->cache)
        cache_set_ready(service->cache, false);
    for (int listener = 0; listener < LISTENER_COUNT; listener++)
        http_stop(service->listeners[listener]);
    monitor_stop(service->monitor);
    if (service->lease)
        lease_stop(service->lease);
    if (service->events)
        events_stop(service->events);
    watch_stop(service->watch);
    if (service->client)
        kube_client_abort(service->client);
    keys_stop(service->keys);
    extender_free(service->extender);
    estimator_free(service->estimator);
    if (service->cache)
        cache_free(service->cache);
    if (service->client)
        kube_client_free(service->client);
    stats_free(service->stats);
    team_stats_free(service->team_stats);
    config_drop(service->config);
    names_clear(&service->config_files);
    signal_flag_clear(&service->changed);
    signal_flag_clear(&service->stop);
    if (service->has_leader_thread)
        log_info("stopped");
    free(service);
}
