/* The GPU nodes as the planner sees them. What no job of the queue uses counts as held. */
#pragma once

#include "andreas/planner/snapshot.h"
#include "queue_entry.h"

/* Writes one for each node of the inventory. */
void snapshot_nodes_describe(const struct cycle *cycle, const struct queue *queue,
                             struct snapshot_node *nodes);
