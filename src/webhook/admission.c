/* The AdmissionReview on the wire. The verdicts are in the files beside this one. */
#include "andreas/webhook/admission.h"

#include <stdlib.h>

#include "andreas/base/base64.h"
#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/text.h"

static void add_operation(json_t *patch, const char *operation, const struct buf *path,
                          json_t *value)
{
    json_array_append_new(
        patch, json_pack("{ss ss sO*}", "op", operation, "path", path->data, "value", value));
}

static void add_key(struct buf *path, const char *key)
{
    buf_text(path, "/");
    for (const char *c = key; *c; c++)
        if (*c == '~' || *c == '/')
            buf_text(path, *c == '~' ? "~0" : "~1");
        else
            buf_add(path, c, 1);
}

/* Adds the JSON Patch that turns one object into the other. A list that differs is replaced. */
static void diff(json_t *before, json_t *after, struct buf *path, json_t *patch)
{
    size_t len = path->len;
    const char *key;
    json_t *value;
    json_object_foreach (before, key, value) {
        path->len = len;
        add_key(path, key);
        if (!json_object_get(after, key))
            add_operation(patch, "remove", path, NULL);
    }
    json_object_foreach (after, key, value) {
        json_t *old = json_object_get(before, key);
        path->len = len;
        add_key(path, key);
        if (json_is_object(old) && json_is_object(value))
            diff(old, value, path, patch);
        else if (!json_equal(old, value))
            add_operation(patch, "add", path, value);
    }
}

static void add_patch(json_t *response, json_t *before, json_t *after)
{
    json_t *patch = json_array();
    struct buf path = {0}, text = {0}, encoded = {0};
    diff(before, after, &path, patch);
    if (json_array_size(patch)) {
        json_append(&text, patch);
        base64_encode(&encoded, text.data, text.len);
        json_object_set_new(response, "patchType", json_string("JSONPatch"));
        json_object_set_new(response, "patch", json_string(encoded.data));
    }
    json_decref(patch);
    buf_clear(&path);
    buf_clear(&text);
    buf_clear(&encoded);
}

typedef enum status judge(const struct admission *, struct admission_request *, struct error *);

static void answer(const struct admission *admission, judge *admit, const json_t *body,
                   struct buf *out)
{
    json_t *object = json_at(body, "object"), *old = json_at(body, "oldObject");
    struct admission_request request = {.object = json_deep_copy(object),
                                        .old = json_is_object(old) ? old : NULL,
                                        .user = json_text_at(body, "userInfo.username"),
                                        .dry_run = json_true_at(body, "dryRun"),
                                        .now_s = clock_wall_s(),
                                        .warnings = json_array()};
    struct error err;
    bool allowed = admit(admission, &request, &err) == STATUS_OK;
    json_t *response = json_pack("{sO sb so}", "uid", json_at(body, "uid"), "allowed", allowed,
                                 "warnings", request.warnings);
    if (allowed)
        add_patch(response, object, request.object);
    else
        json_object_set_new(
            response, "status",
            json_pack("{si so}", "code", 400, "message", json_mended_string(err.text)));
    json_t *document = json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind",
                                 "AdmissionReview", "response", response);
    json_append(out, document);
    json_decref(document);
    json_decref(request.object);
}

static void handle(const struct admission *admission, judge *admit,
                   const struct http_request *request, struct http_reply *reply)
{
    json_error_t problem;
    json_t *document = json_loadb(request->body, request->body_len, JSON_ALLOW_NUL, &problem);
    TEXT_MEND(problem.text);
    if (!document)
        http_fail(reply, 400, "the body is not JSON: %s", problem.text);
    else if (!json_text_at(document, "request.uid"))
        http_fail(reply, 400, "the body is not an AdmissionReview: request.uid is missing");
    else if (!json_is_object(json_at(document, "request.object.spec")))
        http_fail(reply, 400, "request.object.spec is missing");
    else if (!cache_has_key(admission->cache))
        http_fail(reply, 503, "andreas has not yet read its signing key");
    else
        answer(admission, admit, json_at(document, "request"), &reply->body);
    json_decref(document);
}

static void handle_job(void *context, const struct http_request *request, struct http_reply *reply)
{
    handle(context, admission_job, request, reply);
}

static void handle_pod(void *context, const struct http_request *request, struct http_reply *reply)
{
    handle(context, admission_pod, request, reply);
}

static void handle_cron_job(void *context, const struct http_request *request,
                            struct http_reply *reply)
{
    handle(context, admission_cron_job, request, reply);
}

static void handle_other(void *context, const struct http_request *request,
                         struct http_reply *reply)
{
    handle(context, admission_other_scheduler, request, reply);
}

static void handle_opt_in(void *context, const struct http_request *request,
                          struct http_reply *reply)
{
    handle(context, admission_opt_in, request, reply);
}

static void handle_namespace(void *context, const struct http_request *request,
                             struct http_reply *reply)
{
    handle(context, admission_namespace, request, reply);
}

void admission_routes(struct admission *admission, struct http_route routes[ADMISSION_ROUTE_COUNT])
{
    routes[0] = (struct http_route){"POST", "/mutate-job", handle_job, admission};
    routes[1] = (struct http_route){"POST", "/mutate-pod", handle_pod, admission};
    routes[2] = (struct http_route){"POST", "/mutate-cronjob", handle_cron_job, admission};
    routes[3] = (struct http_route){"POST", "/warn", handle_other, admission};
    routes[4] = (struct http_route){"POST", "/opt-in", handle_opt_in, admission};
    routes[5] = (struct http_route){"POST", "/check-namespace", handle_namespace, admission};
}
