/* How long a plan takes, and what it costs beyond electricity. */
#pragma once

#include "schedule.h"

/* How many entries schedule_job_init() needs in schedule_job.works. */
size_t schedule_job_work_count(const struct snapshot_job *input);
void schedule_job_init(struct schedule *schedule, struct schedule_job *job);

struct node_assignment assignment_at(const struct schedule *schedule,
                                     const struct schedule_job *job, size_t config,
                                     const int *nodes);

/* From the start of the plan's run until the job makes progress. */
double job_plan_lead_s(const struct schedule *schedule, const struct schedule_job *job,
                       const struct job_plan *plan, int run);
/* The share of the job that falls to the plan's last run. */
double job_plan_last_work(const struct schedule *schedule, const struct schedule_job *job,
                          const struct job_plan *plan);
/* Sets the end of the last run from the rest. */
void job_plan_time(const struct schedule *schedule, const struct schedule_job *job,
                   struct job_plan *plan);

/* Whether it ends with less than that to spare. */
static inline bool job_plan_may_be_late(const struct schedule_job *job, const struct job_plan *plan)
{
    const struct run_span *last = &plan->runs[plan->count - 1];
    return last->end_s + assignment_margin_s(job, &last->assignment) >
           job->costs.deadline_s + SLIVER_S;
}

/* The latest expected finish at the assignment that runs no risk worth paying to avoid. */
double job_plan_safe_finish_s(const struct schedule_job *job,
                              const struct node_assignment *assignment);

/* The plan's run as cost_of_run() takes it, from the start of its booking and without nodes. */
struct cost_run job_plan_cost_run(const struct schedule_job *job, const struct job_plan *plan,
                                  int run);

/* Lateness, delay and interruptions. */
struct cost job_plan_timing(const struct schedule *schedule, const struct schedule_job *job,
                            const struct job_plan *plan);

/* The total of those, and the bias: all of the objective that other jobs do not change. */
double job_plan_penalty(const struct schedule *schedule, const struct schedule_job *job,
                        const struct job_plan *plan);
/* Quicker still, and never more than the penalty and the electricity together. */
double job_plan_least_cost(const struct schedule_job *job, const struct job_plan *plan);
/* Quick, and never more than the penalty. */
double job_plan_least_penalty(const struct schedule_job *job, const struct job_plan *plan);
