#include "andreas/telemetry/telemetry.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "andreas/base/clock.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "andreas/base/signal_flag.h"
#include "andreas/base/text.h"
#include "andreas/telemetry/meter.h"
#include "andreas/telemetry/poll.h"

#define ANSWER_KEPT_S 600.0

enum {
    MAX_QUESTIONS = 10000
};

/* Only the thread frees one, so it may read `question` without the lock. */
struct inquiry {
    struct meter_question question;
    struct energy_reading reading;
    double since_s; /* of the question while pending, then of the answer */
};

/* The thread's own. Times are on the steady clock. */
struct worker {
    struct telemetry_options options;
    struct prometheus prometheus;
    struct history history;
    json_t *cluster;
    double next_poll_s;
    double polled_s;
    double ask_from_s;
    struct error last_error;
};

struct telemetry {
    void (*on_change)(void *context);
    void *context;
    pthread_t thread;
    struct signal_flag wake;
    atomic_bool interrupted;
    struct metric up, errors, success_s, poll_duration_s;
    struct worker worker;

    pthread_mutex_t lock; /* guards the rest */
    bool stopping;
    struct telemetry_options options;
    json_t *next_cluster;              /* until the thread takes it */
    const struct telemetry_view *view; /* only the thread writes it */
    struct map inquiries;              /* by the text of the question */
};

static void notify(struct telemetry *telemetry)
{
    if (telemetry->on_change)
        telemetry->on_change(telemetry->context);
}

static void publish(struct telemetry *telemetry, const struct telemetry_view *view)
{
    pthread_mutex_lock(&telemetry->lock);
    const struct telemetry_view *old = telemetry->view;
    telemetry->view = view;
    pthread_mutex_unlock(&telemetry->lock);
    if (poll_report_changes(old, view))
        notify(telemetry);
    telemetry_view_release(old);
}

/* Returns false when it is time to stop. */
static bool take_options(struct telemetry *telemetry)
{
    struct worker *worker = &telemetry->worker;
    struct telemetry_options old = worker->options, *new = &worker->options;
    pthread_mutex_lock(&telemetry->lock);
    bool stopping = telemetry->stopping, changed = atomic_exchange(&telemetry->interrupted, false);
    *new = telemetry->options;
    if (telemetry->next_cluster) {
        json_decref(worker->cluster);
        worker->cluster = telemetry->next_cluster;
        telemetry->next_cluster = NULL;
    }
    pthread_mutex_unlock(&telemetry->lock);
    if (stopping || !changed)
        return !stopping;
    bool same_source = text_equal(old.url, new->url) && text_equal(old.matchers, new->matchers);
    if (!same_source || old.interval_s != new->interval_s || old.history_s != new->history_s)
        history_clear(&worker->history);
    if (!same_source) {
        metric_set(&telemetry->up, 0);
        publish(telemetry, poll_empty_view());
    }
    prometheus_clear(&worker->prometheus);
    worker->next_poll_s = worker->ask_from_s = 0;
    return true;
}

static void note_error(struct telemetry *telemetry, const struct error *err)
{
    metric_add(&telemetry->errors, 1);
    if (!text_equal(err->text, telemetry->worker.last_error.text))
        log_warn("cannot query Prometheus", "error", err->text);
    telemetry->worker.last_error = *err;
}

static void run_poll(struct telemetry *telemetry)
{
    struct worker *worker = &telemetry->worker;
    const struct telemetry_view *view = NULL;
    struct error err;
    double started_s = clock_steady_s(), now_s = clock_wall_s();
    enum status st =
        poll_prometheus(&worker->prometheus, &worker->history, worker->cluster, now_s, &view, &err);
    if (st != STATUS_OK && telemetry->interrupted)
        return;
    double ended_s = clock_steady_s(), interval_s = worker->options.interval_s;
    /* Just past the history's next step, where every replica polls. */
    worker->next_poll_s = ended_s + 1.05 * interval_s - fmod(clock_wall_s(), interval_s);
    metric_set(&telemetry->poll_duration_s, ended_s - started_s);
    if (st != STATUS_OK) {
        metric_set(&telemetry->up, 0);
        note_error(telemetry, &err);
        if (ended_s - worker->polled_s > worker->options.stale_s)
            publish(telemetry, poll_stale_view(telemetry->view, clock_wall_s()));
        return;
    }
    if (metric_get(&telemetry->up) == 0) {
        log_info("reading GPU metrics from Prometheus");
        worker->last_error.text[0] = '\0';
    }
    metric_set(&telemetry->up, 1);
    metric_set(&telemetry->success_s, ended_s);
    worker->polled_s = ended_s;
    publish(telemetry, view);
}

