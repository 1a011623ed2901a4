#include "simulate.h"

#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

#include "andreas/base/file.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "andreas/cli/commands.h"
#include "andreas/sim/report.h"
#include "andreas/ui/report_html.h"
#include "progress.h"
#include "simulate_change.h"

static const char usage[] =
    "Usage: andreas simulate INSTANCE.json [FLAGS]\n"
    "\n"
    "Replays a workload under a policy and prints what it costs. \"-\" reads standard input.\n"
    "A history from `import` or `record` is compared with what really happened.\n"
    "\n"
    "  --policy NAME        horizon (default), rg, greedy, fifo, edf or priority\n"
    "  --compare            run all policies side by side\n"
    "  --seed N             for the policies that search at random (default 1)\n"
    "  --schedule OUT.csv   write the schedule of --policy\n"
    "  --report OUT.html    write a page with the results, their charts and their assumptions\n"
    "  --json               print JSON\n"
    "\n"
    "As on a live cluster (by default the instance's `settings`, or 0):\n"
    "  --start-delay TIME   from the decision to start a job until it runs, like 20s\n"
    "  --stop-delay TIME    from the decision to stop a job until its GPUs are free\n"
    "  --min-run-time TIME  for which a job that starts is left alone\n"
    "  --min-saving MONEY   below which a job does not wait beside free GPUs\n"
    "  --starvation TIME    after which GPUs are kept free for a job that waits for room\n"
    "\n"
    "What if:\n"
    "  --nodes TYPE=COUNT   the cluster had this many nodes of the type (repeatable)\n"
    "  --price MONEY        a kWh always cost this\n"
    "  --energy CONFIG.yaml prices and PUE were those of this configuration's `energy`\n"
    "  --start TIME         time 0 were this date, like 2026-01-05T00:00:00Z (for --energy)\n"
    "  --blind WHAT         the planner knew nothing of topology, variability or faults\n"
    "                       (repeatable)\n";

