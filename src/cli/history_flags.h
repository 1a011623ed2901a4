/* The flags with which `import` and `record` turn a history into an instance. */
#pragma once

#include <getopt.h>

#include "andreas/history/replay.h"

extern const char history_flags_usage[];

/* They take the values from HISTORY_FIRST_FLAG on. */
enum history_flag {
    HISTORY_FIRST_FLAG = 256,
    HISTORY_FLAG_NODES = HISTORY_FIRST_FLAG,
    HISTORY_FLAG_SINCE,
    HISTORY_FLAG_UNTIL,
    HISTORY_FLAG_TIME_ZONE,
    HISTORY_FLAG_DEADLINE,
    HISTORY_FLAG_LATE_COST,
    HISTORY_FLAG_DELAY_COST,
    HISTORY_FLAG_CHECKPOINT,
    HISTORY_FLAG_PRICE,
    HISTORY_FLAG_CONFIG,
    HISTORY_FLAGS_END,
};

struct history_flags {
    const char *values[HISTORY_FLAGS_END - HISTORY_FIRST_FLAG]; /* NULL if not given */
    struct names nodes;
    char *command;
    struct option *options; /* for getopt_long() */

    /* After history_flags_settle() */
    struct config *config;
    struct time_zone *own_zone; /* or NULL */
    const struct time_zone *zone;
    double since_s, until_s;
    struct replay_rules rules;
};

/* Call it before getopt_long(), which reorders the words. `own` are the command's other flags. */
void history_flags_init(struct history_flags *flags, int argc, char **argv,
                        const struct option *own);
void history_flags_clear(struct history_flags *flags);
/* False if the flag is not one of these. */
bool history_flags_take(struct history_flags *flags, int flag, const char *value);
/* Checks the values, and reads the configuration. The name is borrowed. */
enum status history_flags_settle(struct history_flags *flags, const char *name, struct error *err);

/* An empty history with the period and the nodes of the flags. */
void history_flags_begin(const struct history_flags *flags, struct site_history *out);
/* With its prices. On failure there is nothing to clear. */
enum status history_flags_finish(const struct history_flags *flags, struct site_history *history,
                                 struct instance *out, struct error *err);

/* What was kept and what was left out, for standard error. */
void history_summarize(const struct site_history *history, const struct instance *instance,
                       struct buf *out);

/* With file_write() or file_replace(). Refuses what `simulate` would find too large. */
enum status history_save(const struct instance *instance, const char *path,
                         enum status (*write)(const char *, const struct buf *, struct error *),
                         struct error *err);
