#include "andreas/ui/plan_json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/cache/view.h"
#include "andreas/jobs/job.h"
#include "andreas/objects/node_removal.h"

enum {
    FORMAT_VERSION = 1
};

static const double ended_shown_s = 86400, prices_behind_s = 86400, prices_ahead_s = 35 * 86400;

struct plan_json {
    struct view view;
    enum planner_state planner;
    double now_s;
    bool begun;
    size_t nodes, jobs; /* written so far */
    size_t objects;     /* Jobs and then pods, looked at so far */
    struct map teams;   /* of struct team_name, by namespace */
};

/* A comma, unless the text ends where a value may begin. */
static void separate(struct buf *out)
{
    if (!strchr("[{:", out->data[out->len - 1]))
        buf_text(out, ",");
}

static void put_key(struct buf *out, const char *key)
{
    separate(out);
    buf_json_string(out, key);
    buf_text(out, ":");
}

/* `key` is NULL within an array. */
static void begin(struct buf *out, const char *key, const char *bracket)
{
    if (key)
        put_key(out, key);
    separate(out);
    buf_text(out, bracket);
}

/* These four leave out what is empty, zero or false. */
static void put_text(struct buf *out, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    put_key(out, key);
    buf_json_string(out, text);
}

static void put_number(struct buf *out, const char *key, double number)
{
    if (number == 0 || !isfinite(number))
        return;
    put_key(out, key);
    buf_printf(out, "%.6g", number);
}

static void put_whole(struct buf *out, const char *key, double number)
{
    if (round(number) == 0 || !isfinite(number))
        return;
    put_key(out, key);
    buf_printf(out, "%lld", llround(number));
}

static void put_flag(struct buf *out, const char *key, bool flag)
{
    if (!flag)
        return;
    put_key(out, key);
    buf_text(out, "true");
}

static void put_gpu_counts(struct buf *out, const char *key, const struct config_gpus *gpus)
{
    begin(out, key, "{");
    for (size_t i = 0; i < gpus->count; i++)
        put_whole(out, gpus->items[i].type, gpus->items[i].gpus);
    buf_text(out, "}");
}

static void put_prices(const struct plan_json *json, struct buf *out)
{
    struct tariff tariff;
    prices_tariff(json->view.decoder.config->prices, json->now_s - prices_behind_s,
                  json->now_s + prices_ahead_s, &tariff);
    put_whole(out, "pricesUntil", json->now_s + prices_ahead_s);
    begin(out, "prices", "[");
    for (size_t i = 0; i < tariff.count; i++) {
        separate(out);
        buf_printf(out, "[%.0f,%.6g]", tariff.steps[i].start_s, tariff.steps[i].price_per_kwh);
    }
    buf_text(out, "]");
    tariff_clear(&tariff);
}

static void put_teams(const struct config_teams *teams, struct buf *out)
{
    begin(out, "teams", "[");
    for (const struct config_team *team = teams->items; team < teams->items + teams->count;
         team++) {
        begin(out, NULL, "{");
        put_text(out, "name", team->name);
        put_text(out, "parent", team->parent >= 0 ? teams->items[team->parent].name : NULL);
        put_gpu_counts(out, "guaranteed", &team->guaranteed);
        if (team->max_gpus >= 0)
            buf_printf(out, ",\"maxGpus\":%d", team->max_gpus);
        buf_text(out, "}");
    }
    buf_text(out, "]");
}

static void put_reservations(const struct plan_json *json, struct buf *out)
{
    const struct config_teams *teams = &json->view.decoder.config->teams;
    begin(out, "reservations", "[");
    for (size_t i = 0; i < teams->reservation_count; i++) {
        const struct config_reservation *reservation = &teams->reservations[i];
        if (reservation->to_s <= json->now_s)
            continue;
        begin(out, NULL, "{");
        put_text(out, "name", reservation->name);
        put_whole(out, "from", reservation->from_s);
        put_whole(out, "to", reservation->to_s);
        put_gpu_counts(out, "gpus", &reservation->gpus);
        put_flag(out, "maintenance", !reservation->team_count);
        buf_text(out, "}");
    }
    buf_text(out, "]");
}

static int nodes_of_pool(const struct view *view, const struct config_pool *pool)
{
    int count = 0;
    for (size_t n = 0; n < view->node_count; n++)
        for (size_t kind = 0; kind < view->nodes[n].node->gpu_kinds; kind++)
            count += node_is_of_pool(view->nodes[n].node, kind, pool);
    return count;
}

static void put_pools(const struct view *view, struct buf *out)
{
    const struct config *config = view->decoder.config;
    begin(out, "pools", "[");
    for (size_t i = 0; i < config->pool_count; i++) {
        const struct config_pool *pool = &config->pools[i];
        begin(out, NULL, "{");
        put_text(out, "name", pool->name);
        put_text(out, "gpuType", pool->type.name);
        put_whole(out, "gpusToAdd",
                  fmax(pool->max_nodes - nodes_of_pool(view, pool), 0) * pool->gpus);
        buf_text(out, "}");
    }
    buf_text(out, "]");
}

