#include "sender.h"

#include <math.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/kube/late_call.h"

static const double patience_s = 0.25, short_patience_s = 0.05;
/* A cycle that has waited this long in all has only short patience left. */
static const double cycle_patience_s = 2;
/* So that a flood of retries makes few cycles. */
static const double gather_s = 1;

/* Returns whether it was sent at all. */
static bool note_failure(struct write_record *record, enum status status, int code,
                         const struct error *err, double now_s)
{
    if (status != STATUS_CONFLICT && status != STATUS_NOT_FOUND)
        log_warn("a write failed", "error", err->text);
    bool sent = code || status != STATUS_REJECTED;
    if (sent)
        write_record_failed(record, status, err->text, now_s);
    else
        write_record_unsent(record, now_s);
    return sent;
}

/* Whether a dry run's reply lacks a change that its patch makes to a plain member of the spec. */
static bool is_undone(const json_t *patch, const json_t *reply)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_at(patch, "spec"), key, value) {
        const json_t *result = json_object_get(json_at(reply, "spec"), key);
        if (json_is_null(value) ? result != NULL
                                : !json_is_object(value) && !json_equal(value, result))
            return true;
    }
    return false;
}

void sender_collect(struct controller *controller, double now_s)
{
    struct write_records *records = &controller->writes;
    MAP_FOREACH (entry, &records->records) {
        struct write_record *record = map_value(entry);
        if (!record->late || !signal_flag_wait(&record->late->ended, 0))
            continue;
        struct late_call *call = late_call_keep(record->late);
        write_records_set_late(records, record, NULL);
        if (call->status != STATUS_OK) {
            record->unread = note_failure(record, call->status, call->code, &call->err, now_s);
        } else if (is_undone(record->tested, call->reply)) {
            write_record_undone(record, now_s);
        } else {
            if (record->purpose != WRITE_TEST && json_at(call->reply, "metadata.uid"))
                object_drop(cache_learn(controller->options.cache, record->kind, call->reply));
            write_records_succeeded(records, map_key(entry), record->scope);
        }
        late_call_drop(call);
    }
    write_records_expire(records, now_s);
}

void sender_drain(const struct controller *controller)
{
    MAP_FOREACH (entry, &controller->writes.records) {
        const struct write_record *record = map_value(entry);
        while (record->late && !signal_flag_wait(&record->late->ended, patience_s))
            continue;
    }
}

bool sender_may_send(struct cycle *cycle, struct write_target target, enum write_purpose purpose)
{
    const struct write_records *records = &cycle->controller->writes;
    double turn_s = write_records_turn_s(records, target, purpose);
    if (turn_s <= cycle->now_s)
        return true;
    const struct write_scope *scope = write_records_scope(records, target);
    cycle_due(cycle, scope && turn_s == scope->paced_s ? turn_s + gather_s : turn_s);
    return false;
}

enum status sender_send(struct cycle *cycle, const struct write_request *request, json_t **reply,
                        struct error *err)
{
    struct write_records *records = &cycle->controller->writes;
    struct write_scope *scope = write_records_scope(records, request->target);
    const struct kube_api *api = request->purpose < WRITE_START ? cycle->options->background_api
                                                                : cycle->options->urgent_api;
    bool wary =
        (scope && (scope->under_way || scope->blocked)) || cycle->waited_s > cycle_patience_s;
    struct write_record *record = write_records_find(records, request->target.key);
    bool was_blocked = (record && record->blocked) || (scope && scope->blocked);
    struct kube_scope call;
    kube_scope_init(&call, api, 0, NULL);
    call.details.patience_s = wary ? short_patience_s : patience_s;
    *reply = NULL;
    enum status status = error_set(err, STATUS_REJECTED, "no longer the leader");
    if (cycle_leads(cycle))
        status = request->method(&call.api, &request->ref, request->body, reply, err);
    cycle->calls++;
    cycle->waited_s += call.details.waited_s;
    json_t *tested = request->purpose == WRITE_TEST ? (json_t *)request->body : NULL;
    if (status == STATUS_OK && !is_undone(tested, *reply)) {
        late_call_drop(call.details.late); /* of a read that the method could do without */
        if (was_blocked ||
            write_record_is_failing(record)) /* jobs that were left out may be planned again */
            cycle_due(cycle, cycle->now_s + 1e-3);
        write_records_succeeded(records, request->target.key, scope);
        return status;
    }
    record = write_records_open(records, request->target, request->purpose, cycle->now_s);
    json_decref(record->tested);
    record->tested = json_incref(tested);
    if (call.details.late) {
        write_records_set_late(records, record, call.details.late);
        return status;
    }
    if (status == STATUS_OK) {
        write_record_undone(record, cycle->now_s);
        status = error_set(err, STATUS_REJECTED, "%s", record->error);
    } else if (!note_failure(record, status, call.details.code, err, cycle->now_s)) {
        cycle->outage = true;
        status = STATUS_UNAVAILABLE;
    }
    cycle_due(cycle, record->blocked && !was_blocked ? cycle->now_s + 1e-3 : record->after_s);
    struct kube_ref whole = request->ref;
    whole.subresource = NULL;
    if (status == STATUS_CONFLICT)
        kube_get(api, &whole, reply, &(struct error){0});
    return status;
}

bool sender_awaits(const struct cycle *cycle, const char *key)
{
    const struct write_record *record = write_records_find(&cycle->controller->writes, key);
    return record && record->late;
}

enum status sender_delete(const struct kube_api *api, const struct kube_ref *ref, const json_t *uid,
                          json_t **reply, struct error *err)
{
    (void)reply;
    return kube_delete(api, ref, json_string_value(uid), err);
}
