/* What every source of run times has in common, and the source of last resort. */
#pragma once

#include "andreas/model/duration.h"
#include "andreas/model/fabric.h"

enum {
    GPU_TYPE_SIZE = 64
};

/* One way to run a job. Type names are compared without regard to letter case. */
struct run_config {
    const char *gpu_type;
    int pods;
    int gpus;  /* per pod */
    int nodes; /* that the pods are on; 0 for one each */
    bool crosses_switches;
};

struct estimate {
    double seconds; /* for one unit of work; 0 if there is nothing to go on */
    /* Nine runs in ten take between seconds / (1 + uncertainty) and seconds * (1 + uncertainty).
     * It can exceed 1. */
    double uncertainty;
    double gpu_watts; /* for each GPU; 0 if unknown */
};

/* The relative speed of each GPU type. `of` returns 0 for a name that it does not know. */
struct gpu_speeds {
    double (*of)(const void *context, const char *gpu_type); /* NULL knows none */
    const void *context;
};

/* What is believed of any configuration before a job has been seen to run. */
struct baseline {
    struct estimate (*at)(const void *context, const struct run_config *config);
    const void *context;
};

/* A run time and nothing else. */
struct declared_time {
    double seconds;           /* on GPUs of speed 1 */
    struct run_config config; /* to which it applies; the type is not read */
    double uncertainty;       /* at that configuration */
    struct gpu_speeds speeds;
};

struct layout run_config_layout(const struct run_config *config);
double gpu_speed(struct gpu_speeds speeds, const char *gpu_type);

/* Between an uncertainty and the standard deviation of the time's logarithm. */
double uncertainty_to_sigma(double uncertainty);
double uncertainty_from_sigma(double sigma);
struct duration estimate_duration(struct estimate estimate);

/* The declared time, scaled as a typical training job's and by the types' speeds. Borrows
 * `declared`. */
struct baseline declared_baseline(const struct declared_time *declared);
