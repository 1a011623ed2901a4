/* Has another thread price every job of a plan and weigh its alternative, in their order, while
 * this one words their statuses. Each takes about as long as the other. */
#pragma once

#include "andreas/planner/plan.h"

struct details_ahead;

/* NULL if no thread can be had, which the other two accept. The details then come on demand. */
struct details_ahead *details_ahead_start(const struct plan *plan);
/* Until the first `count` jobs have theirs. Those of the later ones must not be read or asked for.
 */
void details_ahead_wait(struct details_ahead *ahead, size_t count);
/* Waits for all. */
void details_ahead_finish(struct details_ahead *ahead);
