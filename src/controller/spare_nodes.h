/* Which starts are pinned, and to which nodes beside the planned ones. See objects/pin.h. */
#pragma once

#include "cycle.h"

/* Nodes that could each take one of its pods now, or none if its pods are not to be pinned. The
 * caller clears them. */
struct names spare_nodes_find(const struct cycle *cycle, const struct managed_job *managed);

/* A step round `count` nodes that visits each once, the first few far apart: neighbours by name
 * tend to fail together. */
size_t spare_nodes_stride(size_t count);
