#include "shapes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    TYPE_UNLISTED = -1,
    TYPE_IGNORED = -2,
};

struct shapes_type {
    struct gpu_type gpu;
    int largest_node, gpus;
};

/* Equal pods on one of the instance's types. */
struct shape_part {
    int type, count, gpus, node;
};

/* Nodes */

static size_t list_types(struct shapes *shapes, int *type_of_node)
{
    size_t count = 0;
    for (size_t n = 0; n < shapes->history->node_count && count <= INSTANCE_MAX_TYPES; n++) {
        const struct site_node *node = &shapes->history->nodes[n];
        size_t t = 0;
        while (t < count && strcasecmp(shapes->types[t].gpu.name, node->type.name) != 0)
            t++;
        if (t == count)
            MEM_PUSH(shapes->types, count)->gpu = node->type;
        shapes->types[t].largest_node = MAX(shapes->types[t].largest_node, node->gpus);
        shapes->types[t].gpus += node->gpus;
        type_of_node[n] = (int)t;
    }
    return count;
}

static void add_node(struct instance *instance, const struct site_node *from, int type)
{
    struct snapshot_node *node = instance_add_node(instance, from->name, type, from->gpus);
    if (from->rent.per_s == 0)
        return;
    /* Its electricity is in its price. */
    instance_set_power(node, &(struct power_curve){0});
    node->spec.rent_per_hour = from->rent.per_s * SECONDS_PER_HOUR;
    node->spec.linger_s = from->rent.linger_s;
    node->spec.startup_s = from->rent.replacement_s;
    node->spec.interruptions_per_day = from->rent.interruptions_per_s * SECONDS_PER_DAY;
}

enum status shapes_init(struct shapes *shapes, struct site_history *history,
                        struct instance *instance, struct error *err)
{
    *shapes = (struct shapes){.history = history, .instance = instance};
    int *type_of_node = MEM_NEW(int, history->node_count);
    size_t type_count = list_types(shapes, type_of_node);
    bool fits = type_count <= INSTANCE_MAX_TYPES && history->node_count <= INSTANCE_MAX_NODES;
    for (size_t t = 0; fits && t < type_count; t++) {
        const struct gpu_type *gpu = &shapes->types[t].gpu;
        struct power_curve power = {.base_watts = gpu->base_watts, .gpu_watts = gpu->gpu_watts};
        instance_add_type(instance, gpu->name, &power, shapes->types[t].largest_node);
    }
    for (size_t n = 0; fits && n < history->node_count; n++)
        add_node(instance, &history->nodes[n], type_of_node[n]);
    free(type_of_node);
    return fits ? STATUS_OK
                : error_set(err, STATUS_INVALID, "the limits are %d nodes and %d GPU types",
                            INSTANCE_MAX_NODES, INSTANCE_MAX_TYPES);
}

void shapes_clear(struct shapes *shapes)
{
    free(shapes->types);
    map_clear(&shapes->spellings, free);
    map_clear(&shapes->workloads, free);
}

const struct gpu_type *shapes_gpu_type(const struct shapes *shapes, size_t type)
{
    return &shapes->types[type].gpu;
}

int shapes_gpus_of(const struct shapes *shapes, size_t type)
{
    return shapes->types[type].gpus;
}

/* Types */

/* 3 for the same name, 2 for the same model ("tesla_v100" and "V100"), 1 for the same family. */
static int likeness(const char *recorded, const char *listed)
{
    struct gpu_type a, b;
    if (strcasecmp(recorded, listed) == 0)
        return 3;
    if (site_names_slice(recorded) || site_names_slice(listed) ||
        !gpu_catalogue_match(recorded, &a) || !gpu_catalogue_match(listed, &b))
        return 0;
    if (text_equal(a.name, b.name))
        return 2;
    return text_equal(a.family ? a.family : a.name, b.family ? b.family : b.name);
}

static int closest_type(const struct shapes *shapes, const char *recorded)
{
    int best = TYPE_UNLISTED, most = 0;
    for (size_t t = 0; t < shapes->instance->type_count; t++) {
        int score = likeness(recorded, shapes->types[t].gpu.name);
        best = score > most ? (int)t : best;
        most = MAX(most, score);
    }
    for (size_t i = 0; i < shapes->history->ignored_types.count; i++)
        if (likeness(recorded, shapes->history->ignored_types.items[i]) > most)
            return TYPE_IGNORED;
    return best;
}

