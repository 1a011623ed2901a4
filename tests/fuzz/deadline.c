/* Deadlines as people write them, and the rules that give them to a history. */
#include <math.h>

#include <glib.h>

#include "andreas/base/timefmt.h"
#include "andreas/history/deadline_rule.h"
#include "fuzz/fuzz.h"

/* Just before the clocks of Rome go forward in 2031, and in the hour that they show twice. */
static const double creations_s[] = {1932595200, 1950741000};

static void check_deadline(const char *text, const struct time_zone *zone)
{
    struct deadline deadline;
    const char *why = NULL;
    if (!deadline_parse(text, &deadline, &why))
        return;
    for (size_t i = 0; i < COUNT_OF(creations_s); i++) {
        double created_s = creations_s[i], time_s = deadline_time_s(&deadline, created_s, zone);
        REQUIRE(deadline.kind == DEADLINE_NONE ? time_s == INFINITY : isfinite(time_s));
        double later_s = created_s + SECONDS_PER_DAY / 2;
        /* A later job is not due sooner, unless it is overdue from the start. */
        REQUIRE(fmax(deadline_time_s(&deadline, later_s, zone), later_s) >= time_s);
        if (deadline.kind == DEADLINE_NEXT_TIME || deadline.kind == DEADLINE_NEXT_WEEKDAY)
            REQUIRE(time_s > created_s &&
                    time_s <= created_s + (deadline.kind == DEADLINE_NEXT_TIME ? 1.1 : 7.1) *
                                              SECONDS_PER_DAY);
    }
    deadline_clear(&deadline);
}

static void check_rule(const char *text, const struct time_zone *zone)
{
    struct deadline_rule rule;
    struct error err;
    if (deadline_rule_parse(text, &rule, &err) != STATUS_OK) {
        REQUIRE(g_utf8_validate(err.text, -1, NULL));
        return;
    }
    const struct site_job job = {
        .submit_s = creations_s[0], .start_s = creations_s[0] + 60, .run_s = 600, .limit_s = 900};
    double time_s = deadline_rule_time_s(&rule, &job, zone);
    REQUIRE(!isnan(time_s));
    REQUIRE(rule.kind == DEADLINE_RULE_WRITTEN || time_s >= job.submit_s + job.run_s);
    struct buf sentence = {0};
    deadline_rule_describe(&rule, &sentence);
    REQUIRE(g_utf8_validate(sentence.data, -1, NULL));
    buf_clear(&sentence);
    deadline_rule_clear(&rule);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct time_zone *zone;
    zone = zone ? zone : time_zone_new("Europe/Rome");
    char *text = fuzz_text(data, size);
    check_deadline(text, zone);
    check_rule(text, zone);
    free(text);
    return 0;
}
