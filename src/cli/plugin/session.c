#include "session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/cli/commands.h"
#include "columns.h"

/* The chart makes this ClusterRole, which anyone may read, to say where it is installed. */
#define LOCATOR_NAME "andreas-locator"
#define LOCATOR_ANNOTATION "andreas.io/installation"
#define DEFAULT_TIMEOUT "30s"
#define NO_TIMEOUT_S 86400.0

const struct option_spec option_specs[OPT_COUNT] = {
    [OPT_NAMESPACE] = {"namespace", 'n', "NAME", "the namespace; default: the context's"},
    [OPT_ALL_NAMESPACES] = {"all-namespaces", 'A', NULL, "every namespace"},
    [OPT_OUTPUT] = {"output", 'o', "FORMAT", "one of"},
    [OPT_SELECTOR] = {"selector", 'l', "LABELS", "only jobs with these labels, like team=vision"},
    [OPT_WATCH] = {"watch", 'w', NULL, "then print a line for each change"},
    [OPT_FILENAME] = {"filename", 'f', "FILE", "YAML or JSON; - is standard input"},
    [OPT_ALL] = {"all", 0, NULL, "include jobs that have ended"},
    [OPT_DEADLINE] = {"deadline", 0, "LIST", "the deadlines to compare, like 4h,12h,2d"},
    [OPT_SINCE] = {"since", 0, "DAY", "the first day: 2026-03-01, or 7d for the last seven"},
    [OPT_UNTIL] = {"until", 0, "DAY", "the last day, like 2026-03-31"},
    [OPT_BY] = {"by", 0, "WHAT", "charges by team, namespace, user, job or gpu-type; or pool"},
    [OPT_BY_DAY] = {"by-day", 0, NULL, "a row for each day"},
    [OPT_CONFIG] = {"config", 0, "FILE", "use this configuration, not the installed one"},
    [OPT_NO_HEADERS] = {"no-headers", 0, NULL, "print only the rows"},
    [OPT_DRY_RUN] = {"dry-run", 0, NULL, "say what would be done, and change nothing"},
    [OPT_INSTALLATION] = {"installation", 0, "NS/NAME",
                          "where andreas runs; default: ask the cluster"},
    [OPT_KUBECONFIG] = {"kubeconfig", 0, "FILE", "default: $KUBECONFIG, then ~/.kube/config"},
    [OPT_CONTEXT] = {"context", 0, "NAME", "the kubeconfig context"},
    [OPT_REQUEST_TIMEOUT] = {"request-timeout", 0, "TIME",
                             "for each call to the API server (default " DEFAULT_TIMEOUT ")"},
    [OPT_HELP] = {"help", 'h', NULL, "this text"},
};

const struct verb *verb_find(const char *name)
{
    static const struct verb *const verbs[] = {
        &verb_queue,  &verb_explain, &verb_estimate, &verb_nodes, &verb_teams,   &verb_report,
        &verb_export, &verb_hold,    &verb_resume,   &verb_start, &verb_deadline};
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (text_equal(verbs[i]->name, name))
            return verbs[i];
    return NULL;
}

/* As in kubectl, -n is harmless where it means nothing, so that an alias may always pass it. */
bool verb_takes(const struct verb *verb, enum option_id option)
{
    unsigned always = OPT(NAMESPACE) | OPT(OUTPUT) | OPT(KUBECONFIG) | OPT(CONTEXT) |
                      OPT(REQUEST_TIMEOUT) | OPT(HELP);
    return option < OPT_COUNT && ((verb->options | always) >> option & 1);
}

enum option_id option_find(const char *word, const char **value)
{
    *value = NULL;
    for (int id = 0; word[0] == '-' && id < OPT_COUNT; id++) {
        const struct option_spec *spec = &option_specs[id];
        const char *rest = NULL;
        if (spec->letter && word[1] == spec->letter)
            rest = word + 2;
        else if (word[1] == '-' && text_starts(word + 2, spec->name))
            rest = word + 2 + strlen(spec->name);
        if (!rest || (*rest && *rest != '=' && word[1] == '-'))
            continue;
        *value = *rest ? rest + (*rest == '=') : NULL;
        return (enum option_id)id;
    }
    return OPT_COUNT;
}

