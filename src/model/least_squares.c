/* Gauss-Newton with step halving on a Student-t likelihood. */
#include "least_squares.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum {
    MAX_STEPS = 40,
    MAX_HALVINGS = 10,
};

static const double degrees_of_freedom = 5;
static const double noise_prior_rows = 4;

double vector_dot(const double *a, const double *b, size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

void triangle_factor(struct triangle *matrix)
{
    for (size_t i = 0; i < matrix->size; i++)
        for (size_t j = 0; j <= i; j++) {
            double rest = matrix->at[i][j] - vector_dot(matrix->at[i], matrix->at[j], j);
            matrix->at[i][j] = i == j ? sqrt(fmax(rest, 1e-12)) : rest / matrix->at[j][j];
        }
}

void triangle_whiten(const struct triangle *factor, double *x)
{
    for (size_t i = 0; i < factor->size; i++)
        x[i] = (x[i] - vector_dot(factor->at[i], x, i)) / factor->at[i][i];
}

static void triangle_solve(const struct triangle *factor, double *x)
{
    triangle_whiten(factor, x);
    for (size_t i = factor->size; i-- > 0;) {
        x[i] /= factor->at[i][i];
        for (size_t j = 0; j < i; j++)
            x[j] -= factor->at[i][j] * x[i];
    }
}

static double prior_cost(const struct fit_problem *problem, const double *parameters)
{
    double cost = 0;
    for (size_t i = 0; i < problem->parameter_count; i++)
        cost += pow((parameters[i] - problem->priors[i].mean) / problem->priors[i].sigma, 2);
    return cost;
}

static double row_cost(double value, double sigma)
{
    return (degrees_of_freedom + 1) * log1p(value * value / (sigma * sigma * degrees_of_freedom));
}

static double cost_at(const struct fit_problem *problem, const double *parameters, double noise)
{
    double cost = prior_cost(problem, parameters);
    for (size_t i = 0; i < problem->row_count; i++) {
        struct residual residual = problem->row(problem->context, i, parameters, NULL);
        cost += row_cost(residual.value, noise * residual.scale);
    }
    return cost;
}

/* Sets the precision and the cost, writes the Gauss-Newton step, and returns the noise that the
 * rows suggest. */
static double linearise(const struct fit_problem *problem, struct fit *fit, double *step)
{
    size_t size = problem->parameter_count;
    double squares = noise_prior_rows * pow(problem->noise, 2);
    fit->precision = (struct triangle){.size = size};
    fit->cost = prior_cost(problem, fit->parameters);
    for (size_t i = 0; i < size; i++) {
        fit->precision.at[i][i] = pow(problem->priors[i].sigma, -2);
        step[i] = (problem->priors[i].mean - fit->parameters[i]) * fit->precision.at[i][i];
    }
    for (size_t row = 0; row < problem->row_count; row++) {
        double gradient[FIT_MAX_PARAMETERS] = {0};
        struct residual residual = problem->row(problem->context, row, fit->parameters, gradient);
        double sigma = fit->noise * residual.scale;
        double trust =
            (degrees_of_freedom + 1) / (degrees_of_freedom + pow(residual.value / sigma, 2));
        squares += trust * pow(residual.value / residual.scale, 2);
        fit->cost += row_cost(residual.value, sigma);
        for (size_t i = 0; i < size; i++) {
            double weighted = gradient[i] * trust / (sigma * sigma);
            step[i] += weighted * residual.value;
            for (size_t j = 0; weighted != 0 && j <= i; j++)
                fit->precision.at[i][j] += weighted * gradient[j];
        }
    }
    triangle_factor(&fit->precision);
    triangle_solve(&fit->precision, step);
    return sqrt(squares / (noise_prior_rows + (double)problem->row_count));
}

/* Returns by how much the cost fell. */
static double descend(const struct fit_problem *problem, struct fit *fit, const double *step)
{
    double longest = 1, next[FIT_MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < problem->parameter_count; i++)
        longest = fmax(longest, fabs(step[i]));
    for (int halvings = 0; halvings < MAX_HALVINGS; halvings++) {
        for (size_t i = 0; i < problem->parameter_count; i++)
            next[i] = fit->parameters[i] + ldexp(step[i] / longest, -halvings);
        double gain = fit->cost - cost_at(problem, next, fit->noise);
        if (gain > 0) {
            memcpy(fit->parameters, next, sizeof next);
            return gain;
        }
    }
    return 0;
}

void fit_solve(const struct fit_problem *problem, struct fit *out)
{
    /* The noise starts high, so that no row is taken for an outlier before the fit is near. */
    *out = (struct fit){.noise = 1};
    for (size_t i = 0; i < problem->parameter_count; i++)
        out->parameters[i] = problem->start ? problem->start[i] : problem->priors[i].mean;
    double step[FIT_MAX_PARAMETERS] = {0}, rows = (double)problem->row_count;
    bool settled = false;
    for (int i = 0; i < MAX_STEPS && !settled; i++) {
        double noise = linearise(problem, out, step);
        double gain = descend(problem, out, step);
        /* Until they are fitted, a few rows far from the priors must not pass for noise. */
        noise = fmin(noise,
                     fmax(out->noise * 0.7, rows > 2 * noise_prior_rows ? noise : problem->noise));
        settled = gain < 0.01 + 1e-4 * rows && fabs(noise / out->noise - 1) < 0.02;
        out->noise = noise;
    }
    linearise(problem, out, step);
    out->cost += 2 * rows * log(out->noise);
}

double fit_variance(const struct fit *fit, double *gradient)
{
    triangle_whiten(&fit->precision, gradient);
    return vector_dot(gradient, gradient, fit->precision.size);
}
