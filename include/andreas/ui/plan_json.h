/* /plan.json, which docs/plan-page.md describes. It is written a node or a job at a time, since the
 * whole of a large cluster's takes megabytes. */
#pragma once

#include "andreas/cache/cache.h"

enum planner_state {
    PLANNER_ACTIVE,
    PLANNER_ABSENT, /* no replica is known to hold the Lease */
    PLANNER_DRY_RUN,
};

struct plan_json;

/* Takes a view of the cache, and after that no lock. */
struct plan_json *plan_json_new(struct cache *cache, enum planner_state planner, double now_s);
/* Appends a piece. False if that was the last. */
bool plan_json_next(struct plan_json *json, struct buf *out);
void plan_json_free(struct plan_json *json);
