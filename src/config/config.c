#include "andreas/config/config.h"

#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"
#include "andreas/config/fabric.h"
#include "andreas/model/job_annotations.h"
#include "andreas/model/quantity.h"

#define MAX_MONEY 1e12
#define DEFAULT_STARTUP_S 300

static const char *const default_resources[] = {
    "nvidia.com/gpu",   "nvidia.com/gpu.shared", "nvidia.com/mig-*", "amd.com/gpu",
    "amd.com/?px_nps*", "gpu.intel.com/i915",    "gpu.intel.com/xe", NULL};

/* The first label that a node carries names its domain at that level. */
static const char *const default_topology[SPAN_COUNT][6] = {
    [SPAN_CLIQUE] = {"nvidia.com/gpu.clique", "accelerator.topograph.run/domain"},
    [SPAN_SWITCH] = {"cloud.google.com/gce-topology-subblock",
                     "topology.k8s.aws/network-node-layer-4",
                     "topology.k8s.aws/network-node-layer-3", "fabric.topograph.run/tier-0"},
    [SPAN_BLOCK] = {"cloud.google.com/gce-topology-block", "topology.k8s.aws/network-node-layer-2",
                    "fabric.topograph.run/tier-1", "topology.kubernetes.io/zone"},
};

static void read_texts(struct fields *fields, const char *key, const char *const *defaults,
                       struct texts *out)
{
    for (size_t i = 0, count = fields_count(fields, key); i < count; i++)
        *MEM_PUSH(out->items, out->count) = fields_text_item(fields, key, i);
    while (defaults && *defaults && !fields_raw(fields, key))
        *MEM_PUSH(out->items, out->count) = *defaults++;
}

static const char *read_required(struct fields *fields, const char *key)
{
    const char *text = fields_text(fields, key, "");
    if (!*text)
        fields_fail(fields, key, "is required");
    return text;
}

static void read_period(struct fields *fields, const char *key, double shortest_s, double *out)
{
    if (fields_duration(fields, key, out) && *out < shortest_s)
        fields_fail(fields, key, "must be at least %s", timefmt_duration(shortest_s).text);
}

static void read_energy(struct fields *root, const char *dir, struct config *config)
{
    struct fields energy = fields_object(root, "energy");
    config->currency = fields_text(&energy, "currency", "EUR");
    if (strlen(config->currency) > 8)
        fields_fail(&energy, "currency", "must be a short code like EUR");
    config->pue = 1.33;
    fields_number(&energy, "pue", 1, 10, &config->pue);
    config->pue *= config->speedup;
    config->prices = prices_read(&energy, dir);
    config->time_zone = prices_time_zone(config->prices);
    fields_done(&energy);
}

static void read_gpu_type(struct fields *item, struct config *config)
{
    const char *name = read_required(item, "name");
    if (strlen(name) >= GPU_NAME_SIZE || strpbrk(name, " ,;:="))
        fields_fail(item, "name", "must be a short name without spaces or any of , ; : =");
    for (size_t i = 0; i < config->gpu_type_count; i++)
        if (strcasecmp(config->gpu_types[i].type.name, name) == 0)
            fields_fail(item, "name", "%s is listed twice", name);
    struct config_gpu_type *entry = MEM_PUSH(config->gpu_types, config->gpu_type_count);
    entry->type = gpu_type_named(name);
    read_texts(item, "products", NULL, &entry->products);
    fields_number(item, "baseWatts", 0, 1e6, &entry->type.base_watts);
    if (fields_number(item, "gpuWatts", 0, 1e6, &entry->type.gpu_watts))
        entry->type.figures = FIGURES_CONFIGURED;
    fields_number(item, "pricePerGpuHour", 0, MAX_MONEY, &entry->price_per_gpu_s);
    entry->price_per_gpu_s *= config->speedup / SECONDS_PER_HOUR;
    fields_number(item, "speed", 1e-3, 1e3, &entry->type.speed);
    entry->type.memory_configured =
        fields_number(item, "memoryGiB", 0, 1e5, &entry->type.memory_gib);
}

