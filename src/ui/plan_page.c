#include "andreas/ui/plan_page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/clock.h"
#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/job.h"
#include "andreas/ui/chart.h"
#include "andreas/ui/html.h"
#include "files.h"

enum {
    NODES_PER_CHART = 50,
    MAX_BARS = 20000, /* on nodes; these limits keep the page to a few megabytes */
    MAX_WAITING_BARS = 100,
    MAX_TABLE_ROWS = 100,
    MAX_TYPE_CHARTS = 12,
};

static const double shortest_axis_s = 3600, longest_axis_s = 7 * 86400;

struct item {
    const struct object *object;
    const struct job_status *status;
    bool at_risk;
};

struct page {
    const struct view *view;
    const struct config *config;
    double now_s;
    struct chart_axis axis;
    struct item *items; /* unfinished, in the order of their start */
    size_t count, running, at_risk;
    struct buf *out; /* the sections below the heading */
};

struct bars {
    struct chart_bar *items; /* they own their tooltips */
    size_t count;
};

static double start_of(const struct job_status *status)
{
    return *status->plan.gpu_type ? status->plan.start_s : INFINITY;
}

static int compare_starts(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    if (start_of(a->status) != start_of(b->status))
        return start_of(a->status) < start_of(b->status) ? -1 : 1;
    return strcmp(a->object->name, b->object->name);
}

static void gather(struct page *page)
{
    for (enum object_kind kind = KIND_POD; kind <= KIND_JOB; kind++)
        for (size_t i = 0; i < page->view->of[kind].count; i++) {
            const struct object *object = page->view->of[kind].items[i];
            const struct job_status *status = job_stored_status(object);
            if (!status || job_state_is_final(status->state))
                continue;
            bool at_risk = job_status_is_at_risk(status, page->now_s);
            *MEM_PUSH(page->items, page->count) = (struct item){object, status, at_risk};
            page->running += status->nodes.count > 0;
            page->at_risk += at_risk;
        }
    if (page->count)
        qsort(page->items, page->count, sizeof *page->items, compare_starts);
}

static struct chart_axis axis_of(const struct page *page)
{
    double speedup = page->config->speedup, ahead_s = shortest_axis_s / speedup;
    for (size_t i = 0; i < page->count; i++)
        ahead_s = fmax(ahead_s, page->items[i].status->plan.finish_s - page->now_s);
    ahead_s = fmax(fmin(ahead_s, longest_axis_s / speedup), 5);
    return (struct chart_axis){page->now_s - ahead_s / 12,
                               page->now_s + ahead_s * 1.03,
                               page->config->time_zone,
                               ahead_s < 600 ? "%T" : "%a %R",
                               page->now_s,
                               0};
}

/* A job that overruns, or whose start is overdue, is still to be seen. */
static struct chart_bar span_of(const struct page *page, const struct job_status *status)
{
    double sliver_s = (page->axis.to_s - page->axis.from_s) / 400;
    double start_s =
        status->nodes.count ? status->plan.start_s : fmax(status->plan.start_s, page->now_s);
    return (struct chart_bar){
        .start_s = start_s,
        .end_s = fmax(status->plan.finish_s, fmax(start_s, page->now_s) + sliver_s),
        .late_from_s = status->deadline_s ? status->deadline_s + 1 : INFINITY,
        .planned = !status->running_s};
}

static void add_bar(const struct page *page, struct bars *bars, const struct item *item, size_t row,
                    int gpus)
{
    struct chart_bar *bar = MEM_PUSH(bars->items, bars->count);
    *bar = span_of(page, item->status);
    bar->row = row;
    bar->gpus = gpus;
    bar->colour = (size_t)(digest_text(0, item->object->uid) >> 32);
    bar->label = item->object->name;
    bar->tooltip = mem_printf("%s/%s: %.200s", item->object->namespace, item->object->name,
                              item->status->message ? item->status->message : "");
}

static void bars_clear(struct bars *bars)
{
    for (size_t i = 0; i < bars->count; i++)
        free((char *)bars->items[i].tooltip);
    free(bars->items);
}

/* The bars of each chart of nodes. Pods of other schedulers have no known end, and are left out. */
static size_t place_bars(const struct page *page, struct bars *charts)
{
    const struct view *view = page->view;
    struct map nodes = {0};
    for (size_t i = 0; i < view->node_count; i++)
        map_put(&nodes, view->nodes[i].node->object.name, &view->nodes[i]);
    size_t total = 0;
    for (size_t i = 0; i < page->count; i++) {
        const struct job_status *status = page->items[i].status;
        for (size_t pod = 0; pod < status->nodes.count; pod++) {
            const struct view_node *node = map_get(&nodes, status->nodes.items[pod]);
            size_t index = node ? (size_t)(node - view->nodes) : 0;
            if (node && total++ < MAX_BARS)
                add_bar(page, &charts[index / NODES_PER_CHART], &page->items[i],
                        index % NODES_PER_CHART, status->plan.gpus);
        }
    }
    map_clear(&nodes, NULL);
    return total;
}

