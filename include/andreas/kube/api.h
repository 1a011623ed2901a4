/* Calls to a Kubernetes API server, over any transport. */
#pragma once

#include <jansson.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"
#include "andreas/base/json_arena.h"
#include "andreas/base/signal_flag.h"

/* What a caller may want to know beside the result. */
struct kube_details {
    int code;         /* the HTTP status, or 0 if there was no answer */
    json_t *warnings; /* an array that receives the text of each Warning header, or NULL */

    /* If not 0, an API that is able to leaves the call running after so long. The result is then
     * UNAVAILABLE, and `late` is a reference for the caller. */
    double patience_s;
    double waited_s;
    struct late_call *late;
};

struct kube_call {
    const char *method;
    const char *path; /* with its query */
    const char *content_type;
    const json_t *body;           /* or NULL */
    double timeout_s;             /* retries included; 0 for the transport's default */
    struct signal_flag *cancel;   /* ends the call early when raised; or NULL */
    struct kube_details *details; /* or NULL */
    struct json_arena *arena;     /* or NULL. If it is no longer empty, the reply belongs to it. */
};

/* The result of a call is OK, NOT_FOUND (404), CONFLICT (409), EXPIRED (410), REJECTED (any other
 * 4xx, or nothing was sent) or UNAVAILABLE. On OK, *reply is the caller's; reply may be NULL. */
struct kube_api {
    enum status (*call)(void *context, const struct kube_call *call, json_t **reply,
                        struct error *err);
    void *context;
};

/* Names an object or, without a name, a collection. */
struct kube_ref {
    const char *prefix;      /* "/api/v1", "/apis/batch/v1" */
    const char *resource;    /* "pods" */
    const char *namespace;   /* or NULL */
    const char *name;        /* or NULL */
    const char *subresource; /* or NULL */
};

/* The path, with each name escaped. The caller frees it. */
char *kube_path(const struct kube_ref *ref);

enum status kube_get(const struct kube_api *api, const struct kube_ref *ref, json_t **reply,
                     struct error *err);
enum status kube_create(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                        json_t **reply, struct error *err);
enum status kube_update(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                        json_t **reply, struct error *err);
/* A JSON merge patch. */
enum status kube_patch(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                       json_t **reply, struct error *err);
/* Runs admission and validation, and stores nothing. */
enum status kube_patch_dry_run(const struct kube_api *api, const struct kube_ref *ref,
                               const json_t *body, json_t **reply, struct error *err);
/* A strategic merge patch, which only built-in kinds take. */
enum status kube_patch_strategic(const struct kube_api *api, const struct kube_ref *ref,
                                 const json_t *body, json_t **reply, struct error *err);
/* Server-side apply, not forced. Unlike kube_create, RBAC can limit it to one name. */
enum status kube_apply(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                       json_t **reply, struct error *err);
/* Deletes the object only if it still has this UID. */
enum status kube_delete(const struct kube_api *api, const struct kube_ref *ref, const char *uid,
                        struct error *err);
/* The same with no grace period, so that no kubelet has to confirm it. */
enum status kube_delete_now(const struct kube_api *api, const struct kube_ref *ref, const char *uid,
                            struct error *err);

/* Runs admission and validation, and stores nothing. *reply is the object as it would be stored.
 * The array `warnings` receives what kubectl would print as warnings. */
enum status kube_create_dry_run(const struct kube_api *api, const struct kube_ref *ref,
                                const json_t *body, json_t **reply, json_t *warnings,
                                struct error *err);

struct kube_listing {
    struct kube_ref collection;
    const char *field_selector;                        /* or NULL */
    const char *label_selector;                        /* or NULL */
    void (*each)(void *context, const json_t *object); /* the object is borrowed */
    void *context;
    bool transient; /* no reference into an object outlives `each`, which makes reading faster */
    bool bulky;     /* its objects may be up to a megabyte, so a page has few */
};

/* Holds one small page in memory at a time. After EXPIRED, start again. resource_version may be
 * NULL; on OK the caller frees it. */
enum status kube_list(const struct kube_api *api, const struct kube_listing *listing,
                      char **resource_version, struct error *err);

/* Adds a query parameter to a path, escaped. A NULL or empty value adds nothing. */
void kube_query(struct buf *path, const char *key, const char *value);

/* A view of an API for one thread: calls made through `api` get this time-out and cancel flag, and
 * leave their details here. It must not move once it is initialised. */
struct kube_scope {
    struct kube_api api;
    const struct kube_api *inner;
    double timeout_s;
    struct signal_flag *cancel;
    struct kube_details details;
};

void kube_scope_init(struct kube_scope *scope, const struct kube_api *inner, double timeout_s,
                     struct signal_flag *cancel);
