#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/fields.h"
#include "andreas/base/file.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "format.h"
#include "history_format.h"
#include "parts.h"
#include "teams_format.h"

enum {
    MAX_CONFIGS = 65536, /* of a workload */
    MAX_JOB_QUOTAS = 256,
    MAX_AMOUNTS = 4096, /* of a node or a pod set */
};

struct instance_reader {
    struct fields_source source;
    struct instance *instance;
    /* From a name to its index, as a size_t that the map owns. */
    struct map nodes, quotas, resources, workloads, jobs;
    struct map teams; /* for teams_read() */
};

static bool ok(const struct instance_reader *reader)
{
    return reader->source.status == STATUS_OK;
}

static void require(struct fields *fields, const char *key)
{
    if (!fields_raw(fields, key))
        fields_fail(fields, key, "is missing");
}

static double required_number(struct fields *fields, const char *key, double low, double high)
{
    double number = low;
    require(fields, key);
    fields_number(fields, key, low, high, &number);
    return number;
}

static int required_int(struct fields *fields, const char *key, int low, int high)
{
    int number = low;
    require(fields, key);
    fields_int(fields, key, low, high, &number);
    return number;
}

static const char *required_text(struct fields *fields, const char *key)
{
    require(fields, key);
    return fields_text(fields, key, "");
}

static size_t list_length(struct fields *root, const char *key, size_t most)
{
    size_t count = fields_count(root, key);
    if (count > most)
        fields_fail(root, key, "has %zu entries; the limit is %zu", count, most);
    return count;
}

/* A mapping whose keys are names chosen by the user, which `struct fields` would count. */
static struct fields entry(struct fields *parent, const char *key)
{
    struct fields uncounted = *parent;
    uncounted.known_count = 0;
    return fields_object(&uncounted, key);
}

/* Reads the item's name, which errors about it then carry. */
static const char *read_name(struct fields *item, const char *kind, struct map *names, size_t index)
{
    const char *name = required_text(item, "name");
    if (!name[0])
        fields_fail(item, "name", "is empty");
    snprintf(item->path, sizeof item->path, "%s \"%.100s\"", kind, name);
    size_t *earlier = map_put(names, name, mem_copy(&index, 1, sizeof index));
    if (earlier)
        fields_fail(item, "name", "is used twice");
    free(earlier);
    return name;
}

static size_t resolve(struct fields *item, const char *key, const char *name,
                      const struct map *names, const char *list)
{
    const size_t *index = map_get(names, name);
    if (!index)
        fields_fail(item, key, "\"%.80s\" is not in %s", name, list);
    return index ? *index : 0;
}

static size_t read_reference(struct fields *item, const char *key, const struct map *names,
                             const char *list)
{
    return resolve(item, key, required_text(item, key), names, list);
}

/* Of a list of names. */
static size_t read_reference_at(struct fields *item, const char *key, size_t index,
                                const struct map *names, const char *list)
{
    return resolve(item, key, fields_text_item(item, key, index), names, list);
}

/* A mapping from the names in `list` to whole numbers. Its items are for free(). */
static struct amounts read_amounts(struct fields *item, const char *key, const struct map *names,
                                   const char *list)
{
    struct fields amounts = fields_object(item, key);
    struct amount *items = NULL;
    size_t count = 0;
    if (json_object_size(amounts.object) > MAX_AMOUNTS)
        fields_fail(&amounts, NULL, "has more than %d entries", MAX_AMOUNTS);
    const char *name;
    json_t *json;
    json_object_foreach ((json_t *)amounts.object, name, json) {
        amounts.known_count = 0;
        double value = required_number(&amounts, name, 0, FORMAT_MAX_AMOUNT);
        if (value != floor(value))
            fields_fail(&amounts, name, "%g is not a whole number", value);
        *MEM_PUSH(items, count) =
            (struct amount){resolve(&amounts, NULL, name, names, list), (int64_t)value};
    }
    return (struct amounts){items, count};
}

