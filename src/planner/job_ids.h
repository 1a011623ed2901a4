/* The ids of a snapshot's jobs, by which a later plan finds what an earlier one kept of each. */
#pragma once

#include "andreas/planner/snapshot.h"

#define JOB_IDS_NONE SIZE_MAX

struct job_ids;

/* One allocation, for free(). */
struct job_ids *job_ids_of(const struct snapshot *snap);

/* The index of the job that has so many lower ids before it. */
size_t job_ids_by_rank(const struct job_ids *ids, size_t rank);

/* For each job, its index among the earlier ones, which may be NULL, or JOB_IDS_NONE. The caller
 * frees the list. */
size_t *job_ids_match(const struct job_ids *ids, const struct job_ids *earlier);
