#include "andreas/prices/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "columns.h"

#define CENTRAL_EUROPE "Europe/Brussels"
/* Prices with no unit that are mostly above this could as well be per MWh, or in cents. */
#define PLAUSIBLE_PER_KWH 1.0

struct price_sample {
    double start_s; /* its end at first, in a file of ends */
    double again_s; /* the second time that the clocks show this start; else start_s */
    double value;
    const struct table_row *row;
};

struct samples {
    struct price_sample *items;
    size_t count;
};

struct series_reader {
    const struct table *table;
    const struct series_options *options;
    struct price_columns columns;
    struct time_zone *central_europe; /* NULL without tzdata */
};

/* Markets list hours that have no price yet, and the hour that the clocks skip. */
static bool is_blank(const char *cell)
{
    static const char *const marks[] = {"",     "-",  "\u2013", "n/e", "n/a",
                                        "#n/a", "na", "nan",    "null"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasecmp(cell, marks[i]) == 0)
            return true;
    return false;
}

static size_t instants_in(const struct series_reader *reader, struct stamp_zone zone, double wall_s,
                          double out[2])
{
    if (zone.kind == ZONE_FIXED) {
        out[0] = wall_s - zone.offset_s;
        return 1;
    }
    return stamp_instants(
        wall_s, zone.kind == ZONE_UNSTATED ? reader->options->zone : reader->central_europe, out);
}

/* When the clocks change, some markets end an hour at the time shown just before, and some at the
 * time shown just after. */
static size_t ends_in(const struct series_reader *reader, struct stamp_zone zone, double wall_s,
                      double out[2])
{
    double before[2];
    size_t count = instants_in(reader, zone, wall_s, out);
    size_t before_count = instants_in(reader, zone, wall_s - 1, before);
    if (!before_count)
        return count;
    out[1] = fmax(before[before_count - 1] + 1, count ? out[count - 1] : -INFINITY);
    out[0] = before[0] + 1;
    return 2;
}

static bool read_time_of_day(const struct price_columns *columns, const char *text,
                             struct stamp *out)
{
    int hour = 0;
    if (!columns->numbers_hours)
        return stamp_parse_clock(text, out);
    bool ends = columns->marks == TIME_MARKS_END;
    bool valid = text_to_int(text, ends, 23 + ends, &hour);
    out->wall_s = hour * 3600;
    return valid;
}

static enum status read_start(const struct series_reader *reader, enum date_order order,
                              struct price_sample *sample, struct error *err)
{
    const struct price_columns *columns = &reader->columns;
    const struct table_row *row = sample->row;
    const char *text = table_cell(row, columns->time), *clock = table_cell(row, columns->clock);
    struct stamp stamp, of_day = {0};
    double instants[2];
    if (!stamp_parse(text, order, &stamp) && !stamp_parse_number(text, 60, &stamp))
        return table_fail(reader->table, row, columns->time, err,
                          "\"%.60s\" is not a time like 2026-01-31T13:00:00Z or 31.01.2026 13:00",
                          text);
    if (columns->clock >= 0 && !read_time_of_day(columns, clock, &of_day))
        return table_fail(
            reader->table, row, columns->clock, err, "\"%.40s\" is not a time of day like 13:00%s",
            clock,
            columns->numbers_hours
                ? ", nor an hour from 0 to 23 with timeMarks start, or from 1 to 24 with end"
                : "");
    if (!columns->marks && (stamp.is_24_00 || of_day.is_24_00))
        return table_fail(
            reader->table, row, columns->time, err,
            "24:00 suggests that times end their intervals; set timeMarks to end or start");
    if (columns->marks == TIME_MARKS_END && (stamp.is_range || of_day.is_range))
        return table_fail(reader->table, row, columns->time, err,
                          "has both ends of its interval; remove timeMarks");
    struct stamp_zone zone = stamp.zone.kind == ZONE_UNSTATED ? columns->zone : stamp.zone;
    const char *zone_name = table_cell(row, columns->zone_name);
    if (stamp.zone.kind == ZONE_UNSTATED && *zone_name &&
        !stamp_parse_zone(zone_name, reader->options->zone, stamp.wall_s, &zone))
        return table_fail(reader->table, row, columns->zone_name, err,
                          "\"%.40s\" is not UTC, an offset or the zone in energy.timeZone; set "
                          "that, or remove the column",
                          zone_name);
    if (zone.kind == ZONE_UNSTATED && !reader->options->zone)
        return table_fail(reader->table, row, columns->time, err,
                          "\"%.60s\" has no time zone; set energy.timeZone", text);
    if (zone.kind == ZONE_CENTRAL_EUROPE && !reader->central_europe)
        return table_fail(reader->table, row, columns->time, err,
                          "CET needs the zone " CENTRAL_EUROPE "; install tzdata");
    size_t count = (columns->marks == TIME_MARKS_END ? ends_in : instants_in)(
        reader, zone, stamp.wall_s + of_day.wall_s, instants);
    if (!count)
        return table_fail(reader->table, row, columns->time, err,
                          "the clocks skip \"%.60s%s%.20s\"; is the file in another time zone?",
                          text, *clock ? " " : "", clock);
    sample->start_s = instants[0];
    sample->again_s = instants[count - 1];
    return STATUS_OK;
}

