#include "andreas/sim/comparison.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

/* A row with a figure this large has no decimals, so that it fits a phone. */
#define WHOLE_FROM 1e4

enum figure_unit {
    FIGURE_MONEY,
    FIGURE_AMOUNT,
    FIGURE_COUNT,
    FIGURE_DURATION,
};

struct row_writer {
    const struct report *report;
    struct comparison_row *rows;
    size_t count;
};

struct figure_text figure_number(double value, int decimals)
{
    struct figure_text out = {""};
    char plain[32];
    if (fabs(value) >= 1e15) {
        snprintf(out.text, sizeof out.text, "%.3g", value);
        return out;
    }
    snprintf(plain, sizeof plain, "%.*f", decimals, fabs(value));
    size_t len = 0, whole = strcspn(plain, ".");
    if (value < 0 && strpbrk(plain, "123456789"))
        out.text[len++] = '-';
    for (size_t i = 0; plain[i]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            out.text[len++] = ',';
        out.text[len++] = plain[i];
    }
    return out;
}

struct figure_text figure_duration(double seconds)
{
    double size = fabs(seconds), unit_s = size < 90 ? 1 : size < 5400 ? 60 : SECONDS_PER_HOUR;
    struct figure_text out;
    snprintf(out.text, sizeof out.text, "%.30s %s",
             figure_number(seconds / unit_s, unit_s > 60).text,
             unit_s > 60  ? "h"
             : unit_s > 1 ? "min"
                          : "s");
    return out;
}

static struct figure_text figure_of(enum figure_unit unit, double value)
{
    if (unit == FIGURE_DURATION)
        return figure_duration(value);
    return figure_number(value, unit == FIGURE_MONEY ? 2 : unit == FIGURE_AMOUNT);
}

static bool is_zero(struct figure_text figure)
{
    return !strpbrk(figure.text, "123456789");
}

/* So that a change is the difference of the amounts that are shown. */
static double in_cents(double money)
{
    return round(100 * money) / 100;
}

static void add_row(struct row_writer *writer, const char *label, enum figure_unit unit,
                    double recorded, double simulated)
{
    struct comparison_row *row = &writer->rows[writer->count++];
    if (unit == FIGURE_MONEY) {
        recorded = in_cents(recorded);
        simulated = in_cents(simulated);
    }
    snprintf(row->label.text, sizeof row->label.text, "%.30s%s%.12s", label,
             unit == FIGURE_MONEY ? ", " : "",
             unit == FIGURE_MONEY ? report_currency(writer->report) : "");
    TEXT_MEND(row->label.text);
    if (unit != FIGURE_DURATION && fmax(recorded, simulated) >= WHOLE_FROM) {
        unit = FIGURE_COUNT;
        recorded = round(recorded);
        simulated = round(simulated);
    }
    row->recorded = figure_of(unit, recorded);
    row->simulated = figure_of(unit, simulated);
    struct figure_text change = figure_of(unit, simulated - recorded);
    snprintf(row->change.text, sizeof row->change.text, "%s%.40s",
             simulated > recorded && !is_zero(change) ? "+" : "",
             is_zero(change) ? "same" : change.text);
}

static bool has_deadlines(const struct instance *instance)
{
    for (size_t j = 0; j < instance->job_count; j++)
        if (isfinite(instance->jobs[j].spec.deadline_s))
            return true;
    return false;
}

size_t comparison_rows(const struct report *report, struct comparison_row *rows)
{
    struct row_writer writer = {report, rows, 0};
    const struct sim_team *was = &report->recorded->all, *is = &report->results->all;
    add_row(&writer, "Bill", FIGURE_MONEY, cost_bill(&was->cost), cost_bill(&is->cost));
    if (was->cost.rent > 0 || is->cost.rent > 0) {
        add_row(&writer, "Of it, electricity", FIGURE_MONEY, was->cost.energy, is->cost.energy);
        add_row(&writer, "Of it, rent", FIGURE_MONEY, was->cost.rent, is->cost.rent);
        add_row(&writer, "Of that, for empty nodes", FIGURE_MONEY, report->recorded->idle_rent,
                report->results->idle_rent);
    }
    add_row(&writer, "Energy, kWh", FIGURE_AMOUNT, was->cost.energy_kwh, is->cost.energy_kwh);
    add_row(&writer, "GPU-hours", FIGURE_AMOUNT, was->gpu_seconds / SECONDS_PER_HOUR,
            is->gpu_seconds / SECONDS_PER_HOUR);
    add_row(&writer, "Mean wait", FIGURE_DURATION, was->wait.mean_s, is->wait.mean_s);
    add_row(&writer, "Median wait", FIGURE_DURATION, was->wait.median_s, is->wait.median_s);
    add_row(&writer, "19 in 20 start within", FIGURE_DURATION, was->wait.p95_s, is->wait.p95_s);
    add_row(&writer, "Longest wait", FIGURE_DURATION, was->wait.longest_s, is->wait.longest_s);
    add_row(&writer, "Mean turnaround", FIGURE_DURATION, was->turnaround.mean_s,
            is->turnaround.mean_s);
    add_row(&writer, "Median turnaround", FIGURE_DURATION, was->turnaround.median_s,
            is->turnaround.median_s);
    add_row(&writer, "19 in 20 end within", FIGURE_DURATION, was->turnaround.p95_s,
            is->turnaround.p95_s);
    if (has_deadlines(report->instance))
        add_row(&writer, "Late jobs", FIGURE_COUNT, (double)was->late_jobs, (double)is->late_jobs);
    if (report->results->restarts)
        add_row(&writer, "Added restarts", FIGURE_COUNT, 0, (double)report->results->restarts);
    return writer.count;
}

