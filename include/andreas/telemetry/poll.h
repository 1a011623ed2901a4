/* From Prometheus's answers to a view. */
#pragma once

#include "andreas/telemetry/history.h"
#include "andreas/telemetry/view.h"

/* The instant queries of one poll, each with a value per node. */
enum gauge {
    GAUGE_REPORTING,
    GAUGE_WATCHED,
    GAUGE_THERMAL_SHARE,
    GAUGE_POWER_SHARE,
    GAUGE_BUSY_CLOCK,
    GAUGE_BUSY_WATTS,
    GAUGE_COUNT,
};

/* `cluster` is an object whose keys are the GPU nodes, or NULL for all that Prometheus knows. */
enum status poll_prometheus(struct prometheus *prometheus, struct history *history,
                            const json_t *cluster, double now_s, const struct telemetry_view **out,
                            struct error *err);

const struct telemetry_view *poll_build_view(json_t *const gauges[GAUGE_COUNT],
                                             const struct history *history, const json_t *cluster,
                                             const struct telemetry_options *options, double now_s);
const struct telemetry_view *poll_empty_view(void);
/* For an outage: every node is unknown, except that faults last until they would have lapsed. */
const struct telemetry_view *poll_stale_view(const struct telemetry_view *last, double now_s);
const struct telemetry_view *poll_retain_view(const struct telemetry_view *view);

/* Logs each node whose state or reason differs, and returns whether any verdict does. */
bool poll_report_changes(const struct telemetry_view *before, const struct telemetry_view *after);

struct poll_totals {
    size_t by_state[HEALTH_STATE_COUNT];
    size_t over_cap;
};

struct poll_totals poll_totals(const struct telemetry_view *view);
