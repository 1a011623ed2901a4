/* Hands every job that andreas has to the default scheduler, as far as Kubernetes allows, and lists
 * the rest. The chart runs it after an uninstall. Owners go first, so that a pod that is replaced
 * is made from a template that no longer names andreas. */
#include <getopt.h>
#include <stdio.h>

#include "andreas/base/mem.h"
#include "andreas/cache/watch.h"
#include "andreas/cli/commands.h"
#include "andreas/objects/kueue.h"
#include "hand_back.h"

enum {
    MAX_ATTEMPTS = 5
};

static const char usage[] =
    "Usage: andreas release [--kubeconfig FILE] [--context NAME] [--dry-run]\n"
    "\n"
    "Hands andreas's jobs in every namespace to the default scheduler. It resumes them with their\n"
    "own parallelism, lifts its scheduling gate, takes schedulerName out of the CronJobs and jobs\n"
    "in which that may be edited, and has their Pending pods made again. It then lists what is\n"
    "left, with what to do. What an owner suspended or marked andreas.io/hold is not started.\n"
    "\n"
    "Run it once andreas and its webhooks are gone; `helm uninstall` does so itself. It may be "
    "run\n"
    "again. With --dry-run, also beforehand.\n";

static void visit(void *context, const json_t *object)
{
    struct release *release = context;
    struct kube_ref ref = release_ref_of(release, object);
    struct error err;
    enum status status = release->source.hand_back(release, object, &err);
    for (int attempt = 1; attempt < MAX_ATTEMPTS; attempt++) {
        if (status != STATUS_CONFLICT && status != STATUS_UNAVAILABLE)
            break;
        json_t *fresh = NULL;
        status = kube_get(release->api, &ref, &fresh, &err);
        if (status == STATUS_OK)
            status = release->source.hand_back(release, fresh, &err);
        json_decref(fresh);
    }
    if (status != STATUS_OK && status != STATUS_NOT_FOUND) {
        fprintf(stderr, "andreas release: %s %s/%s: %s\n", release->source.noun, ref.namespace,
                ref.name, err.text);
        release->failed++;
    }
}

/* False if the cluster does not have the collection. */
static bool go_through(struct release *release, struct release_source source)
{
    release->source = source;
    struct kube_listing listing = {source.collection, source.field_selector, .each = visit,
                                   .context = release};
    struct error err;
    enum status status = STATUS_EXPIRED;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && status == STATUS_EXPIRED; attempt++)
        status = kube_list(release->api, &listing, NULL, &err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND) { /* a CRD may be absent */
        fprintf(stderr, "andreas release: %s\n", err.text);
        release->failed++;
    }
    return status != STATUS_NOT_FOUND;
}

static void release_all(struct release *release)
{
    static const struct release_source owners[] = {
        {"cronjob",
         {.prefix = "/apis/batch/v1", .resource = "cronjobs"},
         .hand_back = hand_back_cron_job},
        {"deployment",
         {.prefix = "/apis/apps/v1", .resource = "deployments"},
         .hand_back = hand_back_controller},
        {"replicaset",
         {.prefix = "/apis/apps/v1", .resource = "replicasets"},
         .hand_back = hand_back_controller},
        {"statefulset",
         {.prefix = "/apis/apps/v1", .resource = "statefulsets"},
         .hand_back = hand_back_controller},
        {"clusterqueue",
         {.prefix = KUEUE_PREFIX, .resource = "clusterqueues"},
         .hand_back = hand_back_queue},
    };
    release->has_kueue = go_through(
        release, (struct release_source){"admissioncheck", watch_ref(KIND_ADMISSION_CHECK, NULL),
                                         .hand_back = hand_back_check});
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        go_through(release, owners[i]);
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++)
        go_through(release, (struct release_source){
                                (*kind)->noun, watch_kind_ref(*kind, NULL), (*kind)->held_selector,
                                *kind, (*kind)->makes_pods ? hand_back_job : hand_back_pod});
    if (!release->changed && !release->failed)
        puts("nothing to release");
    leftovers_print(&release->leftovers);
}

static int run(const struct kube_client_options *options, bool dry_run)
{
    struct kube_client *client = NULL;
    struct config *config = NULL;
    struct error err;
    if (config_load(NULL, &config, NULL, &err) != STATUS_OK ||
        kube_client_new(options, &client, &err) != STATUS_OK) {
        fprintf(stderr, "andreas release: %s\n", err.text);
        config_drop(config);
        return 1;
    }
    struct release release = {.api = kube_client_api(client, KUBE_PRIORITY_NORMAL),
                              .dry_run = dry_run,
                              .decoder = {.config = config}};
    release_all(&release);
    map_clear(&release.moved, NULL);
    names_clear(&release.checks);
    leftovers_clear(&release.leftovers);
    config_drop(config);
    kube_client_free(client);
    return release.failed > 0;
}

int command_release(int argc, char **argv)
{
    static const struct option flags[] = {{"kubeconfig", required_argument, NULL, 'k'},
                                          {"context", required_argument, NULL, 'c'},
                                          {"dry-run", no_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct kube_client_options options = {0};
    bool dry_run = false;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag == 'k') {
            options.kubeconfig = optarg;
        } else if (flag == 'c') {
            options.context = optarg;
        } else if (flag == 'd') {
            dry_run = true;
        } else {
            fputs(usage, flag == 'h' ? stdout : stderr);
            return flag == 'h' ? 0 : EXIT_USAGE;
        }
    }
    if (optind < argc) {
        fprintf(stderr, "andreas release: takes no names, but got \"%s\"\n", argv[optind]);
        return EXIT_USAGE;
    }
    return run(&options, dry_run);
}