static void draw_nodes(const struct page *page, const struct view_node *nodes, size_t count,
                       const struct bars *bars, struct buf *out)
{
    struct chart_row rows[NODES_PER_CHART] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct node *node = nodes[i].node;
        bool closed =
            !node->ready || node->cordoned || nodes[i].health.verdict.state == HEALTH_QUARANTINED;
        rows[i].label =
            mem_printf("%s %s", node->object.name, closed ? "closed" : node->gpus[0].type.name);
        for (size_t kind = 0; kind < node->gpu_kinds; kind++)
            rows[i].gpus += node->gpus[kind].count;
    }
    chart_gantt(out, &page->axis, rows, count, bars->items, bars->count);
    for (size_t i = 0; i < count; i++)
        free((char *)rows[i].label);
}

static void write_more(struct buf *out, size_t total, size_t shown, const char *what)
{
    if (total > shown)
        HTML_WRITE(out, ui_plan_page_html, "more", html_count("count", total - shown),
                   html_text("things", what));
}

static void write_nodes(const struct page *page)
{
    const struct view *view = page->view;
    size_t chart_count = (view->node_count + NODES_PER_CHART - 1) / NODES_PER_CHART;
    struct bars *charts = MEM_NEW(struct bars, chart_count);
    size_t total = place_bars(page, charts);
    html_write(page->out, ui_plan_page_html, "nodes", NULL, 0);
    for (size_t c = 0; c < chart_count; c++) {
        const struct view_node *first = &view->nodes[c * NODES_PER_CHART];
        size_t count = MIN(view->node_count - c * NODES_PER_CHART, NODES_PER_CHART);
        struct buf chart = {0};
        draw_nodes(page, first, count, &charts[c], chart_count > 1 ? &chart : page->out);
        if (chart_count > 1)
            HTML_WRITE(page->out, ui_plan_page_html, "node_group",
                       html_text("first", first->node->object.name),
                       html_text("last", first[count - 1].node->object.name),
                       html_count("pods", charts[c].count), html_markup("chart", chart.data));
        buf_clear(&chart);
        bars_clear(&charts[c]);
    }
    write_more(page->out, total, MAX_BARS, "pods");
    free(charts);
}

/* A waiting job has a GPU type and a time, but no node yet. */
static void write_waiting(const struct page *page)
{
    struct chart_row rows[MAX_WAITING_BARS];
    struct bars bars = {0};
    size_t row_count = 0, total = 0;
    for (size_t i = 0; i < page->count; i++) {
        const struct job_status *status = page->items[i].status;
        if (status->nodes.count || !*status->plan.gpu_type || total++ >= MAX_WAITING_BARS)
            continue;
        size_t row = 0;
        while (row < row_count && !text_equal(rows[row].label, status->plan.gpu_type))
            row++;
        rows[row] = (struct chart_row){status->plan.gpu_type, 1};
        row_count = MAX(row_count, row + 1);
        add_bar(page, &bars, &page->items[i], row, MIN(status->plan.gpus * status->plan.pods, 8));
    }
    if (total) {
        html_write(page->out, ui_plan_page_html, "starts", NULL, 0);
        chart_gantt(page->out, &page->axis, rows, row_count, bars.items, bars.count);
        write_more(page->out, total, MAX_WAITING_BARS, "jobs");
    }
    bars_clear(&bars);
}

static int compare_steps(const void *left, const void *right)
{
    const struct tariff_step *a = left, *b = right;
    return (a->start_s > b->start_s) - (a->start_s < b->start_s);
}

static void write_type(const struct page *page, const char *type, int gpus)
{
    struct tariff_step *changes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < page->count; i++) {
        const struct job_status *status = page->items[i].status;
        int pods = page->items[i].object->kind == KIND_JOB ? status->plan.pods : 1;
        pods = text_equal(status->plan.gpu_type, type) ? pods : 0;
        for (size_t set = 0; set < status->pod_sets.count; set++) /* a sweep on several types */
            if (page->items[i].object->kind == KIND_JOB &&
                text_equal(status->pod_sets.items[set].gpu_type, type))
                pods = status->pod_sets.items[set].pods;
        if (!pods)
            continue;
        struct chart_bar span = span_of(page, status);
        double held = status->plan.gpus * pods;
        *MEM_PUSH(changes, count) =
            (struct tariff_step){.start_s = span.start_s, .price_per_kwh = held};
        *MEM_PUSH(changes, count) =
            (struct tariff_step){.start_s = span.end_s, .price_per_kwh = -held};
    }
    if (count)
        qsort(changes, count, sizeof *changes, compare_steps);
    struct tariff in_use = {0};
    tariff_add(&in_use, -1, 0);
    double level = 0;
    for (size_t i = 0; i < count; i++) {
        level += changes[i].price_per_kwh;
        if (i + 1 == count || changes[i + 1].start_s > changes[i].start_s)
            tariff_add(&in_use, changes[i].start_s, level);
    }
    HTML_WRITE(page->out, ui_plan_page_html, "gpu_type", html_text("type", type),
               html_number("gpus", gpus, 0));
    chart_steps(page->out, &page->axis, &in_use, "GPUs planned over time");
    tariff_clear(&in_use);
    free(changes);
}

