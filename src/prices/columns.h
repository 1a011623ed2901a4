/* Which columns of a price file hold what. */
#pragma once

#include "andreas/base/csv.h"
#include "andreas/prices/stamp.h"
#include "unit.h"

struct price_columns {
    size_t first_row; /* rows above it hold units or remarks */
    int time;
    int clock;             /* the time of day, where `time` has only dates; else -1 */
    bool numbers_hours;    /* that column has 1 for 01:00 */
    enum time_marks marks; /* unknown if nothing says; times are then starts */
    int zone_name;         /* or -1 */
    int value;
    int sequence; /* which of a day's auctions, or -1 */
    struct price_unit unit;
    bool unit_is_usual; /* only the market that the file looks to be from tells it */
    struct stamp_zone zone;
};

/* For table_header.matches. */
bool price_columns_is_header(const struct table_row *row);
bool price_columns_is_data(const struct table_row *row);

enum status price_columns_find(const struct table *table, const struct series_options *options,
                               struct price_columns *out, struct error *err);
