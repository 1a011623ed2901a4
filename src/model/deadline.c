/* Beside RFC 3339 and a duration, a deadline is a day, a time of day or both, in either order, and
 * then perhaps a zone. Each take_*() either reads its part and moves the cursor past it, or does
 * neither. */
#include "andreas/model/deadline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

enum {
    WEEKDAY_OF_DAY_0 = 4, /* 1970 began on a Thursday */
    FIRST_YEAR = 1970,
};

static const char *const weekdays[] = {"sunday",   "monday", "tuesday", "wednesday",
                                       "thursday", "friday", "saturday"};
static const char *const months[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};

static int weekday_of(int day)
{
    return (day % 7 + 7 + WEEKDAY_OF_DAY_0) % 7;
}

static const char *skip_gap(const char *text)
{
    return text + strspn(text, " \t\r\n,");
}

static size_t word_length(const char *text)
{
    size_t len = 0;
    while (g_ascii_isalpha(text[len]))
        len++;
    return len;
}

/* In any letter case, and cut to no fewer than `shortest` letters. */
static bool take_start_of(const char **at, const char *word, size_t shortest)
{
    const char *text = skip_gap(*at);
    size_t len = word_length(text);
    if (len < shortest || g_ascii_strncasecmp(text, word, len) != 0)
        return false;
    *at = text + len;
    return true;
}

static bool take_word(const char **at, const char *word)
{
    return take_start_of(at, word, strlen(word));
}

static bool take_char(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool take_name(const char **at, const char *const *names, size_t count, int *index)
{
    for (size_t i = 0; i < count; i++)
        if (take_start_of(at, names[i], 3)) {
            take_char(at, '.');
            *index = (int)i;
            return true;
        }
    return false;
}

static bool take_digits(const char **at, size_t fewest, size_t most, int *out)
{
    size_t len = strspn(*at, "0123456789");
    if (len < fewest || len > most)
        return false;
    for (*out = 0; len; len--)
        *out = *out * 10 + (*(*at)++ - '0');
    return true;
}

/* "4" or "4th" */
static bool take_day_of_month(const char **at, int *day)
{
    static const char *const endings[] = {"st", "nd", "rd", "th"};
    const char *text = skip_gap(*at);
    if (!take_digits(&text, 1, 2, day))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings) && !take_word(&text, endings[i]); i++)
        continue;
    *at = text;
    return true;
}

/* "2031-03-04", "2031/3/4" or "2031.03.04" */
static bool take_numeric_date(const char **at, struct tm *date, const char **why)
{
    const char *text = skip_gap(*at);
    bool year_first = take_digits(&text, 4, 4, &date->tm_year);
    if (!year_first && !take_digits(&text, 1, 2, &(int){0}))
        return false;
    char separator = *text++;
    if (!separator || !strchr("-/.", separator) || !take_digits(&text, 1, 2, &date->tm_mon))
        return false;
    if (!year_first && (separator == '/' || *text == separator))
        *why = "countries differ on whether the day or the month comes first, so begin with the "
               "year";
    if (!year_first || !take_char(&text, separator) || !take_digits(&text, 1, 2, &date->tm_mday))
        return false;
    date->tm_mon--;
    *at = text + (g_ascii_tolower(text[0]) == 't' && g_ascii_isdigit(text[1]));
    return true;
}

/* "4 March 2031" or "Mar 4th, 2031" */
static bool take_written_date(const char **at, struct tm *date, const char **why)
{
    const char *text = *at;
    bool day_first = take_day_of_month(&text, &date->tm_mday);
    if (!take_name(&text, months, COUNT_OF(months), &date->tm_mon) ||
        (!day_first && !take_day_of_month(&text, &date->tm_mday)))
        return false;
    text = skip_gap(text);
    if (!take_digits(&text, 4, 4, &date->tm_year)) {
        *why = "the year is missing";
        return false;
    }
    *at = text;
    return true;
}

