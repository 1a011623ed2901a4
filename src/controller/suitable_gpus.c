#include "suitable_gpus.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"
#include "needs.h"

enum {
    MOST_TYPES_NAMED = 8
};

static struct gpu_needs needs_of(const struct cycle *cycle, const struct managed_job *managed)
{
    return job_annotations_gpu_needs(&managed->job->spec->annotations,
                                     managed_job_resource(managed),
                                     cycle->config->jobs.shared_gpus);
}

/* In the way that it asks for them. */
static bool is_offered(const struct managed_job *managed, const struct inventory_type *type)
{
    const struct requests *requests = job_requests(managed->job);
    return text_equal(type->resource, requests_resource(requests)) &&
           (type->by_claim || !requests_claimed(requests)) &&
           (type->by_limit || !requests_unclaimed(requests, type->resource));
}

bool suitable_gpus_include(const struct cycle *cycle, const struct managed_job *managed,
                           const struct inventory_type *type)
{
    struct gpu_needs needs = needs_of(cycle, managed);
    return is_offered(managed, type) && gpu_needs_refusal(&needs, type->hardware.type) == GPU_SUITS;
}

/* The types that come nearest to suiting. */
struct nearest_types {
    enum gpu_refusal refusal;
    struct names names;
    const struct gpu_type *largest;  /* NULL if there are none */
    bool left_out;                   /* there are other types, which were ruled out before */
    bool offered, otherwise_offered; /* some type is, in the way that it asks, or in the other */
};

static struct nearest_types find_nearest(const struct cycle *cycle,
                                         const struct managed_job *managed, int gpus)
{
    struct gpu_needs needs = needs_of(cycle, managed);
    struct nearest_types nearest = {0};
    for (const struct inventory_type *type = cycle->inventory.types;
         type < cycle->inventory.types + cycle->inventory.type_count; type++) {
        const struct gpu_type *model = type->hardware.type;
        if (!text_equal(type->resource, managed_job_resource(managed)))
            continue;
        nearest.offered |= is_offered(managed, type);
        nearest.otherwise_offered |= !is_offered(managed, type);
        enum gpu_refusal refusal = gpu_needs_refusal(&needs, model);
        if (!is_offered(managed, type) || type->hardware.node_gpus < gpus ||
            refusal < nearest.refusal) {
            nearest.left_out = true;
            continue;
        }
        if (refusal > nearest.refusal) {
            names_clear(&nearest.names);
            nearest.refusal = refusal;
            nearest.left_out |= nearest.largest != NULL;
            nearest.largest = NULL;
        }
        if (!names_count(&nearest.names, model->name))
            names_add(&nearest.names, model->name);
        if (!nearest.largest || model->memory_gib > nearest.largest->memory_gib)
            nearest.largest = model;
    }
    return nearest;
}

static void list_types(struct buf *text, const struct names *names)
{
    for (size_t i = 0; i < names->count && i < MOST_TYPES_NAMED; i++)
        buf_printf(text, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > MOST_TYPES_NAMED)
        buf_printf(text, " and %zu more", names->count - MOST_TYPES_NAMED);
}

static void word_lack(struct buf *text, const struct nearest_types *nearest, struct gpu_needs needs)
{
    const char *among = nearest->left_out ? " that it could otherwise use" : "";
    if (nearest->refusal == GPU_OF_OTHER_TYPE) {
        buf_printf(text, ANNOTATION_PREFIX "gpu-types allows %.200s, and the GPUs%s are ",
                   needs.types, among);
        list_types(text, &nearest->names);
    } else if (nearest->refusal == GPU_NOT_WHOLE) {
        buf_printf(text,
                   "it takes only whole GPUs (see " ANNOTATION_PREFIX
                   "shared-gpus), and all%s are shares or parts: ",
                   among);
        list_types(text, &nearest->names);
    } else if (nearest->largest->memory_gib) {
        buf_printf(text,
                   ANNOTATION_PREFIX
                   "gpu-memory asks for %.4g GiB, and the largest GPU%s, %s, has %.4g GiB",
                   needs.memory_gib, among, nearest->largest->name, nearest->largest->memory_gib);
    } else {
        buf_printf(
            text,
            ANNOTATION_PREFIX
            "gpu-memory asks for %.4g GiB, and neither a label nor gpuTypes gives the memory of ",
            needs.memory_gib);
        list_types(text, &nearest->names);
    }
}