static int find_type(struct instance_reader *reader, struct fields *item, const char *key,
                     const char *name)
{
    int type = instance_find_type(reader->instance, name);
    if (type < 0)
        fields_fail(item, key, "\"%.80s\" is not in gpu_types", name);
    return type;
}

static void read_prices(struct instance_reader *reader, struct fields *root)
{
    struct tariff *tariff = &reader->instance->tariff;
    size_t count = fields_count(root, "tariff");
    double flat;
    bool has_flat =
        fields_number(root, "price_per_kwh", -FORMAT_MAX_FIGURE, FORMAT_MAX_FIGURE, &flat);
    if (!count && has_flat)
        tariff_add(tariff, 0, flat);
    else if (!count)
        fields_fail(root, "price_per_kwh", "is missing, and there is no tariff");
    for (size_t i = 0; i < count && ok(reader); i++) {
        const json_t *step = json_array_get(fields_raw(root, "tariff"), i);
        const json_t *start = json_array_get(step, 0), *price = json_array_get(step, 1);
        if (json_array_size(step) != 2 || !json_is_number(start) || !json_is_number(price) ||
            fabs(json_number_value(start)) > FORMAT_MAX_TIME_S ||
            fabs(json_number_value(price)) > FORMAT_MAX_FIGURE)
            fields_fail(root, "tariff", "step %zu must be [start_s, price], like [3600, 0.17]", i);
        else if (i && json_number_value(start) <= tariff->steps[i - 1].start_s)
            fields_fail(root, "tariff", "step %zu does not start after the one before it", i);
        else
            tariff_add(tariff, json_number_value(start), json_number_value(price));
    }
}

/* Returns a table for free(). */
static double *read_watts(struct fields *fields, size_t least, size_t *count)
{
    *count = list_length(fields, "watts", INSTANCE_MAX_GPUS + 1);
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
    require(root, "gpu_types");
    struct fields types = fields_object(root, "gpu_types");
    if (json_object_size(types.object) > INSTANCE_MAX_TYPES)
        fields_fail(&types, NULL, "has more than %d types", INSTANCE_MAX_TYPES);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)types.object, name, value) {
        struct fields type = entry(&types, name);
        read_type(reader, &type, name);
    }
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
    spec->name = mem_string(read_name(item, "node", &reader->nodes, index));
    spec->type = find_type(reader, item, "gpu_type", required_text(item, "gpu_type"));
    format_read(&format_node_spec, item, spec);
    spec->resources = read_amounts(item, "resources", &reader->resources, "resources");
    if (ok(reader) && (size_t)spec->gpus >= instance->types[spec->type].watts_count)
        fields_fail(item, "gpus", "is %d, but the watts of its type stop at %zu GPUs", spec->gpus,
                    instance->types[spec->type].watts_count - 1);
    if (spec->held_gpus > spec->gpus)
        fields_fail(item, "held_gpus", "is %d, but the node has %d", spec->held_gpus, spec->gpus);
    if (ok(reader))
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
        if (!ok(reader))
            return;
        sets.known_count = 0;
        bool *flags = instance_add_node_set(reader->instance, name);
        for (size_t i = 0, count = fields_count(&sets, name); i < count && ok(reader); i++) {
            size_t node = read_reference_at(&sets, name, i, &reader->nodes, "nodes");
            if (ok(reader))
                flags[node] = true;
        }
    }
}

static void read_quota(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = read_name(item, "quota", &reader->quotas, index);
    format_read(&format_quota, item, instance_add_quota(reader->instance, name, SNAPSHOT_ANY_GPUS));
    if (!fields_raw(item, "amount"))
        require(item, "gpus");
    fields_done(item);
}

static void read_resource(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = read_name(item, "resource", &reader->resources, index);
    format_read(&format_resource, item, instance_add_resource(reader->instance, name, 0));
    fields_done(item);
}

static double read_epoch_s(struct fields *fields, const char *key)
{
    return required_number(fields, key, 1e-9, FORMAT_MAX_TIME_S);
}

