#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "andreas/base/clock.h"
#include "andreas/base/log.h"
#include "andreas/base/timefmt.h"
#include "andreas/cache/summary.h"
#include "andreas/controller/rate_limit.h"
#include "andreas/kube/call_pool.h"
#include "parts.h"

enum {
    NICENESS = 10,
};

static const double idle_s = 0.25, write_timeout_s = 10, least_jump_s = 1;

/* One term of leadership. */
struct reign {
    struct service *service;
    unsigned term;
    struct kube_scope urgent, background;
    struct controller *controller;
    struct summary_writer summary;
    double wake_s;
    double clock_gap_s; /* the wall clock less the steady one, at the last turn */
    struct rate_limit limit;
};

unsigned service_term(struct service *service)
{
    return service->lease ? lease_term(service->lease) : 1;
}

static bool still_leads(void *context)
{
    struct reign *reign = context;
    return service_term(reign->service) == reign->term &&
           !signal_flag_wait(&reign->service->stop, 0);
}

static bool is_pressed(void *context)
{
    struct reign *reign = context;
    return signal_flag_wait(&reign->service->changed, 0) &&
           rate_limit_presses(&reign->limit, clock_steady_s());
}

static struct energy_reading measure(void *context, const struct energy_request *request)
{
    return monitor_measure(((struct reign *)context)->service->monitor, request);
}

static void finished(void *context, const struct finished_run *run)
{
    monitor_finished(((struct reign *)context)->service->monitor, run);
}

static char *teams_summary(void *context)
{
    return team_stats_summary(context);
}

static void follow_lease(struct reign *reign)
{
    struct service *service = reign->service;
    unsigned term = service_term(service);
    if (term == reign->term)
        return;
    if (reign->controller)
        controller_resign(reign->controller, clock_wall_s());
    controller_free(reign->controller);
    team_stats_resign(service->team_stats, clock_wall_s());
    reign->controller = NULL;
    reign->term = term;
    reign->wake_s = 0;
    if (!term)
        return;
    reign->summary = (struct summary_writer){.api = &reign->background.api,
                                             .namespace = service->flags.namespace,
                                             .name = service->flags.name,
                                             .teams = teams_summary,
                                             .context = service->team_stats};
    unsigned writer;
    memcpy(&writer, sign_key_random().bytes, sizeof writer);
    reign->controller = controller_new(&(struct controller_options){
        .cache = service->cache,
        .urgent_api = &reign->urgent.api,
        .background_api = &reign->background.api,
        .events = service->events,
        .stats = service->stats,
        .team_stats = service->team_stats,
        .hooks = {.leads = still_leads,
                  .pressed = is_pressed,
                  .measure = measure,
                  .finished = finished,
                  .context = reign},
        .namespace = service->flags.namespace,
        .writer = (int)(writer >> 1) | 1,
        .webhooks = service->flags.webhook_address,
        .dry_run = service->flags.dry_run,
    });
}

static double debounce_s(struct service *service)
{
    struct decoder decoder = cache_decoder(service->cache);
    double seconds = decoder.config->planner.debounce_s;
    cache_drop_decoder(&decoder);
    return seconds;
}

/* Returns the time, having told the controller if the clock was set since the last turn. */
static double read_wall_clock(struct reign *reign)
{
    double before_s, now_s;
    do { /* again if the thread was held up in between */
        before_s = clock_steady_s();
        now_s = clock_wall_s();
    } while (clock_steady_s() - before_s > least_jump_s / 10);
    double jump_s = now_s - before_s - reign->clock_gap_s;
    if (reign->controller && reign->clock_gap_s && fabs(jump_s) > least_jump_s) {
        log_warn(jump_s > 0 ? "the clock jumped forward" : "the clock jumped back", "by",
                 timefmt_duration(fabs(jump_s)).text);
        controller_clock_jumped(reign->controller, jump_s);
        reign->wake_s = 0;
    }
    reign->clock_gap_s = now_s - before_s;
    return now_s;
}

static void take_step(struct reign *reign, double now_s, bool changed)
{
    struct service *service = reign->service;
    double cpu_s = clock_thread_s();
    struct rate_limit_cycle cycle = {clock_steady_s(), debounce_s(service), changed,
                                     urgent_writes_under_way(&service->binds)};
    rate_limit_begin(&reign->limit, &cycle);
    reign->wake_s = controller_cycle(reign->controller, now_s, changed);
    rate_limit_end(&reign->limit, &cycle, clock_thread_s() - cpu_s, reign->wake_s - now_s);
}

static void rest(struct reign *reign, double least_s)
{
    struct service *service = reign->service;
    for (double left_s = least_s; !signal_flag_wait(&service->stop, left_s);) {
        left_s = rate_limit_rest_s(&reign->limit, clock_steady_s(),
                                   urgent_writes_under_way(&service->binds));
        if (left_s <= 0)
            return;
    }
}

static void take_turn(struct reign *reign)
{
    struct service *service = reign->service;
    bool active = reign->controller && cache_is_ready(service->cache);
    double wait_s = active ? fmax(fmin(reign->wake_s - clock_wall_s(), idle_s), 0) : idle_s;
    double idle_from_s = clock_steady_s();
    bool pending = signal_flag_wait(&service->changed, 0);
    bool changed = signal_flag_wait(&service->changed, wait_s);
    rate_limit_waited(&reign->limit, clock_steady_s() - idle_from_s, changed);
    if (changed) {
        rest(reign, pending ? 0 : debounce_s(service));
        signal_flag_lower(&service->changed);
    }
    follow_lease(reign);
    double now_s = read_wall_clock(reign);
    if (reign->controller && cache_is_ready(service->cache) && (changed || now_s >= reign->wake_s))
        take_step(reign, now_s, changed);
}

void *service_lead(void *context)
{
    struct service *service = context;
    struct reign reign = {.service = service};
    /* When cores are short, kube-scheduler's calls go before planning. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    struct call_pool *urgent =
        call_pool_new(kube_client_api(service->client, KUBE_PRIORITY_NORMAL), &service->changed);
    struct call_pool *background = call_pool_new(
        kube_client_api(service->client, KUBE_PRIORITY_BACKGROUND), &service->changed);
    kube_scope_init(&reign.urgent, call_pool_api(urgent), write_timeout_s, &service->stop);
    kube_scope_init(&reign.background, call_pool_api(background), write_timeout_s, &service->stop);
    struct binder binder = service->binder;
    binder.api = &reign.urgent.api;
    while (!signal_flag_wait(&service->stop, 0)) {
        binder_recheck(&binder);
        take_turn(&reign);
        if (reign.controller && !service->flags.dry_run && cache_is_ready(service->cache) &&
            still_leads(&reign))
            summary_publish(&reign.summary, service->cache, clock_wall_s());
    }
    controller_free(reign.controller);
    call_pool_free(urgent);
    call_pool_free(background);
    return NULL;
}
