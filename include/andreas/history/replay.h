/* Turns a history into an instance. Each job keeps its GPU type, its GPU count and its run time, of
 * which the planner is told only the time limit. */
#pragma once

#include "andreas/history/deadline_rule.h"
#include "andreas/sim/instance.h"

/* What the history does not say. */
struct replay_rules {
    const struct config *config; /* the service's */
    struct deadline_rule deadline;
    double late_cost_per_hour;
    double delay_cost_per_hour;
    double checkpoint_interval_s; /* 0 if no job may be stopped */
    const char *name;
    const char *command;
};

/* Electricity is free until the caller sets its prices. Fails if a job does not fit the nodes, and
 * then there is nothing to clear. It adds to the history's tallies, and reorders its jobs. */
enum status history_to_instance(struct site_history *history, const struct replay_rules *rules,
                                struct instance *out, struct error *err);
