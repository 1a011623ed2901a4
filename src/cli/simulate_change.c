#include "simulate_change.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"
#include "andreas/prices/prices.h"

#define MAX_CONFIG_BYTES ((size_t)1 << 20)
#define PRICES_PAST_LAST_JOB_S (30 * 86400.0)

enum status simulate_change_nodes(struct instance *instance, const char *change, struct error *err)
{
    const char *equals = strrchr(change, '=');
    int wanted;
    if (!equals || !text_to_int(equals + 1, 0, INSTANCE_MAX_NODES, &wanted))
        return error_set(err, STATUS_INVALID, "\"%.80s\" is not TYPE=COUNT, like V100=12", change);
    for (size_t t = 0; t < instance->type_count; t++) {
        const char *name = instance->types[t].name;
        if (strlen(name) == (size_t)(equals - change) && !strncasecmp(name, change, strlen(name)))
            return instance_resize(instance, (int)t, wanted, err);
    }
    return error_set(err, STATUS_INVALID, "the instance has no GPU type \"%.*s\"",
                     (int)(equals - change), change);
}

/* Sets or takes back a history's warning about its prices. */
static void warn_of_price_gap(struct instance *instance, bool has_gap)
{
    static const char warning[] =
        "The price file does not cover the whole period. Before it, its first price is used, and "
        "after it, its last day's; so the bills and the saving may be far off.";
    if (!instance->history)
        return;
    struct names *warnings = &instance->history->warnings, kept = {0};
    for (size_t i = 0; i < warnings->count; i++)
        if (!text_equal(warnings->items[i], warning))
            names_add(&kept, warnings->items[i]);
    if (has_gap)
        names_add(&kept, warning);
    names_clear(warnings);
    *warnings = kept;
}

enum status simulate_change_price(struct instance *instance, const char *price, struct error *err)
{
    double per_kwh;
    if (!text_to_double(price, &per_kwh) || fabs(per_kwh) > 1e9)
        return error_set(err, STATUS_INVALID, "\"%.40s\" is not a price per kWh like 0.17", price);
    tariff_clear(&instance->tariff);
    tariff_add(&instance->tariff, 0, per_kwh);
    warn_of_price_gap(instance, false);
    return STATUS_OK;
}

void simulate_change_prices(struct instance *instance, const struct prices *prices)
{
    double last_s = 0, last_submit_s = 0;
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct snapshot_job_spec *job = &instance->jobs[j].spec;
        last_s = fmax(last_s, isfinite(job->deadline_s) ? job->deadline_s : job->submit_s);
        last_submit_s = fmax(last_submit_s, job->submit_s);
    }
    struct tariff dated;
    double zero_s = instance->start_unix_s;
    prices_tariff(prices, zero_s, zero_s + fmax(last_s, last_submit_s) + PRICES_PAST_LAST_JOB_S,
                  &dated);
    tariff_clear(&instance->tariff);
    for (size_t i = 0; i < dated.count; i++)
        tariff_add(&instance->tariff, dated.steps[i].start_s - zero_s,
                   dated.steps[i].price_per_kwh);
    tariff_clear(&dated);
    warn_of_price_gap(instance, prices_start_s(prices) > zero_s ||
                                    prices_end_s(prices) < zero_s + last_submit_s);
}

static enum status apply_energy(struct instance *instance, const json_t *document,
                                struct fields_source *source)
{
    struct fields root = fields_root(source, document);
    struct fields energy = fields_object(&root, "energy");
    if (!energy.object)
        fields_fail(&root, "energy", "is missing");
    char *path = mem_string(source->name);
    struct prices *prices = prices_read(&energy, dirname(path));
    fields_number(&energy, "pue", 1, 100, &instance->pue);
    const char *currency = fields_text(&energy, "currency", NULL);
    if (currency) {
        free(instance->currency);
        instance->currency = mem_string(currency);
    }
    fields_done(&energy);
    if (instance->start_unix_s == 0 && (fields_raw(&energy, "tariff") || prices_file(prices, 0)))
        fields_fail(&energy, "tariff",
                    "needs the date of the instance's time 0; add --start 2026-01-05T00:00:00Z");
    if (source->status == STATUS_OK)
        simulate_change_prices(instance, prices);
    prices_free(prices);
    free(path);
    return source->status;
}

enum status simulate_change_energy(struct instance *instance, const char *path, struct error *err)
{
    struct buf text = {0};
    json_t *document = NULL, *lines = json_object();
    enum status status = file_read(path, MAX_CONFIG_BYTES, &text, err);
    if (status == STATUS_OK)
        status = yaml_read(path, buf_string(&text), text.len, &document, lines, err);
    if (status == STATUS_OK)
        status =
            apply_energy(instance, document, &(struct fields_source){path, lines, err, status});
    json_decref(document);
    json_decref(lines);
    buf_clear(&text);
    return status;
}
