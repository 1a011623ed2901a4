#include "andreas/base/timefmt.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define LONGEST_DURATION_S (100 * 365 * 86400.0)
#define LATEST_TIME_S 253402300799.0 /* the end of the year 9999 */

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Digits with an optional point. strtod alone would also take signs, exponents and hex. */
static const char *read_decimal(const char *text, double *out)
{
    char digits[32];
    size_t len = strspn(text, "0123456789.");
    if (len >= sizeof digits)
        return NULL;
    text_copy(digits, len + 1, text);
    return text_to_double(digits, out) ? text + len : NULL;
}

bool timefmt_parse_time(const char *text, double *unix_s)
{
    struct tm fields = {0};
    double seconds = 0;
    text = strptime(skip_space(text), "%Y-%m-%d", &fields);
    if (!text || !*text || !strchr("Tt ", *text) || !(text = strptime(text + 1, "%H:%M", &fields)))
        return false;
    if (*text == ':' && (!(text = read_decimal(text + 1, &seconds)) || seconds >= 61))
        return false;
    text = *text == 'z' ? text + 1 : strptime(text, "%z", &fields);
    if (!text || *skip_space(text) || fields.tm_year < 0)
        return false;
    /* timegm ignores the offset, and turns 31 February into March. */
    long offset_s = fields.tm_gmtoff;
    int day = fields.tm_mday;
    *unix_s = (double)(timegm(&fields) - offset_s) + seconds;
    return fields.tm_mday == day;
}

static const char *read_unit(const char *text, double *unit_s)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 0.001},   {"s", 1},         {"sec", 1},       {"second", 1},
                 {"seconds", 1},  {"m", 60},        {"min", 60},      {"minute", 60},
                 {"minutes", 60}, {"h", 3600},      {"hr", 3600},     {"hour", 3600},
                 {"hours", 3600}, {"d", 86400},     {"day", 86400},   {"days", 86400},
                 {"w", 604800},   {"week", 604800}, {"weeks", 604800}};
    size_t len = 0;
    while (isalpha((unsigned char)text[len]))
        len++;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == len && strncasecmp(text, units[i].name, len) == 0) {
            *unit_s = units[i].seconds;
            return text + len;
        }
    }
    return NULL;
}

bool timefmt_parse_duration(const char *text, double *seconds)
{
    double total_s = 0, amount, unit_s;
    if (!text_to_double(text, &amount) || amount != 0) {
        text = skip_space(text);
        do {
            if (!(text = read_decimal(text, &amount)) ||
                !(text = read_unit(skip_space(text), &unit_s)))
                return false;
            total_s += amount * unit_s;
            text = skip_space(text);
        } while (*text);
    }
    if (total_s > LONGEST_DURATION_S)
        return false;
    *seconds = total_s;
    return true;
}

static struct time_text format_utc(double unix_s, bool micro)
{
    struct time_text out;
    struct tm fields;
    unix_s = fmin(fmax(unix_s, 0), LATEST_TIME_S);
    time_t whole = (time_t)unix_s;
    size_t len =
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &fields));
    if (micro)
        snprintf(out.text + len, sizeof out.text - len, ".%06dZ",
                 (int)fmin(round((unix_s - (double)whole) * 1e6), 999999));
    else
        text_copy(out.text + len, sizeof out.text - len, "Z");
    return out;
}

struct time_text timefmt_utc(double unix_s)
{
    return format_utc(unix_s, false);
}

struct time_text timefmt_utc_micro(double unix_s)
{
    return format_utc(unix_s, true);
}

struct time_text timefmt_duration(double seconds)
{
    static const struct {
        char name;
        unsigned seconds;
    } units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
    struct time_text out;
    seconds = fmin(fmax(seconds, 0), LONGEST_DURATION_S);
    if (seconds < 59.5) {
        snprintf(out.text, sizeof out.text, "%.2gs", round(seconds * 1000) / 1000);
        return out;
    }
    size_t large = 0;
    while (seconds + units[large + 1].seconds / 2.0 < units[large].seconds && large < 2)
        large++;
    unsigned count = (unsigned)round(seconds / units[large + 1].seconds);
    unsigned per_large = units[large].seconds / units[large + 1].seconds;
    if (count % per_large)
        snprintf(out.text, sizeof out.text, "%u%c%u%c", count / per_large, units[large].name,
                 count % per_large, units[large + 1].name);
    else
        snprintf(out.text, sizeof out.text, "%u%c", count / per_large, units[large].name);
    return out;
}
