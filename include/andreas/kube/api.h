/* Calls to a Kubernetes API server, over any transport. */
#pragma once

#include <jansson.h>

#include "andreas/base/error.h"

struct kube_call {
    const char *method;
    const char *path; /* with its query */
    const char *content_type;
    const json_t *body; /* or NULL */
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
/* Server-side apply, not forced. Unlike kube_create, RBAC can limit it to one name. */
enum status kube_apply(const struct kube_api *api, const struct kube_ref *ref, const json_t *body,
                       json_t **reply, struct error *err);
/* Deletes the object only if it still has this UID. */
enum status kube_delete(const struct kube_api *api, const struct kube_ref *ref, const char *uid,
                        struct error *err);
