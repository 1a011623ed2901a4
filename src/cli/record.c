/* Watches write to a journal, and the main thread turns that into an instance. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "andreas/base/clock.h"
#include "andreas/base/file.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cli/commands.h"
#include "andreas/history/journal.h"
#include "andreas/kube/informer.h"
#include "andreas/objects/resource_slice.h"
#include "history_flags.h"

/* Between two saves it rests this many times as long as the last one took. */
#define REST_FACTOR 20
#define PROBE_TIMEOUT_S 15

static const char usage[] =
    "Usage: andreas record -o FILE [FLAGS]\n"
    "\n"
    "Watches a cluster until it is interrupted, and keeps FILE up to date as an instance of the\n"
    "jobs that held GPUs, for `andreas simulate`. It installs nothing, and needs only to list and\n"
    "watch nodes, jobs and pods, and with DRA their slices, claims and claim templates. It keeps\n"
    "its notes in FILE.journal, and goes on from them when it is started again.\n"
    "\n"
    "  -o, --output FILE    the instance\n"
    "  --kubeconfig FILE    default: $KUBECONFIG, then ~/.kube/config\n"
    "  --context NAME       the kubeconfig context\n"
    "\n";

static const struct option own_flags[] = {
    {"output", required_argument, NULL, 'o'},
    {"kubeconfig", required_argument, NULL, 'k'},
    {"context", required_argument, NULL, 'c'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static const struct recorded_kind {
    const char *name;
    struct kube_ref collection;
    bool optional;
} kinds[] = {
    {"Node", {.prefix = "/api/v1", .resource = "nodes"}, false},
    {"Job", {.prefix = "/apis/batch/v1", .resource = "jobs"}, false},
    {"Pod", {.prefix = "/api/v1", .resource = "pods"}, false},
    {"ResourceSlice", {.prefix = DRA_PREFIX, .resource = "resourceslices"}, true},
    {"ResourceClaim", {.prefix = DRA_PREFIX, .resource = "resourceclaims"}, true},
    {"ResourceClaimTemplate", {.prefix = DRA_PREFIX, .resource = "resourceclaimtemplates"}, true},
};

struct recorder {
    struct history_flags flags;
    struct kube_client_options connection;
    const char *output;
    struct kube_client *client;
    pthread_mutex_t lock; /* of the journal */
    struct journal *journal;
    struct recorded_watch {
        struct recorder *recorder;
        const char *kind;
        struct informer *informer;
    } watches[COUNT_OF(kinds)];
};

/* The watches */

static struct journal *lock_journal(const struct recorded_watch *watch)
{
    pthread_mutex_lock(&watch->recorder->lock);
    return watch->recorder->journal;
}

static void on_list_begin(void *context)
{
    struct recorded_watch *watch = context;
    journal_list_begin(lock_journal(watch), watch->kind);
    pthread_mutex_unlock(&watch->recorder->lock);
}

static void on_upsert(void *context, const json_t *object)
{
    struct recorded_watch *watch = context;
    journal_upsert(lock_journal(watch), watch->kind, object);
    pthread_mutex_unlock(&watch->recorder->lock);
}

static void on_list_end(void *context)
{
    struct recorded_watch *watch = context;
    journal_list_end(lock_journal(watch), watch->kind);
    pthread_mutex_unlock(&watch->recorder->lock);
}

static void on_remove(void *context, const json_t *object)
{
    struct recorded_watch *watch = context;
    journal_remove(lock_journal(watch), watch->kind, object, clock_wall_s());
    pthread_mutex_unlock(&watch->recorder->lock);
}

static void start_watches(struct recorder *recorder)
{
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        struct recorded_watch *watch = &recorder->watches[k];
        *watch = (struct recorded_watch){recorder, kinds[k].name, NULL};
        watch->informer = informer_start(
            recorder->client, &(struct informer_options){.collection = kinds[k].collection,
                                                         .optional = kinds[k].optional,
                                                         .sink = {on_list_begin, on_upsert,
                                                                  on_list_end, on_remove, watch}});
    }
}

static double staleness_s(const struct recorder *recorder)
{
    double most_s = 0;
    for (size_t k = 0; k < COUNT_OF(kinds); k++)
        most_s = fmax(most_s, informer_staleness_s(recorder->watches[k].informer));
    return most_s;
}

/* A watch would try again for ever, so a wrong address or a missing permission is found out here.
 */
static enum status probe(struct kube_client *client, struct error *err)
{
    const struct kube_api *api = kube_client_api(client, KUBE_PRIORITY_EXEMPT);
    enum status status = STATUS_OK;
    for (size_t k = 0; k < COUNT_OF(kinds) && status == STATUS_OK; k++) {
        if (kinds[k].optional)
            continue;
        char *collection = kube_path(&kinds[k].collection);
        char *path = mem_printf("%s?limit=1", collection);
        status =
            api->call(api->context, &(struct kube_call){"GET", path, .timeout_s = PROBE_TIMEOUT_S},
                      NULL, err);
        free(path);
        free(collection);
    }
    return status;
}

/* The file */

/* `summary` is replaced. */
static enum status save(struct recorder *recorder, bool current, struct buf *summary,
                        struct error *err)
{
    struct site_history history;
    struct instance instance = {0};
    history_flags_begin(&recorder->flags, &history);
    pthread_mutex_lock(&recorder->lock);
    if (current)
        journal_tick(recorder->journal, clock_wall_s());
    enum status status = journal_flush(recorder->journal, err);
    if (status == STATUS_OK)
        status = cluster_history_settle(journal_history(recorder->journal), &history, err);
    pthread_mutex_unlock(&recorder->lock);
    if (status == STATUS_OK)
        status = history_flags_finish(&recorder->flags, &history, &instance, err);
    if (status == STATUS_OK) {
        status = history_save(&instance, recorder->output, file_replace, err);
        buf_clear(summary);
        history_summarize(&history, &instance, summary);
    }
    instance_clear(&instance);
    site_clear(&history);
    return status;
}

static bool has_news(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool news = journal_has_news(recorder->journal);
    pthread_mutex_unlock(&recorder->lock);
    return news;
}

static enum status check_size(struct recorder *recorder, struct error *err)
{
    pthread_mutex_lock(&recorder->lock);
    enum status status = cluster_history_check_size(journal_history(recorder->journal), err);
    pthread_mutex_unlock(&recorder->lock);
    return status;
}

/* Says what becomes of the file: at first, and whenever saving begins or ceases to fail. */
static void tell(const struct recorder *recorder, enum status status, const struct error *err,
                 const struct buf *summary)
{
    if (status == STATUS_OK)
        fprintf(stderr, "%sRecording to %s; interrupt to stop.\n", summary->data, recorder->output);
    else
        fprintf(stderr, "andreas record: %s is not up to date, but the recording goes on: %s\n",
                recorder->output, err->text);
}

static enum status follow(struct recorder *recorder, const sigset_t *endings, struct error *err)
{
    struct buf summary = {0};
    enum status told = STATUS_UNAVAILABLE;
    double rested_s = 0, tick_s = 0;
    start_watches(recorder);
    while (sigtimedwait(endings, NULL, &(struct timespec){0, 250000000}) < 0 &&
           check_size(recorder, err) == STATUS_OK) {
        double now_s = clock_steady_s(), stale_s = staleness_s(recorder);
        if (isinf(stale_s) || now_s < rested_s || (now_s < tick_s && !has_news(recorder)))
            continue;
        enum status status = save(recorder, stale_s == 0, &summary, err);
        if (status != told)
            tell(recorder, told = status, err, &summary);
        rested_s = now_s + fmax(1, REST_FACTOR * (clock_steady_s() - now_s));
        tick_s = now_s + CLUSTER_CLOCK_EVERY_S;
    }
    double stale_s = staleness_s(recorder);
    for (size_t k = 0; k < COUNT_OF(kinds); k++)
        informer_stop(recorder->watches[k].informer);
    enum status status = check_size(recorder, err);
    if (status == STATUS_OK && isinf(stale_s))
        status = error_set(err, STATUS_INVALID, "stopped before the cluster was listed");
    if (status == STATUS_OK)
        status = save(recorder, stale_s == 0, &summary, err);
    if (status == STATUS_OK)
        fputs(summary.data, stderr);
    buf_clear(&summary);
    return status;
}

static enum status open_journal(struct recorder *recorder, struct error *err)
{
    char *path = mem_printf("%s.journal", recorder->output);
    struct stat facts;
    enum status status = STATUS_INVALID;
    if (stat(recorder->output, &facts) == 0 &&
        (!S_ISREG(facts.st_mode) || (facts.st_size && access(path, F_OK) != 0)))
        error_format(err, "%s exists, and is no recording, as there is no %s; choose another name",
                     recorder->output, path);
    else
        status = journal_open(path, recorder->flags.config, &recorder->journal, err);
    free(path);
    return status;
}

static enum status record(struct recorder *recorder, struct error *err)
{
    if (kube_client_new(&recorder->connection, &recorder->client, err) != STATUS_OK)
        return STATUS_INVALID;
    enum status status = probe(recorder->client, err);
    if (status == STATUS_OK)
        status = open_journal(recorder, err);
    if (status == STATUS_OK) {
        sigset_t endings;
        sigemptyset(&endings);
        sigaddset(&endings, SIGINT);
        sigaddset(&endings, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &endings, NULL);
        status = follow(recorder, &endings, err);
        journal_close(recorder->journal);
    }
    kube_client_free(recorder->client);
    return status;
}

/* -1 to go on, or the exit status. */
static int parse_arguments(int argc, char **argv, struct recorder *recorder)
{
    int flag;
    while ((flag = getopt_long(argc, argv, "ho:", recorder->flags.options, NULL)) != -1) {
        if (flag == 'o')
            recorder->output = optarg;
        else if (flag == 'k')
            recorder->connection.kubeconfig = optarg;
        else if (flag == 'c')
            recorder->connection.context = optarg;
        else if (!history_flags_take(&recorder->flags, flag, optarg))
            break;
    }
    if (flag != -1 || optind < argc || !recorder->output || text_equal(recorder->output, "-")) {
        fputs(usage, flag == 'h' ? stdout : stderr);
        fputs(history_flags_usage, flag == 'h' ? stdout : stderr);
        return flag == 'h' ? 0 : EXIT_USAGE;
    }
    struct error err;
    if (history_flags_settle(&recorder->flags, basename(recorder->output), &err) == STATUS_OK)
        return -1;
    fprintf(stderr, "andreas record: %s\n", err.text);
    return EXIT_USAGE;
}

int command_record(int argc, char **argv)
{
    struct recorder recorder = {.lock = PTHREAD_MUTEX_INITIALIZER};
    history_flags_init(&recorder.flags, argc, argv, own_flags);
    int exit_status = parse_arguments(argc, argv, &recorder);
    log_set_level(LOG_LEVEL_WARN);
    struct error err;
    if (exit_status < 0 && (exit_status = record(&recorder, &err) != STATUS_OK))
        fprintf(stderr, "andreas record: %s\n", err.text);
    history_flags_clear(&recorder.flags);
    return exit_status;
}
