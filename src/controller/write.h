/* Which jobs are written to in a cycle, and in what order. */
#pragma once

#include "cycle.h"

/* Stops, then starts. */
void write_actions(struct cycle *cycle);
/* Whatever else has changed. */
void write_statuses(struct cycle *cycle);
