#include "andreas/ui/chart.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/ui/html.h"
#include "files.h"

/* Across, all is in percent of the chart's width; down, in pixels. */
#define AXIS_HEIGHT 18.0
#define STEPS_HEIGHT 150.0
#define LABEL_HEIGHT 20.0
#define LETTER_WIDTH 0.65 /* on a wide screen, the only kind that shows the labels of bars */
#define THINNEST_BAR 0.05
#define LAST_TICK 83 /* leaves room for its label on a phone */

enum {
    COLOURS = 8,
    MOST_TICKS = 8,
    ROW_LABEL_BYTES = 44,
};

/* A bar, or the part of one that lies on adjacent lanes of its row. */
struct piece {
    const struct chart_bar *bar;
    size_t lane;
    size_t lanes;
};

struct lanes {
    double *busy_until_s;
    size_t count;
    double top;
};

static double x_of(const struct chart_axis *axis, double time_s)
{
    double share = (time_s - axis->from_s) / fmax(axis->to_s - axis->from_s, 1e-9);
    return 100 * fmin(fmax(share, 0), 1);
}

static double tick_step_s(double span_s)
{
    static const double steps_s[] = {1,   2,    5,    10,   30,    60,    120,   300,
                                     600, 1800, 3600, 7200, 10800, 21600, 43200, 86400};
    for (size_t i = 0; i < COUNT_OF(steps_s); i++)
        if (span_s <= steps_s[i] * MOST_TICKS)
            return steps_s[i];
    return 86400 * ceil(span_s / 86400 / MOST_TICKS);
}

static struct html_slot px(const char *name, double pixels)
{
    return html_number(name, pixels, 1);
}

static struct html_slot percent(const char *name, double value)
{
    return html_number(name, value, 3);
}

static struct time_text tick_label(const struct chart_axis *axis, double time_s, double step_s)
{
    if (!axis->zone)
        return timefmt_duration(time_s - axis->from_s);
    const char *format = step_s >= 86400   ? "%-d %b"
                         : step_s >= 10800 ? "%a %R"
                         : step_s >= 60    ? "%R"
                                           : "%T";
    /* A day's tick stays on its day when the clocks change. */
    return time_zone_format(axis->zone, axis->zero_s + time_s + (step_s >= 86400 ? 7200 : 0),
                            format);
}

static void draw_axis(struct buf *out, const struct chart_axis *axis, double height)
{
    double step_s = tick_step_s(axis->to_s - axis->from_s), first_s = axis->from_s;
    if (axis->zone) {
        double unix_s = axis->zero_s + axis->from_s, unit_s = fmin(step_s, 86400);
        double clock_s = unix_s + (double)time_zone_clock(axis->zone, unix_s).tm_gmtoff;
        first_s += ceil(clock_s / unit_s) * unit_s - clock_s;
    }
    for (int tick = 0; tick <= MOST_TICKS && x_of(axis, first_s + tick * step_s) <= LAST_TICK;
         tick++) {
        double time_s = first_s + tick * step_s;
        HTML_WRITE(out, ui_chart_html, "tick", percent("x", x_of(axis, time_s)),
                   px("bottom", height + AXIS_HEIGHT), html_text("class", tick % 2 ? "odd" : ""),
                   html_text("label", tick_label(axis, time_s, step_s).text));
    }
}

/* Writes the shapes as one chart, and clears them. */
static void write_chart(struct buf *out, const char *title, double height, struct buf *shapes)
{
    HTML_WRITE(out, ui_chart_html, "chart", html_number("height", height + AXIS_HEIGHT, 0),
               html_text("title", title), html_markup("shapes", shapes->data));
    buf_clear(shapes);
}

/* A long label keeps its end, which is where node names differ. */
static void draw_row(struct buf *out, const char *label, double y, double height)
{
    const char *end = label;
    if (strlen(label) > ROW_LABEL_BYTES)
        for (end += strlen(label) - ROW_LABEL_BYTES + 1; (*end & 0xC0) == 0x80;)
            end++;
    HTML_WRITE(out, ui_chart_html, "row", px("y", y), px("height", height),
               html_text("label", label), html_text("cut", end == label ? "" : "\u2026"),
               html_text("end", end));
}

