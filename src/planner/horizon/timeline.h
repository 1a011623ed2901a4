/* What is booked on one node or in one quota, as a step function of the time from now. */
#pragma once

#include "andreas/model/resources.h"
#include "price_curve.h"

/* Bookings may overlap by this much, which is rounding; never at time 0. */
#define SLIVER_S 1e-5

struct timeline_point {
    double from_s;
    double alone; /* price_sums.alone at from_s */
    struct resources used;
};

/* The first point is at 0, and nothing is used from the last on. */
struct timeline {
    struct timeline_point *points;
    size_t count;
    size_t capacity;
    struct resources limit;
    bool borrows; /* its points */
};

void timeline_init(struct timeline *timeline, struct resources limit);
/* It uses the zeroed room that it is lent until it outgrows that. */
void timeline_init_in(struct timeline *timeline, struct resources limit,
                      struct timeline_point *room, size_t capacity);
void timeline_clear(struct timeline *timeline);

size_t timeline_point_at(const struct timeline *timeline, double time_s);

/* What stays free from from_s on for length_s. */
struct resources timeline_room(const struct timeline *timeline, double from_s, double length_s);

/* A negative `more` takes a booking back. */
void timeline_book(struct timeline *timeline, const struct price_curve *prices, double from_s,
                   double to_s, struct resources more);

/* The first time from from_s on at which `more` fits for length_s, or INFINITY. On a very long
 * timeline it may pass over gaps in the middle. */
double timeline_earliest(const struct timeline *timeline, double from_s, double length_s,
                         struct resources more);