static int by_start(const void *left, const void *right)
{
    const struct price_sample *a = left, *b = right;
    if (a->start_s != b->start_s)
        return a->start_s < b->start_s ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

/* Of two rows for a time that the clocks show twice, the file's own direction tells the later. */
static void put_in_order(struct samples *samples)
{
    struct price_sample *items = samples->items;
    bool newest_first = items[0].start_s > items[samples->count - 1].start_s;
    qsort(items, samples->count, sizeof *items, by_start);
    /* An end that moves on may meet the next one. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 1; i < samples->count; i++)
            if (items[i].start_s == items[i - 1].start_s) {
                struct price_sample *later = &items[newest_first ? i - 1 : i];
                later->start_s = later->again_s;
            }
        qsort(items, samples->count, sizeof *items, by_start);
    }
}

/* On failure out->count tells how far it got. */
static enum status read_samples(const struct series_reader *reader, enum date_order order,
                                struct samples *out, struct error *err)
{
    const struct table *table = reader->table;
    const struct price_columns *columns = &reader->columns;
    *out = (struct samples){MEM_NEW(struct price_sample, table->row_count), 0};
    for (size_t i = columns->first_row; i < table->row_count; i++) {
        struct price_sample sample = {.row = &table->rows[i]};
        /* ENTSO-E lists a second, minor auction for some zones. */
        if (is_blank(table_cell(sample.row, columns->value)) ||
            text_ends(table_cell(sample.row, columns->sequence), "Sequence 2"))
            continue;
        enum status st = read_start(reader, order, &sample, err);
        if (st == STATUS_OK)
            st = table_number(table, sample.row, columns->value, reader->options->carbon ? 0 : -1e9,
                              1e9, &sample.value, err);
        if (st != STATUS_OK)
            return st;
        out->items[out->count++] = sample;
    }
    if (!out->count)
        return table_fail(table, &table->header, columns->value, err, "has no values");
    put_in_order(out);
    return STATUS_OK;
}

/* Several days with no day missing, which a wrong order of day and month cannot give. */
static bool is_unbroken(const struct samples *samples)
{
    for (size_t i = 1; i < samples->count; i++)
        if (samples->items[i].start_s - samples->items[i - 1].start_s > SECONDS_PER_DAY / 2)
            return false;
    return true;
}

static const struct table_row *first_difference(const struct samples *a, const struct samples *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (a->items[i].start_s != b->items[i].start_s || a->items[i].row != b->items[i].row)
            return a->items[i].row;
    return NULL;
}

/* Reads 01/02/2026 both ways and keeps the one that makes sense. */
static enum status read_in_any_order(const struct series_reader *reader, struct samples *out,
                                     struct error *err)
{
    struct samples other;
    struct error other_err;
    enum status st = read_samples(reader, DATE_ORDER_DMY, out, err);
    enum status other_st = read_samples(reader, DATE_ORDER_MDY, &other, &other_err);
    bool take_other = st != STATUS_OK && (other_st == STATUS_OK || other.count > out->count);
    const struct table_row *row = NULL;
    if (st == STATUS_OK && other_st == STATUS_OK && (row = first_difference(out, &other))) {
        take_other = is_unbroken(&other) && !is_unbroken(out);
        if (is_unbroken(out) == is_unbroken(&other))
            st = table_fail(reader->table, row, reader->columns.time, err,
                            "\"%.60s\" could have the day or the month first; set dateOrder to "
                            "dmy or mdy",
                            table_cell(row, reader->columns.time));
    }
    free(take_other ? out->items : other.items);
    if (!take_other)
        return st;
    *out = other;
    if (other_st != STATUS_OK)
        *err = other_err;
    return other_st;
}

static enum status check_unstated_unit(const struct series_reader *reader,
                                       const struct samples *samples, struct error *err)
{
    size_t large = 0;
    for (size_t i = 0; i < samples->count; i++)
        large += fabs(samples->items[i].value) > PLAUSIBLE_PER_KWH;
    bool high = large * 4 > samples->count, per_mwh = reader->columns.unit_is_usual;
    if (reader->options->carbon || high == per_mwh)
        return STATUS_OK;
    return table_fail(reader->table, &reader->table->header, reader->columns.value, err,
                      "states no %s, and its prices are %s; set unit to MWh, kWh or ct/kWh",
                      reader->columns.unit.kind == UNIT_NO_CURRENCY ? "currency" : "unit",
                      per_mwh ? "low for a MWh" : "high for a kWh");
}

/* Each interval starts where the one before it ends, and the first is as long as the next. */
static enum status start_at_ends(const struct series_reader *reader, struct series *series,
                                 struct error *err)
{
    struct tariff ends = series->values;
    const struct tariff_step *steps = ends.steps;
    if (ends.count < 2)
        return table_fail(
            reader->table, &reader->table->header, reader->columns.time, err,
            "no column holds a start, and one end does not tell an interval's length");
    double length_s = steps[1].start_s - steps[0].start_s;
    if (ends.count > 2) /* one of the two may span missing rows */
        length_s = fmin(length_s, steps[2].start_s - steps[1].start_s);
    *series = (struct series){.end_s = steps[ends.count - 1].start_s};
    for (size_t i = 0; i < ends.count; i++)
        tariff_add(&series->values, i ? steps[i - 1].start_s : steps[0].start_s - length_s,
                   steps[i].price_per_kwh);
    tariff_clear(&ends);
    return STATUS_OK;
}

static enum status build(const struct series_reader *reader, const struct samples *samples,
                         struct series *out, struct error *err)
{
    double scale = reader->columns.unit.scale, step_s = INFINITY;
    out->end_s = samples->items[0].start_s + 3600;
    for (size_t i = 0; i < samples->count; i++) {
        const struct price_sample *sample = &samples->items[i], *previous = i ? sample - 1 : NULL;
        if (previous && sample->start_s == previous->start_s) {
            if (sample->value == previous->value)
                continue;
            return table_fail(reader->table, sample->row, reader->columns.time, err,
                              "line %d gives another value for the same time; keep one area, and "
                              "one row for each time",
                              previous->row->line);
        }
        if (previous) {
            /* The shorter of the last two steps, since one may span missing rows. */
            out->end_s = sample->start_s + fmin(step_s, sample->start_s - previous->start_s);
            step_s = sample->start_s - previous->start_s;
        }
        tariff_add(&out->values, sample->start_s, sample->value * scale);
    }
    return STATUS_OK;
}

static enum status read_table(struct series_reader *reader, struct series *out, struct error *err)
{
    enum status st = price_columns_find(reader->table, reader->options, &reader->columns, err);
    if (st != STATUS_OK)
        return st;
    enum date_order order = reader->options->date_order;
    if (!order && table_column(&reader->table->header, "mtu") == reader->columns.time)
        order = DATE_ORDER_DMY; /* ENTSO-E */
    struct samples samples;
    st = order ? read_samples(reader, order, &samples, err)
               : read_in_any_order(reader, &samples, err);
    if (st == STATUS_OK && reader->columns.unit.kind != UNIT_KNOWN)
        st = check_unstated_unit(reader, &samples, err);
    if (st == STATUS_OK)
        st = build(reader, &samples, out, err);
    if (st == STATUS_OK && reader->columns.marks == TIME_MARKS_END)
        st = start_at_ends(reader, out, err);
    free(samples.items);
    return st;
}

/* Text above the first price may be a header in words that are not known here, and is passed over
 * only if the unit that it may state is known anyway. */
static enum status parse_table(const char *name, const char *bytes, size_t len,
                               const struct series_options *options, struct table *out,
                               struct error *err)
{
    static const struct table_header none = {.matches = price_columns_is_data, .absent = true};
    const char *time_column = options->time_column;
    const char *const named[] = {time_column, NULL};
    struct table_header header = {.columns = named};
    if (!time_column)
        header = (struct table_header){
            .matches = price_columns_is_header,
            .description = "a time and a value, like \"time,price\"; or set timeColumn"};
    enum status st = table_parse(name, bytes, len, &header, out, err);
    if (st == STATUS_OK ||
        table_parse(name, bytes, len, &none, out, &(struct error){""}) != STATUS_OK)
        return st;
    if ((!*out->title || options->scale > 0) &&
        (!time_column || table_column(&out->header, time_column) >= 0))
        return STATUS_OK;
    table_clear(out);
    return st;
}

enum status series_parse(const char *name, const char *bytes, size_t len,
                         const struct series_options *options, struct series *out,
                         struct error *err)
{
    struct table table;
    *out = (struct series){0};
    enum status st = parse_table(name, bytes, len, options, &table, err);
    if (st != STATUS_OK)
        return st;
    struct series_reader reader = {
        .table = &table, .options = options, .central_europe = time_zone_new(CENTRAL_EUROPE)};
    st = read_table(&reader, out, err);
    time_zone_free(reader.central_europe);
    table_clear(&table);
    if (st != STATUS_OK)
        series_clear(out);
    return st;
}

void series_clear(struct series *series)
{
    tariff_clear(&series->values);
}

struct series_point series_at(const struct series *series, double time_s)
{
    const struct tariff *values = &series->values;
    bool repeats = series->end_s - values->steps[0].start_s >= SECONDS_PER_DAY;
    double shift_s = 0;
    if (repeats && time_s >= series->end_s)
        shift_s = (floor((time_s - series->end_s) / SECONDS_PER_DAY) + 1) * SECONDS_PER_DAY;
    size_t step = tariff_step_at(values, time_s - shift_s);
    double until_s = step + 1 < values->count ? values->steps[step + 1].start_s
                     : repeats                ? series->end_s
                                              : INFINITY;
    return (struct series_point){values->steps[step].price_per_kwh,
                                 fmax(until_s + shift_s, nextafter(time_s, INFINITY))};
}
