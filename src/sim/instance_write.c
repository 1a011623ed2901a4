/* One node, workload or job to a line, so that the file can be read and edited. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include <glib.h>

#include "andreas/base/json.h"
#include "andreas/base/timefmt.h"
#include "format.h"
#include "history_format.h"
#include "parts.h"
#include "teams_format.h"

struct instance_writer {
    const struct instance *instance;
    struct buf *out;
    GHashTable *set_names; /* by the address of a node set's flags */
    size_t lines;          /* so far in the open list or mapping */
};

/* The fewest digits, from DBL_DIG on, with which every number in the value reads back the same. */
static int digits_for(json_t *value)
{
    int digits = DBL_DIG;
    for (char text[32]; json_is_real(value) && digits < DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, json_real_value(value));
        if (strtod(text, NULL) == json_real_value(value))
            break;
    }
    const char *key;
    size_t index;
    json_t *part;
    json_object_foreach (value, key, part)
        digits = (int)fmax(digits, digits_for(part));
    json_array_foreach (value, index, part)
        digits = (int)fmax(digits, digits_for(part));
    return digits;
}

static int append(const char *text, size_t len, void *out)
{
    buf_add(out, text, len);
    return 0;
}

/* These take the reference to the value. */

static void dump(struct buf *out, const char *key, json_t *value)
{
    if (key) {
        json_t *name = json_mended_string(key);
        json_dump_callback(name, append, out, JSON_ENCODE_ANY);
        json_decref(name);
        buf_text(out, ": ");
    }
    json_dump_callback(value, append, out,
                       (size_t)(JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits_for(value))));
    json_decref(value);
}

static void write_key(const struct instance_writer *writer, const char *key, json_t *value)
{
    buf_text(writer->out, ",\n ");
    dump(writer->out, key, value);
}

/* key is NULL in a list. */
static void write_line(struct instance_writer *writer, const char *key, json_t *value)
{
    buf_text(writer->out, writer->lines++ ? ",\n  " : "\n  ");
    dump(writer->out, key, value);
}

static void put_unless_empty(json_t *object, const char *key, json_t *value)
{
    if (json_object_size(value) || json_array_size(value))
        json_object_set(object, key, value);
    json_decref(value);
}

static void write_section(struct instance_writer *writer, const char *key, const char brackets[2],
                          size_t count, void (*write_item)(struct instance_writer *, size_t))
{
    buf_printf(writer->out, ",\n \"%s\": %c", key, brackets[0]);
    writer->lines = 0;
    for (size_t i = 0; i < count; i++)
        write_item(writer, i);
    buf_add(writer->out, &brackets[1], 1);
}

static json_t *numbers_json(const double *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, format_number(numbers[i]));
    return array;
}

static json_t *type_name_json(const struct instance *instance, int type)
{
    return json_mended_string(instance->types[type].name);
}

static json_t *node_name_json(const struct instance *instance, size_t node)
{
    return json_mended_string(instance->nodes[node].spec.name);
}

/* `of_quotas` says which list they count. */
static json_t *amounts_json(const struct instance *instance, struct amounts amounts, bool of_quotas)
{
    json_t *object = json_object();
    for (size_t i = 0; i < amounts.count; i++) {
        size_t of = amounts.items[i].of;
        json_object_set_new(object,
                            of_quotas ? instance->quotas[of].name : instance->resources[of].name,
                            json_integer(amounts.items[i].value));
    }
    return object;
}

static void write_prices(const struct instance_writer *writer)
{
    const struct tariff *tariff = &writer->instance->tariff;
    if (tariff->count == 1) {
        write_key(writer, "price_per_kwh", format_number(tariff->steps[0].price_per_kwh));
        return;
    }
    json_t *steps = json_array();
    for (const struct tariff_step *step = tariff->steps; step < tariff->steps + tariff->count;
         step++)
        json_array_append_new(steps,
                              numbers_json((double[]){step->start_s, step->price_per_kwh}, 2));
    write_key(writer, "tariff", steps);
}

static void write_type(struct instance_writer *writer, size_t index)
{
    const struct instance_type *type = &writer->instance->types[index];
    write_line(writer, type->name,
               json_pack("{s:o}", "watts", numbers_json(type->watts, type->watts_count)));
}

