#include "out_of_memory.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "configs.h"
#include "setbacks.h"

/* NULL if the node is gone. */
static const struct gpu_type *type_on(const struct cycle *cycle, const struct managed_job *managed,
                                      const char *node)
{
    const struct gpu_node *gpu_node =
        inventory_find(&cycle->inventory, node, managed_job_resource(managed));
    return gpu_node ? cycle->inventory.types[gpu_node->type].hardware.type : NULL;
}

void out_of_memory_note(const struct cycle *cycle, struct managed_job *managed,
                        const struct pod *pod)
{
    const struct gpu_type *type = type_on(cycle, managed, pod->node);
    if (!type || round(type->memory_gib) <= round(managed->status.outgrown_gib))
        return;
    managed->status.outgrown_gib = round(type->memory_gib);
    managed->pods.out_of_memory = pod;
}

bool out_of_memory_shuns(const struct cycle *cycle, const struct managed_job *managed,
                         const char *node)
{
    const struct gpu_type *type = managed->configs.larger ? type_on(cycle, managed, node) : NULL;
    return type && round(type->memory_gib) <= managed->status.outgrown_gib;
}

/* The other trials of a sweep carry on, unless this one restarts where it is. */
static bool must_stop(const struct cycle *cycle, const struct managed_job *managed,
                      const struct pod *pod)
{
    const struct names *nodes = &managed->status.nodes;
    if (managed->job->sweep && managed->pods.staying && pod_has_ended(pod))
        return false;
    for (size_t i = 0; i < nodes->count; i++)
        if (out_of_memory_shuns(cycle, managed, nodes->items[i]))
            return true;
    return false;
}

void out_of_memory_answer(struct cycle *cycle, struct managed_job *managed)
{
    const struct pod *pod = managed->pods.out_of_memory;
    if (!pod || !managed->job->kind->suspend)
        return;
    const struct gpu_type *type = type_on(cycle, managed, pod->node);
    configs_update(cycle, managed, 1);
    char *why = mem_printf("pod %s ran out of GPU memory on %s (%.4g GiB)", pod->object.name,
                           type->name, type->memory_gib);
    managed_job_announce(managed, true, "OutOfMemory", "Its %s; %s", why,
                         managed->configs.larger
                             ? "any retry goes to GPUs with more"
                             : "no open node that it may use has GPUs with more");
    managed->edited = cycle->replan = true;
    if (must_stop(cycle, managed, pod))
        setbacks_out_of_memory(cycle, managed, why);
    else
        free(why);
}
