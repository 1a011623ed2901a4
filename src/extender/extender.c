#include "andreas/extender/extender.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "reply.h"

enum bind_result {
    BIND_SUCCESS,
    BIND_REFUSED,
    BIND_UNKNOWN,
    BIND_RESULTS,
};

static const char *const bind_results[BIND_RESULTS] = {"success", "refused", "unknown"};

struct endpoint {
    struct extender *extender;
    const struct extender_verb *verb;
    struct histogram duration_s;
    struct metric malformed;
};

struct extender {
    struct cache *cache;
    const struct binder *binder;
    size_t shortlist_above;
    struct endpoint endpoints[EXTENDER_ROUTE_COUNT];
    struct metric binds[BIND_RESULTS];
    /* Of the last filter call, for the prioritize call that brings the same pod. */
    struct remainder *_Atomic filtered;
};

struct extender_verb {
    const char *path;
    enum status (*read)(const struct http_request *, struct extender_request *, struct error *);
    enum status (*decide)(struct extender *, struct extender_request *, struct error *);
    void (*write)(const struct extender_request *, struct buf *);
    /* kube-scheduler shows the user our text only under 200, and only these replies have a place
     * for it. */
    bool has_error_field;
};

static enum status decide_filter(struct extender *extender, struct extender_request *request,
                                 struct error *err)
{
    binder_await_room(extender->binder);
    request->placement.shortlist =
        extender->shortlist_above && request->placement.candidate_count > extender->shortlist_above;
    enum status status = placement_filter(extender->cache, &request->placement, err);
    if (request->scanned)
        kept_scores_keep(&request->remainder->scores, &request->placement);
    return status;
}

static enum status decide_scores(struct extender *extender, struct extender_request *request,
                                 struct error *err)
{
    if (request->scanned && kept_scores_recall(&request->remainder->scores, &request->placement))
        return STATUS_OK;
    return placement_prioritize(extender->cache, &request->placement, err);
}

static enum status decide_victims(struct extender *extender, struct extender_request *request,
                                  struct error *err)
{
    return placement_preempt(extender->cache, &request->placement, request->victim_uids, err);
}

static enum status decide_bind(struct extender *extender, struct extender_request *request,
                               struct error *err)
{
    enum status st = binder_bind(extender->binder, &request->bind, err);
    enum bind_result result = st == STATUS_OK            ? BIND_SUCCESS
                              : st == STATUS_UNAVAILABLE ? BIND_UNKNOWN
                                                         : BIND_REFUSED;
    metric_add(&extender->binds[result], 1);
    /* The request was well formed, even if the API server called the Binding invalid. */
    return st == STATUS_INVALID ? STATUS_REJECTED : st;
}

static void write_bound(const struct extender_request *request, struct buf *out)
{
    (void)request;
    buf_text(out, "{\"Error\":\"\"}\n");
}

static const struct extender_verb verbs[EXTENDER_ROUTE_COUNT] = {
    {"/filter", extender_read_candidates, decide_filter, extender_write_filter, true},
    {"/prioritize", extender_read_candidates, decide_scores, extender_write_scores, false},
    {"/preempt", extender_read_victims, decide_victims, extender_write_victims, false},
    {"/bind", extender_read_bind, decide_bind, write_bound, true},
};

static const char *verb_name(const struct extender_verb *verb)
{
    return verb->path + 1;
}

static void handle(void *context, const struct http_request *http, struct http_reply *reply)
{
    struct endpoint *endpoint = context;
    const struct extender_verb *verb = endpoint->verb;
    double started_s = clock_steady_s();
    struct extender_request request = {0};
    struct error err;
    if (verb->decide == decide_scores)
        request.remainder = atomic_exchange(&endpoint->extender->filtered, NULL);

    enum status st = verb->read(http, &request, &err);
    request.placement.now_s = request.bind.now_s = clock_wall_s();
    if (st == STATUS_OK)
        st = verb->decide(endpoint->extender, &request, &err);
    if (st == STATUS_OK) {
        verb->write(&request, &reply->body);
    } else if (st == STATUS_INVALID) {
        /* kube-scheduler reports only the status, so the cause must be found here. */
        log_warn("malformed request", "verb", verb_name(verb), "error", err.text);
        metric_add(&endpoint->malformed, 1);
        http_fail(reply, 400, "%s", err.text);
    } else {
        http_fail(reply, verb->has_error_field ? 200 : 503, "%s", err.text);
    }
    struct remainder *spent = request.remainder;
    request.remainder = NULL;
    extender_request_clear(&request);
    if (verb->decide == decide_filter)
        spent = atomic_exchange(&endpoint->extender->filtered, spent);
    remainder_free(spent);
    histogram_observe(&endpoint->duration_s, clock_steady_s() - started_s);
}

struct extender *extender_new(struct cache *cache, const struct binder *binder,
                              size_t shortlist_above)
{
    struct extender *extender = MEM_NEW(struct extender, 1);
    extender->cache = cache;
    extender->binder = binder;
    extender->shortlist_above = shortlist_above;
    for (size_t i = 0; i < EXTENDER_ROUTE_COUNT; i++) {
        extender->endpoints[i].extender = extender;
        extender->endpoints[i].verb = &verbs[i];
        extender->endpoints[i].duration_s.smallest = 1e-4;
    }
    return extender;
}

void extender_free(struct extender *extender)
{
    if (extender)
        remainder_free(extender->filtered);
    free(extender);
}

void extender_routes(struct extender *extender, struct http_route routes[EXTENDER_ROUTE_COUNT])
{
    for (size_t i = 0; i < EXTENDER_ROUTE_COUNT; i++)
        routes[i] = (struct http_route){"POST", verbs[i].path, handle, &extender->endpoints[i]};
}

void extender_write_metrics(const struct extender *extender, struct buf *out)
{
    const char *name = "andreas_extender_request_duration_seconds";
    metrics_family(out, name, "histogram", "Time taken to answer kube-scheduler.");
    for (size_t i = 0; i < EXTENDER_ROUTE_COUNT; i++)
        metrics_histogram(out, name, &extender->endpoints[i].duration_s, "verb",
                          verb_name(&verbs[i]));

    name = "andreas_extender_malformed_requests_total";
    metrics_family(out, name, "counter", "Requests answered with 400.");
    for (size_t i = 0; i < EXTENDER_ROUTE_COUNT; i++)
        metrics_sample(out, name, metric_get(&extender->endpoints[i].malformed), "verb",
                       verb_name(&verbs[i]), NULL);

    name = "andreas_binds_total";
    metrics_family(out, name, "counter", "Binds by result; unknown ones may have landed.");
    for (size_t i = 0; i < BIND_RESULTS; i++)
        metrics_sample(out, name, metric_get(&extender->binds[i]), "result", bind_results[i], NULL);
}
