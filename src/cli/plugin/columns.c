#include "columns.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    GAP = 3,
    MAX_LINE_BYTES = 2048,
    HALF_YEAR_S = 182 * 86400,
};

static void format_safely(char text[MAX_LINE_BYTES], const char *format, va_list args)
{
    vsnprintf(text, MAX_LINE_BYTES, format, args);
    text_mend(text, MAX_LINE_BYTES);
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (c[0] == 0xC2 && c[1] < 0xA0) /* U+0080 to U+009F */
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7F)
            *c = *c == '\n' || *c == '\t' ? ' ' : '?';
    }
}

void print_line(FILE *out, const char *format, ...)
{
    char text[MAX_LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_safely(text, format, args);
    va_end(args);
    if (out != stdout)
        fflush(stdout);
    fprintf(out, "%s\n", text);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

void columns_add(struct columns *table, const char *format, ...)
{
    char text[MAX_LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_safely(text, format, args);
    va_end(args);
    if (table->open.count == MAX_COLUMNS)
        abort();
    size_t *width = &table->widths[table->open.count];
    *width = MAX(*width, MAX(width_of(text), 1));
    names_add(&table->open, *text ? text : "-");
}

void columns_add_titles(struct columns *table, const char *titles)
{
    while (*titles) {
        int len = (int)strcspn(titles, "|");
        columns_add(table, "%.*s", len, titles);
        titles += len + (titles[len] == '|');
    }
}

void columns_end_row(struct columns *table)
{
    *MEM_PUSH(table->rows, table->row_count) = table->open;
    table->open = (struct names){0};
}

void columns_print(struct columns *table)
{
    for (const struct names *row = table->rows; row && row < table->rows + table->row_count;
         row++) {
        int pad = table->indent;
        for (size_t i = 0; i < row->count; i++) {
            printf("%*s%s", pad, "", row->items[i]);
            pad = (int)(table->widths[i] - width_of(row->items[i])) + GAP;
        }
        putchar('\n');
    }
    fflush(stdout);
    columns_clear(table);
}

void columns_clear(struct columns *table)
{
    for (size_t i = 0; i < table->row_count; i++)
        names_clear(&table->rows[i]);
    free(table->rows);
    table->rows = NULL;
    table->row_count = 0;
    names_clear(&table->open);
}

/* In the zone of whoever runs the command. */
static struct time_text local_text(double unix_s, const char *format)
{
    struct time_text out = {""};
    time_t then = (time_t)fmin(fmax(unix_s, 0), 253402214400); /* the last day of 9999 */
    struct tm local;
    if (localtime_r(&then, &local))
        strftime(out.text, sizeof out.text, format, &local);
    return out;
}

struct cell cell_time(double unix_s)
{
    struct cell cell = {""};
    bool near = fabs(unix_s - (double)time(NULL)) < HALF_YEAR_S;
    if (unix_s >= 1)
        TEXT_SET(cell.text, local_text(unix_s, near ? "%b %d %R" : "%F").text);
    return cell;
}

struct cell cell_moment(double unix_s, double now_s)
{
    struct cell cell = {""};
    double away_s = round(fabs(unix_s - now_s));
    away_s = away_s < 120 ? away_s : 60 * round(away_s / 60);
    if (unix_s != 0)
        snprintf(cell.text, sizeof cell.text, unix_s > now_s ? "%s (in %s)" : "%s (%s ago)",
                 local_text(round(unix_s), "%F %R %Z").text, timefmt_duration(away_s).text);
    return cell;
}

struct cell cell_shape(const struct planned_run *planned, const struct pod_set_assignments *sets,
                       bool one_pod)
{
    struct cell cell = {""};
    int gpus = 0;
    for (size_t i = 0; sets && i < sets->count; i++)
        gpus += sets->items[i].pods * sets->items[i].gpus;
    if (*planned->gpu_type && gpus && *sets->items[0].gpu_type)
        snprintf(cell.text, sizeof cell.text, "%dx%dx%.20s+%dx%dx%.20s%s", sets->items[0].pods,
                 sets->items[0].gpus, sets->items[0].gpu_type, sets->items[sets->count > 1].pods,
                 sets->items[sets->count > 1].gpus, sets->items[sets->count > 1].gpu_type,
                 sets->count > 2 ? "+..." : "");
    else if (*planned->gpu_type && gpus && !one_pod && sets->count > 1)
        snprintf(cell.text, sizeof cell.text, "(%dx%d+%dx%d%s)x%.40s", sets->items[0].pods,
                 sets->items[0].gpus, sets->items[1].pods, sets->items[1].gpus,
                 sets->count > 2 ? "+..." : "", planned->gpu_type);
    else if (*planned->gpu_type && gpus)
        snprintf(cell.text, sizeof cell.text, "%d/%dx%s", planned->gpus, gpus, planned->gpu_type);
    else if (*planned->gpu_type && planned->pods > 1)
        snprintf(cell.text, sizeof cell.text, "%dx%dx%s", planned->pods, planned->gpus,
                 planned->gpu_type);
    else if (*planned->gpu_type)
        snprintf(cell.text, sizeof cell.text, "%dx%s", planned->gpus, planned->gpu_type);
    return cell;
}

struct cell cell_amount(double amount)
{
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.*f", amount != 0 && fabs(amount) < 0.0995 ? 3 : 2,
             amount);
    return cell;
}

struct cell cell_money(double amount, const char *currency)
{
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.100s %.16s", cell_amount(amount).text, currency);
    return cell;
}

char *text_of_nodes(const struct names *nodes, size_t most)
{
    struct buf text = {0};
    buf_text(&text, "");
    size_t distinct = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (!names_count(&(struct names){nodes->items, i}, nodes->items[i]) && distinct++ < most)
            buf_printf(&text, "%s%s", i ? "," : "", nodes->items[i]);
    if (distinct > most)
        buf_printf(&text, "+%zu", distinct - most);
    return buf_take(&text);
}

void columns_add_money(struct columns *table, const struct planned_run *run, const char *currency)
{
    double bill = planned_run_bill(run), energy = round((bill - run->rent) * 1e5) / 1e5;
    columns_add(table, "%s", cell_amount(run->kwh).text);
    columns_add(table, "%s", cell_amount(energy != 0 ? energy : 0).text);
    columns_add(table, "%s", cell_amount(run->rent).text);
    columns_add(table, "%s", cell_money(bill, currency).text);
    columns_add(table, "%s", cell_amount(run->late_cost).text);
}
