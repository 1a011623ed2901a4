#include "andreas/base/csv_scan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <csv.h>
#include <glib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/text_file.h"
#include "csv_dialect.h"

enum {
    MAX_ROW_BYTES = 1 << 20,
    MAX_CELLS = 4096,
};

struct row_scanner {
    const struct table_scan *scan;
    struct table table;
    struct table_dialect dialect;
    struct csv_parser parser;
    int line;
    /* The row so far: its cells one after the other, each with its NUL. */
    struct buf text;
    char *cells[MAX_CELLS];
    struct table_row row;
    enum status status;
    struct error *err;
};

static void on_cell(void *bytes, size_t len, void *context)
{
    struct row_scanner *scanner = context;
    buf_add(&scanner->text, len ? bytes : "", len + 1);
    scanner->row.count++;
}

static enum status take_header(struct row_scanner *scanner)
{
    struct table_row *header = &scanner->table.header;
    *header = scanner->row;
    header->cells = MEM_NEW(char *, header->count);
    for (size_t i = 0; i < header->count; i++)
        header->cells[i] = mem_string(scanner->cells[i]);
    return table_check_header(&scanner->table, &scanner->scan->header, scanner->err);
}

static enum status take_row(struct row_scanner *scanner)
{
    struct table_row *row = &scanner->row;
    if (row->count > MAX_CELLS)
        return table_fail(&scanner->table, row, -1, scanner->err, "more than %d values", MAX_CELLS);
    bool empty = true;
    char *next = scanner->text.data;
    for (size_t i = 0; i < row->count; i++) {
        char *cell = next;
        next += strlen(cell) + 1;
        scanner->cells[i] = text_trim(cell);
        empty &= !*scanner->cells[i];
    }
    if (empty)
        return STATUS_OK;
    if (!scanner->table.header.count)
        return take_header(scanner);
    return scanner->scan->each(scanner->scan->context, &scanner->table, row, scanner->err);
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    struct row_scanner *scanner = context;
    if (scanner->status == STATUS_OK)
        scanner->status = take_row(scanner);
    scanner->text.len = 0;
    scanner->row = (struct table_row){scanner->cells, 0, scanner->line + 1};
}

static void feed_line(struct row_scanner *scanner, const char *text, size_t len)
{
    if (++scanner->line < scanner->dialect.header_line)
        return;
    if (scanner->line == scanner->dialect.header_line && scanner->dialect.separator == '|' &&
        !memchr(text, '"', len))
        csv_set_quote(&scanner->parser, '\0');
    char *mended =
        g_utf8_validate_len(text, len, NULL) ? NULL : g_utf8_make_valid(text, (gssize)len);
    csv_parse(&scanner->parser, mended ? mended : text, mended ? strlen(mended) : len, on_cell,
              on_row_end, scanner);
    csv_parse(&scanner->parser, "\n", 1, on_cell, on_row_end, scanner);
    free(mended);
}

/* Leaves in `text` the line that may yet go on. */
static void feed_lines(struct row_scanner *scanner, struct buf *text, bool ended)
{
    const char *at = text->data, *end = at + text->len;
    while (at < end && scanner->status == STATUS_OK) {
        size_t len = strcspn(at, "\r\n");
        if (at + len + 1 >= end && !ended)
            break;
        feed_line(scanner, at, len);
        at += len + (text_starts(at + len, "\r\n") ? 2 : at[len] ? 1 : 0);
    }
    text->len = (size_t)(end - at);
    memmove(text->data, at, text->len + 1);
}

static enum status check_rest(struct row_scanner *scanner, const struct buf *rest, bool ended)
{
    bool in_quotes = scanner->row.line <= scanner->line;
    size_t held = rest->len + scanner->text.len + csv_get_buffer_size(&scanner->parser);
    if (in_quotes && (ended || held > MAX_ROW_BYTES))
        return table_fail(&scanner->table, &scanner->row, -1, scanner->err,
                          "a quote is never closed");
    if (rest->len > MAX_ROW_BYTES)
        return table_fail(&scanner->table, &scanner->row, -1, scanner->err,
                          "the line is longer than 1 MiB");
    if (scanner->line > INT_MAX / 2)
        return table_fail(&scanner->table, &scanner->row, -1, scanner->err, "too many lines");
    return STATUS_OK;
}

static enum status scan_text(struct row_scanner *scanner, struct text_file *file, struct buf *text)
{
    const struct table_scan *scan = scanner->scan;
    for (;;) {
        bool ended = text_file_ended(file);
        feed_lines(scanner, text, ended);
        enum status status = scanner->status ? scanner->status : check_rest(scanner, text, ended);
        if (status != STATUS_OK || ended)
            return status;
        if (scan->progress)
            scan->progress(scan->context, (size_t)scanner->line, text_file_share_read(file));
        if (text_file_read(file, text, scanner->err) != STATUS_OK)
            return STATUS_INVALID;
    }
}

static enum status scan_file(const char *path, struct text_file *file, struct buf *text,
                             const struct table_scan *scan, struct error *err)
{
    struct table_dialect dialect;
    if (text_file_read(file, text, err) != STATUS_OK)
        return STATUS_INVALID;
    if (table_find_dialect(path, buf_string(text), &scan->header, &dialect, err) != STATUS_OK)
        return STATUS_NOT_FOUND;
    struct row_scanner scanner = {
        .scan = scan, .table.name = mem_string(path), .dialect = dialect, .err = err};
    scanner.row = (struct table_row){scanner.cells, 0, dialect.header_line};
    csv_init(&scanner.parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&scanner.parser, (unsigned char)dialect.separator);
    csv_set_blk_size(&scanner.parser, 1 << 16);
    enum status status = scan_text(&scanner, file, text);
    csv_free(&scanner.parser);
    buf_clear(&scanner.text);
    table_clear(&scanner.table);
    return status;
}

enum status table_scan(const char *path, const struct table_scan *scan, struct error *err)
{
    struct text_file *file;
    if (text_file_open(path, &file, err) != STATUS_OK)
        return STATUS_INVALID;
    struct buf text = {0};
    enum status status = scan_file(path, file, &text, scan, err);
    buf_clear(&text);
    text_file_close(file);
    return status;
}
