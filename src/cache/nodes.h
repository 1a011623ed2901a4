/* Puts each Node in its node_info. One that has had ResourceSlices stands there as a second
 * reading, with their GPUs. Callers hold the lock to write. */
#pragma once

#include "index.h"

/* Takes in a change to a Node, a ResourceSlice or a DeviceClass. Either of `old` and `new` may be
 * NULL. Returns whether a node with GPUs is affected. */
bool nodes_replace(struct cache *cache, const struct object *old, struct object *new);

void nodes_clear(struct cache *cache);
