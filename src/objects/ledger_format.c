/* A ledger as the JSON in its ConfigMap. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/members.h"
#include "andreas/base/text.h"
#include "andreas/objects/signed.h"
#include "andreas/predict/profile.h"
#include "ledger_parts.h"

enum {
    LEDGER_VERSION = 1
};

static const struct member day_members[] = {
    MEMBER_TIME(struct ledger_day, day_s, "day"),
    MEMBER_TEXT(struct ledger_day, currency, "currency"),
    MEMBER(struct ledger_day, jobs, "jobs"),
    MEMBER(struct ledger_day, succeeded, "succeeded"),
    MEMBER(struct ledger_day, cancelled, "cancelled"),
    MEMBER(struct ledger_day, deadlines, "deadlines"),
    MEMBER(struct ledger_day, deadlines_met, "deadlinesMet"),
    MEMBER(struct ledger_day, kwh, "kWh"),
    MEMBER(struct ledger_day, energy_cost, "energyCost"),
    MEMBER(struct ledger_day, late_cost, "lateCost"),
    MEMBER(struct ledger_day, late_s, "lateSeconds"),
    MEMBER(struct ledger_day, gpu_s, "gpuSeconds"),
    MEMBER(struct ledger_day, restarts, "restarts"),
    MEMBER(struct ledger_day, baseline_cost, "baselineCost"),
    MEMBER(struct ledger_day, co2_kg, "co2Kg"),
    MEMBER(struct ledger_day, rent, "rent"),
    MEMBER(struct ledger_day, charge, "charge"),
    MEMBER(struct ledger_day, baseline_bill, "baselineBill"),
    MEMBER(struct ledger_day, saving, "saving"),
    {0},
};

static const struct member run_members[] = {
    MEMBER(struct run_time_record, job.gpus, "gpus"),
    MEMBER(struct run_time_record, job.declared_s, "declared"),
    MEMBER(struct run_time_record, job.declared_sigma, "sigma"),
    MEMBER(struct run_time_record, job.limit_s, "limit"),
    MEMBER(struct run_time_record, ran_s, "ran"),
    MEMBER(struct run_time_record, bound_s, "bound"),
    MEMBER(struct run_time_record, ended, "ended"),
    MEMBER(struct run_time_record, at_s, "at"),
    {0},
};

struct ledger_key {
    char text[17];
};

static struct ledger_key ledger_key(uint64_t digest)
{
    struct ledger_key key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64, digest);
    return key;
}

static void read_history(struct ledger *ledger, const char *key, const json_t *json)
{
    struct learned learned;
    learned_from_json(json, &learned, &(struct error){0});
    ledger_put_history(ledger, strtoull(key, NULL, 16), &learned);
}

static void read_run(struct ledger *ledger, const json_t *json)
{
    struct run_time_record run = {
        .job = {.owner = ledger_owner(ledger->object.namespace),
                .kind = strtoull(json_text_or_empty(json, "kind"), NULL, 16),
                .variant = strtoull(json_text_or_empty(json, "variant"), NULL, 16)}};
    members_read(run_members, json, &run);
    ledger_add_run(ledger, &run);
}

/* NULL if there are none. */
static json_t *runs_to_json(const struct ledger *ledger)
{
    json_t *runs = ledger->run_count ? json_array() : NULL;
    for (const struct run_time_record *run = ledger->runs; run < ledger->runs + ledger->run_count;
         run++) {
        json_t *json = json_pack("{ss ss}", "kind", ledger_key(run->job.kind).text, "variant",
                                 ledger_key(run->job.variant).text);
        json_object_update_new(json, members_write(run_members, run));
        json_array_append_new(runs, json);
    }
    return runs;
}