static bool draws_as_its_type(const struct instance *instance, const struct snapshot_node *node)
{
    const struct power_curve *own = &node->spec.power;
    struct power_curve nominal = instance_nominal_power(instance, node);
    bool same = own->table_len == nominal.table_len && own->base_watts == 0 && own->gpu_watts == 0;
    for (size_t k = 0; same && k < own->table_len; k++)
        same = own->table[k] == nominal.table[k] * node->spec.power_factor;
    return same;
}

static void write_node(struct instance_writer *writer, size_t index)
{
    const struct instance *instance = writer->instance;
    const struct snapshot_node *node = &instance->nodes[index];
    const struct power_curve *power = &node->spec.power;
    json_t *item = json_pack("{s:o,s:o}", "name", node_name_json(instance, index), "gpu_type",
                             type_name_json(instance, node->spec.type));
    struct snapshot_node_spec usual = usual_node_spec();
    format_write(&format_node_spec, &node->spec, &usual, item);
    put_unless_empty(item, "resources", amounts_json(instance, node->spec.resources, false));
    if (!draws_as_its_type(instance, node))
        put_unless_empty(item, "watts", numbers_json(power->table, power->table_len));
    if (power->table_len <= (size_t)node->spec.gpus)
        json_object_set_new(item, "gpu_watts", format_number(power->gpu_watts));
    json_t *status = json_object();
    format_write(&format_node_status, &node->status, NULL, status);
    put_unless_empty(item, "status", status);
    write_line(writer, NULL, item);
}

static void write_node_sets(struct instance_writer *writer, size_t index)
{
    (void)index;
    const struct instance *instance = writer->instance;
    MAP_FOREACH (entry, &instance->node_sets) {
        bool *flags = map_value(entry);
        json_t *names = json_array();
        for (size_t n = 0; n < instance->node_count; n++)
            if (flags[n])
                json_array_append_new(names, node_name_json(instance, n));
        write_line(writer, map_key(entry), names);
        g_hash_table_insert(writer->set_names, flags, (void *)map_key(entry));
    }
}

static void write_quota(struct instance_writer *writer, size_t index)
{
    const struct snapshot_quota *quota = &writer->instance->quotas[index];
    json_t *item = json_pack("{s:o}", "name", json_mended_string(quota->name));
    bool any_gpus = quota->gpus == SNAPSHOT_ANY_GPUS; /* then the amount is written, even if 0 */
    format_write(&format_quota, quota,
                 &(struct snapshot_quota){.gpus = SNAPSHOT_ANY_GPUS, .amount = any_gpus ? -1 : 0},
                 item);
    write_line(writer, NULL, item);
}

static void write_resource(struct instance_writer *writer, size_t index)
{
    const struct snapshot_resource *resource = &writer->instance->resources[index];
    json_t *item = json_pack("{s:o}", "name", json_mended_string(resource->name));
    format_write(&format_resource, resource, NULL, item);
    write_line(writer, NULL, item);
}

static void write_team(struct instance_writer *writer, size_t index)
{
    const struct snapshot_team *team = &writer->instance->teams[index];
    write_line(writer, team->name, teams_team_json(writer->instance, team));
}

static void write_reservation(struct instance_writer *writer, size_t index)
{
    const struct snapshot_reservation *reservation = &writer->instance->reservations[index];
    write_line(writer, NULL,
               teams_reservation_json(writer->instance, reservation,
                                      g_hash_table_lookup(writer->set_names, reservation->nodes)));
}

static json_t *pod_set_json(const struct instance_writer *writer,
                            const struct snapshot_pod_set *set)
{
    json_t *item = json_object();
    format_write(&format_pod_set, set, NULL, item);
    if (set->other_type)
        json_object_set_new(item, "gpu_type",
                            type_name_json(writer->instance, set->other_type - 1));
    if (set->allowed_nodes)
        json_object_set_new(
            item, "allowed_nodes",
            json_mended_string(g_hash_table_lookup(writer->set_names, set->allowed_nodes)));
    if (set->extras) {
        put_unless_empty(item, "resources",
                         amounts_json(writer->instance, set->extras->resources, false));
        put_unless_empty(item, "charges",
                         amounts_json(writer->instance, set->extras->charges, true));
    }
    return item;
}

static json_t *penalties_json(const struct snapshot_config *config)
{
    json_t *penalties = json_object();
    bool any = false;
    for (enum span span = SPAN_NODE; span < SPAN_COUNT; span++)
        any |= config->span_penalty[span] != 0;
    for (enum span span = config->span_penalty[SPAN_NODE] != 0 ? SPAN_NODE : SPAN_CLIQUE;
         span < SPAN_COUNT && (any || snapshot_pod_count(config) > 1); span++)
        json_object_set_new(penalties, span_name(span), format_number(config->span_penalty[span]));
    return penalties;
}

