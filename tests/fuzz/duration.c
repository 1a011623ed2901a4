/* Durations and RFC 3339 times: what is read can be written, and reads back the same. */
#include <math.h>

#include "andreas/base/timefmt.h"
#include "fuzz/fuzz.h"

static void check_duration(const char *text)
{
    double seconds, again;
    if (!timefmt_parse_duration(text, &seconds))
        return;
    REQUIRE(seconds >= 0 && seconds <= 100 * 365 * 86400.0);
    REQUIRE(timefmt_parse_duration(timefmt_duration(seconds).text, &again));
    REQUIRE(fabs(again - seconds) <= 0.05 * seconds + 0.001);
}

static void check_time(const char *text)
{
    double unix_s, again;
    if (!timefmt_parse_time(text, &unix_s))
        return;
    REQUIRE(isfinite(unix_s));
    REQUIRE(timefmt_parse_time(timefmt_utc_micro(unix_s).text, &again));
    if (unix_s >= 0 && unix_s < 253402300799.0)
        REQUIRE(fabs(again - unix_s) < 1e-4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    check_duration(text);
    check_time(text);
    free(text);
    return 0;
}
