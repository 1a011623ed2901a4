#include "andreas/objects/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/recent_use.h"
#include "ledger_parts.h"

enum {
    DAY_S = 86400,
    END_DOUBT_S = 60, /* by which two leaders may differ on when a job ended */
};

uint64_t ledger_owner(const char *namespace)
{
    return digest_text(0, namespace);
}

static void remove_at(void *array, size_t *count, size_t size, size_t index)
{
    char *at = (char *)array + index * size;
    memmove(at, at + size, (--*count - index) * size);
}

void ledger_put_history(struct ledger *ledger, uint64_t key, const struct learned *learned)
{
    size_t old = 0;
    while (old < ledger->history_count && ledger->histories[old].key != key)
        old++;
    old = old == LEDGER_MAX_HISTORIES ? 0 : old;
    if (old < ledger->history_count) {
        free(ledger->histories[old].learned.runs);
        remove_at(ledger->histories, &ledger->history_count, sizeof *ledger->histories, old);
    }
    *MEM_PUSH(ledger->histories, ledger->history_count) =
        (struct ledger_history){key, learned_pack(learned)};
}

static void ledger_clear(struct object *object)
{
    struct ledger *ledger = (struct ledger *)object;
    free(ledger->stowage);
    free(ledger->days);
    free(ledger->recent);
    free(ledger->receipts);
    free(ledger->runs);
    for (size_t i = 0; i < ledger->history_count; i++)
        free(ledger->histories[i].learned.runs);
    free(ledger->histories);
    free(ledger->pools.items);
    charges_clear(&ledger->charges);
}

/* For entries and receipts, which begin with the UID. */
static int by_uid(const void *a, const void *b)
{
    return strncmp(a, b, sizeof((struct ledger_entry *)0)->uid - 1);
}

static void sort_recent(struct ledger *ledger, int (*order)(const void *, const void *))
{
    if (ledger->recent_count)
        qsort(ledger->recent, ledger->recent_count, sizeof *ledger->recent, order);
}

void ledger_sort_recent(struct ledger *ledger)
{
    sort_recent(ledger, by_uid);
}

struct ledger *ledger_new(const json_t *config_map)
{
    return object_new(sizeof(struct ledger), KIND_LEDGER, config_map, ledger_clear);
}

struct ledger *ledger_draft(const struct ledger *ledger, const char *namespace)
{
    json_t *json = json_pack("{s{ss}}", "metadata", "namespace", namespace);
    struct ledger *draft = ledger_new(json);
    json_decref(json);
    if (!ledger)
        return draft;
    draft->object.version = ledger->object.version;
    draft->floor_s = ledger->floor_s;
    draft->use_gpus = ledger->use_gpus;
    draft->use_s = ledger->use_s;
    TEXT_SET(draft->team, ledger->team);
    draft->charges = charges_copy(&ledger->charges);
    draft->pools = pool_days_copy(&ledger->pools);
    for (size_t i = 0; i < ledger->day_count; i++)
        *MEM_PUSH(draft->days, draft->day_count) = ledger->days[i];
    if (ledger->stowage)
        ledger_unstow(ledger->stowage, draft);
    for (size_t i = 0; i < ledger->recent_count; i++)
        *MEM_PUSH(draft->recent, draft->recent_count) = ledger->recent[i];
    for (size_t i = 0; i < ledger->receipt_count; i++)
        *MEM_PUSH(draft->receipts, draft->receipt_count) = ledger->receipts[i];
    for (size_t i = 0; i < ledger->history_count; i++) {
        struct learned learned = learned_unpack(&ledger->histories[i].learned);
        ledger_put_history(draft, ledger->histories[i].key, &learned);
    }
    for (size_t i = 0; i < ledger->run_count; i++)
        ledger_add_run(draft, &ledger->runs[i]);
    return draft;
}

bool ledger_has(const struct ledger *ledger, const char *uid)
{
    return ledger && ledger->recent_count &&
           bsearch(uid, ledger->recent, ledger->recent_count, sizeof *ledger->recent, by_uid);
}

