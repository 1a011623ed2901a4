#include "summary_reader.h"

#include "andreas/base/json.h"

struct summary_part {
    const char *key;
    int version;
    const char *subject;
    const char *why_absent;
};

static enum status read_part(struct session *session, const struct summary_part *part,
                             json_t **summary, struct error *err)
{
    json_t *config_map = NULL;
    enum status status = session_read_own(session, SUMMARY_SUFFIX, &config_map, err);
    const char *text = json_text_of(json_at(config_map, "data"), part->key);
    *summary = text ? json_loads(text, 0, NULL) : NULL;
    if (status == STATUS_OK && !*summary)
        status = error_set(err, STATUS_NOT_FOUND, "andreas has published no summary of the %s: %s",
                           part->subject, part->why_absent);
    else if (status == STATUS_OK && json_int_at(*summary, "version", 0) != part->version)
        status =
            error_set(err, STATUS_INVALID,
                      "the summary of the %s needs a later release of this plugin", part->subject);
    else if (status == STATUS_OK)
        json_object_set(*summary, SUMMARY_TIME_KEY, json_at(config_map, "data." SUMMARY_TIME_KEY));
    json_decref(config_map);
    return status;
}

enum status summary_read_nodes(struct session *session, json_t **summary, struct error *err)
{
    static const struct summary_part nodes = {SUMMARY_KEY, SUMMARY_VERSION, "nodes",
                                              "it has not started yet, or runs with --dry-run"};
    return read_part(session, &nodes, summary, err);
}

enum status summary_read_teams(struct session *session, json_t **summary, struct error *err)
{
    static const struct summary_part teams = {
        SUMMARY_TEAMS_KEY, TEAM_STATS_VERSION, "teams",
        "it has not started yet, runs with --dry-run, or is of an earlier release"};
    return read_part(session, &teams, summary, err);
}

const char *summary_cell_text(const json_t *row, size_t column)
{
    const char *text = json_string_value(json_array_get(row, column));
    return text ? text : "";
}

double summary_cell_number(const json_t *row, size_t column)
{
    return json_number_value(json_array_get(row, column));
}
