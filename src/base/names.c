#include "andreas/base/names.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

void names_add(struct names *names, const char *name)
{
    *MEM_PUSH(names->items, names->count) = mem_string(name);
}

struct names names_copy(const struct names *names)
{
    struct names copy = {0};
    for (size_t i = 0; i < names->count; i++)
        names_add(&copy, names->items[i]);
    return copy;
}

void names_clear(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){0};
}

int names_count(const struct names *names, const char *name)
{
    int count = 0;
    for (size_t i = 0; i < names->count; i++)
        count += text_equal(names->items[i], name);
    return count;
}

bool names_alike(const struct names *a, const struct names *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (names_count(a, a->items[i]) != names_count(b, a->items[i]))
            return false;
    return a->count == b->count;
}

struct names names_from_json(const json_t *array)
{
    struct names names = {0};
    size_t index;
    const json_t *item;
    json_array_foreach (array, index, item)
        if (json_is_string(item))
            names_add(&names, json_string_value(item));
    return names;
}

json_t *names_to_json(const struct names *names)
{
    json_t *array = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(array, json_mended_string(names->items[i]));
    return array;
}
