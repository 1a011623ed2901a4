/* What is free on each node and in each quota while a plan is being put together. */
#pragma once

#include "andreas/planner/snapshot.h"

/* Open nodes are shelved by type and free GPUs; the last shelf also holds those with more. */
enum {
    BOARD_SHELVES = 17
};

struct board_node {
    int free_gpus; /* negative on a node that was over-committed to begin with */
    int64_t cpu_milli;
    int64_t memory_bytes;
    int domain[SPAN_COUNT]; /* renumbered densely from 1 */
};

struct board {
    const struct snapshot *snap;
    struct board_node *nodes;
    int *quota_left;
    size_t words;      /* in a set of nodes */
    uint64_t *shelves; /* [type][shelf][word] */
    int *shelf_counts; /* [type][shelf] */
    int domain_counts[SPAN_COUNT];
    int *domain_room; /* scratch */
    int *node_room;   /* scratch */
};

/* Starts with none of the snapshot's jobs placed. */
void board_init(struct board *board, const struct snapshot *snap);
void board_clear(struct board *board);

void board_take(struct board *board, const struct snapshot_job *job, size_t config,
                const int *nodes);
void board_release(struct board *board, const struct snapshot_job *job, size_t config,
                   const int *nodes);

static inline int board_busy_gpus(const struct board *board, int node)
{
    return board->snap->nodes[node].gpus - board->nodes[node].free_gpus;
}

/* The first open node of the type on that shelf with an index of at least `from`, or -1.
 * `among` is a set of nodes to keep to, or NULL. */
int board_next_of(const struct board *board, int type, int shelf, int from, const uint64_t *among);

static inline int board_next(const struct board *board, int type, int shelf, int from)
{
    return board_next_of(board, type, shelf, from, NULL);
}

static inline int board_shelf_count(const struct board *board, int type, int shelf)
{
    return board->shelf_counts[type * BOARD_SHELVES + shelf];
}

/* Quick, and false only if the free GPUs alone rule it out. */
bool board_may_fit(const struct board *board, const struct snapshot_config *config);
/* Whether the nodes have room for all pods. */
bool board_holds(const struct board *board, const struct snapshot_job *job, size_t config);

bool board_within_quota(const struct board *board, const struct snapshot_job *job, size_t config);
/* Whether a running job, which is not on the board, can go on where it is. */
bool board_can_stay(const struct board *board, const struct snapshot_job *job);

/* The following look at nodes, not at quotas, and write a node for each pod. */

/* The tightest fit in the narrowest domain. */
bool board_fit(struct board *board, const struct snapshot_job *job, size_t config, int *nodes);
