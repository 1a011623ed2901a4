#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "andreas/base/clock.h"
#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/cache/watch.h"
#include "andreas/controller/snapshot.h"
#include "andreas/objects/ledger.h"
#include "andreas/objects/signed.h"
#include "andreas/sim/instance.h"
#include "columns.h"
#include "summary_reader.h"

#define CONFIG_FILE "config.yaml"

struct intake {
    struct cache *cache;
    struct sign_key key;
    enum object_kind kind;
};

static enum status save_files(const json_t *files, const char *dir, struct names *paths,
                              struct error *err)
{
    const char *name;
    json_t *contents;
    enum status status = STATUS_OK;
    json_object_foreach ((json_t *)files, name, contents) {
        if (status != STATUS_OK || strchr(name, '/') || !json_is_string(contents))
            continue;
        char *path = mem_printf("%s/%s", dir, name);
        struct buf text = {0};
        buf_text(&text, json_string_value(contents));
        names_add(paths, path);
        status = file_write(path, &text, err);
        buf_clear(&text);
        free(path);
    }
    return status;
}

/* The configuration names its price files by path, so they are put side by side for a moment. */
static enum status load_installed(struct session *session, struct config **config,
                                  struct error *err)
{
    json_t *config_map = NULL;
    enum status status = session_read_own(session, "config", &config_map, err);
    if (status != STATUS_OK)
        return status;
    const char *scratch = getenv("TMPDIR");
    char *dir = mem_printf("%s/andreas-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    struct names paths = {0};
    if (mkdtemp(dir))
        status = save_files(json_at(config_map, "data"), dir, &paths, err);
    else
        status = error_set(err, STATUS_UNAVAILABLE, "cannot make the folder %s", dir);
    char *path = mem_printf("%s/" CONFIG_FILE, dir);
    if (status == STATUS_OK)
        status = config_load(path, config, NULL, err);
    if (status != STATUS_OK)
        error_prefix(
            err, "the installed configuration cannot be used here, so pass a copy with --config");
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
    rmdir(dir);
    names_clear(&paths);
    free(path);
    free(dir);
    json_decref(config_map);
    return status;
}

/* Statuses are taken on trust and signed with the cache's own key, so that no Secret is needed. */
static void vouch(json_t *holder, const char *key, const char *purpose, const char *uid,
                  const struct sign_key *own)
{
    const char *text = json_text_of(holder, key);
    json_t *document = text ? json_loads(text, 0, NULL) : NULL;
    if (json_object_del(document, "signature") != 0 || !json_object_size(document)) {
        json_decref(document);
        return;
    }
    char *signed_text = signed_write(own, purpose, uid, document);
    json_object_set_new(holder, key, json_string(signed_text));
    free(signed_text);
}

/* It is what ties the pod of an operator's job to that job. */
static void vouch_for_decision(json_t *pod, const struct sign_key *own)
{
    json_t *annotations = json_at(pod, "metadata.annotations");
    const char *text = json_text_of(annotations, DECISION_ANNOTATION);
    json_t *decision = text ? json_loads(text, 0, NULL) : NULL;
    if (json_text_of(decision, "job"))
        vouch(annotations, DECISION_ANNOTATION, "decision", json_text_of(decision, "job"), own);
    json_decref(decision);
}

static void take_in(void *context, const json_t *object)
{
    const struct intake *intake = context;
    json_t *copy = json_deep_copy(object);
    if (intake->kind == KIND_LEDGER)
        vouch(json_at(copy, "data"), LEDGER_KEY, "ledger",
              json_text_or_empty(copy, "metadata.namespace"), &intake->key);
    else
        vouch(json_at(copy, "metadata.annotations"), STATUS_ANNOTATION, "status",
              json_text_or_empty(copy, "metadata.uid"), &intake->key);
    if (intake->kind == KIND_POD)
        vouch_for_decision(copy, &intake->key);
    cache_upsert(intake->cache, intake->kind, copy);
    json_decref(copy);
}

/* A list is refused whether or not the kind exists, but anyone may ask that. */
static bool is_served(struct session *session, const struct job_kind *kind)
{
    json_t *found = NULL;
    session->api->call(session->api->context, &(struct kube_call){"GET", .path = kind->prefix},
                       &found, &(struct error){0});
    bool served = json_find(json_at(found, "resources"), "name", kind->resource);
    json_decref(found);
    return served;
}

static enum status fill_operators(struct session *session, struct intake *intake, struct error *err)
{
    intake->kind = KIND_JOB;
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++) {
        struct kube_listing listing = {watch_kind_ref(*kind, NULL), .each = take_in,
                                       .context = intake};
        enum status status =
            (*kind)->custom ? kube_list(session->api, &listing, NULL, err) : STATUS_OK;
        if (status != STATUS_OK && status != STATUS_NOT_FOUND && session->scope.details.code != 403)
            return status;
        if (status != STATUS_OK && status != STATUS_NOT_FOUND && is_served(session, *kind))
            print_line(
                stderr,
                "Warning: you may not list %ss in all namespaces, so the export ignores them.",
                (*kind)->kind);
    }
    return STATUS_OK;
}

