/* Room for the pods of a job that have no GPUs, such as a Ray head or an initializer. They may go
 * to any node, so the planner, which knows only those with GPUs, is not told of them. */
#pragma once

#include "cycle.h"

/* Why they could not run even if no other job of andreas's did, or NULL. The caller frees it. */
char *room_lacking(const struct cycle *cycle, const struct managed_job *managed);

/* For a job that is about to start: finds them room beside all that is promised, its own GPU pods
 * included, and notes where in managed->room. If there is none and no pod is about to make any, the
 * job gives back its GPUs. */
bool room_take(struct cycle *cycle, struct managed_job *managed);
