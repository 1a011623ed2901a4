#include "andreas/objects/labels.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"

struct labels labels_read(const json_t *object)
{
    size_t most = json_object_size(object), bytes = most * sizeof(char *);
    if (!most)
        return (struct labels){0};
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        bytes += strlen(key) + json_string_length(value) + sizeof "=";
    struct labels labels = {.pairs = mem_resize(NULL, bytes, 1)};
    char *end = (char *)(labels.pairs + most);
    json_object_foreach ((json_t *)object, key, value) {
        if (!json_is_string(value))
            continue;
        labels.pairs[labels.count++] = end;
        end = stpcpy(stpcpy(stpcpy(end, key), "="), json_string_value(value)) + 1;
    }
    return labels;
}

struct labels labels_read_shared(const json_t *object)
{
    struct labels own = labels_read(object);
    struct labels labels = {MEM_NEW(const char *, own.count), own.count, .shared = true};
    for (size_t i = 0; i < own.count; i++)
        labels.pairs[i] = shared_text_keep(own.pairs[i]);
    labels_clear(&own);
    return labels;
}

void labels_clear(struct labels *labels)
{
    for (size_t i = 0; labels->shared && i < labels->count; i++)
        shared_text_drop(labels->pairs[i]);
    free(labels->pairs);
    *labels = (struct labels){0};
}

uint64_t labels_digest(uint64_t digest, const struct labels *labels)
{
    for (size_t i = 0; i < labels->count; i++)
        digest = digest_text(digest, labels->pairs[i]);
    return digest;
}

const char *labels_get(const struct labels *labels, const char *key)
{
    if (!key)
        return NULL;
    size_t len = strlen(key);
    for (size_t i = 0; i < labels->count; i++)
        if (strncmp(labels->pairs[i], key, len) == 0 && labels->pairs[i][len] == '=')
            return labels->pairs[i] + len + 1;
    return NULL;
}

bool labels_include(const struct labels *labels, const json_t *pairs)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)pairs, key, value)
        if (!text_equal(labels_get(labels, key), json_string_value(value)))
            return false;
    return true;
}

static bool is_listed(const char *value, const json_t *values)
{
    size_t index;
    const json_t *item;
    json_array_foreach (values, index, item)
        if (text_equal(value, json_string_value(item)))
            return true;
    return false;
}

bool labels_value_satisfies(const char *value, const json_t *expression)
{
    const char *test = json_text_at(expression, "operator");
    const json_t *values = json_at(expression, "values");
    if (text_equal(test, "In") || text_equal(test, "NotIn"))
        return is_listed(value, values) == text_equal(test, "In");
    if (text_equal(test, "Exists") || text_equal(test, "DoesNotExist"))
        return (value != NULL) == text_equal(test, "Exists");
    const char *limit_text = json_string_value(json_array_get(values, 0));
    double number, limit;
    if (!value || !limit_text || !text_to_double(value, &number) ||
        !text_to_double(limit_text, &limit))
        return false;
    return text_equal(test, "Gt") ? number > limit : text_equal(test, "Lt") && number < limit;
}

bool labels_satisfy(const struct labels *labels, const json_t *expressions)
{
    size_t index;
    const json_t *expression;
    json_array_foreach (expressions, index, expression)
        if (!labels_value_satisfies(labels_get(labels, json_text_at(expression, "key")),
                                    expression))
            return false;
    return true;
}
