/* On a large cluster, most events concern few jobs. The others are settled: they keep their plans
 * and reasons without a search, so that the work of planning grows with the number of events, and
 * not with that times the number of jobs. */
#pragma once

#include "schedule.h"

/* Whether the schedule has jobs enough for any to be settled. */
bool settling_applies(const struct schedule *schedule);

/* Unsettles the job unless it has been booked much as the last plan had left it, and in time. */
void settling_review(struct schedule_job *job, const struct job_plan *booked,
                     const struct job_plan *recalled);

/* Call when all are booked. Unsettles the jobs on nodes that another has left. */
void settling_review_nodes(struct schedule *schedule);

/* Call for a job that was searched for. It needs another look in look_s anyway. */
void settling_begin(const struct schedule *schedule, struct schedule_job *job, double look_s);

/* A job that waits for room is offered a start at every plan, settled or not. */
static inline bool settling_keeps_waiting(const struct schedule_job *job)
{
    return job->settled && plan_reason_is_choice(job->reason);
}

/* The share of a whole search that the unsettled jobs are worth. */
double settling_effort(const struct schedule *schedule);
