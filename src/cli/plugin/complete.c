/* Shell completion. kubectl runs kubectl_complete-andreas with the words typed so far, and reads
 * one candidate a line, then a directive. The scripts for the bare program ask in the same way. */
#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cli/commands.h"
#include "chargeback.h"
#include "columns.h"
#include "entry.h"

#define OFFER_FILES ":0"
#define NO_FILES ":4"

static const struct {
    const char *shell, *script;
} scripts[] = {
    {"bash", "_andreas() {\n"
             "    local words\n"
             "    read -ra words <<<\"${COMP_LINE:0:COMP_POINT}\"\n"
             "    [[ ${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')\n"
             "    COMPREPLY=($(\"$1\" __complete \"${words[@]:1}\" 2>/dev/null | grep -v '^:'))\n"
             "}\n"
             "complete -o default -F _andreas andreas kubectl-andreas\n"},
    {"zsh", "#compdef andreas kubectl-andreas\n"
            "_andreas() {\n"
            "    local -a found\n"
            "    found=(${(f)\"$($words[1] __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
            "    [[ $found[-1] == :0 ]] && _files || compadd -- ${found:#:*}\n"
            "}\n"
            "compdef _andreas andreas kubectl-andreas\n"},
};

static void offer(const char *typed, const char *prefix, const char *candidate)
{
    char *whole = mem_printf("%s%s", prefix, candidate);
    if (text_starts(whole, typed))
        print_line(stdout, "%s", whole);
    free(whole);
}

static void offer_listed(const char *typed, const char *list)
{
    char *copy = mem_string(list), *rest = copy;
    while (rest)
        offer(typed, "", strsep(&rest, "|"));
    free(copy);
}

static void offer_name(void *typed, const json_t *object)
{
    offer(typed, "", json_text_or_empty(object, "metadata.name"));
}

/* Errors mean no candidates. */
static void offer_from_cluster(const struct verb *verb, int count, char **words, char *typed,
                               bool namespaces)
{
    struct session session = {0};
    struct entries entries = {0};
    struct error err;
    session_parse(&session, verb, count, words, &err);
    session.values[OPT_REQUEST_TIMEOUT] = "3s";
    bool connected = session_connect(&session, &err) == STATUS_OK;
    if (connected && namespaces)
        kube_list(session.api,
                  &(struct kube_listing){{.prefix = "/api/v1", .resource = "namespaces"},
                                         .each = offer_name,
                                         .context = typed},
                  NULL, &err);
    else if (connected)
        entries_list(&session, NULL, &entries, &err);
    for (size_t i = 0; i < entries.count; i++) {
        char *title = entry_title(entries.items[i]);
        if (!entries.items[i]->ended || !verb_takes(verb, OPT_DRY_RUN)) /* which only edits take */
            offer(typed, "", title);
        free(title);
    }
    entries_clear(&entries);
    session_clear(&session);
}

static bool has_job(int count, char **words)
{
    struct session session = {0};
    session_parse(&session, &verb_deadline, count, words, &(struct error){0});
    bool found = session.operands.count || session.values[OPT_SELECTOR];
    session_clear(&session);
    return found;
}

/* `words` are those between the verb and the one being typed. */
static const char *offer_for(const struct verb *verb, int count, char **words, char *typed)
{
    const char *value = NULL;
    enum option_id open = count ? option_find(words[count - 1], &value) : OPT_COUNT;
    if (open == OPT_COUNT || value || !option_specs[open].value)
        open = OPT_COUNT;
    if (open == OPT_FILENAME || open == OPT_KUBECONFIG || open == OPT_CONFIG)
        return OFFER_FILES;
    if (open == OPT_OUTPUT)
        offer_listed(typed, verb->formats);
    else if (open == OPT_BY)
        offer_listed(typed, CHARGEBACK_CHOICES);
    else if (open == OPT_NAMESPACE)
        offer_from_cluster(verb, count - 1, words, typed, true);
    else if (open == OPT_COUNT && *typed != '-' && verb == &verb_deadline && has_job(count, words))
        offer_listed(typed, "today|tomorrow|mon|tue|wed|thu|fri|sat|sun|none");
    else if (open == OPT_COUNT && *typed != '-' && strstr(verb->operands, "JOB"))
        offer_from_cluster(verb, count, words, typed, false);
    for (int id = 0; open == OPT_COUNT && *typed == '-' && id < OPT_COUNT; id++)
        if (verb_takes(verb, (enum option_id)id))
            offer(typed, "--", option_specs[id].name);
    return NO_FILES;
}

int command_complete(int argc, char **argv, const char *commands)
{
    char *typed = argc ? argv[argc - 1] : "";
    command_plugin_hoist(argc - 1, argv);
    const struct verb *verb = argc > 1 ? verb_find(argv[0]) : NULL;
    if (verb) {
        puts(offer_for(verb, argc - 2, argv + 1, typed));
    } else if (argc > 1 && argv[0][0] != '-') {
        bool shells = text_equal(argv[0], "completion");
        for (size_t i = 0; shells && i < COUNT_OF(scripts); i++)
            offer(typed, "", scripts[i].shell);
        puts(shells ? NO_FILES : OFFER_FILES);
    } else {
        offer_listed(typed, commands);
        puts(NO_FILES);
    }
    return 0;
}

int command_completion(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scripts); i++)
        if (text_equal(argv[1], scripts[i].shell))
            return fputs(scripts[i].script, stdout) == EOF;
    bool help = argc == 2 && (text_equal(argv[1], "--help") || text_equal(argv[1], "-h"));
    fputs("Usage: source <(andreas completion bash|zsh)\n\n"
          "Completes `andreas`. `kubectl andreas` needs only kubectl's own completion, in any "
          "shell,\n"
          "and a link to this program named kubectl_complete-andreas on the PATH.\n",
          help ? stdout : stderr);
    return help ? 0 : EXIT_USAGE;
}