static void write_head(const struct plan_json *json, struct buf *out)
{
    static const char *const planners[] = {
        [PLANNER_ACTIVE] = "Active", [PLANNER_ABSENT] = "Absent", [PLANNER_DRY_RUN] = "DryRun"};
    const struct config *config = json->view.decoder.config;
    buf_printf(out, "{\"version\":%d", FORMAT_VERSION);
    put_whole(out, "now", floor(json->now_s));
    put_text(out, "planner", planners[json->planner]);
    put_text(out, "timeZone", time_zone_name(config->time_zone));
    put_text(out, "currency", config->currency);
    put_number(out, "speedup", config->speedup);
    put_prices(json, out);
    put_teams(&config->teams, out);
    put_reservations(json, out);
    put_pools(&json->view, out);
}

/* Why it takes no new starts, or NULL. */
static const char *closure_of(const struct view_node *entry)
{
    return !entry->node->ready                                 ? "NotReady"
           : entry->health.verdict.state == HEALTH_QUARANTINED ? "Quarantined"
           : node_removal_of(entry->node)                      ? "Leaving"
           : entry->node->cordoned                             ? "Cordoned"
           : entry->node->slices_gone                          ? "NoSlice"
                                                               : NULL;
}

static void put_pod(const struct pod *pod, const struct node_gpus *gpus, struct buf *out)
{
    int count = requests_of(&pod->requests, gpus->resource);
    if (!count)
        return;
    begin(out, NULL, "{");
    put_text(out, "namespace", pod->object.namespace);
    put_text(out, "name", pod->object.name);
    put_text(out, "job", job_stored_status(&pod->object) ? pod->object.uid : pod->job_uid);
    put_flag(out, "otherScheduler", !pod->spec);
    put_text(out, "gpuType", gpus->type.name);
    put_whole(out, "gpus", count);
    put_whole(out, "created", pod->object.created_s);
    put_whole(out, "terminatingUntil", pod->object.deleted_s);
    buf_text(out, "}");
}

static void write_node(const struct view *view, const struct view_node *entry, struct buf *out)
{
    const struct node *node = entry->node;
    buf_text(out, "{");
    put_text(out, "name", node->object.name);
    put_text(out, "closed", closure_of(entry));
    put_flag(out, "tainted", !closure_of(entry) && !node_is_open_to_all(node));
    put_text(out, "fault", entry->health.verdict.reason.text);
    put_text(out, "rentedFrom", node->rent ? node->rent->pool : NULL);
    begin(out, "gpus", "[");
    for (size_t kind = 0; kind < node->gpu_kinds; kind++) {
        begin(out, NULL, "{");
        put_text(out, "gpuType", node->gpus[kind].type.name);
        buf_printf(out, ",\"gpus\":%d}", node->gpus[kind].count);
    }
    buf_text(out, "],\"pods\":[");
    for (size_t i = 0; i < entry->pod_count; i++)
        for (size_t kind = 0; kind < node->gpu_kinds; kind++)
            put_pod((const struct pod *)view->placed.items[entry->first_pod + i], &node->gpus[kind],
                    out);
    buf_text(out, "]}");
}

static const char *team_of(struct plan_json *json, const char *namespace)
{
    struct team_name *name = map_get(&json->teams, namespace);
    if (!name) {
        map_put(&json->teams, namespace, name = MEM_NEW(struct team_name, 1));
        *name = config_team_name(&json->view.decoder.config->teams, namespace);
    }
    return name->text;
}

/* Its nodes are listed set after set. */
static void put_nodes(const struct job *job, const struct job_status *status, struct buf *out)
{
    const struct pod_set_assignments *sets = &status->pod_sets;
    size_t set = 0, first = 0;
    begin(out, "nodes", "[");
    for (size_t slot = 0; slot < status->nodes.count; slot++) {
        while (set + 1 < sets->count && slot - first >= (size_t)sets->items[set].pods)
            first += (size_t)sets->items[set++].pods;
        begin(out, NULL, "{");
        put_text(out, "name", status->nodes.items[slot]);
        buf_printf(out, ",\"gpus\":%d}",
                   sets->count && job->object.kind != KIND_POD ? sets->items[set].gpus
                                                               : status->plan.gpus);
    }
    buf_text(out, "]");
}

