/* A job whose pod has run out of GPU memory is tried again on larger GPUs, if there are any. */
#pragma once

#include "cycle.h"

void out_of_memory_note(const struct cycle *cycle, struct managed_job *managed,
                        const struct pod *pod);
/* Tells its owner, and gives up a run whose next pods would meet the same end. */
void out_of_memory_answer(struct cycle *cycle, struct managed_job *managed);
/* Whether its next pods are to keep off the node. */
bool out_of_memory_shuns(const struct cycle *cycle, const struct managed_job *managed,
                         const char *node);
