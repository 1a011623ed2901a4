#include "andreas/base/csv.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <csv.h>

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/text_file.h"
#include "csv_dialect.h"
#include "csv_number.h"

enum {
    HEADER_WITHIN_ROWS = 100,
    MAX_COLUMNS = 1000,
};

/* Splitting text into rows */

struct splitter {
    struct table_row *rows;
    size_t count;
    struct table_row current;
    int line;
    bool unclosed_quote;
};

static void row_clear(struct table_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        free(row->cells[i]);
    free((void *)row->cells);
}

static void rows_free(struct table_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        row_clear(&rows[i]);
    free(rows);
}

static void on_cell(void *bytes, size_t len, void *context)
{
    struct table_row *row = &((struct splitter *)context)->current;
    if (row->count > MAX_COLUMNS)
        return;
    char *text = text_mended(len ? text_trim(bytes) : "");
    row->cells = (char **)mem_grow((void *)row->cells, row->count, sizeof(char *));
    row->cells[row->count++] = text;
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    struct splitter *splitter = context;
    struct table_row *row = &splitter->current;
    while (row->count && !row->cells[row->count - 1][0])
        free(row->cells[--row->count]);
    if (row->count && !text_starts(row->cells[0], "```"))
        *MEM_PUSH(splitter->rows, splitter->count) = *row;
    else
        row_clear(row);
    *row = (struct table_row){.line = splitter->line + 1};
}

/* Feeds libcsv a line at a time, since it does not count lines. */
static struct splitter split(const char *text, char separator, size_t max_rows)
{
    struct splitter splitter = {.current.line = 1};
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, 1 << 16);
    while (*text && splitter.count < max_rows) {
        size_t len = strcspn(text, "\r\n");
        splitter.line++;
        csv_parse(&parser, text, len, on_cell, on_row_end, &splitter);
        csv_parse(&parser, "\n", 1, on_cell, on_row_end, &splitter);
        text += len + (text_starts(text + len, "\r\n") ? 2 : text[len] ? 1 : 0);
    }
    splitter.unclosed_quote = splitter.current.line <= splitter.line;
    csv_free(&parser);
    row_clear(&splitter.current);
    return splitter;
}

/* The header */

static bool is_significant(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

static bool is_named(const char *cell, const char *name, const char *name_end)
{
    for (;; cell++, name++) {
        while (name < name_end && !is_significant(*name))
            name++;
        for (; *cell && !is_significant(*cell); cell++)
            if (name == name_end && (*cell == '(' || *cell == '['))
                return !strpbrk(cell, ",;\t|");
        if (name == name_end || !*cell)
            return name == name_end && !*cell;
        if (tolower((unsigned char)*cell) != tolower((unsigned char)*name))
            return false;
    }
}

int table_column(const struct table_row *header, const char *names)
{
    for (const char *end; *names; names = *end ? end + 1 : end) {
        end = strchrnul(names, '|');
        for (size_t i = 0; i < header->count; i++)
            if (is_named(header->cells[i], names, end))
                return (int)i;
    }
    return -1;
}

/* The row that is most like the header, under any separator. */
struct dialect_try {
    char separator;
    int line;
    size_t found; /* of the columns asked for */
    size_t width;
    const char *missing;
    bool complete;
};

static struct dialect_try judge(const struct table_row *row, const struct table_header *header)
{
    struct dialect_try candidate = {.line = row->line, .width = row->count};
    for (const char *const *name = header->columns; name && *name; name++)
        if (table_column(row, *name) >= 0)
            candidate.found++;
        else if (!candidate.missing)
            candidate.missing = *name;
    candidate.complete = !candidate.missing && (!header->matches || header->matches(row));
    return candidate;
}

static struct dialect_try find_header(const char *text, const struct table_header *header)
{
    struct dialect_try best = {0};
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct splitter top = split(text, *separator, HEADER_WITHIN_ROWS);
        for (size_t i = 0; i < top.count; i++) {
            struct dialect_try next = judge(&top.rows[i], header);
            next.separator = *separator;
            if (best.complete ? next.complete && next.width > best.width
                              : next.complete || next.found > best.found)
                best = next;
            if (next.complete)
                break;
        }
        rows_free(top.rows, top.count);
    }
    return best;
}

static enum status no_header(const char *name, const struct dialect_try *best,
                             const struct table_header *header, struct error *err)
{
    struct buf wanted = {0};
    for (const char *const *column = header->columns; column && *column; column++)
        buf_printf(&wanted, "%s%.*s", wanted.len ? ", " : "the columns ",
                   (int)strcspn(*column, "|"), *column);
    if (header->description)
        buf_printf(&wanted, "%s%s", wanted.len ? " and " : "", header->description);
    if (best->missing)
        error_format(err, "%s:%d: no column \"%.*s\"; the header needs %s", name, best->line,
                     (int)strcspn(best->missing, "|"), best->missing, buf_string(&wanted));
    else
        error_format(err, "%s: no header row with %s", name, buf_string(&wanted));
    buf_clear(&wanted);
    return STATUS_INVALID;
}

