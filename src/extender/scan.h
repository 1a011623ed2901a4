/* Finds the node names in a request without building a tree, which at 5,000 names would cost more
 * than everything else in the call. */
#pragma once

#include <stdbool.h>

#include "andreas/base/buf.h"
#include "andreas/extender/placement.h"

struct name_scan {
    struct candidate *candidates; /* the names point into the body and need no escaping */
    size_t candidate_count;
    struct buf rest; /* the body with that list emptied */
};

/* Succeeds when the top-level key NodeNames holds at most max_names strings of plain ASCII. It
 * checks nothing outside that list: the body is valid JSON if and only if `rest` is. On failure
 * there is nothing to release, and the body may still be valid. body[len] must be NUL. */
bool extender_scan(const char *body, size_t len, size_t max_names, struct name_scan *out);

/* How many scanned candidates from `first` on have passed and lie side by side in the body, with
 * only a comma between, so that they can be copied at once. At least 1. */
size_t extender_scan_run(const struct candidate *first, const struct candidate *end);
