/* The jobs of a plan, as the controller knows them. */
#pragma once

#include "andreas/base/mem.h"
#include "cycle.h"

/* The lanes of a sweep are adjacent entries, and those that are placed come first. */
struct lane {
    int count;  /* of its sweep's; 0 if the entry is no lane */
    int number; /* among those */
    uint64_t id;
    int turns;             /* pods that it is to run, with the one that it has */
    const struct pod *pod; /* or NULL */
    bool spare;            /* it waits, and the others meet the deadline without it */
};

/* A managed job, the waiting members of a group, or a lane of a sweep. */
struct queue_entry {
    struct managed_job *const *members; /* the first leads */
    size_t count;
    bool placed;        /* it has GPUs, reserved or in use */
    struct names nodes; /* those; borrowed from the status, until the plan changes that */
    const struct gpu_node *first_node;
    struct job_config current; /* on those */
    int trial; /* the one configuration that it is offered, to learn its speed, or -1 */
    struct lane lane;
};

struct queue {
    struct queue_entry *entries;
    size_t count, capacity;
    size_t unexplained; /* entries whose lead has no reason in its status yet */
};

static inline void queue_push(struct queue *queue, struct queue_entry entry)
{
    if (queue->count == queue->capacity)
        queue->entries =
            mem_resize(queue->entries, queue->capacity = 2 * queue->count + 1, sizeof entry);
    queue->entries[queue->count++] = entry;
    queue->unexplained += !*entry.members[0]->status.reason;
}
