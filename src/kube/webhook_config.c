#include "webhook_config.h"

#include <string.h>

#include <curl/curl.h>

#include "andreas/base/base64.h"
#include "andreas/base/json.h"
#include "andreas/base/text.h"

/* NULL if there is none. */
static json_t *host_of(const json_t *client)
{
    if (json_at(client, "service"))
        return json_sprintf("%s.%s.svc", json_text_or_empty(client, "service.name"),
                            json_text_or_empty(client, "service.namespace"));
    CURLU *url = curl_url();
    char *host = NULL;
    json_t *name = NULL;
    if (!curl_url_set(url, CURLUPART_URL, json_text_or_empty(client, "url"), 0) &&
        !curl_url_get(url, CURLUPART_HOST, &host, 0))
        name = *host == '[' ? json_stringn(host + 1, strlen(host) - 2) : json_string(host);
    curl_free(host);
    curl_url_cleanup(url);
    return name;
}

json_t *webhook_config_hosts(const json_t *config)
{
    json_t *hosts = json_array(), *webhook;
    size_t i;
    json_array_foreach (json_at(config, "webhooks"), i, webhook) {
        json_t *host = host_of(json_at(webhook, "clientConfig"));
        bool known = false;
        for (size_t k = 0; k < json_array_size(hosts); k++)
            known |= json_equal(host, json_array_get(hosts, k)) != 0;
        if (host && !known)
            json_array_append(hosts, host);
        json_decref(host);
    }
    return hosts;
}

static struct buf bundle_of(const json_t *webhook)
{
    struct buf bundle = {0};
    base64_decode(&bundle, json_text_or_empty(webhook, "clientConfig.caBundle"));
    return bundle;
}

bool webhook_config_trusts(const json_t *config, const char *authority_pem)
{
    bool all = true;
    size_t i;
    json_t *webhook;
    json_array_foreach (json_at(config, "webhooks"), i, webhook) {
        struct buf bundle = bundle_of(webhook);
        all = all && strstr(buf_string(&bundle), authority_pem);
        buf_clear(&bundle);
    }
    return all;
}

static bool trust(json_t *webhook, const char *authority_pem, bool alone)
{
    struct buf old = bundle_of(webhook), fresh = {0}, encoded = {0};
    bool changed = alone ? !text_equal(buf_string(&old), authority_pem)
                         : !strstr(buf_string(&old), authority_pem);
    if (changed) {
        buf_printf(&fresh, "%s%s", authority_pem, alone ? "" : buf_string(&old));
        base64_encode(&encoded, fresh.data, fresh.len);
        json_object_set_new(json_at(webhook, "clientConfig"), "caBundle",
                            json_string(encoded.data));
    }
    buf_clear(&old);
    buf_clear(&fresh);
    buf_clear(&encoded);
    return changed;
}

bool webhook_config_trust(json_t *config, const char *authority_pem, bool alone)
{
    bool changed = false;
    size_t i;
    json_t *webhook;
    json_array_foreach (json_at(config, "webhooks"), i, webhook)
        changed |= trust(webhook, authority_pem, alone);
    return changed;
}