static enum status fill(struct session *session, struct cache *cache, struct error *err)
{
    static const struct {
        enum object_kind kind;
        const char *optional; /* its name, if an export is of use without it */
    } lists[] = {
        {KIND_NODE, NULL},
        {KIND_POD, NULL},
        {KIND_JOB, NULL},
        {KIND_PROFILE, NULL},
        {KIND_LEDGER, NULL},
        {KIND_QUOTA, "ResourceQuotas"},
        {KIND_BUDGET, "PodDisruptionBudgets"},
        {KIND_LIMIT_RANGE, "LimitRanges"},
        {KIND_RUNTIME_CLASS, "RuntimeClasses"},
        {KIND_PRIORITY_CLASS, "PriorityClasses"},
        {KIND_STORAGE_CLASS, "StorageClasses"},
        {KIND_CLAIM, "PersistentVolumeClaims"},
        {KIND_VOLUME, "PersistentVolumes"},
        {KIND_RESOURCE_SLICE, "ResourceSlices"},
        {KIND_DEVICE_CLASS, "DeviceClasses"},
        {KIND_RESOURCE_CLAIM, "ResourceClaims"},
        {KIND_CLAIM_TEMPLATE, "ResourceClaimTemplates"},
    };
    struct intake intake = {.cache = cache, .key = sign_key_random()};
    cache_set_key(cache, &intake.key);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        intake.kind = lists[i].kind;
        struct kube_listing listing = {watch_ref(intake.kind, NULL),
                                       intake.kind == KIND_LEDGER ? "metadata.name=" LEDGER_NAME
                                                                  : NULL,
                                       .each = take_in, .context = &intake};
        enum status status = kube_list(session->api, &listing, NULL, err);
        if (status == STATUS_OK) /* from now on, what is not in the cache does not exist */
            cache_list_begin(cache, intake.kind);
        if (status == STATUS_OK ||
            (status == STATUS_NOT_FOUND &&
             (intake.kind == KIND_PROFILE || intake.kind >= KIND_RESOURCE_SLICE)))
            continue;
        if (!lists[i].optional || session->scope.details.code != 403)
            return status;
        print_line(stderr,
                   "Warning: you may not list %s in all namespaces, so the export ignores them.",
                   lists[i].optional);
    }
    return fill_operators(session, &intake, err);
}

/* Only the service knows what telemetry says of a node. Without its summary, none is known. */
static void add_health(struct session *session, struct cache *cache)
{
    json_t *summary, *row;
    size_t index;
    summary_read_nodes(session, &summary, &(struct error){0});
    const json_t *type_powers = json_at(summary, SUMMARY_TYPE_POWER_KEY);
    json_array_foreach (json_at(summary, "nodes"), index, row) {
        struct node_health health = {.speed = summary_cell_number(row, SUMMARY_SPEED),
                                     .power = summary_cell_number(row, SUMMARY_POWER),
                                     .type_power = json_number_value(json_object_get(
                                         type_powers, summary_cell_text(row, SUMMARY_TYPE)))};
        if (strcmp(summary_cell_text(row, SUMMARY_HEALTH), health_state_name(HEALTH_QUARANTINED)) ==
            0)
            health.verdict.state = HEALTH_QUARANTINED;
        cache_set_node_health(cache, summary_cell_text(row, SUMMARY_NAME), &health);
    }
    json_decref(summary);
}

static size_t count_unusable_nodes(const struct instance *instance)
{
    size_t count = 0;
    for (size_t n = 0; n < instance->node_count; n++) {
        const struct snapshot_node_spec *node = &instance->nodes[n].spec;
        count += node->closed || node->evacuate || node->held_gpus == node->gpus;
    }
    return count;
}

static enum status print_instance(struct cache *cache, double speedup, double half_life_s,
                                  struct error *err)
{
    double now_s = ceil(clock_wall_s());
    struct controller_snapshot *live = controller_snapshot(cache, now_s);
    struct instance instance;
    size_t held = live->unplanned_jobs;
    size_t unfit = instance_from_snapshot(
        &(struct instance_origin){&live->snapshot, live->type_names, now_s, speedup, half_life_s},
        &instance);
    controller_snapshot_free(live);
    instance.name = mem_string("cluster");
    instance.source = mem_string("kubectl andreas export");
    struct buf text = {0};
    instance_write(&instance, &text);
    size_t unusable = count_unusable_nodes(&instance);
    enum status status = error_set(err, STATUS_NOT_FOUND, "no node has GPUs that a job could use");
    if (unusable < instance.node_count || instance.job_count)
        status = file_write("-", &text, err);
    if (status == STATUS_OK)
        print_line(stderr,
                   "Nodes: %zu exported, %zu of them closed or full of other pods. "
                   "Jobs: %zu exported, %zu left out as held or not yet planned, %zu as fitting "
                   "nowhere.",
                   instance.node_count, unusable, instance.job_count, held, unfit);
    buf_clear(&text);
    instance_clear(&instance);
    return status;
}

static enum status run(struct session *session, struct error *err)
{
    struct config *config = NULL;
    const char *path = session->values[OPT_CONFIG];
    enum status status = session_connect(session, err);
    if (status == STATUS_OK)
        status =
            path ? config_load(path, &config, NULL, err) : load_installed(session, &config, err);
    struct cache *cache = status == STATUS_OK ? cache_new(config, NULL) : NULL;
    if (cache)
        status = fill(session, cache, err);
    if (status == STATUS_OK) {
        add_health(session, cache);
        status = print_instance(cache, config->speedup, config->teams.half_life_s, err);
    } else if (session->scope.details.code == 403) {
        error_prefix(err, "export is for administrators");
    }
    if (cache)
        cache_free(cache);
    config_drop(config);
    return status;
}

const struct verb verb_export = {
    "export",
    "",
    "Prints the cluster's nodes, prices and unfinished jobs as an instance for andreas simulate:\n"
    "\n"
    "  kubectl andreas export | andreas simulate - --compare --nodes V100=10\n"
    "\n"
    "It reads nodes, pods, Jobs, profiles, ledgers, ResourceQuotas, LimitRanges,\n"
    "PodDisruptionBudgets, volumes and their claims in all namespaces, the classes of runtime,\n"
    "priority and storage, and andreas's configuration.",
    OPT(CONFIG) | OPT(INSTALLATION),
    "json",
    0,
    run,
};