/* As an item of `configs`. */
static json_t *config_json(const struct instance_writer *writer,
                           const struct snapshot_config *config)
{
    json_t *sets = json_array();
    for (int s = 0; s < config->pod_set_count; s++)
        json_array_append_new(sets, pod_set_json(writer, &config->pod_sets[s]));
    json_t *item =
        json_pack("{s:o,s:o,s:o}", "gpu_type", type_name_json(writer->instance, config->type),
                  "pod_sets", sets, "seconds_per_epoch", format_number(config->run.median_s));
    struct snapshot_config usual = {.run.sigma = instance_sigma(writer->instance->runtime_error)};
    format_write(&format_config, config, &usual, item);
    put_unless_empty(item, "span_penalty", penalties_json(config));
    if (config->within)
        json_object_set_new(item, "topology", json_string(span_name((enum span)config->within)));
    return item;
}

/* Whether an item of `configs` says no more than a cell of `seconds_per_epoch` or a gang can. */
static bool is_plain(const struct snapshot_config *config, const json_t *item)
{
    const json_t *set = json_array_get(json_object_get(item, "pod_sets"), 0);
    return config->pod_set_count == 1 && json_object_size(set) == 2 &&
           json_object_size(item) == (config->pod_sets->count > 1 ? 4 : 3);
}

/* Fails if that would change the order of the configurations. */
static bool put_cell(json_t *table, const struct snapshot_config *config, const json_t *item,
                     bool follows_its_type)
{
    const char *type = json_text_of(item, "gpu_type");
    char gpus[16];
    snprintf(gpus, sizeof gpus, "%d", config->pod_sets->requests.gpus);
    json_t *row = json_object_get(table, type);
    if (row && (!follows_its_type || json_object_get(row, gpus)))
        return false;
    if (!row)
        json_object_set_new(table, type, row = json_object());
    json_object_set(row, gpus, json_object_get(item, "seconds_per_epoch"));
    return true;
}

static json_t *gang_json(const struct snapshot_config *config, const json_t *item)
{
    return json_pack("{s:O,s:i,s:i,s:O,s:O}", "gpu_type", json_object_get(item, "gpu_type"), "pods",
                     config->pod_sets->count, "gpus", config->pod_sets->requests.gpus,
                     "seconds_per_epoch", json_object_get(item, "seconds_per_epoch"),
                     "span_penalty", json_object_get(item, "span_penalty"));
}

/* Each configuration takes the shortest of the three forms that keeps it in its place. */
static void write_workload(struct instance_writer *writer, size_t index)
{
    const struct instance_workload *workload = &writer->instance->workloads[index];
    json_t *table = json_object(), *gangs = json_array(), *configs = json_array();
    for (size_t c = 0; c < workload->config_count; c++) {
        const struct snapshot_config *config = &workload->configs[c];
        json_t *item = config_json(writer, config);
        bool plain = !json_array_size(configs) && is_plain(config, item);
        if (plain && config->pod_sets->count > 1 && json_array_size(gangs) < FORMAT_MAX_GANGS)
            json_array_append_new(gangs, gang_json(config, item));
        else if (!plain || json_array_size(gangs) ||
                 !put_cell(table, config, item, c && config[-1].type == config->type))
            json_array_append(configs, item);
        json_decref(item);
    }
    json_t *item = json_pack("{s:o}", "seconds_per_epoch", table);
    put_unless_empty(item, "gangs", gangs);
    put_unless_empty(item, "configs", configs);
    write_line(writer, workload->name, item);
}

static json_t *job_status_json(const struct instance *instance, const struct instance_job *job)
{
    const struct snapshot_job_status *status = instance_job_status(job);
    json_t *item = json_object();
    format_write(&format_job_status, status, NULL, item);
    if (!status->nodes)
        return item;
    const struct instance_workload *workload = &instance->workloads[job->workload];
    json_t *nodes = json_array();
    for (int pod = 0, pods = snapshot_pod_count(&workload->configs[status->config]); pod < pods;
         pod++)
        json_array_append_new(nodes, node_name_json(instance, (size_t)status->nodes[pod]));
    json_object_set_new(item, "config", json_integer((json_int_t)status->config));
    json_object_set_new(item, "nodes", nodes);
    return item;
}

