/* Makes the cluster match the plan. It is level-triggered: each cycle compares the cache with what
 * is wanted, so it may die between any two writes. One thread uses a controller, for one term of
 * leadership; it reads no clock except to time the planner. */
#pragma once

#include "andreas/cache/cache.h"
#include "andreas/controller/stats.h"
#include "andreas/controller/team_stats.h"
#include "andreas/kube/events.h"
#include "andreas/model/finished_run.h"
#include "andreas/objects/job_status.h"
#include "andreas/telemetry/energy.h"

/* Each is optional. */
struct controller_hooks {
    bool (*leads)(void *context);   /* asked before every write */
    bool (*pressed)(void *context); /* whether statuses must give way to a new cycle */
    struct energy_reading (*measure)(void *context, const struct energy_request *request);
    void (*finished)(void *context, const struct finished_run *run);
    void *context;
};

struct controller_options {
    struct cache *cache;
    const struct kube_api *urgent_api;     /* starts and stops */
    const struct kube_api *background_api; /* statuses, ledgers and profiles */
    struct events *events;                 /* or NULL */
    struct stats *stats;                   /* or NULL */
    struct team_stats *team_stats;         /* or NULL */
    struct controller_hooks hooks;
    const char *namespace; /* its own, whose ledger keeps the bills of pools; or NULL */
    int writer;            /* not 0, and unlike that of any other controller */
    bool webhooks;         /* without them, pods are neither gated nor resized */
    bool dry_run;          /* it only logs */
};

struct controller;

struct controller *controller_new(const struct controller_options *options);
void controller_free(struct controller *controller);

/* `changed` says that the cache has raised its flag since the last cycle. Returns the time at which
 * to cycle again if it does not. */
double controller_cycle(struct controller *controller, double now_s, bool changed);

/* For a leader that has stood down, before it is freed. Waits for the writes under way and counts
 * those that landed, which its successor takes as counted. It sends nothing. */
void controller_resign(struct controller *controller, double now_s);

/* The wall clock was set this far forward, or back, and that time did not pass: it is neither
 * charged nor counted towards a time-out. */
void controller_clock_jumped(struct controller *controller, double by_s);
