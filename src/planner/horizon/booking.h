/* Puts plans on the timelines of a schedule, and takes them off. */
#pragma once

#include "schedule.h"

/* Books the plan as the job's own, and returns what it adds to the objective. */
double schedule_book(struct schedule *schedule, struct schedule_job *job,
                     const struct job_plan *plan);
/* Returns what that takes off the objective. The job keeps its plan, unbooked. */
double schedule_withdraw(struct schedule *schedule, struct schedule_job *job);

/* The same two for job->plan, with nothing priced. */
void schedule_lift(struct schedule *schedule, const struct schedule_job *job);
void schedule_put_back(struct schedule *schedule, const struct schedule_job *job);
