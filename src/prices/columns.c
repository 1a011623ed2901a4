#include "columns.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define START_WORDS "start|starting|from|begin|beginning|von|anfang|mtu|intervalstarttime"
#define TIME_WORDS                                                                                 \
    START_WORDS                                                                                    \
    "|time|timestamp|date|datetime|hour|hours|period|datum|zeit|settlementdate|" END_WORDS
#define END_WORDS                                                                                  \
    "end|ends|ending|ended|ende|he|hourending|endtime|intervalend|intervalending|intervalendtime|" \
    "periodend"
/* As in "valid to", but also in "converted to UTC". */
#define UNTIL_WORDS "to|until|till|bis|til|tot|fin|hasta"
#define HOUR_NAMES "hour|hour ending|he|hour beginning|delivery hour|stunde|hora"
#define PRICE_WORDS "price|prices|preis|prix|precio|pris|lmp"
#define UNIT_NAMES "unit|units|einheit"
#define CARBON_WORDS "intensity|carbon|co|gco"

enum {
    REMARK_ROWS = 3
};

static bool is_date(const char *text, struct stamp *stamp)
{
    return stamp_parse(text, DATE_ORDER_DMY, stamp) || stamp_parse(text, DATE_ORDER_MDY, stamp);
}

bool price_columns_is_header(const struct table_row *row)
{
    bool names_time = false;
    for (size_t i = 0; i < row->count; i++) {
        const char *cell = row->cells[i];
        if (is_date(cell, &(struct stamp){0}) || text_to_double(cell, &(double){0}))
            return false;
        names_time |= stamp_has_word(cell, TIME_WORDS) && !strstr(cell, ": ");
    }
    return names_time && row->count >= 2;
}

bool price_columns_is_data(const struct table_row *row)
{
    struct stamp stamp;
    for (size_t i = 0; i + 1 < row->count; i++)
        if (is_date(row->cells[i], &stamp) || (!i && stamp_parse_number(row->cells[i], 60, &stamp)))
            return true;
    return false;
}

static bool may_name_end(const char *name)
{
    return !stamp_has_word(name, START_WORDS) && stamp_has_word(name, END_WORDS "|" UNTIL_WORDS);
}

/* How likely it is that the column holds the times; 0 if it cannot. Starts beat ends. */
static int time_score(const char *name, const char *cell)
{
    struct stamp stamp;
    bool named = stamp_has_word(name, TIME_WORDS) || text_equal(name, "1");
    if (!is_date(cell, &stamp) && !(named && stamp_parse_number(cell, 60, &stamp)))
        return 0;
    bool is_start = stamp_has_word(name, START_WORDS);
    if (!is_start && stamp_has_word(name, "updated|update|created|published"))
        return 0;
    bool has_zone = stamp.zone.kind == ZONE_FIXED || stamp_zone_in(name).kind == ZONE_FIXED;
    return 1 + has_zone + (is_start ? 4 : may_name_end(name) ? 0 : 2);
}

