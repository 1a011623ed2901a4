/* Keeps the plans in all statuses, taken together, within the GPUs that can be used.
 *
 * Two things would break that. A status is rewritten only when its forecast has moved far, so
 * statuses stem from different plans: those that have come to be in another's way are rewritten
 * too. And a start may be forecast before any one job is expected to make room, as behind many
 * jobs of uncertain length: the plan is put off until there is room. Where that would make it
 * untrue, it stands, and only the job's legs begin then. */
#pragma once

#include "explain.h"

/* After the verdicts have been followed. The snapshot is theirs. */
void recorded_plans_reconcile(struct cycle *cycle, const struct snapshot *snapshot,
                              const struct verdict *verdicts, size_t count);
