/* What the first tier keeps of each job from one plan to the next. */
#pragma once

#include "draft.h"

struct job_memory {
    double start_s;         /* as planned; INFINITY if unknown */
    double blocked_since_s; /* INFINITY unless it was left waiting for GPUs */
    int taken_gpus;         /* the most that others have been stopped to give it */
    bool by_choice;         /* it was to wait until start_s, for a saving */
    bool late;              /* it ran, and was likely to be */
};

/* `before` is NULL for a new job. */
struct job_memory job_memory_of(const struct job_memory *before, const struct draft *draft,
                                size_t job, const struct plan_job *planned);
