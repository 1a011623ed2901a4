#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "history_format.h"
#include "jobs_read.h"
#include "nodes_read.h"
#include "teams_format.h"
#include "workloads_read.h"

static void read_prices(struct instance_reader *reader, struct fields *root)
{
    struct tariff *tariff = &reader->instance->tariff;
    size_t count = fields_count(root, "tariff");
    double flat;
    bool has_flat =
        fields_number(root, "price_per_kwh", -FORMAT_MAX_FIGURE, FORMAT_MAX_FIGURE, &flat);
    if (!count && has_flat)
        tariff_add(tariff, 0, flat);
    else if (!count)
        fields_fail(root, "price_per_kwh", "is missing, and there is no tariff");
    for (size_t i = 0; i < count && reader_ok(reader); i++) {
        const json_t *step = json_array_get(fields_raw(root, "tariff"), i);
        const json_t *start = json_array_get(step, 0), *price = json_array_get(step, 1);
        if (json_array_size(step) != 2 || !json_is_number(start) || !json_is_number(price) ||
            fabs(json_number_value(start)) > FORMAT_MAX_TIME_S ||
            fabs(json_number_value(price)) > FORMAT_MAX_FIGURE)
            fields_fail(root, "tariff", "step %zu must be [start_s, price], like [3600, 0.17]", i);
        else if (i && json_number_value(start) <= tariff->steps[i - 1].start_s)
            fields_fail(root, "tariff", "step %zu does not start after the one before it", i);
        else
            tariff_add(tariff, json_number_value(start), json_number_value(price));
    }
}

static void read_quota(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = reader_name(item, "quota", &reader->quotas, index);
    format_read(&format_quota, item, instance_add_quota(reader->instance, name, SNAPSHOT_ANY_GPUS));
    if (!fields_raw(item, "amount"))
        reader_require(item, "gpus");
    fields_done(item);
}

static void read_fault(struct instance_reader *reader, struct fields *item, size_t index)
{
    (void)index;
    struct instance_fault *fault =
        MEM_PUSH(reader->instance->faults, reader->instance->fault_count);
    fault->node = (int)reader_reference(item, "node", &reader->nodes, "nodes");
    fault->start_s = reader_number(item, "start_s", -FORMAT_MAX_TIME_S, FORMAT_MAX_TIME_S);
    fault->end_s = reader_number(item, "end_s", fault->start_s, FORMAT_MAX_TIME_S);
    fields_done(item);
}

static void read_document(struct instance_reader *reader, const json_t *document)
{
    struct instance *instance = reader->instance;
    struct fields root = fields_root(&reader->source, document);
    if (!text_equal(reader_text(&root, "format"), INSTANCE_FORMAT))
        fields_fail(&root, "format", "must be \"" INSTANCE_FORMAT "\"");
    instance->name = mem_string(fields_text(&root, "name", "unnamed"));
    const char *source = fields_text(&root, "source", NULL);
    instance->source = source ? mem_string(source) : NULL;
    const char *start = fields_text(&root, "start_time", NULL);
    if (start && !timefmt_parse_time(start, &instance->start_unix_s))
        fields_fail(&root, "start_time", "must be a time like 2026-01-05T00:00:00Z");
    const char *currency = fields_text(&root, "currency", NULL);
    instance->currency = currency ? mem_string(currency) : NULL;
    history_read_head(&root, instance);
    read_prices(reader, &root);
    instance->pue = reader_number(&root, "pue", 0.01, 100);
    fields_number(&root, "restart_s", 0, FORMAT_MAX_TIME_S, &instance->restart_s);
    fields_number(&root, "runtime_error", 0, 1, &instance->runtime_error);
    struct fields settings = fields_object(&root, "settings");
    format_read(&format_settings, &settings, &instance->settings);
    fields_done(&settings);
    nodes_read(reader, &root);
    reader_list(reader, &root, "quotas", INSTANCE_MAX_JOBS, read_quota);
    teams_read(&root, instance, &reader->teams);
    workloads_read(reader, &root);
    jobs_read(reader, &root);
    reader_list(reader, &root, "faults", INSTANCE_MAX_JOBS, read_fault);
    fields_done(&root);
}

static json_t *load(const char *name, const char *text, size_t len, struct error *err)
{
    size_t bom = len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t syntax;
    json_t *document = json_loadb(text + bom, len - bom, JSON_REJECT_DUPLICATES, &syntax);
    if (!document)
        error_format(err, "%s:%d: not valid JSON: %s", name, syntax.line, syntax.text);
    return document;
}

/* Takes the reference to the document, which is NULL if it could not be loaded. */
static enum status decode(const char *name, json_t *document, struct instance *out,
                          struct error *err)
{
    *out = (struct instance){0};
    if (!document)
        return STATUS_INVALID;
    struct instance_reader reader = {.source = {.name = name, .err = err}, .instance = out};
    read_document(&reader, document);
    json_decref(document);
    map_clear(&reader.nodes, free);
    map_clear(&reader.quotas, free);
    map_clear(&reader.resources, free);
    map_clear(&reader.workloads, free);
    map_clear(&reader.jobs, free);
    map_clear(&reader.teams, free);
    enum status status = reader.source.status;
    if (status == STATUS_OK && instance_check_fit(out, err) != STATUS_OK)
        status = error_wrap(err, STATUS_INVALID, "%s", name);
    if (status != STATUS_OK)
        instance_clear(out);
    return status;
}

enum status instance_parse(const char *name, const char *text, size_t len, struct instance *out,
                           struct error *err)
{
    return decode(name, load(name, text, len, err), out, err);
}

enum status instance_read(const char *path, struct instance *out, struct error *err)
{
    struct buf text = {0};
    enum status status = file_read(path, INSTANCE_MAX_BYTES, &text, err);
    json_t *document = status == STATUS_OK ? load(path, buf_string(&text), text.len, err) : NULL;
    buf_clear(&text);
    return status == STATUS_OK ? decode(path, document, out, err) : status;
}
