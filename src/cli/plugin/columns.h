/* Text for a terminal: aligned tables, and the spelling of times and money. Anything may come from
 * another tenant, so control characters are never printed. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "andreas/base/names.h"
#include "andreas/base/timefmt.h"
#include "andreas/objects/job_status.h"

enum {
    MAX_COLUMNS = 16
};

/* Start from {0}. Widths outlast a print, so that later rows line up with earlier ones. */
struct columns {
    int indent;
    size_t widths[MAX_COLUMNS];
    struct names *rows;
    size_t row_count;
    struct names open;
};

/* An empty cell is shown as "-". */
void columns_add(struct columns *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Cells separated by '|'. */
void columns_add_titles(struct columns *table, const char *titles);
void columns_end_row(struct columns *table);
/* Prints the rows that were added since the last call. */
void columns_print(struct columns *table);
void columns_clear(struct columns *table);

void print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct cell {
    char text[128];
};

/* These give "" for a time of 0 or an outlook that is empty. */
struct cell cell_time(double unix_s);                 /* local: "Dec 26 01:00" */
struct cell cell_moment(double unix_s, double now_s); /* "2026-12-26 01:00 CET (in 3h5m)" */
/* "2xV100", or for four pods "4x2xV100". One of a group of unequal pods is "2/14xV100": its own
 * GPUs, of the group's, with `one_pod`; else the first two sizes. `sets` may be NULL. */
struct cell cell_shape(const struct planned_run *planned, const struct pod_set_assignments *sets,
                       bool one_pod);
struct cell cell_amount(double amount);
struct cell cell_money(double amount, const char *currency);
/* Each node once, and at most `most` by name. The caller frees it. */
char *text_of_nodes(const struct names *nodes, size_t most);
/* The money of a plan. Lateness is notional, and so follows the COST that is paid. */
#define COLUMNS_OF_MONEY "KWH|ENERGY|RENT|COST|LATENESS"
void columns_add_money(struct columns *table, const struct planned_run *run, const char *currency);
