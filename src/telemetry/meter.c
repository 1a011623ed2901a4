#include "andreas/telemetry/meter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define COUNTER "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
#define BY_USER " by (UUID,GPU_I_ID,pod,exported_pod,pod_name) "
#define LEAST_COVERAGE 0.8
#define MOST_STEPS 1000.0
#define FEWEST_STEPS 50.0
#define MOST_POINTS 100000.0 /* in a reply, if the GPUs were held throughout */
#define MOST_BOARD_WATTS 5000.0

enum {
    GENERATED_PREFIX_LIMIT = 58, /* Kubernetes cuts a generated name's prefix to this */
    INDEXED_PREFIX_KEPT = 50,
};

static bool is_name(const char *text)
{
    return text && *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-")];
}

static void add_literal(struct buf *pattern, const char *name, size_t limit)
{
    for (size_t i = 0; name[i] && i < limit; i++)
        buf_printf(pattern, name[i] == '.' ? "[%c]" : "%c", name[i]);
}

static void add_job_pattern(struct buf *pattern, const char *job, bool indexed)
{
    size_t len = strlen(job);
    add_literal(pattern, job, indexed ? INDEXED_PREFIX_KEPT : GENERATED_PREFIX_LIMIT);
    if (indexed)
        buf_text(pattern, len > INDEXED_PREFIX_KEPT ? ".*-[0-9]+-" : "-[0-9]+-");
    else if (len < GENERATED_PREFIX_LIMIT)
        buf_text(pattern, "-");
    buf_text(pattern, "[a-z0-9]{5}");
}

bool meter_question_init(struct meter_question *question, const struct energy_request *request)
{
    bool valid = is_name(request->namespace) && (request->pod_count || is_name(request->job)) &&
                 request->from_s > 0 && request->to_s > request->from_s &&
                 isfinite(request->to_s) && request->gpu_seconds > 0;
    for (size_t i = 0; i < request->pod_count; i++)
        valid &= is_name(request->pods[i]);
    if (!valid)
        return false;
    struct buf pattern = {0};
    for (size_t i = 0; i < request->pod_count; i++) {
        buf_text(&pattern, i ? "|" : "");
        add_literal(&pattern, request->pods[i], (size_t)-1);
    }
    if (!request->pod_count && request->suffixes) {
        add_literal(&pattern, request->job, (size_t)-1);
        buf_printf(&pattern, "(%s)", request->suffixes);
    } else if (!request->pod_count) {
        add_job_pattern(&pattern, request->job, request->indexed);
    }
    *question = (struct meter_question){mem_string(request->namespace), buf_take(&pattern),
                                        request->from_s, request->to_s, request->gpu_seconds};
    return true;
}

void meter_question_clear(struct meter_question *question)
{
    free(question->namespace);
    free(question->pods);
}

static char *counter_query(const struct meter_question *question, const char *function)
{
    static const char *const labels[][2] = {{"namespace", "pod"},
                                            {"exported_namespace", "exported_pod"},
                                            {"pod_namespace", "pod_name"}};
    struct buf query = {0};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        buf_printf(&query, "%smax" BY_USER "(%s(" COUNTER "{,%s=\"%s\",%s=~\"%s\"}))",
                   i ? " or " : "", function, labels[i][0], question->namespace, labels[i][1],
                   question->pods);
    return buf_take(&query);
}

static char *sharers_query(const json_t *millijoules)
{
    struct buf uuids = {0};
    size_t index;
    const json_t *series;
    json_array_foreach (millijoules, index, series) {
        buf_text(&uuids, index ? "|" : "");
        for (const char *c = prometheus_label(series, "UUID"); *c; c++)
            buf_add(&uuids, strchr("\"\\\n{}()[]|*+?^$", *c) ? "." : c, 1);
    }
    char *query = mem_printf("count by (UUID) (count" BY_USER "(" COUNTER "{,UUID=~\"%s\"})) > 1",
                             uuids.data);
    buf_clear(&uuids);
    return query;
}

static enum status ask(struct prometheus *prometheus, char *query, struct query_range range,
                       json_t **out, struct error *err)
{
    enum status st = prometheus_query(prometheus, query, range, out, err);
    free(query);
    return st;
}

