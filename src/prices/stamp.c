#include "andreas/prices/stamp.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

#define DIGITS "0123456789"

static const char *skip(const char *text, const char *characters)
{
    for (;;) {
        text += strspn(text, characters);
        size_t wide_space = text_starts(text, "\u202f") ? 3 : text_starts(text, "\u00a0") ? 2 : 0;
        if (!wide_space)
            return text;
        text += wide_space;
    }
}

static bool is_word_boundary(char before, char after)
{
    return !isalpha((unsigned char)before) || !isalpha((unsigned char)after) ||
           (islower((unsigned char)before) && isupper((unsigned char)after));
}

static const char *after_word(const char *text, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == '|')) {
        len = strcspn(words, "|");
        if (strncasecmp(text, words, len) == 0 && is_word_boundary(text[len - 1], text[len]))
            return text + len;
    }
    return NULL;
}

static const char *find_word(const char *text, const char *words)
{
    for (const char *at = text, *end; *at; at++)
        if ((at == text || is_word_boundary(at[-1], *at)) && (end = after_word(at, words)))
            return end;
    return NULL;
}

bool stamp_has_word(const char *text, const char *words)
{
    return find_word(text, words) != NULL;
}

static const char *read_date(const char *text, enum date_order order, double *wall_s)
{
    bool month_first = order == DATE_ORDER_MDY;
    const struct {
        const char *format;
        bool short_year; /* 26 may stand for 2026 */
    } spellings[] = {
        {"%Y-%m-%d", false},
        {"%Y/%m/%d", false},
        {"%Y.%m.%d", false},
        {"%d.%m.%Y", true},
        {month_first ? "%m/%d/%Y" : "%d/%m/%Y", true},
        {month_first ? "%m-%d-%Y" : "%d-%m-%Y", false},
        {"%b %d, %Y", false},
        {"%b %d %Y", false},
        {"%d %b %Y", false},
        {"%d-%b-%Y", true},
    };
    const char *past_weekday = strptime(text, "%a", &(struct tm){0});
    if (past_weekday)
        text = skip(past_weekday, ", ");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct tm date = {0};
        const char *end = strptime(text, spellings[i].format, &date);
        if (spellings[i].short_year && date.tm_year < 100 - 1900)
            date.tm_year += 2000;
        if (!end || isdigit((unsigned char)*end) || date.tm_year < 70 || date.tm_year > 300)
            continue;
        int day = date.tm_mday;
        *wall_s = (double)timegm(&date);
        return date.tm_mday == day ? end : NULL; /* timegm turns 31 February into March */
    }
    return NULL;
}

static const char *read_two_digits(const char *text, long limit, long *out)
{
    size_t len = strspn(text, DIGITS);
    *out = strtol(text, NULL, 10);
    return len >= 1 && len <= 2 && *out <= limit ? text + len : NULL;
}

/* needs_minutes refuses a bare "13", which could as well be the thirteenth hour. */
static const char *read_clock(const char *text, bool needs_minutes, double *seconds)
{
    long hour = 0, minute = 0, second = 0;
    if (!(text = read_two_digits(text, 24, &hour)))
        return NULL;
    bool has_minutes = *text == ':';
    if (has_minutes && !(text = read_two_digits(text + 1, 59, &minute)))
        return NULL;
    if (*text == ':' && !(text = read_two_digits(text + 1, 59, &second)))
        return NULL;
    double fraction = 0;
    if (*text == '.') {
        fraction = strtod(text, NULL);
        text += 1 + strspn(text + 1, DIGITS);
    }
    const char *half = skip(text, " "), *end = after_word(half, "am|pm|a.m.|p.m.");
    if (end ? hour < 1 || hour > 12 : needs_minutes && !has_minutes)
        return NULL;
    if (end)
        hour = hour % 12 + (tolower((unsigned char)*half) == 'p' ? 12 : 0);
    *seconds = (double)(hour * 3600 + minute * 60 + second) + fraction;
    return *seconds > SECONDS_PER_DAY ? NULL : end ? end : text;
}

/* +1, +01:00 or -0500. Returns the text as it is if it starts with no offset. */
static const char *read_offset(const char *text, struct stamp_zone *zone)
{
    if (*text != '+' && *text != '-')
        return text;
    size_t len = strspn(text + 1, DIGITS);
    if (len != 1 && len != 2 && len != 4)
        return text;
    long hours = strtol(text + 1, NULL, 10), minutes = 0;
    const char *end = text + 1 + len;
    if (len == 4) {
        minutes = hours % 100;
        hours /= 100;
    } else if (*end == ':') {
        end = read_two_digits(end + 1, 59, &minutes);
    }
    if (!end || hours > 14 || minutes > 59 || (*end && strchr(".-", *end)))
        return text;
    double offset_s = (double)(hours * 3600 + minutes * 60);
    *zone = (struct stamp_zone){ZONE_FIXED, *text == '-' ? -offset_s : offset_s};
    return end;
}

