#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/sim/comparison.h"
#include "andreas/sim/report.h"

enum {
    LINE_WIDTH = 100
};

static double hours(double seconds)
{
    return seconds / SECONDS_PER_HOUR;
}

static bool has_rent(const struct instance *instance)
{
    for (size_t n = 0; n < instance->node_count; n++)
        if (instance->nodes[n].spec.rent_per_hour > 0)
            return true;
    return false;
}

/* Policies side by side */

static void add_policy(const struct sim_result *result, bool rents, bool delays, struct buf *out)
{
    buf_printf(out, "%-11s %11.3f", sim_result_name(result), result->cost.energy);
    if (rents)
        buf_printf(out, " %11.3f", result->cost.rent);
    buf_printf(out, " %11.3f", result->cost.lateness);
    if (delays)
        buf_printf(out, " %11.3f", result->cost.delay);
    buf_printf(out, " %11.3f %10.1f %9zu %9zu %9.2fh %10.2fh\n", cost_total(&result->cost),
               result->cost.energy_kwh, result->late_jobs, result->restarts,
               hours(result->all.wait.mean_s), hours(result->all.turnaround.mean_s));
}

static void add_policies(const struct report *report, struct buf *out)
{
    const struct instance *instance = report->instance;
    bool delays = false, rents = has_rent(instance);
    for (size_t j = 0; j < instance->job_count; j++)
        delays |= instance->jobs[j].spec.delay_cost_per_s > 0;
    buf_printf(out, "\n%-11s %11s%s %11s%s %11s %10s %9s %9s %10s %11s\n", "POLICY", "ENERGY",
               rents ? "        RENT" : "", "LATENESS", delays ? "       DELAY" : "", "TOTAL",
               "KWH", "LATE JOBS", "RESTARTS", "MEAN WAIT", "TURNAROUND");
    if (report->recorded)
        add_policy(report->recorded, rents, delays, out);
    for (size_t i = 0; i < report->result_count; i++)
        add_policy(&report->results[i], rents, delays, out);
    if (!isnan(report->lower_bound))
        buf_printf(out, "%-*s %11.3f\n", 35 + 12 * (delays + rents), "lower bound",
                   report->lower_bound);
    else if (!report->recorded)
        buf_text(out, "lower bound: none, since a price or a job's draw is negative\n");
    buf_printf(out,
               "\nOnly %s. TOTAL adds the notional price of time, to compare policies by.\n"
               "TURNAROUND is the mean time from a job's submission to its end.\n",
               rents ? "ENERGY and RENT are paid" : "ENERGY is paid");
}

static void add_summary(const struct instance *instance, const struct sim_result *result,
                        struct buf *out)
{
    buf_printf(out, "Under %s: %.1f GPU-hours; jobs waited %.2fh on average and %.2fh at most\n",
               policy_name(result->policy), hours(result->all.gpu_seconds),
               hours(result->all.wait.mean_s), hours(result->all.wait.longest_s));
    if (has_rent(instance))
        buf_printf(
            out,
            "The bill is %.3f, with %.3f for rented nodes that stood empty; %zu interruptions\n",
            cost_bill(&result->cost), result->idle_rent, result->interruptions);
    bool predicted = false;
    for (size_t j = 0; j < instance->job_count; j++)
        predicted |= instance_job_is_predicted(&instance->jobs[j]);
    if (predicted)
        buf_printf(out, "\n%.1f%% of jobs ran no longer than the 90%% bound given at their start\n",
                   100 * sim_share_within_bound(result));
}

static void add_teams(const struct report *report, struct buf *out)
{
    const struct sim_result *result = report->results;
    bool rents = has_rent(report->instance);
    buf_printf(out, "\nUnder %s:\n%6s %11s%s %11s %11s %10s %10s %10s %11s %11s  TEAM\n",
               policy_name(result->policy), "JOBS", "ENERGY", rents ? "        RENT" : "",
               "LATENESS", "DELAY", "LATE JOBS", "MEAN WAIT", "MAX WAIT", "TURNAROUND",
               "GPU-HOURS");
    for (size_t t = 0; t <= report->instance->team_count; t++) {
        const struct sim_team *team = &result->teams[t];
        if (!team->jobs)
            continue;
        buf_printf(out, "%6zu %11.3f", team->jobs, team->cost.energy);
        if (rents)
            buf_printf(out, " %11.3f", team->cost.rent);
        buf_printf(out, " %11.3f %11.3f %10zu %9.2fh %9.2fh %10.2fh %11.1f  ", team->cost.lateness,
                   team->cost.delay, team->late_jobs, hours(team->wait.mean_s),
                   hours(team->wait.longest_s), hours(team->turnaround.mean_s),
                   hours(team->gpu_seconds));
        buf_printable(out, report_team_name(report, t));
        buf_text(out, "\n");
    }
}