static enum status set_switch(struct session *session, const struct verb *verb, enum option_id id,
                              const char *word, const char *value, struct error *err)
{
    bool joined = value && value[-1] != '='; /* like -Aw */
    session->values[id] = text_equal(value, "false") && !joined ? NULL : "true";
    if (!joined && value && !text_equal(value, "true") && !text_equal(value, "false"))
        return session_misuse(session, err, "%s: the value must be true or false", word);
    for (; joined && *value; value++) {
        const char *ignored;
        id = option_find((char[]){'-', *value, '\0'}, &ignored);
        if (!verb_takes(verb, id) || option_specs[id].value)
            return session_misuse(session, err, "unknown flag -%c in %s", *value, word);
        session->values[id] = "true";
    }
    return STATUS_OK;
}

static bool is_listed(const char *list, const char *word)
{
    char *padded_list = mem_printf("|%s|", list), *padded_word = mem_printf("|%s|", word);
    bool listed = !strchr(word, '|') && strstr(padded_list, padded_word);
    free(padded_list);
    free(padded_word);
    return listed;
}

enum status session_parse(struct session *session, const struct verb *verb, int argc, char **argv,
                          struct error *err)
{
    for (int i = 0; i < argc; i++) {
        const char *word = argv[i], *value;
        enum option_id id = option_find(word, &value);
        if (word[0] != '-')
            names_add(&session->operands, word);
        else if (!verb_takes(verb, id))
            return session_misuse(session, err, "unknown flag %s", word);
        else if (!option_specs[id].value && set_switch(session, verb, id, word, value, err))
            return STATUS_INVALID;
        else if (option_specs[id].value && !value && i + 1 == argc)
            return session_misuse(session, err, "%s needs a value", word);
        else if (option_specs[id].value)
            session->values[id] = value ? value : argv[++i];
    }
    const char *format = session->values[OPT_OUTPUT];
    if (format && !is_listed(verb->formats, format))
        return session_misuse(session, err, "-o %s: the formats are %s", format, verb->formats);
    if (session->operands.count > verb->most_operands)
        return session_misuse(session, err, "unexpected argument \"%s\"",
                              session->operands.items[verb->most_operands]);
    return STATUS_OK;
}

/* In a pod, kubectl prefers a kubeconfig to the ServiceAccount; the service does the opposite. */
static bool has_kubeconfig(void)
{
    const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
    char *path = mem_printf("%s/.kube/config", home ? home : "");
    bool found = (list && *list) || access(path, R_OK) == 0;
    free(path);
    return found;
}

enum status session_connect(struct session *session, struct error *err)
{
    const char *timeout = session->values[OPT_REQUEST_TIMEOUT];
    double timeout_s;
    if (!timefmt_parse_duration(timeout ? timeout : DEFAULT_TIMEOUT, &timeout_s) &&
        !(text_to_double(timeout, &timeout_s) && timeout_s >= 0))
        return session_misuse(session, err, "--request-timeout: \"%s\" is not a duration like 30s",
                              timeout);
    log_set_level(LOG_LEVEL_OFF);
    struct kube_client_options options = {.kubeconfig = session->values[OPT_KUBECONFIG],
                                          .context = session->values[OPT_CONTEXT],
                                          .service_account_dir =
                                              has_kubeconfig() ? "/dev/null" : NULL};
    enum status status = kube_client_new(&options, &session->client, err);
    if (status != STATUS_OK)
        return status;
    kube_scope_init(&session->scope, kube_client_api(session->client, KUBE_PRIORITY_EXEMPT),
                    timeout_s > 0 ? timeout_s : NO_TIMEOUT_S, NULL);
    session->api = &session->scope.api;
    const char *named = session->values[OPT_NAMESPACE];
    if (!session->values[OPT_ALL_NAMESPACES])
        session->namespace = named && *named ? named : kube_client_namespace(session->client);
    return STATUS_OK;
}

void session_clear(struct session *session)
{
    if (session->client)
        kube_client_free(session->client);
    names_clear(&session->operands);
}

bool session_format_is(const struct session *session, const char *format)
{
    return text_equal(session->values[OPT_OUTPUT], format);
}

