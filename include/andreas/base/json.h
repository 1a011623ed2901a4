/* Reading and writing jansson trees tersely. A path is keys joined by dots, "spec.nodeName";
 * anything missing or of the wrong type yields NULL or the fallback. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/buf.h"

json_t *json_at(const json_t *root, const char *path);
const char *json_text_at(const json_t *root, const char *path);
/* "" in place of NULL. */
const char *json_text_or_empty(const json_t *root, const char *path);
double json_number_at(const json_t *root, const char *path, double fallback);
/* Clamped to the range of int. */
int json_int_at(const json_t *root, const char *path, int fallback);
bool json_true_at(const json_t *root, const char *path);
/* An RFC 3339 string as Unix time. */
double json_time_at(const json_t *root, const char *path, double fallback);

/* The string under one key, which may itself contain dots. */
const char *json_text_of(const json_t *object, const char *key);

/* The first object of the array that has this text under `key`, or NULL. */
json_t *json_find(const json_t *array, const char *key, const char *text);

/* Sets one key of the object at `path`, which is made if need be. Takes the reference to value. */
void json_put(json_t *root, const char *path, const char *key, json_t *value);

/* Like json_string(), but mends text that is not UTF-8 instead of failing. */
json_t *json_mended_string(const char *text);

/* Compact, with sorted keys, so that equal trees give equal text. */
void json_append(struct buf *out, const json_t *value);
char *json_to_text(const json_t *value);
