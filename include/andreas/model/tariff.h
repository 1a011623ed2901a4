/* The price of electricity as a step function of time. */
#pragma once

#include <stddef.h>

struct tariff_step {
    double start_s;
    double price_per_kwh; /* may be negative */
    double integral;      /* of the price from the first step's start to this one's */
};

/* The first price also holds before its start, and the last for ever. Start from {0} and add at
 * least one step. */
struct tariff {
    struct tariff_step *steps;
    size_t count;
};

/* start_s must be later than every start so far. */
void tariff_add(struct tariff *tariff, double start_s, double price_per_kwh);
void tariff_clear(struct tariff *tariff);

/* Index of the step in force at time_s. */
size_t tariff_step_at(const struct tariff *tariff, double time_s);
double tariff_price(const struct tariff *tariff, double time_s);

/* Money for drawing one watt from from_s to to_s, before PUE. */
double tariff_cost_per_watt(const struct tariff *tariff, double from_s, double to_s);
