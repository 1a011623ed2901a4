#include "andreas/history/deadline_rule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define MAX_MULTIPLE 1000
#define LIMITS "the limits are 1x to " G_STRINGIFY(MAX_MULTIPLE) "x, 100 years, and dates from 1970"

/* "limit", "recorded" or "3x" */
static bool parse_base(char *text, struct deadline_rule *out)
{
    size_t len = strlen(text);
    if (strcasecmp(text, "limit") == 0 || strcasecmp(text, "recorded") == 0) {
        out->kind = len == strlen("limit") ? DEADLINE_RULE_LIMIT : DEADLINE_RULE_RECORDED;
        return true;
    }
    if (!len || !strchr("xX", text[len - 1]))
        return false;
    text[len - 1] = '\0';
    out->kind = DEADLINE_RULE_MULTIPLE;
    return text_to_double(text, &out->multiple) && out->multiple >= 1 &&
           out->multiple <= MAX_MULTIPLE;
}

static bool parse_sum(const char *text, struct deadline_rule *out)
{
    char *copy = mem_string(text), *margin = copy;
    char *base = text_trim(strsep(&margin, "+"));
    bool parsed = parse_base(base, out) &&
                  (!margin || timefmt_parse_duration(text_trim(margin), &out->margin_s));
    free(copy);
    return parsed;
}

enum status deadline_rule_parse(const char *text, struct deadline_rule *out, struct error *err)
{
    *out = (struct deadline_rule){0};
    if (strcasecmp(text, "none") == 0 || parse_sum(text, out))
        return STATUS_OK;
    *out = (struct deadline_rule){.kind = DEADLINE_RULE_WRITTEN};
    TEXT_SET(out->text, text);
    TEXT_MEND(out->text);
    const char *why = NULL;
    if (deadline_parse(text, &out->written, &why))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID,
                     "\"%s\" is not a rule like none, 24h, \"tomorrow 09:00\", limit+12h, 3x or "
                     "recorded+2h: %s",
                     out->text, why ? why : LIMITS);
}

void deadline_rule_clear(struct deadline_rule *rule)
{
    deadline_clear(&rule->written);
}

double deadline_rule_time_s(const struct deadline_rule *rule, const struct site_job *job,
                            const struct time_zone *zone)
{
    switch (rule->kind) {
    case DEADLINE_RULE_WRITTEN:
        return deadline_time_s(&rule->written, job->submit_s, zone);
    case DEADLINE_RULE_LIMIT:
        return job->limit_s > 0 ? job->submit_s + job->limit_s + rule->margin_s : INFINITY;
    case DEADLINE_RULE_MULTIPLE:
        return job->submit_s + rule->multiple * job->run_s + rule->margin_s;
    case DEADLINE_RULE_RECORDED:
        return job->start_s + job->run_s + rule->margin_s;
    default:
        return INFINITY;
    }
}

void deadline_rule_describe(const struct deadline_rule *rule, struct buf *out)
{
    if (rule->kind == DEADLINE_RULE_NONE) {
        buf_text(out,
                 "The history has no deadlines, and none were invented (--deadline sets a rule).");
        return;
    }
    buf_text(out, "Deadlines are invented: ");
    if (rule->kind == DEADLINE_RULE_WRITTEN)
        buf_printf(out, "each job's is \"%s\", counted from its submission", rule->text);
    else if (rule->kind == DEADLINE_RULE_LIMIT)
        buf_text(out, "a job that has a time limit is due that long after its submission");
    else if (rule->kind == DEADLINE_RULE_MULTIPLE)
        buf_printf(out, "each job is due %g times its true run time after its submission",
                   rule->multiple);
    else
        buf_text(out, "each job is due when it really ended");
    if (rule->margin_s > 0)
        buf_printf(out, ", plus %s", timefmt_duration(rule->margin_s).text);
    buf_text(out, ". The real scheduler did not know them.");
    if (rule->kind == DEADLINE_RULE_MULTIPLE || rule->kind == DEADLINE_RULE_RECORDED)
        buf_text(out,
                 " Such deadlines give away which jobs are short, as real ones might not. That "
                 "favours andreas, although it reads no run time from them.");
}
