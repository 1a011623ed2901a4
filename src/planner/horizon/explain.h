/* Turns a finished schedule into a plan: decisions, reasons, times and the next timer. */
#pragma once

#include "andreas/planner/plan.h"
#include "job_search.h"

/* Also notes on each job since when it has waited for room, and until when it is settled. */
void explain_plan(struct schedule *schedule, struct job_search *search,
                  const struct plan_request *request, struct plan *out);
