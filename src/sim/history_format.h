/* The keys of an instance that say what really happened: `history`, and each job's `recorded`. */
#pragma once

#include "andreas/base/fields.h"
#include "andreas/sim/instance.h"

void history_read_head(struct fields *root, struct instance *instance);
/* `nodes` leads from a name to its index, as a size_t. */
void history_read_job(struct fields *item, const struct instance *instance, const struct map *nodes,
                      struct instance_job *job);

json_t *history_head_json(const struct instance_history *history);
json_t *history_job_json(const struct instance *instance, const struct instance_job *job);
