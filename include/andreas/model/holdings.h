/* Forecasts of who holds how many GPUs when, and how to keep their sum within what there is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct gpu_holding {
    size_t job;
    int type;
    int gpus;
    double from_s, to_s; /* to_s may be INFINITY */
    bool begun;          /* so it cannot be put off */
};

/* In the order of their jobs. */
struct holdings {
    struct gpu_holding *items;
    size_t count;
};

/* Puts off each holding that finds too few GPUs free, until enough are. Where that never comes, it
 * gets what is left. `capacity` is by type. */
void holdings_fit(struct holdings *holdings, const int *capacity);

/* Whether all of both fit as they are. */
bool holdings_fit_together(const struct holdings *some, const struct holdings *others,
                           const int *capacity);

/* Each job has its `old` holdings, or its `fresh` ones if its flag in `renewed` is set. Sets more
 * flags until that mixture fits as well as the fresh ones alone do.
 *
 * With one GPU, a from 0 to 10 and b from 10 to 20: once a is renewed to end at 12, b must be too.
 * Had a been renewed to end at 8, b could have stayed as it was. */
void holdings_reconcile(const struct holdings *old, const struct holdings *fresh,
                        const int *capacity, bool *renewed);
