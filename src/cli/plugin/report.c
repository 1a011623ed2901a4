#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/csv.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/cache/watch.h"
#include "andreas/objects/ledger.h"
#include "chargeback.h"
#include "columns.h"
#include "overdue.h"
#include "session.h"

enum {
    DEFAULT_DAYS = 30,
    CSV_DIGITS = 10,
};

struct row {
    char namespace[64];
    struct ledger_day sum; /* day_s is 0 for the whole period */
};

struct ledger_report {
    double first_s, last_s; /* the starts of the first and the last day */
    bool by_day;
    struct row *rows;
    size_t count;
    struct entries overdue; /* now, if the period reaches today */
    double now_s;
    struct chargeback charges; /* if it is asked for */
    struct chargeback pools;
};

static const struct figure {
    const char *json, *csv;
    size_t offset;
    double unit;
} figures[] = {
    {"jobs", "jobs", offsetof(struct ledger_day, jobs), 1},
    {"succeeded", "succeeded", offsetof(struct ledger_day, succeeded), 1},
    {"deadlines", "deadlines", offsetof(struct ledger_day, deadlines), 1},
    {"deadlinesMet", "deadlines_met", offsetof(struct ledger_day, deadlines_met), 1},
    {"gpuHours", "gpu_hours", offsetof(struct ledger_day, gpu_s), 3600},
    {"kWh", "kwh", offsetof(struct ledger_day, kwh), 1},
    {"energyCost", "energy_cost", offsetof(struct ledger_day, energy_cost), 1},
    {"lateHours", "late_hours", offsetof(struct ledger_day, late_s), 3600},
    {"lateCost", "late_cost", offsetof(struct ledger_day, late_cost), 1},
    {"baselineCost", "baseline_cost", offsetof(struct ledger_day, baseline_cost), 1},
    {"restarts", "restarts", offsetof(struct ledger_day, restarts), 1},
    {"cancelled", "cancelled", offsetof(struct ledger_day, cancelled), 1},
    {"co2Kg", "co2_kg", offsetof(struct ledger_day, co2_kg), 1},
    {"rent", "rent", offsetof(struct ledger_day, rent), 1},
    {"charge", "charge", offsetof(struct ledger_day, charge), 1},
    {"baselineBill", "baseline_bill", offsetof(struct ledger_day, baseline_bill), 1},
    {"saving", "saving", offsetof(struct ledger_day, saving), 1},
};

static double *field(const struct ledger_day *day, const struct figure *figure)
{
    return (double *)((const char *)day + figure->offset);
}

/* To the row of that day and currency, among those from `first` on. Makes it if need be. */
static void add_to_rows(struct row **rows, size_t *count, size_t first, const char *namespace,
                        double day_s, const struct ledger_day *day)
{
    struct row wanted = {.sum.day_s = day_s};
    TEXT_SET(wanted.namespace, namespace);
    TEXT_SET(wanted.sum.currency, day->currency);
    TEXT_MEND(wanted.sum.currency);
    size_t at = first;
    while (at < *count && ((*rows)[at].sum.day_s != day_s ||
                           !text_equal((*rows)[at].sum.currency, wanted.sum.currency)))
        at++;
    if (at == *count)
        *MEM_PUSH(*rows, *count) = wanted;
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *field(&(*rows)[at].sum, &figures[i]) += *field(day, &figures[i]);
}

static void add_ledger(void *context, const json_t *config_map)
{
    struct ledger_report *report = context;
    struct ledger *ledger = ledger_decode(config_map, NULL);
    if (ledger->too_new || !*ledger->currency)
        print_line(stderr, "Warning: the ledger of %s is left out: %s", ledger->object.namespace,
                   ledger->too_new ? "it needs a later release of this plugin"
                                   : "it cannot be read");
    size_t first = report->count;
    for (const struct ledger_day *day = ledger->days; day < ledger->days + ledger->day_count; day++)
        if (day->day_s >= report->first_s && day->day_s <= report->last_s)
            add_to_rows(&report->rows, &report->count, first, ledger->object.namespace,
                        report->by_day ? day->day_s : 0, day);
    if (report->charges.by)
        chargeback_add(&report->charges, ledger);
    chargeback_add(&report->pools, ledger);
    object_drop(ledger);
}

static void print_csv(const struct ledger_report *report, bool titles)
{
    static const char *const leading[] = {"namespace", "first_day", "last_day", "currency"};
    struct buf text = {0};
    struct table_writer writer = {.out = &text};
    for (size_t i = 0; titles && i < COUNT_OF(leading) + COUNT_OF(figures); i++)
        table_write_text(&writer,
                         i < COUNT_OF(leading) ? leading[i] : figures[i - COUNT_OF(leading)].csv);
    if (titles)
        table_end_row(&writer);
    for (size_t r = 0; r < report->count; r++) {
        const struct row *row = &report->rows[r];
        table_write_text(&writer, row->namespace);
        table_write_text(&writer,
                         chargeback_date(report->by_day ? row->sum.day_s : report->first_s).text);
        table_write_text(&writer,
                         chargeback_date(report->by_day ? row->sum.day_s : report->last_s).text);
        table_write_text(&writer, row->sum.currency);
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            table_write_number(&writer, *field(&row->sum, &figures[i]) / figures[i].unit,
                               CSV_DIGITS);
        table_end_row(&writer);
    }
    fputs(buf_string(&text), stdout);
    buf_clear(&text);
}

