#include "workloads_read.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    MAX_CONFIGS = 65536 /* of a workload */
};

static double read_epoch_s(struct fields *fields, const char *key)
{
    return reader_number(fields, key, 1e-9, FORMAT_MAX_TIME_S);
}

static void read_speeds(struct instance_reader *reader, struct fields *row, const char *type_name,
                        struct instance_workload *workload)
{
    int type = reader_type(reader, row, NULL, type_name);
    const char *count;
    json_t *value;
    json_object_foreach ((json_t *)row->object, count, value) {
        int gpus = 1;
        if (!text_to_int(count, 1, INSTANCE_MAX_GPUS, &gpus))
            fields_fail(row, NULL, "\"%.40s\" is not a GPU count from 1 to %d", count,
                        INSTANCE_MAX_GPUS);
        row->known_count = 0;
        instance_add_plain_config(reader->instance, workload, type, 1, gpus,
                                  read_epoch_s(row, count));
    }
}

static void read_penalties(struct fields *item, struct snapshot_config *config)
{
    struct fields penalties = fields_object(item, "span_penalty");
    double penalty = 0;
    for (enum span span = SPAN_NODE; span < SPAN_COUNT; span++) {
        fields_number(&penalties, span_name(span), 0, 1000, &penalty);
        config->span_penalty[span] = penalty;
    }
    fields_done(&penalties);
}

static void read_topology(struct fields *item, struct snapshot_config *config)
{
    const char *name = fields_text(item, "topology", NULL);
    config->within = name ? (int)span_required(name) : 0;
    if (name && !config->within)
        fields_fail(item, "topology", "\"%.40s\" is not clique, switch or block", name);
}

static void read_gang(struct instance_reader *reader, struct fields *item,
                      struct instance_workload *workload)
{
    int type = reader_type(reader, item, "gpu_type", reader_text(item, "gpu_type"));
    int pods = reader_int(item, "pods", 2, INSTANCE_MAX_PODS);
    int gpus = reader_int(item, "gpus", 1, INSTANCE_MAX_GPUS);
    struct snapshot_config *config = instance_add_plain_config(
        reader->instance, workload, type, pods, gpus, read_epoch_s(item, "seconds_per_epoch"));
    read_penalties(item, config);
    read_topology(item, config);
    fields_done(item);
}

static void read_pod_set(const struct instance_reader *reader, struct fields *item,
                         struct snapshot_pod_set *set)
{
    set->count = 1;
    format_read(&format_pod_set, item, set);
    const char *name = fields_text(item, "allowed_nodes", NULL);
    set->allowed_nodes = name ? map_get(&reader->instance->node_sets, name) : NULL;
    if (name && !set->allowed_nodes)
        fields_fail(item, "allowed_nodes", "\"%.80s\" is not in node_sets", name);
    struct snapshot_extras extras = {
        reader_amounts(item, "resources", &reader->resources, "resources"),
        reader_amounts(item, "charges", &reader->quotas, "quotas")};
    if (extras.resources.count || extras.charges.count)
        set->extras = instance_add_extras(reader->instance, &extras);
    free((void *)extras.resources.items);
    free((void *)extras.charges.items);
    fields_done(item);
}

static void read_config(struct instance_reader *reader, struct fields *item,
                        struct instance_workload *workload)
{
    struct snapshot_config *config = MEM_PUSH(workload->configs, workload->config_count);
    config->type = reader_type(reader, item, "gpu_type", reader_text(item, "gpu_type"));
    config->run = (struct duration){read_epoch_s(item, "seconds_per_epoch"),
                                    instance_sigma(reader->instance->runtime_error), 0};
    format_read(&format_config, item, config);
    read_penalties(item, config);
    read_topology(item, config);
    size_t count = reader_length(item, "pod_sets", INSTANCE_MAX_PODS);
    if (!count)
        fields_fail(item, "pod_sets", "is missing or empty");
    if (!reader_ok(reader))
        return;
    struct snapshot_pod_set *sets = MEM_NEW(struct snapshot_pod_set, count);
    config->pod_sets = sets;
    config->pod_set_count = (int)count;
    for (size_t s = 0; s < count; s++) {
        struct fields set = fields_item(item, "pod_sets", s);
        const char *type = s ? fields_text(&set, "gpu_type", NULL) : NULL;
        sets[s].other_type = type ? reader_type(reader, &set, "gpu_type", type) + 1 : 0;
        read_pod_set(reader, &set, &sets[s]);
    }
    if (snapshot_pod_count(config) > INSTANCE_MAX_PODS)
        fields_fail(item, "pod_sets", "has %d pods; the limit is %d", snapshot_pod_count(config),
                    INSTANCE_MAX_PODS);
    fields_done(item);
}

static void read_workload(struct instance_reader *reader, struct fields *fields, const char *name)
{
    size_t index = reader->instance->workload_count;
    map_put(&reader->workloads, name, mem_copy(&index, 1, sizeof index));
    struct instance_workload *workload = instance_add_workload(reader->instance, name);
    struct fields table = fields_object(fields, "seconds_per_epoch");
    const char *type;
    json_t *value;
    json_object_foreach ((json_t *)table.object, type, value) {
        struct fields row = reader_entry(&table, type);
        read_speeds(reader, &row, type, workload);
    }
    for (size_t i = 0, count = reader_length(fields, "gangs", FORMAT_MAX_GANGS);
         i < count && reader_ok(reader); i++) {
        struct fields item = fields_item(fields, "gangs", i);
        read_gang(reader, &item, workload);
    }
    for (size_t i = 0, count = reader_length(fields, "configs", MAX_CONFIGS);
         i < count && reader_ok(reader); i++) {
        struct fields item = fields_item(fields, "configs", i);
        read_config(reader, &item, workload);
    }
    fields_done(fields);
    if (!workload->config_count)
        fields_fail(fields, "seconds_per_epoch", "is missing or empty");
}

void workloads_read(struct instance_reader *reader, struct fields *root)
{
    reader_require(root, "workloads");
    struct fields workloads = fields_object(root, "workloads");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)workloads.object, name, value) {
        struct fields workload = reader_entry(&workloads, name);
        read_workload(reader, &workload, name);
    }
}
