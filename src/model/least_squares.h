/* Fitting a few parameters under Gaussian priors, with little regard for outliers. */
#pragma once

#include <stddef.h>

enum {
    FIT_MAX_PARAMETERS = 37
};

/* The lower triangle L of a symmetric positive definite matrix, or of its factor: A = L L'. */
struct triangle {
    size_t size;
    double at[FIT_MAX_PARAMETERS][FIT_MAX_PARAMETERS];
};

void triangle_factor(struct triangle *matrix);
/* Replaces x by the y with L y = x. For two results, the dot product is a' inverse(A) b. */
void triangle_whiten(const struct triangle *factor, double *x);
double vector_dot(const double *a, const double *b, size_t size);

struct prior {
    double mean;
    double sigma;
};

struct residual {
    double value; /* the logarithm of measured over modelled */
    double scale; /* its expected size, as a multiple of the noise */
};

struct fit_problem {
    const struct prior *priors;
    const double *start; /* NULL for the priors' means */
    size_t parameter_count;
    size_t row_count;
    double noise; /* expected beforehand; the rows revise it */
    /* Unless gradient is NULL, also adds the derivatives of the modelled logarithm to it. */
    struct residual (*row)(const void *context, size_t row, const double *parameters,
                           double *gradient);
    const void *context;
};

struct fit {
    double parameters[FIT_MAX_PARAMETERS];
    double noise;
    double cost;               /* for choosing between fits to the same rows: lower is better */
    struct triangle precision; /* factored */
};

void fit_solve(const struct fit_problem *problem, struct fit *out);

/* The variance, from doubt about the parameters, of a value with this gradient. Overwrites it. */
double fit_variance(const struct fit *fit, double *gradient);
