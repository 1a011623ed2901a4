/* The GPU nodes in one ConfigMap, for pods who may not list nodes. They name no pod or
 * namespace. The teams, as controller/team_stats.h has them, are under a key of their own.
 *
 *   {"version": 1, "types": [ROW...], "nodes": [ROW...], "omitted": 0, "typePower": {TYPE: 1.2}}
 *
 * A row is an array, so that 5,000 nodes fit: name, type, GPUs, used, free, watts, state, health,
 * speed factor, power factor, reason. In a type's row, the number of nodes stands for the name.
 * typePower has the factor on a type's watts, where measured jobs have given it one. timeZone and
 * speedup are the configuration's, by which the plugin reads a deadline. */
#pragma once

#include "andreas/cache/view.h"
#include "andreas/kube/api.h"

#define SUMMARY_SUFFIX "summary"
#define SUMMARY_KEY "nodes.json"
#define SUMMARY_TEAMS_KEY "teams.json"
#define SUMMARY_TIME_KEY "changed"
#define SUMMARY_ZONE_KEY "timeZone"
#define SUMMARY_SPEEDUP_KEY "speedup"
#define SUMMARY_TYPE_POWER_KEY "typePower"

enum {
    SUMMARY_VERSION = 1,
    SUMMARY_MAX_BYTES = 900000, /* a ConfigMap holds 1 MiB */
};

enum summary_column {
    SUMMARY_NAME,
    SUMMARY_TYPE,
    SUMMARY_GPUS,
    SUMMARY_USED,
    SUMMARY_FREE,
    SUMMARY_WATTS,
    SUMMARY_STATE,
    SUMMARY_HEALTH,
    SUMMARY_SPEED,
    SUMMARY_POWER,
    SUMMARY_REASON,
    SUMMARY_COLUMNS,
};

/* Past max_bytes the reasons are left out, and then the last nodes. The caller frees the text. */
char *summary_text(const struct view *view, size_t max_bytes);

/* What one leader knows of the stored summary. Set those before `stored`, and zero the rest. */
struct summary_writer {
    const struct kube_api *api;
    const char *namespace;
    const char *name; /* of the installation */
    char *(*teams)(
        void *context); /* optional; a text for free(), or NULL to leave the stored one */
    void *context;
    uint64_t stored; /* a digest */
    double next_s, reread_s;
    int failures;
};

/* Writes the summary if it has changed and its time has come. The larger it is, the more rarely. */
void summary_publish(struct summary_writer *writer, struct cache *cache, double now_s);
