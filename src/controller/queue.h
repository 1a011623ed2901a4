/* Which jobs the planner is to be told of, and as what. The rest are told why they wait. */
#pragma once

#include "queue_entry.h"

/* Borrows from the cycle. */
void queue_build(struct queue *queue, struct cycle *cycle);
void queue_clear(struct queue *queue);

/* The member that has the pod at this place in a list of the entry's nodes. */
struct managed_job *queue_entry_member_of(const struct queue_entry *entry, int pod);

/* Call at each entry of a pass over them all. */
void queue_prefetch(const struct queue *queue, size_t index,
                    void (*prefetch)(const struct managed_job *managed, int depth));