static void read_contents(struct ledger *ledger, const json_t *json)
{
    TEXT_SET(ledger->currency, json_text_at(json, "currency"));
    TEXT_SET(ledger->team, json_text_at(json, "team"));
    ledger->charges = charges_read(json_at(json, "charges"));
    ledger->pools = pool_days_read(json_at(json, "pools"));
    ledger->floor_s = json_number_at(json, "floor", 0);
    ledger->use_gpus = json_number_at(json, "use.gpus", 0);
    ledger->use_s = json_number_at(json, "use.at", 0);
    size_t index;
    json_t *item;
    json_array_foreach (json_at(json, "days"), index, item) {
        struct ledger_day *day = MEM_PUSH(ledger->days, ledger->day_count);
        members_read(day_members, item, day);
        if (!*day->currency)
            TEXT_SET(day->currency, ledger->currency);
    }
    const char *key;
    json_object_foreach (json_at(json, "recent"), key, item) {
        struct ledger_entry *entry = MEM_PUSH(ledger->recent, ledger->recent_count);
        TEXT_SET(entry->uid, key);
        entry->ended_s = json_number_value(item);
    }
    ledger_sort_recent(ledger);
    json_object_foreach (json_at(json, "receipts"), key, item) {
        struct ledger_receipt *receipt = MEM_PUSH(ledger->receipts, ledger->receipt_count);
        TEXT_SET(receipt->uid, key);
        receipt->writer = json_int_at(item, "writer", 0);
        receipt->accounts = accounts_read(item);
    }
    json_array_foreach (json_at(json, "runs"), index, item)
        read_run(ledger, item);
    json_object_foreach (json_at(json, "history"), key, item)
        read_history(ledger, key, item);
}

struct ledger *ledger_decode(const json_t *config_map, const struct sign_key *key)
{
    struct ledger *ledger = ledger_new(config_map);
    const char *text = json_text_of(json_at(config_map, "data"), LEDGER_KEY);
    json_t *json = key ? signed_read(key, "ledger", ledger->object.namespace, text)
                       : json_loads(text ? text : "", 0, NULL);
    ledger->too_new = json_int_at(json, "version", 0) > LEDGER_VERSION;
    if (!ledger->too_new)
        read_contents(ledger, json);
    json_decref(json);
    ledger->object.digest = ledger->object.version;
    return ledger;
}

/* NULL if there are none. */
static json_t *receipts_to_json(const struct ledger *ledger)
{
    json_t *receipts = ledger->receipt_count ? json_object() : NULL;
    for (size_t i = 0; i < ledger->receipt_count; i++) {
        json_t *receipt = json_pack("{si}", "writer", ledger->receipts[i].writer);
        accounts_write(&ledger->receipts[i].accounts, receipt);
        json_object_set_new(receipts, ledger->receipts[i].uid, receipt);
    }
    return receipts;
}

/* NULL if there is none. */
static json_t *use_to_json(const struct ledger *ledger)
{
    return ledger->use_gpus > 0
               ? json_pack("{sf sI}", "gpus", ledger->use_gpus, "at", (json_int_t)ledger->use_s)
               : NULL;
}

json_t *ledger_encode(const struct ledger *ledger, const struct decoder *decoder)
{
    json_t *days = json_array(), *recent = json_object(), *histories = json_object();
    for (size_t i = 0; i < ledger->day_count; i++) {
        json_t *day = members_write(day_members, &ledger->days[i]);
        if (text_equal(ledger->days[i].currency, decoder->config->currency))
            json_object_del(day, "currency");
        json_array_append_new(days, day);
    }
    for (size_t i = 0; i < ledger->recent_count; i++)
        json_object_set_new(recent, ledger->recent[i].uid,
                            json_integer((json_int_t)ledger->recent[i].ended_s));
    for (size_t i = 0; i < ledger->history_count; i++) {
        struct learned learned = learned_unpack(&ledger->histories[i].learned);
        json_object_set_new(histories, ledger_key(ledger->histories[i].key).text,
                            learned_to_json(&learned));
    }
    const char *namespace = ledger->object.namespace;
    char *text = signed_write(
        &decoder->key, "ledger", namespace,
        json_pack("{si so so sI so so* so so* so* so* so* so*}", "version", LEDGER_VERSION,
                  "currency", json_mended_string(decoder->config->currency), "days", days, "floor",
                  (json_int_t)ledger->floor_s, "recent", recent, "receipts",
                  receipts_to_json(ledger), "history", histories, "runs", runs_to_json(ledger),
                  "team", *ledger->team ? json_mended_string(ledger->team) : NULL, "charges",
                  charges_to_json(&ledger->charges), "pools", pool_days_to_json(&ledger->pools),
                  "use", use_to_json(ledger)));
    /* With a version that cannot be current, applying creates it but replaces nothing. */
    char version[24];
    snprintf(version, sizeof version, "%" PRIu64,
             ledger->object.version ? ledger->object.version : 1);
    json_t *config_map = json_pack("{ss ss s{ss ss ss} s{ss}}", "apiVersion", "v1", "kind",
                                   "ConfigMap", "metadata", "name", LEDGER_NAME, "namespace",
                                   namespace, "resourceVersion", version, "data", LEDGER_KEY, text);
    free(text);
    return config_map;
}
