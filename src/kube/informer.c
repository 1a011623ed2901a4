/* list -> watch -> watch ... A watch that fails is resumed from the last version, once the server
 * has shown that it still has that history; otherwise the collection is listed again.
 *
 * A quiet watch looks the same as a dead one, and bookmarks come only once a minute. So each watch
 * asks to be ended after a few seconds, and one that outlasts this in silence has stalled. */
#include "andreas/kube/informer.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/kube/wire.h"
#include "backoff.h"

enum {
    MAX_EVENT_BYTES = 16 << 20,
    DEFAULT_WATCH_S = 10,
};

static const double STALL_SHARE = 0.3; /* of a watch's length */
static const double SETTLE_S = 0.25;   /* a watch that is refused in its stream says so by now */
static const double VOUCH_S = 1;       /* bridges the gap from one watch to the next */
static const double SHORTEST_WATCH_S = 0.5;
static const double PROBE_TIMEOUT_S = 5;
static const double LIST_TIMEOUT_S = 15; /* for each page */

struct informer {
    struct kube_client *client;
    struct informer_options options;
    pthread_t thread;
    struct signal_flag stop;
    atomic_bool relist_wanted;
    struct signal_flag interrupt; /* ends a watch or a wait, after one of those two is set */
    _Atomic double current_at_s, vouched_until_s;

    /* The thread's own. */
    struct kube_scope scope;
    char *version; /* NULL: a list is needed */
    struct backoff backoff;
    bool served;
    double refused_since_s;
};

struct watch_call {
    struct informer *informer;
    struct watch_stream stream;
    enum status stream_status;
    double ends_s, opened_s, heard_s;
    bool delivered;
};

static void set_version(struct informer *informer, const char *version)
{
    free(informer->version);
    informer->version = version ? mem_string(version) : NULL;
}

static void vouch(struct informer *informer, double current_at_s, double span_s)
{
    informer->current_at_s = current_at_s;
    informer->vouched_until_s = clock_steady_s() + span_s;
}

static enum status list(struct informer *informer, struct error *err)
{
    const struct informer_options *options = &informer->options;
    const struct informer_sink *sink = &options->sink;
    struct kube_listing listing = {options->collection,      options->field_selector,
                                   options->label_selector,  .each = sink->upsert,
                                   .context = sink->context, .transient = true,
                                   .bulky = options->bulky};
    double began_s = clock_steady_s();
    informer->scope.timeout_s = LIST_TIMEOUT_S;
    sink->list_begin(sink->context);
    enum status st = kube_list(&informer->scope.api, &listing, &informer->version, err);
    if (st != STATUS_OK)
        return st;
    sink->list_end(sink->context);
    vouch(informer, began_s, VOUCH_S);
    informer->served = true;
    informer->refused_since_s = INFINITY;
    mem_trim();
    return STATUS_OK;
}

/* After etcd is restored from a backup our version lies in the future, and a watch from it would
 * be accepted and stay silent. */
static enum status check_history(struct informer *informer, struct error *err)
{
    struct buf path = {0};
    char *collection = kube_path(&informer->options.collection);
    buf_printf(&path, "%s?limit=1", collection);
    /* RBAC may allow nothing wider. */
    kube_query(&path, "fieldSelector", informer->options.field_selector);
    kube_query(&path, "labelSelector", informer->options.label_selector);
    struct kube_call call = {.method = "GET", .path = path.data};
    json_t *page = NULL;
    informer->scope.timeout_s = PROBE_TIMEOUT_S;
    enum status st = informer->scope.api.call(&informer->scope, &call, &page, err);
    const char *latest = json_text_or_empty(page, "metadata.resourceVersion");
    if (st == STATUS_OK && strtoull(latest, NULL, 10) < strtoull(informer->version, NULL, 10))
        st = error_set(err, STATUS_EXPIRED, "%s went back from version %s to %s", collection,
                       informer->version, latest);
    json_decref(page);
    buf_clear(&path);
    free(collection);
    return st;
}

static void on_event(void *context, enum watch_type type, const json_t *object)
{
    struct watch_call *watch = context;
    const struct informer_sink *sink = &watch->informer->options.sink;
    if (type == WATCH_UPSERT)
        sink->upsert(sink->context, object);
    else if (type == WATCH_DELETE)
        sink->remove(sink->context, object);
    set_version(watch->informer, json_text_at(object, "metadata.resourceVersion"));
    watch->delivered = true;
    vouch(watch->informer, clock_steady_s(), VOUCH_S);
}

static bool on_data(void *context, const char *bytes, size_t len, struct error *err)
{
    struct watch_call *watch = context;
    watch->stream_status = watch_stream_feed(&watch->stream, bytes, len, err);
    watch->heard_s = clock_steady_s();
    return watch->stream_status == STATUS_OK;
}

static bool keep_watching(void *context, bool open, struct error *err)
{
    struct watch_call *watch = context;
    struct informer *informer = watch->informer;
    double now_s = clock_steady_s();
    if (open && now_s < watch->opened_s)
        watch->opened_s = watch->heard_s = now_s;
    if (now_s > fmax(watch->ends_s, watch->heard_s) + STALL_SHARE * informer->options.watch_s) {
        informer->current_at_s = fmin(informer->current_at_s, watch->heard_s);
        return error_set(err, false, "the watch stalled");
    }
    if (now_s >= watch->opened_s + SETTLE_S)
        vouch(informer, now_s, VOUCH_S);
    return true;
}