static int type_spelled(struct shapes *shapes, const char *recorded)
{
    int *type = map_get(&shapes->spellings, recorded);
    if (!type) {
        map_put(&shapes->spellings, recorded, type = MEM_NEW(int, 1));
        *type = closest_type(shapes, recorded);
    }
    return *type;
}

/* The first that has nodes of the size and enough of them, or failing that, enough GPUs. */
static int type_for_untyped(const struct shapes *shapes, const struct site_job *job)
{
    int gpus = 0, largest = 0, roomy = TYPE_UNLISTED;
    for (const struct site_pods *pods = job->pods; pods < job->pods + job->pods_count; pods++) {
        gpus += pods->type ? 0 : pods->count * pods->gpus;
        largest = MAX(largest, pods->type ? 0 : pods->gpus);
    }
    for (int t = 0; t < (int)shapes->instance->type_count; t++) {
        if (shapes->types[t].gpus >= gpus && shapes->types[t].largest_node >= largest)
            return t;
        if (shapes->types[t].gpus >= gpus && roomy < 0)
            roomy = t;
    }
    return roomy < 0 && shapes->instance->type_count ? 0 : roomy;
}

/* Pods */

static int compare_parts(const void *left, const void *right)
{
    const struct shape_part *a = left, *b = right;
    if (a->type != b->type)
        return a->type - b->type;
    return a->gpus != b->gpus ? b->gpus - a->gpus : a->node - b->node;
}

static enum status type_parts(struct shapes *shapes, const struct site_job *job,
                              struct shape_part *parts, struct error *err)
{
    for (size_t p = 0; p < job->pods_count; p++) {
        const struct site_pods *pods = &job->pods[p];
        int type = pods->type ? type_spelled(shapes, pods->type) : type_for_untyped(shapes, job);
        if (type == TYPE_IGNORED)
            return STATUS_NOT_FOUND;
        if (type == TYPE_UNLISTED && !pods->type)
            return error_set(err, STATUS_INVALID,
                             "job %.80s held GPUs, but there is no node with any; add them like "
                             "--nodes V100=3x8",
                             job->name);
        if (type == TYPE_UNLISTED)
            return error_set(err, STATUS_INVALID,
                             "job %.80s ran on GPUs of the type \"%s\", which no node has; add "
                             "--nodes %s=NODESxGPUS, or --nodes %s=0 to leave such jobs out",
                             job->name, pods->type, pods->type, pods->type);
        parts[p] = (struct shape_part){type, pods->count, pods->gpus, pods->node};
    }
    qsort(parts, job->pods_count, sizeof *parts, compare_parts);
    return STATUS_OK;
}

/* Of sorted parts. */
static int *recorded_nodes(const struct shape_part *parts, size_t count)
{
    for (size_t p = 0; p < count; p++)
        if (parts[p].node < 0)
            return NULL;
    int *nodes = MEM_NEW(int, count);
    for (size_t p = 0; p < count; p++)
        nodes[p] = parts[p].node;
    return nodes;
}

/* Returns how many are left. */
static size_t merge_parts(struct shape_part *parts, size_t count)
{
    size_t kept = 0;
    for (size_t p = 0; p < count; p++)
        if (kept && parts[kept - 1].type == parts[p].type && parts[kept - 1].gpus == parts[p].gpus)
            parts[kept - 1].count += parts[p].count;
        else
            parts[kept++] = parts[p];
    return kept;
}

/* Like "2x8 A100 + 1x4 A100". For free(). */
static char *name_of(const struct shapes *shapes, const struct shape_part *parts, size_t count)
{
    struct buf name = {0};
    for (size_t p = 0; p < count; p++)
        buf_printf(&name, "%s%dx%d %s", p ? " + " : "", parts[p].count, parts[p].gpus,
                   shapes->types[parts[p].type].gpu.name);
    return buf_take(&name);
}

