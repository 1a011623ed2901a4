/* The cheapest plan for one job, given what is booked for all others. */
#pragma once

#include "candidates.h"

enum job_search_mode {
    JOB_SEARCH_BEST,
    JOB_SEARCH_NOW,   /* only plans that start now */
    JOB_SEARCH_ONLY,  /* only single runs in the configuration that the hints name */
    JOB_SEARCH_OTHER, /* only single runs, not in the first configuration of the job's plan */
};

struct job_search;

struct job_search *job_search_new(struct schedule *schedule);
void job_search_free(struct job_search *search);

/* After so many more, JOB_SEARCH_OTHER tries only the likeliest configurations once it has a plan.
 */
void job_search_hurry_after(struct job_search *search, size_t steps);

/* The job must not be booked. Returns what the plan would add to the objective, or INFINITY if
 * there is none. hints may be NULL. */
double job_search_find(struct job_search *search, struct schedule_job *job,
                       enum job_search_mode mode, const struct candidate_hints *hints,
                       struct job_plan *out);

/* Whether there is room for the job now. Quick, and sometimes true in error. */
bool job_search_may_start(const struct schedule *schedule, const struct schedule_job *job);

/* Whether a plan that costs `cost` suits the job better than one that costs `other_cost`. */
bool job_search_prefers(const struct schedule_job *job, const struct job_plan *plan, double cost,
                        const struct job_plan *other, double other_cost);

/* Its best plan that starts now and disturbs no other; empty if there is none. */
struct job_plan job_search_start_now(struct job_search *search, struct schedule_job *job);
