/* Reads a table of any length row by row, in a few MiB. It is found and named as in csv.h. */
#pragma once

#include "andreas/base/csv.h"

struct table_scan {
    struct table_header header;
    /* The table has only its name and header. Unlike those of table_read(), rows keep their empty
     * last cells and may be wider than the header. Each is borrowed, and none is empty. */
    enum status (*each)(void *context, const struct table *table, const struct table_row *row,
                        struct error *err);
    /* After each MiB, or NULL. The share is NAN if the size is unknown. */
    void (*progress)(void *context, size_t lines, double share);
    void *context;
};

/* NOT_FOUND if it has no such header. Between bars, a quote is an ordinary character unless the
 * header has one, since the programs that print such tables quote nothing. */
enum status table_scan(const char *path, const struct table_scan *scan, struct error *err);