/* An epoch is a second. Returns false, and adds nothing, if the cluster cannot hold it. */
static bool add_workload(struct shapes *shapes, const char *name, const struct shape_part *parts,
                         size_t count)
{
    struct snapshot_pod_set *sets = MEM_NEW(struct snapshot_pod_set, count);
    for (size_t p = 0; p < count; p++)
        sets[p] = (struct snapshot_pod_set){
            .count = parts[p].count,
            .requests.gpus = parts[p].gpus,
            .other_type = parts[p].type == parts->type ? 0 : parts[p].type + 1};
    struct snapshot_config config = snapshot_config_of(
        parts->type, sets,
        (struct duration){1, instance_sigma(shapes->instance->runtime_error), 0});
    config.pod_set_count = (int)count;
    bool fits = snapshot_pod_count(&config) <= INSTANCE_MAX_PODS &&
                instance_can_hold(shapes->instance, &config);
    if (fits)
        instance_add_config(instance_add_workload(shapes->instance, name), &config);
    free(sets);
    return fits;
}

/* False if the cluster cannot hold it. */
static bool find_workload(struct shapes *shapes, const struct shape_part *parts, size_t count,
                          size_t *out)
{
    char *name = name_of(shapes, parts, count);
    size_t *index = map_get(&shapes->workloads, name);
    if (!index) {
        map_put(&shapes->workloads, name, index = MEM_NEW(size_t, 1));
        *index = add_workload(shapes, name, parts, count) ? shapes->instance->workload_count : 0;
    }
    free(name);
    *out = *index - 1;
    return *index;
}

/* The same GPUs of each type in pods of at most `most`, and one for the rest. `out` has room for
 * twice as many parts. Returns how many it has. */
static size_t repack(const struct shapes *shapes, const struct shape_part *parts, size_t count,
                     int most, struct shape_part *out)
{
    size_t made = 0;
    for (size_t p = 0; p < count;) {
        int type = parts[p].type, gpus = 0, each = MIN(most, shapes->types[type].largest_node);
        for (; p < count && parts[p].type == type; p++)
            gpus += parts[p].count * parts[p].gpus;
        if (gpus >= each)
            out[made++] = (struct shape_part){type, gpus / each, each, -1};
        if (gpus % each)
            out[made++] = (struct shape_part){type, 1, gpus % each, -1};
    }
    return made;
}

/* For a job whose record does not say how many nodes it had, or whose nodes are not these. */
static enum status fit_repacked(struct shapes *shapes, const struct site_job *job,
                                const struct shape_part *parts, size_t count, size_t *workload,
                                struct error *err)
{
    struct shape_part *repacked = MEM_NEW(struct shape_part, 2 * count);
    bool fits = false;
    for (int most = shapes->types[parts->type].largest_node; most && !fits; most /= 2)
        fits =
            find_workload(shapes, repacked, repack(shapes, parts, count, most, repacked), workload);
    free(repacked);
    if (fits) {
        site_count(&shapes->history->remarks,
                   "Jobs spread over the nodes anew, as their record has no node count that fits",
                   job->name);
        return STATUS_OK;
    }
    char *name = name_of(shapes, parts, count);
    const struct shapes_type *type = &shapes->types[parts->type];
    error_format(err,
                 "job %.80s held %.200s GPUs, which the nodes cannot hold: they have %d %s in all. "
                 "Give every GPU node with --nodes",
                 job->name, name, type->gpus, type->gpu.name);
    free(name);
    return STATUS_INVALID;
}

enum status shapes_fit(struct shapes *shapes, const struct site_job *job, struct job_shape *out,
                       struct error *err)
{
    struct shape_part *parts = MEM_NEW(struct shape_part, job->pods_count);
    enum status status = type_parts(shapes, job, parts, err);
    if (status == STATUS_OK) {
        out->nodes = recorded_nodes(parts, job->pods_count);
        size_t count = merge_parts(parts, job->pods_count);
        if (!find_workload(shapes, parts, count, &out->workload)) {
            free(out->nodes);
            out->nodes = NULL;
            status = fit_repacked(shapes, job, parts, count, &out->workload, err);
        }
    }
    if (status == STATUS_OK && !job->pods[job->pods_count - 1].type &&
        shapes->instance->type_count > 1)
        site_count(&shapes->history->remarks,
                   "Jobs on GPUs of no recorded type, given the first type that can hold them",
                   job->name);
    free(parts);
    return status;
}