char *suitable_gpus_lack(const struct cycle *cycle, const struct managed_job *managed, int gpus)
{
    struct nearest_types nearest = find_nearest(cycle, managed, gpus);
    struct buf text = {0};
    if (!nearest.offered && requests_claimed(job_requests(managed->job)))
        buf_text(&text,
                 "it asks for GPUs by a ResourceClaim, and no node offers such GPUs through DRA");
    else if (!nearest.offered && nearest.otherwise_offered)
        buf_printf(
            &text,
            "it asks for %s in its limits, and the nodes offer those GPUs only to ResourceClaims",
            managed_job_resource(managed));
    else if (nearest.largest && nearest.refusal != GPU_SUITS)
        word_lack(&text, &nearest, needs_of(cycle, managed));
    names_clear(&nearest.names);
    return text.len ? buf_take(&text) : NULL;
}

static bool open_nodes_hold(const struct inventory *inventory, const struct managed_job *managed,
                            const struct constraints *constraints, const struct job_config *config)
{
    struct resources each = managed->needs[0].each;
    enum span within =
        managed->job->gang ? job_annotations_topology(&managed->job->spec->annotations) : SPAN_NODE;
    struct map domains = {0};
    bool holds = false;
    each.gpus = config->gpus;
    for (const struct gpu_node *at = inventory->nodes;
         !holds && at < inventory->nodes + inventory->node_count; at++) {
        if (at->type != config->type || gpu_node_is_closed(at) ||
            !constraints_allow(constraints, at->node))
            continue;
        uint64_t domain = at->node->domain[within];
        struct map_key key = map_key_of(within && !domain ? (uintptr_t)at : domain);
        int *pods = map_get(&domains, key.text);
        if (!pods)
            map_put(&domains, key.text, pods = MEM_NEW(int, 1));
        for (int more = 1; *pods < config->pods && gpu_node_holds(at, resources_times(each, more));
             more++)
            ++*pods;
        holds = *pods == config->pods;
    }
    map_clear(&domains, free);
    return holds;
}

/* Drivers differ by a few MiB on a card's memory. */
static double memory_of(const struct cycle *cycle, const struct job_config *config)
{
    return round(cycle->inventory.types[config->type].hardware.type->memory_gib);
}

bool suitable_gpus_keep_larger(const struct cycle *cycle, struct managed_job *managed)
{
    struct job_configs *configs = &managed->configs;
    double outgrown_gib = round(managed->status.outgrown_gib), most_gib = 0;
    struct constraints *constraints = constraints_new(managed->needs[0].shared->pod.constraints);
    for (const struct job_config *config = configs->items; config < configs->items + configs->count;
         config++)
        if (memory_of(cycle, config) > most_gib &&
            open_nodes_hold(&cycle->inventory, managed, constraints, config))
            most_gib = memory_of(cycle, config);
    constraints_free(constraints);
    double least_gib = fmin(most_gib, outgrown_gib + 1);
    size_t kept = 0;
    for (size_t i = 0; i < configs->count; i++)
        if (memory_of(cycle, &configs->items[i]) >= least_gib)
            configs->items[kept++] = configs->items[i];
    configs->count = kept;
    return most_gib > outgrown_gib;
}

int suitable_gpus_all_of_node(const struct cycle *cycle, const struct managed_job *managed,
                              const struct inventory_type *type)
{
    const struct gpu_claims *claims = requests_claims(job_requests(managed->job));
    if (!claims || !claims->takes_all)
        return 0;
    int most = type ? type->most_claimed : 0;
    for (size_t i = 0; !type && i < cycle->inventory.type_count; i++)
        if (suitable_gpus_include(cycle, managed, &cycle->inventory.types[i]))
            most = MAX(most, cycle->inventory.types[i].most_claimed);
    return most;
}
