#include "andreas/telemetry/prometheus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

enum {
    MAX_REPLY_BYTES = 8 << 20, /* jansson's tree of it is some ten times larger */
    MAX_TOKEN_BYTES = 16 << 10,
};

static size_t on_data(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *body = context;
    if (body->len + size * count > MAX_REPLY_BYTES)
        return 0;
    buf_add(body, bytes, size * count);
    return size * count;
}

static int on_progress(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                       curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    return *((struct prometheus *)context)->interrupted;
}

/* Read for each query, since the kubelet rotates projected tokens. */
static enum status set_token(CURL *curl, const char *path, struct error *err)
{
    struct buf file = {0};
    enum status st = file_read(path, MAX_TOKEN_BYTES, &file, err);
    const char *token = file.len ? text_trim(file.data) : "", *end = token;
    while (isgraph((unsigned char)*end))
        end++;
    if (st == STATUS_OK && (!*token || *end))
        st = error_set(err, STATUS_INVALID, "%s: must hold one token and nothing else", path);
    if (st == STATUS_OK) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    buf_clear(&file);
    return st;
}

static void set_form(CURL *curl, const struct telemetry_options *options, const char *query,
                     struct query_range range)
{
    struct buf narrowed = {0}, form = {0};
    for (; *query; query++) {
        buf_add(&narrowed, query, 1);
        if (text_starts(query, "{}") || text_starts(query, "{,")) {
            buf_text(&narrowed, options->matchers);
            query += query[1] == ',';
        }
    }
    char *escaped = curl_easy_escape(curl, buf_string(&narrowed), 0);
    /* Thanos would otherwise leave out, with a mere warning, what it cannot reach. */
    buf_printf(&form, "partial_response=false&query=%s", escaped);
    if (range.step_s > 0)
        buf_printf(&form, "&start=%.3f&end=%.3f&step=%.0fms", range.start_s, range.end_s,
                   range.step_s * 1000);
    else
        buf_printf(&form, "&time=%.3f", range.end_s);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, form.data);
    curl_free(escaped);
    buf_clear(&narrowed);
    buf_clear(&form);
}

static enum status prepare(struct prometheus *prometheus, bool is_range, struct error *err)
{
    const struct telemetry_options *options = prometheus->options;
    if (!prometheus->curl)
        prometheus->curl = curl_easy_init();
    CURL *curl = prometheus->curl;
    curl_easy_reset(curl); /* keeps the connection */
    char *url = mem_printf("%s/api/v1/query%s", options->url, is_range ? "_range" : "");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "andreas/" ANDREAS_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(options->connect_timeout_s * 1000));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(options->timeout_s * 1000));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, prometheus);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (options->ca_file[0]) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return options->token_file[0] ? set_token(curl, options->token_file, err) : STATUS_OK;
}

enum status prometheus_query(struct prometheus *prometheus, const char *query,
                             struct query_range range, json_t **series, struct error *err)
{
    *series = NULL;
    if (*prometheus->interrupted)
        return error_set(err, STATUS_UNAVAILABLE, "interrupted");
    enum status st = prepare(prometheus, range.step_s > 0, err);
    if (st != STATUS_OK)
        return st;
    CURL *curl = prometheus->curl;
    struct buf body = {0};
    long http_status = 0;
    set_form(curl, prometheus->options, query, range);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
    if (code == CURLE_WRITE_ERROR)
        st = error_set(err, STATUS_UNAVAILABLE, "the reply is over %d MiB", MAX_REPLY_BYTES >> 20);
    else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        st = error_set(err, STATUS_REJECTED, "%s; check health.prometheus.caFile",
                       curl_easy_strerror(code));
    else if (code != CURLE_OK)
        st = error_set(err, STATUS_UNAVAILABLE, "%s", curl_easy_strerror(code));
    else
        st = prometheus_parse(http_status, buf_string(&body), body.len, series, err);
    buf_clear(&body);
    return st;
}

void prometheus_clear(struct prometheus *prometheus)
{
    curl_easy_cleanup(prometheus->curl);
    prometheus->curl = NULL;
}

enum status prometheus_parse(long http_status, const char *body, size_t len, json_t **series,
                             struct error *err)
{
    *series = NULL;
    /* A proxy's refusal may quote the token. */
    if (http_status == 401 || http_status == 403)
        return error_set(err, STATUS_REJECTED, "HTTP %ld; check health.prometheus.bearerTokenFile",
                         http_status);
    json_t *reply = json_loadb(body, len, 0, NULL), *result = json_at(reply, "data.result");
    const char *status = json_text_at(reply, "status");
    enum status st = STATUS_OK;
    if (text_equal(status, "error"))
        st = error_set(err, STATUS_REJECTED, "HTTP %ld: %.300s", http_status,
                       json_text_or_empty(reply, "error"));
    else if (http_status != 200 || !text_equal(status, "success") || !json_is_array(result))
        st = error_set(err, STATUS_UNAVAILABLE, "HTTP %ld, and not a reply of the query API",
                       http_status);
    else
        *series = json_incref(result);
    json_decref(reply);
    return st;
}

const char *prometheus_label(const json_t *series, const char *name)
{
    const char *value = json_text_of(json_object_get(series, "metric"), name);
    return value ? value : "";
}

const char *prometheus_host(const json_t *series)
{
    static const char *const labels[] = {"exported_Hostname", "exported_hostname", "Hostname",
                                         "hostname"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (*prometheus_label(series, labels[i]))
            return prometheus_label(series, labels[i]);
    return NULL;
}

size_t prometheus_point_count(const json_t *series)
{
    return json_object_get(series, "value") ? 1
                                            : json_array_size(json_object_get(series, "values"));
}

bool prometheus_point(const json_t *series, size_t index, struct query_point *out)
{
    const json_t *point = json_object_get(series, "value");
    if (!point)
        point = json_array_get(json_object_get(series, "values"), index);
    const char *text = json_string_value(json_array_get(point, 1));
    out->time_s = json_number_value(json_array_get(point, 0));
    return text && text_to_double(text, &out->value);
}
