#include "windows.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "andreas/base/mem.h"
#include "andreas/prices/stamp.h"

enum {
    DAY_MINUTES = 24 * 60,
    WEEK_MINUTES = 7 * DAY_MINUTES,
    MAX_WINDOWS = 255,
    EVERY_DAY = 0x7f, /* a bit for each tm_wday */
    WEEKEND = 0x41,
};

struct windows {
    double prices[MAX_WINDOWS + 1];        /* [0] is the usual one */
    unsigned char by_minute[WEEK_MINUTES]; /* from Sunday 00:00, an index into prices */
};

static const char *read_weekday(const char *text, int *day)
{
    struct tm fields = {0};
    text = strptime(text, " %a ", &fields);
    *day = fields.tm_wday;
    return text;
}

/* "sat", "Mon-Fri", "mon, wed" or "weekends"; 0 if it is none of these. */
static unsigned parse_days(const char *text)
{
    if (strcasecmp(text, "weekdays") == 0)
        return EVERY_DAY & ~(unsigned)WEEKEND;
    if (strcasecmp(text, "weekends") == 0 || strcasecmp(text, "weekend") == 0)
        return WEEKEND;
    unsigned days = 0;
    while (*text) {
        int day, last;
        if (!(text = read_weekday(text, &day)))
            return 0;
        last = day;
        if (*text == '-' && !(text = read_weekday(text + 1, &last)))
            return 0;
        for (days |= 1U << last; day != last; day = (day + 1) % 7)
            days |= 1U << day;
        text += *text == ',';
    }
    return days;
}

static unsigned read_days(struct fields *window)
{
    const json_t *value = fields_raw(window, "days");
    if (!value)
        return EVERY_DAY;
    unsigned days = 0;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_is_array(value) ? fields_text_item(window, "days", i)
                                                : fields_text(window, "days", "");
        unsigned named = parse_days(text);
        if (!named)
            fields_fail(window, "days", "\"%.40s\" is not a day like sat, or a range like mon-fri",
                        text);
        days |= named;
    }
    return days;
}

static int read_minute(struct fields *window, const char *key)
{
    const json_t *value = fields_raw(window, key);
    const char *text = json_string_value(value);
    struct stamp clock = {0};
    if (value && (!text || strchr(text, '-') || !stamp_parse_clock(text, &clock) ||
                  fmod(clock.wall_s, 60) != 0))
        fields_fail(window, key, "must be a time of day like \"22:00\"");
    return (int)(clock.wall_s / 60);
}

static void read_window(struct fields *window, unsigned char index, struct windows *windows)
{
    int from = read_minute(window, "from"), to = read_minute(window, "to");
    unsigned days = read_days(window);
    bool priced = fields_number(window, "pricePerKWh", -HIGHEST_PRICE_PER_KWH,
                                HIGHEST_PRICE_PER_KWH, &windows->prices[index]);
    fields_done(window);
    if (!priced)
        fields_fail(window, NULL, "needs a pricePerKWh");
    if (to <= from)
        to += DAY_MINUTES;
    bool applies = false;
    for (int day = 0; day < 7; day++)
        for (int minute = from; days & (1U << day) && minute < to; minute++) {
            unsigned char *slot = &windows->by_minute[(day * DAY_MINUTES + minute) % WEEK_MINUTES];
            applies |= !*slot;
            *slot = *slot ? *slot : index;
        }
    if (!applies)
        fields_fail(window, NULL, "never applies: the first window that covers a time wins");
}

struct windows *windows_read(struct fields *parent, const char *key, double usual_price)
{
    struct windows *windows = MEM_NEW(struct windows, 1);
    windows->prices[0] = usual_price;
    size_t count = fields_count(parent, key);
    if (count > MAX_WINDOWS)
        fields_fail(parent, key, "has more than %d windows; use a file", MAX_WINDOWS);
    for (size_t i = 0; i < count && i < MAX_WINDOWS; i++) {
        struct fields window = fields_item(parent, key, i);
        read_window(&window, (unsigned char)(i + 1), windows);
    }
    return windows;
}

struct series_point windows_at(const struct windows *windows, const struct time_zone *zone,
                               double time_s)
{
    struct tm local = time_zone_clock(zone, time_s);
    int minute = local.tm_wday * DAY_MINUTES + local.tm_hour * 60 + local.tm_min, length = 1;
    /* Clocks change only on a quarter of an hour, so the count of minutes holds until the next. */
    while ((minute + length) % 15 &&
           windows->by_minute[minute + length] == windows->by_minute[minute])
        length++;
    return (struct series_point){windows->prices[windows->by_minute[minute]],
                                 floor(time_s) - local.tm_sec + 60.0 * length};
}