static bool take_date(const char **at, int *day, const char **why)
{
    const char *text = *at;
    struct tm date = {0};
    if ((!take_numeric_date(&text, &date, why) && !take_written_date(&text, &date, why)) ||
        date.tm_year < FIRST_YEAR)
        return false;
    int month = date.tm_mon;
    date.tm_year -= 1900;
    *day = (int)(timegm(&date) / (time_t)SECONDS_PER_DAY);
    if (date.tm_mon != month) { /* timegm turns 31 February into March */
        *why = "the calendar has no such day";
        return false;
    }
    *at = text;
    return true;
}

static bool take_day(const char **at, struct deadline *out, const char **why)
{
    const char *text = *at;
    int weekday = 0, day;
    take_word(&text, "on");
    if (take_word(&text, "next"))
        *why = "people differ on which day \"next\" means, so leave it out or give the date";
    if (*why)
        return false;
    bool named = take_name(&text, weekdays, COUNT_OF(weekdays), &weekday);
    if (take_date(&text, &day, why)) {
        if (named && weekday != weekday_of(day)) {
            *why = "that date is on another day of the week";
            return false;
        }
        out->kind = DEADLINE_DATE;
    } else if (named) {
        out->kind = DEADLINE_NEXT_WEEKDAY;
        day = weekday;
    } else if ((day = take_word(&text, "tomorrow")) || take_word(&text, "today")) {
        out->kind = DEADLINE_DAYS_AHEAD;
    } else {
        return false;
    }
    out->day = day;
    *at = text;
    return true;
}

/* "9:00", "09:00:30.5", "5pm" or "5:30 PM"; "24:00" is the day's end. */
static bool take_clock(const char **at, double *seconds, const char **why)
{
    const char *text = skip_gap(*at);
    int hour, minute = 0, second = 0;
    if (!take_digits(&text, 1, 2, &hour))
        return false;
    bool has_minutes = take_char(&text, ':');
    if (has_minutes && !take_digits(&text, 2, 2, &minute))
        return false;
    if (has_minutes && take_char(&text, ':')) {
        if (!take_digits(&text, 2, 2, &second))
            return false;
        if (take_char(&text, '.'))
            text += strspn(text, "0123456789");
    }
    bool afternoon = take_word(&text, "pm"), twelve_hour = afternoon || take_word(&text, "am");
    if (!has_minutes && !twelve_hour)
        return false;
    double time_s =
        (twelve_hour ? hour % 12 + 12 * afternoon : hour) * SECONDS_PER_HOUR + minute * 60 + second;
    if (minute > 59 || second > 59 || time_s > SECONDS_PER_DAY ||
        (twelve_hour && (hour < 1 || hour > 12))) {
        *why = "a day has no such time";
        return false;
    }
    *seconds = time_s;
    *at = text;
    return true;
}

static bool take_time(const char **at, double *seconds, const char **why)
{
    const char *text = *at;
    take_word(&text, "at");
    if (take_word(&text, "noon"))
        *seconds = SECONDS_PER_DAY / 2;
    else if (take_word(&text, "midnight"))
        *seconds = SECONDS_PER_DAY;
    else if (!take_clock(&text, seconds, why))
        return false;
    *at = text;
    return true;
}

/* "Z", "UTC", "+02:00", "-0530", "UTC+2", and the "AoE" of calls for papers. */
static bool read_offset(const char *text, double *offset_s)
{
    int hours = 0, minutes = 0;
    if (take_word(&text, "aoe")) {
        *offset_s = -12 * SECONDS_PER_HOUR;
        return !*text;
    }
    bool named = take_word(&text, "utc") || take_word(&text, "gmt") || take_word(&text, "z");
    text = skip_gap(text);
    bool behind = take_char(&text, '-');
    if (!behind && !take_char(&text, '+')) {
        *offset_s = 0;
        return named && !*text;
    }
    if (take_digits(&text, 4, 4, &hours)) {
        minutes = hours % 100;
        hours /= 100;
    } else if (!take_digits(&text, 1, 2, &hours) ||
               (take_char(&text, ':') && !take_digits(&text, 2, 2, &minutes))) {
        return false;
    }
    *offset_s = (behind ? -1 : 1) * (hours * SECONDS_PER_HOUR + minutes * 60);
    return !*text && hours <= 14 && minutes <= 59;
}

