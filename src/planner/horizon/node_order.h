/* The orders in which a search looks at the open nodes. */
#pragma once

#include "schedule.h"

/* Fills schedule.by_merit and by_place, once the nodes are set up. Returns how many each has. */
size_t node_order_fill(struct schedule *schedule);
