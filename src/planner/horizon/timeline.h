/* What is booked on one node or in one quota, as a step function of the time from now. */
#pragma once

#include "forecast.h"

/* Bookings may overlap by this much, which is rounding; never at time 0. */
#define SLIVER_S 1e-5

struct usage {
    int gpus;
    int64_t cpu_milli;
    int64_t memory_bytes;
};

struct timeline_point {
    double from_s;
    double alone; /* forecast_sums.alone at from_s */
    struct usage used;
};

/* The first point is at 0, and nothing is used from the last on. */
struct timeline {
    struct timeline_point *points;
    size_t count;
    size_t capacity;
    struct usage limit;
};

void timeline_init(struct timeline *timeline, struct usage limit);
void timeline_clear(struct timeline *timeline);

size_t timeline_point_at(const struct timeline *timeline, double time_s);

static inline bool usage_fits(struct usage used, struct usage more, struct usage limit)
{
    return used.gpus + more.gpus <= limit.gpus &&
           (!more.cpu_milli || used.cpu_milli + more.cpu_milli <= limit.cpu_milli) &&
           (!more.memory_bytes || used.memory_bytes + more.memory_bytes <= limit.memory_bytes);
}

/* A negative `more` takes a booking back. */
void timeline_book(struct timeline *timeline, const struct forecast *forecast, double from_s,
                   double to_s, struct usage more);

/* The first time from from_s on at which `more` fits for length_s, or INFINITY. On a very long
 * timeline it may pass over gaps in the middle. */
double timeline_earliest(const struct timeline *timeline, double from_s, double length_s,
                         struct usage more);