static void read_jobs(struct fields *root, struct config *config)
{
    struct config_jobs *out = &config->jobs;
    *out = (struct config_jobs){.late_cost_per_hour = 1,
                                .delay_cost_per_hour = 0.1,
                                .confidence = 0.95,
                                .restart_s = 60,
                                .min_run_s = 600,
                                .default_run_s = 3600,
                                .runtime_error = 0.13,
                                .start_timeout_s = 120,
                                .stop_timeout_s = 30,
                                .heartbeat_s = 300,
                                .explore_s = 300,
                                .pin_from_nodes = 500,
                                .shared_gpus = true};
    struct fields jobs = fields_object(root, "jobs");
    fields_number(&jobs, "lateCostPerHour", 0, MAX_MONEY, &out->late_cost_per_hour);
    fields_number(&jobs, "delayCostPerHour", 0, MAX_MONEY, &out->delay_cost_per_hour);
    fields_number(&jobs, "confidence", MIN_CONFIDENCE, MAX_CONFIDENCE, &out->confidence);
    fields_duration(&jobs, "restartTime", &out->restart_s);
    fields_duration(&jobs, "minRunTime", &out->min_run_s);
    read_period(&jobs, "defaultRunTime", 1, &out->default_run_s);
    fields_number(&jobs, "runTimeError", 0, 0.9, &out->runtime_error);
    read_period(&jobs, "startTimeout", 1, &out->start_timeout_s);
    fields_duration(&jobs, "stopTimeout", &out->stop_timeout_s);
    read_period(&jobs, "heartbeat", 1, &out->heartbeat_s);
    read_period(&jobs, "exploreTime", 1, &out->explore_s);
    fields_int(&jobs, "pinFromNodes", 0, INT_MAX, &out->pin_from_nodes);
    fields_bool(&jobs, "sharedGpus", &out->shared_gpus);
    fields_done(&jobs);
    /* The time-outs and the heartbeat wait on Kubernetes, which does not speed up. */
    out->restart_s /= config->speedup;
    out->min_run_s /= config->speedup;
    out->default_run_s /= config->speedup;
    out->explore_s /= config->speedup;
}

static void read_planner(struct fields *root, struct config *config)
{
    struct config_planner *out = &config->planner;
    *out = (struct config_planner){
        .min_saving = 0.01, .starvation_s = 4 * 3600, .interval_s = 60, .debounce_s = 0.05};
    struct fields planner = fields_object(root, "planner");
    const char *policy = fields_text(&planner, "policy", "horizon");
    if (!policy_parse(policy, &out->policy))
        fields_fail(&planner, "policy",
                    "\"%.40s\" is not one of horizon, rg, greedy, fifo, edf, priority", policy);
    fields_int(&planner, "maxSteps", 0, 2000000000, &out->max_steps);
    fields_number(&planner, "minSaving", 0, MAX_MONEY, &out->min_saving);
    read_period(&planner, "starvationTime", 1, &out->starvation_s);
    read_period(&planner, "interval", 0.1, &out->interval_s);
    fields_duration(&planner, "debounce", &out->debounce_s);
    fields_duration(&planner, "startDelay", &out->start_delay_s);
    fields_duration(&planner, "stopDelay", &out->stop_delay_s);
    fields_done(&planner);
    out->starvation_s /= config->speedup;
}

static int64_t read_quantity(struct fields *fields, const char *key, int scale)
{
    const json_t *value = fields_raw(fields, key);
    int64_t amount = QUANTITY_MAX;
    if (!value)
        return amount;
    char *text = json_is_string(value) ? mem_string(json_string_value(value)) : json_to_text(value);
    if (!quantity_parse(text, scale, &amount))
        fields_fail(fields, key, "\"%.40s\" is not a quantity like 32 or 240Gi", text);
    free(text);
    return amount;
}

static void add_rent(struct fields *item, struct config *config, const struct config_rent *rent)
{
    for (size_t i = 0; i < config->rent_count; i++)
        if (text_equal(config->rents[i].terms.pool, rent->terms.pool))
            fields_fail(item, "name", "%s is listed twice", rent->terms.pool);
    if (config->rent_count == CONFIG_MAX_RENTED_POOLS)
        fields_fail(item, NULL, "at most %d pools may have a price", CONFIG_MAX_RENTED_POOLS);
    else
        *MEM_PUSH(config->rents, config->rent_count) = *rent;
}

