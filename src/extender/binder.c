#include "andreas/extender/binder.h"

#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/assume.h"
#include "cycle_state.h"

enum {
    /* Each waiting member holds a connection. Larger gangs rely on their promised GPUs and on the
     * start's time-out. */
    MAX_WAITING_GANG = 64,
    MANY_BINDINGS = 20, /* fewer than the connections that kube-scheduler and the client keep */
};

static const double least_shown = 0.005; /* of money */
static const double most_room_wait_s = 1;

/* One bind, and what assuming its pod leaves for the Binding. */
struct reservation {
    const struct bind_request *request;
    struct pod *pod;
    int together;
    double finish_s; /* 0 if nothing is predicted */
    char cost[48];
    char *message; /* for an Event, or NULL */
};

static struct kube_ref pod_ref(const char *namespace, const char *name)
{
    return (struct kube_ref){"/api/v1", "pods", namespace, name, NULL};
}

/* kube-scheduler may have heard of the pod, or of its decision, before the cache has. */
static enum status find_pod(const struct binder *binder, const struct bind_request *request,
                            bool afresh, struct pod **out, struct error *err)
{
    *out = afresh ? NULL : cache_find(binder->cache, KIND_POD, request->uid);
    if (*out && (*out)->spec && !(*out)->gated)
        return STATUS_OK;
    object_drop(*out);
    *out = NULL;
    struct kube_ref ref = pod_ref(request->namespace, request->name);
    json_t *json = NULL;
    if (kube_get(binder->api, &ref, &json, err) != STATUS_OK)
        return error_wrap(err, STATUS_REJECTED, "cannot read the pod");
    object_drop(cache_learn(binder->cache, KIND_POD, json));
    struct decoder decoder = cache_decoder(binder->cache);
    *out = pod_decode_offered(json, &decoder);
    cache_drop_decoder(&decoder);
    json_decref(json);
    return STATUS_OK;
}

static void describe(struct cycle_state *state, const struct node_info *info,
                     struct reservation *reservation)
{
    const struct decision *decision = state->decision;
    const char *currency = state->config->currency;
    struct node_cost priced = {.kind = info ? node_info_find_gpus(info, state->resource) : -1};
    reservation->together = state->together;
    if (priced.kind < 0 || (!decision && !cycle_state_node_cost(state, info, &priced)))
        return;
    reservation->finish_s = decision ? decision->finish_s : priced.finish_s;
    snprintf(reservation->cost, sizeof reservation->cost, "%.2f %s",
             decision ? decision->cost - decision->late_cost : cost_bill(&priced.cost), currency);
    reservation->message = mem_printf(
        "Placed on %d x %s (%s), %s; ends about %s, %s%s", requests_gpus(&state->pod->requests),
        info->node->gpus[priced.kind].type.name, info->name,
        decision            ? "as planned"
        : priced.wakes_node ? "the cheapest choice even though it wakes the node"
                            : "the cheapest choice, on a node that is already busy",
        time_zone_text(state->config->time_zone, reservation->finish_s, false).text,
        reservation->cost,
        !decision && priced.cost.lateness >= least_shown ? "; it may be late" : "");
}

static enum status check_unbound(const struct cache *cache, const struct pod *pod,
                                 const struct bind_request *request, struct error *err)
{
    const struct pod *latest = reader_find(cache, KIND_POD, request->uid);
    if (!text_equal(pod->object.uid, request->uid) || !latest || latest->object.deleted_s)
        return error_set(err, STATUS_REJECTED, "the pod has been deleted");
    if (latest->node)
        return error_set(err, STATUS_CONFLICT, "the pod is already on %s", latest->node);
    if (reader_has_node(cache, request->uid))
        return error_set(err, STATUS_CONFLICT, "an earlier bind of the pod is not yet settled");
    return STATUS_OK;
}

static enum status check(void *context, const struct cache *cache, double *finish_s,
                         struct error *err)
{
    struct reservation *reservation = context;
    const struct bind_request *request = reservation->request;
    enum status status = check_unbound(cache, reservation->pod, request, err);
    if (status != STATUS_OK)
        return status;
    struct cycle_state state;
    cycle_state_init(&state, cache, reservation->pod, request->now_s);
    const struct node_info *info = reader_node(cache, request->node);
    enum refusal refusal = cycle_state_judge(&state, info);
    if (refusal) {
        char *why = cycle_state_explain(&state, info, refusal);
        status = error_set(err, refusal == REFUSAL_WITHDRAWN ? STATUS_EXPIRED : STATUS_REJECTED,
                           "%s: %s", request->node, why);
        free(why);
    } else {
        describe(&state, info, reservation);
        *finish_s = reservation->finish_s;
    }
    cycle_state_clear(&state);
    return status;
}

