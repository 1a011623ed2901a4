/* Reads the summaries that andreas publishes for every user. */
#pragma once

#include "andreas/cache/summary.h"
#include "andreas/controller/team_stats.h"
#include "session.h"

/* The caller releases *summary, even after a failure. */
enum status summary_read_nodes(struct session *session, json_t **summary, struct error *err);
enum status summary_read_teams(struct session *session, json_t **summary, struct error *err);

/* `column` is an enum summary_column or an enum team_column. */
const char *summary_cell_text(const json_t *row, size_t column);
double summary_cell_number(const json_t *row, size_t column);
