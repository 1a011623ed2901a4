#include "sacct_values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/prices/stamp.h"

#define GPU_KEY "gres/gpu"

enum {
    MAX_COUNT = 1 << 22
};

/* Moves past the digits. False if there are none, or more than nine. */
static bool take_digits(const char **text, int *out)
{
    size_t len = strspn(*text, "0123456789");
    if (!len || len > 9)
        return false;
    *out = (int)strtol(*text, NULL, 10);
    *text += len;
    return true;
}

static bool read_count(const char *value, int *out)
{
    value += strspn(value, " ");
    if (!take_digits(&value, out))
        return false;
    value += strspn(value, " ");
    return *out <= MAX_COUNT && (!*value || *value == ',');
}

static bool is_key(const char *item, size_t len, const char *key)
{
    return len == strlen(key) && strncasecmp(item, key, len) == 0;
}

static bool add_typed(const char *type, size_t len, const char *value, struct tres *out)
{
    struct tres_gpus *gpus = &out->gpus[out->type_count];
    if (out->type_count == TRES_MAX_TYPES || len >= sizeof gpus->type ||
        !read_count(value, &gpus->count))
        return false;
    text_copy(gpus->type, len + 1, type);
    out->type_count += gpus->count > 0;
    return true;
}

static bool read_item(const char *item, struct tres *out)
{
    size_t len = strcspn(item, "=,"), prefix = strlen(GPU_KEY ":");
    if (item[len] != '=')
        return !len;
    const char *value = item + len + 1;
    if (is_key(item, len, GPU_KEY))
        return read_count(value, &out->total_gpus);
    if (is_key(item, len, "node")) { /* sacct shortens 1024 to 1K, which is then not known */
        if (!read_count(value, &out->nodes))
            out->nodes = 0;
        return true;
    }
    return strncasecmp(item, GPU_KEY ":", prefix) != 0 ||
           add_typed(item + prefix, len - prefix, value, out);
}

bool sacct_parse_tres(const char *text, struct tres *out)
{
    out->type_count = 0;
    out->total_gpus = out->nodes = 0;
    for (const char *item = text; *item; item += strspn(item, ", ")) {
        if (!read_item(item, out))
            return false;
        item += strcspn(item, ",");
    }
    int typed = 0;
    for (size_t t = 0; t < out->type_count; t++)
        typed += out->gpus[t].count;
    if (!out->total_gpus)
        out->total_gpus = typed;
    if (typed > out->total_gpus) { /* the types overlap, so the first stands for all */
        out->type_count = 1;
        out->gpus[0].count = out->total_gpus;
    } else if (typed < out->total_gpus) {
        out->gpus[out->type_count++] = (struct tres_gpus){"", out->total_gpus - typed};
    }
    return true;
}

bool sacct_parse_duration(const char *text, double *seconds)
{
    int days = 0, part, parts = 0;
    bool has_days = strchr(text, '-');
    if (has_days && (!take_digits(&text, &days) || *text++ != '-'))
        return false;
    double clock_s = 0;
    for (;; text++) {
        if (!take_digits(&text, &part) || (parts++ && part > 59))
            return false;
        clock_s = clock_s * 60 + part;
        if (*text != ':')
            break;
    }
    *seconds = days * SECONDS_PER_DAY + clock_s;
    return !*text && (parts == 3 || (parts == 2 && !has_days)) && *seconds <= SACCT_LONGEST_S;
}

bool sacct_is_blank(const char *text)
{
    static const char *const words[] = {
        "",    "unknown", "none", "unlimited", "partition_limit", "invalid", "n/a", "na",
        "nan", "nat",     "null", "-"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

bool sacct_is_time(const char *text)
{
    struct stamp stamp;
    return stamp_parse_number(text, 1, &stamp) || stamp_parse(text, DATE_ORDER_DMY, &stamp) ||
           stamp_parse(text, DATE_ORDER_MDY, &stamp);
}

static const char *read_stamp(struct sacct_clock *clock, const char *text, struct stamp *out)
{
    static const char unknown[] = "not a time like 2026-01-05T09:30:00";
    if (stamp_parse_number(text, 1, out))
        return NULL;
    bool year_first = strspn(text, "0123456789") == 4;
    if (year_first || clock->order != DATE_ORDER_UNKNOWN)
        return stamp_parse(text, clock->order, out) ? NULL : unknown;
    struct stamp month_first;
    bool as_dmy = stamp_parse(text, DATE_ORDER_DMY, out);
    bool as_mdy = stamp_parse(text, DATE_ORDER_MDY, &month_first);
    if (as_dmy && as_mdy)
        return out->wall_s == month_first.wall_s
                   ? NULL
                   : "a date whose day or month may come first; add --date-order dmy or mdy";
    if (!as_dmy && !as_mdy)
        return unknown;
    clock->order = as_dmy ? DATE_ORDER_DMY : DATE_ORDER_MDY;
    if (as_mdy)
        *out = month_first;
    return NULL;
}

const char *sacct_parse_time(struct sacct_clock *clock, const char *text, double earliest_s,
                             double *unix_s)
{
    struct stamp stamp;
    const char *fault = read_stamp(clock, text, &stamp);
    if (fault)
        return fault;
    if (!stamp.has_clock || stamp.is_range)
        return "not a date with one time of day, like 2026-01-05T09:30:00";
    *unix_s = stamp.zone.kind == ZONE_FIXED
                  ? floor(stamp.wall_s) - stamp.zone.offset_s
                  : time_zone_instant_s(clock->zone, stamp.wall_s, earliest_s - 1);
    return NULL;
}