bool ledger_may_have_had(const struct ledger *ledger, double ended_s)
{
    return ended_s <= ledger->floor_s + END_DOUBT_S;
}

const struct ledger_receipt *ledger_receipt(const struct ledger *ledger, const char *uid)
{
    for (size_t i = 0; i < ledger->receipt_count; i++)
        if (by_uid(ledger->receipts[i].uid, uid) == 0)
            return &ledger->receipts[i];
    return NULL;
}

/* Makes it if need be, in its place. */
static struct ledger_day *day_of(struct ledger *ledger, double time_s, const char *currency)
{
    double day_s = floor(time_s / DAY_S) * DAY_S;
    for (size_t i = 0; i < ledger->day_count; i++)
        if (ledger->days[i].day_s == day_s && text_equal(ledger->days[i].currency, currency))
            return &ledger->days[i];
    struct ledger_day *day = MEM_PUSH(ledger->days, ledger->day_count);
    for (; day > ledger->days && day[-1].day_s > day_s; day--)
        day[0] = day[-1];
    *day = (struct ledger_day){.day_s = day_s};
    TEXT_SET(day->currency, currency);
    return day;
}

static void add_to_day(struct ledger *ledger, const struct job_status *status)
{
    for (size_t i = 0; i < status->former_cost_count; i++) {
        const struct former_cost *former = &status->former_costs[i];
        struct ledger_day *then = day_of(ledger, status->ended_s, former->currency);
        then->energy_cost += former->energy_cost;
        then->rent += former->rent;
        then->charge += former->charge;
    }
    struct ledger_day *day = day_of(ledger, status->ended_s, status->currency);
    const struct accounts *accounts = &status->accounts;
    bool succeeded = status->state == STATE_SUCCEEDED;
    struct usage usage = accounts_usage(accounts);
    day->jobs++;
    day->succeeded += succeeded;
    day->cancelled += status->state == STATE_CANCELLED;
    day->deadlines += succeeded && status->deadline_s;
    day->deadlines_met += succeeded && status->deadline_s && accounts->late_s <= 0;
    day->kwh += usage.of[USAGE_KWH];
    day->energy_cost += usage.of[USAGE_ENERGY_COST];
    day->co2_kg += usage.of[USAGE_CO2_KG];
    day->rent += accounts->rent;
    day->charge += accounts->charge;
    day->baseline_bill += succeeded ? accounts->baseline_bill : 0;
    day->saving += succeeded ? accounts_saving(accounts) : 0;
    day->late_cost += accounts->late_cost;
    day->late_s += accounts->late_s;
    day->gpu_s += accounts->gpu_s;
    day->restarts += accounts->restarts;
    day->baseline_cost += accounts->baseline_cost;

    while (ledger->day_count > LEDGER_MAX_DAYS)
        remove_at(ledger->days, &ledger->day_count, sizeof *day, 0);
}

void ledger_add_use(struct ledger *ledger, const struct job_status *status, double half_life_s)
{
    double at_s = fmax(ledger->use_s, ceil(status->ended_s));
    ledger->use_gpus = recent_use_faded(ledger->use_gpus, at_s - ledger->use_s, half_life_s) +
                       job_status_recent_gpus(status, at_s, half_life_s);
    ledger->use_s = at_s;
}

void ledger_itemise(struct ledger *ledger, const struct job_status *status, const char *job,
                    const char *team, const char *user)
{
    struct charge charge = {floor(status->ended_s / DAY_S) * DAY_S,
                            {[CHARGE_JOB] = job,
                             [CHARGE_TEAM] = team,
                             [CHARGE_USER] = user,
                             [CHARGE_GPU_TYPE] = status->plan.gpu_type,
                             [CHARGE_CURRENCY] = status->currency},
                            accounts_usage(&status->accounts)};
    const struct usage total = charge.usage;
    TEXT_SET(ledger->team, team);
    if (!status->usages.count)
        charges_add(&ledger->charges, &charge);
    for (size_t i = 0; i < status->usages.count; i++) {
        charge.labels[CHARGE_GPU_TYPE] = status->usages.items[i].gpu_type;
        charge.usage = type_usages_part(&status->usages, i, &total);
        charges_add(&ledger->charges, &charge);
    }
    for (size_t i = 0; i < status->former_cost_count; i++) {
        const struct former_cost *former = &status->former_costs[i];
        charge.labels[CHARGE_GPU_TYPE] =
            status->usages.count > 1 ? NULL : charge.labels[CHARGE_GPU_TYPE];
        charge.labels[CHARGE_CURRENCY] = former->currency;
        charge.usage = (struct usage){{[USAGE_ENERGY_COST] = former->energy_cost,
                                       [USAGE_RENT] = former->rent,
                                       [USAGE_CHARGE] = former->charge}};
        charges_add(&ledger->charges, &charge);
    }
}

