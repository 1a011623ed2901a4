/* The cheapest route for one job, given what is booked for all others. */
#pragma once

#include "scout.h"

enum router_mode {
    ROUTER_BEST,
    ROUTER_NOW,   /* only routes that start now */
    ROUTER_ONLY,  /* only single legs in the configuration that the hints name */
    ROUTER_OTHER, /* only single legs in another configuration than the task's route begins with */
};

struct router;

struct router *router_new(struct agenda *agenda);
void router_free(struct router *router);

/* From now on ROUTER_OTHER, once it has a route, stops after the few most promising configurations.
 */
void router_hurry(struct router *router);

/* The task must not be booked. Returns what the route would add to the objective, or INFINITY if
 * there is none. hints may be NULL. */
double router_find(struct router *router, struct task *task, enum router_mode mode,
                   const struct scout_hints *hints, struct route *out);

/* Whether a route that costs `cost` suits the task better than one that costs `other_cost`. */
bool router_prefers(const struct task *task, const struct route *route, double cost,
                    const struct route *other, double other_cost);
