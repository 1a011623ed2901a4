/* Where a table's header is, and what separates its cells. */
#pragma once

#include "andreas/base/csv.h"

struct table_dialect {
    char separator;
    int header_line; /* from 1 */
};

/* The text may be just the top of the file. */
enum status table_find_dialect(const char *name, const char *text,
                               const struct table_header *header, struct table_dialect *out,
                               struct error *err);
/* Fails if it is too wide, or has one of the columns that were asked for twice. */
enum status table_check_header(const struct table *table, const struct table_header *header,
                               struct error *err);