static const struct option flags[] = {
    {"policy", required_argument, NULL, 'p'},
    {"compare", no_argument, NULL, 'c'},
    {"seed", required_argument, NULL, 's'},
    {"schedule", required_argument, NULL, 'o'},
    {"report", required_argument, NULL, 'r'},
    {"json", no_argument, NULL, 'j'},
    {"start-delay", required_argument, NULL, 'a'},
    {"stop-delay", required_argument, NULL, 'z'},
    {"min-run-time", required_argument, NULL, 'm'},
    {"min-saving", required_argument, NULL, 'v'},
    {"starvation", required_argument, NULL, 'w'},
    {"nodes", required_argument, NULL, 'n'},
    {"price", required_argument, NULL, 'k'},
    {"energy", required_argument, NULL, 'e'},
    {"start", required_argument, NULL, 't'},
    {"blind", required_argument, NULL, 'b'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct arguments {
    struct sim_options options;
    struct instance_settings settings; /* NAN where no flag was given */
    const char *schedule, *report, *price, *energy;
    char *command;
    const char **node_changes;
    size_t node_change_count;
    double start_unix_s;
    bool compare, json;
};

struct progress_bar {
    const char *policy;
    size_t jobs;
    struct progress_line line;
};

static bool parse_seed(const char *text, uint64_t *seed)
{
    char *end;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

static bool parse_blindness(const char *text, unsigned *blind)
{
    unsigned flag = text_equal(text, "topology")      ? SIM_BLIND_TOPOLOGY
                    : text_equal(text, "variability") ? SIM_BLIND_VARIABILITY
                    : text_equal(text, "faults")      ? SIM_BLIND_FAULTS
                                                      : 0;
    *blind |= flag;
    return flag;
}

static const char *take_duration(const char *value, double *seconds)
{
    return timefmt_parse_duration(value, seconds) ? NULL : "a duration like 30s or 10m";
}

/* NULL, or what the value should have been. */
static const char *take_flag(struct arguments *args, int flag, const char *value)
{
    struct sim_options *options = &args->options;
    struct instance_settings *settings = &args->settings;
    switch (flag) {
    case 'p':
        return policy_parse(value, &options->policy)
                   ? NULL
                   : "one of horizon, rg, greedy, fifo, edf and priority";
    case 's':
        return parse_seed(value, &options->seed) ? NULL : "a whole number, 0 or more";
    case 'a':
        return take_duration(value, &settings->start_delay_s);
    case 'z':
        return take_duration(value, &settings->stop_delay_s);
    case 'm':
        return take_duration(value, &settings->min_run_s);
    case 'w':
        return take_duration(value, &settings->starvation_s);
    case 'v':
        return text_to_double(value, &settings->min_saving) && settings->min_saving >= 0
                   ? NULL
                   : "an amount of money like 0.01";
    case 't':
        return timefmt_parse_time(value, &args->start_unix_s) ? NULL
                                                              : "a time like 2026-01-05T00:00:00Z";
    case 'b':
        return parse_blindness(value, &options->blind) ? NULL
                                                       : "one of topology, variability and faults";
    case 'n':
        *MEM_PUSH(args->node_changes, args->node_change_count) = value;
        return NULL;
    case 'o':
        args->schedule = value;
        return NULL;
    case 'r':
        args->report = value;
        return NULL;
    case 'k':
        args->price = value;
        return NULL;
    case 'e':
        args->energy = value;
        return NULL;
    default:
        *(flag == 'c' ? &args->compare : &args->json) = true;
        return NULL;
    }
}

/* -1 to go on, or the exit status. */
static int parse_arguments(int argc, char **argv, struct arguments *args)
{
    for (int flag, index = 0; (flag = getopt_long(argc, argv, "h", flags, &index)) != -1;) {
        if (flag == 'h' || flag == '?') {
            fputs(usage, flag == 'h' ? stdout : stderr);
            return flag == 'h' ? 0 : EXIT_USAGE;
        }
        const char *wanted = take_flag(args, flag, optarg);
        if (wanted) {
            fprintf(stderr, "andreas simulate: --%s: \"%s\" is not %s\n", flags[index].name, optarg,
                    wanted);
            return EXIT_USAGE;
        }
    }
    if (args->price && args->energy)
        fputs("andreas simulate: give --price or --energy, not both\n", stderr);
    else if (optind != argc - 1)
        fputs(usage, stderr);
    else
        return -1;
    return EXIT_USAGE;
}

static double given_or(double given, double fallback)
{
    return isnan(given) ? fallback : given;
}

static void change_settings(struct instance_settings *settings,
                            const struct instance_settings *given)
{
    *settings = (struct instance_settings){
        given_or(given->start_delay_s, settings->start_delay_s),
        given_or(given->stop_delay_s, settings->stop_delay_s),
        given_or(given->min_run_s, settings->min_run_s),
        given_or(given->min_saving, settings->min_saving),
        given_or(given->starvation_s, settings->starvation_s),
    };
}

static enum status change(struct instance *instance, const struct arguments *args,
                          struct error *err)
{
    change_settings(&instance->settings, &args->settings);
    if (args->start_unix_s != 0)
        instance->start_unix_s = args->start_unix_s;
    if (args->price && simulate_change_price(instance, args->price, err) != STATUS_OK)
        return error_wrap(err, STATUS_INVALID, "--price");
    return args->energy ? simulate_change_energy(instance, args->energy, err) : STATUS_OK;
}

static enum status change_nodes(struct instance *instance, const struct arguments *args,
                                struct error *err)
{
    for (size_t i = 0; i < args->node_change_count; i++)
        if (simulate_change_nodes(instance, args->node_changes[i], err) != STATUS_OK)
            return error_wrap(err, STATUS_INVALID, "--nodes");
    if (args->node_change_count && instance_check_fit(instance, err) != STATUS_OK)
        return error_wrap(err, STATUS_INVALID, "--nodes");
    return STATUS_OK;
}

static void show_progress(void *context, size_t finished_jobs)
{
    struct progress_bar *progress = context;
    progress_line_show(&progress->line, "%s: %zu of %zu jobs finished", progress->policy,
                       finished_jobs, progress->jobs);
}

static enum status replay(const struct instance *instance, struct sim_options options,
                          enum policy policy, struct sim_result *out, struct error *err)
{
    struct progress_bar progress = {policy_name(policy), instance->job_count,
                                    progress_line_start()};
    options.policy = policy;
    options.progress = progress.line.terminal ? show_progress : NULL;
    options.context = &progress;
    /* Each plan frees what the next one needs, so the heap is not handed back in between. */
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    enum status status = sim_run(instance, &options, out, err);
    progress_line_end(&progress.line);
    return status;
}

/* Returns how many results it wrote. A policy that cannot finish the jobs has none. */
static size_t replay_others(const struct instance *instance, struct sim_options options,
                            struct sim_result *out)
{
    size_t count = 0;
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
        struct error err;
        if (policy == options.policy)
            continue;
        if (replay(instance, options, policy, &out[count], &err) == STATUS_OK)
            count++;
        else
            fprintf(stderr, "andreas simulate: left out of the comparison: %s\n", err.text);
    }
    return count;
}

static enum status save(const char *path, void (*write)(const struct report *, struct buf *),
                        const struct report *report, struct error *err)
{
    struct buf text = {0};
    write(report, &text);
    enum status status = file_write(path, &text, err);
    buf_clear(&text);
    return status;
}

static void write_schedule(const struct report *report, struct buf *out)
{
    sim_write_schedule(report->instance, &report->results[0], out);
}

static enum status write_outputs(const struct arguments *args, const struct report *report,
                                 struct error *err)
{
    enum status status = STATUS_OK;
    if (args->schedule)
        status = save(args->schedule, write_schedule, report, err);
    if (status == STATUS_OK && args->report)
        status = save(args->report, report_html, report, err);
    bool output_taken = text_equal(args->schedule, "-") || text_equal(args->report, "-");
    if (status != STATUS_OK || output_taken)
        return status;
    struct report printed = *report;
    printed.result_count = args->compare ? report->result_count : 1;
    return save("-", args->json ? report_json : report_text, &printed, err);
}

/* A history is judged against what really happened, and not against a bound or other policies. */
static enum status simulate(struct instance *instance, const struct arguments *args,
                            struct error *err)
{
    struct sim_result results[POLICY_COUNT] = {0}, recorded = {0};
    struct report report = {instance, NAN, results, 1, .command = args->command};
    if (instance->history) {
        sim_recorded(instance, &recorded);
        report.recorded = &recorded;
        report.resized = args->node_change_count;
    }
    enum status status = change_nodes(instance, args, err);
    if (status == STATUS_OK && !instance->history)
        report.lower_bound = instance_lower_bound(instance);
    if (status == STATUS_OK)
        status = replay(instance, args->options, args->options.policy, &results[0], err);
    if (status == STATUS_OK && (args->compare || (args->report && !instance->history)))
        report.result_count += replay_others(instance, args->options, &results[1]);
    if (status == STATUS_OK)
        status = write_outputs(args, &report, err);
    for (size_t i = 0; i < report.result_count; i++)
        sim_result_clear(&results[i]);
    sim_result_clear(&recorded);
    return status;
}

static int run(const char *path, const struct arguments *args)
{
    struct instance instance = {0};
    struct error err;
    enum status status = instance_read(path, &instance, &err);
    if (status == STATUS_OK)
        status = change(&instance, args, &err);
    if (status == STATUS_OK)
        status = simulate(&instance, args, &err);
    if (status != STATUS_OK)
        fprintf(stderr, "andreas simulate: %s\n", err.text);
    instance_clear(&instance);
    return status != STATUS_OK;
}

static struct arguments usual_arguments(void)
{
    return (struct arguments){.options.seed = 1, .settings = {NAN, NAN, NAN, NAN, NAN}};
}

enum status simulate_with_report(struct instance *instance, const char *path, struct error *err)
{
    struct arguments args = usual_arguments();
    args.report = path;
    return simulate(instance, &args, err);
}

char *simulate_command_line(int argc, char **argv)
{
    struct buf line = {0};
    buf_text(&line, "andreas");
    for (int i = 0; i < argc; i++) {
        char *quoted = g_shell_quote(argv[i]);
        bool plain = *argv[i] && !strpbrk(argv[i], " \t\n\"'`$&|;<>()*?[]{}#~!\\");
        buf_printf(&line, " %s", plain ? argv[i] : quoted);
        free(quoted);
    }
    return buf_take(&line);
}

int command_simulate(int argc, char **argv)
{
    struct arguments args = usual_arguments();
    args.command = simulate_command_line(argc, argv);
    int exit_status = parse_arguments(argc, argv, &args);
    if (exit_status < 0)
        exit_status = run(argv[optind], &args);
    free(args.node_changes);
    free(args.command);
    return exit_status;
}
