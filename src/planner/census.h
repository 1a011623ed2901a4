/* Why a job that cannot be placed waits. */
#pragma once

#include "andreas/planner/plan.h"
#include "board.h"

/* The cluster with every node open and empty. Start from {.snap = snap}; the rest is filled in when
 * it is first needed. */
struct census {
    const struct snapshot *snap;
    struct snapshot empty;
    struct board board;
};

/* `board` holds the jobs that run. */
enum plan_reason census_reason(struct census *census, const struct board *board,
                               const struct snapshot_job *job, double now_s);
void census_clear(struct census *census);
