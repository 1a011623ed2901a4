/* A job whose creation missed the webhook gets its Namespace's defaults with its first status,
 * since that write may miss the webhook too. It is not planned until then. */
#pragma once

#include "cycle.h"

bool missed_defaults_are_due(const struct cycle *cycle, const struct job *job);
void missed_defaults_put(const struct cycle *cycle, const struct job *job,
                         struct job_writes *writes);
