#include "node_warnings.h"

#include "andreas/base/log.h"

enum {
    MAX_WARNINGS = 256
};

void node_warnings_log(struct map *warned, const struct node *old, const struct node *node)
{
    if (node->offered_twice && !(old && old->offered_twice))
        log_warn("a device plugin and a DRA driver both offer a node's GPUs; they count once, but "
                 "two pods may be given the same one, so turn one of them off",
                 "node", node->object.name);
    for (size_t i = 0; i < node->gpu_kinds && map_count(warned) < MAX_WARNINGS; i++) {
        const struct gpu_type *type = &node->gpus[i].type;
        if (type->figures == FIGURES_UNKNOWN && !map_put(warned, type->name, warned))
            log_warn("unknown GPU model, given middling watts and speed; describe it in gpuTypes",
                     "model", type->name, "node", node->object.name);
    }
}
