#include "andreas/base/metrics.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Multiples of histogram.smallest. */
static const double bounds[HISTOGRAM_BUCKETS] = {1,   2.5,  5,    10,    25,    50,     100,
                                                 250, 1000, 2500, 10000, 25000, 100000, 1000000};

void metric_add(struct metric *metric, double amount)
{
    double seen = metric->value;
    while (!atomic_compare_exchange_weak(&metric->value, &seen, seen + amount))
        ;
}

void metric_set(struct metric *metric, double value)
{
    metric->value = value;
}

double metric_get(const struct metric *metric)
{
    return metric->value;
}

void histogram_observe(struct histogram *histogram, double value)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BUCKETS && value > histogram->smallest * bounds[bucket])
        bucket++;
    metric_add(&histogram->counts[bucket], 1);
    metric_add(&histogram->sum, value);
}

void metrics_family(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_label(struct buf *out, const char *label, const char *text)
{
    buf_printf(out, "%s=\"", label);
    while (*text) {
        size_t plain = strcspn(text, "\\\"\n");
        buf_add(out, text, plain);
        text += plain;
        if (*text) {
            buf_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
            text++;
        }
    }
    buf_text(out, "\"");
}

void metrics_sample(struct buf *out, const char *name, double value, ...)
{
    size_t labels = 0;
    buf_text(out, name);
    va_list args;
    va_start(args, value);
    for (const char *label; (label = va_arg(args, const char *)); labels++) {
        buf_text(out, labels ? "," : "{");
        write_label(out, label, va_arg(args, const char *));
    }
    va_end(args);
    buf_text(out, labels ? "} " : " ");
    if (isfinite(value))
        buf_printf(out, "%.15g\n", value);
    else
        buf_text(out, isnan(value) ? "NaN\n" : value > 0 ? "+Inf\n" : "-Inf\n");
}

void metrics_single(struct buf *out, const char *name, const char *type, const char *help,
                    double value)
{
    metrics_family(out, name, type, help);
    metrics_sample(out, name, value, NULL);
}

void metrics_histogram(struct buf *out, const char *name, const struct histogram *histogram,
                       const char *label, const char *text)
{
    char series[128], bound[32];
    double count = 0;
    snprintf(series, sizeof series, "%s_bucket", name);
    for (size_t i = 0; i <= HISTOGRAM_BUCKETS; i++) {
        count += metric_get(&histogram->counts[i]);
        if (i < HISTOGRAM_BUCKETS)
            snprintf(bound, sizeof bound, "%g", histogram->smallest * bounds[i]);
        metrics_sample(out, series, count, "le", i < HISTOGRAM_BUCKETS ? bound : "+Inf", label,
                       text, NULL);
    }
    snprintf(series, sizeof series, "%s_sum", name);
    metrics_sample(out, series, metric_get(&histogram->sum), label, text, NULL);
    snprintf(series, sizeof series, "%s_count", name);
    metrics_sample(out, series, count, label, text, NULL);
}