static void put_plan(const struct job *job, const struct job_status *status, struct buf *out)
{
    const struct planned_run *plan = &status->plan;
    begin(out, "plan", "{");
    put_whole(out, "start", plan->start_s);
    put_whole(out, "finish", plan->finish_s);
    put_whole(out, "finish90", plan->finish_p90_s);
    if (status->deadline_s && plan->finish_s)
        put_text(out, "chance", planned_run_chance(plan).text);
    put_number(out, "kWh", plan->kwh);
    put_number(out, "bill", planned_run_bill(plan));
    put_number(out, "rent", plan->rent);
    put_nodes(job, status, out);
    struct planned_legs legs = job_stored_legs(&job->object, status);
    begin(out, "legs", "[");
    for (size_t i = 0; i < legs.count; i++) {
        begin(out, NULL, "{");
        put_text(out, "gpuType", legs.items[i].gpu_type);
        buf_printf(out, ",\"gpus\":%d,\"start\":%lld", legs.items[i].gpus,
                   llround(legs.items[i].start_s));
        put_whole(out, "finish", legs.items[i].finish_s);
        buf_text(out, "}");
    }
    buf_text(out, "]}");
    planned_legs_clear(&legs);
}

static int gpus_asked(const struct job *job)
{
    int gpus = 0;
    for (size_t i = 0; i < job->pod_set_count; i++)
        gpus += job->pod_sets[i].count * requests_gpus(job->pod_sets[i].requests);
    return gpus;
}

/* The object's own word on its end counts, since its status lags, and for good if no one plans. */
static void put_state(const struct plan_json *json, const struct job *job, struct buf *out)
{
    const struct job_status *status = job->status;
    if (job_has_ended(job) && !(status && job_state_is_final(status->state))) {
        put_text(out, "state", job_state_name(job->outcome));
        put_whole(out, "ended", job->ended_s);
        return;
    }
    put_text(out, "state", status ? job_state_name(status->state) : "Unplanned");
    if (!status)
        return;
    put_text(out, "reason", status->reason);
    put_text(out, "message", status->message);
    put_text(out, "hindrance", status->hindrance);
    put_whole(out, "deadline", status->deadline_s);
    put_flag(out, "atRisk", job_status_is_at_risk(status, json->now_s));
    put_whole(out, "ended", status->ended_s);
    if (*status->plan.gpu_type && !job_state_is_final(status->state))
        put_plan(job, status, out);
}

static void write_job(struct plan_json *json, const struct job *job, struct buf *out)
{
    buf_text(out, "{");
    put_text(out, "uid", job->object.uid);
    put_text(out, "kind", job->kind->kind);
    put_text(out, "namespace", job->object.namespace);
    put_text(out, "name", job->object.name);
    put_text(out, "team", team_of(json, job->object.namespace));
    put_text(out, "group", job->spec->group);
    put_whole(out, "created", job->object.created_s);
    put_whole(out, "gpusAsked", gpus_asked(job));
    put_state(json, job, out);
    buf_text(out, "}");
}

/* A reference to the job that this object is; NULL if it is none of andreas's, or ended long ago.
 */
static struct job *shown_job(const struct plan_json *json, const struct object *object)
{
    const struct job_status *status = job_stored_status(object);
    const struct pod *pod = object->kind == KIND_POD ? (const struct pod *)object : NULL;
    if (pod && !status && !(pod->spec && pod->gated))
        return NULL;
    struct job *job = job_of(object, NULL, NULL);
    double ended_s = status && status->ended_s ? status->ended_s : job->ended_s;
    bool ours = status || (pod ? gpus_asked(job) > 0 : job->control == CONTROL_JOB);
    if (ours && !(ended_s && ended_s < json->now_s - ended_shown_s))
        return job;
    object_drop(job);
    return NULL;
}

struct plan_json *plan_json_new(struct cache *cache, enum planner_state planner, double now_s)
{
    struct plan_json *json = MEM_NEW(struct plan_json, 1);
    view_take(cache, &json->view);
    json->planner = planner;
    json->now_s = now_s;
    return json;
}

bool plan_json_next(struct plan_json *json, struct buf *out)
{
    const struct view *view = &json->view;
    const struct objects *jobs = &view->of[KIND_JOB], *pods = &view->of[KIND_POD];
    if (!json->begun) {
        write_head(json, out);
        buf_text(out, ",\n\"nodes\":[");
        json->begun = true;
    }
    if (json->nodes < view->node_count) {
        buf_text(out, json->nodes ? ",\n" : "\n");
        write_node(view, &view->nodes[json->nodes++], out);
        return true;
    }
    if (!json->jobs)
        buf_text(out, "],\n\"jobs\":[");
    while (json->objects < jobs->count + pods->count) {
        size_t index = json->objects++;
        struct job *job = shown_job(json, index < jobs->count ? jobs->items[index]
                                                              : pods->items[index - jobs->count]);
        if (!job)
            continue;
        buf_text(out, json->jobs++ ? ",\n" : "\n");
        write_job(json, job, out);
        object_drop(job);
        return true;
    }
    buf_text(out, "]}\n");
    return false;
}

void plan_json_free(struct plan_json *json)
{
    view_clear(&json->view);
    map_clear(&json->teams, free);
    free(json);
}
