/* Times and durations as text. */
#pragma once

#include <stdbool.h>

#define SECONDS_PER_HOUR 3600.0
#define SECONDS_PER_DAY 86400.0

/* Returned by value, so that it can be used inside one call: puts(timefmt_utc(t).text). */
struct time_text {
    char text[40];
};

/* RFC 3339, with optional fractions. The seconds may be left out and a space may stand for the T;
 * the zone is required. */
bool timefmt_parse_time(const char *text, double *unix_s);

/* "90m", "1d12h", "1h 30m", "1.5s", "250ms", in either letter case; at most 100 years. Only zero
 * needs no unit. */
bool timefmt_parse_duration(const char *text, double *seconds);

struct time_text timefmt_utc(double unix_s);       /* 2026-01-02T03:04:05Z */
struct time_text timefmt_utc_micro(double unix_s); /* 2026-01-02T03:04:05.678000Z */
struct time_text timefmt_duration(double seconds); /* the two largest units: 1d12h, 3m20s, 0.5s */
