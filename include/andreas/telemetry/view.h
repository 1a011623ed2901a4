/* What one poll found out about each node. Immutable, and shared by counting references. */
#pragma once

#include "andreas/model/health.h"

struct telemetry_node {
    struct health_verdict verdict; /* with the cap applied */
    /* Factors from this poll alone, shrunk toward 1. speed includes the verdict's slowdown. */
    double speed;
    double power;
    /* Under load and against the median of its GPU model, for variability_observe(); 0 if the node
     * or too many of its peers were idle. */
    double clock_ratio;
    double watts_ratio;
};

struct telemetry_view;

/* Never NULL: a node with no data is unknown, with factors of 1. */
const struct telemetry_node *telemetry_view_node(const struct telemetry_view *view,
                                                 const char *name);
/* When it was polled; 0 for a view with no fresh data. */
double telemetry_view_time_s(const struct telemetry_view *view);
void telemetry_view_release(const struct telemetry_view *view);
