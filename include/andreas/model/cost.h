/* The ANDREAS cost of a run: electricity plus lateness. */
#pragma once

#include "andreas/model/power.h"
#include "andreas/model/tariff.h"

#define JOULES_PER_KWH 3.6e6
#define SECONDS_PER_HOUR 3600.0

struct energy_prices {
    const struct tariff *tariff;
    double pue;
};

struct cost {
    double energy_kwh; /* at the meter, so PUE included */
    double energy;     /* money */
    double late_s;
    double lateness; /* money */
};

/* One uninterrupted run on one node. */
struct cost_run {
    const struct power_curve *power;
    int gpus;
    int busy_gpus;       /* that others use on the node */
    double busy_until_s; /* when the last of them is expected to end; INFINITY if unknown */
    double start_s;
    double run_s;
    double deadline_s; /* INFINITY for none */
    double late_cost_per_s;
};

/* Adds a constant draw over an interval to *cost. */
void cost_add_energy(struct cost *cost, const struct energy_prices *prices, double watts,
                     double from_s, double to_s);
void cost_add_lateness(struct cost *cost, double finish_s, double deadline_s,
                       double late_cost_per_s);

/* What the run adds to the bill. It pays the node's base watts for as long as it alone keeps the
 * node awake. */
struct cost cost_of_run(const struct energy_prices *prices, const struct cost_run *run);

double cost_total(const struct cost *cost);