static bool read_zone(const char *text, struct deadline *out, const char **why)
{
    if (!*text || (out->has_offset = read_offset(text, &out->offset_s)))
        return true;
    /* What tzdata has in lower case is no zone, or depends on the host, as "localtime" does. */
    if (g_ascii_isupper(*text) && (out->zone = time_zone_new(text)))
        return true;
    if (g_ascii_isupper(*text) || strchr(text, '/'))
        *why = "a zone is UTC, an offset like +02:00, or a tzdata name like Europe/Rome";
    return false;
}

static bool read_day_and_time(const char *text, struct deadline *out, const char **why)
{
    *out = (struct deadline){.kind = DEADLINE_NEXT_TIME, .seconds = SECONDS_PER_DAY};
    take_word(&text, "by");
    bool has_day = take_day(&text, out, why), has_time = take_time(&text, &out->seconds, why);
    if (has_time && !has_day)
        take_day(&text, out, why);
    /* "2031-03-04-09" is likelier an hour than an offset. */
    if (*why || (!has_day && !has_time) || (!has_time && *text == '-'))
        return false;
    return read_zone(skip_gap(text), out, why);
}

bool deadline_parse(const char *text, struct deadline *out, const char **why)
{
    struct deadline read = {0};
    const char *duration = text;
    *why = NULL;
    take_word(&duration, "in");
    if (timefmt_parse_time(text, &read.seconds))
        read.kind = DEADLINE_INSTANT;
    else if (timefmt_parse_duration(duration, &read.seconds))
        read.kind = DEADLINE_DURATION;
    else if (!read_day_and_time(text, &read, why))
        return false;
    *out = read;
    return true;
}

void deadline_clear(struct deadline *deadline)
{
    time_zone_free(deadline->zone);
    *deadline = (struct deadline){0};
}

/* When the clock shows the deadline's time on that day. */
static double time_on(const struct deadline *deadline, const struct time_zone *zone, int day,
                      double created_s)
{
    double clock_s = day * SECONDS_PER_DAY + deadline->seconds;
    return deadline->has_offset ? clock_s - deadline->offset_s
                                : time_zone_instant_s(zone, clock_s, created_s);
}

double deadline_time_s(const struct deadline *deadline, double created_s,
                       const struct time_zone *zone)
{
    if (deadline->kind == DEADLINE_NONE)
        return INFINITY;
    if (deadline->kind == DEADLINE_INSTANT)
        return deadline->seconds;
    if (deadline->kind == DEADLINE_DURATION)
        return created_s + deadline->seconds;
    zone = deadline->zone ? deadline->zone : zone;
    if (deadline->kind == DEADLINE_DATE)
        return time_on(deadline, zone, deadline->day, created_s);

    double offset_s = deadline->has_offset ? deadline->offset_s
                                           : (double)time_zone_clock(zone, created_s).tm_gmtoff;
    int day = (int)floor((created_s + offset_s) / SECONDS_PER_DAY);
    if (deadline->kind == DEADLINE_DAYS_AHEAD)
        return time_on(deadline, zone, day + deadline->day, created_s);
    bool weekly = deadline->kind == DEADLINE_NEXT_WEEKDAY;
    if (weekly)
        day += (deadline->day - weekday_of(day) + 7) % 7;
    double time_s = time_on(deadline, zone, day, created_s);
    return time_s > created_s ? time_s : time_on(deadline, zone, day + (weekly ? 7 : 1), created_s);
}
