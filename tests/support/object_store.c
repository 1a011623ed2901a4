#include "support/object_store.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/kube/wire.h"

static void put(struct object_store *store, const char *path, json_t *object)
{
    if (!object) {
        json_object_del(store->objects, path);
        return;
    }
    if (!json_at(object, "metadata"))
        json_object_set_new(object, "metadata", json_object());
    json_object_set_new(json_at(object, "metadata"), "resourceVersion",
                        json_sprintf("%d", ++store->version));
    json_object_set_new(store->objects, path, object);
}

/* Returns the HTTP status. */
static int apply(struct object_store *store, const struct kube_call *call, const char *path)
{
    json_t *old = json_object_get(store->objects, path);
    const char *version = json_text_at(call->body, "metadata.resourceVersion");
    bool patch = text_equal(call->method, "PATCH");
    if (!old && (!call->body || (patch && strstr(call->content_type, "merge"))))
        return 404;
    if (!call->body)
        return 200;
    if (old && !version && !patch)
        return text_equal(call->method, "PUT") ? 422 : 409;
    if (version && !text_equal(version, json_text_at(old, "metadata.resourceVersion")))
        return 409;
    json_t *next = old && patch ? json_deep_copy(old) : json_object();
    json_t *body = json_deep_copy(call->body);
    json_object_update_recursive(next, body);
    json_decref(body);
    put(store, path, next);
    store->writes++;
    return store->lose_replies ? 504 : 200;
}

static enum status call_store(void *context, const struct kube_call *call, json_t **reply,
                              struct error *err)
{
    struct object_store *store = context;
    char *path = text_equal(call->method, "POST")
                     ? mem_printf("%s/%s", call->path, json_text_at(call->body, "metadata.name"))
                     : mem_printf("%.*s", (int)strcspn(call->path, "?"), call->path);
    pthread_mutex_lock(&store->lock);
    int code = store->refuse_with;
    if (!code)
        code = apply(store, call, path);
    if (code == 200 && reply)
        *reply = json_deep_copy(json_object_get(store->objects, path));
    store->calls++;
    pthread_mutex_unlock(&store->lock);
    free(path);
    if (call->details)
        call->details->code = code;
    return error_set(err, wire_status(code), "HTTP %d", code);
}

void object_store_init(struct object_store *store)
{
    *store = (struct object_store){{call_store, store}, .objects = json_object()};
    pthread_mutex_init(&store->lock, NULL);
}

void object_store_clear(struct object_store *store)
{
    json_decref(store->objects);
    pthread_mutex_destroy(&store->lock);
}

json_t *object_store_get(struct object_store *store, const char *path)
{
    json_t *copy = NULL, *object;
    const char *key;
    pthread_mutex_lock(&store->lock);
    json_object_foreach (store->objects, key, object)
        if (!copy && text_starts(key, path))
            copy = json_deep_copy(object);
    pthread_mutex_unlock(&store->lock);
    return copy;
}

void object_store_put(struct object_store *store, const char *path, json_t *object)
{
    pthread_mutex_lock(&store->lock);
    put(store, path, object);
    pthread_mutex_unlock(&store->lock);
}
