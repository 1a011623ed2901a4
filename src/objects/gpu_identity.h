/* What a node's labels say that its GPUs are. */
#pragma once

#include "andreas/config/config.h"
#include "andreas/objects/labels.h"
#include "andreas/objects/resource_slice.h"

/* What one unit of this resource is: a whole GPU, a part of one, or a share of either. `capacity`
 * is the node's status.capacity. */
struct gpu_type gpu_identify(const struct labels *labels, const json_t *capacity,
                             const char *resource, const struct config *config);
/* What the GPUs of a ResourceSlice are. The labels fill in what it does not say. */
struct gpu_type gpu_identify_device(const struct labels *labels, const struct resource_slice *slice,
                                    const struct config *config);
