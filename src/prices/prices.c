#include "andreas/prices/prices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/prices/series.h"
#include "windows.h"

#define DEFAULT_PRICE_PER_KWH 0.17
#define LONGEST_RANGE_S (400 * 86400.0)
#define GRAMS_PER_TONNE 1e6

enum {
    MAX_FILE_BYTES = 16 << 20
};

/* A constant plus, if there is one, a file's series or daily windows. */
struct source {
    double constant;
    char *path;
    struct series series;
    struct windows *windows;
};

struct prices {
    struct time_zone *zone;
    struct source energy;
    struct source grams_per_kwh;
    double price_per_gram;
};

/* Sets the zone, and returns it if the configuration names it. */
static const struct time_zone *read_zone(struct fields *energy, struct prices *prices)
{
    const char *name = fields_text(energy, "timeZone", NULL);
    if (name && (prices->zone = time_zone_new(name)))
        return prices->zone;
    if (name)
        fields_fail(energy, "timeZone", "\"%.64s\" is not a tzdata zone like Europe/Berlin", name);
    prices->zone = time_zone_new("UTC");
    return NULL;
}

static void read_series_options(struct fields *fields, struct series_options *options)
{
    options->time_column = fields_text(fields, "timeColumn", NULL);
    options->value_column =
        fields_text(fields, options->carbon ? "intensityColumn" : "priceColumn", NULL);
    const char *unit = fields_text(fields, "unit", NULL);
    if (unit && (options->scale = series_unit_scale(unit, options->carbon)) == 0)
        fields_fail(fields, "unit", "\"%.40s\" is not a unit like %s", unit,
                    options->carbon ? "g/kWh, kg/MWh or lb/MWh" : "MWh, kWh or ct/kWh");
    const char *order = fields_text(fields, "dateOrder", NULL);
    if (order && strcasecmp(order, "dmy") == 0)
        options->date_order = DATE_ORDER_DMY;
    else if (order && strcasecmp(order, "mdy") == 0)
        options->date_order = DATE_ORDER_MDY;
    else if (order)
        fields_fail(fields, "dateOrder", "must be dmy or mdy");
    const char *marks = fields_text(fields, "timeMarks", NULL);
    if (marks && strcasecmp(marks, "start") == 0)
        options->time_marks = TIME_MARKS_START;
    else if (marks && strcasecmp(marks, "end") == 0)
        options->time_marks = TIME_MARKS_END;
    else if (marks)
        fields_fail(fields, "timeMarks", "must be start or end");
}

/* The last step in reading its mapping: a misspelt key explains more than the file's error. */
static void read_series(struct fields *fields, const char *config_dir,
                        struct series_options options, struct source *out)
{
    const char *file = fields_text(fields, "file", NULL);
    read_series_options(fields, &options);
    fields_done(fields);
    if (!file)
        return;
    bool absolute = *file == '/';
    out->path = absolute ? mem_string(file) : mem_printf("%s/%s", config_dir, file);
    struct buf bytes = {0};
    struct error err;
    if (file_read(out->path, MAX_FILE_BYTES, &bytes, &err) != STATUS_OK ||
        series_parse(out->path, buf_string(&bytes), bytes.len, &options, &out->series, &err) !=
            STATUS_OK)
        fields_fail(fields, "file", "%s", err.text);
    buf_clear(&bytes);
}

static void read_energy(struct fields *energy, const char *config_dir,
                        const struct time_zone *named_zone, struct source *out)
{
    double price = DEFAULT_PRICE_PER_KWH;
    fields_number(energy, "pricePerKWh", -HIGHEST_PRICE_PER_KWH, HIGHEST_PRICE_PER_KWH, &price);
    const json_t *value = fields_raw(energy, "tariff");
    if (json_is_array(value)) {
        out->windows = windows_read(energy, "tariff", price);
    } else if (json_is_object(value) && json_object_size(value)) {
        struct fields tariff = fields_object(energy, "tariff");
        fields_number(&tariff, "surchargePerKWh", -HIGHEST_PRICE_PER_KWH, HIGHEST_PRICE_PER_KWH,
                      &out->constant);
        read_series(&tariff, config_dir, (struct series_options){.zone = named_zone}, out);
    } else if (!value || json_is_object(value)) {
        out->constant = price;
        return;
    }
    if (!out->windows && !out->path)
        fields_fail(energy, "tariff", "must be a list of windows, or {file: prices.csv}");
}

