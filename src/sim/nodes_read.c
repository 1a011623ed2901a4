#include "nodes_read.h"

#include "andreas/base/mem.h"
#include "parts.h"

/* Returns a table for free(). */
static double *read_watts(struct fields *fields, size_t least, size_t *count)
{
    *count = reader_length(fields, "watts", INSTANCE_MAX_GPUS + 1);
    if (*count < least)
        fields_fail(fields, "watts", "must list the draw with 0, 1, ... GPUs busy");
    double *watts = MEM_NEW(double, *count);
    for (size_t k = 0; k < *count; k++) {
        const json_t *value = json_array_get(fields_raw(fields, "watts"), k);
        watts[k] = json_number_value(value);
        if (!json_is_number(value) || watts[k] < 0 || watts[k] > FORMAT_MAX_FIGURE)
            fields_fail(fields, "watts", "entry %zu must be a number from 0 to 1e9", k);
        else if (watts[k] < watts[0])
            fields_fail(fields, "watts", "entry %zu is below the idle draw in entry 0", k);
    }
    return watts;
}

static void read_type(struct instance_reader *reader, struct fields *fields, const char *name)
{
    struct instance_type *type = MEM_PUSH(reader->instance->types, reader->instance->type_count);
    type->name = mem_string(name);
    type->watts = read_watts(fields, 2, &type->watts_count);
    fields_done(fields);
}

static void read_types(struct instance_reader *reader, struct fields *root)
{
    reader_require(root, "gpu_types");
    struct fields types = fields_object(root, "gpu_types");
    if (json_object_size(types.object) > INSTANCE_MAX_TYPES)
        fields_fail(&types, NULL, "has more than %d types", INSTANCE_MAX_TYPES);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)types.object, name, value) {
        struct fields type = reader_entry(&types, name);
        read_type(reader, &type, name);
    }
}

static void read_resource(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = reader_name(item, "resource", &reader->resources, index);
    format_read(&format_resource, item, instance_add_resource(reader->instance, name, 0));
    fields_done(item);
}

/* A table or a straight line of its own, or else its type's table times its power factor. */
static void read_power(const struct instance *instance, struct fields *item,
                       struct snapshot_node *node)
{
    struct power_curve *power = &node->spec.power;
    bool has_line = fields_raw(item, "gpu_watts");
    if (fields_raw(item, "watts"))
        power->table =
            read_watts(item, has_line ? 1 : (size_t)node->spec.gpus + 1, &power->table_len);
    if (has_line || power->table)
        return;
    if (fields_raw(item, "base_watts"))
        fields_fail(item, "gpu_watts", "is missing, and base_watts needs it");
    struct power_curve nominal = instance_nominal_power(instance, node);
    double *watts = MEM_NEW(double, nominal.table_len);
    for (size_t k = 0; k < nominal.table_len; k++)
        watts[k] = nominal.table[k] * node->spec.power_factor;
    *power = (struct power_curve){.table = watts, .table_len = nominal.table_len};
}

static void read_node(struct instance_reader *reader, struct fields *item, size_t index)
{
    struct instance *instance = reader->instance;
    struct snapshot_node *node = MEM_PUSH(instance->nodes, instance->node_count);
    struct snapshot_node_spec *spec = &node->spec;
    *spec = usual_node_spec();
    spec->name = mem_string(reader_name(item, "node", &reader->nodes, index));
    spec->type = reader_type(reader, item, "gpu_type", reader_text(item, "gpu_type"));
    format_read(&format_node_spec, item, spec);
    spec->resources = reader_amounts(item, "resources", &reader->resources, "resources");
    if (reader_ok(reader) && (size_t)spec->gpus >= instance->types[spec->type].watts_count)
        fields_fail(item, "gpus", "is %d, but the watts of its type stop at %zu GPUs", spec->gpus,
                    instance->types[spec->type].watts_count - 1);
    if (spec->held_gpus > spec->gpus)
        fields_fail(item, "held_gpus", "is %d, but the node has %d", spec->held_gpus, spec->gpus);
    if (reader_ok(reader))
        read_power(instance, item, node);
    if (fields_raw(item, "status")) {
        struct fields status = fields_object(item, "status");
        format_read(&format_node_status, &status, &node->status);
        if (node->status.draining_gpus > spec->gpus)
            fields_fail(&status, "draining_gpus", "is %d, but the node has %d",
                        node->status.draining_gpus, spec->gpus);
        fields_done(&status);
    }
    fields_done(item);
}

static void read_node_sets(struct instance_reader *reader, struct fields *root)
{
    struct fields sets = fields_object(root, "node_sets");
    if (json_object_size(sets.object) * reader->instance->node_count > INSTANCE_MAX_NODE_FLAGS)
        fields_fail(&sets, NULL, "the limit is %d for nodes times node sets",
                    INSTANCE_MAX_NODE_FLAGS);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)sets.object, name, value) {
        if (!reader_ok(reader))
            return;
        sets.known_count = 0;
        bool *flags = instance_add_node_set(reader->instance, name);
        for (size_t i = 0, count = fields_count(&sets, name); i < count && reader_ok(reader); i++) {
            size_t node = reader_reference_at(&sets, name, i, &reader->nodes, "nodes");
            if (reader_ok(reader))
                flags[node] = true;
        }
    }
}

void nodes_read(struct instance_reader *reader, struct fields *root)
{
    read_types(reader, root);
    reader_list(reader, root, "resources", INSTANCE_MAX_JOBS, read_resource);
    reader_require(root, "nodes");
    reader_list(reader, root, "nodes", INSTANCE_MAX_NODES, read_node);
    read_node_sets(reader, root);
}
