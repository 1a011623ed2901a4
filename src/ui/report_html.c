#include "andreas/ui/report_html.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/sim/comparison.h"
#include "andreas/ui/html.h"
#include "files.h"
#include "report_charts.h"

/* Beside a history */

static void write_comparison(const struct report *report, const struct comparison_row *rows,
                             size_t count, struct buf *out)
{
    struct buf lines = {0};
    for (const struct comparison_row *row = rows; row < rows + count; row++)
        HTML_WRITE(&lines, ui_report_html, "comparison_row", html_text("label", row->label.text),
                   html_text("recorded", row->recorded.text),
                   html_text("simulated", row->simulated.text),
                   html_text("change", row->change.text));
    HTML_WRITE(out, ui_report_html, "comparison",
               html_text("simulated", report_simulated_name(report)),
               html_markup("rows", lines.data));
    buf_clear(&lines);
}

static void write_verdict(const struct report *report, struct buf *out)
{
    const struct names *warnings = &report->instance->history->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        HTML_WRITE(out, ui_report_html, "warning", html_text("text", warnings->items[i]));
    struct buf saving = {0}, price = {0};
    comparison_saving(report, &saving);
    comparison_price(report, &price);
    HTML_WRITE(out, ui_report_html, "verdict", html_text("saving", saving.data),
               html_text("price", price.data));
    buf_clear(&saving);
    buf_clear(&price);
    struct comparison_row rows[COMPARISON_MOST_ROWS];
    write_comparison(report, rows, comparison_rows(report, rows), out);
}

static void write_team_comparisons(const struct report *report, struct buf *out)
{
    struct buf sections = {0};
    size_t count, *teams = report_teams(report, &count);
    for (size_t t = 0; t < count; t++) {
        struct comparison_row rows[COMPARISON_MOST_ROWS];
        struct buf table = {0};
        write_comparison(report, rows, comparison_team_rows(report, teams[t], rows), &table);
        size_t jobs = report->results->teams[teams[t]].jobs;
        char *size =
            mem_printf("%s job%s", figure_number((double)jobs, 0).text, jobs == 1 ? "" : "s");
        HTML_WRITE(&sections, ui_report_html, "team_comparison",
                   html_text("name", report_team_name(report, teams[t])), html_text("jobs", size),
                   html_markup("table", table.data));
        free(size);
        buf_clear(&table);
    }
    HTML_WRITE(out, ui_report_html, "team_comparisons", html_markup("teams", sections.data));
    buf_clear(&sections);
    free(teams);
}

/* Results side by side */

static void write_result(const char *name, bool chosen, const struct sim_team *jobs,
                         struct buf *out)
{
    const struct cost *cost = &jobs->cost;
    HTML_WRITE(out, ui_report_html, "result", html_text("class", chosen ? "chosen" : ""),
               html_text("name", name), html_text("bill", figure_number(cost_bill(cost), 2).text),
               html_text("rent", figure_number(cost->rent, 2).text),
               html_text("kwh", figure_number(cost->energy_kwh, 1).text),
               html_text("gpu_hours", figure_number(jobs->gpu_seconds / SECONDS_PER_HOUR, 1).text),
               html_text("wait", figure_duration(jobs->wait.mean_s).text),
               html_text("turnaround", figure_duration(jobs->turnaround.mean_s).text),
               html_count("late_jobs", jobs->late_jobs),
               html_text("notional", figure_number(cost->lateness + cost->delay, 2).text));
}

static void write_policies(const struct report *report, struct buf *out)
{
    struct buf rows = {0};
    if (report->recorded)
        write_result(sim_result_name(report->recorded), false, &report->recorded->all, &rows);
    for (size_t i = 0; i < report->result_count; i++)
        write_result(sim_result_name(&report->results[i]), i == 0, &report->results[i].all, &rows);
    HTML_WRITE(out, ui_report_html, "results", html_text("heading", "Each policy"),
               html_text("kind", "Policy"), html_markup("rows", rows.data));
    buf_clear(&rows);
    html_write(out, ui_report_html, "notional", NULL, 0);
    if (!isnan(report->lower_bound))
        HTML_WRITE(out, ui_report_html, "bound", html_number("cost", report->lower_bound, 2));
}

static void write_teams(const struct report *report, struct buf *out)
{
    struct buf rows = {0};
    size_t count, *teams = report_teams(report, &count);
    for (size_t t = 0; t < count; t++)
        write_result(report_team_name(report, teams[t]), false, &report->results->teams[teams[t]],
                     &rows);
    char *heading = mem_printf("Each team under %s", policy_name(report->results->policy));
    HTML_WRITE(out, ui_report_html, "results", html_text("heading", heading),
               html_text("kind", "Team"), html_markup("rows", rows.data));
    free(heading);
    buf_clear(&rows);
    free(teams);
}

/* How it was made */

static void write_list(const char *id, const char *heading, const struct names *lines,
                       struct buf *out)
{
    struct buf items = {0};
    for (size_t i = 0; i < lines->count; i++)
        HTML_WRITE(&items, ui_report_html, "item", html_text("text", lines->items[i]));
    if (lines->count)
        HTML_WRITE(out, ui_report_html, "list", html_text("id", id), html_text("heading", heading),
                   html_markup("items", items.data));
    buf_clear(&items);
}

static void write_method(const struct report *report, const struct time_zone *zone, struct buf *out)
{
    const struct instance_history *history = report->instance->history;
    struct names assumptions = {0};
    report_assumptions(report, &assumptions);
    write_list("assumptions", "Assumptions", &assumptions, out);
    names_clear(&assumptions);
    if (history)
        write_list("left-out", "Left out of both sides", &history->left_out, out);
    char *commands =
        mem_printf("%s%s%s", history ? history->command : "",
                   history && report->command ? "\n" : "", report->command ? report->command : "");
    HTML_WRITE(out, ui_report_html, "units", html_text("currency", report_currency(report)),
               html_text("times", zone ? time_zone_name(zone) : "Since the start of the replay."),
               html_text("commands", commands), html_text("version", ANDREAS_VERSION));
    free(commands);
}

void report_html(const struct report *report, struct buf *out)
{
    const struct instance *instance = report->instance;
    struct buf sections = {0}, period = {0};
    struct time_zone *zone = report_time_zone(report);
    if (report->recorded)
        write_verdict(report, &sections);
    if (!report->recorded || report->result_count > 1)
        write_policies(report, &sections);
    if (instance->team_count)
        (report->recorded ? write_team_comparisons : write_teams)(report, &sections);
    report_charts(report, zone, &sections);
    write_method(report, zone, &sections);
    comparison_period(report, &period);
    char *title = report->recorded
                      ? mem_printf("What %s would have changed", report_simulated_name(report))
                      : mem_string("A simulated workload");
    HTML_WRITE(out, ui_report_html, "page", html_markup("css", ui_report_css),
               html_text("title", title), html_text("name", instance->name),
               html_text("period", period.data), html_text("source", instance->source),
               html_markup("sections", sections.data));
    free(title);
    time_zone_free(zone);
    buf_clear(&period);
    buf_clear(&sections);
}
