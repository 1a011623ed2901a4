#include "entry.h"

#include <stdlib.h>
#include <string.h>

#include "../gang_owner.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/cache/watch.h"

static bool has_ended(const json_t *object)
{
    static const char *const conditions[] = {"Complete", "Completed", "Succeeded", "Failed"};
    const char *phase = json_text_at(object, "status.phase");
    phase = phase ? phase : json_text_or_empty(object, "status.jobDeploymentStatus");
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (text_ends(phase, conditions[i]) ||
            object_condition_is(object_condition(object, conditions[i]), "True"))
            return true;
    return false;
}

static const char *status_text(const json_t *object)
{
    return json_text_of(json_at(object, ANNOTATIONS), STATUS_ANNOTATION);
}

/* The kind of the job that may have made it, or NULL. */
static const struct job_kind *maker_of(const json_t *object)
{
    const json_t *owner = object_controller(object);
    const struct job_kind *kind = text_equal(json_text_at(owner, "kind"), "RayCluster")
                                      ? job_kind_called("rayjob")
                                      : job_kind_of(owner);
    return kind && kind->makes_pods ? kind : NULL;
}

/* The kind of the job that it is only a part of, or NULL. A RayCluster is not a job, so a pod with
 * a RayJob's decision, or its Workload of Kueue's, is known by that. */
static const struct job_kind *whole_of(const json_t *object)
{
    const char *workload = json_text_of(json_at(object, ANNOTATIONS), "kueue.x-k8s.io/workload");
    bool known = job_kind_of(object_controller(object)) ||
                 (workload && text_starts(workload, "rayjob-")) ||
                 json_text_of(json_at(object, ANNOTATIONS), DECISION_ANNOTATION);
    return known && !status_text(object) ? maker_of(object) : NULL;
}

struct entry *entry_read(const struct job_kind *kind, const json_t *object)
{
    const char *text = status_text(object);
    if (!(job_names_andreas(kind, object) || (text && kind->custom)) || whole_of(object))
        return NULL;
    struct entry *entry = MEM_NEW(struct entry, 1);
    *entry = (struct entry){
        .kind = kind,
        .namespace = mem_string(json_text_or_empty(object, "metadata.namespace")),
        .name = mem_string(json_text_or_empty(object, "metadata.name")),
        .uid = mem_string(json_text_or_empty(object, "metadata.uid")),
        .created_s = json_time_at(object, "metadata.creationTimestamp", 0),
        .status_json = text ? json_loads(text, 0, NULL) : NULL,
    };
    entry->status = job_status_from_json(entry->status_json);
    if (!entry->status) {
        json_decref(entry->status_json);
        entry->status_json = NULL;
        entry->status = MEM_NEW(struct job_status, 1);
    }
    entry->ended =
        entry->status_json ? job_state_is_final(entry->status->state) : has_ended(object);
    entry->currency = json_text_or_empty(entry->status_json, "currency");
    return entry;
}

void entry_free(void *value)
{
    struct entry *entry = value;
    if (!entry)
        return;
    free(entry->namespace);
    free(entry->name);
    free(entry->uid);
    json_decref(entry->status_json);
    job_status_free(entry->status);
    free(entry);
}

char *entry_title(const struct entry *entry)
{
    return entry->kind == job_kinds[0] ? mem_string(entry->name)
                                       : mem_printf("%s/%s", entry->kind->noun, entry->name);
}

const char *entry_state(const struct entry *entry)
{
    return entry->deleted       ? "Deleted"
           : entry->status_json ? job_state_name(entry->status->state)
           : entry->ended       ? "Ended"
                                : "Unplanned";
}

bool entry_has_progress(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    bool endless = *status->plan.gpu_type && !status->plan.finish_s;
    bool guessed = status->evidence && text_starts(status->evidence, "no run time known");
    return status->state == STATE_SUCCEEDED || !(endless || guessed);
}

struct planned_run entry_planned_run(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    const struct accounts *accounts = &status->accounts;
    struct planned_run planned = status->plan;
    if (entry->ended) {
        planned.start_s = status->first_start_s;
        planned.finish_s = status->ended_s;
        planned.finish_p90_s = 0;
        planned.kwh = accounts->kwh;
        planned.late_cost = accounts->late_cost;
        planned.rent = accounts->rent;
        planned.cost = accounts_bill(accounts) + accounts->late_cost;
    }
    return planned;
}

json_t *entry_to_json(const struct entry *entry, double now_s)
{
    json_t *json =
        json_pack("{ss ss ss ss}", "kind", entry->kind->kind, "namespace", entry->namespace, "name",
                  entry->name, "created", timefmt_utc(entry->created_s).text);
    json_object_set_new(json, "state", json_string(entry_state(entry)));
    json_object_set_new(json, "atRisk", json_boolean(job_status_is_at_risk(entry->status, now_s)));
    if (entry->status_json)
        json_object_update_missing(json, entry->status_json);
    json_object_del(json, "control");
    json_object_del(json, "signature");
    json_object_del(json, "version");
    return json;
}

struct gathering {
    const struct job_kind *kind;
    struct entries *entries;
};

static void gather(void *context, const json_t *object)
{
    struct gathering *gathering = context;
    struct entry *entry = entry_read(gathering->kind, object);
    if (entry)
        *MEM_PUSH(gathering->entries->items, gathering->entries->count) = entry;
}

static bool is_unavailable_kind(const struct session *session, const struct job_kind *kind)
{
    return kind->custom &&
           (session->scope.details.code == 403 || session->scope.details.code == 404);
}

