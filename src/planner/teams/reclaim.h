/* Finds the running jobs whose stop makes room for another with the least lost work: those of teams
 * that are above their share, and failing that those of its own team with a lower priority. */
#pragma once

#include "../capacity.h"
#include "standing.h"

struct reclaim_request {
    size_t job, config;
    bool from_others; /* on these grounds: */
    enum grounds grounds;
    bool later; /* counts on jobs that are still locked */
};

struct victim {
    size_t job;
    int leaf, priority;
    int rank; /* how many lower priorities its team has running */
    double loss;
    bool taken;
};

/* Enough to rule a node out without a look at its victims. */
struct reclaim_node {
    double least_loss; /* INFINITY if it has none */
    int type;
    bool has_movable;
};

struct reclaim {
    struct draft *draft;
    struct standing *standing;
    struct capacity *capacity;
    struct victim *victims; /* all that might be, by team, priority and loss */
    size_t victim_count;
    size_t *leaf_first;       /* in those */
    size_t *node_first;       /* in on_nodes */
    struct victim **on_nodes; /* once for each node that it is on */
    struct reclaim_node *nodes;
    struct victim **taken;
    size_t taken_count;
    bool *spared; /* by job */
    size_t steps;
};

void reclaim_init(struct reclaim *reclaim, struct draft *draft, struct standing *standing,
                  struct capacity *capacity);
void reclaim_clear(struct reclaim *reclaim);

/* Whether the job's team runs one that it outranks. */
bool reclaim_outranks(const struct reclaim *reclaim, size_t job);

/* On success the victims are off the capacity and the standing, and one of the next two follows. */
bool reclaim_find(struct reclaim *reclaim, const struct reclaim_request *request);
void reclaim_undo(struct reclaim *reclaim);
/* Puts the job in their place in the draft, the capacity and the standing. Victims that are locked
 * run on, and it is only promised their place. */
void reclaim_commit(struct reclaim *reclaim, const struct reclaim_request *request);