static enum status await_gang(const struct binder *binder, const struct pod *pod, int together,
                              struct error *err)
{
    if (together <= 1 || together > MAX_WAITING_GANG || binder->gang_wait_s <= 0)
        return STATUS_OK;
    for (double end_s = clock_steady_s() + binder->gang_wait_s; clock_steady_s() < end_s;
         clock_sleep(0.005)) {
        reader_lock(binder->cache);
        bool whole = reader_peers(binder->cache, pod) >= together;
        bool assumed = reader_has_node(binder->cache, pod->object.uid);
        reader_unlock(binder->cache);
        if (!assumed)
            return error_set(err, STATUS_REJECTED, "the pod has been deleted");
        if (whole)
            return STATUS_OK;
    }
    return error_set(err, STATUS_REJECTED, "not all %d pods of its gang found a node", together);
}

static void count_posting(const struct binder *binder, int change)
{
    if (binder->posting)
        *binder->posting += change;
}

void binder_await_room(const struct binder *binder)
{
    double end_s = clock_steady_s() + most_room_wait_s;
    while (binder->posting && *binder->posting >= MANY_BINDINGS && clock_steady_s() < end_s)
        clock_sleep(0.002);
}

static enum status post_binding(const struct binder *binder, const struct pod *pod,
                                const char *node, const struct reservation *reservation,
                                struct error *err)
{
    json_t *annotations =
        reservation->finish_s
            ? json_pack("{ss so}", FINISH_ANNOTATION, timefmt_utc(reservation->finish_s).text,
                        COST_ANNOTATION, json_mended_string(reservation->cost))
            : NULL;
    json_t *binding =
        json_pack("{ss ss s{ss ss so*} s{ss so}}", "apiVersion", "v1", "kind", "Binding",
                  "metadata", "name", pod->object.name, "uid", pod->object.uid, "annotations",
                  annotations, "target", "kind", "Node", "name", json_mended_string(node));
    struct kube_ref ref = pod_ref(pod->object.namespace, pod->object.name);
    ref.subresource = "binding";
    count_posting(binder, +1);
    enum status status = kube_create(binder->api, &ref, binding, NULL, err);
    count_posting(binder, -1);
    json_decref(binding);
    return status;
}

static enum status bind_reserved(const struct binder *binder, const struct reservation *reservation,
                                 struct error *err)
{
    const struct bind_request *request = reservation->request;
    const struct pod *pod = reservation->pod;
    if (binder->dry_run) {
        log_info("would bind", "namespace", pod->object.namespace, "pod", pod->object.name, "node",
                 request->node, "why", reservation->message ? reservation->message : "");
        return error_set(err, STATUS_REJECTED, "dry run: would bind to %s", request->node);
    }
    enum status status = await_gang(binder, pod, reservation->together, err);
    urgent_writes_mark(binder->urgent);
    if (status == STATUS_OK)
        status = post_binding(binder, pod, request->node, reservation, err);
    if (status == STATUS_OK && reservation->message)
        events_post(binder->events,
                    &(struct kube_event){"v1", "Pod", pod->object.namespace, pod->object.name,
                                         pod->object.uid, false, "Placed", reservation->message});
    return status;
}

enum status binder_bind(const struct binder *binder, const struct bind_request *request,
                        struct error *err)
{
    if (!cache_is_ready(binder->cache))
        return error_set(err, STATUS_REJECTED, "andreas has no current view of the cluster");
    struct reservation reservation = {.request = request};
    enum status status = STATUS_EXPIRED;
    for (int attempt = 0; attempt < 2 && status == STATUS_EXPIRED; attempt++) {
        object_drop(reservation.pod);
        status = find_pod(binder, request, attempt > 0, &reservation.pod, err);
        if (status == STATUS_OK)
            status = cache_assume(
                binder->cache,
                &(struct assumption){reservation.pod, request->node, check, &reservation}, err);
    }
    if (status == STATUS_OK) {
        status = bind_reserved(binder, &reservation, err);
        if (status == STATUS_UNAVAILABLE)
            cache_recheck_later(binder->cache, request->uid);
        else if (status != STATUS_OK)
            cache_forget(binder->cache, request->uid);
    }
    free(reservation.message);
    object_drop(reservation.pod);
    return status;
}

void binder_recheck(const struct binder *binder)
{
    size_t count = 0;
    struct pod **pods = cache_unsure_pods(binder->cache, &count);
    for (size_t i = 0; i < count; i++) {
        const struct object *pod = &pods[i]->object;
        struct kube_ref ref = pod_ref(pod->namespace, pod->name);
        json_t *json = NULL;
        struct error err;
        enum status status = kube_get(binder->api, &ref, &json, &err);
        if (status == STATUS_OK)
            object_drop(cache_learn(binder->cache, KIND_POD, json));
        if (status == STATUS_OK || status == STATUS_NOT_FOUND)
            cache_forget(binder->cache, pod->uid);
        json_decref(json);
        object_drop(pods[i]);
    }
    free(pods);
}
