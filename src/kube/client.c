#include "andreas/kube/client.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "andreas/base/text.h"
#include "andreas/kube/throttle.h"
#include "andreas/kube/wire.h"
#include "kubeconfig.h"
#include "transport.h"

enum {
    MAX_ATTEMPTS = 6,
    MIN_TOKEN_BYTES = 8, /* anything shorter would match ordinary words */
};

static const double DEFAULT_TIMEOUT_S = 30;
static const double PAUSE_STEP_S = 0.1;
static const double SILENCE_S = 8; /* several rounds of the Lease and of the keys */

struct priority_api {
    struct kube_api api;
    struct kube_client *client;
    enum kube_priority index;
};

struct call_counts {
    char method[8], code[8];
    double count;
};

struct kube_client {
    json_t *config;
    struct credentials *credentials;
    struct transport *transport;
    struct priority_api priorities[KUBE_PRIORITY_COUNT];
    struct signal_flag aborted;
    pthread_mutex_t lock; /* guards what follows */
    struct throttle throttle;
    struct map tallies;
    double answered_s, answering_since_s; /* on the steady clock */
};

/* One call, over all its attempts. */
struct client_request {
    struct kube_client *client;
    const struct kube_call *call;
    enum kube_priority priority;
    const struct kube_stream *stream; /* or NULL */
    double timeout_s, deadline_s;
};

static bool may_continue(const struct client_request *request, struct error *err)
{
    struct signal_flag *cancel = request->call->cancel;
    if (signal_flag_wait(&request->client->aborted, 0) || (cancel && signal_flag_wait(cancel, 0)))
        return error_set(err, false, "cancelled");
    if (clock_steady_s() >= request->deadline_s)
        return error_set(err, false, "timed out after %.3g s", request->timeout_s);
    return true;
}

static bool pause_for(const struct client_request *request, double seconds, struct error *err)
{
    for (double until_s = clock_steady_s() + seconds; may_continue(request, err);) {
        double left_s = until_s - clock_steady_s();
        if (left_s <= 0)
            return true;
        signal_flag_wait(&request->client->aborted, fmin(left_s, PAUSE_STEP_S));
    }
    return false;
}

static bool wait_for_turn(const struct client_request *request, struct error *err)
{
    struct kube_client *client = request->client;
    bool going = may_continue(request, err);
    pthread_mutex_lock(&client->lock);
    client->throttle.waiting[request->priority]++;
    while (going) {
        double wait_s = throttle_take(&client->throttle, request->priority, clock_steady_s());
        if (wait_s <= 0)
            break;
        pthread_mutex_unlock(&client->lock);
        going = pause_for(request, wait_s, err);
        if (!going)
            error_prefix(err, "waiting under the client's rate limit");
        pthread_mutex_lock(&client->lock);
    }
    client->throttle.waiting[request->priority]--;
    pthread_mutex_unlock(&client->lock);
    return going;
}

static void count(struct kube_client *client, const char *method, int code, int calls)
{
    struct call_counts fresh = {.code = "error"};
    char key[sizeof fresh.method + sizeof fresh.code];
    TEXT_SET(fresh.method, method);
    if (code)
        snprintf(fresh.code, sizeof fresh.code, "%u", (unsigned)code % 1000);
    snprintf(key, sizeof key, "%s %s", fresh.method, fresh.code);
    pthread_mutex_lock(&client->lock);
    struct call_counts *tally = map_get(&client->tallies, key);
    if (!tally)
        map_put(&client->tallies, key, tally = mem_copy(&fresh, 1, sizeof fresh));
    tally->count += calls;
    pthread_mutex_unlock(&client->lock);
}

/* Any write may lose a race, and rate() misses the first count unless a series starts at 0. */
static void open_usual_tallies(struct kube_client *client)
{
    static const char *const methods[] = {"POST", "PUT", "PATCH", "DELETE"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        count(client, methods[i], 404, 0);
        count(client, methods[i], 409, 0);
    }
}

static bool keep_going(void *context, const struct exchange *exchange, struct error *err)
{
    const struct client_request *request = context;
    const struct kube_stream *stream = request->stream;
    return may_continue(request, err) &&
           (!stream || stream->keep_going(stream->context, exchange->code / 100 == 2, err));
}

static bool forward_data(void *context, const char *bytes, size_t len, struct error *err)
{
    const struct kube_stream *stream = ((const struct client_request *)context)->stream;
    return stream->on_data(stream->context, bytes, len, err);
}

/* A proxy's error page may quote the request, token and all. */
static void describe_refusal(struct exchange *exchange, struct error *err)
{
    struct buf *body = &exchange->body;
    const struct buf *token = &exchange->identity->parts[CREDENTIAL_TOKEN];
    buf_reserve(body, 0);
    if (token->len >= MIN_TOKEN_BYTES)
        for (char *at = body->data; (at = strstr(at, token->data)); at += token->len)
            memset(at, '*', token->len);
    json_t *status = wire_parse(body, NULL, err);
    const char *message = json_text_at(status, "message");
    if (message)
        error_format(err, "%s (HTTP %d)", message, exchange->code);
    else
        error_format(err, "HTTP %d %.200s", exchange->code, text_trim(body->data));
    json_decref(status);
}

static enum status interpret(struct exchange *exchange, struct json_arena *arena, json_t **reply,
                             struct error *err)
{
    enum status st = wire_status(exchange->code);
    if (st != STATUS_OK)
        describe_refusal(exchange, err);
    else if (reply && !(*reply = wire_parse(&exchange->body, arena, err)))
        st = error_wrap(err, STATUS_UNAVAILABLE, "the reply");
    return st;
}