static json_t *to_json(const struct ledger_report *report)
{
    json_t *items = report->charges.by ? chargeback_to_json(&report->charges) : json_array();
    for (size_t r = 0; !report->charges.by && r < report->count; r++) {
        const struct row *row = &report->rows[r];
        json_t *item = json_pack("{ss ss* ss}", "namespace", row->namespace, "day",
                                 report->by_day ? chargeback_date(row->sum.day_s).text : NULL,
                                 "currency", row->sum.currency);
        for (size_t i = 0; i < COUNT_OF(figures); i++) {
            double value = *field(&row->sum, &figures[i]) / figures[i].unit;
            bool whole = value == floor(value) && fabs(value) < 1e15;
            json_object_set_new(item, figures[i].json,
                                whole ? json_integer((json_int_t)value) : json_real(value));
        }
        json_array_append_new(items, item);
    }
    return json_pack("{ss ss so so so}", "firstDay", chargeback_date(report->first_s).text,
                     "lastDay", chargeback_date(report->last_s).text, "items", items, "pools",
                     chargeback_to_json(&report->pools), "overdue",
                     overdue_to_json(&report->overdue, report->now_s));
}

static void add_row(struct columns *table, const struct row *row, bool by_day)
{
    const struct ledger_day *sum = &row->sum;
    columns_add(table, "%s", row->namespace);
    if (by_day)
        columns_add(table, "%s", sum->day_s != 0 ? chargeback_date(sum->day_s).text : "");
    columns_add(table, "%.0f", sum->jobs);
    columns_add(table, "%.0f", sum->jobs - sum->succeeded - sum->cancelled);
    columns_add(table, "%.0f", sum->cancelled);
    columns_add(table, "%.0f/%.0f", sum->deadlines_met, sum->deadlines);
    columns_add(table, "%s", timefmt_duration(round(sum->late_s)).text);
    columns_add(table, "%s", cell_amount(sum->gpu_s / 3600).text);
    columns_add(table, "%s", cell_amount(sum->kwh).text);
    columns_add(table, "%s", cell_amount(sum->co2_kg).text);
    columns_add(table, "%s", cell_amount(sum->energy_cost).text);
    columns_add(table, "%s", cell_amount(sum->rent).text);
    columns_add(table, "%s", cell_amount(sum->charge).text);
    columns_add(table, "%s",
                cell_money(sum->energy_cost + sum->rent + sum->charge, row->sum.currency).text);
    columns_add(table, "%s", cell_amount(sum->late_cost).text);
    columns_end_row(table);
}

static void print_table(const struct ledger_report *report, bool titles)
{
    struct columns table = {0};
    if (titles) {
        printf("Jobs that ended from %s to %s (UTC). Energy is modelled, and lateness is not "
               "paid.\n\n",
               chargeback_date(report->first_s).text, chargeback_date(report->last_s).text);
        columns_add_titles(&table, report->by_day ? "NAMESPACE|DAY" : "NAMESPACE");
        columns_add_titles(&table,
                           "JOBS|FAILED|CANCELLED|DEADLINES-MET|LATE|GPU-HOURS|KWH|CARBON-KG|"
                           "ENERGY|RENT|CHARGE|COST|LATENESS");
        columns_end_row(&table);
    }
    struct row *totals = NULL;
    size_t total_count = 0;
    for (size_t r = 0; r < report->count; r++) {
        add_row(&table, &report->rows[r], report->by_day);
        add_to_rows(&totals, &total_count, 0, "TOTAL", 0, &report->rows[r].sum);
    }
    for (size_t t = 0; titles && report->count > total_count && t < total_count; t++)
        add_row(&table, &totals[t], report->by_day);
    free(totals);
    columns_print(&table);
}

/* A date, an RFC 3339 time, or a duration that ends with today. */
static bool read_day(const char *text, double today_s, double *day_s)
{
    char *midnight = mem_printf("%sT00:00:00Z", text);
    for (char *c = midnight; *c; c++)
        if (*c == '/' || *c == '.')
            *c = '-';
    double ago_s;
    bool known = timefmt_parse_time(midnight, day_s) || timefmt_parse_time(text, day_s);
    free(midnight);
    if (!known && (known = timefmt_parse_duration(text, &ago_s)))
        *day_s = fmax(today_s - fmax(ceil(ago_s / SECONDS_PER_DAY) - 1, 0) * SECONDS_PER_DAY, 0);
    *day_s = floor(*day_s / SECONDS_PER_DAY) * SECONDS_PER_DAY;
    return known;
}

