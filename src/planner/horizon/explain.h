/* Turns a finished schedule into a plan: decisions, reasons, expectations and the next timer. */
#pragma once

#include "andreas/planner/plan.h"
#include "job_search.h"

/* What cost_of_run() makes of the plan. The job must not be booked. */
struct cost explain_cost(const struct schedule *schedule, const struct schedule_job *job,
                         const struct job_plan *plan, enum cost_basis basis);

/* With the cost that the job's owner would be billed. */
struct plan_outlook explain_outlook(const struct schedule *schedule, const struct schedule_job *job,
                                    const struct job_plan *plan);

/* Also notes on each job since when it has waited for room, and until when it is settled. */
void explain_plan(struct schedule *schedule, struct job_search *search,
                  const struct plan_request *request, struct plan *out);
