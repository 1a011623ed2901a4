/* Turns a finished agenda into a plan: decisions, reasons, expectations and the next timer. */
#pragma once

#include "andreas/planner/plan.h"
#include "router.h"

/* What the job's owner would be billed for the route: its share of its nodes' electricity, and the
 * expected lateness. The task must not be booked. */
struct plan_outlook explain_outlook(const struct agenda *agenda, const struct task *task,
                                    const struct route *route);

/* Also notes on each task since when it has waited for room. */
void explain_plan(struct agenda *agenda, struct router *router, bool with_alternatives,
                  struct plan *out);