/* The last step falls on the end of the interval. */
static struct query_range steps_over(const struct meter_question *question)
{
    double span_s = question->to_s - question->from_s, gpus = question->gpu_seconds / span_s;
    double steps = floor(fmax(fmin(MOST_POINTS / gpus, MOST_STEPS), FEWEST_STEPS));
    double step_s = ceil(fmax(span_s / steps, 0.25) * 1000) / 1000;
    return (struct query_range){question->to_s - floor(span_s / step_s) * step_s,
                                question->to_s + 0.001, step_s};
}

enum status meter_ask(struct prometheus *prometheus, const struct meter_question *question,
                      struct energy_reading *out, struct error *err)
{
    struct meter_answers answers = {0};
    struct query_range range = steps_over(question);
    enum status st = ask(prometheus, counter_query(question, ""), range, &answers.millijoules, err);
    if (st == STATUS_OK && json_array_size(answers.millijoules))
        st = ask(prometheus, counter_query(question, "timestamp"), range, &answers.sample_times,
                 err);
    if (st == STATUS_OK && json_array_size(answers.millijoules))
        st = ask(prometheus, sharers_query(answers.millijoules), range, &answers.sharers, err);
    if (st == STATUS_OK)
        *out = meter_add_up(&answers, question);
    json_decref(answers.millijoules);
    json_decref(answers.sample_times);
    json_decref(answers.sharers);
    return st;
}

/* Walks a series in step with another. */
struct cursor {
    const json_t *series;
    size_t index;
};

static double value_at(struct cursor *cursor, double time_s, double fallback)
{
    struct query_point point;
    for (; cursor->index < prometheus_point_count(cursor->series); cursor->index++)
        if (prometheus_point(cursor->series, cursor->index, &point) && point.time_s >= time_s)
            return point.time_s == time_s ? point.value : fallback;
    return fallback;
}

struct total {
    double joules;
    double gpu_seconds;
};

static void add_series(const json_t *series, struct cursor times, struct cursor sharers,
                       double from_s, struct total *total)
{
    struct query_point point, last = {0};
    for (size_t i = 0; i < prometheus_point_count(series); i++) {
        if (!prometheus_point(series, i, &point))
            continue;
        struct query_point sample = {value_at(&times, point.time_s, 0), point.value / 1000};
        if (sample.time_s < from_s || sample.time_s <= last.time_s)
            continue;
        double joules = sample.value - last.value, seconds = sample.time_s - last.time_s;
        /* A counter that fell was reset, one that stands still is broken or not yet refreshed, and
         * one that leapt holds DCGM's mark for a missing value. */
        if (last.time_s > 0 && joules == 0)
            continue;
        if (last.time_s > 0 && joules > 0 && joules < MOST_BOARD_WATTS * seconds) {
            total->joules += joules / fmax(value_at(&sharers, point.time_s, 1), 1);
            total->gpu_seconds += seconds;
        }
        last = sample;
    }
}

static struct map index_by_labels(const json_t *results)
{
    struct map index = {0};
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *series = json_array_get(results, i);
        char *key = json_to_text(json_object_get(series, "metric"));
        map_put(&index, key, series);
        free(key);
    }
    return index;
}

static const json_t *with_uuid(const json_t *results, const char *uuid)
{
    for (size_t i = 0; i < json_array_size(results); i++)
        if (text_equal(prometheus_label(json_array_get(results, i), "UUID"), uuid))
            return json_array_get(results, i);
    return NULL;
}

struct energy_reading meter_add_up(const struct meter_answers *answers,
                                   const struct meter_question *question)
{
    struct map counters = index_by_labels(answers->millijoules);
    struct map times = index_by_labels(answers->sample_times);
    struct total total = {0};
    MAP_FOREACH (entry, &counters) {
        const json_t *series = map_value(entry);
        const json_t *sharers = with_uuid(answers->sharers, prometheus_label(series, "UUID"));
        add_series(series, (struct cursor){.series = map_get(&times, map_key(entry))},
                   (struct cursor){.series = sharers}, question->from_s, &total);
    }
    map_clear(&counters, NULL);
    map_clear(&times, NULL);
    double coverage = fmin(total.gpu_seconds / question->gpu_seconds, 1);
    if (coverage < LEAST_COVERAGE)
        return (struct energy_reading){ENERGY_UNKNOWN, 0, coverage};
    return (struct energy_reading){ENERGY_MEASURED, total.joules / coverage, coverage};
}
