/* What a job's plan comes to, as its owner is told it. */
#pragma once

#include "andreas/planner/plan.h"
#include "schedule.h"

/* When the run's pods start, which is before their restart is over. */
double outlook_running_from_s(const struct schedule *schedule, const struct schedule_job *job,
                              const struct job_plan *plan, int run);

/* What cost_of_run() makes of the plan. The job must not be booked. */
struct cost outlook_cost(const struct schedule *schedule, const struct schedule_job *job,
                         const struct job_plan *plan, enum cost_basis basis);

/* With no cost. */
struct plan_outlook outlook_times(const struct schedule *schedule, const struct schedule_job *job,
                                  const struct job_plan *plan);
/* With the cost that would be billed. The job must not be booked. */
struct plan_outlook outlook_of(const struct schedule *schedule, const struct schedule_job *job,
                               const struct job_plan *plan);
