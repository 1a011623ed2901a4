#include "report_charts.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/ui/chart.h"
#include "andreas/ui/html.h"
#include "files.h"

enum {
    MOST_ROWS = 200,
    MOST_BARS = 30000,
    SAMPLES = 180,
};

/* Means over equal parts of the axis. */
struct chart_samples {
    double width_s;
    double values[SAMPLES];
};

static void add_stretch(struct chart_samples *samples, double from_s, double to_s, double value)
{
    double width_s = samples->width_s;
    for (int i = (int)fmin(fmax(from_s / width_s, 0), SAMPLES); i < SAMPLES && i * width_s < to_s;
         i++)
        samples->values[i] +=
            value * (fmin(to_s, (i + 1) * width_s) - fmax(from_s, i * width_s)) / width_s;
}

static void sample_use(const struct instance *instance, const struct sim_result *result,
                       struct chart_samples *samples)
{
    (void)instance;
    for (size_t r = 0; r < result->run_count; r++)
        add_stretch(samples, result->runs[r].start_s, result->runs[r].end_s, result->runs[r].gpus);
}

static void sample_waiting(const struct instance *instance, const struct sim_result *result,
                           struct chart_samples *samples)
{
    for (size_t j = 0; j < instance->job_count; j++)
        add_stretch(samples, instance->jobs[j].spec.submit_s, result->start_s[j], 1);
}

static void write_curves(const struct report *report, const struct chart_axis *axis,
                         void (*sample)(const struct instance *, const struct sim_result *,
                                        struct chart_samples *),
                         const char *title, struct buf *out)
{
    const struct sim_result *results[] = {report->results, report->recorded};
    struct tariff curves[COUNT_OF(results)] = {0};
    size_t count = report->recorded ? 2 : 1;
    for (size_t c = 0; c < count; c++) {
        struct chart_samples samples = {.width_s = (axis->to_s - axis->from_s) / SAMPLES};
        sample(report->instance, results[c], &samples);
        for (int i = 0; i < SAMPLES; i++)
            tariff_add(&curves[c], axis->from_s + i * samples.width_s, samples.values[i]);
    }
    if (report->recorded)
        HTML_WRITE(out, ui_report_html, "legend",
                   html_text("simulated", report_simulated_name(report)));
    chart_curves(out, axis, curves, count, title);
    for (size_t c = 0; c < count; c++)
        tariff_clear(&curves[c]);
}

static char *tooltip(const struct instance *instance, const struct sim_run *run)
{
    const struct instance_job *job = &instance->jobs[run->job];
    const struct snapshot_node_spec *node = &instance->nodes[run->node].spec;
    return mem_printf(
        "%s (%s): %d x %s on %s, %s to %s; deadline %s", job->spec.name,
        instance->workloads[job->workload].name, run->gpus, instance->types[node->type].name,
        node->name, timefmt_duration(run->start_s).text, timefmt_duration(run->end_s).text,
        isinf(job->spec.deadline_s) ? "none" : timefmt_duration(job->spec.deadline_s).text);
}

static void write_gantt(const struct instance *instance, const struct sim_result *result,
                        const struct chart_axis *axis, struct buf *out)
{
    size_t row_count = instance->node_count < MOST_ROWS ? instance->node_count : MOST_ROWS;
    struct chart_row *rows = MEM_NEW(struct chart_row, row_count);
    for (size_t n = 0; n < row_count; n++)
        rows[n] = (struct chart_row){instance->nodes[n].spec.name, instance->nodes[n].spec.gpus};
    struct chart_bar *bars = MEM_NEW(struct chart_bar, MOST_BARS);
    size_t count = 0;
    for (size_t r = 0; r < result->run_count && count < MOST_BARS; r++) {
        const struct sim_run *run = &result->runs[r];
        const struct instance_job *job = &instance->jobs[run->job];
        if ((size_t)run->node < row_count)
            bars[count++] = (struct chart_bar){
                .row = (size_t)run->node,
                .gpus = run->gpus,
                .start_s = run->start_s,
                .end_s = run->end_s,
                .late_from_s = job->spec.deadline_s + 1e-3,
                .colour = run->job,
                .label = job->spec.name,
                .tooltip = tooltip(instance, run),
            };
    }
    struct buf partial = {0};
    if (count < result->run_count)
        HTML_WRITE(&partial, ui_report_html, "partial", html_count("shown", count),
                   html_count("runs", result->run_count), html_count("nodes", row_count));
    HTML_WRITE(out, ui_report_html, "schedule", html_text("policy", policy_name(result->policy)),
               html_markup("partial", partial.data));
    buf_clear(&partial);
    chart_gantt(out, axis, rows, row_count, bars, count);
    for (size_t b = 0; b < count; b++)
        free((char *)bars[b].tooltip);
    free(bars);
    free(rows);
}

void report_charts(const struct report *report, const struct time_zone *zone, struct buf *out)
{
    const struct instance *instance = report->instance;
    double end_s = fmax(report->results->end_s, report->recorded ? report->recorded->end_s : 0);
    struct chart_axis axis = {
        .to_s = fmax(end_s, 1), .zone = zone, .zero_s = instance->start_unix_s};
    html_write(out, ui_report_html, "use", NULL, 0);
    write_curves(report, &axis, sample_use, "Busy GPUs over time", out);
    html_write(out, ui_report_html, "waiting", NULL, 0);
    write_curves(report, &axis, sample_waiting, "Jobs waiting over time", out);
    if (instance->tariff.count > 1) {
        HTML_WRITE(out, ui_report_html, "prices", html_text("currency", report_currency(report)));
        chart_prices(out, &axis, &instance->tariff);
    }
    if (!report->recorded)
        write_gantt(instance, report->results, &axis, out);
}
