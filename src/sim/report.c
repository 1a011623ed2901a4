#include "andreas/sim/report.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"

const char *report_currency(const struct report *report)
{
    return report->instance->currency ? report->instance->currency : "money units";
}

const char *report_simulated_name(const struct report *report)
{
    enum policy policy = report->results->policy;
    return policy == POLICY_HORIZON ? "andreas" : policy_name(policy);
}

const char *report_team_name(const struct report *report, size_t team)
{
    return team ? report->instance->teams[team - 1].name : "(none)";
}

static int compare_use(const void *left, const void *right, void *teams)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double more =
        ((struct sim_team *)teams)[b].gpu_seconds - ((struct sim_team *)teams)[a].gpu_seconds;
    if (more != 0)
        return more > 0 ? 1 : -1;
    return a < b ? -1 : 1;
}

size_t *report_teams(const struct report *report, size_t *count)
{
    size_t *order = MEM_NEW(size_t, report->instance->team_count + 1);
    *count = 0;
    for (size_t t = 0; t <= report->instance->team_count; t++)
        if (report->results->teams[t].jobs)
            order[(*count)++] = t;
    qsort_r(order, *count, sizeof *order, compare_use, report->results->teams);
    return order;
}

struct time_zone *report_time_zone(const struct report *report)
{
    const struct instance *instance = report->instance;
    if (instance->start_unix_s == 0)
        return NULL;
    struct time_zone *zone = instance->history ? time_zone_new(instance->history->time_zone) : NULL;
    return zone ? zone : time_zone_new("UTC");
}

static void describe_prices(const struct report *report, struct buf *out)
{
    const struct tariff *tariff = &report->instance->tariff;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = tariff_step_at(tariff, 0); i <= tariff_step_at(tariff, report->results->end_s);
         i++) {
        low = fmin(low, tariff->steps[i].price_per_kwh);
        high = fmax(high, tariff->steps[i].price_per_kwh);
    }
    if (low == high)
        buf_printf(out,
                   "A kWh costs %g %s at all times, so putting a job off buys no cheaper power.",
                   low, report_currency(report));
    else
        buf_printf(out, "A kWh costs from %g to %g %s, and the planner knows all prices ahead.",
                   low, high, report_currency(report));
    buf_printf(out,
               " Only power above idle is counted, times a PUE of %g for cooling and losses. The "
               "purchase and upkeep of owned nodes are not.",
               report->instance->pue);
}

static void describe_knowledge(const struct instance *instance, struct buf *out)
{
    size_t told = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        told += instance->jobs[j].declared == DECLARED_ESTIMATE;
    if (told && instance->runtime_error > 0)
        buf_printf(out, "The planner is told the run time of %zu of the %zu jobs, to within %g%%.",
                   told, instance->job_count, 100 * instance->runtime_error);
    else if (told)
        buf_printf(out, "The planner is told the run time of %zu of the %zu jobs.", told,
                   instance->job_count);
}

static void describe_settings(const struct report *report, struct buf *out)
{
    const struct instance_settings *settings = &report->instance->settings;
    buf_printf(out, "The planner's settings: start delay %s, ",
               timefmt_duration(settings->start_delay_s).text);
    buf_printf(out, "stop delay %s, least run %s, least saving %g %s, starvation time %s.",
               timefmt_duration(settings->stop_delay_s).text,
               timefmt_duration(settings->min_run_s).text, settings->min_saving,
               report_currency(report), timefmt_duration(settings->starvation_s).text);
}

static void add_sentence(struct buf *sentence, struct names *out)
{
    if (sentence->len)
        names_add(out, sentence->data);
    buf_clear(sentence);
}

void report_assumptions(const struct report *report, struct names *out)
{
    const struct instance_history *history = report->instance->history;
    struct buf sentence = {0};
    if (history)
        names_add(
            out, "The recorded side has the history's starts and ends. Its bill is not an invoice: "
                 "both sides are priced by the same model.");
    if (report->resized)
        names_add(
            out,
            "--nodes changes the cluster of the replay alone. The recorded side keeps its own.");
    describe_prices(report, &sentence);
    add_sentence(&sentence, out);
    if (history && report->recorded->cost.rent + report->results->cost.rent > 0)
        names_add(out,
                  "On both sides, a rented node is paid for only while it starts, runs jobs and "
                  "lingers. Rent for empty nodes is in no team's bill. A live cluster may rent "
                  "much more than its replay does.");
    describe_knowledge(report->instance, &sentence);
    add_sentence(&sentence, out);
    for (size_t i = 0; history && i < history->assumptions.count; i++)
        names_add(out, history->assumptions.items[i]);
    describe_settings(report, &sentence);
    add_sentence(&sentence, out);
}
