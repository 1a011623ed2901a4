#include "exec_plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/kube/wire.h"

enum {
    MAX_OUTPUT_BYTES = 1 << 20,
    TIMEOUT_S = 30,
    INTERACTIVE_TIMEOUT_S = 600, /* someone may be logging in through a browser */
};

/* An argv or an environment. */
struct argument_list {
    char **items;
    size_t count;
};

static void add_word(struct argument_list *words, char *owned)
{
    *MEM_PUSH(words->items, words->count) = owned;
}

static void words_clear(struct argument_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
}

/* YAML reads an unquoted 8080 or true as something other than a string. */
static char *word_of(const json_t *value)
{
    return json_is_string(value) ? mem_string(json_string_value(value)) : json_to_text(value);
}

static struct argument_list arguments(const json_t *exec)
{
    struct argument_list words = {0};
    size_t i;
    json_t *argument;
    add_word(&words, mem_string(json_text_or_empty(exec, "command")));
    json_array_foreach (json_at(exec, "args"), i, argument)
        add_word(&words, word_of(argument));
    add_word(&words, NULL);
    return words;
}

/* The first setting of a name wins. */
static void add_variable(struct argument_list *words, char *owned)
{
    size_t name_len = strcspn(owned, "=") + 1;
    for (size_t i = 0; i < words->count; i++) {
        if (strncmp(words->items[i], owned, name_len) == 0) {
            free(owned);
            return;
        }
    }
    add_word(words, owned);
}

static struct argument_list environment(const json_t *exec, json_t *cluster, bool interactive)
{
    struct argument_list words = {0};
    struct buf setting = {0};
    json_t *info =
        json_pack("{ss ss s{sb sO*}}", "kind", "ExecCredential", "apiVersion",
                  json_text_or_empty(exec, "apiVersion"), "spec", "interactive", interactive,
                  "cluster", json_true_at(exec, "provideClusterInfo") ? cluster : NULL);
    buf_text(&setting, "KUBERNETES_EXEC_INFO=");
    json_append(&setting, info);
    json_decref(info);
    add_word(&words, buf_take(&setting));
    size_t i;
    json_t *variable;
    json_array_foreach (json_at(exec, "env"), i, variable) {
        char *value = word_of(json_at(variable, "value"));
        add_variable(&words, mem_printf("%s=%s", json_text_or_empty(variable, "name"), value));
        free(value);
    }
    for (char **inherited = environ; *inherited; inherited++)
        add_variable(&words, mem_string(*inherited));
    add_word(&words, NULL);
    return words;
}

/* Returns an errno value. The child does not inherit the signals that we block or ignore. */
static int spawn(const json_t *exec, json_t *cluster, bool interactive, int output_fd, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    if (!interactive)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    struct argument_list argv = arguments(exec), envp = environment(exec, cluster, interactive);
    int cause = posix_spawnp(pid, argv.items[0], &files, &attributes, argv.items, envp.items);
    words_clear(&argv);
    words_clear(&envp);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

/* Reads until the child has ended, and always reaps it. */
static enum status collect(pid_t pid, int fd, double timeout_s, struct signal_flag *cancel,
                           struct buf *output, struct error *err)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    int result = 0;
    bool ended = false;
    double until_s = clock_steady_s() + timeout_s;
    while (output->len <= MAX_OUTPUT_BYTES && clock_steady_s() < until_s &&
           !signal_flag_wait(cancel, 0)) {
        ended = ended || waitpid(pid, &result, WNOHANG) != 0;
        char chunk[4096];
        ssize_t len = poll(&readable, 1, ended ? 0 : 10) > 0 ? read(fd, chunk, sizeof chunk) : -1;
        if (len > 0)
            buf_add(output, chunk, (size_t)len);
        else if (ended && result == 0)
            return STATUS_OK;
        else if (ended)
            return error_set(err, STATUS_REJECTED, "failed with exit status %d",
                             WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result));
        else if (len == 0)
            readable.fd = -1;
    }
    if (!ended) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return error_set(err, STATUS_REJECTED, "%s",
                     output->len > MAX_OUTPUT_BYTES ? "printed more than 1 MiB"
                                                    : "did not finish in time");
}

static enum status run(const json_t *exec, json_t *cluster, struct signal_flag *cancel,
                       struct buf *output, struct error *err)
{
    bool interactive =
        isatty(STDIN_FILENO) && !text_equal(json_text_at(exec, "interactiveMode"), "Never");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, STATUS_REJECTED, "%s", strerror(errno));
    pid_t pid;
    int cause = spawn(exec, cluster, interactive, ends[1], &pid);
    close(ends[1]);
    const char *hint = json_text_or_empty(exec, "installHint");
    enum status st = STATUS_REJECTED;
    if (cause)
        error_format(err, "%s%s%s", strerror(cause), *hint ? ". " : "", hint);
    else
        st = collect(pid, ends[0], interactive ? INTERACTIVE_TIMEOUT_S : TIMEOUT_S, cancel, output,
                     err);
    close(ends[0]);
    return st;
}

enum status exec_plugin_run(const json_t *exec, json_t *cluster, struct signal_flag *cancel,
                            json_t **status, struct error *err)
{
    struct buf output = {0};
    enum status st = run(exec, cluster, cancel, &output, err);
    json_t *credential = st == STATUS_OK ? wire_parse(&output, NULL, err) : NULL;
    if (*json_text_or_empty(credential, "status.token") ||
        *json_text_or_empty(credential, "status.clientCertificateData"))
        *status = json_incref(json_at(credential, "status"));
    else if (st == STATUS_OK)
        st = error_set(err, STATUS_REJECTED,
                       "printed no ExecCredential with a token or certificate");
    if (st != STATUS_OK)
        error_prefix(err, "credential plugin %s", json_text_or_empty(exec, "command"));
    json_decref(credential);
    buf_clear(&output);
    return st;
}