size_t comparison_team_rows(const struct report *report, size_t team, struct comparison_row *rows)
{
    struct row_writer writer = {report, rows, 0};
    const struct sim_team *was = &report->recorded->teams[team],
                          *is = &report->results->teams[team];
    add_row(&writer, "Bill", FIGURE_MONEY, cost_bill(&was->cost), cost_bill(&is->cost));
    add_row(&writer, "GPU-hours", FIGURE_AMOUNT, was->gpu_seconds / SECONDS_PER_HOUR,
            is->gpu_seconds / SECONDS_PER_HOUR);
    add_row(&writer, "Mean wait", FIGURE_DURATION, was->wait.mean_s, is->wait.mean_s);
    add_row(&writer, "Longest wait", FIGURE_DURATION, was->wait.longest_s, is->wait.longest_s);
    add_row(&writer, "Mean turnaround", FIGURE_DURATION, was->turnaround.mean_s,
            is->turnaround.mean_s);
    if (report->recorded->late_jobs || report->results->late_jobs)
        add_row(&writer, "Late jobs", FIGURE_COUNT, (double)was->late_jobs, (double)is->late_jobs);
    return writer.count;
}

void comparison_period(const struct report *report, struct buf *out)
{
    const struct instance *instance = report->instance;
    double last_s = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        last_s = fmax(last_s, instance->jobs[j].spec.submit_s);
    buf_printf(out, "%s job%s on %s node%s", figure_number((double)instance->job_count, 0).text,
               instance->job_count == 1 ? "" : "s",
               figure_number((double)instance->node_count, 0).text,
               instance->node_count == 1 ? "" : "s");
    struct time_zone *zone = report_time_zone(report);
    if (zone)
        buf_printf(out, ", submitted from %s to %s",
                   time_zone_format(zone, instance->start_unix_s, "%-d %B %Y").text,
                   time_zone_format(zone, instance->start_unix_s + last_s, "%-d %B %Y").text);
    time_zone_free(zone);
    buf_text(out, ".");
}

void comparison_saving(const struct report *report, struct buf *out)
{
    double was = in_cents(cost_bill(&report->recorded->cost));
    double is = in_cents(cost_bill(&report->results->cost));
    const char *currency = report_currency(report), *name = report_simulated_name(report);
    struct figure_text change = figure_number(fabs(is - was), 2);
    if (is_zero(change)) {
        buf_printf(out, "With %s, the bill would have been the same: %s %s.", name,
                   figure_number(was, 2).text, currency);
        return;
    }
    buf_printf(out, "With %s, the bill would have been %s %s %s", name, change.text, currency,
               is < was ? "lower" : "higher");
    if (was > 0)
        buf_printf(out, fabs(is - was) < 0.001 * was ? " (under 0.1%%)" : " (%.1f%%)",
                   100 * fabs(is - was) / was);
    buf_printf(out, ": %s instead of %s.", figure_number(is, 2).text, figure_number(was, 2).text);
}

/* Of those that end more than a minute later than they really did, or that much sooner. */
static double share_moved(const struct report *report, int direction)
{
    size_t moved = 0, count = report->instance->job_count;
    for (size_t j = 0; j < count; j++)
        moved += direction * (report->results->finish_s[j] - report->recorded->finish_s[j]) > 60;
    return count ? (double)moved / (double)count : 0;
}

static void add_share(double share, struct buf *out)
{
    buf_printf(out, share > 0 && share < 0.01 ? "under 1%%" : "%.0f%%", 100 * share);
}

void comparison_price(const struct report *report, struct buf *out)
{
    const struct sim_team *was = &report->recorded->all, *is = &report->results->all;
    double longer_s = is->turnaround.mean_s - was->turnaround.mean_s;
    if (is_zero(figure_duration(longer_s)))
        buf_text(out, "On average, jobs would have ended when they did. Of all, ");
    else
        buf_printf(out, "On average, jobs would have ended %s %s. Of all, ",
                   figure_duration(fabs(longer_s)).text, longer_s > 0 ? "later" : "sooner");
    add_share(share_moved(report, +1), out);
    buf_text(out, " would have ended later and ");
    add_share(share_moved(report, -1), out);
    buf_printf(out, " sooner. The longest wait would have been %s, against %s.",
               figure_duration(is->wait.longest_s).text, figure_duration(was->wait.longest_s).text);
    if (has_deadlines(report->instance))
        buf_printf(out, " Of the deadlines, %zu would have been missed, against %zu.",
                   is->late_jobs, was->late_jobs);
}
