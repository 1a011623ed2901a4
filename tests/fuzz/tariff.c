/* Both ways to write a tariff: an input that starts with '{' is the configuration's `energy`
 * section, and any other is a CSV file. */
#include <math.h>

#include "andreas/base/json.h"
#include "andreas/base/timefmt.h"
#include "andreas/base/yaml.h"
#include "andreas/prices/prices.h"
#include "andreas/prices/series.h"
#include "fuzz/fuzz.h"

#define CLOCKS_CHANGE_S 1774746000.0 /* 29 March 2026 in Europe */

static void check_steps(const struct tariff *tariff)
{
    REQUIRE(tariff->count);
    for (size_t i = 0; i < tariff->count; i++) {
        const struct tariff_step *step = &tariff->steps[i];
        REQUIRE(isfinite(step->price_per_kwh) && isfinite(step->integral));
        REQUIRE(!i || step->start_s > step[-1].start_s);
    }
}

static void check_file(const char *bytes, size_t size, const struct time_zone *zone)
{
    struct series_options options = {.zone = size % 2 ? zone : NULL, .carbon = size % 5 == 0};
    struct series series;
    struct error err = {""};
    if (series_parse("prices.csv", bytes, size, &options, &series, &err) != STATUS_OK) {
        REQUIRE(strstr(err.text, "prices.csv"));
        return;
    }
    check_steps(&series.values);
    double time_s = series.end_s - SECONDS_PER_DAY;
    for (int i = 0; i < 50 && isfinite(time_s); i++) {
        struct series_point point = series_at(&series, time_s);
        REQUIRE(isfinite(point.value) && point.until_s > time_s);
        time_s = point.until_s;
    }
    series_clear(&series);
}

static void check_section(const char *bytes, size_t size)
{
    struct error err = {""};
    json_t *document;
    if (yaml_read("config.yaml", bytes, size, &document, NULL, &err) != STATUS_OK)
        return;
    /* A path could name any file on this machine. */
    char *text = json_to_text(document);
    if (json_is_object(document) && !strstr(text, "\"file\"") &&
        !json_is_string(json_object_get(document, "tariff"))) {
        json_object_set_new(document, "timeZone", json_string("Europe/Berlin"));
        struct fields_source source = {.name = "config.yaml", .err = &err};
        struct fields energy = fields_root(&source, document);
        struct prices *prices = prices_read(&energy, "/nonexistent");
        fields_done(&energy);
        if (!err.text[0]) {
            struct tariff tariff = {0};
            prices_tariff(prices, CLOCKS_CHANGE_S - SECONDS_PER_DAY,
                          CLOCKS_CHANGE_S + SECONDS_PER_DAY, &tariff);
            check_steps(&tariff);
            tariff_clear(&tariff);
        }
        prices_free(prices);
    }
    free(text);
    json_decref(document);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct time_zone *zone;
    zone = zone ? zone : time_zone_new("Europe/Berlin");
    REQUIRE(zone);
    if (size && data[0] == '{')
        check_section((const char *)data, size);
    else
        check_file((const char *)data, size, zone);
    return 0;
}
