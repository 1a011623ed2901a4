#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/config/teams.h"
#include "columns.h"
#include "summary_reader.h"

/* Each team's rows, followed by those of its children. With names, only those teams and theirs. */
static void select_rows(const json_t *rows, const char *parent, int depth,
                        const struct names *wanted, json_t *out)
{
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *name = summary_cell_text(row, TEAM_NAME);
        if (!text_equal(summary_cell_text(row, TEAM_PARENT), parent))
            continue;
        bool shown = !wanted->count || names_count(wanted, name);
        if (shown)
            json_array_append(out, row);
        if (depth < CONFIG_MAX_TEAM_DEPTH &&
            !text_equal(summary_cell_text(json_array_get(rows, index + 1), TEAM_NAME), name))
            select_rows(rows, name, depth + 1, shown ? &(struct names){0} : wanted, out);
    }
}

static json_t *rows_to_json(const json_t *rows)
{
    static const char *const keys[TEAM_COLUMNS] = {
        "name",       "parent", "weight", "maxGpus",  "recentGpus", "gpuType",
        "guaranteed", "share",  "used",   "borrowed", "waiting"};
    json_t *items = json_array(), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        json_t *item = json_object();
        for (enum team_column column = 0; column < TEAM_COLUMNS; column++) {
            json_t *value = json_array_get(row, column);
            if (json_is_string(value) ? *json_string_value(value) != '\0'
                                      : json_number_value(value) >= 0)
                json_object_set(item, keys[column], value);
        }
        json_array_append_new(items, item);
    }
    return items;
}

static void print_teams(const json_t *rows, bool titles, bool wide)
{
    struct columns table = {0};
    if (titles) {
        columns_add_titles(&table,
                           "TEAM|PARENT|TYPE|GUARANTEED|SHARE|USED|BORROWED|WAITING|RECENT");
        columns_add_titles(&table, wide ? "WEIGHT|MAX" : "");
        columns_end_row(&table);
    }
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        columns_add(&table, "%s", summary_cell_text(row, TEAM_NAME));
        columns_add(&table, "%s", summary_cell_text(row, TEAM_PARENT));
        columns_add(&table, "%s", summary_cell_text(row, TEAM_TYPE));
        for (enum team_column column = TEAM_GUARANTEED; column <= TEAM_WAITING; column++)
            columns_add(&table, "%.10g", summary_cell_number(row, column));
        columns_add(&table, "%.1f", summary_cell_number(row, TEAM_RECENT));
        if (wide) {
            columns_add(&table, "%g", summary_cell_number(row, TEAM_WEIGHT));
            if (summary_cell_number(row, TEAM_MAX_GPUS) < 0)
                columns_add(&table, "-");
            else
                columns_add(&table, "%.0f", summary_cell_number(row, TEAM_MAX_GPUS));
        }
        columns_end_row(&table);
    }
    columns_print(&table);
}

static void print_reservations(const json_t *reservations)
{
    struct columns table = {0};
    columns_add_titles(&table, "RESERVATION|FROM|TO|GPUS|FOR");
    columns_end_row(&table);
    size_t index, at;
    const json_t *item, *team;
    json_array_foreach (reservations, index, item) {
        struct buf teams = {0};
        json_array_foreach (json_at(item, "teams"), at, team)
            buf_printf(&teams, "%s%s", at ? "," : "",
                       json_is_string(team) ? json_string_value(team) : "");
        columns_add(&table, "%s", json_text_or_empty(item, "name"));
        columns_add(&table, "%s", cell_time(json_time_at(item, "from", 0)).text);
        columns_add(&table, "%s", cell_time(json_time_at(item, "to", 0)).text);
        columns_add(&table, "%d", json_int_at(item, "gpus", 0));
        columns_add(&table, "%s", teams.len ? teams.data : "maintenance");
        columns_end_row(&table);
        buf_clear(&teams);
    }
    putchar('\n');
    columns_print(&table);
}

static void warn(const json_t *summary)
{
    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(summary, "warnings"), index, warning)
        print_line(stderr, "Warning: %s, so guarantees shrink in proportion.",
                   json_is_string(warning) ? json_string_value(warning) : "");
    if (json_int_at(summary, "omitted", 0))
        print_line(stderr, "Warning: the summary has no room for %d teams.",
                   json_int_at(summary, "omitted", 0));
    if (!json_true_at(summary, "fair"))
        print_line(stderr,
                   "Warning: fairness.enabled is false, so no team has a guarantee or a share.");
}

static void show(const struct session *session, const json_t *summary, const json_t *rows)
{
    bool titles = !session->values[OPT_NO_HEADERS];
    json_t *reservations = json_at(summary, "reservations");
    warn(summary);
    if (session_format_is(session, "json")) {
        print_json(json_pack(
            "{ss sb so sO* sO*}", "changed", json_text_or_empty(summary, SUMMARY_TIME_KEY), "fair",
            json_true_at(summary, "fair"), "items", rows_to_json(rows), "reservations",
            reservations, "warnings", json_at(summary, "warnings")));
        return;
    }
    if (json_array_size(rows))
        print_teams(rows, titles, session_format_is(session, "wide"));
    else
        print_line(stderr, "No team is configured, and no namespace has jobs.");
    if (titles && !session->operands.count && json_array_size(reservations))
        print_reservations(reservations);
}

static enum status run(struct session *session, struct error *err)
{
    json_t *summary = NULL, *rows = json_array();
    enum status status = session_connect(session, err);
    if (status == STATUS_OK)
        status = summary_read_teams(session, &summary, err);
    select_rows(json_at(summary, "teams"), "", 1, &session->operands, rows);
    if (status == STATUS_OK && session->operands.count && !json_array_size(rows))
        status = error_set(
            err, STATUS_NOT_FOUND,
            "there is no team \"%s\"; a namespace is one only while it has jobs or recent use",
            session->operands.items[0]);
    if (status == STATUS_OK)
        show(session, summary, rows);
    json_decref(rows);
    json_decref(summary);
    return status;
}

const struct verb verb_teams = {
    "teams",
    " [TEAM...]",
    "Lists each team's GPUs by type, and the reservations. A team's figures include its "
    "children's.\n"
    "\n"
    "SHARE is its due, given what all teams want. BORROWED is its use beyond its guarantee. "
    "WAITING\n"
    "leaves out jobs that wait by choice. RECENT is its mean GPUs of all types, in which each\n"
    "half-life counts half as much as the next.",
    OPT(NO_HEADERS) | OPT(INSTALLATION),
    "json|wide",
    SIZE_MAX,
    run,
};
