/* Local search over an agenda in which every task is booked. */
#pragma once

#include "router.h"

/* Gives the task its best route, given all others. */
void improve_task(struct agenda *agenda, struct router *router, struct task *task);

/* Takes a few related jobs out and puts them back in another order, over and over, keeping what
 * lowers the objective. Returns false if it had to stop for want of steps; 0 leaves their number to
 * it. */
bool improve_together(struct agenda *agenda, struct router *router, size_t steps);