static enum status locate(struct session *session, char **place, struct error *err)
{
    if (session->values[OPT_INSTALLATION]) {
        *place = mem_string(session->values[OPT_INSTALLATION]);
        return STATUS_OK;
    }
    json_t *role = NULL;
    enum status status = kube_get(session->api,
                                  &(struct kube_ref){.prefix = "/apis/rbac.authorization.k8s.io/v1",
                                                     .resource = "clusterroles",
                                                     .name = LOCATOR_NAME},
                                  &role, err);
    const char *found = json_text_of(json_at(role, "metadata.annotations"), LOCATOR_ANNOTATION);
    *place = mem_string(found ? found : "");
    json_decref(role);
    if (status == STATUS_NOT_FOUND || session->scope.details.code == 403)
        error_format(err, "andreas's chart is not installed on this cluster; if andreas was set up "
                          "in another way, say where with --installation NAMESPACE/NAME");
    return status;
}

enum status session_read_own(struct session *session, const char *suffix, json_t **config_map,
                             struct error *err)
{
    char *place;
    enum status status = locate(session, &place, err);
    char *slash = strchr(place, '/');
    if (status == STATUS_OK && (!slash || slash == place))
        status = session_misuse(
            session, err, "--installation: \"%s\" is not NAMESPACE/NAME, like andreas/andreas",
            place);
    if (status == STATUS_OK) {
        *slash = '\0';
        char *name = mem_printf("%s-%s", slash + 1, suffix);
        status =
            kube_get(session->api, &(struct kube_ref){"/api/v1", "configmaps", place, name, NULL},
                     config_map, err);
        free(name);
    }
    free(place);
    return status;
}

void print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(4) | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(json);
}

static void print_help(const struct verb *verb)
{
    printf("Usage: kubectl andreas %s%s [FLAGS]\n\n%s\n\n", verb->name, verb->operands, verb->help);
    struct columns table = {.indent = 2};
    for (int id = 0; id < OPT_HELP; id++) {
        const struct option_spec *spec = &option_specs[id];
        if (!verb_takes(verb, (enum option_id)id) ||
            (id == OPT_NAMESPACE && !(verb->options & OPT(NAMESPACE))))
            continue;
        columns_add(&table, "%s --%s %s",
                    spec->letter ? (char[]){'-', spec->letter, ',', 0} : "   ", spec->name,
                    spec->value ? spec->value : "");
        columns_add(&table, "%s%s%s", spec->help, id == OPT_OUTPUT ? " " : "",
                    id == OPT_OUTPUT ? verb->formats : "");
        columns_end_row(&table);
    }
    columns_print(&table);
    columns_clear(&table);
}

/* Where the API server gave its reason, the call's method and path only get in the way. */
static void drop_call(struct error *err)
{
    char *call = strstr(err->text, "GET /api");
    call = call ? call : strstr(err->text, "POST /api");
    call = call ? call : strstr(err->text, "PATCH /api");
    const char *reason = call ? strstr(call, ": ") : NULL;
    if (reason && strstr(reason, " (HTTP "))
        memmove(call, reason + 2, strlen(reason + 2) + 1);
}

void session_print_error(struct error *err)
{
    drop_call(err);
    print_line(stderr, "error: %s", err->text);
}

int command_plugin(int argc, char **argv)
{
    const struct verb *verb = verb_find(argv[0]);
    struct session session = {0};
    struct error err;
    enum status status = session_parse(&session, verb, argc - 1, argv + 1, &err);
    if (session.values[OPT_HELP]) {
        print_help(verb);
        status = STATUS_OK;
    } else if (status == STATUS_OK) {
        status = verb->run(&session, &err);
    }
    if (status == STATUS_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_set(&err, STATUS_UNAVAILABLE, "the output could not be written");
    if (status != STATUS_OK)
        session_print_error(&err);
    if (status != STATUS_OK && session.misused)
        fprintf(stderr, "See 'kubectl andreas %s --help'.\n", verb->name);
    session_clear(&session);
    return status == STATUS_OK ? 0 : session.misused ? EXIT_USAGE : 1;
}

void command_plugin_hoist(int argc, char **argv)
{
    int at = 0;
    while (at < argc && argv[at][0] == '-') {
        const char *value;
        enum option_id id = option_find(argv[at++], &value);
        at += id < OPT_COUNT && option_specs[id].value && !value;
    }
    if (at >= argc || !verb_find(argv[at]))
        return;
    char *name = argv[at];
    memmove(argv + 1, argv, (size_t)at * sizeof *argv);
    argv[0] = name;
}
