/* The planner's snapshot of one cycle, with one job for each entry of the queue. A job that has
 * GPUs reserved appears as running on them, and locked until it really runs. Building it changes
 * nothing. */
#pragma once

#include "node_resources.h"
#include "quotas.h"
#include "teams.h"

struct snapshot_builder {
    struct snapshot snapshot;
    const struct queue *queue;
    struct snapshot_job *jobs;
    struct snapshot_node *nodes;
    struct quotas quotas;
    struct cycle_teams teams;
    struct node_resources resources;
    struct snapshot_extras *extras; /* for each of the cycle's needs */

    struct map allowed; /* flags for each GPU node, by constraints */
    bool **allowed_for; /* the same for each of the cycle's needs, once asked for */
    struct snapshot_pod_set **last_sets; /* several for each of the cycle's needs, by size */
    void **owned;
    size_t owned_count;
    char *spare; /* the rest of the last block that small arrays are cut from */
    size_t spare_bytes;
    size_t block_bytes; /* of all */
};

/* Borrows both. */
void snapshot_builder_build(struct snapshot_builder *builder, const struct cycle *cycle,
                            const struct queue *queue);
void snapshot_builder_clear(struct snapshot_builder *builder);

/* Returns `memory`, which now lasts as long as the snapshot. */
void *snapshot_builder_own(struct snapshot_builder *builder, void *memory);