static void read_node_pool(struct fields *item, struct config *config)
{
    const char *name = read_required(item, "name");
    struct config_rent rent = {.node_selector = fields_texts_by_key(item, "nodeSelector"),
                               .scaling_pool = -1};
    if (!rent_terms_read(item, name, config->speedup, &rent.terms))
        fields_fail(item, "pricePerHour", "is required");
    rent.terms.replacement_s = DEFAULT_STARTUP_S / config->speedup;
    add_rent(item, config, &rent);
}

static void read_pool(struct fields *item, struct config *config)
{
    const char *name = read_required(item, "name");
    for (size_t i = 0; i < config->pool_count; i++)
        if (text_equal(config->pools[i].name, name))
            fields_fail(item, "name", "%s is listed twice", name);
    struct config_pool *pool = MEM_PUSH(config->pools, config->pool_count);
    pool->name = name;
    const char *type = read_required(item, "gpuType");
    pool->type = gpu_type_named(type);
    if (!config_override_gpu(config, type, &pool->type) && pool->type.figures == FIGURES_UNKNOWN)
        fields_fail(item, "gpuType", "\"%.40s\" is neither in gpuTypes nor in the catalogue", type);
    pool->resource = fields_text(item, "resource", default_resources[0]);
    fields_bool(item, "dra", &pool->dra);
    if (!fields_int(item, "gpusPerNode", 1, 1024, &pool->gpus))
        fields_fail(item, "gpusPerNode", "is required");
    if (!fields_int(item, "maxNodes", 0, 5000, &pool->max_nodes))
        fields_fail(item, "maxNodes", "is required");
    pool->startup_s = DEFAULT_STARTUP_S;
    read_period(item, "startupTime", 0.001, &pool->startup_s);
    pool->cpu_milli = read_quantity(item, "cpu", 1000);
    pool->memory_bytes = read_quantity(item, "memory", 1);
    pool->node_selector = fields_texts_by_key(item, "nodeSelector");
    pool->taints = fields_raw(item, "taints");
    for (size_t i = 0, count = fields_count(item, "taints"); i < count; i++) {
        struct fields taint = fields_item(item, "taints", i);
        read_required(&taint, "key");
        fields_text(&taint, "value", NULL);
        read_required(&taint, "effect");
        fields_done(&taint);
    }
    struct config_rent rent = {.node_selector = pool->node_selector,
                               .scaling_pool = (int)config->pool_count - 1};
    if (rent_terms_read(item, name, config->speedup, &rent.terms)) {
        rent.terms.replacement_s = pool->startup_s;
        add_rent(item, config, &rent);
    }
}

static void read_namespace(struct fields *item, struct config *config)
{
    struct config_namespace *limits = MEM_PUSH(config->namespaces, config->namespace_count);
    *limits = (struct config_namespace){read_required(item, "name"), -1, INFINITY};
    fields_int(item, "maxGpus", 0, 1000000, &limits->max_gpus);
    fields_number(item, "maxLateCostPerHour", 0, MAX_MONEY, &limits->max_late_cost_per_hour);
}

static void read_fabric(struct fields *item, struct config *config)
{
    struct config_fabric *entry = MEM_PUSH(config->fabrics, config->fabric_count);
    fields_text(item, "name", NULL);
    entry->node_selector = fields_texts_by_key(item, "nodeSelector");
    fabric_read(item, &entry->fabric);
}

static void read_list(struct fields *root, const char *key, struct config *config,
                      void (*read_item)(struct fields *, struct config *))
{
    for (size_t i = 0, count = fields_count(root, key); i < count; i++) {
        struct fields item = fields_item(root, key, i);
        read_item(&item, config);
        fields_done(&item);
    }
}

