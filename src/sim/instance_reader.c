#include "instance_reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/mem.h"

enum {
    MAX_AMOUNTS = 4096 /* of a node or a pod set */
};

bool reader_ok(const struct instance_reader *reader)
{
    return reader->source.status == STATUS_OK;
}

void reader_require(struct fields *fields, const char *key)
{
    if (!fields_raw(fields, key))
        fields_fail(fields, key, "is missing");
}

double reader_number(struct fields *fields, const char *key, double low, double high)
{
    double number = low;
    reader_require(fields, key);
    fields_number(fields, key, low, high, &number);
    return number;
}

int reader_int(struct fields *fields, const char *key, int low, int high)
{
    int number = low;
    reader_require(fields, key);
    fields_int(fields, key, low, high, &number);
    return number;
}

const char *reader_text(struct fields *fields, const char *key)
{
    reader_require(fields, key);
    return fields_text(fields, key, "");
}

size_t reader_length(struct fields *root, const char *key, size_t most)
{
    size_t count = fields_count(root, key);
    if (count > most)
        fields_fail(root, key, "has %zu entries; the limit is %zu", count, most);
    return count;
}

struct fields reader_entry(struct fields *parent, const char *key)
{
    struct fields uncounted = *parent;
    uncounted.known_count = 0;
    return fields_object(&uncounted, key);
}

const char *reader_name(struct fields *item, const char *kind, struct map *names, size_t index)
{
    const char *name = reader_text(item, "name");
    if (!name[0])
        fields_fail(item, "name", "is empty");
    snprintf(item->path, sizeof item->path, "%s \"%.100s\"", kind, name);
    size_t *earlier = map_put(names, name, mem_copy(&index, 1, sizeof index));
    if (earlier)
        fields_fail(item, "name", "is used twice");
    free(earlier);
    return name;
}

static size_t resolve(struct fields *item, const char *key, const char *name,
                      const struct map *names, const char *list)
{
    const size_t *index = map_get(names, name);
    if (!index)
        fields_fail(item, key, "\"%.80s\" is not in %s", name, list);
    return index ? *index : 0;
}

size_t reader_reference(struct fields *item, const char *key, const struct map *names,
                        const char *list)
{
    return resolve(item, key, reader_text(item, key), names, list);
}

size_t reader_reference_at(struct fields *item, const char *key, size_t index,
                           const struct map *names, const char *list)
{
    return resolve(item, key, fields_text_item(item, key, index), names, list);
}

struct amounts reader_amounts(struct fields *item, const char *key, const struct map *names,
                              const char *list)
{
    struct fields amounts = fields_object(item, key);
    struct amount *items = NULL;
    size_t count = 0;
    if (json_object_size(amounts.object) > MAX_AMOUNTS)
        fields_fail(&amounts, NULL, "has more than %d entries", MAX_AMOUNTS);
    const char *name;
    json_t *json;
    json_object_foreach ((json_t *)amounts.object, name, json) {
        amounts.known_count = 0;
        double value = reader_number(&amounts, name, 0, FORMAT_MAX_AMOUNT);
        if (value != floor(value))
            fields_fail(&amounts, name, "%g is not a whole number", value);
        *MEM_PUSH(items, count) =
            (struct amount){resolve(&amounts, NULL, name, names, list), (int64_t)value};
    }
    return (struct amounts){items, count};
}

int reader_type(struct instance_reader *reader, struct fields *item, const char *key,
                const char *name)
{
    int type = instance_find_type(reader->instance, name);
    if (type < 0)
        fields_fail(item, key, "\"%.80s\" is not in gpu_types", name);
    return type;
}

void reader_list(struct instance_reader *reader, struct fields *root, const char *key, size_t most,
                 void (*read_item)(struct instance_reader *, struct fields *, size_t))
{
    for (size_t i = 0, count = reader_length(root, key, most); i < count && reader_ok(reader);
         i++) {
        struct fields item = fields_item(root, key, i);
        read_item(reader, &item, i);
    }
}