static void inquiry_free(void *inquiry)
{
    meter_question_clear(&((struct inquiry *)inquiry)->question);
    free(inquiry);
}

/* Drops old answers and gives up on old questions. Returns the first question left, or NULL. */
static struct inquiry *sweep_inquiries(struct telemetry *telemetry)
{
    const struct worker *worker = &telemetry->worker;
    struct inquiry *first = NULL;
    bool gave_up = false;
    double now_s = clock_steady_s();
    pthread_mutex_lock(&telemetry->lock);
    MAP_FOREACH (entry, &telemetry->inquiries) {
        struct inquiry *inquiry = map_value(entry);
        double age_s = now_s - inquiry->since_s;
        if (inquiry->reading.state != ENERGY_PENDING) {
            if (age_s > ANSWER_KEPT_S)
                inquiry_free(map_remove(&telemetry->inquiries, map_key(entry)));
        } else if (!telemetry->options.url[0] ||
                   (age_s > worker->options.stale_s && worker->ask_from_s > now_s)) {
            inquiry->reading.state = ENERGY_UNKNOWN;
            inquiry->since_s = now_s;
            gave_up = true;
        } else if (!first) {
            first = inquiry;
        }
    }
    pthread_mutex_unlock(&telemetry->lock);
    if (gave_up)
        notify(telemetry);
    return first;
}

static void answer(struct telemetry *telemetry, struct inquiry *inquiry)
{
    struct worker *worker = &telemetry->worker;
    struct energy_reading reading = {ENERGY_UNKNOWN, 0, 0};
    struct error err;
    enum status st = meter_ask(&worker->prometheus, &inquiry->question, &reading, &err);
    if (st != STATUS_OK && telemetry->interrupted)
        return;
    if (st != STATUS_OK)
        note_error(telemetry, &err);
    /* A question that a working server cannot answer must not hold up those behind it. */
    bool retry = st != STATUS_OK && (metric_get(&telemetry->up) == 0 || worker->ask_from_s == 0);
    worker->ask_from_s = retry ? clock_steady_s() + 2 * worker->options.interval_s : 0;
    if (retry)
        return;
    pthread_mutex_lock(&telemetry->lock);
    inquiry->reading = reading;
    inquiry->since_s = clock_steady_s();
    pthread_mutex_unlock(&telemetry->lock);
    notify(telemetry);
}

static void *run(void *context)
{
    struct telemetry *telemetry = context;
    struct worker *worker = &telemetry->worker;
    for (;;) {
        signal_flag_lower(&telemetry->wake);
        if (!take_options(telemetry))
            return NULL;
        bool enabled = worker->options.url[0];
        if (enabled && clock_steady_s() >= worker->next_poll_s)
            run_poll(telemetry);
        struct inquiry *inquiry = sweep_inquiries(telemetry);
        double now_s = clock_steady_s();
        if (enabled && inquiry && now_s >= worker->ask_from_s)
            answer(telemetry, inquiry);
        else
            signal_flag_wait(&telemetry->wake,
                             enabled ? fmax(worker->next_poll_s - now_s, 0) : ANSWER_KEPT_S);
    }
}

struct telemetry *telemetry_new(void (*on_change)(void *context), void *context)
{
    struct telemetry *telemetry = MEM_NEW(struct telemetry, 1);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    telemetry->on_change = on_change;
    telemetry->context = context;
    telemetry->view = poll_empty_view();
    telemetry->worker.prometheus = (struct prometheus){.options = &telemetry->worker.options,
                                                       .interrupted = &telemetry->interrupted};
    metric_set(&telemetry->success_s, clock_steady_s());
    signal_flag_init(&telemetry->wake);
    pthread_mutex_init(&telemetry->lock, NULL);
    if (pthread_create(&telemetry->thread, NULL, run, telemetry) != 0) {
        log_error("cannot start the telemetry thread");
        abort();
    }
    return telemetry;
}

void telemetry_configure(struct telemetry *telemetry, const struct telemetry_options *options)
{
    pthread_mutex_lock(&telemetry->lock);
    telemetry->options = *options;
    telemetry->interrupted = true;
    pthread_mutex_unlock(&telemetry->lock);
    signal_flag_raise(&telemetry->wake);
}

