/* The `health` section of the configuration. Plain data: copy it freely. */
#pragma once

#include "andreas/base/fields.h"
#include "andreas/model/health_metrics.h"

struct telemetry_options {
    char url[512]; /* of Prometheus, without a final slash; empty turns telemetry off */
    char token_file[512];
    char ca_file[512];
    char matchers[512]; /* PromQL that selects this cluster's series: cluster="a", */
    double connect_timeout_s;
    double timeout_s;
    double interval_s;
    double stale_s;
    double window_s;  /* over which throttling, clocks and watts are averaged */
    double history_s; /* how long a fault is remembered */
    double max_quarantined_share;
    struct health_rules rules;
};

/* Sets every field, to its default where the section is silent, and calls fields_done(). Relative
 * paths start at config_dir. */
void telemetry_options_read(struct fields *health, const char *config_dir,
                            struct telemetry_options *out);
