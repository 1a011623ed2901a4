#include "andreas/telemetry/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

static void set_text(struct fields *fields, const char *key, const char *text, char *out,
                     size_t size)
{
    if (strlen(text) >= size)
        fields_fail(fields, key, "is longer than %zu characters", size - 1);
    text_copy(out, size, text);
}

/* The URL may hold a password, so no message repeats it. */
static void read_url(struct fields *fields, struct telemetry_options *out)
{
    set_text(fields, "url", fields_text(fields, "url", ""), out->url, sizeof out->url);
    while (text_ends(out->url, "/"))
        out->url[strlen(out->url) - 1] = '\0';
    CURLU *url = curl_url();
    bool is_http = text_starts(out->url, "http://") || text_starts(out->url, "https://");
    if (out->url[0] && (!is_http || strpbrk(out->url, "?#") || strstr(out->url, "/api/v1/query") ||
                        curl_url_set(url, CURLUPART_URL, out->url, 0) != CURLUE_OK))
        fields_fail(fields, "url",
                    "must be the server's address, like http://prometheus.monitoring:9090, "
                    "without /api/v1/query");
    curl_url_cleanup(url);
}

static void read_path(struct fields *fields, const char *key, const char *config_dir, char *out,
                      size_t size)
{
    const char *file = fields_text(fields, key, "");
    char *path = !*file || *file == '/' ? mem_string(file) : mem_printf("%s/%s", config_dir, file);
    set_text(fields, key, path, out, size);
    free(path);
}

static void read_duration(struct fields *fields, const char *key, double low_s, double high_s,
                          double *out)
{
    if (fields_duration(fields, key, out) && (*out < low_s || *out > high_s))
        fields_fail(fields, key, "must be between %s and %s", timefmt_duration(low_s).text,
                    timefmt_duration(high_s).text);
}

static void read_matchers(struct fields *fields, struct telemetry_options *out)
{
    static const char characters[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    struct fields labels = fields_object(fields, "matchLabels");
    struct buf matchers = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)labels.object, name, value) {
        if (name[strspn(name, characters)] || !*name || strspn(name, "0123456789"))
            fields_fail(&labels, name, "is not the name of a Prometheus label");
        if (!json_is_string(value))
            fields_fail(&labels, name, "must be text; put it in quotes");
        buf_printf(&matchers, "%s=", name);
        buf_json_string(&matchers, json_is_string(value) ? json_string_value(value) : "");
        buf_text(&matchers, ",");
    }
    set_text(fields, "matchLabels", buf_string(&matchers), out->matchers, sizeof out->matchers);
    buf_clear(&matchers);
}

static void read_prometheus(struct fields *health, const char *config_dir,
                            struct telemetry_options *out)
{
    struct fields fields = fields_object(health, "prometheus");
    read_url(&fields, out);
    read_path(&fields, "bearerTokenFile", config_dir, out->token_file, sizeof out->token_file);
    read_path(&fields, "caFile", config_dir, out->ca_file, sizeof out->ca_file);
    read_matchers(&fields, out);
    read_duration(&fields, "connectTimeout", 0.1, 600, &out->connect_timeout_s);
    read_duration(&fields, "timeout", 0.1, 600, &out->timeout_s);
    fields_done(&fields);
}

static void read_fatal_xids(struct fields *health, struct health_rules *rules)
{
    const json_t *list = fields_raw(health, "fatalXids");
    size_t count = fields_count(health, "fatalXids");
    if (list)
        memset(rules->fatal_xids, 0, sizeof rules->fatal_xids);
    for (size_t i = 0; i < count; i++) {
        json_int_t code = json_integer_value(json_array_get(list, i));
        if (code >= 1 && code < HEALTH_XID_LIMIT)
            rules->fatal_xids[code] = true;
        else
            fields_fail(health, "fatalXids", "item %zu must be a whole number from 1 to %d", i + 1,
                        HEALTH_XID_LIMIT - 1);
    }
}

void telemetry_options_read(struct fields *health, const char *config_dir,
                            struct telemetry_options *out)
{
    *out = (struct telemetry_options){.connect_timeout_s = 5,
                                      .timeout_s = 30,
                                      .interval_s = 30,
                                      .window_s = 600,
                                      .max_quarantined_share = 1.0 / 3,
                                      .rules = health_default_rules()};
    read_prometheus(health, config_dir, out);
    read_duration(health, "interval", 0.1, 300, &out->interval_s);
    out->stale_s = fmax(180, 2 * out->interval_s);
    read_duration(health, "staleAfter", 2 * out->interval_s, SECONDS_PER_DAY, &out->stale_s);
    read_duration(health, "window", 1, SECONDS_PER_DAY, &out->window_s);
    read_duration(health, "quarantineTime", 1, 30 * SECONDS_PER_DAY, &out->rules.quarantine_s);
    out->history_s = out->rules.quarantine_s + 3 * SECONDS_PER_DAY;
    read_duration(health, "history", out->rules.quarantine_s, 60 * SECONDS_PER_DAY,
                  &out->history_s);
    fields_number(health, "maxQuarantinedShare", 0, 1, &out->max_quarantined_share);
    read_fatal_xids(health, &out->rules);
    fields_done(health);
}
