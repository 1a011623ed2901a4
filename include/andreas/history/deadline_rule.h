/* A history has no deadlines, so one rule gives them to all its jobs. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/history/site.h"
#include "andreas/model/deadline.h"

/* Start from {0}. */
struct deadline_rule {
    enum {
        DEADLINE_RULE_NONE,     /* none */
        DEADLINE_RULE_WRITTEN,  /* 24h, tomorrow 09:00: as in the annotation */
        DEADLINE_RULE_LIMIT,    /* limit+12h: after submission */
        DEADLINE_RULE_MULTIPLE, /* 3x, 3x+1h: of the true run time, after submission */
        DEADLINE_RULE_RECORDED, /* recorded+2h: after the true end */
    } kind;
    struct deadline written;
    char text[80]; /* of `written` */
    double multiple;
    double margin_s;
};

/* On failure there is nothing to clear. */
enum status deadline_rule_parse(const char *text, struct deadline_rule *out, struct error *err);
void deadline_rule_clear(struct deadline_rule *rule);

/* INFINITY for none. */
double deadline_rule_time_s(const struct deadline_rule *rule, const struct site_job *job,
                            const struct time_zone *zone);
/* Whole sentences, which also say what the rule gives away to the planner. */
void deadline_rule_describe(const struct deadline_rule *rule, struct buf *out);
