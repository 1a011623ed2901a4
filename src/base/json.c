#include "andreas/base/json.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

json_t *json_at(const json_t *root, const char *path)
{
    for (;;) {
        size_t len = strcspn(path, ".");
        json_t *child = json_object_getn(root, path, len);
        if (!child || json_is_null(child))
            return NULL;
        if (!path[len])
            return child;
        root = child;
        path += len + 1;
    }
}

const char *json_text_at(const json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

const char *json_text_or_empty(const json_t *root, const char *path)
{
    const char *text = json_text_at(root, path);
    return text ? text : "";
}

double json_number_at(const json_t *root, const char *path, double fallback)
{
    const json_t *value = json_at(root, path);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

int json_int_at(const json_t *root, const char *path, int fallback)
{
    return (int)fmax(INT_MIN, fmin(INT_MAX, json_number_at(root, path, fallback)));
}

bool json_true_at(const json_t *root, const char *path)
{
    const json_t *value = json_at(root, path);
    return json_is_true(value);
}

double json_time_at(const json_t *root, const char *path, double fallback)
{
    const char *text = json_text_at(root, path);
    double unix_s;
    return text && timefmt_parse_time(text, &unix_s) ? unix_s : fallback;
}

const char *json_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *json_mended_string(const char *text)
{
    char *copy = text_mended(text);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

static int append_piece(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

void json_append(struct buf *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out,
                       JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | JSON_REAL_PRECISION(14));
}

char *json_to_text(const json_t *value)
{
    struct buf out = {0};
    json_append(&out, value);
    return buf_take(&out);
}

json_t *json_find(const json_t *array, const char *key, const char *text)
{
    size_t index;
    json_t *item;
    json_array_foreach (array, index, item)
        if (text && text_equal(json_text_of(item, key), text))
            return item;
    return NULL;
}

void json_put(json_t *root, const char *path, const char *key, json_t *value)
{
    while (*path) {
        size_t len = strcspn(path, ".");
        json_t *child = json_object_getn(root, path, len);
        if (!json_is_object(child) && json_object_setn_new(root, path, len, child = json_object()))
            child = NULL;
        root = child;
        path += len + (path[len] == '.');
    }
    json_object_set_new(root, key, value);
}
