#include <stdlib.h>

#include <glib.h>

#include "andreas/base/mem.h"
#include "parts.h"

/* The nodes that stay keep their order, and the added ones follow them. */
struct resizing {
    struct instance *instance;
    int type;
    size_t old_count;
    size_t kept_count;
    int *new_index; /* of each old node; -1 if it is removed */
};

static bool is_counted(const struct snapshot_node *node, int type)
{
    const struct snapshot_node_spec *spec = &node->spec;
    return spec->type == type && spec->gpus && !spec->closed && !spec->evacuate &&
           spec->startup_s == 0;
}

static void remove_nodes(struct resizing *resizing, int kept_of_type)
{
    struct instance *instance = resizing->instance;
    for (size_t n = 0; n < resizing->old_count; n++) {
        if (is_counted(&instance->nodes[n], resizing->type) && kept_of_type-- <= 0) {
            instance_node_clear(&instance->nodes[n]);
            resizing->new_index[n] = -1;
        } else {
            resizing->new_index[n] = (int)resizing->kept_count;
            instance->nodes[resizing->kept_count++] = instance->nodes[n];
        }
    }
    instance->node_count = resizing->kept_count;
}

/* A node's CPU and memory are what other pods have left of it, so an empty one has the most. */
static struct resources size_of_type(const struct instance *instance, int type)
{
    struct resources size = {.gpus = (int)instance->types[type].watts_count - 1};
    for (size_t n = 0; n < instance->node_count; n++) {
        const struct snapshot_node_spec *node = &instance->nodes[n].spec;
        if (node->type == type && node->gpus)
            size = (struct resources){node->gpus, MAX(size.cpu_milli, node->cpu_milli),
                                      MAX(size.memory_bytes, node->memory_bytes)};
    }
    return size;
}

/* Likewise. Its items are for free(). */
static struct amounts resources_of_type(const struct instance *instance, int type)
{
    const struct snapshot snap = {.nodes = instance->nodes, .resources = instance->resources};
    struct amount *items = NULL;
    size_t count = 0;
    for (size_t r = 0; r < instance->resource_count; r++) {
        int64_t most = -1;
        for (size_t n = 0; n < instance->node_count; n++)
            if (instance->nodes[n].spec.type == type)
                most = MAX(most, snapshot_node_resource(&snap, (int)n, r));
        if (most > instance->resources[r].per_node)
            *MEM_PUSH(items, count) = (struct amount){r, most};
    }
    return (struct amounts){items, count};
}

static void add_nodes(struct instance *instance, int type, int count)
{
    struct resources size = size_of_type(instance, type);
    struct amounts resources = resources_of_type(instance, type);
    struct map names = {0};
    for (size_t n = 0; n < instance->node_count; n++)
        map_put(&names, instance->nodes[n].spec.name, instance);
    for (int number = 1; count > 0; number++) {
        char *name = mem_printf("%s-added-%d", instance->types[type].name, number);
        if (!map_get(&names, name)) {
            struct snapshot_node *node = instance_add_node(instance, name, type, size.gpus);
            node->spec.cpu_milli = size.cpu_milli;
            node->spec.memory_bytes = size.memory_bytes;
            node->spec.resources = instance_copy_amounts(resources);
            count--;
        }
        free(name);
    }
    map_clear(&names, NULL);
    free((void *)resources.items);
}

static bool *renumber_flags(const struct resizing *resizing, const bool *old)
{
    const struct instance *instance = resizing->instance;
    bool *flags = MEM_NEW(bool, instance->node_count), uses_type = false;
    int lost = 0;
    for (size_t n = 0; n < resizing->old_count; n++) {
        int index = resizing->new_index[n];
        if (index >= 0)
            flags[index] = old[n];
        lost += old[n] && index < 0;
        uses_type |= old[n] && index >= 0 && instance->nodes[index].spec.type == resizing->type;
    }
    for (size_t n = resizing->kept_count; n-- > 0 && lost;)
        if (!flags[n] && is_counted(&instance->nodes[n], resizing->type)) {
            flags[n] = true;
            lost--;
        }
    for (size_t n = resizing->kept_count; n < instance->node_count; n++)
        flags[n] = uses_type;
    return flags;
}

static void renumber_node_sets(const struct resizing *resizing)
{
    struct instance *instance = resizing->instance;
    struct map old_sets = instance->node_sets;
    GHashTable *successors = g_hash_table_new(NULL, NULL);
    instance->node_sets = (struct map){0};
    MAP_FOREACH (entry, &old_sets) {
        bool *flags = renumber_flags(resizing, map_value(entry));
        map_put(&instance->node_sets, map_key(entry), flags);
        g_hash_table_insert(successors, map_value(entry), flags);
    }
    for (size_t w = 0; w < instance->workload_count; w++)
        for (size_t c = 0; c < instance->workloads[w].config_count; c++) {
            const struct snapshot_config *config = &instance->workloads[w].configs[c];
            struct snapshot_pod_set *sets = (struct snapshot_pod_set *)config->pod_sets;
            for (int s = 0; s < config->pod_set_count; s++)
                sets[s].allowed_nodes = g_hash_table_lookup(successors, sets[s].allowed_nodes);
        }
    for (size_t r = 0; r < instance->reservation_count; r++)
        instance->reservations[r].nodes =
            g_hash_table_lookup(successors, instance->reservations[r].nodes);
    g_hash_table_unref(successors);
    map_clear(&old_sets, free);
}

static void renumber_job(const struct resizing *resizing, struct instance_job *job)
{
    free(job->recorded_nodes);
    job->recorded_nodes = NULL;
    int *nodes = (int *)instance_job_status(job)->nodes;
    if (!nodes)
        return;
    const struct instance_workload *workload = &resizing->instance->workloads[job->workload];
    bool evicted = false;
    for (int pod = snapshot_pod_count(&workload->configs[job->status->config]); pod-- > 0;) {
        nodes[pod] = resizing->new_index[nodes[pod]];
        evicted |= nodes[pod] < 0;
    }
    if (evicted)
        instance_job_unplace(job);
}

static void renumber_faults(const struct resizing *resizing)
{
    struct instance *instance = resizing->instance;
    size_t kept = 0;
    for (size_t f = 0; f < instance->fault_count; f++) {
        struct instance_fault fault = instance->faults[f];
        fault.node = resizing->new_index[fault.node];
        if (fault.node >= 0)
            instance->faults[kept++] = fault;
    }
    instance->fault_count = kept;
}

enum status instance_resize(struct instance *instance, int type, int count, struct error *err)
{
    int missing = count;
    for (size_t n = 0; n < instance->node_count; n++)
        missing -= is_counted(&instance->nodes[n], type);
    int total = (int)instance->node_count + missing;
    if (total > INSTANCE_MAX_NODES)
        return error_set(err, STATUS_INVALID, "the limit is %d nodes", INSTANCE_MAX_NODES);
    if ((size_t)total * map_count(&instance->node_sets) > INSTANCE_MAX_NODE_FLAGS)
        return error_set(err, STATUS_INVALID, "the limit is %d for nodes times node sets",
                         INSTANCE_MAX_NODE_FLAGS);
    struct resizing resizing = {instance, type, instance->node_count,
                                .new_index = MEM_NEW(int, instance->node_count)};
    remove_nodes(&resizing, count);
    add_nodes(instance, type, missing);
    renumber_node_sets(&resizing);
    for (size_t j = 0; j < instance->job_count; j++)
        renumber_job(&resizing, &instance->jobs[j]);
    renumber_faults(&resizing);
    free(resizing.new_index);
    return STATUS_OK;
}
