/* The accounts and run times of a namespace's finished jobs, in one ConfigMap of bounded size. */
#pragma once

#include "andreas/model/learned.h"
#include "andreas/model/run_time.h"
#include "andreas/objects/job_status.h"

#define LEDGER_NAME "andreas-ledger"
#define LEDGER_KEY "ledger.json"

enum {
    LEDGER_MAX_DAYS = 400,
    LEDGER_RECENT = 500, /* UIDs that are kept even if nothing needs them */
    LEDGER_MAX_RECENT = 5000,
    LEDGER_MAX_RECEIPTS = 200,
    LEDGER_MAX_HISTORIES = 64,
    LEDGER_MAX_RUNS = 256,
};

/* Jobs count on the day (UTC) on which they ended. A day has one of these for each currency. */
struct ledger_day {
    double day_s;
    char currency[16]; /* empty for the configuration's */
    double jobs, succeeded, cancelled;
    double deadlines, deadlines_met;
    double kwh, energy_cost, late_cost, late_s, gpu_s, restarts, baseline_cost;
    double co2_kg, rent, charge;
    double baseline_bill, saving; /* of those that succeeded */
};

struct ledger_entry {
    char uid[40];
    double ended_s;
};

/* What was entered for a job whose status may not say so yet. Whoever leads next copies it there,
 * so that the two agree. */
struct ledger_receipt {
    char uid[40];
    int writer;
    struct accounts accounts;
};

struct ledger_history {
    uint64_t key; /* a job's variant */
    struct learned_packed learned;
};

struct ledger {
    struct object object;
    bool too_new; /* a later release wrote it, so it must be left alone */
    char currency[16];
    struct ledger_day *days; /* the oldest first */
    size_t day_count;
    struct ledger_entry *recent; /* by UID */
    size_t recent_count;
    double floor_s; /* the latest end among the jobs that have left `recent` */
    struct ledger_receipt *receipts;
    size_t receipt_count;
    struct ledger_history *histories; /* the one used longest ago first */
    size_t history_count;
    struct run_time_record *runs; /* in the order of entry; the namespace is their owner */
    size_t run_count;
    double use_gpus, use_s;         /* the recent use of its jobs, and as of when */
    char team[80];                  /* of its namespace, when a job was last entered; or empty */
    struct charges charges;         /* of the jobs in `days`, as far back as there is room */
    struct pool_days pools;         /* only in the namespace that andreas runs in */
    struct ledger_stowage *stowage; /* or NULL */
};

/* Unless it is signed for its namespace, it is empty. With NULL for the key, that is not checked.
 */
struct ledger *ledger_decode(const json_t *config_map, const struct sign_key *key);
/* Packs its days and charges away, so that only a draft of it has them. */
void ledger_stow(struct ledger *ledger);
/* A copy that the caller may change; `ledger` may be NULL. */
struct ledger *ledger_draft(const struct ledger *ledger, const char *namespace);
/* The ConfigMap, guarded by the version that it was read at. */
json_t *ledger_encode(const struct ledger *ledger, const struct decoder *decoder);

/* Whether the job is among the recent ones. `ledger` may be NULL. */
bool ledger_has(const struct ledger *ledger, const char *uid);
/* Whether a job that ended about then may have been entered, though it is not among them. Its
 * status then says so, but an old copy of that does not. */
bool ledger_may_have_had(const struct ledger *ledger, double ended_s);
/* NULL if there is none. */
const struct ledger_receipt *ledger_receipt(const struct ledger *ledger, const char *uid);

/* Adds a final status. False, and nothing changes, if it is in already or the ledger is full. */
bool ledger_add(struct ledger *ledger, const char *uid, const struct job_status *status,
                int writer);
void ledger_add_use(struct ledger *ledger, const struct job_status *status, double half_life_s);
/* For a job that has just been added. `user` may be NULL. */
void ledger_itemise(struct ledger *ledger, const struct job_status *status, const char *job,
                    const char *team, const char *user);
struct usage ledger_day_usage(const struct ledger_day *day);
bool ledger_is_full(const struct ledger *ledger);

/* What is still needed of an entry. */
enum ledger_need {
    LEDGER_NEEDS_NOTHING,
    LEDGER_NEEDS_UID,
    LEDGER_NEEDS_RECEIPT, /* and the UID */
};

/* Makes room. Of the UIDs that are not needed, the earliest go first. */
void ledger_forget(struct ledger *ledger,
                   enum ledger_need (*need_of)(const void *context, const char *uid),
                   const void *context);

/* NULL if there is none. `ledger` may be NULL. */
const struct learned_packed *ledger_history(const struct ledger *ledger, uint64_t key);
/* Adds to a history. Makes one if need be, in place of the one used longest ago. */
void ledger_observe(struct ledger *ledger, uint64_t key, const struct observation *observation);

/* The earliest makes way if need be. */
void ledger_add_run(struct ledger *ledger, const struct run_time_record *run);
/* The key of run_time_job.owner. */
uint64_t ledger_owner(const char *namespace);
