#include "write_records.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/kube/late_call.h"

enum {
    FAILURES_TO_BLOCK = 3,
    CONFLICTS_PER_FAILURE = 3,
    OBJECTS_TO_BLOCK_SCOPE = 3,
    FAILURES_PER_S = 5, /* in one scope, */
    FAILURE_BURST = 20, /* after the first so many */
    /* Calls with no answer yet, in one scope. Each rank leaves room for those above it. */
    MAX_URGENT = 32,
    MAX_NOTES = 16,
    MAX_RETRIES = 4,
    SCOPES_WORTH = 6, /* in all */
};

static const double least_blocking_s = 1, hang_s = 5, most_conflicts_s = 10, kept_s = 600;
static const double first_retry_s = 0.25, first_conflict_retry_s = 0.01;
static const double brisk_retry_s = 8, most_retry_s = 60;

static void record_free(void *value)
{
    struct write_record *record = value;
    late_call_drop(record->late);
    json_decref(record->tested);
    free(record->error);
    free(record);
}

void write_records_clear(struct write_records *records)
{
    map_clear(&records->records, record_free);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        map_clear(&records->scopes[kind], free);
}

void write_records_shift(struct write_records *records, double by_s)
{
    MAP_FOREACH (entry, &records->records) {
        struct write_record *record = map_value(entry);
        record->sent_s += by_s;
        record->failing_s += by_s;
        record->after_s += by_s;
    }
    for (int kind = 0; kind < KIND_COUNT; kind++)
        MAP_FOREACH (entry, &records->scopes[kind]) {
            struct write_scope *scope = map_value(entry);
            scope->paced_s = scope->yields_until_s = 0;
        }
}

static void drop(struct write_records *records, const char *key)
{
    struct write_record *record = map_remove(&records->records, key);
    if (!record)
        return;
    record->scope->records--;
    record_free(record);
}

void write_records_expire(struct write_records *records, double now_s)
{
    MAP_FOREACH (entry, &records->records) {
        const struct write_record *record = map_value(entry);
        if (!record->late && now_s > fmax(record->after_s, record->scope->paced_s) + kept_s)
            drop(records, map_key(entry));
    }
    for (int kind = 0; kind < KIND_COUNT; kind++)
        MAP_FOREACH (entry, &records->scopes[kind]) {
            const struct write_scope *scope = map_value(entry);
            if (!scope->records && scope->yields_until_s <= now_s)
                free(map_remove(&records->scopes[kind], map_key(entry)));
        }
}

struct write_target write_target_of(const struct object *object)
{
    return (struct write_target){object->kind, object->namespace, object->uid};
}

struct write_record *write_records_find(const struct write_records *records, const char *key)
{
    return records->records.head ? map_get(&records->records, key) : NULL;
}

struct write_scope *write_records_scope(const struct write_records *records,
                                        struct write_target target)
{
    const struct map *scopes = &records->scopes[target.kind];
    return scopes->head ? map_get(scopes, target.namespace) : NULL;
}

bool write_record_is_failing(const struct write_record *record)
{
    return record && record->failures > record->conflicts;
}

double write_records_turn_s(const struct write_records *records, struct write_target target,
                            enum write_purpose purpose)
{
    const struct write_record *record = write_records_find(records, target.key);
    const struct write_scope *scope = write_records_scope(records, target);
    bool retry = write_record_is_failing(record);
    int most = retry ? MAX_RETRIES : purpose < WRITE_START ? MAX_NOTES : MAX_URGENT;
    if ((record && record->late) || (scope && scope->under_way >= most) ||
        records->under_way >= SCOPES_WORTH * most)
        return INFINITY;
    /* A start that holds GPUs is soon either made or given up. */
    bool paced =
        scope && (scope->blocked || (retry && (record->blocked || purpose != WRITE_START)));
    return fmax(record ? record->after_s : 0, paced ? scope->paced_s : 0);
}

struct write_record *write_records_open(struct write_records *records, struct write_target target,
                                        enum write_purpose purpose, double now_s)
{
    struct write_record *record = write_records_find(records, target.key);
    if (!record) {
        struct write_scope *scope = write_records_scope(records, target);
        if (!scope)
            map_put(&records->scopes[target.kind], target.namespace,
                    scope = MEM_NEW(struct write_scope, 1));
        scope->records++;
        map_put(&records->records, target.key, record = MEM_NEW(struct write_record, 1));
        *record = (struct write_record){.kind = target.kind, .scope = scope, .after_s = now_s};
    }
    record->purpose = purpose;
    record->sent_s = now_s;
    record->unread = false;
    return record;
}

void write_records_set_late(struct write_records *records, struct write_record *record,
                            struct late_call *late)
{
    int change = (late != NULL) - (record->late != NULL);
    records->under_way += change;
    record->scope->under_way += change;
    late_call_drop(record->late);
    record->late = late;
}

void write_records_succeeded(struct write_records *records, const char *key,
                             struct write_scope *scope)
{
    if (!scope)
        return;
    scope->newly_failing = 0;
    scope->blocked = false;
    drop(records, key);
}

static void block(struct write_record *record)
{
    record->newly_blocked |= !record->blocked;
    record->blocked = true;
    record->scope->blocked |= record->scope->newly_failing >= OBJECTS_TO_BLOCK_SCOPE;
}

/* What has failed for long is tried rarely, but an outage of a minute is soon made up for. */
static double retry_delay_s(const struct write_record *record, double now_s)
{
    double first_s = record->status == STATUS_CONFLICT ? first_conflict_retry_s : first_retry_s;
    double most_s = fmax(brisk_retry_s, fmin((now_s - record->failing_s) / 8, most_retry_s));
    return fmin(first_s * exp2(MIN(record->failures, 20)), most_s);
}

void write_record_failed(struct write_record *record, enum status status, const char *error,
                         double now_s)
{
    struct write_scope *scope = record->scope;
    bool conflict = status == STATUS_CONFLICT;
    if (!conflict) {
        scope->newly_failing += !write_record_is_failing(record);
        scope->paced_s = fmax(scope->paced_s, now_s - (double)FAILURE_BURST / FAILURES_PER_S) +
                         1.0 / FAILURES_PER_S;
    }
    record->failing_s = record->failures++ ? record->failing_s : record->sent_s;
    record->conflicts += conflict;
    record->status = status;
    free(record->error);
    record->error = mem_string(error);
    /* A conflict that is heard of late has had its pause, and more would only invite the next. */
    record->after_s = (conflict ? record->sent_s : now_s) + retry_delay_s(record, now_s);
    int weight = record->failures - record->conflicts + record->conflicts / CONFLICTS_PER_FAILURE;
    double for_s = now_s - record->failing_s;
    if ((weight >= FAILURES_TO_BLOCK && for_s >= least_blocking_s) ||
        (record->failures >= FAILURES_TO_BLOCK && for_s >= most_conflicts_s) ||
        (!conflict && now_s - record->sent_s >= hang_s))
        block(record);
}

void write_record_unsent(struct write_record *record, double now_s)
{
    record->status = STATUS_UNAVAILABLE;
    record->after_s = now_s + first_retry_s;
}

void write_record_undone(struct write_record *record, double now_s)
{
    write_record_failed(record, STATUS_REJECTED, "an admission webhook undoes the change", now_s);
    record->after_s = now_s + brisk_retry_s;
    block(record);
}
