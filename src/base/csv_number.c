#include "csv_number.h"

#include <math.h>
#include <string.h>

#include "andreas/base/csv.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    MARK_POINT = 1,
    MARK_COMMA = 2,
};

static size_t group_mark_len(const char *text, char decimal)
{
    static const char *const spaces[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    if (*text == (decimal == '.' ? ',' : '.'))
        return 1;
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (text_starts(text, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static bool number_with_mark(const char *text, char decimal, double *out)
{
    static const char digits[] = "0123456789";
    char plain[64] = "";
    if (strlen(text) >= sizeof plain)
        return false;
    size_t len = 0, sign = text_starts(text, "\u2212") ? 3 : *text == '-';
    if (sign)
        plain[len++] = '-';
    text += sign;
    size_t run = strspn(text, digits);
    bool may_group = run >= 1 && run <= 3 && *text != '0' && !strpbrk(text, "eE");
    for (;;) {
        memcpy(plain + len, text, run);
        len += run;
        text += run;
        size_t mark = may_group ? group_mark_len(text, decimal) : 0;
        if (!mark || strspn(text + mark, digits) != 3)
            break;
        text += mark;
        run = 3;
    }
    if (strchr(text, decimal == '.' ? ',' : '.'))
        return false;
    for (; *text; text++)
        plain[len++] = (char)(*text == decimal ? '.' : *text);
    return text_to_double(plain, out);
}

/* The decimal marks under which the text is a number. */
static unsigned readings(const char *text, double *as_point, double *as_comma)
{
    return (number_with_mark(text, '.', as_point) ? MARK_POINT : 0U) |
           (number_with_mark(text, ',', as_comma) ? MARK_COMMA : 0U);
}

enum status table_number(const struct table *table, const struct table_row *row, int column,
                         double low, double high, double *out, struct error *err)
{
    const char *text = table_cell(row, column);
    double as_point = 0, as_comma = 0;
    unsigned marks = readings(text, &as_point, &as_comma);
    if (!*text)
        return table_fail(table, row, column, err, "is empty; it needs a number");
    if (!marks)
        return table_fail(table, row, column, err, "\"%.40s\" is not a number", text);
    if (marks == (MARK_POINT | MARK_COMMA) && as_point != as_comma) {
        marks = table->decimal_marks || strchr(text, ',') ? table->decimal_marks : MARK_POINT;
        if (marks != MARK_POINT && marks != MARK_COMMA)
            return table_fail(table, row, column, err,
                              "\"%s\" could mean %g or %g; save the file with one decimal mark "
                              "and no thousands separators",
                              text, as_point, as_comma);
    }
    double value = marks & MARK_POINT ? as_point : as_comma;
    if (value < low || value > high)
        return table_fail(table, row, column, err, "%g is not between %g and %g", value, low, high);
    *out = value;
    return STATUS_OK;
}

enum status table_int(const struct table *table, const struct table_row *row, int column, int low,
                      int high, int *out, struct error *err)
{
    double value = 0;
    enum status st = table_number(table, row, column, low, high, &value, err);
    if (st != STATUS_OK)
        return st;
    if (value != floor(value))
        return table_fail(table, row, column, err, "%g is not a whole number", value);
    *out = (int)value;
    return STATUS_OK;
}

bool table_count(const char *text, double *out)
{
    double as_point = -1, as_comma = -1;
    unsigned marks = readings(text, &as_point, &as_comma);
    *out = fmax(as_point, as_comma);
    return marks && *out >= 0 && *out == floor(*out);
}

unsigned table_decimal_mark(const char *text)
{
    double as_point, as_comma;
    unsigned marks = strpbrk(text, ".,") ? readings(text, &as_point, &as_comma) : 0;
    return marks == (MARK_POINT | MARK_COMMA) ? 0 : marks;
}