/* Only a 401 and a 429 are repeated here: after those, nothing has changed for certain. */
static bool worth_repeating(const struct client_request *request, const struct exchange *exchange)
{
    if (exchange->code == 401)
        return credentials_refused(request->client->credentials, exchange->identity);
    double wait_s = exchange->retry_after_s;
    return exchange->code == 429 && wait_s > 0 && clock_steady_s() + wait_s < request->deadline_s &&
           pause_for(request, wait_s, &(struct error){0});
}

static void note_answer(struct kube_client *client, int code)
{
    if (code == 0 || code == 429 || code >= 500)
        return;
    double now_s = clock_steady_s();
    pthread_mutex_lock(&client->lock);
    if (now_s - client->answered_s > SILENCE_S)
        client->answering_since_s = now_s;
    client->answered_s = now_s;
    pthread_mutex_unlock(&client->lock);
}

/* *again tells whether another attempt is allowed, and then whether to make it. */
static enum status attempt(struct client_request *request, json_t **reply, bool *again,
                           struct error *err)
{
    struct kube_client *client = request->client;
    struct identity identity = {0};
    struct exchange exchange = {request->call, &identity, keep_going,
                                request->stream ? forward_data : NULL, .context = request};
    enum status st = STATUS_REJECTED;
    if (wait_for_turn(request, err))
        st = credentials_get(client->credentials, &identity, err);
    if (st == STATUS_OK) {
        st = transport_exchange(client->transport, &exchange, err);
        count(client, request->call->method, exchange.code, 1);
        if (!request->stream) /* its status may be minutes old */
            note_answer(client, exchange.code);
    }
    if (request->call->details)
        request->call->details->code = exchange.code;
    if (st == STATUS_OK)
        st = interpret(&exchange, request->call->arena, reply, err);
    *again = *again && st == STATUS_REJECTED && worth_repeating(request, &exchange);
    buf_clear(&exchange.body);
    identity_clear(&identity);
    return st;
}

static enum status perform(struct client_request *request, json_t **reply, struct error *err)
{
    const struct kube_call *call = request->call;
    request->timeout_s = call->timeout_s > 0 ? call->timeout_s : DEFAULT_TIMEOUT_S;
    request->deadline_s = clock_steady_s() + request->timeout_s;
    enum status st = STATUS_OK;
    bool again = true;
    for (int attempts = 1; again; attempts++) {
        again = attempts < MAX_ATTEMPTS;
        st = attempt(request, reply, &again, err);
    }
    if (st != STATUS_OK)
        error_prefix(err, "%s %.*s", call->method, (int)strcspn(call->path, "?"), call->path);
    return st;
}

static enum status call_at_priority(void *context, const struct kube_call *call, json_t **reply,
                                    struct error *err)
{
    const struct priority_api *priority = context;
    return perform(&(struct client_request){priority->client, call, .priority = priority->index},
                   reply, err);
}

enum status kube_client_stream(struct kube_client *client, const struct kube_call *call,
                               const struct kube_stream *stream, struct error *err)
{
    return perform(&(struct client_request){client, call, KUBE_PRIORITY_EXEMPT, .stream = stream},
                   NULL, err);
}

enum status kube_client_new(const struct kube_client_options *options, struct kube_client **out,
                            struct error *err)
{
    struct kube_client *client = MEM_NEW(struct kube_client, 1);
    client->throttle = (struct throttle){.qps = options->qps, .burst = options->burst};
    signal_flag_init(&client->aborted);
    pthread_mutex_init(&client->lock, NULL);
    open_usual_tallies(client);
    for (enum kube_priority i = 0; i < KUBE_PRIORITY_COUNT; i++)
        client->priorities[i] =
            (struct priority_api){{call_at_priority, &client->priorities[i]}, client, i};
    enum status st = kubeconfig_load(options, &client->config, err);
    if (st == STATUS_OK)
        st = transport_new(client->config, &client->transport, err);
    if (st == STATUS_OK)
        st = credentials_new(client->config, &client->aborted, &client->credentials, err);
    if (st != STATUS_OK) {
        if (client->config)
            error_prefix(err, "%s", options->kubeconfig ? options->kubeconfig : "credentials");
        kube_client_free(client);
        return st;
    }
    *out = client;
    return STATUS_OK;
}

void kube_client_abort(struct kube_client *client)
{
    signal_flag_raise(&client->aborted);
}

void kube_client_free(struct kube_client *client)
{
    if (!client)
        return;
    credentials_free(client->credentials);
    transport_free(client->transport);
    json_decref(client->config);
    map_clear(&client->tallies, free);
    signal_flag_clear(&client->aborted);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

const struct kube_api *kube_client_api(struct kube_client *client, enum kube_priority priority)
{
    return &client->priorities[priority].api;
}

const char *kube_client_namespace(const struct kube_client *client)
{
    const char *namespace = json_text_or_empty(client->config, "namespace");
    return *namespace ? namespace : "default";
}

double kube_client_answering_s(struct kube_client *client)
{
    pthread_mutex_lock(&client->lock);
    bool silent = clock_steady_s() - client->answered_s > SILENCE_S;
    double span_s = silent ? 0 : client->answered_s - client->answering_since_s;
    pthread_mutex_unlock(&client->lock);
    return span_s;
}

void kube_client_write_metrics(struct kube_client *client, struct buf *out)
{
    const char *name = "andreas_api_requests_total";
    metrics_family(out, name, "counter",
                   "Requests to the API server, by HTTP status, or error if there was none.");
    pthread_mutex_lock(&client->lock);
    MAP_FOREACH (entry, &client->tallies) {
        const struct call_counts *tally = map_value(entry);
        metrics_sample(out, name, tally->count, "method", tally->method, "code", tally->code, NULL);
    }
    pthread_mutex_unlock(&client->lock);
}
