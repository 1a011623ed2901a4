/* Which GPU types a job can use: those that meet its annotations, and after it has run out of GPU
 * memory, the larger of them. */
#pragma once

#include "cycle.h"

bool suitable_gpus_include(const struct cycle *cycle, const struct managed_job *managed,
                           const struct inventory_type *type);
/* What its annotations ask for that no node with so many GPUs has, or NULL. The caller frees it. */
char *suitable_gpus_lack(const struct cycle *cycle, const struct managed_job *managed, int gpus);

/* If it claims all GPUs of a node, how many the largest of the type has, or with NULL of any type
 * that suits. Else 0. */
int suitable_gpus_all_of_node(const struct cycle *cycle, const struct managed_job *managed,
                              const struct inventory_type *type);

/* Keeps of managed->configs those with more memory than it has run out of. If open nodes can hold
 * none of them it keeps the largest that they can. Returns whether there was more. */
bool suitable_gpus_keep_larger(const struct cycle *cycle, struct managed_job *managed);