struct usage ledger_day_usage(const struct ledger_day *day)
{
    return (struct usage){{[USAGE_GPU_S] = day->gpu_s,
                           [USAGE_KWH] = day->kwh,
                           [USAGE_CO2_KG] = day->co2_kg,
                           [USAGE_ENERGY_COST] = day->energy_cost,
                           [USAGE_RENT] = day->rent,
                           [USAGE_CHARGE] = day->charge}};
}

bool ledger_is_full(const struct ledger *ledger)
{
    return ledger->recent_count >= LEDGER_MAX_RECENT ||
           ledger->receipt_count >= LEDGER_MAX_RECEIPTS;
}

bool ledger_add(struct ledger *ledger, const char *uid, const struct job_status *status, int writer)
{
    if (ledger_is_full(ledger) || ledger_has(ledger, uid))
        return false;
    add_to_day(ledger, status);
    struct ledger_entry *entry = MEM_PUSH(ledger->recent, ledger->recent_count);
    for (; entry > ledger->recent && by_uid(entry[-1].uid, uid) > 0; entry--)
        entry[0] = entry[-1];
    TEXT_SET(entry->uid, uid);
    entry->ended_s = floor(status->ended_s);
    struct ledger_receipt *receipt = MEM_PUSH(ledger->receipts, ledger->receipt_count);
    *receipt = (struct ledger_receipt){.writer = writer, .accounts = status->accounts};
    TEXT_SET(receipt->uid, uid);
    return true;
}

static int by_end(const void *a, const void *b)
{
    double left = ((const struct ledger_entry *)a)->ended_s;
    double right = ((const struct ledger_entry *)b)->ended_s;
    return left != right ? (left > right) - (left < right) : by_uid(a, b);
}

void ledger_forget(struct ledger *ledger,
                   enum ledger_need (*need_of)(const void *context, const char *uid),
                   const void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < ledger->receipt_count; i++)
        if (need_of(context, ledger->receipts[i].uid) == LEDGER_NEEDS_RECEIPT)
            ledger->receipts[kept++] = ledger->receipts[i];
    ledger->receipt_count = kept;

    sort_recent(ledger, by_end);
    kept = 0;
    for (size_t i = 0; i < ledger->recent_count; i++) {
        const struct ledger_entry *entry = &ledger->recent[i];
        if (ledger->recent_count - i <= LEDGER_RECENT || need_of(context, entry->uid))
            ledger->recent[kept++] = *entry;
        else
            ledger->floor_s = fmax(ledger->floor_s, entry->ended_s);
    }
    ledger->recent_count = kept;
    ledger_sort_recent(ledger);
}

const struct learned_packed *ledger_history(const struct ledger *ledger, uint64_t key)
{
    for (size_t i = 0; ledger && i < ledger->history_count; i++)
        if (ledger->histories[i].key == key)
            return &ledger->histories[i].learned;
    return NULL;
}

void ledger_observe(struct ledger *ledger, uint64_t key, const struct observation *observation)
{
    struct learned learned = learned_unpack(ledger_history(ledger, key));
    learned_observe(&learned, observation);
    ledger_put_history(ledger, key, &learned);
}

void ledger_add_run(struct ledger *ledger, const struct run_time_record *run)
{
    if (ledger->run_count == LEDGER_MAX_RUNS)
        remove_at(ledger->runs, &ledger->run_count, sizeof *run, 0);
    *MEM_PUSH(ledger->runs, ledger->run_count) = *run;
}