/* The overview of a cluster whose nodes do not fit on one screen. */
static void write_types(const struct page *page)
{
    struct map types = {0};
    for (size_t i = 0; i < page->view->node_count; i++) {
        const struct node *node = page->view->nodes[i].node;
        for (size_t kind = 0; kind < node->gpu_kinds; kind++) {
            int *gpus = map_get(&types, node->gpus[kind].type.name);
            if (!gpus)
                map_put(&types, node->gpus[kind].type.name, gpus = MEM_NEW(int, 1));
            *gpus += node->gpus[kind].count;
        }
    }
    size_t drawn = 0;
    MAP_FOREACH (entry, &types)
        if (drawn++ < MAX_TYPE_CHARTS)
            write_type(page, map_key(entry), *(int *)map_value(entry));
    write_more(page->out, drawn, MAX_TYPE_CHARTS, "types");
    map_clear(&types, free);
}

static void write_prices(const struct page *page)
{
    struct tariff tariff;
    prices_tariff(page->config->prices, page->axis.from_s, page->axis.to_s, &tariff);
    HTML_WRITE(page->out, ui_plan_page_html, "prices",
               html_text("currency", page->config->currency));
    chart_prices(page->out, &page->axis, &tariff);
    tariff_clear(&tariff);
}

static void write_row(const struct page *page, const struct item *item, struct buf *out)
{
    const struct job_status *status = item->status;
    struct time_text deadline =
        time_zone_format(page->config->time_zone, status->deadline_s, "%b %d %R");
    HTML_WRITE(out, ui_plan_page_html, "job", html_text("namespace", item->object->namespace),
               html_text("name", item->object->name),
               html_text("state", job_state_name(status->state)),
               html_text("deadline", status->deadline_s ? deadline.text : "none"),
               html_text("why", status->message));
}

static bool is_at_risk(const struct item *item)
{
    return item->at_risk;
}

static bool has_no_plan(const struct item *item)
{
    return !item->at_risk && !*item->status->plan.gpu_type;
}

static void write_table(const struct page *page, const char *title,
                        bool (*wanted)(const struct item *))
{
    struct buf rows = {0};
    size_t total = 0;
    for (size_t i = 0; i < page->count; i++)
        if (wanted(&page->items[i]) && total++ < MAX_TABLE_ROWS)
            write_row(page, &page->items[i], &rows);
    if (total)
        HTML_WRITE(page->out, ui_plan_page_html, "jobs", html_text("title", title),
                   html_markup("rows", rows.data));
    buf_clear(&rows);
    write_more(page->out, total, MAX_TABLE_ROWS, "jobs");
}

static void write_tables(const struct page *page)
{
    write_table(page, "Deadlines at risk", is_at_risk);
    write_table(page, "Without a plan", has_no_plan);
}

static void write_page(const struct page *page, struct buf *out)
{
    struct time_text now = time_zone_text(page->config->time_zone, page->now_s, true);
    HTML_WRITE(out, ui_plan_page_html, "page", html_markup("page_css", ui_page_css),
               html_markup("plan_page_css", ui_plan_page_css), html_text("now", now.text),
               html_count("nodes", page->view->node_count), html_count("placed", page->running),
               html_count("waiting", page->count - page->running),
               html_count("at_risk", page->at_risk), html_markup("sections", page->out->data));
}

void plan_page_write(const struct view *view, double now_s, struct buf *out)
{
    struct buf sections = {0};
    struct page page = {
        .view = view, .config = view->decoder.config, .now_s = now_s, .out = &sections};
    gather(&page);
    page.axis = axis_of(&page);
    bool large = view->node_count > NODES_PER_CHART;
    if (large) {
        write_types(&page);
        write_prices(&page);
        write_tables(&page);
    }
    if (view->node_count)
        write_nodes(&page);
    write_waiting(&page);
    if (!large) {
        write_prices(&page);
        write_tables(&page);
    }
    write_page(&page, out);
    buf_clear(&sections);
    free(page.items);
}

static void serve(void *cache, const struct http_request *request, struct http_reply *reply)
{
    (void)request;
    if (!cache_is_ready(cache)) {
        reply->status = 503;
        reply->content_type = "text/plain; charset=utf-8";
        buf_text(&reply->body,
                 "This replica's view of the cluster is not current. Try again shortly.\n");
        return;
    }
    struct view view;
    view_take(cache, &view);
    reply->content_type = "text/html; charset=utf-8";
    plan_page_write(&view, clock_wall_s(), &reply->body);
    view_clear(&view);
}

struct http_route plan_page_route(struct cache *cache)
{
    return (struct http_route){"GET", "/", serve, cache};
}
