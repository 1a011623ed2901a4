/* The logarithm of observed over baseline time is taken for a Gaussian process. Part of it is
 * common to all configurations, part to one GPU type, and part to similar layouts. A baseline that
 * proves to be far off loses its say: the errors seen widen the doubt that it claimed. */
#include "andreas/model/learned.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "least_squares.h"

static const double max_weight = 4; /* so that a change in the job shows within a few runs */
static const double run_sigma = 0.04;
static const double type_sigma = 0.15; /* of a correction carried over from another GPU type */
static const double baseline_watts_weight = 0.25;
static const double trial_weight = 0.5;
static const double known_well_uncertainty = 0.15;

struct learned_packed learned_pack(const struct learned *learned)
{
    return (struct learned_packed){
        mem_copy(learned->runs, learned->run_count, sizeof *learned->runs), learned->run_count,
        learned->observations};
}

struct learned learned_unpack(const struct learned_packed *packed)
{
    if (!packed)
        return (struct learned){0};
    struct learned learned = {.run_count = packed->run_count, .observations = packed->observations};
    memcpy(learned.runs, packed->runs, packed->run_count * sizeof *packed->runs);
    return learned;
}

bool learned_claim(struct learned *learned, const char *id)
{
    for (size_t i = 0; i < learned->id_count; i++)
        if (strncmp(learned->ids[i], id, LEARNED_ID_SIZE - 1) == 0)
            return false;
    if (learned->id_count == LEARNED_MAX_IDS)
        memmove(learned->ids, learned->ids + 1, --learned->id_count * sizeof learned->ids[0]);
    TEXT_SET(learned->ids[learned->id_count], id);
    learned->id_count++;
    return true;
}

static bool same_type(const char *a, const char *b)
{
    return strncasecmp(a, b, GPU_TYPE_SIZE - 1) == 0;
}

/* 0 for equal layouts, and about 1 for each doubling. */
static double distance(struct layout a, struct layout b)
{
    return fabs(log2((double)a.gpus / b.gpus)) + fabs(log2((double)a.nodes / b.nodes)) +
           ((a.nodes > 1) != (b.nodes > 1)) + (a.crosses_switches != b.crosses_switches);
}

/* The configuration's entry, moved to the end of the list or added there. */
static struct learned_run *touch(struct learned *learned, const struct run_config *config)
{
    struct learned_run run = {.layout = run_config_layout(config)};
    TEXT_SET(run.gpu_type, config->gpu_type);
    size_t i = 0;
    while (i < learned->run_count && !(same_type(learned->runs[i].gpu_type, run.gpu_type) &&
                                       distance(learned->runs[i].layout, run.layout) == 0))
        i++;
    if (i < learned->run_count)
        run = learned->runs[i];
    else if (i == LEARNED_MAX_RUNS)
        i = 0;
    else
        learned->run_count++;
    size_t last = learned->run_count - 1;
    memmove(learned->runs + i, learned->runs + i + 1, (last - i) * sizeof run);
    learned->runs[last] = run;
    return &learned->runs[last];
}

static bool is_positive(double value)
{
    return value > 0 && isfinite(value);
}

bool learned_observe(struct learned *learned, const struct observation *observation)
{
    const struct run_config *config = &observation->config;
    if (!is_positive(observation->seconds) || !is_positive(observation->weight) ||
        config->pods < 1 || config->gpus < 1 || config->nodes > config->pods * config->gpus)
        return false;
    struct learned_run *run = touch(learned, config);
    double weight = fmin(observation->weight, max_weight), share = weight / (run->weight + weight);
    double surprise = run->weight > 0 ? log(observation->seconds / run->seconds) : 0;
    run->seconds = observation->seconds * exp(-(1 - share) * surprise);
    run->spread = sqrt((1 - share) * (pow(run->spread, 2) + share * pow(surprise, 2)));
    run->weight = fmin(run->weight + weight, max_weight);
    if (is_positive(observation->gpu_watts)) {
        run->gpu_watts +=
            (observation->gpu_watts - run->gpu_watts) * weight / (run->watts_weight + weight);
        run->watts_weight = fmin(run->watts_weight + weight, max_weight);
    }
    learned->observations += learned->observations < INT_MAX;
    return true;
}

struct point {
    const char *gpu_type;
    struct layout layout;
    struct estimate baseline;
    double sigma; /* the baseline's */
    double noise; /* variance of what was observed here */
};

struct process {
    struct point points[FIT_MAX_PARAMETERS];
    size_t count;
    double errors[FIT_MAX_PARAMETERS];      /* whitened, once the process is factored */
    double common_variance, local_variance; /* shown by the errors */
    double run_variance;
    struct triangle factor;
};

static struct point point_at(struct baseline baseline, const struct run_config *config)
{
    struct estimate estimate = baseline.at(baseline.context, config);
    return (struct point){config->gpu_type, run_config_layout(config), estimate,
                          uncertainty_to_sigma(estimate.uncertainty), 0};
}

static double covariance(const struct process *process, const struct point *a,
                         const struct point *b)
{
    double type = same_type(a->gpu_type, b->gpu_type);
    double near = exp(-distance(a->layout, b->layout) / 2);
    double shared = pow(fmin(a->sigma, b->sigma), 2);
    return process->common_variance + shared * (0.6 + 0.15 * type) +
           type * fmin(process->common_variance + shared, pow(type_sigma, 2)) +
           (0.25 * a->sigma * b->sigma + process->local_variance) * near * (0.3 + 0.7 * type);
}

