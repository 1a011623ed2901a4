/* Keeps the plan and the message in a job's status current. Its state is the lifecycle's. */
#pragma once

#include "explain.h"

/* What the plan expects, as the job's status gives it: with what is spent, and only its own part if
 * it is one of a group. */
struct planned_run plan_status_run(const struct cycle *cycle, const struct managed_job *managed,
                                   const struct verdict *verdict);

/* Each rewrites the job's plan and message if it has none, or if they have changed enough. */
void plan_status_waiting(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict);
void plan_status_placed(struct cycle *cycle, struct managed_job *managed,
                        const struct verdict *verdict);

/* The same however little has changed. */
void plan_status_restate(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict);
/* Moves the times of a waiting job's current plan by so much, unless that would more than double
 * its wait, or put its deadline at risk. */
void plan_status_put_off(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict, double delay_s);
/* The legs that it would have once restated, whether or not they fit beside others. The caller
 * clears them. */
struct planned_legs plan_status_legs(const struct cycle *cycle, const struct managed_job *managed,
                                     const struct verdict *verdict);

/* It has just been given the plan's GPUs. */
void plan_status_reserved(struct cycle *cycle, struct managed_job *managed,
                          const struct verdict *verdict);
void plan_status_unplanned(struct managed_job *managed, const char *reason, const char *message);
void plan_status_ended(const struct cycle *cycle, struct managed_job *managed);
