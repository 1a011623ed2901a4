/* Reads a JSON file of any length object by object. It holds objects one after the other, or in
 * arrays, or as the "items" of a list like kubectl's. */
#pragma once

#include <jansson.h>

#include "andreas/base/error.h"

struct json_scan {
    /* The object is borrowed. A failure ends the scan. */
    enum status (*each)(void *context, const json_t *object, struct error *err);
    void *context;
    /* After every few MiB, or NULL. The share is NAN if the size is unknown. */
    void (*progress)(void *context, size_t objects, double share);
    void *progress_context;
};

/* "-" is standard input. One object may have 8 MiB. */
enum status json_scan(const char *path, const struct json_scan *scan, struct error *err);
