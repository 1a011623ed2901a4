/* What the readers of an instance's sections share. Errors go to `source`, as in base/fields.h. */
#pragma once

#include "format.h"

struct instance_reader {
    struct fields_source source;
    struct instance *instance;
    /* From a name to its index, as a size_t that the map owns. */
    struct map nodes, quotas, resources, workloads, jobs;
    struct map teams; /* for teams_read() */
};

bool reader_ok(const struct instance_reader *reader);

/* Each fails if the key is missing. */
void reader_require(struct fields *fields, const char *key);
double reader_number(struct fields *fields, const char *key, double low, double high);
int reader_int(struct fields *fields, const char *key, int low, int high);
const char *reader_text(struct fields *fields, const char *key);

/* Of a list, which may be absent. */
size_t reader_length(struct fields *root, const char *key, size_t most);
void reader_list(struct instance_reader *reader, struct fields *root, const char *key, size_t most,
                 void (*read_item)(struct instance_reader *, struct fields *, size_t));
/* A mapping whose keys are names chosen by the user, which `struct fields` would count. */
struct fields reader_entry(struct fields *parent, const char *key);

/* Reads the item's name, which errors about it then carry. */
const char *reader_name(struct fields *item, const char *kind, struct map *names, size_t index);
/* The index of the name under `key`, or of one in the list there. Errors call `names` `list`. */
size_t reader_reference(struct fields *item, const char *key, const struct map *names,
                        const char *list);
size_t reader_reference_at(struct fields *item, const char *key, size_t index,
                           const struct map *names, const char *list);
/* A mapping from the names in `list` to whole numbers. Its items are for free(). */
struct amounts reader_amounts(struct fields *item, const char *key, const struct map *names,
                              const char *list);
/* -1 after an error. */
int reader_type(struct instance_reader *reader, struct fields *item, const char *key,
                const char *name);