static int compare_starts(const void *left, const void *right)
{
    const struct chart_bar *a = *(const struct chart_bar *const *)left;
    const struct chart_bar *b = *(const struct chart_bar *const *)right;
    if (a->start_s != b->start_s)
        return a->start_s < b->start_s ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Gives each bar the first free lanes of its row. */
static size_t lay_out(const struct chart_bar *bars, size_t bar_count, struct lanes *rows,
                      struct piece **pieces)
{
    const struct chart_bar **order = MEM_NEW(const struct chart_bar *, bar_count);
    for (size_t b = 0; b < bar_count; b++)
        order[b] = &bars[b];
    qsort(order, bar_count, sizeof(const struct chart_bar *), compare_starts);
    size_t count = 0;
    for (size_t b = 0; b < bar_count; b++) {
        const struct chart_bar *bar = order[b];
        struct lanes *row = &rows[bar->row];
        struct piece *last = NULL;
        for (size_t lane = 0, left = (size_t)bar->gpus; left; lane++) {
            if (lane == row->count)
                *MEM_PUSH(row->busy_until_s, row->count) = -INFINITY;
            if (row->busy_until_s[lane] > bar->start_s)
                continue;
            row->busy_until_s[lane] = bar->end_s;
            left--;
            if (last && last->lane + last->lanes == lane)
                last->lanes++;
            else
                *(last = MEM_PUSH(*pieces, count)) = (struct piece){bar, lane, 1};
        }
    }
    free(order);
    return count;
}

static void draw_piece(struct buf *out, const struct chart_axis *axis, const struct chart_bar *bar,
                       double y, double height)
{
    if (bar->end_s < axis->from_s || bar->start_s > axis->to_s)
        return;
    double x = x_of(axis, bar->start_s), end_x = x_of(axis, bar->end_s);
    struct buf overlay = {0};
    if (bar->late_from_s < bar->end_s) {
        double late_x = fmax(x, x_of(axis, bar->late_from_s));
        HTML_WRITE(&overlay, ui_chart_html, "late", percent("x", late_x), px("y", y),
                   percent("width", fmax(end_x - late_x, THINNEST_BAR)), px("height", height));
    }
    if (bar->label && height >= 11 && end_x - x > LETTER_WIDTH * (double)(strlen(bar->label) + 1))
        HTML_WRITE(&overlay, ui_chart_html, "bar_label", percent("x", x),
                   px("y", y + height / 2 + 4), html_text("label", bar->label));
    HTML_WRITE(out, ui_chart_html, "bar", html_text("tooltip", bar->tooltip),
               html_count("colour", bar->colour % COLOURS), percent("x", x), px("y", y),
               percent("width", fmax(end_x - x, THINNEST_BAR)), px("height", height),
               html_markup("overlay", overlay.data));
    buf_clear(&overlay);
}

void chart_gantt(struct buf *out, const struct chart_axis *axis, const struct chart_row *rows,
                 size_t row_count, const struct chart_bar *bars, size_t bar_count)
{
    struct lanes *lanes = MEM_NEW(struct lanes, row_count + 1);
    struct piece *pieces = NULL;
    size_t piece_count = lay_out(bars, bar_count, lanes, &pieces);
    double all_lanes = 0;
    for (size_t r = 0; r < row_count; r++)
        all_lanes += fmax(rows[r].gpus, (double)lanes[r].count);
    double lane_height = fmin(fmax(700 / fmax(all_lanes, 1), 3), 16);
    lanes[0].top = LABEL_HEIGHT;
    for (size_t r = 0; r < row_count; r++) {
        double height = fmax(rows[r].gpus, (double)lanes[r].count) * lane_height;
        lanes[r + 1].top = lanes[r].top + height + LABEL_HEIGHT;
    }

    struct buf shapes = {0};
    for (size_t r = 0; r < row_count; r++)
        draw_row(&shapes, rows[r].label, lanes[r].top,
                 lanes[r + 1].top - lanes[r].top - LABEL_HEIGHT);
    draw_axis(&shapes, axis, lanes[row_count].top - LABEL_HEIGHT);
    for (size_t p = 0; p < piece_count; p++)
        draw_piece(&shapes, axis, pieces[p].bar,
                   lanes[pieces[p].bar->row].top + (double)pieces[p].lane * lane_height,
                   (double)pieces[p].lanes * lane_height - 0.5);
    write_chart(out, "Jobs on GPUs over time", lanes[row_count].top - LABEL_HEIGHT, &shapes);
    for (size_t r = 0; r < row_count; r++)
        free(lanes[r].busy_until_s);
    free(lanes);
    free(pieces);
}

struct chart_range {
    double low, high;
};

static double y_of(double value, struct chart_range range)
{
    return STEPS_HEIGHT - 1 - (STEPS_HEIGHT - 10) * (value - range.low) / (range.high - range.low);
}

/* The least number of two digits that is at least as large and that halves evenly. */
static double rounded_up(double value)
{
    double unit = 2 * pow(10, floor(log10(value)) - 1);
    return value > 0 ? unit * ceil(value / unit) : 0;
}

static struct chart_range range_of(const struct chart_axis *axis, const struct tariff *curves,
                                   size_t count)
{
    double low = 0, high = 0;
    for (const struct tariff *curve = curves; curve < curves + count; curve++)
        for (size_t i = tariff_step_at(curve, axis->from_s); i <= tariff_step_at(curve, axis->to_s);
             i++) {
            low = fmin(low, curve->steps[i].price_per_kwh);
            high = fmax(high, curve->steps[i].price_per_kwh);
        }
    return (struct chart_range){low < 0 ? -rounded_up(-low) : 0,
                                high - low > 1e-9 ? rounded_up(high * (1 - 1e-9)) : 1};
}

static void draw_levels(struct buf *out, struct chart_range range)
{
    for (int level = 0; level <= 2; level++) {
        double value = range.low + (range.high - range.low) * level / 2;
        char label[32];
        snprintf(label, sizeof label, "%g", value);
        HTML_WRITE(out, ui_chart_html, "level", px("y", y_of(value, range)),
                   html_text("label", label));
    }
}

static void draw_curve(struct buf *out, const struct chart_axis *axis, const struct tariff *curve,
                       struct chart_range range, const char *class)
{
    size_t first = tariff_step_at(curve, axis->from_s), last = tariff_step_at(curve, axis->to_s);
    struct buf path = {0};
    buf_printf(&path, "M0 %.1f", y_of(curve->steps[first].price_per_kwh, range));
    for (size_t i = first + 1; i <= last; i++)
        buf_printf(&path, "H%.2fV%.1f", x_of(axis, curve->steps[i].start_s),
                   y_of(curve->steps[i].price_per_kwh, range));
    buf_text(&path, "H100");
    HTML_WRITE(out, ui_chart_html, "line", px("height", STEPS_HEIGHT), html_text("class", class),
               html_text("path", path.data));
    buf_clear(&path);
}

void chart_curves(struct buf *out, const struct chart_axis *axis, const struct tariff *curves,
                  size_t count, const char *title)
{
    struct chart_range range = range_of(axis, curves, count);
    struct buf shapes = {0};
    draw_axis(&shapes, axis, STEPS_HEIGHT);
    draw_levels(&shapes, range);
    for (size_t c = 0; c < count; c++)
        draw_curve(&shapes, axis, &curves[c], range, c ? "second" : "");
    write_chart(out, title, STEPS_HEIGHT, &shapes);
}

void chart_prices(struct buf *out, const struct chart_axis *axis, const struct tariff *tariff)
{
    chart_curves(out, axis, tariff, 1, "Price of a kWh over time");
}