static enum status read_period(struct session *session, struct ledger_report *report,
                               struct error *err)
{
    const char *since = session->values[OPT_SINCE], *until = session->values[OPT_UNTIL];
    double today_s = report->last_s = floor(report->now_s / SECONDS_PER_DAY) * SECONDS_PER_DAY;
    if (until && !read_day(until, today_s, &report->last_s))
        return session_misuse(session, err, "--until: \"%s\" is not a date like 2026-03-31", until);
    report->first_s = report->last_s - (DEFAULT_DAYS - 1) * SECONDS_PER_DAY;
    if (since && !read_day(since, today_s, &report->first_s))
        return session_misuse(session, err,
                              "--since: \"%s\" is not a date like 2026-03-01 or a duration like 7d",
                              since);
    if (report->first_s > report->last_s)
        return session_misuse(session, err, "the first day, %s, is after the last, %s",
                              chargeback_date(report->first_s).text,
                              chargeback_date(report->last_s).text);
    if (today_s - report->first_s >= LEDGER_MAX_DAYS * SECONDS_PER_DAY)
        print_line(stderr, "Warning: a ledger keeps %d days, so earlier ones may be missing.",
                   LEDGER_MAX_DAYS);
    return STATUS_OK;
}

static enum status read_grouping(struct session *session, struct ledger_report *report,
                                 struct error *err)
{
    const char *name = session->values[OPT_BY];
    report->pools = (struct chargeback){chargeback_grouping("pool"), report->first_s,
                                        report->last_s, .by_day = report->by_day};
    report->charges = report->pools;
    report->charges.by = name ? chargeback_grouping(name) : NULL;
    if (name && !report->charges.by)
        return session_misuse(session, err, "--by: \"%s\" is not one of " CHARGEBACK_CHOICES, name);
    if (report->charges.by == report->pools.by && !session->values[OPT_NAMESPACE])
        session->values[OPT_ALL_NAMESPACES] = "true"; /* they are in andreas's own ledger */
    return STATUS_OK;
}

static void print_tables(const struct session *session, const struct ledger_report *report,
                         bool titles)
{
    bool of_pools = report->charges.by == report->pools.by;
    if (report->charges.by && !chargeback_is_empty(&report->charges))
        chargeback_print_table(&report->charges, titles);
    else if (!report->charges.by && report->count)
        print_table(report, titles);
    else
        print_line(stderr, "No %s in %s from %s to %s (UTC).",
                   of_pools ? "rented node is on record" : "job ended",
                   session->namespace ? session->namespace : "any namespace",
                   chargeback_date(report->first_s).text, chargeback_date(report->last_s).text);
    if (titles && !of_pools && !chargeback_is_empty(&report->pools)) {
        putchar('\n');
        chargeback_print_table(&report->pools, titles);
    }
}

static enum status run(struct session *session, struct error *err)
{
    struct ledger_report report = {.by_day = session->values[OPT_BY_DAY], .now_s = clock_wall_s()};
    enum status status = read_period(session, &report, err);
    if (status == STATUS_OK)
        status = read_grouping(session, &report, err);
    if (status == STATUS_OK)
        status = session_connect(session, err);
    struct kube_listing listing = {watch_ref(KIND_LEDGER, NULL), "metadata.name=" LEDGER_NAME,
                                   .each = add_ledger, .context = &report};
    listing.collection.namespace = session->namespace;
    if (status == STATUS_OK)
        status = kube_list(session->api, &listing, NULL, err);
    if (status == STATUS_OK && report.now_s < report.last_s + SECONDS_PER_DAY)
        report.overdue = overdue_list(session, report.now_s);
    bool titles = !session->values[OPT_NO_HEADERS];
    if (status == STATUS_OK && session_format_is(session, "json"))
        print_json(to_json(&report));
    else if (status == STATUS_OK && session_format_is(session, "csv") && report.charges.by)
        chargeback_print_csv(&report.charges, titles);
    else if (status == STATUS_OK && session_format_is(session, "csv"))
        print_csv(&report, titles);
    else if (status == STATUS_OK)
        print_tables(session, &report, titles);
    if (!session_format_is(session, "json"))
        overdue_print(titles && !session_format_is(session, "csv") ? stdout : stderr,
                      &report.overdue, report.now_s);
    entries_clear(&report.overdue);
    chargeback_clear(&report.charges);
    chargeback_clear(&report.pools);
    free(report.rows);
    return status;
}

const struct verb verb_report = {
    "report",
    "",
    "Sums the energy, cost and lateness of ended jobs by namespace, deleted ones included. A job\n"
    "counts on the day (UTC) on which it ended. The default period is the last 30 days.\n"
    "COST is electricity, rent and the charge for owned GPUs. -A adds the bills of rented pools.\n"
    "Jobs that are past their deadline and have not ended are listed below.",
    OPT(NAMESPACE) | OPT(ALL_NAMESPACES) | OPT(SINCE) | OPT(UNTIL) | OPT(BY) | OPT(BY_DAY) |
        OPT(NO_HEADERS),
    "json|csv",
    0,
    run,
};
