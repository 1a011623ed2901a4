/* What the administrator is told of a node's GPUs. */
#pragma once

#include "andreas/base/map.h"
#include "andreas/objects/node.h"

/* Logs what is new since `old`, which may be NULL. `warned` has the models warned of so far. */
void node_warnings_log(struct map *warned, const struct node *old, const struct node *node);
