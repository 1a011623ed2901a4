/* Writes to jobs. */
#pragma once

#include "cycle.h"

/* Stops, then starts. */
void write_actions(struct cycle *cycle);
/* Whatever else has changed. */
void write_statuses(struct cycle *cycle);

/* The signed decision for the pods of this attempt. The caller frees it. */
char *write_decision(const struct cycle *cycle, const struct managed_job *managed, int attempt);
