/* The order in which a search tries a job's configurations: by the least that each can cost. Of
 * very many it tries the first few, and after those only the first few that have room now. */
#pragma once

#include "schedule.h"

enum {
    CONFIG_ORDER_BATCH = 8
};

struct config_order {
    const struct schedule *schedule;
    const struct schedule_job *job;
    size_t batch[CONFIG_ORDER_BATCH];
    size_t count, next; /* in the batch */
    size_t with_room;   /* configurations that proved to have room now; the search counts them */
    bool needs_room;    /* the rest must have room now */
};

/* False after the last. `has_plan` says whether the search has found any so far. */
bool config_order_next(struct config_order *order, bool has_plan, size_t *config);
