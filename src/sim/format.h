/* The instance format, member by member: the key, the limits and the unit of each line of the
 * member tables. Reading, writing and exporting all go by it. */
#pragma once

#include "andreas/base/fields.h"
#include "andreas/sim/instance.h"

#define INSTANCE_FORMAT "gpu-schedule-instance/1"
#define FORMAT_MAX_TIME_S 1e10
#define FORMAT_MIN_RUN_S 1e-3
#define FORMAT_MAX_FIGURE 1e9  /* of watts, and of a price */
#define FORMAT_MAX_AMOUNT 2e15 /* of a resource, and of a quota */
#define FORMAT_MAX_GANGS 1024  /* of a workload */

struct format_table;

/* Each is named for the struct that it describes. */
extern const struct format_table format_node_spec, format_node_status, format_pod_set,
    format_config, format_job_spec, format_job_status, format_quota, format_resource;
extern const struct format_table format_job, format_settings; /* of sim/instance.h */

/* Names, types, run times and whatever a pointer leads to are left to the caller. */

/* A key that is absent leaves its member as it was. */
void format_read(const struct format_table *table, struct fields *fields, void *to);
/* Adds the members that differ from those of `usual`, or from zero if that is NULL. */
void format_write(const struct format_table *table, const void *from, const void *usual,
                  json_t *object);
/* Moves now_s to time 0, makes a second `speedup` seconds, and keeps to the limits. */
void format_retime(const struct format_table *table, void *object, double now_s, double speedup);

/* A whole number is written without a fraction. */
json_t *format_number(double number);

static inline const char *declared_key(enum declared declared)
{
    static const char *const keys[DECLARED_COUNT] = {"estimate", "limit", "nothing"};
    return keys[declared];
}
