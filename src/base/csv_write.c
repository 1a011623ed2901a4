#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <csv.h>

#include "andreas/base/csv.h"
#include "andreas/base/mem.h"

static void start_cell(struct table_writer *writer)
{
    if (writer->row_started)
        buf_text(writer->out, ",");
    writer->row_started = true;
}

void table_write_text(struct table_writer *writer, const char *text)
{
    start_cell(writer);
    char first = text[strspn(text, " ")];
    char *safe = mem_printf("%s%s", first && strchr("=+-@\t\r\n", first) ? "'" : "", text);
    if (strpbrk(safe, ",;\"\t\r\n")) {
        size_t size = 2 * strlen(safe) + 2;
        char *quoted = MEM_NEW(char, size);
        buf_add(writer->out, quoted, csv_write(quoted, size, safe, strlen(safe)));
        free(quoted);
    } else {
        buf_text(writer->out, safe);
    }
    free(safe);
}

void table_write_number(struct table_writer *writer, double value, int digits)
{
    start_cell(writer);
    if (isfinite(value))
        buf_printf(writer->out, "%.*g", digits, value);
}

void table_end_row(struct table_writer *writer)
{
    buf_text(writer->out, "\n");
    writer->row_started = false;
}
