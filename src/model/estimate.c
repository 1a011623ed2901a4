#include "andreas/model/estimate.h"

#include <math.h>

static const double sigmas_for_nine_in_ten = 1.645;

struct layout run_config_layout(const struct run_config *config)
{
    int nodes = config->nodes > 0 ? config->nodes : config->pods;
    return (struct layout){nodes, config->pods * config->gpus,
                           config->crosses_switches && nodes > 1};
}

double gpu_speed(struct gpu_speeds speeds, const char *gpu_type)
{
    return speeds.of ? speeds.of(speeds.context, gpu_type) : 0;
}

double uncertainty_to_sigma(double uncertainty)
{
    return log1p(uncertainty) / sigmas_for_nine_in_ten;
}

double uncertainty_from_sigma(double sigma)
{
    return expm1(sigmas_for_nine_in_ten * sigma);
}

struct duration estimate_duration(struct estimate estimate)
{
    return (struct duration){estimate.seconds, uncertainty_to_sigma(estimate.uncertainty), 0};
}

/* The time of a typical training job, as a share of its time on one GPU. The ratio between two
 * values of `nodes` or `crosses_switches` is the penalty for spreading its pods. */
static double default_scaling(const struct run_config *config)
{
    struct layout layout = run_config_layout(config);
    double network = layout.nodes > 1 ? 0.15 + 0.05 * log2(layout.nodes) : 0;
    if (layout.crosses_switches)
        network *= fabric_default.oversubscription;
    return (1 + 0.08 * log2(layout.gpus) + network) / layout.gpus;
}

static struct estimate declared_at(const void *context, const struct run_config *config)
{
    static const double sigma_per_doubling = 0.1;
    const struct declared_time *declared = context;
    double speed = gpu_speed(declared->speeds, config->gpu_type);
    double scale = default_scaling(config) / default_scaling(&declared->config);
    double sigma =
        hypot(uncertainty_to_sigma(declared->uncertainty), sigma_per_doubling * log2(scale));
    return (struct estimate){
        .seconds = declared->seconds * scale / (speed > 0 ? speed : 1),
        .uncertainty = uncertainty_from_sigma(sigma),
    };
}

struct baseline declared_baseline(const struct declared_time *declared)
{
    return (struct baseline){declared_at, declared};
}
