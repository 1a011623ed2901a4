/* Counters, histograms and the Prometheus text format. There is no registry: each module owns its
 * figures and has a function that writes them. */
#pragma once

#include <stdatomic.h>

#include "andreas/base/buf.h"

/* Start from {0}. Safe from any thread. */
struct metric {
    _Atomic double value;
};

void metric_add(struct metric *metric, double amount);
void metric_set(struct metric *metric, double value);
double metric_get(const struct metric *metric);

enum {
    HISTOGRAM_BUCKETS = 14
};

/* The buckets run from `smallest` to a million times that. Start from {.smallest = ...}. */
struct histogram {
    double smallest;
    struct metric counts[HISTOGRAM_BUCKETS + 1];
    struct metric sum;
};

void histogram_observe(struct histogram *histogram, double value);

/* type is "counter", "gauge" or "histogram". */
void metrics_family(struct buf *out, const char *name, const char *type, const char *help);
/* Pairs of label and text follow the value, then NULL. */
void metrics_sample(struct buf *out, const char *name, double value, ...) __attribute__((sentinel));
/* A family of one sample with no labels. */
void metrics_single(struct buf *out, const char *name, const char *type, const char *help,
                    double value);
/* label may be NULL. */
void metrics_histogram(struct buf *out, const char *name, const struct histogram *histogram,
                       const char *label, const char *text);
