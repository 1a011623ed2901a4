#include "andreas/cache/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/timefmt.h"

static const double shortest_pause_s = 2, bytes_per_s = 10000, reread_every_s = 300;

struct node_totals {
    int nodes, gpus, used, free;
    double watts;
};

static const char *state_of(const struct node *node)
{
    return !node->ready                ? "NotReady"
           : node->cordoned            ? "Cordoned"
           : node->slices_gone         ? "NoSlice"
           : node_is_open_to_all(node) ? "Ready"
                                       : "Tainted";
}

static struct node_totals tally_of(const struct view *view, const struct view_node *entry,
                                   const struct node_gpus *gpus)
{
    struct node_totals tally = {.nodes = 1, .gpus = gpus->count};
    for (size_t i = 0; i < entry->pod_count; i++)
        tally.used +=
            requests_of(&((const struct pod *)view->placed.items[entry->first_pod + i])->requests,
                        gpus->resource);
    if (node_is_open_to_all(entry->node) && entry->health.verdict.state != HEALTH_QUARANTINED)
        tally.free = MAX(tally.gpus - tally.used, 0);
    struct power_curve power = node_health_power(&entry->health, &gpus->type);
    tally.watts = 10 * round(power_watts(&power, tally.used) / 10);
    return tally;
}

static void add_figures(struct buf *out, const char *type, const struct node_totals *tally)
{
    buf_text(out, ",");
    buf_json_string(out, type);
    buf_printf(out, ",%d,%d,%d,%.0f", tally->gpus, tally->used, tally->free, tally->watts);
}

/* Measured factors are rounded, so that their noise causes no writes. */
static void add_row(struct buf *out, const struct view_node *entry, const char *type,
                    const struct node_totals *tally, bool with_reason)
{
    const struct node_health *health = &entry->health;
    buf_text(out, out->len ? ",\n[" : "\n[");
    buf_json_string(out, entry->node->object.name);
    add_figures(out, type, tally);
    buf_printf(out, ",\"%s\",\"%s\",%g,%g", state_of(entry->node),
               health_state_name(health->verdict.state), round(health->speed * 100) / 100,
               round(health->power * 100) / 100);
    const char *reason = health->verdict.reason.text;
    if (!*reason && entry->node->offered_twice)
        reason = "a device plugin and a DRA driver both offer its GPUs";
    if (with_reason && *reason) {
        buf_text(out, ",");
        buf_json_string(out, reason);
    }
    buf_text(out, "]");
}

static void add_to(struct map *types, const char *type, const struct node_totals *tally)
{
    struct node_totals *sum = map_get(types, type);
    if (!sum)
        map_put(types, type, sum = MEM_NEW(struct node_totals, 1));
    *sum = (struct node_totals){sum->nodes + 1, sum->gpus + tally->gpus, sum->used + tally->used,
                                sum->free + tally->free, sum->watts + tally->watts};
}

static void add_type_powers(struct buf *out, const struct view *view, size_t max_bytes)
{
    json_t *powers = json_object();
    for (size_t n = 0; n < view->node_count; n++) {
        const struct view_node *entry = &view->nodes[n];
        double power = round(entry->health.type_power * 100) / 100;
        if (entry->node->gpu_kinds == 1 && power != 1)
            json_object_set_new(powers, entry->node->gpus[0].type.name, json_real(power));
    }
    char *text = json_to_text(powers);
    if (json_object_size(powers) && strlen(text) <= max_bytes)
        buf_printf(out, ",\"" SUMMARY_TYPE_POWER_KEY "\":%s", text);
    free(text);
    json_decref(powers);
}

