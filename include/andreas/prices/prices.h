/* What a kWh costs at any time, from the `energy` section of the configuration. Immutable once
 * read, so any thread may ask. */
#pragma once

#include "andreas/base/fields.h"
#include "andreas/base/time_zone.h"
#include "andreas/model/tariff.h"

struct prices;

/* Reads pricePerKWh, timeZone, tariff and carbon, and leaves fields_done() to the caller. Relative
 * paths start at config_dir. After an error, which goes to the fields' source, the result is good
 * only for prices_file() and prices_free(). */
struct prices *prices_read(struct fields *energy, const char *config_dir);
void prices_free(struct prices *prices);

/* Fills *out, which the caller clears, with the price of energy plus carbon. Its first step starts
 * at from_s, and it reaches at most 400 days ahead. */
void prices_tariff(const struct prices *prices, double from_s, double to_s, struct tariff *out);

/* The grid's carbon intensity at that time; 0 if the configuration has none. */
double prices_grams_per_kwh(const struct prices *prices, double time_s);

/* When the first of its series runs out; INFINITY if it has none. */
double prices_end_s(const struct prices *prices);
/* When the last of them begins; -INFINITY if it has none. */
double prices_start_s(const struct prices *prices);

/* The files that it read or tried to read; NULL past the last. */
const char *prices_file(const struct prices *prices, size_t index);

/* The zone that timeZone names, or UTC. It lasts as long as the prices. */
const struct time_zone *prices_time_zone(const struct prices *prices);
