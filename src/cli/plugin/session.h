/* What the plugin's commands share: kubectl's flags, the connection, and the way they end. */
#pragma once

#include <stdbool.h>

#include "andreas/base/names.h"
#include "andreas/kube/client.h"

enum option_id {
    OPT_NAMESPACE,
    OPT_ALL_NAMESPACES,
    OPT_OUTPUT,
    OPT_SELECTOR,
    OPT_WATCH,
    OPT_FILENAME,
    OPT_ALL,
    OPT_DEADLINE,
    OPT_SINCE,
    OPT_UNTIL,
    OPT_BY,
    OPT_BY_DAY,
    OPT_CONFIG,
    OPT_NO_HEADERS,
    OPT_DRY_RUN,
    OPT_INSTALLATION,
    OPT_KUBECONFIG,
    OPT_CONTEXT,
    OPT_REQUEST_TIMEOUT,
    OPT_HELP,
    OPT_COUNT,
};

#define OPT(name) (1U << OPT_##name)

struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what it is called in the help; NULL for a switch */
    const char *help;
};

extern const struct option_spec option_specs[OPT_COUNT];

struct session;

struct verb {
    const char *name;
    const char *operands; /* for the usage line */
    const char *help;
    unsigned options;    /* beside those of the connection */
    const char *formats; /* for -o, like "json|wide" */
    size_t most_operands;
    enum status (*run)(struct session *session, struct error *err);
};

extern const struct verb verb_queue, verb_explain, verb_estimate, verb_nodes, verb_teams,
    verb_report, verb_export, verb_hold, verb_resume, verb_start, verb_deadline;

struct session {
    const char *values[OPT_COUNT]; /* NULL if not given; a switch that is on has "true" */
    struct names operands;
    bool misused; /* the failure is one of usage */

    /* After session_connect() */
    struct kube_client *client;
    struct kube_scope scope;
    const struct kube_api *api;
    const char *namespace; /* NULL for all */
};

/* NULL if there is none. */
const struct verb *verb_find(const char *name);
bool verb_takes(const struct verb *verb, enum option_id option);
/* The option that a word like -n, -nteam or --namespace=team names, or OPT_COUNT. *value is what
 * the word itself gives it, or NULL. */
enum option_id option_find(const char *word, const char **value);

/* The arguments are those after the verb's name. */
enum status session_parse(struct session *session, const struct verb *verb, int argc, char **argv,
                          struct error *err);
enum status session_connect(struct session *session, struct error *err);
void session_clear(struct session *session);

bool session_format_is(const struct session *session, const char *format);
#define session_misuse(session, err, ...)                                                          \
    ((session)->misused = true, error_set(err, STATUS_INVALID, __VA_ARGS__))

void session_print_error(struct error *err);

/* One of the chart's ConfigMaps, by the suffix of its name, wherever andreas is installed. */
enum status session_read_own(struct session *session, const char *suffix, json_t **config_map,
                             struct error *err);

/* Takes the reference. */
void print_json(json_t *json);
