/* Strict reading of a YAML or JSON document that a person wrote. Only the first error is kept, as
 * "FILE:LINE: path.to.key: cause", so a reader can run to its end and look at the status once. A
 * key that is absent or null leaves the output as it was. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/error.h"

struct fields_source {
    const char *name;
    const json_t *lines; /* from yaml_read(), or NULL */
    struct error *err;
    enum status status;
};

enum {
    FIELDS_MAX_KEYS = 32
};

/* One mapping of the document. */
struct fields {
    struct fields_source *source;
    const json_t *object; /* NULL if absent */
    char path[160];
    const char *known[FIELDS_MAX_KEYS]; /* the keys asked for so far; they are borrowed */
    size_t known_count;
};

struct fields fields_root(struct fields_source *source, const json_t *document);
struct fields fields_object(struct fields *parent, const char *key);
/* The length of a list, and a mapping in it. */
size_t fields_count(struct fields *parent, const char *key);
struct fields fields_item(struct fields *parent, const char *key, size_t index);

/* Each returns whether it set *out. */
bool fields_number(struct fields *fields, const char *key, double low, double high, double *out);
bool fields_int(struct fields *fields, const char *key, int low, int high, int *out);
bool fields_bool(struct fields *fields, const char *key, bool *out);
bool fields_duration(struct fields *fields, const char *key, double *seconds);

/* Borrowed from the document. */
const char *fields_text(struct fields *fields, const char *key, const char *fallback);
/* An element of a list of strings; "" after an error. */
const char *fields_text_item(struct fields *fields, const char *key, size_t index);
/* A mapping of strings, such as labels, or NULL. */
const json_t *fields_texts_by_key(struct fields *fields, const char *key);
/* The value as it is, or NULL. */
const json_t *fields_raw(struct fields *fields, const char *key);

/* key may be NULL, for the mapping itself. */
void fields_fail(struct fields *fields, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Fails on a key that was never asked for, and lists those that were. */
void fields_done(struct fields *fields);
