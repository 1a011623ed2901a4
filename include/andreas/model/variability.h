/* How a node's speed and power differ from those of its GPU model. Every estimate is shrunk toward
 * 1 by as much as its evidence is noisy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "andreas/model/acceptance.h"

enum variability_source {
    VARIABILITY_TELEMETRY, /* clock and watts under load, against the model's median */
    VARIABILITY_JOBS,      /* predicted over actual time, actual over predicted watts */
    VARIABILITY_SOURCES,
};

struct variability_mean {
    double log_ratio;
    double count; /* fades with age */
    double updated_s;
};

/* The evidence on one node. Start from {0}. */
struct variability {
    struct variability_mean speed[VARIABILITY_SOURCES];
    struct variability_mean power[VARIABILITY_SOURCES];
    double accepted_s; /* of its last acceptance run; 0 for none */
    double tflops;     /* of its slowest GPU in that run; 0 if it failed */
    double watts;      /* per GPU in that run; 0 if unknown */
};

/* A ratio of 0 means not measured. A job's ratios are against a node of factor 1. Record telemetry
 * at most once for each of its windows. */
void variability_observe(struct variability *node, enum variability_source source,
                         double speed_ratio, double power_ratio, double now_s);
/* A run no newer than the last is ignored. A newer one drops all older evidence, since the node may
 * have been repaired. Returns whether anything changed. */
bool variability_accept(struct variability *node, const struct acceptance *run, double finished_s);

struct variability_node {
    const char *model;
    struct variability evidence;
    /* Results */
    double speed;
    double power;
    bool speed_outlier; /* among at least three nodes of its model */
    bool power_outlier;
};

void variability_judge(struct variability_node *nodes, size_t count, double now_s);

/* Sorts the values. 0 for fewer than three, which cannot tell who is the odd one. */
double variability_median(double *values, size_t count);

/* Terse, since thousands share one ConfigMap. Each source is [speed, count, time, power, count,
 * time], and "acceptance" is [time, tflops, watts]. What is damaged reads as no evidence. */
json_t *variability_to_json(const struct variability *node);
struct variability variability_from_json(const json_t *json);