/* Beside a history */

/* Later lines are indented as far as the lead is long. */
static void add_paragraph(const char *lead, const char *text, struct buf *out)
{
    struct buf plain = {0};
    buf_printable(&plain, text);
    size_t indent = strlen(lead), column = indent;
    buf_text(out, lead);
    for (const char *word = buf_string(&plain); *word; word += strspn(word, " ")) {
        size_t len = strcspn(word, " ");
        if (column > indent && column + 1 + len > LINE_WIDTH) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        buf_printf(out, "%s%.*s", column > indent ? " " : "", (int)len, word);
        column += (column > indent) + len;
        word += len;
    }
    buf_text(out, "\n");
    buf_clear(&plain);
}

static void add_sentence(void (*write)(const struct report *, struct buf *),
                         const struct report *report, struct buf *out)
{
    struct buf text = {0};
    write(report, &text);
    add_paragraph("", text.data, out);
    buf_clear(&text);
}

static void add_totals(const struct report *report, struct buf *out)
{
    struct comparison_row rows[COMPARISON_MOST_ROWS];
    buf_printf(out, "\n%-30s %14s %14s %14s\n", "", "recorded", report_simulated_name(report),
               "change");
    for (size_t i = 0, count = comparison_rows(report, rows); i < count; i++)
        buf_printf(out, "%-30s %14s %14s %14s\n", rows[i].label.text, rows[i].recorded.text,
                   rows[i].simulated.text, rows[i].change.text);
}

/* Two lines for each team, with a column for each row of its comparison. */
static void add_team_comparisons(const struct report *report, struct buf *out)
{
    size_t team_count, *teams = report_teams(report, &team_count);
    for (size_t t = 0; t < team_count; t++) {
        struct comparison_row rows[COMPARISON_MOST_ROWS];
        size_t count = comparison_team_rows(report, teams[t], rows);
        for (int line = t ? 1 : 0; line <= 2; line++) {
            const char *sides[] = {"", "recorded", report_simulated_name(report)};
            buf_printf(out, "%s%-8s", line ? "" : "\n", sides[line]);
            for (size_t i = 0; i < count; i++) {
                const struct figure_text *cells[] = {&rows[i].label, &rows[i].recorded,
                                                     &rows[i].simulated};
                buf_printf(out, " %*s", 2 + (int)strlen(rows[i].label.text), cells[line]->text);
            }
            buf_text(out, "  ");
            buf_printable(out, line ? report_team_name(report, teams[t]) : "Team");
            buf_text(out, "\n");
        }
    }
    free(teams);
}

static void add_history(const struct report *report, struct buf *out)
{
    const struct names *warnings = &report->instance->history->warnings;
    add_sentence(comparison_period, report, out);
    buf_text(out, "\n");
    for (size_t i = 0; i < warnings->count; i++)
        add_paragraph("Warning: ", warnings->items[i], out);
    add_sentence(comparison_saving, report, out);
    add_sentence(comparison_price, report, out);
    add_totals(report, out);
    if (report->instance->team_count)
        add_team_comparisons(report, out);
    if (report->result_count > 1)
        add_policies(report, out);
    struct names assumptions = {0};
    report_assumptions(report, &assumptions);
    buf_text(out, "\nThis is a simulation, which assumes:\n");
    for (size_t i = 0; i < assumptions.count; i++)
        add_paragraph("- ", assumptions.items[i], out);
    names_clear(&assumptions);
}

void report_text(const struct report *report, struct buf *out)
{
    const struct instance *instance = report->instance;
    buf_printable(out, instance->name);
    buf_text(out, ": ");
    if (report->recorded) {
        add_history(report, out);
        return;
    }
    buf_printf(out, "%zu jobs on %zu nodes\n", instance->job_count, instance->node_count);
    add_policies(report, out);
    add_summary(instance, report->results, out);
    if (instance->team_count)
        add_teams(report, out);
}
