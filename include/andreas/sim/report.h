/* The results of one or more replays of an instance, for a terminal, a program or a browser. */
#pragma once

#include "andreas/base/time_zone.h"
#include "andreas/sim/sim.h"

struct report {
    const struct instance *instance;
    double lower_bound;               /* NAN if there is none */
    const struct sim_result *results; /* the first is the one that was asked for */
    size_t result_count;
    const struct sim_result *recorded; /* if the instance is a history; else NULL */
    bool resized;                      /* the replays have other nodes than that */
    const char *command;               /* or NULL */
};

void report_text(const struct report *report, struct buf *out);
/* The first result's figures, and with more than one result, all of them under "policies". */
void report_json(const struct report *report, struct buf *out);

/* What all forms of it share. */

const char *report_currency(const struct report *report);
/* What the first result is called beside a history: andreas, or the policy that was asked for. */
const char *report_simulated_name(const struct report *report);
/* The team counts as in sim_result.teams. */
const char *report_team_name(const struct report *report, size_t team);
/* Those that have jobs, by falling GPU time. For free(). */
size_t *report_teams(const struct report *report, size_t *count);
/* For time_zone_free(); NULL if the instance has no date. */
struct time_zone *report_time_zone(const struct report *report);
/* Appends a sentence or a few for each. */
void report_assumptions(const struct report *report, struct names *out);