static int time_column(const struct table *table, const struct table_row *row, const char *name)
{
    int best = -1, best_score = 0;
    if (name) {
        best = table_column(&table->header, name);
        return *table_cell(row, best) ? best : -1;
    }
    for (int i = 0; i < (int)row->count; i++) {
        int score = time_score(table_cell(&table->header, i), row->cells[i]);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

/* Of a file whose column of times has only dates. Starts beat ends here too. */
static void find_clock(const struct table *table, struct price_columns *out)
{
    const struct table_row *row = &table->rows[out->first_row];
    for (int i = (int)row->count - 1; i >= 0; i--)
        if (i != out->time && stamp_parse_clock(row->cells[i], &(struct stamp){0}) &&
            (out->clock < 0 || !may_name_end(table_cell(&table->header, i))))
            out->clock = i;
    if (out->clock < 0) {
        out->clock = table_column(&table->header, HOUR_NAMES);
        out->numbers_hours = out->clock >= 0;
    }
}

static enum status find_time(const struct table *table, const char *name, struct price_columns *out,
                             struct error *err)
{
    while ((out->time = time_column(table, &table->rows[out->first_row], name)) < 0)
        if (++out->first_row == table->row_count || out->first_row > REMARK_ROWS)
            return table_fail(table, table->rows, -1, err,
                              "no column holds a start time like 2026-01-31T13:00:00Z or "
                              "31.01.2026 13:00");
    const struct table_row *row = &table->rows[out->first_row];
    struct stamp stamp;
    if ((is_date(row->cells[out->time], &stamp) ||
         stamp_parse_number(row->cells[out->time], 60, &stamp)) &&
        !stamp.has_clock) {
        find_clock(table, out);
        int period = table_column(&table->header, "period|settlement period");
        if (out->clock < 0 && period >= 0)
            return table_fail(table, row, period, err,
                              "markets number periods in different ways; give each row's start as "
                              "a time of day like 13:00");
    }
    out->zone_name = table_column(&table->header, "time zone|tz|zeitzone von|zeitzone");
    out->zone = stamp_zone_in(table_cell(&table->header, out->time));
    if (out->zone.kind == ZONE_UNSTATED)
        out->zone = stamp_zone_in(table_cell(&table->header, out->clock));
    return STATUS_OK;
}

/* The column's name with the remarks below it, such as a row of units. */
static char *describe(const struct table *table, const struct price_columns *columns, int column)
{
    struct buf text = {0};
    buf_printf(&text, "%s ", table_cell(&table->header, column));
    for (size_t i = 0; i < columns->first_row; i++)
        buf_printf(&text, "%s ", table_cell(&table->rows[i], column));
    return buf_take(&text);
}

static bool has_start_column(const struct table *table)
{
    for (size_t i = 0; i < table->header.count; i++)
        if (stamp_has_word(table->header.cells[i], START_WORDS))
            return true;
    return false;
}

static bool speaks_of_ends(const char *text)
{
    return stamp_has_word(text,
                          "hour ending|hour-ending|interval ending|interval-ending|period "
                          "ending|period-ending|hourending|end of interval|end of the interval");
}

/* Fails where something hints at ends without settling it. */
static enum status find_marks(const struct table *table, struct price_columns *out,
                              struct error *err)
{
    const struct table_row *row = &table->rows[out->first_row];
    int column = out->clock >= 0 ? out->clock : out->time;
    const char *cell = table_cell(row, column);
    struct stamp stamp = {.has_clock = true};
    if (!out->numbers_hours && !is_date(cell, &stamp) && !stamp_parse_clock(cell, &stamp))
        stamp_parse_number(cell, 60, &stamp);
    char *name = describe(table, out, column), *values = describe(table, out, out->value);
    /* The names of Australia's market. Britain's SettlementDate has no time of day. */
    bool is_australian =
        table_column(&table->header, "settlementdate|interval_datetime") == column &&
        stamp.has_clock;
    bool starts = stamp.is_range || stamp_has_word(name, START_WORDS);
    bool ends = is_australian || stamp_has_word(name, END_WORDS) ||
                (may_name_end(name) && has_start_column(table));
    bool in_doubt =
        ends ? !stamp.has_clock
             : may_name_end(name) || speaks_of_ends(values) || speaks_of_ends(table->title);
    free(name);
    free(values);
    out->marks = starts ? TIME_MARKS_START : ends ? TIME_MARKS_END : TIME_MARKS_UNKNOWN;
    if (!out->marks && out->numbers_hours)
        return table_fail(table, row, column, err,
                          "markets number hours in different ways; set timeMarks to start if 13 "
                          "begins at 13:00 or to end if it ends then, or give a time of day like "
                          "13:00");
    if (!starts && in_doubt)
        return table_fail(table, &table->header, column, err,
                          "its times may start or end their intervals; set timeMarks to start or "
                          "end");
    return STATUS_OK;
}

static bool has_numbers(const struct table *table, int column)
{
    struct error ignored;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct table_row *row = &table->rows[i];
        if (strpbrk(table_cell(row, column), "0123456789"))
            return table_number(table, row, column, -1e12, 1e12, &(double){0}, &ignored) ==
                   STATUS_OK;
    }
    return false;
}

/* How likely it is that the column holds the values; 0 if it cannot. */
static int value_score(const struct table *table, const struct price_columns *columns,
                       const struct series_options *options, int column)
{
    const char *name = table_cell(&table->header, column);
    if (column == columns->time || column == columns->clock || column == columns->zone_name)
        return 0;
    if (options->value_column) {
        if (strcasecmp(name, options->value_column) == 0)
            return 3;
        if (table_column(&table->header, options->value_column) == column)
            return 2;
        return strcasestr(name, options->value_column) != NULL;
    }
    char *text = describe(table, columns, column);
    bool is_carbon = stamp_has_word(name, CARBON_WORDS);
    bool has_unit = options->carbon ? series_unit_scale(text, true) > 0
                                    : strcasestr(text, "kwh") || strcasestr(text, "mwh");
    bool hinted = stamp_has_word(text, options->carbon ? CARBON_WORDS : PRICE_WORDS) ||
                  (has_unit && is_carbon == options->carbon);
    free(text);
    return has_numbers(table, column) ? 2 + 2 * hinted : hinted;
}

static enum status find_value(const struct table *table, const struct series_options *options,
                              struct price_columns *out, struct error *err)
{
    int best_score = 0, rival = -1;
    for (int i = 0; i < (int)table->header.count; i++) {
        int score = value_score(table, out, options, i);
        if (score > best_score) {
            best_score = score;
            out->value = i;
            rival = -1;
        } else if (score && score == best_score && rival < 0) {
            rival = i;
        }
    }
    const struct table_row *header = &table->header;
    if (rival >= 0)
        return table_fail(table, header, -1, err,
                          "both \"%.60s\" and \"%.60s\" could hold the values; name one in %s",
                          table_cell(header, out->value), table_cell(header, rival),
                          options->carbon ? "intensityColumn" : "priceColumn");
    if (best_score)
        return STATUS_OK;
    if (options->value_column)
        return table_fail(table, header, -1, err, "no column \"%.60s\"", options->value_column);
    return table_fail(table, header, -1, err, "no column holds numbers");
}

/* From the column's name, else a column of units, else the title. A column may name the currency.
 */
static struct price_unit stated_unit(const struct table *table, const struct price_columns *columns,
                                     const struct table_row *row, bool carbon)
{
    char *name = describe(table, columns, columns->value);
    const char *currency = table_cell(row, table_column(&table->header, "currency"));
    const char *sources[] = {name, table_cell(row, table_column(&table->header, UNIT_NAMES)),
                             table->title};
    struct price_unit unit = {UNIT_NONE, 0};
    for (size_t i = 0; i < COUNT_OF(sources) && unit.scale == 0; i++) {
        struct price_unit next = price_unit_in(sources[i], carbon);
        if (next.kind == UNIT_NO_CURRENCY || (next.scale > 0 && unit.kind != UNIT_NONE)) {
            char *text = mem_printf("%s %s %s", currency, i ? name : "", sources[i]);
            next = price_unit_in(text, carbon);
            free(text);
        }
        unit = next.kind == UNIT_NONE ? unit : next;
    }
    free(name);
    return unit;
}

static enum status find_unit(const struct table *table, bool carbon, struct price_columns *out,
                             struct error *err)
{
    const struct table_row *first = &table->rows[out->first_row];
    out->unit = stated_unit(table, out, first, carbon);
    if (out->unit.kind == UNIT_NOT_UNDERSTOOD)
        return table_fail(table, &table->header, out->value, err,
                          "its unit is not understood; set unit to %s",
                          carbon ? "g/kWh, kg/MWh or lb/MWh" : "MWh, kWh or ct/kWh");
    int units = table_column(&table->header, UNIT_NAMES);
    for (const struct table_row *row = first; units >= 0 && row < table->rows + table->row_count;
         row++)
        if (*table_cell(row, units) &&
            strcasecmp(table_cell(row, units), table_cell(first, units)) != 0)
            return table_fail(table, row, units, err,
                              "differs from that of line %d; keep one unit in a file", first->line);
    /* Nord Pool names only the currency. */
    out->unit_is_usual = out->unit.kind == UNIT_NONE && !carbon &&
                         table_column(&table->header, "delivery start") == out->time &&
                         price_unit_names_currency(table_cell(&table->header, out->value));
    if (out->unit.kind == UNIT_NONE)
        out->unit.scale = out->unit_is_usual ? 0.001 : 1;
    return STATUS_OK;
}

enum status price_columns_find(const struct table *table, const struct series_options *options,
                               struct price_columns *out, struct error *err)
{
    *out = (struct price_columns){.clock = -1,
                                  .marks = options->time_marks,
                                  .sequence = table_column(&table->header, "sequence"),
                                  .unit = {UNIT_KNOWN, options->scale}};
    enum status st = find_time(table, options->time_column, out, err);
    if (st == STATUS_OK)
        st = find_value(table, options, out, err);
    if (st == STATUS_OK && !out->marks)
        st = find_marks(table, out, err);
    if (st == STATUS_OK && options->scale == 0)
        st = find_unit(table, options->carbon, out, err);
    return st;
}
