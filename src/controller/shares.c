#include "shares.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"

static bool is_offered(const struct inventory *inventory, const char *resource)
{
    for (size_t i = 0; i < inventory->type_count; i++)
        if (inventory->types[i].hardware.type->shares &&
            text_equal(inventory->types[i].resource, resource))
            return true;
    return false;
}

static int most_whole_gpus(const struct inventory *inventory, const char *resource,
                           const char *constraints_text)
{
    struct constraints *constraints = constraints_new(constraints_text);
    int most = 0;
    for (const struct gpu_node *at = inventory->nodes;
         at < inventory->nodes + inventory->node_count; at++) {
        const struct inventory_type *type = &inventory->types[at->type];
        if (at->gpus > most && !type->hardware.type->shares &&
            text_equal(type->resource, resource) &&
            constraints_refusal(constraints, at->node, NULL) >= REFUSED_FOR_NOW)
            most = at->gpus;
    }
    constraints_free(constraints);
    return most;
}

bool shares_are_meant(const struct inventory *inventory, const struct job *job)
{
    const char *resource = requests_resource(job_requests(job));
    int gpus = requests_gpus(job_requests(job));
    if (gpus < 2 || !is_offered(inventory, resource))
        return false;
    char *key = mem_printf("%s %s", resource, job->spec->constraints);
    int *most = map_get(inventory->most_whole_gpus, key);
    if (!most) {
        map_put(inventory->most_whole_gpus, key, most = MEM_NEW(int, 1));
        *most = most_whole_gpus(inventory, resource, job->spec->constraints);
    }
    free(key);
    return gpus > *most;
}
