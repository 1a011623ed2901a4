/* The service's configuration: immutable once read, and shared by counting references. */
#pragma once

#include <stdatomic.h>

#include "andreas/base/names.h"
#include "andreas/config/rent.h"
#include "andreas/config/teams.h"
#include "andreas/model/fabric.h"
#include "andreas/model/gpu.h"
#include "andreas/planner/plan.h"
#include "andreas/prices/prices.h"
#include "andreas/telemetry/options.h"

enum {
    CONFIG_MAX_BYTES = 1 << 20
};

struct texts {
    const char **items;
    size_t count;
};

struct config_gpu_type {
    struct gpu_type type;
    struct texts products;
    double price_per_gpu_s; /* what an owned one is charged at */
};

/* A DRA driver whose devices are GPUs. */
struct config_driver {
    const char *name;
    const char *resource;        /* as which they are counted */
    struct texts device_classes; /* patterns; a claim on one of these asks for its GPUs */
};

/* Nodes that an autoscaler can add. */
struct config_pool {
    const char *name;
    struct gpu_type type;
    const char *resource;
    bool dra; /* its GPUs are in ResourceSlices, and not allocatable */
    int gpus; /* of each node */
    int max_nodes;
    double startup_s;
    int64_t cpu_milli;
    int64_t memory_bytes;
    const json_t *node_selector;
    const json_t *taints;
};

struct config_fabric {
    const json_t *node_selector;
    struct fabric fabric;
};

struct config_namespace {
    const char *pattern;
    int max_gpus;                  /* or -1 */
    double max_late_cost_per_hour; /* or INFINITY */
};

struct config_jobs {
    double late_cost_per_hour;
    double delay_cost_per_hour;
    double confidence;
    double restart_s;
    double min_run_s;
    double default_run_s;
    double runtime_error;
    double start_timeout_s;
    double stop_timeout_s; /* past a pod's grace period */
    double heartbeat_s;
    double explore_s;
    int pin_from_nodes; /* 0 for never */
    bool shared_gpus;
};

struct config_planner {
    enum policy policy;
    int max_steps;
    double min_saving;
    double starvation_s;
    double interval_s;
    double debounce_s;
    double start_delay_s;
    double stop_delay_s;
};

/* Texts and JSON values point into `document`. */
struct config {
    atomic_int references;
    json_t *document;

    const char *currency;
    double pue; /* times the speed-up, so that short runs use the energy of full ones */
    struct prices *prices;
    const struct time_zone *time_zone; /* that of the prices; messages use it too */
    double speedup;

    struct config_gpu_type *gpu_types;
    size_t gpu_type_count;
    struct texts gpu_resources; /* patterns */
    bool tolerate_gpu_taint;
    struct texts topology_labels[SPAN_COUNT];
    struct config_fabric *fabrics;
    size_t fabric_count;
    struct telemetry_options health;

    struct config_driver *drivers;
    size_t driver_count;

    struct config_jobs jobs;
    struct config_planner planner;
    bool defer_to_kueue;
    struct config_pool *pools;
    size_t pool_count;
    struct config_rent *rents; /* the scaling pools that have a price, then `nodePools` */
    size_t rent_count;
    struct config_namespace *namespaces;
    size_t namespace_count;
    struct config_teams teams;
};

/* With NULL for path, the defaults. Errors read "FILE:LINE: key: cause". `files`, unless it is
 * NULL, receives the price files that it read or tried to read. */
enum status config_load(const char *path, struct config **out, struct names *files,
                        struct error *err);
enum status config_parse(const char *path, const char *text, size_t len, struct config **out,
                         struct error *err);

/* Whether nodes, pods or Jobs that were decoded under one must be decoded again under the other. */
bool config_reads_differently(const struct config *a, const struct config *b);

struct config *config_keep(struct config *config);
void config_drop(struct config *config);

bool config_is_gpu_resource(const struct config *config, const char *resource);
/* Both give NULL if there is none. */
const struct config_driver *config_driver_named(const struct config *config, const char *name);
const struct config_driver *config_driver_of_class(const struct config *config,
                                                   const char *device_class);

/* Replaces *type if the configuration has one of its name, or one that lists this label. */
bool config_override_gpu(const struct config *config, const char *label, struct gpu_type *type);

/* The `pricePerGpuHour` of the type, or else of its family, for a second. */
double config_gpu_price_per_s(const struct config *config, const struct gpu_type *type);

/* The first entry that matches, or one without limits. */
struct config_namespace config_limits(const struct config *config, const char *namespace);
