/* Tables as people save them: UTF-8 or UTF-16 with a BOM, any line ends, comma, semicolon, tab or
 * bar, either decimal mark, title lines above the header, empty rows, a totals row at the end.
 * Errors read "FILE:LINE: column "NAME": cause". (The prefix csv_ belongs to libcsv.) */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

struct table_row {
    char **cells; /* trimmed, valid UTF-8; read them with table_cell() */
    size_t count;
    int line;
};

struct table {
    char *name;
    char *title; /* the cells above the header, joined by spaces */
    struct table_row header;
    struct table_row *rows; /* the data: at least one row */
    size_t row_count;
    unsigned decimal_marks; /* those that the data shows beyond doubt */
};

/* How to know the header: it is the first row that has all of `columns` and passes `matches`. */
struct table_header {
    const char *const *columns; /* as for table_column(), ended by NULL; may be NULL */
    bool (*matches)(const struct table_row *row); /* may be NULL */
    const char *description; /* for `matches`; ends the sentence "no header row with ..." */
    bool absent; /* that row is the first of the data, and the columns are named 1, 2 and so on */
};

/* "-" is standard input. On failure there is nothing to clear. */
enum status table_read(const char *path, size_t max_bytes, const struct table_header *header,
                       struct table *out, struct error *err);
enum status table_parse(const char *name, const char *bytes, size_t len,
                        const struct table_header *header, struct table *out, struct error *err);
void table_clear(struct table *table);

/* The index of the column with one of the names in "start|from|time", or -1. Earlier names win.
 * Only letters and digits count, in either case, and a trailing "(unit)" or "[unit]" counts only
 * if the name has it: "Local Batch" is "local_batch", "Price (EUR)" is "price" and "price_eur". */
int table_column(const struct table_row *header, const char *names);

/* "" for a column that is -1 or past the end of a short row. */
const char *table_cell(const struct table_row *row, int column);

/* 1234.5, 1,234.5, 1.234,5 or 1 234,5. The rest of the table decides what 1,234 and 1.234 mean. */
enum status table_number(const struct table *table, const struct table_row *row, int column,
                         double low, double high, double *out, struct error *err);
enum status table_int(const struct table *table, const struct table_row *row, int column, int low,
                      int high, int *out, struct error *err);

/* For a column that never has fractions, so that 1,234 and 1.234 both mean 1234. */
bool table_count(const char *text, double *out);

/* Writes an error about a cell, or about the row if column is -1. Returns STATUS_INVALID. */
enum status table_fail(const struct table *table, const struct table_row *row, int column,
                       struct error *err, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Writes comma-separated rows. Start from {.out = &buf}. */
struct table_writer {
    struct buf *out;
    bool row_started;
};

/* Text that a spreadsheet would run as a formula gets an apostrophe before it. */
void table_write_text(struct table_writer *writer, const char *text);
/* With that many significant digits. An empty cell if the value is not finite. */
void table_write_number(struct table_writer *writer, double value, int digits);
void table_end_row(struct table_writer *writer);