static void read_topology(struct fields *root, struct config *config)
{
    static const char *const keys[SPAN_COUNT] = {[SPAN_CLIQUE] = "cliqueLabels",
                                                 [SPAN_SWITCH] = "switchLabels",
                                                 [SPAN_BLOCK] = "blockLabels"};
    struct fields topology = fields_object(root, "topology");
    for (int span = SPAN_CLIQUE; span <= SPAN_BLOCK; span++)
        read_texts(&topology, keys[span], default_topology[span], &config->topology_labels[span]);
    fields_done(&topology);
}

static void read_driver(struct fields *item, struct config *config)
{
    const char *name = read_required(item, "name"), *resource = read_required(item, "resource");
    if (config_driver_named(config, name))
        fields_fail(item, "name", "%s is listed twice", name);
    if (*resource && !config_is_gpu_resource(config, resource))
        fields_fail(item, "resource", "\"%.80s\" is not in gpuResources", resource);
    struct config_driver *driver = MEM_PUSH(config->drivers, config->driver_count);
    *driver = (struct config_driver){.name = name, .resource = resource};
    read_texts(item, "deviceClasses", (const char *const[]){name, NULL}, &driver->device_classes);
}

static void read_drivers(struct fields *root, struct config *config)
{
    static const char *const known[][2] = {{"gpu.nvidia.com", "nvidia.com/gpu"},
                                           {"gpu.amd.com", "amd.com/gpu"}};
    read_list(root, "draDrivers", config, read_driver);
    for (size_t i = 0; i < COUNT_OF(known) && !json_at(config->document, "draDrivers"); i++) {
        if (!config_is_gpu_resource(config, known[i][1]))
            continue;
        struct config_driver *driver = MEM_PUSH(config->drivers, config->driver_count);
        *driver = (struct config_driver){.name = known[i][0], .resource = known[i][1]};
        *MEM_PUSH(driver->device_classes.items, driver->device_classes.count) = driver->name;
    }
}

static void read_root(struct fields *root, const char *dir, struct config *config)
{
    struct fields simulation = fields_object(root, "simulation");
    config->speedup = 1;
    fields_number(&simulation, "speedup", 1, 1e5, &config->speedup);
    fields_done(&simulation);

    read_energy(root, dir, config);
    read_list(root, "gpuTypes", config, read_gpu_type);
    read_texts(root, "gpuResources", default_resources, &config->gpu_resources);
    read_drivers(root, config);
    fields_bool(root, "tolerateGpuTaint", &config->tolerate_gpu_taint);
    read_topology(root, config);
    read_list(root, "fabrics", config, read_fabric);
    struct fields health = fields_object(root, "health");
    telemetry_options_read(&health, dir, &config->health);
    read_jobs(root, config);
    read_planner(root, config);
    read_list(root, "scalingPools", config, read_pool);
    read_list(root, "nodePools", config, read_node_pool);
    read_list(root, "namespaces", config, read_namespace);
    config_teams_read(root, config->time_zone, config->speedup, &config->teams);

    struct fields kueue = fields_object(root, "kueue");
    config->defer_to_kueue = true;
    fields_bool(&kueue, "enabled", &config->defer_to_kueue);
    fields_done(&kueue);
    fields_done(root);
}

static enum status parse(const char *path, const char *text, size_t len, struct config **out,
                         struct names *files, struct error *err)
{
    struct config *config = MEM_NEW(struct config, 1);
    config->references = 1;
    json_t *lines = json_object();
    enum status status = yaml_read(path, text, len, &config->document, lines, err);
    if (status == STATUS_OK) {
        struct fields_source source = {.name = path, .lines = lines, .err = err};
        struct fields root = fields_root(&source, config->document);
        char *copy = mem_string(path);
        read_root(&root, dirname(copy), config);
        free(copy);
        status = source.status;
    }
    json_decref(lines);
    for (size_t i = 0; files && config->prices && prices_file(config->prices, i); i++)
        names_add(files, prices_file(config->prices, i));
    if (status == STATUS_OK)
        *out = config;
    else
        config_drop(config);
    return status;
}

enum status config_parse(const char *path, const char *text, size_t len, struct config **out,
                         struct error *err)
{
    return parse(path, text, len, out, NULL, err);
}

