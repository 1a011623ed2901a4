/* The best choice that a job's plan has rejected, and what a later deadline would save. */
#pragma once

#include "andreas/planner/plan.h"
#include "job_search.h"

/* The job must not be booked, and out->chosen must have its cost. */
void alternative_weigh(struct schedule *schedule, struct job_search *search,
                       struct schedule_job *job, struct plan_job *out);
