/* The GPU types of a group whose roles may not all use the same nodes. */
#pragma once

#include "queue_entry.h"

/* Leaves a waiting group the configurations whose type all its roles may use, and of those the type
 * that its other members run on, if there is one, or else those that have room for its later roles.
 * If they have no type in common, each role gets one of its own. `known` remembers for one snapshot
 * what sets of nodes offer; clear it with free(). Returns NULL, or memory that must last as long as
 * `spec`. */
void *roles_settle_types(const struct cycle *cycle, const struct queue_entry *entry,
                         struct map *known, struct snapshot_job_spec *spec);