static void read_carbon(struct fields *energy, const char *config_dir,
                        const struct time_zone *named_zone, struct prices *prices)
{
    struct fields carbon = fields_object(energy, "carbon");
    struct source *grams = &prices->grams_per_kwh;
    double per_tonne = 0;
    bool priced = fields_number(&carbon, "pricePerTonne", 0, 1e9, &per_tonne);
    bool constant = fields_number(&carbon, "gramsPerKWh", 0, 1e4, &grams->constant);
    read_series(&carbon, config_dir, (struct series_options){.carbon = true, .zone = named_zone},
                grams);
    if (json_object_size(carbon.object) && (!priced || constant == (grams->path != NULL)))
        fields_fail(&carbon, NULL, "needs pricePerTonne, and either gramsPerKWh or file");
    prices->price_per_gram = per_tonne / GRAMS_PER_TONNE;
}

struct prices *prices_read(struct fields *energy, const char *config_dir)
{
    struct prices *prices = MEM_NEW(struct prices, 1);
    const struct time_zone *named_zone = read_zone(energy, prices);
    read_energy(energy, config_dir, named_zone, &prices->energy);
    read_carbon(energy, config_dir, named_zone, prices);
    return prices;
}

static void source_clear(struct source *source)
{
    free(source->path);
    free(source->windows);
    series_clear(&source->series);
}

void prices_free(struct prices *prices)
{
    if (!prices)
        return;
    source_clear(&prices->energy);
    source_clear(&prices->grams_per_kwh);
    time_zone_free(prices->zone);
    free(prices);
}

static struct series_point source_at(const struct source *source, const struct time_zone *zone,
                                     double time_s)
{
    struct series_point point = {0, INFINITY};
    if (source->windows)
        point = windows_at(source->windows, zone, time_s);
    else if (source->path)
        point = series_at(&source->series, time_s);
    point.value += source->constant;
    return point;
}

void prices_tariff(const struct prices *prices, double from_s, double to_s, struct tariff *out)
{
    *out = (struct tariff){0};
    to_s = fmin(to_s, from_s + LONGEST_RANGE_S);
    double time_s = from_s;
    do {
        struct series_point energy = source_at(&prices->energy, prices->zone, time_s);
        struct series_point grams = source_at(&prices->grams_per_kwh, prices->zone, time_s);
        double price = energy.value + grams.value * prices->price_per_gram;
        if (!out->count || price != out->steps[out->count - 1].price_per_kwh)
            tariff_add(out, time_s, price);
        time_s = fmin(energy.until_s, grams.until_s);
    } while (time_s < to_s);
}

double prices_grams_per_kwh(const struct prices *prices, double time_s)
{
    return source_at(&prices->grams_per_kwh, prices->zone, time_s).value;
}

double prices_end_s(const struct prices *prices)
{
    return fmin(prices->energy.path ? prices->energy.series.end_s : INFINITY,
                prices->grams_per_kwh.path ? prices->grams_per_kwh.series.end_s : INFINITY);
}

static double source_start_s(const struct source *source)
{
    return source->path ? source->series.values.steps[0].start_s : -INFINITY;
}

double prices_start_s(const struct prices *prices)
{
    return fmax(source_start_s(&prices->energy), source_start_s(&prices->grams_per_kwh));
}

const char *prices_file(const struct prices *prices, size_t index)
{
    const char *paths[] = {prices->energy.path, prices->grams_per_kwh.path};
    index += !paths[0];
    return index < COUNT_OF(paths) ? paths[index] : NULL;
}

const struct time_zone *prices_time_zone(const struct prices *prices)
{
    return prices->zone;
}