enum status config_load(const char *path, struct config **out, struct names *files,
                        struct error *err)
{
    struct buf text = {0};
    enum status status = path ? file_read(path, CONFIG_MAX_BYTES, &text, err) : STATUS_OK;
    if (status == STATUS_OK)
        status = parse(path ? path : "defaults", buf_string(&text), text.len, out, files, err);
    buf_clear(&text);
    return status;
}

bool config_reads_differently(const struct config *a, const struct config *b)
{
    static const char *const keys[] = {
        "gpuTypes",   "gpuResources", "tolerateGpuTaint", "topology",        "kueue",
        "simulation", "nodePools",    "scalingPools",     "jobs.sharedGpus", "draDrivers"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *one = json_at(a->document, keys[i]), *other = json_at(b->document, keys[i]);
        if (one != other && !json_equal(one, other))
            return true;
    }
    return false;
}

struct config *config_keep(struct config *config)
{
    config->references++;
    return config;
}

void config_drop(struct config *config)
{
    if (!config || --config->references > 0)
        return;
    for (size_t i = 0; i < config->gpu_type_count; i++)
        free(config->gpu_types[i].products.items);
    for (int span = 0; span < SPAN_COUNT; span++)
        free(config->topology_labels[span].items);
    for (size_t i = 0; i < config->driver_count; i++)
        free(config->drivers[i].device_classes.items);
    free(config->drivers);
    free(config->gpu_types);
    free(config->gpu_resources.items);
    free(config->fabrics);
    free(config->pools);
    free(config->rents);
    free(config->namespaces);
    config_teams_clear(&config->teams);
    if (config->prices)
        prices_free(config->prices);
    json_decref(config->document);
    free(config);
}

bool config_is_gpu_resource(const struct config *config, const char *resource)
{
    if (!strchr(resource, '/'))
        return false;
    for (size_t i = 0; i < config->gpu_resources.count; i++)
        if (fnmatch(config->gpu_resources.items[i], resource, 0) == 0)
            return true;
    return false;
}

const struct config_driver *config_driver_named(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->driver_count; i++)
        if (text_equal(config->drivers[i].name, name))
            return &config->drivers[i];
    return NULL;
}

const struct config_driver *config_driver_of_class(const struct config *config,
                                                   const char *device_class)
{
    for (const struct config_driver *driver = config->drivers;
         driver < config->drivers + config->driver_count; driver++)
        for (size_t i = 0; i < driver->device_classes.count; i++)
            if (fnmatch(driver->device_classes.items[i], device_class, 0) == 0)
                return driver;
    return NULL;
}

bool config_override_gpu(const struct config *config, const char *label, struct gpu_type *type)
{
    const struct gpu_type *found = NULL;
    for (size_t i = 0; i < config->gpu_type_count; i++) {
        const struct config_gpu_type *entry = &config->gpu_types[i];
        for (size_t j = 0; j < entry->products.count; j++)
            if (strcasecmp(entry->products.items[j], label) == 0) {
                *type = entry->type;
                return true;
            }
        if (strcasecmp(entry->type.name, label) == 0 ||
            (!found && strcasecmp(entry->type.name, type->name) == 0))
            found = &entry->type;
    }
    if (found)
        *type = *found;
    return found;
}

double config_gpu_price_per_s(const struct config *config, const struct gpu_type *type)
{
    double price = 0;
    for (const struct config_gpu_type *entry = config->gpu_types;
         entry < config->gpu_types + config->gpu_type_count; entry++) {
        if (strcasecmp(entry->type.name, type->name) == 0)
            return entry->price_per_gpu_s;
        if (gpu_type_is_called(type, entry->type.name))
            price = entry->price_per_gpu_s;
    }
    return price;
}

struct config_namespace config_limits(const struct config *config, const char *namespace)
{
    for (size_t i = 0; i < config->namespace_count; i++)
        if (fnmatch(config->namespaces[i].pattern, namespace, 0) == 0)
            return config->namespaces[i];
    return (struct config_namespace){"*", -1, INFINITY};
}
