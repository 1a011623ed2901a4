/* Corrects what a plan says of jobs that wait for room, where the schedule is known to mislead. It
 * changes no decision. */
#pragma once

#include "andreas/planner/plan.h"
#include "schedule.h"

/* `queued` says of each job whether it has a plan, and waits for room. */
void forecast_correct(const struct schedule *schedule, const bool *queued, struct plan *plan);

/* Gives the outlook its cost. Where the forecast has moved, it has priced the job's time itself. */
void forecast_price(const struct schedule_job *job, struct cost as_booked,
                    struct plan_outlook *outlook);