static const char *read_zone(const char *text, struct stamp_zone *zone)
{
    static const struct {
        const char *names;
        double offset_s;
    } zones[] = {{"z|utc|gmt", 0}, {"cet|mez|bst", 3600}, {"cest|mesz|eet", 7200}, {"eest", 10800}};
    text = skip(text, " (");
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        const char *end = after_word(text, zones[i].names);
        if (end) {
            *zone = (struct stamp_zone){ZONE_FIXED, zones[i].offset_s};
            text = end;
            break;
        }
    }
    return skip(read_offset(text, zone), " )");
}

/* By its name, or by what it calls its time in any season of the year from wall_s. */
static bool names_zone(const char *text, const struct time_zone *zone, double wall_s)
{
    for (int season = 0; season < 4; season++)
        if (text_equal(text, time_zone_clock(zone, wall_s + season * 91 * SECONDS_PER_DAY).tm_zone))
            return true;
    return text_equal(text, time_zone_name(zone));
}

bool stamp_parse_zone(const char *text, const struct time_zone *own, double wall_s,
                      struct stamp_zone *out)
{
    *out = (struct stamp_zone){0};
    /* Some files say CET all year, and some CEST in summer: the date decides. */
    if (stamp_has_word(text, "cet|cest|mez|mesz")) {
        out->kind = ZONE_CENTRAL_EUROPE;
        return true;
    }
    if (!*read_zone(text, out))
        return true;
    *out = (struct stamp_zone){0};
    return own && names_zone(text, own, wall_s);
}

static bool starts_interval_end(const char *text)
{
    return *text == '-' || *text == '/' || text_starts(text, "\u2013") ||
           after_word(text, "to|bis");
}

bool stamp_parse(const char *text, enum date_order order, struct stamp *out)
{
    *out = (struct stamp){0};
    if (!(text = read_date(text, order, &out->wall_s)))
        return false;
    text = skip(text, " ,Tt");
    if (isdigit((unsigned char)*text)) {
        double seconds = 0;
        if (!(text = read_clock(text, true, &seconds)))
            return false;
        out->wall_s += seconds;
        out->has_clock = true;
        out->is_24_00 = seconds == SECONDS_PER_DAY;
        text = read_zone(text, &out->zone);
    }
    /* "-15:00" right after a time is a bad offset; an interval has a space or a date there. */
    bool bad_offset = *text == '-' && strspn(text + 1, DIGITS ":") == strlen(text + 1);
    out->is_range = *text;
    return !*text || (starts_interval_end(text) && !bad_offset);
}

bool stamp_parse_number(const char *text, double step_s, struct stamp *out)
{
    static const double spreadsheet_days_at_1970 = 25569;
    double number = 0;
    if (!text_to_double(text, &number))
        return false;
    if (number >= 1e12)
        number /= 1000;
    if (number >= 1e9 && number < 7e9)
        *out = (struct stamp){number, {ZONE_FIXED, 0}, .has_clock = true};
    else if (number >= 36526 && number < 73051) /* the years 2000 to 2099 */
        *out = (struct stamp){
            round((number - spreadsheet_days_at_1970) * SECONDS_PER_DAY / step_s) * step_s,
            {ZONE_UNSTATED, 0},
            .has_clock = number != floor(number)};
    else
        return false;
    return true;
}

bool stamp_parse_clock(const char *text, struct stamp *out)
{
    const char *dash = strchr(text, '-');
    bool has_dash = dash || strstr(text, "\u2013");
    *out = (struct stamp){.has_clock = true};
    if ((dash && strchr(dash + 1, '-')) || /* 13-01-2026 is no range of hours */
        !(text = read_clock(text, !has_dash, &out->wall_s)))
        return false;
    out->is_range = *text;
    out->is_24_00 = out->wall_s == SECONDS_PER_DAY;
    return !*text || starts_interval_end(skip(text, " "));
}

struct stamp_zone stamp_zone_in(const char *name)
{
    struct stamp_zone zone = {0};
    const char *offset = find_word(name, "utc|gmt");
    if (offset) {
        zone.kind = ZONE_FIXED;
        read_offset(skip(offset, " "), &zone);
    } else if (find_word(name, "cet|cest|mez|mesz")) {
        zone.kind = ZONE_CENTRAL_EUROPE;
    }
    return zone;
}

static double offset_at(double unix_s, const struct time_zone *zone)
{
    return (double)time_zone_clock(zone, unix_s).tm_gmtoff;
}

size_t stamp_instants(double wall_s, const struct time_zone *zone, double out[2])
{
    double before = offset_at(wall_s - SECONDS_PER_DAY, zone),
           after = offset_at(wall_s + SECONDS_PER_DAY, zone);
    size_t count = 0;
    if (before == after || offset_at(wall_s - before, zone) == before)
        out[count++] = wall_s - before;
    if (before != after && offset_at(wall_s - after, zone) == after)
        out[count++] = wall_s - after;
    return count;
}
