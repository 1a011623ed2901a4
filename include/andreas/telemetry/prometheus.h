/* A client of Prometheus's query API, for one thread. */
#pragma once

#include <stdatomic.h>

#include "andreas/telemetry/options.h"

/* dcgm-exporter renamed Hostname, and Prometheus renames a label that clashes with a target's. */
#define HOST_LABELS "exported_Hostname,exported_hostname,Hostname,hostname"

struct prometheus {
    const struct telemetry_options *options;
    const atomic_bool *interrupted; /* cuts a query short */
    void *curl;                     /* start from NULL */
};

/* An instant query at end_s if step_s is 0. */
struct query_range {
    double start_s;
    double end_s;
    double step_s;
};

/* Every "{}" in the query is narrowed to the configured labels, and so is every "{,". *series is a
 * new reference to the array of results, or NULL after an error. */
enum status prometheus_query(struct prometheus *prometheus, const char *query,
                             struct query_range range, json_t **series, struct error *err);
void prometheus_clear(struct prometheus *prometheus);

enum status prometheus_parse(long http_status, const char *body, size_t len, json_t **series,
                             struct error *err);

/* NULL if the series names no node. */
const char *prometheus_host(const json_t *series);
/* "" if absent. */
const char *prometheus_label(const json_t *series, const char *name);

struct query_point {
    double time_s;
    double value;
};

/* An instant result has one point. False for a point that is not a finite number. */
size_t prometheus_point_count(const json_t *series);
bool prometheus_point(const json_t *series, size_t index, struct query_point *out);