enum status entries_visit(struct session *session, const struct job_kind *kind,
                          const char *selector, void (*each)(void *context, const json_t *object),
                          void *context, struct error *err)
{
    struct kube_listing listing = {watch_kind_ref(kind, session->namespace),
                                   kind->makes_pods ? NULL : OWN_PODS, selector, each,
                                   .context = context};
    enum status status = kube_list(session->api, &listing, NULL, err);
    return status != STATUS_OK && is_unavailable_kind(session, kind) ? STATUS_OK : status;
}

enum status entries_list(struct session *session, const char *selector, struct entries *entries,
                         struct error *err)
{
    enum status status = STATUS_OK;
    for (const struct job_kind *const *kind = job_kinds; *kind && status == STATUS_OK; kind++)
        status = entries_visit(session, *kind, selector, gather,
                               &(struct gathering){*kind, entries}, err);
    return status;
}

void entries_clear(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        entry_free(entries->items[i]);
    free(entries->items);
    *entries = (struct entries){0};
}

const char *entry_split_name(const char *word, const struct job_kind **kind)
{
    const char *slash = strchr(word, '/');
    *kind = NULL;
    if (!slash)
        return word;
    char *called = mem_printf("%.*s", (int)(slash - word), word);
    *kind = job_kind_called(called);
    free(called);
    return *kind ? slash + 1 : NULL;
}

enum status entry_refuse_gang(const struct session *session, const char *word, struct error *err)
{
    json_t *owner = gang_owner_called(session->api, session->namespace, word);
    enum status status = STATUS_OK;
    if (owner)
        status = error_set(err, STATUS_INVALID,
                           "andreas plans the pods of the %s %s, not the object itself. Name one "
                           "of those that kubectl andreas queue lists, or annotate the object",
                           json_text_or_empty(owner, "kind"),
                           json_text_or_empty(owner, "metadata.name"));
    json_decref(owner);
    return status;
}

static enum status fetch(struct session *session, const struct job_kind *kind, const char *name,
                         json_t **object, struct error *err)
{
    struct kube_ref ref = watch_kind_ref(kind, session->namespace);
    ref.name = name;
    return kube_get(session->api, &ref, object, err);
}

static enum status fetch_any(struct session *session, const struct job_kind **kind,
                             const char *name, json_t **object, struct error *err)
{
    for (size_t i = 0; job_kinds[i]; i++) {
        enum status status = fetch(session, *kind = job_kinds[i], name, object, err);
        if (status != STATUS_NOT_FOUND && !is_unavailable_kind(session, *kind))
            return status;
    }
    return STATUS_NOT_FOUND;
}

static void keep_clusters_job(void *context, const json_t *object)
{
    json_t **found = context;
    if (json_equal(json_at(object, "status.rayClusterName"), *found)) {
        json_decref(*found);
        *found = json_deep_copy(object);
    }
}

static enum status fetch_whole(const struct session *outer, const struct job_kind *kind,
                               const json_t *part, json_t **object, struct error *err)
{
    struct session session = *outer; /* which may be of all namespaces */
    session.namespace = json_text_or_empty(part, "metadata.namespace");
    const json_t *owner = object_controller(part);
    if (job_kind_of(owner))
        return fetch(&session, kind, json_text_or_empty(owner, "name"), object, err);
    json_t *found = json_incref(json_at(owner, "name"));
    enum status status = entries_visit(&session, kind, NULL, keep_clusters_job, &found, err);
    if (status == STATUS_OK && !json_is_object(found))
        status = error_set(err, STATUS_NOT_FOUND, "no %s has the cluster %s any more", kind->kind,
                           json_text_or_empty(owner, "name"));
    *object = status == STATUS_OK ? json_incref(found) : NULL;
    json_decref(found);
    return status;
}

enum status entry_find(struct session *session, const struct job_kind **kind, const char *name,
                       json_t **object, struct error *err)
{
    bool bare = !*kind;
    enum status status = *kind ? fetch(session, *kind, name, object, err)
                               : fetch_any(session, kind, name, object, err);
    if (status == STATUS_NOT_FOUND && bare && entry_refuse_gang(session, name, err))
        return STATUS_INVALID;
    if (status == STATUS_NOT_FOUND)
        return error_set(err, status, "\"%s\" not found in namespace %s", name, session->namespace);
    for (size_t depth = 0; status == STATUS_OK && depth < MAX_JOB_KINDS && whole_of(*object);
         depth++) {
        json_t *part = *object;
        *object = NULL;
        status = fetch_whole(session, *kind = whole_of(part), part, object, err);
        json_decref(part);
    }
    return status;
}

json_t *entry_find_terms(struct session *session, const struct job_kind **kind,
                         const json_t *object)
{
    json_t *terms = json_incref((json_t *)object);
    json_t *part = (*kind)->makes_pods ? NULL : json_incref(terms);
    for (size_t depth = 0; depth < MAX_JOB_KINDS && maker_of(part); depth++) {
        const struct job_kind *maker = maker_of(part);
        json_t *whole = NULL;
        if (!depth || maker->custom)
            fetch_whole(session, maker, part, &whole, &(struct error){0});
        if (whole && job_names_andreas(maker, whole)) {
            json_decref(terms);
            terms = json_incref(whole);
            *kind = maker;
        }
        json_decref(part);
        part = whole;
    }
    json_decref(part);
    return terms;
}
