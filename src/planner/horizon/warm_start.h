/* What one plan hands to the next: each job's runs, recent arrivals, and a digest of what it was
 * made from. It is one allocation, and refers to nothing in the old snapshot. */
#pragma once

#include "../snapshot_digest.h"
#include "schedule.h"

/* The last plan, as the jobs of this one find it. */
struct last_plan {
    const struct warm_start *warm; /* or NULL */
    size_t *indices;               /* from job_ids_match() */
};

struct arrival_rate warm_start_arrivals(const struct last_plan *last, const struct snapshot *snap,
                                        double now_s);

/* Gives each job, unbooked, what is left of its old plan as far as that is still allowed, and
 * the time since which it has waited for room. Settles those for which nothing is new or due. */
void warm_start_recall(const struct last_plan *last, const struct snapshot_digest *digest,
                       struct schedule *schedule);

/* Whether the snapshot's digest is that of the old plan, its timer has yet to run out, and all
 * jobs that were to run do. */
bool warm_start_still_holds(const struct last_plan *last, const struct snapshot *snap,
                            uint64_t digest, double now_s);
/* Whether a job that runs is now to end at quite another time than the old plan had it. */
bool warm_start_has_drifted(const struct last_plan *last, const struct schedule *schedule);

struct warm_start *warm_start_save(const struct last_plan *last, const struct schedule *schedule,
                                   const struct snapshot_digest *digest, double replan_s);
