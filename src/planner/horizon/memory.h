/* What one plan hands to the next: its routes, recent arrivals, and a digest of what it was made
 * from. It is one allocation, and refers to nothing in the old snapshot. */
#pragma once

#include "agenda.h"
#include "andreas/planner/plan.h"

/* memory may be NULL in all of these. */

struct demand memory_demand(const struct plan_memory *memory, const struct snapshot *snap,
                            double now_s);

/* Gives each task, unbooked, what is left of its old route as far as that is still allowed, and
 * the time since which it has waited for room. */
void memory_recall(const struct plan_memory *memory, struct agenda *agenda);

/* Whether the jobs, nodes and prices are those of the old plan, and its timer has yet to run out.
 */
bool memory_still_holds(const struct plan_memory *memory, const struct agenda *agenda);
/* Whether a job that runs is now to end at quite another time than the old plan had it. */
bool memory_has_drifted(const struct plan_memory *memory, const struct agenda *agenda);

struct plan_memory *memory_save(const struct plan_memory *previous, const struct agenda *agenda,
                                double replan_s);