static void write_job(struct instance_writer *writer, size_t index)
{
    const struct instance *instance = writer->instance;
    const struct instance_job *job = &instance->jobs[index];
    struct instance_job usual = usual_job(instance);
    json_t *item = json_pack("{s:o,s:o}", "name", json_mended_string(job->spec.name), "workload",
                             json_mended_string(instance->workloads[job->workload].name));
    format_write(&format_job, job, &usual, item);
    if (job->declared != DECLARED_ESTIMATE)
        json_object_set_new(item, "declared", json_string(declared_key(job->declared)));
    if (job->user)
        json_object_set_new(item, "user", json_mended_string(job->user));
    format_write(&format_job_spec, &job->spec, &usual.spec, item);
    if (job->spot)
        json_object_set_new(item, "spot", json_boolean(job->spot == SPOT_ALLOWED));
    teams_write_job(instance, &job->spec, item);
    json_t *quotas = json_array();
    for (size_t q = 0; q < job->spec.quota_count; q++)
        json_array_append_new(quotas,
                              json_mended_string(instance->quotas[job->spec.quotas[q]].name));
    put_unless_empty(item, "quotas", quotas);
    if (job->status)
        put_unless_empty(item, "status", job_status_json(instance, job));
    if (instance->history)
        json_object_set_new(item, "recorded", history_job_json(instance, job));
    write_line(writer, NULL, item);
}

static void write_fault(struct instance_writer *writer, size_t index)
{
    const struct instance_fault *fault = &writer->instance->faults[index];
    write_line(writer, NULL,
               json_pack("{s:o,s:o,s:o}", "node",
                         node_name_json(writer->instance, (size_t)fault->node), "start_s",
                         format_number(fault->start_s), "end_s", format_number(fault->end_s)));
}

static void write_head(const struct instance_writer *writer)
{
    const struct instance *instance = writer->instance;
    dump(writer->out, "format", json_string(INSTANCE_FORMAT));
    write_key(writer, "name", json_mended_string(instance->name ? instance->name : "unnamed"));
    if (instance->source)
        write_key(writer, "source", json_mended_string(instance->source));
    if (instance->start_unix_s != 0)
        write_key(writer, "start_time", json_string(timefmt_utc(instance->start_unix_s).text));
    if (instance->history)
        write_key(writer, "history", history_head_json(instance->history));
    if (instance->currency)
        write_key(writer, "currency", json_mended_string(instance->currency));
    write_prices(writer);
    write_key(writer, "pue", format_number(instance->pue));
    write_key(writer, "restart_s", format_number(instance->restart_s));
    write_key(writer, "runtime_error", format_number(instance->runtime_error));
    json_t *settings = json_object();
    format_write(&format_settings, &instance->settings, NULL, settings);
    if (json_object_size(settings))
        write_key(writer, "settings", json_incref(settings));
    json_decref(settings);
    json_t *fairness = teams_fairness_json(instance);
    if (fairness)
        write_key(writer, "fairness", fairness);
}

void instance_write(const struct instance *instance, struct buf *out)
{
    struct instance_writer writer = {instance, out, .set_names = g_hash_table_new(NULL, NULL)};
    buf_text(out, "{");
    write_head(&writer);
    write_section(&writer, "gpu_types", "{}", instance->type_count, write_type);
    if (instance->resource_count)
        write_section(&writer, "resources", "[]", instance->resource_count, write_resource);
    write_section(&writer, "nodes", "[]", instance->node_count, write_node);
    if (map_count(&instance->node_sets))
        write_section(&writer, "node_sets", "{}", 1, write_node_sets);
    if (instance->quota_count)
        write_section(&writer, "quotas", "[]", instance->quota_count, write_quota);
    if (instance->team_count)
        write_section(&writer, "teams", "{}", instance->team_count, write_team);
    if (instance->reservation_count)
        write_section(&writer, "reservations", "[]", instance->reservation_count,
                      write_reservation);
    write_section(&writer, "workloads", "{}", instance->workload_count, write_workload);
    write_section(&writer, "jobs", "[]", instance->job_count, write_job);
    if (instance->fault_count)
        write_section(&writer, "faults", "[]", instance->fault_count, write_fault);
    buf_text(out, "}\n");
    g_hash_table_unref(writer.set_names);
}
