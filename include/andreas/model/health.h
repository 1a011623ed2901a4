/* Whether a node's GPUs can be trusted: from its conditions, its metrics and its operator. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "andreas/base/error.h"

enum health_state {
    HEALTH_UNKNOWN,
    HEALTH_HEALTHY,
    HEALTH_THROTTLED,
    HEALTH_QUARANTINED,
    HEALTH_STATE_COUNT,
};

struct health_reason {
    char text[160]; /* holds no running clock, so it changes only with the facts */
};

struct health_verdict {
    enum health_state state;
    double slowdown;             /* the share of its speed that a throttled node loses */
    double fault_s;              /* when its last fault began; 0 for none */
    double recovered_s;          /* when that fault ended or will lapse; may be INFINITY */
    bool over_cap;               /* faulty, but too many others are quarantined */
    struct health_reason reason; /* may be empty, unless throttled or quarantined */
};

/* "unknown", "healthy", "throttled" or "quarantined". */
const char *health_state_name(enum health_state state);

/* Whether a node condition reports a GPU fault, and if so why. Any text may be NULL. */
bool health_condition_fault(const char *type, const char *status, const char *reason,
                            const char *message, struct health_reason *out);

/* What the operator wrote on the node. Zero means no override. */
struct health_override {
    enum health_state state; /* andreas.io/health: healthy or quarantined */
    double speed;            /* andreas.io/speed-factor */
    double power;            /* andreas.io/power-factor */
};

/* annotations may be NULL. A bad value gives an error and is left out; the others still count. */
enum status health_override_read(const json_t *annotations, struct health_override *out,
                                 struct error *err);

/* The override wins over a condition, and a condition over metrics. condition is NULL or empty
 * if none reports a fault; metrics may be NULL. */
struct health_verdict health_resolve(const struct health_override *override,
                                     const struct health_reason *condition,
                                     const struct health_verdict *metrics);

/* Leaves at most `share` of the nodes, rounded down, quarantined: those whose faults came first,
 * and among equals the earlier in the array. The others become unknown and over_cap. */
void health_cap(struct health_verdict *const *verdicts, size_t count, double share);

/* One fault in 238 server-days, as in the InfiniteHBD trace of 400 GPU servers. */
#define HEALTH_USUAL_FAULTS_PER_S (1 / (238 * 86400.0))

/* What a node's last fault adds to its rate of faults, since_s after it recovered. A negative
 * since_s counts as 0. */
double health_extra_faults_per_s(double since_s);
/* The same from a verdict; 0 if it knows of no fault. */
double health_verdict_faults_per_s(const struct health_verdict *verdict, double now_s);