void telemetry_set_nodes(struct telemetry *telemetry, const char *const *names, size_t count)
{
    json_t *cluster = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(cluster, names[i], json_true());
    pthread_mutex_lock(&telemetry->lock);
    json_t *untaken = telemetry->next_cluster;
    telemetry->next_cluster = cluster;
    pthread_mutex_unlock(&telemetry->lock);
    json_decref(untaken);
}

void telemetry_free(struct telemetry *telemetry)
{
    if (!telemetry)
        return;
    pthread_mutex_lock(&telemetry->lock);
    telemetry->stopping = true;
    telemetry->interrupted = true;
    pthread_mutex_unlock(&telemetry->lock);
    signal_flag_raise(&telemetry->wake);
    pthread_join(telemetry->thread, NULL);
    prometheus_clear(&telemetry->worker.prometheus);
    history_clear(&telemetry->worker.history);
    json_decref(telemetry->worker.cluster);
    json_decref(telemetry->next_cluster);
    map_clear(&telemetry->inquiries, inquiry_free);
    telemetry_view_release(telemetry->view);
    signal_flag_clear(&telemetry->wake);
    pthread_mutex_destroy(&telemetry->lock);
    free(telemetry);
    curl_global_cleanup();
}

const struct telemetry_view *telemetry_view(struct telemetry *telemetry)
{
    pthread_mutex_lock(&telemetry->lock);
    const struct telemetry_view *view = poll_retain_view(telemetry->view);
    pthread_mutex_unlock(&telemetry->lock);
    return view;
}

struct energy_reading telemetry_energy(struct telemetry *telemetry,
                                       const struct energy_request *request)
{
    struct energy_reading reading = {ENERGY_UNKNOWN, 0, 0};
    struct meter_question question;
    if (!meter_question_init(&question, request))
        return reading;
    char *key = mem_printf("%s %s %a %a %a", question.namespace, question.pods, question.from_s,
                           question.to_s, question.gpu_seconds);
    pthread_mutex_lock(&telemetry->lock);
    struct inquiry *inquiry = map_get(&telemetry->inquiries, key);
    bool is_new =
        !inquiry && telemetry->options.url[0] && map_count(&telemetry->inquiries) < MAX_QUESTIONS;
    if (is_new) {
        inquiry = MEM_NEW(struct inquiry, 1);
        *inquiry = (struct inquiry){question, {ENERGY_PENDING, 0, 0}, clock_steady_s()};
        map_put(&telemetry->inquiries, key, inquiry);
    }
    if (inquiry)
        reading = inquiry->reading;
    pthread_mutex_unlock(&telemetry->lock);
    if (is_new)
        signal_flag_raise(&telemetry->wake);
    else
        meter_question_clear(&question);
    free(key);
    return reading;
}

void telemetry_write_metrics(struct telemetry *telemetry, struct buf *out)
{
    pthread_mutex_lock(&telemetry->lock);
    bool enabled = telemetry->options.url[0];
    pthread_mutex_unlock(&telemetry->lock);
    if (!enabled)
        return;
    metrics_single(out, "andreas_telemetry_up", "gauge",
                   "Whether the last poll of Prometheus succeeded.", metric_get(&telemetry->up));
    metrics_single(out, "andreas_telemetry_age_seconds", "gauge",
                   "Time since the last poll that succeeded, or since the start.",
                   clock_steady_s() - metric_get(&telemetry->success_s));
    metrics_single(out, "andreas_telemetry_errors_total", "counter",
                   "Polls and energy queries that failed.", metric_get(&telemetry->errors));
    metrics_single(out, "andreas_telemetry_poll_duration_seconds", "gauge",
                   "How long the last poll took.", metric_get(&telemetry->poll_duration_s));
    const struct telemetry_view *view = telemetry_view(telemetry);
    struct poll_totals totals = poll_totals(view);
    telemetry_view_release(view);
    metrics_family(out, "andreas_telemetry_nodes", "gauge",
                   "GPU nodes, by the verdict from their metrics.");
    for (enum health_state state = 0; state < HEALTH_STATE_COUNT; state++)
        metrics_sample(out, "andreas_telemetry_nodes", (double)totals.by_state[state], "state",
                       health_state_name(state), NULL);
    metrics_single(out, "andreas_telemetry_nodes_over_cap", "gauge",
                   "Faulty nodes left in service by health.maxQuarantinedShare.",
                   (double)totals.over_cap);
}
