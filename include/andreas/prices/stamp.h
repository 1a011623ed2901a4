/* Times as price files and spreadsheets spell them. */
#pragma once

#include <stdbool.h>

#include "andreas/prices/series.h"

struct stamp_zone {
    enum {
        ZONE_UNSTATED,
        ZONE_FIXED,
        ZONE_CENTRAL_EUROPE, /* the markets' "CET", which has summer time */
    } kind;
    double offset_s; /* of ZONE_FIXED */
};

struct stamp {
    double wall_s; /* the clock's reading, counted as if it were UTC */
    struct stamp_zone zone;
    bool has_clock;
    bool is_range; /* then the rest is of its start */
    bool is_24_00; /* which no interval starts at */
};

/* A date with an optional time and zone; of an interval, its start. `order` decides 01/02/2026. */
bool stamp_parse(const char *text, enum date_order order, struct stamp *out);
/* Unix seconds or milliseconds, or a spreadsheet's count of days, rounded to step_s. */
bool stamp_parse_number(const char *text, double step_s, struct stamp *out);
/* The start of "13:00", "1:00 PM", "13:00-14:00" or "13 - 14", as a time on 1 January 1970. */
bool stamp_parse_clock(const char *text, struct stamp *out);

/* The zone that a column's name states, as in "MTU (CET/CEST)" or "start_utc". */
struct stamp_zone stamp_zone_in(const char *name);

/* The times at which the clocks show wall_s, earliest first: none when they skip it and two when
 * they repeat it. */
size_t stamp_instants(double wall_s, const struct time_zone *zone, double out[2]);

/* Whether one of "start|from" is a whole word of the text, in any case. HourUTC is two words. */
bool stamp_has_word(const char *text, const char *words);

/* A cell that names the zone of the time wall_s. The configured zone, `own`, which may be NULL,
 * gives ZONE_UNSTATED. */
bool stamp_parse_zone(const char *text, const struct time_zone *own, double wall_s,
                      struct stamp_zone *out);
