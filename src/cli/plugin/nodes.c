#include <stdlib.h>
#include <strings.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "columns.h"
#include "summary_reader.h"

static json_t *rows_to_json(const json_t *rows, const char *first_key)
{
    const char *const keys[SUMMARY_COLUMNS] = {first_key,     "gpuType",     "gpus",  "used",
                                               "free",        "watts",       "state", "health",
                                               "speedFactor", "powerFactor", "reason"};
    json_t *items = json_array(), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        json_t *item = json_object();
        for (size_t i = 0; i < COUNT_OF(keys) && i < json_array_size(row); i++)
            json_object_set(item, keys[i], json_array_get(row, i));
        json_array_append_new(items, item);
    }
    return items;
}

static void add_figures(struct columns *table, const json_t *row)
{
    for (enum summary_column column = SUMMARY_GPUS; column <= SUMMARY_WATTS; column++)
        columns_add(table, "%.0f", summary_cell_number(row, column));
}

static void print_nodes(const json_t *rows, bool titles, bool wide)
{
    struct columns table = {0};
    if (titles) {
        columns_add_titles(&table, "NAME|TYPE|GPUS|USED|FREE|WATTS|STATE|HEALTH");
        columns_add_titles(&table, wide ? "SPEED|POWER|REASON" : "");
        columns_end_row(&table);
    }
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        columns_add(&table, "%s", summary_cell_text(row, SUMMARY_NAME));
        columns_add(&table, "%s", summary_cell_text(row, SUMMARY_TYPE));
        add_figures(&table, row);
        columns_add(&table, "%s", summary_cell_text(row, SUMMARY_STATE));
        columns_add(&table, "%s", summary_cell_text(row, SUMMARY_HEALTH));
        if (wide) {
            columns_add(&table, "%.2f", summary_cell_number(row, SUMMARY_SPEED));
            columns_add(&table, "%.2f", summary_cell_number(row, SUMMARY_POWER));
            columns_add(&table, "%s", summary_cell_text(row, SUMMARY_REASON));
        }
        columns_end_row(&table);
    }
    columns_print(&table);
}

static void print_types(const json_t *summary)
{
    struct columns table = {0};
    columns_add_titles(&table, "TYPE|NODES|GPUS|USED|FREE|WATTS");
    columns_end_row(&table);
    size_t index;
    const json_t *row;
    json_array_foreach (json_at(summary, "types"), index, row) {
        columns_add(&table, "%s", summary_cell_text(row, SUMMARY_TYPE));
        columns_add(&table, "%.0f", summary_cell_number(row, SUMMARY_NAME));
        add_figures(&table, row);
        columns_end_row(&table);
    }
    putchar('\n');
    columns_print(&table);
    printf("\nLast changed %s. Watts are modelled, above idle.\n",
           cell_time(json_time_at(summary, SUMMARY_TIME_KEY, 0)).text);
}

static json_t *select_rows(const json_t *rows, const struct names *wanted)
{
    json_t *chosen = json_array(), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        bool matches = !wanted->count || names_count(wanted, summary_cell_text(row, SUMMARY_NAME));
        for (size_t i = 0; i < wanted->count; i++)
            matches |= strcasecmp(wanted->items[i], summary_cell_text(row, SUMMARY_TYPE)) == 0;
        if (matches)
            json_array_append(chosen, row);
    }
    return chosen;
}

static void show(const struct session *session, const json_t *summary, const json_t *rows)
{
    bool titles = !session->values[OPT_NO_HEADERS];
    int omitted = json_int_at(summary, "omitted", 0);
    if (omitted)
        print_line(stderr,
                   "Warning: the summary has no room for %d nodes; the totals include them.",
                   omitted);
    if (session_format_is(session, "json")) {
        print_json(json_pack("{ss so so}", "changed", json_text_or_empty(summary, SUMMARY_TIME_KEY),
                             "types", rows_to_json(json_at(summary, "types"), "nodes"), "items",
                             rows_to_json(rows, "name")));
    } else if (!json_array_size(rows)) {
        print_line(stderr, "No node offers GPUs.");
    } else {
        print_nodes(rows, titles, session_format_is(session, "wide"));
        if (titles && !session->operands.count)
            print_types(summary);
    }
}

static enum status run(struct session *session, struct error *err)
{
    json_t *summary = NULL;
    enum status status = session_connect(session, err);
    if (status == STATUS_OK)
        status = summary_read_nodes(session, &summary, err);
    json_t *rows = select_rows(json_at(summary, "nodes"), &session->operands);
    if (status == STATUS_OK && session->operands.count && !json_array_size(rows))
        status = error_set(err, STATUS_NOT_FOUND, "no GPU node has the name or type \"%s\"",
                           session->operands.items[0]);
    if (status == STATUS_OK)
        show(session, summary, rows);
    json_decref(rows);
    json_decref(summary);
    return status;
}

const struct verb verb_nodes = {
    "nodes",
    " [NAME|TYPE...]",
    "Lists the GPU nodes with their type, use, watts and health, from a summary that every user "
    "may\n"
    "read. FREE leaves out nodes that are closed to ordinary jobs.",
    OPT(NO_HEADERS) | OPT(INSTALLATION),
    "json|wide",
    SIZE_MAX,
    run,
};