static void factor(struct process *process)
{
    process->factor.size = process->count;
    for (size_t i = 0; i < process->count; i++) {
        for (size_t j = 0; j <= i; j++)
            process->factor.at[i][j] =
                covariance(process, &process->points[i], &process->points[j]);
        process->factor.at[i][i] += process->points[i].noise;
    }
    triangle_factor(&process->factor);
}

static void build(struct process *process, const struct learned *learned, struct baseline baseline)
{
    double weights = 0, sum = 0, squares = 0, spreads = 0;
    process->count = 0;
    for (size_t i = 0; learned && i < learned->run_count; i++) {
        const struct learned_run *run = &learned->runs[i];
        struct run_config config = {run->gpu_type, run->layout.gpus, 1, run->layout.nodes,
                                    run->layout.crosses_switches};
        struct point point = point_at(baseline, &config);
        if (point.baseline.seconds <= 0)
            continue;
        double error = log(run->seconds / point.baseline.seconds);
        point.noise = (pow(run_sigma, 2) + 0.25 * pow(run->spread, 2)) / run->weight;
        process->errors[process->count] = error;
        process->points[process->count++] = point;
        weights += run->weight;
        sum += run->weight * error;
        squares += run->weight * error * error;
        spreads += run->weight * pow(run->spread, 2);
    }
    weights = fmax(weights, 1e-9);
    process->common_variance = pow(sum / weights, 2);
    process->local_variance = fmax(0, squares / weights - process->common_variance);
    process->run_variance = pow(run_sigma, 2) + spreads / weights;
    factor(process);
    triangle_whiten(&process->factor, process->errors);
}

/* Writes the whitened covariances with the observed points; returns the variance left. */
static double condition(const struct process *process, const struct point *point, double *links)
{
    for (size_t i = 0; i < process->count; i++)
        links[i] = covariance(process, point, &process->points[i]);
    triangle_whiten(&process->factor, links);
    return fmax(0, covariance(process, point, point) - vector_dot(links, links, process->count));
}

static double learned_watts(const struct learned *learned, const struct point *point)
{
    double weights = point->baseline.gpu_watts > 0 ? baseline_watts_weight : 0;
    double sum = weights * point->baseline.gpu_watts;
    for (const struct learned_run *run = learned->runs; run < learned->runs + learned->run_count;
         run++) {
        if (!same_type(run->gpu_type, point->gpu_type))
            continue;
        double weight = run->watts_weight / pow(1 + 2 * distance(run->layout, point->layout), 2);
        weights += weight;
        sum += weight * run->gpu_watts;
    }
    return weights > 0 ? sum / weights : 0;
}

struct estimate learned_estimate(const struct learned *learned, struct baseline baseline,
                                 const struct run_config *config)
{
    struct point point = point_at(baseline, config);
    if (!learned || !learned->run_count || point.baseline.seconds <= 0)
        return point.baseline;
    struct process process;
    double links[FIT_MAX_PARAMETERS];
    build(&process, learned, baseline);
    double variance = condition(&process, &point, links) + process.run_variance;
    return (struct estimate){
        .seconds = point.baseline.seconds * exp(vector_dot(links, process.errors, process.count)),
        .uncertainty = uncertainty_from_sigma(sqrt(variance)),
        .gpu_watts = learned_watts(learned, &point),
    };
}

struct trial_option {
    struct point point;
    double links[FIT_MAX_PARAMETERS];
    double variance;
    bool out;
};

/* The variance that a trial would remove from all candidates, against the GPUs that it takes. */
static double trial_value(const struct process *process, const struct trial_option *trial,
                          const struct trial_option *all, size_t count)
{
    double removed = 0;
    for (const struct trial_option *other = all; other < all + count; other++)
        if (!other->out)
            removed += pow(covariance(process, &trial->point, &other->point) -
                               vector_dot(trial->links, other->links, process->count),
                           2);
    return removed / (trial->variance + trial->point.noise) / sqrt(trial->point.layout.gpus);
}

/* `count` if no trial is worth it. */
static size_t best_trial(const struct process *process, struct trial_option *all, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        all[i].variance = condition(process, &all[i].point, all[i].links);
        all[i].out |= uncertainty_from_sigma(sqrt(all[i].variance)) < known_well_uncertainty;
    }
    size_t best = count;
    double best_value = 0;
    for (size_t i = 0; i < count; i++) {
        double value = all[i].out ? 0 : trial_value(process, &all[i], all, count);
        if (value > best_value) {
            best = i;
            best_value = value;
        }
    }
    return best;
}

size_t learned_rank_trials(const struct learned *learned, struct baseline baseline,
                           const struct run_config *configs, size_t count, size_t *order,
                           size_t max)
{
    struct process process;
    build(&process, learned, baseline);
    struct trial_option *all = MEM_NEW(struct trial_option, count);
    for (size_t i = 0; i < count; i++) {
        all[i].point = point_at(baseline, &configs[i]);
        all[i].point.noise = pow(run_sigma, 2) / trial_weight;
        all[i].out = all[i].point.baseline.seconds <= 0;
    }
    size_t ranked = 0;
    while (ranked < max && process.count < FIT_MAX_PARAMETERS) {
        size_t best = best_trial(&process, all, count);
        if (best == count)
            break;
        order[ranked++] = best;
        all[best].out = true;
        process.points[process.count++] = all[best].point;
        factor(&process);
    }
    free(all);
    return ranked;
}
