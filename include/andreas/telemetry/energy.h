/* The energy that a Job's GPUs used, by DCGM's counters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct energy_request {
    const char *namespace;
    /* Exact, so better than `job`, which also matches the pods of a Job named JOB-1 if `indexed`.
     */
    const char *const *pods;
    size_t pod_count;
    const char *job;      /* used if there are no pods */
    const char *suffixes; /* a regular expression for the rest of its pods' names; NULL for a Job */
    bool indexed;
    double from_s;
    double to_s;
    double gpu_seconds; /* for which its pods held GPUs in that time */
};

enum energy_state {
    ENERGY_UNKNOWN,
    ENERGY_PENDING,
    ENERGY_MEASURED,
};

struct energy_reading {
    enum energy_state state;
    /* Of the GPU boards, their idle draw included; without the rest of the node and without PUE.
     * Time that no sample covers is counted at the mean draw. */
    double joules;
    double coverage; /* the share of gpu_seconds that samples cover; below 0.8 it is unknown */
};
