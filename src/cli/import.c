#include <math.h>
#include <stdio.h>
#include <string.h>

#include "andreas/base/file.h"
#include "andreas/base/text.h"
#include "andreas/cli/commands.h"
#include "andreas/history/cluster.h"
#include "andreas/history/sacct.h"
#include "history_flags.h"
#include "progress.h"
#include "simulate.h"

static const char usage[] =
    "Usage: andreas import sacct FILE --nodes V100=3x8 [FLAGS]\n"
    "       andreas import kubernetes FILE [FLAGS]\n"
    "\n"
    "Turns a site's history into an instance, with which `andreas simulate` compares andreas with\n"
    "what really happened. FILE, or - for standard input, is the output of one of\n"
    "\n"
    "  " SACCT_COMMAND "\n"
    "  kubectl get nodes,jobs,pods -A -o json\n"
    "\n"
    "  -o, --output FILE    write the instance there, and not to standard output\n"
    "  --report OUT.html    replay it at once, print the comparison, and write it as a page\n"
    "  --date-order ORDER   dmy or mdy, for dates like 01/02/2026\n"
    "\n";

static const struct option own_flags[] = {
    {"output", required_argument, NULL, 'o'},
    {"report", required_argument, NULL, 'r'},
    {"date-order", required_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct import_arguments {
    struct history_flags flags;
    bool slurm;
    const char *path, *output, *report;
    enum date_order order;
};

static int show_usage(FILE *to)
{
    fputs(usage, to);
    fputs(history_flags_usage, to);
    return to == stdout ? 0 : EXIT_USAGE;
}

static int fail(int exit_status, const char *text)
{
    struct buf line = {0};
    buf_printable(&line, text);
    fprintf(stderr, "andreas import: %s\n", buf_string(&line));
    buf_clear(&line);
    return exit_status;
}

/* -1 to go on, or the exit status. */
static int parse_arguments(int argc, char **argv, struct import_arguments *args)
{
    for (int flag; (flag = getopt_long(argc, argv, "ho:", args->flags.options, NULL)) != -1;) {
        if (flag == 'o' || flag == 'r')
            *(flag == 'o' ? &args->output : &args->report) = optarg;
        else if (flag == 'd' && strcasecmp(optarg, "dmy") != 0 && strcasecmp(optarg, "mdy") != 0)
            return fail(EXIT_USAGE, "--date-order: must be dmy or mdy");
        else if (flag == 'd')
            args->order = strcasecmp(optarg, "dmy") == 0 ? DATE_ORDER_DMY : DATE_ORDER_MDY;
        else if (!history_flags_take(&args->flags, flag, optarg))
            return show_usage(flag == 'h' ? stdout : stderr);
    }
    if (optind != argc - 2)
        return show_usage(stderr);
    args->slurm = text_equal(argv[optind], "sacct");
    args->path = argv[optind + 1];
    if (!args->slurm && !text_equal(argv[optind], "kubernetes"))
        return fail(EXIT_USAGE, "the kind of history must be sacct or kubernetes");
    if (args->slurm && !args->flags.nodes.count)
        return fail(EXIT_USAGE, "sacct does not list the nodes; give them with --nodes, like "
                                "--nodes V100=3x8 for three nodes of eight GPUs");
    if (text_equal(args->output, "-") && args->report)
        return fail(EXIT_USAGE, "--report prints the comparison, so --output must be a file");
    if (args->report && text_equal(args->output, args->report))
        return fail(EXIT_USAGE, "--output and --report must be different files");
    if (file_is_same(args->path, args->output) || file_is_same(args->path, args->report))
        return fail(EXIT_USAGE, "the output would overwrite the history");
    struct error err;
    const char *name = text_equal(args->path, "-") ? argv[optind] : basename(args->path);
    return history_flags_settle(&args->flags, name, &err) ? fail(EXIT_USAGE, err.text) : -1;
}

static void show_progress(void *line, size_t records, double share)
{
    if (isnan(share))
        progress_line_show(line, "Reading: %zu records", records);
    else
        progress_line_show(line, "Reading: %zu records, %.0f%%", records, 100 * share);
}

static enum status read_history(const struct import_arguments *args, struct site_history *history,
                                struct error *err)
{
    struct progress_line line = progress_line_start();
    struct site_progress progress = {show_progress, &line};
    enum status status =
        args->slurm ? sacct_read(args->path, args->order, progress, history, err)
                    : cluster_history_read(args->path, args->flags.config, progress, history, err);
    progress_line_end(&line);
    return status;
}

static enum status no_jobs(const struct import_arguments *args, struct error *err)
{
    const char *hint = args->slurm
                           ? "AllocTRES lists GPUs only if Slurm's AccountingStorageTRES has "
                             "gres/gpu"
                           : "a cluster forgets jobs once they are deleted, so try `andreas "
                             "record`";
    if (isfinite(args->flags.since_s) || isfinite(args->flags.until_s))
        return error_set(err, STATUS_INVALID, "%s: no job of the period held GPUs", args->path);
    return error_set(err, STATUS_INVALID, "%s: no job held GPUs; %s", args->path, hint);
}

static enum status make_instance(const struct import_arguments *args, struct instance *out,
                                 struct error *err)
{
    struct site_history history;
    history_flags_begin(&args->flags, &history);
    enum status status = read_history(args, &history, err);
    if (status == STATUS_OK)
        status = history_flags_finish(&args->flags, &history, out, err);
    if (status == STATUS_OK) {
        struct buf summary = {0};
        history_summarize(&history, out, &summary);
        fputs(summary.data, stderr);
        buf_clear(&summary);
    }
    site_clear(&history);
    return status == STATUS_OK && !out->job_count ? no_jobs(args, err) : status;
}

static int run(const struct import_arguments *args)
{
    struct instance instance = {0};
    struct error err;
    enum status status = make_instance(args, &instance, &err);
    if (status == STATUS_OK && (args->output || !args->report))
        status = history_save(&instance, args->output ? args->output : "-", file_write, &err);
    if (status == STATUS_OK && args->report)
        status = simulate_with_report(&instance, args->report, &err);
    instance_clear(&instance);
    return status == STATUS_OK ? 0 : fail(1, err.text);
}

int command_import(int argc, char **argv)
{
    struct import_arguments args = {0};
    history_flags_init(&args.flags, argc, argv, own_flags);
    int exit_status = parse_arguments(argc, argv, &args);
    if (exit_status < 0)
        exit_status = run(&args);
    history_flags_clear(&args.flags);
    return exit_status;
}