static void read_speeds(struct instance_reader *reader, struct fields *row, const char *type_name,
                        struct instance_workload *workload)
{
    int type = find_type(reader, row, NULL, type_name);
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
    int type = find_type(reader, item, "gpu_type", required_text(item, "gpu_type"));
    int pods = required_int(item, "pods", 2, INSTANCE_MAX_PODS);
    int gpus = required_int(item, "gpus", 1, INSTANCE_MAX_GPUS);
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
        read_amounts(item, "resources", &reader->resources, "resources"),
        read_amounts(item, "charges", &reader->quotas, "quotas")};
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
    config->type = find_type(reader, item, "gpu_type", required_text(item, "gpu_type"));
    config->run = (struct duration){read_epoch_s(item, "seconds_per_epoch"),
                                    instance_sigma(reader->instance->runtime_error), 0};
    format_read(&format_config, item, config);
    read_penalties(item, config);
    read_topology(item, config);
    size_t count = list_length(item, "pod_sets", INSTANCE_MAX_PODS);
    if (!count)
        fields_fail(item, "pod_sets", "is missing or empty");
    if (!ok(reader))
        return;
    struct snapshot_pod_set *sets = MEM_NEW(struct snapshot_pod_set, count);
    config->pod_sets = sets;
    config->pod_set_count = (int)count;
    for (size_t s = 0; s < count; s++) {
        struct fields set = fields_item(item, "pod_sets", s);
        const char *type = s ? fields_text(&set, "gpu_type", NULL) : NULL;
        sets[s].other_type = type ? find_type(reader, &set, "gpu_type", type) + 1 : 0;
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
        struct fields row = entry(&table, type);
        read_speeds(reader, &row, type, workload);
    }
    for (size_t i = 0, count = list_length(fields, "gangs", FORMAT_MAX_GANGS);
         i < count && ok(reader); i++) {
        struct fields item = fields_item(fields, "gangs", i);
        read_gang(reader, &item, workload);
    }
    for (size_t i = 0, count = list_length(fields, "configs", MAX_CONFIGS); i < count && ok(reader);
         i++) {
        struct fields item = fields_item(fields, "configs", i);
        read_config(reader, &item, workload);
    }
    fields_done(fields);
    if (!workload->config_count)
        fields_fail(fields, "seconds_per_epoch", "is missing or empty");
}

static void read_workloads(struct instance_reader *reader, struct fields *root)
{
    require(root, "workloads");
    struct fields workloads = fields_object(root, "workloads");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)workloads.object, name, value) {
        struct fields workload = entry(&workloads, name);
        read_workload(reader, &workload, name);
    }
}

static void read_job_quotas(struct instance_reader *reader, struct fields *item,
                            struct snapshot_job_spec *spec)
{
    size_t count = list_length(item, "quotas", MAX_JOB_QUOTAS);
    if (!count || !ok(reader))
        return;
    size_t *quotas = MEM_NEW(size_t, count);
    spec->quotas = quotas;
    spec->quota_count = count;
    for (size_t q = 0; q < count; q++) {
        quotas[q] = read_reference_at(item, "quotas", q, &reader->quotas, "quotas");
        for (size_t earlier = 0; earlier < q; earlier++)
            if (quotas[earlier] == quotas[q])
                fields_fail(item, "quotas", "lists \"%.80s\" twice",
                            fields_text_item(item, "quotas", q));
    }
}

static void read_placement(struct instance_reader *reader, struct fields *fields,
                           const struct instance_job *job)
{
    const struct instance_workload *workload = &reader->instance->workloads[job->workload];
    int config = 0;
    bool has_config = fields_int(fields, "config", 0, (int)workload->config_count - 1, &config);
    if (!fields_raw(fields, "nodes")) {
        if (has_config)
            fields_fail(fields, "nodes", "is missing, and config needs it");
        return;
    }
    size_t count = fields_count(fields, "nodes");
    int pods = snapshot_pod_count(&workload->configs[config]);
    if (!has_config && workload->config_count > 1)
        fields_fail(fields, "config", "is missing, and the workload has several");
    if (count != (size_t)pods)
        fields_fail(fields, "nodes", "must name a node for each of %d pods, not %zu", pods, count);
    if (job->spec.submit_s > 0)
        fields_fail(fields, "nodes", "are for time 0, but the job is submitted later");
    int *nodes = MEM_NEW(int, count);
    job->status->config = (size_t)config;
    job->status->nodes = nodes;
    for (size_t pod = 0; pod < count && ok(reader); pod++)
        nodes[pod] = (int)read_reference_at(fields, "nodes", pod, &reader->nodes, "nodes");
}