static char *watch_path(const struct informer *informer)
{
    struct buf path = {0};
    char *collection = kube_path(&informer->options.collection);
    buf_printf(&path, "%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%d", collection,
               informer->options.watch_s);
    kube_query(&path, "resourceVersion", informer->version);
    kube_query(&path, "fieldSelector", informer->options.field_selector);
    free(collection);
    return buf_take(&path);
}

static enum status watch_once(struct informer *informer, struct error *err)
{
    double began_s = clock_steady_s();
    struct watch_call watch = {informer,
                               {MAX_EVENT_BYTES, on_event, .context = &watch},
                               .ends_s = began_s + informer->options.watch_s,
                               .opened_s = INFINITY,
                               .heard_s = began_s};
    char *path = watch_path(informer);
    struct kube_call call = {"GET", path, .timeout_s = INFINITY, .cancel = &informer->interrupt,
                             .details = &informer->scope.details};
    struct kube_stream stream = {on_data, keep_watching, &watch};
    enum status st = kube_client_stream(informer->client, &call, &stream, err);
    bool lasted = clock_steady_s() >= watch.opened_s + SHORTEST_WATCH_S;
    if (watch.stream_status != STATUS_OK)
        st = watch.stream_status;
    else if (st == STATUS_OK && !lasted)
        st = error_set(err, STATUS_UNAVAILABLE, "the watch of %s ended at once",
                       informer->options.collection.resource);
    if (lasted || (watch.delivered && watch.stream_status == STATUS_OK))
        informer->backoff.failures = 0;
    watch_stream_clear(&watch.stream);
    free(path);
    return st;
}

/* An API server that is starting refuses for a moment what it will soon serve, so a collection that
 * was there is not emptied at the first refusal. */
static bool is_absent(struct informer *informer, const struct error *err)
{
    const struct informer_sink *sink = &informer->options.sink;
    double now_s = clock_steady_s();
    informer->refused_since_s = fmin(informer->refused_since_s, now_s);
    if (informer->served && now_s - informer->refused_since_s < informer->options.watch_s / 2.0)
        return false;
    if (informer->served || isinf(informer->current_at_s))
        log_info("an optional collection counts as empty", "cause", err->text);
    informer->served = false;
    sink->list_end(sink->context);
    return true;
}

/* Returns how long to wait before the next step. */
static double step(struct informer *informer)
{
    struct error err;
    bool listing = !informer->version;
    enum status st = STATUS_OK;
    if (listing)
        st = list(informer, &err);
    else if (informer->backoff.failures)
        st = check_history(informer, &err);
    bool list_failed = listing && st != STATUS_OK;
    if (st == STATUS_OK)
        st = watch_once(informer, &err);
    if (st == STATUS_OK || signal_flag_wait(&informer->stop, 0) ||
        (!list_failed && informer->relist_wanted))
        return 0;

    int code = informer->scope.details.code;
    bool refused = informer->options.optional && (code == 403 || code == 404);
    if (refused && list_failed && is_absent(informer, &err)) {
        vouch(informer, clock_steady_s(), informer->options.watch_s + VOUCH_S);
        return informer->options.watch_s;
    }
    informer->vouched_until_s = 0;
    if (refused || st == STATUS_EXPIRED || st == STATUS_INVALID)
        set_version(informer, NULL);
    return backoff_fail(&informer->backoff, "cannot follow a collection; trying again", &err);
}

static void *follow(void *context)
{
    struct informer *informer = context;
    for (;;) {
        signal_flag_lower(&informer->interrupt);
        if (signal_flag_wait(&informer->stop, 0))
            return NULL;
        if (atomic_exchange(&informer->relist_wanted, false))
            set_version(informer, NULL);
        signal_flag_wait(&informer->interrupt, step(informer));
    }
}

struct informer *informer_start(struct kube_client *client, const struct informer_options *options)
{
    struct informer *informer = MEM_NEW(struct informer, 1);
    informer->client = client;
    informer->options = *options;
    if (!options->watch_s)
        informer->options.watch_s = DEFAULT_WATCH_S;
    informer->current_at_s = -INFINITY;
    informer->refused_since_s = INFINITY;
    signal_flag_init(&informer->interrupt);
    /* A list is let finish when another is asked for, or frequent requests would starve both. */
    signal_flag_init(&informer->stop);
    kube_scope_init(&informer->scope, kube_client_api(client, KUBE_PRIORITY_EXEMPT), 0,
                    &informer->stop);
    if (pthread_create(&informer->thread, NULL, follow, informer) != 0)
        abort();
    return informer;
}

void informer_cancel(struct informer *informer)
{
    if (!informer)
        return;
    signal_flag_raise(&informer->stop);
    signal_flag_raise(&informer->interrupt);
}

void informer_stop(struct informer *informer)
{
    if (!informer)
        return;
    informer_cancel(informer);
    pthread_join(informer->thread, NULL);
    signal_flag_clear(&informer->stop);
    signal_flag_clear(&informer->interrupt);
    free(informer->version);
    free(informer);
}

void informer_relist(struct informer *informer)
{
    informer->relist_wanted = true;
    signal_flag_raise(&informer->interrupt);
}

double informer_staleness_s(struct informer *informer)
{
    double now_s = clock_steady_s();
    return now_s < informer->vouched_until_s ? 0 : fmax(0, now_s - informer->current_at_s);
}
