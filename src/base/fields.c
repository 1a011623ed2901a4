#include "andreas/base/fields.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

static char *path_of(const struct fields *fields, const char *key)
{
    if (!key)
        return mem_string(fields->path);
    return mem_printf("%s%s%s", fields->path, fields->path[0] ? "." : "", key);
}

static bool is_known(const struct fields *fields, const char *key)
{
    for (size_t i = 0; i < fields->known_count; i++)
        if (text_equal(fields->known[i], key))
            return true;
    return false;
}

void fields_fail(struct fields *fields, const char *key, const char *format, ...)
{
    struct fields_source *source = fields->source;
    if (source->status != STATUS_OK)
        return;
    source->status = STATUS_INVALID;
    va_list args;
    va_start(args, format);
    vsnprintf(source->err->text, sizeof source->err->text, format, args);
    va_end(args);

    char *path = path_of(fields, key);
    if (path[0])
        error_prefix(source->err, "%s", path);
    const json_t *line = json_object_get(source->lines, path);
    if (!line)
        line = json_object_get(source->lines, fields->path);
    if (line)
        error_prefix(source->err, "%s:%lld", source->name, json_integer_value(line));
    else
        error_prefix(source->err, "%s", source->name);
    free(path);
}

const json_t *fields_texts_by_key(struct fields *fields, const char *key)
{
    struct fields mapping = fields_object(fields, key);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)mapping.object, name, value)
        if (!json_is_string(value))
            fields_fail(&mapping, name, "must be text; put it in quotes");
    return mapping.object;
}

const json_t *fields_raw(struct fields *fields, const char *key)
{
    if (!is_known(fields, key)) {
        assert(fields->known_count < FIELDS_MAX_KEYS);
        fields->known[fields->known_count++] = key;
    }
    const json_t *value = json_object_get(fields->object, key);
    return json_is_null(value) ? NULL : value;
}

static struct fields open_mapping(struct fields_source *source, const json_t *value,
                                  const char *path)
{
    struct fields fields = {.source = source};
    TEXT_SET(fields.path, path);
    if (json_is_object(value))
        fields.object = value;
    else if (value)
        fields_fail(&fields, NULL, "must be a mapping of keys to values");
    return fields;
}

struct fields fields_root(struct fields_source *source, const json_t *document)
{
    return open_mapping(source, document, "");
}

struct fields fields_object(struct fields *parent, const char *key)
{
    char *path = path_of(parent, key);
    struct fields fields = open_mapping(parent->source, fields_raw(parent, key), path);
    free(path);
    return fields;
}

size_t fields_count(struct fields *parent, const char *key)
{
    const json_t *list = fields_raw(parent, key);
    if (list && !json_is_array(list))
        fields_fail(parent, key, "must be a list");
    return json_array_size(list);
}

struct fields fields_item(struct fields *parent, const char *key, size_t index)
{
    char *list = path_of(parent, key);
    char *path = mem_printf("%s[%zu]", list, index);
    struct fields fields =
        open_mapping(parent->source, json_array_get(fields_raw(parent, key), index), path);
    free(list);
    free(path);
    return fields;
}

bool fields_number(struct fields *fields, const char *key, double low, double high, double *out)
{
    const json_t *value = fields_raw(fields, key);
    if (!value)
        return false;
    double number = json_number_value(value);
    const char *text = json_string_value(value);
    if (text && !text_to_double(text, &number))
        fields_fail(fields, key, "\"%.40s\" is not a number; write one like 12 or 0.5", text);
    else if (!text && !json_is_number(value))
        fields_fail(fields, key, "must be a number");
    else if (number < low || number > high)
        fields_fail(fields, key, "%g is not between %g and %g", number, low, high);
    else {
        *out = number;
        return true;
    }
    return false;
}

bool fields_int(struct fields *fields, const char *key, int low, int high, int *out)
{
    double number = 0;
    if (!fields_number(fields, key, low, high, &number))
        return false;
    if (number != floor(number)) {
        fields_fail(fields, key, "%g is not a whole number", number);
        return false;
    }
    *out = (int)number;
    return true;
}

bool fields_bool(struct fields *fields, const char *key, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const json_t *value = fields_raw(fields, key);
    if (json_is_boolean(value)) {
        *out = json_is_true(value);
        return true;
    }
    for (size_t i = 0; json_is_string(value) && i < COUNT_OF(words); i++)
        if (strcasecmp(json_string_value(value), words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    if (value)
        fields_fail(fields, key, "must be true or false");
    return false;
}

bool fields_duration(struct fields *fields, const char *key, double *seconds)
{
    const json_t *value = fields_raw(fields, key);
    if (!value)
        return false;
    bool is_zero = json_is_number(value) && json_number_value(value) == 0;
    const char *text = is_zero ? "0" : json_string_value(value);
    if (text && timefmt_parse_duration(text, seconds))
        return true;
    fields_fail(fields, key, "must be a duration with a unit, like 90s, 10m or 1d12h");
    return false;
}

const char *fields_text(struct fields *fields, const char *key, const char *fallback)
{
    const json_t *value = fields_raw(fields, key);
    if (json_is_string(value))
        return json_string_value(value);
    if (value)
        fields_fail(fields, key, "must be text; put it in quotes");
    return fallback;
}

const char *fields_text_item(struct fields *fields, const char *key, size_t index)
{
    const char *text = json_string_value(json_array_get(fields_raw(fields, key), index));
    if (!text)
        fields_fail(fields, key, "item %zu must be text; put it in quotes", index + 1);
    return text ? text : "";
}

void fields_done(struct fields *fields)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)fields->object, key, value) {
        if (is_known(fields, key))
            continue;
        struct buf known = {0};
        for (size_t i = 0; i < fields->known_count; i++)
            buf_printf(&known, "%s%s", i ? ", " : "", fields->known[i]);
        fields_fail(fields, key, "unknown key; the keys here are %s", buf_string(&known));
        buf_clear(&known);
        return;
    }
}
