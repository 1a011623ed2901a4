#include "key_secret.h"

#include <string.h>

#include "andreas/base/base64.h"
#include "andreas/base/json.h"
#include "andreas/base/text.h"

static const char VERSION[] = "1";

static struct buf field(const json_t *object, const char *key)
{
    struct buf value = {0};
    const char *encoded = json_text_of(json_at(object, "data"), key);
    if (encoded)
        base64_decode(&value, encoded);
    return value;
}

static enum status decode(const json_t *object, struct key_secret *out, struct error *err)
{
    struct buf version = field(object, "version"), key = field(object, "signing-key");
    enum status st = STATUS_OK;
    if (version.len && !text_equal(version.data, VERSION))
        st = error_set(err, STATUS_INVALID, "its version is not %s: a newer andreas wrote it",
                       VERSION);
    else if (key.len && key.len != sizeof out->signing_key.bytes)
        st = error_set(err, STATUS_INVALID, "signing-key has %zu bytes, not %zu", key.len,
                       sizeof out->signing_key.bytes);
    else if ((out->has_signing_key = key.len))
        memcpy(out->signing_key.bytes, key.data, key.len);
    TEXT_SET(out->resource_version, json_text_at(object, "metadata.resourceVersion"));
    out->certificate = (struct certificate){field(object, "ca.crt"), field(object, "tls.crt"),
                                            field(object, "tls.key")};
    buf_clear(&version);
    buf_clear(&key);
    return st;
}

enum status key_secret_read(const struct kube_api *api, const struct kube_ref *ref, bool create,
                            struct key_secret *out, struct error *err)
{
    json_t *object = NULL;
    enum status st = kube_get(api, ref, &object, err);
    if (st == STATUS_NOT_FOUND && create) {
        /* With data in it, a second replica's apply would replace the first one's. */
        json_t *empty = json_pack("{ss ss s{ss}}", "apiVersion", "v1", "kind", "Secret", "metadata",
                                  "name", ref->name);
        st = kube_apply(api, ref, empty, &object, err);
        json_decref(empty);
    }
    if (st == STATUS_OK && (st = decode(object, out, err)) != STATUS_OK)
        error_prefix(err, "Secret %s/%s", ref->namespace, ref->name);
    json_decref(object);
    return st;
}

static void set_field(json_t *data, const char *key, const void *bytes, size_t len)
{
    struct buf encoded = {0};
    base64_encode(&encoded, bytes, len);
    if (len)
        json_object_set_new(data, key, json_string(encoded.data));
    buf_clear(&encoded);
}

enum status key_secret_write(const struct kube_api *api, const struct kube_ref *ref,
                             const struct key_secret *secret, struct error *err)
{
    const struct certificate *certificate = &secret->certificate;
    json_t *data = json_object();
    set_field(data, "version", VERSION, strlen(VERSION));
    set_field(data, "signing-key", secret->signing_key.bytes, sizeof secret->signing_key.bytes);
    set_field(data, "ca.crt", certificate->authority.data, certificate->authority.len);
    set_field(data, "tls.crt", certificate->cert.data, certificate->cert.len);
    set_field(data, "tls.key", certificate->key.data, certificate->key.len);
    json_t *patch = json_pack("{s{ss} so}", "metadata", "resourceVersion", secret->resource_version,
                              "data", data);
    enum status st = kube_patch(api, ref, patch, NULL, err);
    json_decref(patch);
    return st;
}