static void read_job_status(struct instance_reader *reader, struct fields *item,
                            struct instance_job *job)
{
    struct fields fields = fields_object(item, "status");
    job->status = MEM_NEW(struct snapshot_job_status, 1);
    format_read(&format_job_status, &fields, job->status);
    if (job->status->done >= job->actual_factor)
        fields_fail(&fields, "done", "is %g, but the job ends at its actual_factor of %g",
                    job->status->done, job->actual_factor);
    read_placement(reader, &fields, job);
    fields_done(&fields);
}

static void read_declaration(struct fields *item, struct instance_job *job)
{
    const char *user = fields_text(item, "user", "");
    job->user = *user ? mem_string(user) : NULL;
    const char *declared = fields_text(item, "declared", declared_key(DECLARED_ESTIMATE));
    while (job->declared < DECLARED_COUNT && !text_equal(declared, declared_key(job->declared)))
        job->declared++;
    if (job->declared == DECLARED_COUNT)
        fields_fail(item, "declared", "\"%.80s\" is not one of estimate, limit and nothing",
                    declared);
    if (job->declared == DECLARED_LIMIT && job->actual_factor > 1)
        fields_fail(item, "actual_factor", "is %g, but a job that declares a limit ends within it",
                    job->actual_factor);
}

static void read_job(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = read_name(item, "job", &reader->jobs, index);
    size_t workload = read_reference(item, "workload", &reader->workloads, "workloads");
    struct instance_job *job = instance_add_job(reader->instance, name, workload);
    format_read(&format_job, item, job);
    read_declaration(item, job);
    format_read(&format_job_spec, item, &job->spec);
    if (isfinite(job->spec.deadline_s))
        require(item, "weight_per_s");
    bool spot;
    if (fields_bool(item, "spot", &spot))
        job->spot = spot ? SPOT_ALLOWED : SPOT_REFUSED;
    read_job_quotas(reader, item, &job->spec);
    teams_read_job(item, reader->instance, &reader->teams, &job->spec);
    if (fields_raw(item, "status") && ok(reader))
        read_job_status(reader, item, job);
    if (ok(reader))
        history_read_job(item, reader->instance, &reader->nodes, job);
    fields_done(item);
    for (size_t c = 0; ok(reader) && c < reader->instance->workloads[workload].config_count; c++) {
        double run_s = job->epochs * reader->instance->workloads[workload].configs[c].run.median_s;
        if (run_s < FORMAT_MIN_RUN_S || run_s > FORMAT_MAX_TIME_S)
            fields_fail(item, "epochs", "gives a run time of %g s, which is not between %g and %g",
                        run_s, FORMAT_MIN_RUN_S, FORMAT_MAX_TIME_S);
    }
}

static void read_fault(struct instance_reader *reader, struct fields *item, size_t index)
{
    (void)index;
    struct instance_fault *fault =
        MEM_PUSH(reader->instance->faults, reader->instance->fault_count);
    fault->node = (int)read_reference(item, "node", &reader->nodes, "nodes");
    fault->start_s = required_number(item, "start_s", -FORMAT_MAX_TIME_S, FORMAT_MAX_TIME_S);
    fault->end_s = required_number(item, "end_s", fault->start_s, FORMAT_MAX_TIME_S);
    fields_done(item);
}

static void read_list(struct instance_reader *reader, struct fields *root, const char *key,
                      size_t most,
                      void (*read_item)(struct instance_reader *, struct fields *, size_t))
{
    for (size_t i = 0, count = list_length(root, key, most); i < count && ok(reader); i++) {
        struct fields item = fields_item(root, key, i);
        read_item(reader, &item, i);
    }
}

