/* The values in sacct's cells. */
#pragma once

#include "andreas/history/site.h"
#include "andreas/prices/series.h"

#define SACCT_LONGEST_S (100 * 365 * SECONDS_PER_DAY)

enum {
    TRES_MAX_TYPES = 8
};

/* What a job was given, on all its nodes together. */
struct tres {
    struct tres_gpus {
        char type[GPU_NAME_SIZE]; /* "" if it names none */
        int count;
    } gpus[TRES_MAX_TYPES + 1];
    size_t type_count;
    int total_gpus;
    int nodes; /* 0 if it does not say */
};

/* "cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G,node=1", or nothing. */
bool sacct_parse_tres(const char *text, struct tres *out);

/* [D-]HH:MM:SS or MM:SS */
bool sacct_parse_duration(const char *text, double *seconds);

/* Whether the cell says that there is no such value, as Unknown, None and UNLIMITED do. */
bool sacct_is_blank(const char *text);

/* In any order of day and month. */
bool sacct_is_time(const char *text);

struct sacct_clock {
    const struct time_zone *zone;
    enum date_order order; /* the first date that shows it sets it */
};

/* NULL, or the end of the sentence "VALUE is ...". Of a time that the clocks show twice it takes
 * the first that is not before `earliest_s`. */
const char *sacct_parse_time(struct sacct_clock *clock, const char *text, double earliest_s,
                             double *unix_s);
