/* The continuous constants are fitted under wide priors, once for each count of NICs and each
 * all-reduce algorithm, and the best of those fits wins. Timings include any copies through the
 * host, so the result describes a direct path with the bandwidth that was really reached. */
#include "andreas/model/fabric_fit.h"

#include <math.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/model/estimate.h"
#include "least_squares.h"

/* More add only time to a fit of eight constants. */
enum {
    MAX_FITTED = 1000
};

static const struct constant {
    size_t offset;
    double sigma; /* of its logarithm, around the default */
} constants[] = {
    {offsetof(struct fabric, gpu.latency_s), 1},
    {offsetof(struct fabric, gpu.bytes_per_s), 2},
    {offsetof(struct fabric, nic.latency_s), 1.5},
    {offsetof(struct fabric, nic.bytes_per_s), 2},
    {offsetof(struct fabric, launch_s), 1},
    {offsetof(struct fabric, messages_per_s), 1.5},
    {offsetof(struct fabric, eager_bandwidth_share), 1},
    {offsetof(struct fabric, bulk_latency_factor), 0.7},
};

static double stream_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    static const double in_flight = 64;
    if (layout.nodes == 1)
        return (fabric->gpu.latency_s + in_flight * bytes / fabric->gpu.bytes_per_s) / in_flight;
    return fabric_send_s(fabric, layout, in_flight * bytes, in_flight) / in_flight;
}

double fabric_operation_s(const struct fabric *fabric, const struct transfer_time *timing)
{
    switch (timing->operation) {
    case OPERATION_ALL_REDUCE:
        return fabric_all_reduce_s(fabric, timing->layout, timing->bytes);
    case OPERATION_ALL_TO_ALL:
        return fabric_all_to_all_s(fabric, timing->layout, timing->bytes);
    case OPERATION_STREAM:
        return stream_s(fabric, timing->layout, timing->bytes);
    case OPERATION_MESSAGE:
        break;
    }
    return timing->layout.nodes == 1
               ? fabric->gpu.latency_s + timing->bytes / fabric->gpu.bytes_per_s
               : fabric_send_s(fabric, timing->layout, timing->bytes, 1);
}

struct attempt {
    const struct transfer_time *timings;
    size_t count;
    struct fabric start;
};

static double *constant_in(struct fabric *fabric, size_t index)
{
    return (double *)((char *)fabric + constants[index].offset);
}

static struct fabric fabric_at(const struct attempt *attempt, const double *log_factors)
{
    struct fabric fabric = attempt->start;
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        *constant_in(&fabric, i) *= exp(log_factors[i]);
    return fabric;
}

static struct residual row_residual(const void *context, size_t row, const double *parameters,
                                    double *gradient)
{
    static const double nudge = 1e-4;
    const struct attempt *attempt = context;
    const struct transfer_time *timing = &attempt->timings[row];
    struct fabric fabric = fabric_at(attempt, parameters);
    double seconds = fabric_operation_s(&fabric, timing);
    for (size_t i = 0; gradient && i < COUNT_OF(constants); i++) {
        struct fabric nudged = fabric;
        *constant_in(&nudged, i) *= 1 + nudge;
        gradient[i] += log(fabric_operation_s(&nudged, timing) / seconds) / nudge;
    }
    return (struct residual){log(timing->seconds / seconds), 1};
}

/* Replaces *best if this fit costs less. */
static void try_fit(const struct attempt *attempt, struct fabric *best, double *best_cost)
{
    struct prior priors[COUNT_OF(constants)];
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        priors[i] = (struct prior){0, constants[i].sigma};
    struct fit_problem problem = {
        .priors = priors,
        .parameter_count = COUNT_OF(constants),
        .row_count = attempt->count,
        .noise = 0.1,
        .row = row_residual,
        .context = attempt,
    };
    struct fit fit;
    fit_solve(&problem, &fit);
    if (fit.cost < *best_cost - 0.5) {
        *best_cost = fit.cost;
        *best = fabric_at(attempt, fit.parameters);
    }
}

/* The size at which the protocols change over has local optima, so start on both sides of it. */
static void try_protocols(const struct attempt *attempt, struct fabric *best, double *best_cost)
{
    static const double eager_shares[] = {0.25, 0.05};
    struct attempt next = *attempt;
    next.start.bulk_latency_factor = 4;
    for (size_t i = 0; i < COUNT_OF(eager_shares); i++) {
        next.start.eager_bandwidth_share = eager_shares[i];
        try_fit(&next, best, best_cost);
    }
}

static struct fabric_fit judge(struct fabric fabric, const struct transfer_time *timings,
                               size_t count)
{
    double errors = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        double ratio = fabric_operation_s(&fabric, &timings[i]) / timings[i].seconds;
        errors += fabs(ratio - 1);
        squares += pow(log(ratio), 2);
    }
    double sigma = hypot(sqrt(squares / (double)count), 0.1);
    return (struct fabric_fit){fabric, errors / (double)count, uncertainty_from_sigma(sigma)};
}

/* A fair sample, in order. Every n-th row could fall in step with the sizes of a run. */
static size_t thin_out(const struct transfer_time *timings, size_t count,
                       struct transfer_time out[MAX_FITTED])
{
    struct rng rng = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (rng_below(&rng, count - i) < MAX_FITTED - kept)
            out[kept++] = timings[i];
    return kept;
}

struct fabric_fit fabric_fit(const struct transfer_time *timings, size_t count, int nics)
{
    struct transfer_time fitted[MAX_FITTED];
    struct attempt attempt = {fitted, thin_out(timings, count, fitted), fabric_default};
    int most_nics = 1;
    bool reduces = false;
    enum all_reduce_algorithm last = ALL_REDUCE_FASTEST;
    for (const struct transfer_time *timing = timings; timing < timings + count; timing++) {
        reduces |= timing->operation == OPERATION_ALL_REDUCE;
        if (timing->layout.nodes == 1)
            continue;
        attempt.start.transfer = TRANSFER_DIRECT;
        most_nics = (int)fmax(most_nics, fmin(layout_gpus_per_node(timing->layout), 16));
        last = timing->operation == OPERATION_ALL_REDUCE ? ALL_REDUCE_TWO_LEVEL : last;
    }
    struct fabric best = attempt.start;
    double best_cost = INFINITY;
    for (int n = nics ? nics : 1; n <= (nics ? nics : most_nics); n *= 2)
        for (enum all_reduce_algorithm algorithm = 0; algorithm <= last; algorithm++) {
            attempt.start.nics = n;
            attempt.start.all_reduce = algorithm;
            (reduces ? try_protocols : try_fit)(&attempt, &best, &best_cost);
        }
    return judge(best, timings, count);
}