static void read_document(struct instance_reader *reader, const json_t *document)
{
    struct instance *instance = reader->instance;
    struct fields root = fields_root(&reader->source, document);
    if (!text_equal(required_text(&root, "format"), INSTANCE_FORMAT))
        fields_fail(&root, "format", "must be \"" INSTANCE_FORMAT "\"");
    instance->name = mem_string(fields_text(&root, "name", "unnamed"));
    const char *source = fields_text(&root, "source", NULL);
    instance->source = source ? mem_string(source) : NULL;
    const char *start = fields_text(&root, "start_time", NULL);
    if (start && !timefmt_parse_time(start, &instance->start_unix_s))
        fields_fail(&root, "start_time", "must be a time like 2026-01-05T00:00:00Z");
    const char *currency = fields_text(&root, "currency", NULL);
    instance->currency = currency ? mem_string(currency) : NULL;
    history_read_head(&root, instance);
    read_prices(reader, &root);
    instance->pue = required_number(&root, "pue", 0.01, 100);
    fields_number(&root, "restart_s", 0, FORMAT_MAX_TIME_S, &instance->restart_s);
    fields_number(&root, "runtime_error", 0, 1, &instance->runtime_error);
    struct fields settings = fields_object(&root, "settings");
    format_read(&format_settings, &settings, &instance->settings);
    fields_done(&settings);
    read_types(reader, &root);
    read_list(reader, &root, "resources", INSTANCE_MAX_JOBS, read_resource);
    require(&root, "nodes");
    read_list(reader, &root, "nodes", INSTANCE_MAX_NODES, read_node);
    read_node_sets(reader, &root);
    read_list(reader, &root, "quotas", INSTANCE_MAX_JOBS, read_quota);
    teams_read(&root, instance, &reader->teams);
    read_workloads(reader, &root);
    require(&root, "jobs");
    read_list(reader, &root, "jobs", INSTANCE_MAX_JOBS, read_job);
    read_list(reader, &root, "faults", INSTANCE_MAX_JOBS, read_fault);
    fields_done(&root);
}

static json_t *load(const char *name, const char *text, size_t len, struct error *err)
{
    size_t bom = len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t syntax;
    json_t *document = json_loadb(text + bom, len - bom, JSON_REJECT_DUPLICATES, &syntax);
    if (!document)
        error_format(err, "%s:%d: not valid JSON: %s", name, syntax.line, syntax.text);
    return document;
}

/* Takes the reference to the document, which is NULL if it could not be loaded. */
static enum status decode(const char *name, json_t *document, struct instance *out,
                          struct error *err)
{
    *out = (struct instance){0};
    if (!document)
        return STATUS_INVALID;
    struct instance_reader reader = {.source = {.name = name, .err = err}, .instance = out};
    read_document(&reader, document);
    json_decref(document);
    map_clear(&reader.nodes, free);
    map_clear(&reader.quotas, free);
    map_clear(&reader.resources, free);
    map_clear(&reader.workloads, free);
    map_clear(&reader.jobs, free);
    map_clear(&reader.teams, free);
    enum status status = reader.source.status;
    if (status == STATUS_OK && instance_check_fit(out, err) != STATUS_OK)
        status = error_wrap(err, STATUS_INVALID, "%s", name);
    if (status != STATUS_OK)
        instance_clear(out);
    return status;
}

enum status instance_parse(const char *name, const char *text, size_t len, struct instance *out,
                           struct error *err)
{
    return decode(name, load(name, text, len, err), out, err);
}

enum status instance_read(const char *path, struct instance *out, struct error *err)
{
    struct buf text = {0};
    enum status status = file_read(path, INSTANCE_MAX_BYTES, &text, err);
    json_t *document = status == STATUS_OK ? load(path, buf_string(&text), text.len, err) : NULL;
    buf_clear(&text);
    return status == STATUS_OK ? decode(path, document, out, err) : status;
}
