/* Keeps the plans in all statuses, taken together, within the GPUs that can be used.
 *
 * Two things would break that. A status is rewritten only when its forecast has moved far, so
 * statuses stem from different plans: those that have come to be in another's way are rewritten
 * too. And a start may be forecast before any one job is expected to make room, as behind many
 * jobs of uncertain length: the plan is put off until there is room. Where that would make it
 * untrue, it stands, and only the job's legs begin then. */
#pragma once

#include "explain.h"

struct recorded_plans;

/* The snapshot is that of the verdicts. */
struct recorded_plans *recorded_plans_new(struct cycle *cycle, const struct snapshot *snapshot);
/* Once it has been followed. It must last until they are reconciled. */
void recorded_plans_add(struct recorded_plans *records, const struct verdict *verdict);
/* After the last. Frees the records. */
void recorded_plans_reconcile(struct recorded_plans *records);
