#include "andreas/kube/api.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"

static const char JSON[] = "application/json";
static const char PAGE_SIZE[] = "100", BULKY_PAGE_SIZE[] = "8";

static void add_escaped(struct buf *out, const char *text)
{
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (isalnum(c) || strchr("-._~", c))
            buf_add(out, text, 1);
        else
            buf_printf(out, "%%%02X", c);
    }
}

static void add_path(struct buf *path, const struct kube_ref *ref)
{
    bool namespaced = ref->namespace && *ref->namespace;
    const char *segments[] = {namespaced ? "namespaces" : NULL, namespaced ? ref->namespace : NULL,
                              ref->resource, ref->name, ref->subresource};
    buf_text(path, ref->prefix);
    for (size_t i = 0; i < COUNT_OF(segments); i++) {
        if (segments[i]) {
            buf_text(path, "/");
            add_escaped(path, segments[i]);
        }
    }
}

char *kube_path(const struct kube_ref *ref)
{
    struct buf path = {0};
    add_path(&path, ref);
    return buf_take(&path);
}

void kube_query(struct buf *path, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    buf_printf(path, "%c%s=", strchr(buf_string(path), '?') ? '&' : '?', key);
    add_escaped(path, value);
}

/* call.path holds only the query, if there is one. */
static enum status send_to(const struct kube_api *api, const struct kube_ref *ref,
                           struct kube_call call, json_t **reply, struct error *err)
{
    /* The path would name the whole collection. */
    if (ref->name && !*ref->name)
        return error_set(err, STATUS_REJECTED, "%s %s: the name is empty", call.method,
                         ref->resource);
    struct buf path = {0};
    add_path(&path, ref);
    buf_text(&path, call.path ? call.path : "");
    call.path = path.data;
    enum status st = api->call(api->context, &call, reply, err);
    buf_clear(&path);
    return st;
}

enum status kube_get(const struct kube_api *api, const struct kube_ref *ref, json_t **reply,
                     struct error *err)
{
    return send_to(api, ref, (struct kube_call){.method = "GET"}, reply, err);
}

enum status kube_create(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                        json_t **reply, struct error *err)
{
    struct kube_call call = {.method = "POST", .content_type = JSON, .body = body};
    return send_to(api, ref, call, reply, err);
}

enum status kube_create_dry_run(const struct kube_api *api, const struct kube_ref *ref,
                                const json_t *body, json_t **reply, json_t *warnings,
                                struct error *err)
{
    struct kube_details details = {.warnings = warnings};
    struct kube_call call = {"POST", "?dryRun=All", JSON, body, .details = &details};
    return send_to(api, ref, call, reply, err);
}

enum status kube_update(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                        json_t **reply, struct error *err)
{
    struct kube_call call = {.method = "PUT", .content_type = JSON, .body = body};
    return send_to(api, ref, call, reply, err);
}

enum status kube_patch(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                       json_t **reply, struct error *err)
{
    struct kube_call call = {"PATCH", .content_type = "application/merge-patch+json", .body = body};
    return send_to(api, ref, call, reply, err);
}

enum status kube_patch_dry_run(const struct kube_api *api, const struct kube_ref *ref,
                               const json_t *body, json_t **reply, struct error *err)
{
    struct kube_call call = {"PATCH", "?dryRun=All", "application/merge-patch+json", .body = body};
    return send_to(api, ref, call, reply, err);
}

enum status kube_patch_strategic(const struct kube_api *api, const struct kube_ref *ref,
                                 const json_t *body, json_t **reply, struct error *err)
{
    struct kube_call call = {"PATCH", .content_type = "application/strategic-merge-patch+json",
                             .body = body};
    return send_to(api, ref, call, reply, err);
}

enum status kube_apply(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                       json_t **reply, struct error *err)
{
    struct kube_call call = {"PATCH", "?fieldManager=andreas", "application/apply-patch+yaml",
                             .body = body};
    return send_to(api, ref, call, reply, err);
}

/* Takes the reference to `grace`, which may be NULL. */
static enum status delete_within(const struct kube_api *api, const struct kube_ref *ref,
                                 const char *uid, json_t *grace, struct error *err)
{
    /* By default a Job's pods would be orphaned. */
    json_t *body = json_pack("{ss s{ss*} so*}", "propagationPolicy", "Background", "preconditions",
                             "uid", uid, "gracePeriodSeconds", grace);
    struct kube_call call = {.method = "DELETE", .content_type = JSON, .body = body};
    enum status st = send_to(api, ref, call, NULL, err);
    json_decref(body);
    return st;
}

enum status kube_delete(const struct kube_api *api, const struct kube_ref *ref, const char *uid,
                        struct error *err)
{
    return delete_within(api, ref, uid, NULL, err);
}

enum status kube_delete_now(const struct kube_api *api, const struct kube_ref *ref, const char *uid,
                            struct error *err)
{
    return delete_within(api, ref, uid, json_integer(0), err);
}

static enum status get_page(const struct kube_api *api, const struct kube_listing *listing,
                            const char *token, struct json_arena *arena, json_t **page,
                            struct error *err)
{
    struct buf query = {0};
    kube_query(&query, "limit", listing->bulky ? BULKY_PAGE_SIZE : PAGE_SIZE);
    kube_query(&query, "fieldSelector", listing->field_selector);
    kube_query(&query, "labelSelector", listing->label_selector);
    kube_query(&query, "continue", token);
    struct kube_call call = {.method = "GET", .path = query.data, .arena = arena};
    enum status st = send_to(api, &listing->collection, call, page, err);
    buf_clear(&query);
    /* Taking anything else for an empty list would make every object seem deleted. */
    if (st == STATUS_OK && !json_object_get(*page, "items"))
        return error_set(err, STATUS_UNAVAILABLE, "listing %s: the reply is not a list",
                         listing->collection.resource);
    return st;
}

enum status kube_list(const struct kube_api *api, const struct kube_listing *listing,
                      char **resource_version, struct error *err)
{
    struct buf token = {0};
    enum status st;
    do {
        json_t *page = NULL, *object;
        size_t i;
        struct json_arena arena = {0};
        st = get_page(api, listing, token.data, listing->transient ? &arena : NULL, &page, err);
        json_array_foreach (json_at(page, "items"), i, object)
            listing->each(listing->context, object);
        buf_clear(&token);
        buf_text(&token, json_text_or_empty(page, "metadata.continue"));
        if (st == STATUS_OK && !token.len && resource_version)
            *resource_version = mem_string(json_text_or_empty(page, "metadata.resourceVersion"));
        if (!arena.last)
            json_decref(page);
        json_arena_clear(&arena);
    } while (st == STATUS_OK && token.len);
    buf_clear(&token);
    return st;
}

static enum status call_in_scope(void *context, const struct kube_call *call, json_t **reply,
                                 struct error *err)
{
    struct kube_scope *scope = context;
    struct kube_call scoped = *call;
    scoped.timeout_s = scope->timeout_s;
    scoped.cancel = scope->cancel;
    scoped.details = call->details ? call->details : &scope->details;
    scope->details.code = 0;
    return scope->inner->call(scope->inner->context, &scoped, reply, err);
}

void kube_scope_init(struct kube_scope *scope, const struct kube_api *inner, double timeout_s,
                     struct signal_flag *cancel)
{
    *scope = (struct kube_scope){{call_in_scope, scope}, inner, timeout_s, .cancel = cancel};
}