/* Returns the number of rows that found no room. A tenth of the room is kept for the types. */
static size_t write_summary(struct buf *out, const struct view *view, size_t max_bytes,
                            bool with_reasons)
{
    struct buf rows = {0};
    struct map types = {0};
    size_t omitted = 0;
    for (size_t n = 0; n < view->node_count; n++) {
        const struct view_node *entry = &view->nodes[n];
        for (size_t kind = 0; kind < entry->node->gpu_kinds; kind++) {
            const struct node_gpus *gpus = &entry->node->gpus[kind];
            struct node_totals tally = tally_of(view, entry, gpus);
            add_to(&types, gpus->type.name, &tally);
            if (rows.len < max_bytes / 10 * 9)
                add_row(&rows, entry, gpus->type.name, &tally, with_reasons);
            else
                omitted++;
        }
    }
    buf_printf(out, "{\"version\":%d,\"omitted\":%zu,\"types\":[", SUMMARY_VERSION, omitted);
    MAP_FOREACH (entry, &types) {
        if (out->len > max_bytes / 20)
            break;
        buf_printf(out, "%s\n[%d", entry == types.head ? "" : ",",
                   ((struct node_totals *)map_value(entry))->nodes);
        add_figures(out, map_key(entry), map_value(entry));
        buf_text(out, "]");
    }
    buf_text(out, "]");
    buf_printf(out, ",\"" SUMMARY_SPEEDUP_KEY "\":%g,\"" SUMMARY_ZONE_KEY "\":",
               view->decoder.config->speedup);
    buf_json_string(out, time_zone_name(view->decoder.config->time_zone));
    add_type_powers(out, view, max_bytes / 40);
    buf_printf(out, ",\"nodes\":[%s]}\n", buf_string(&rows));
    map_clear(&types, free);
    buf_clear(&rows);
    return omitted;
}

char *summary_text(const struct view *view, size_t max_bytes)
{
    struct buf text = {0};
    if (write_summary(&text, view, max_bytes, true)) {
        buf_clear(&text);
        write_summary(&text, view, max_bytes, false);
    }
    return buf_take(&text);
}

/* A new leader, and now and then an old one, looks at what is really stored. */
static enum status reread(struct summary_writer *writer, const struct kube_ref *ref, double now_s,
                          struct error *err)
{
    json_t *stored = NULL;
    enum status status = kube_get(writer->api, ref, &stored, err);
    const json_t *data = json_at(stored, "data");
    writer->stored = digest_text(digest_text(0, json_text_of(data, SUMMARY_KEY)),
                                 json_text_of(data, SUMMARY_TEAMS_KEY));
    json_decref(stored);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND)
        return status;
    writer->reread_s = now_s + reread_every_s;
    return STATUS_OK;
}

static enum status store(struct summary_writer *writer, const struct kube_ref *ref,
                         const char *text, const char *teams, double now_s, struct error *err)
{
    json_t *body =
        json_pack("{ss ss s{ss} s{so ss ss*}}", "apiVersion", "v1", "kind", "ConfigMap", "metadata",
                  "name", ref->name, "data", SUMMARY_KEY, json_mended_string(text),
                  SUMMARY_TIME_KEY, timefmt_utc(now_s).text, SUMMARY_TEAMS_KEY, teams);
    enum status status = kube_patch(writer->api, ref, body, NULL, err);
    if (status == STATUS_NOT_FOUND)
        status = kube_apply(writer->api, ref, body, NULL, err);
    json_decref(body);
    return status;
}

void summary_publish(struct summary_writer *writer, struct cache *cache, double now_s)
{
    if (now_s < writer->next_s &&
        writer->next_s < now_s + 2 * reread_every_s) /* the clock may jump */
        return;
    struct view view;
    view_take(cache, &view);
    char *text = summary_text(&view, SUMMARY_MAX_BYTES);
    view_clear(&view);

    char *name = mem_printf("%s-" SUMMARY_SUFFIX, writer->name);
    struct kube_ref ref = {"/api/v1", "configmaps", writer->namespace, name, NULL};
    struct error err;
    enum status status = now_s >= writer->reread_s ? reread(writer, &ref, now_s, &err) : STATUS_OK;
    char *teams = writer->teams ? writer->teams(writer->context) : NULL;
    uint64_t digest = digest_text(digest_text(0, text), teams);
    if (status == STATUS_OK && digest != writer->stored)
        status = store(writer, &ref, text, teams, now_s, &err);
    if (status != STATUS_OK && !writer->failures)
        log_warn("the summary of nodes is not written", "configMap", name, "error", err.text);
    writer->failures = status == STATUS_OK ? 0 : writer->failures + 1;
    writer->stored = digest;
    writer->reread_s = status == STATUS_OK ? writer->reread_s : 0;
    writer->next_s = now_s + fmax((double)strlen(text) / bytes_per_s,
                                  fmin(shortest_pause_s * exp2(writer->failures), reread_every_s));
    free(name);
    free(teams);
    free(text);
}
