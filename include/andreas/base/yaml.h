/* YAML (and so JSON) into jansson trees, through libyaml. Plain scalars are typed as in YAML 1.2.
 */
#pragma once

#include <jansson.h>

#include "andreas/base/error.h"

/* Reads every document into the array *documents; empty ones are left out. Errors read
 * "NAME:LINE: cause". If lines is not NULL, it is an object that receives the line of each value
 * of the first document under its path, such as "gpuTypes[0].name". */
enum status yaml_read_all(const char *name, const char *text, size_t len, json_t **documents,
                          json_t *lines, struct error *err);

/* The same for at most one document. No document at all gives an empty object. */
enum status yaml_read(const char *name, const char *text, size_t len, json_t **document,
                      json_t *lines, struct error *err);
