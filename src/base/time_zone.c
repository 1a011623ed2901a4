#include "andreas/base/time_zone.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define LAST_DAY_OF_9999_S 253402214400.0

struct time_zone {
    GTimeZone *rules;
    char *name;
};

/* GLib shares zones through a table, under a futex that ThreadSanitizer cannot see. Loads and
 * releases take this lock too, so that it sees their order. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static GTimeZone *load_rules(const char *name)
{
    if (text_equal(name, "UTC"))
        return g_time_zone_new_utc();
    if (*name == '/' || strchr(name, '.')) /* a path that could leave tzdata */
        return NULL;
    /* The colon asks for a file. Without it "UTC+2" is a POSIX rule, two hours behind UTC. */
    char *identifier = mem_printf(":%s", name);
    GTimeZone *rules = g_time_zone_new_identifier(identifier);
    free(identifier);
    return rules;
}

struct time_zone *time_zone_new(const char *name)
{
    pthread_mutex_lock(&table_lock);
    GTimeZone *rules = load_rules(name);
    pthread_mutex_unlock(&table_lock);
    if (!rules)
        return NULL;
    struct time_zone *zone = MEM_NEW(struct time_zone, 1);
    *zone = (struct time_zone){rules, mem_string(name)};
    return zone;
}

void time_zone_free(struct time_zone *zone)
{
    if (!zone)
        return;
    pthread_mutex_lock(&table_lock);
    g_time_zone_unref(zone->rules);
    pthread_mutex_unlock(&table_lock);
    free(zone->name);
    free(zone);
}

const char *time_zone_name(const struct time_zone *zone)
{
    return zone->name;
}

struct tm time_zone_clock(const struct time_zone *zone, double unix_s)
{
    time_t time = (time_t)fmin(fmax(unix_s, 0), LAST_DAY_OF_9999_S);
    int interval = g_time_zone_find_interval(zone->rules, G_TIME_TYPE_UNIVERSAL, time);
    long offset_s = g_time_zone_get_offset(zone->rules, interval);
    struct tm clock;
    gmtime_r(&(time_t){time + offset_s}, &clock);
    clock.tm_gmtoff = offset_s;
    clock.tm_isdst = g_time_zone_is_dst(zone->rules, interval);
    clock.tm_zone = g_time_zone_get_abbreviation(zone->rules, interval);
    return clock;
}

static double instant_s(const struct time_zone *zone, double clock_s, GTimeType preferred)
{
    gint64 clock = (gint64)clock_s;
    int interval = g_time_zone_adjust_time(zone->rules, preferred, &clock);
    return (double)(clock - g_time_zone_get_offset(zone->rules, interval));
}

double time_zone_instant_s(const struct time_zone *zone, double clock_s, double after_s)
{
    double summer_s = instant_s(zone, clock_s, G_TIME_TYPE_DAYLIGHT);
    double winter_s = instant_s(zone, clock_s, G_TIME_TYPE_STANDARD);
    double first_s = fmin(summer_s, winter_s), second_s = fmax(summer_s, winter_s);
    return first_s <= after_s && second_s > after_s ? second_s : first_s;
}

struct time_text time_zone_format(const struct time_zone *zone, double unix_s, const char *format)
{
    struct tm clock = time_zone_clock(zone, unix_s);
    struct time_text out = {""};
    strftime(out.text, sizeof out.text, format, &clock);
    return out;
}

struct time_text time_zone_text(const struct time_zone *zone, double unix_s, bool with_seconds)
{
    /* glibc takes twice as long over %F, %T and %R. */
    return time_zone_format(zone, round(unix_s),
                            with_seconds ? "%Y-%m-%d %H:%M:%S %Z" : "%Y-%m-%d %H:%M %Z");
}