enum status table_find_dialect(const char *name, const char *text,
                               const struct table_header *header, struct table_dialect *out,
                               struct error *err)
{
    if (!text[strspn(text, " \t\r\n")])
        return error_set(err, STATUS_INVALID, "%s: the file is empty", name);
    struct dialect_try best = find_header(text, header);
    *out = (struct table_dialect){best.separator, best.line};
    return best.complete ? STATUS_OK : no_header(name, &best, header, err);
}

/* Tables */

const char *table_cell(const struct table_row *row, int column)
{
    return column >= 0 && (size_t)column < row->count ? row->cells[column] : "";
}

enum status table_fail(const struct table *table, const struct table_row *row, int column,
                       struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    if (column >= 0)
        error_prefix(err, "column \"%.40s\"", table_cell(&table->header, column));
    return error_wrap(err, STATUS_INVALID, "%s:%d", table->name, row->line);
}

static struct table_row numbered_header(const struct table_row *rows, size_t count)
{
    struct table_row header = {.line = rows->line};
    for (size_t i = 0; i < count; i++)
        header.count = rows[i].count > header.count ? rows[i].count : header.count;
    header.cells = MEM_NEW(char *, header.count);
    for (size_t i = 0; i < header.count; i++)
        header.cells[i] = mem_printf("%zu", i + 1);
    return header;
}

static void take_rows(struct table *table, struct splitter *all, int header_line, bool absent)
{
    size_t header_row = 0;
    while (all->rows[header_row].line < header_line)
        header_row++;
    struct table_row *last = &all->rows[all->count - 1];
    if (all->count > header_row + 1 && table_column(last, "total|totals|grand total|sum") == 0)
        row_clear(&all->rows[--all->count]);
    struct buf title = {0};
    for (size_t i = 0; i < header_row; i++) {
        for (size_t cell = 0; cell < all->rows[i].count; cell++)
            buf_printf(&title, "%s ", all->rows[i].cells[cell]);
        row_clear(&all->rows[i]);
    }
    table->title = mem_string(buf_string(&title));
    buf_clear(&title);
    size_t first = header_row + !absent;
    table->row_count = all->count - first;
    table->header =
        absent ? numbered_header(all->rows + first, table->row_count) : all->rows[header_row];
    table->rows = memmove(all->rows, all->rows + first, table->row_count * sizeof *last);
}

enum status table_check_header(const struct table *table, const struct table_header *header,
                               struct error *err)
{
    const struct table_row *row = &table->header;
    if (row->count > MAX_COLUMNS)
        return table_fail(table, row, -1, err, "more than %d columns", MAX_COLUMNS);
    for (const char *const *name = header->columns; name && *name; name++) {
        size_t first = (size_t)table_column(row, *name);
        for (size_t i = first + 1; i < row->count; i++)
            if (strcasecmp(row->cells[i], row->cells[first]) == 0)
                return table_fail(table, row, (int)i, err, "appears twice; remove or rename one");
    }
    return STATUS_OK;
}

static enum status survey_rows(struct table *table, struct error *err)
{
    if (!table->row_count)
        return table_fail(table, &table->header, -1, err, "no rows below the header");
    for (const struct table_row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (row->count > table->header.count)
            return table_fail(table, row, -1, err,
                              "%zu values under %zu column names; name every column, and put "
                              "quotes around a value that contains the separator",
                              row->count, table->header.count);
        for (size_t i = 0; i < row->count; i++)
            table->decimal_marks |= table_decimal_mark(row->cells[i]);
    }
    return STATUS_OK;
}

static enum status parse_text(const char *name, const char *text, const struct table_header *header,
                              struct table *out, struct error *err)
{
    struct table_dialect dialect;
    if (table_find_dialect(name, text, header, &dialect, err) != STATUS_OK)
        return STATUS_INVALID;
    struct splitter all = split(text, dialect.separator, (size_t)-1);
    out->name = mem_string(name);
    take_rows(out, &all, dialect.header_line, header->absent);
    if (all.unclosed_quote)
        return table_fail(out, &all.current, -1, err, "a quote is never closed");
    enum status st = table_check_header(out, header, err);
    return st == STATUS_OK ? survey_rows(out, err) : st;
}

enum status table_parse(const char *name, const char *bytes, size_t len,
                        const struct table_header *header, struct table *out, struct error *err)
{
    *out = (struct table){0};
    struct buf text = {0};
    enum status st = STATUS_INVALID;
    if (text_decode(bytes, len, &text))
        st = parse_text(name, buf_string(&text), header, out, err);
    else
        error_format(err, "%s: not a text file; save it as CSV in UTF-8", name);
    buf_clear(&text);
    if (st != STATUS_OK)
        table_clear(out);
    return st;
}

enum status table_read(const char *path, size_t max_bytes, const struct table_header *header,
                       struct table *out, struct error *err)
{
    struct buf bytes = {0};
    *out = (struct table){0};
    enum status st = file_read(path, max_bytes, &bytes, err);
    if (st == STATUS_OK)
        st = table_parse(path, buf_string(&bytes), bytes.len, header, out, err);
    buf_clear(&bytes);
    return st;
}

void table_clear(struct table *table)
{
    free(table->name);
    free(table->title);
    row_clear(&table->header);
    rows_free(table->rows, table->row_count);
    *table = (struct table){0};
}
