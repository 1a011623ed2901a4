#include <stdio.h>

#include "andreas/base/buf.h"
#include "andreas/base/text.h"
#include "andreas/cli/commands.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    /* The kubectl plugin */
    {"queue", command_plugin, "list jobs with their planned start, finish and cost"},
    {"explain", command_plugin, "say why a job waits or runs where it does"},
    {"estimate", command_plugin, "predict a job's finish and cost before submitting it"},
    {"hold", command_plugin, "keep jobs from starting"},
    {"resume", command_plugin, "have held or suspended jobs planned again"},
    {"start", command_plugin, "have jobs wait no longer by choice"},
    {"deadline", command_plugin, "give jobs another deadline"},
    {"nodes", command_plugin, "list GPU nodes with their use, watts and health"},
    {"teams", command_plugin, "list each team's guarantee, share, use and waiting GPUs"},
    {"report", command_plugin, "sum energy, cost and lateness by namespace"},
    {"export", command_plugin, "print the cluster as an instance for simulate"},
    {"completion", command_completion, "print a completion script for bash or zsh"},

    /* The service */
    {"serve", command_serve, "run the extender, the planner and the webhooks"},
    {"config", command_config, "check a configuration file, as serve would read it"},

    /* Offline tools */
    {"import", command_import, "turn a Slurm or Kubernetes history into a workload for simulate"},
    {"record", command_record,
     "watch a cluster, read-only, and keep its history as such a workload"},
    {"simulate", command_simulate, "replay a workload under a policy and print what it costs"},
    {"generate", command_generate, "write a synthetic workload for simulate"},

    /* Run-time models */
    {"profile", command_profile, "fit and query run-time profiles and network fabrics"},

    /* The chart's hooks */
    {"check", command_check, "wait until the service is ready (helm test)"},
    {"release", command_release, "hand andreas's jobs to the default scheduler (helm uninstall)"},

    {NULL, NULL, NULL},
};

static void usage(FILE *out)
{
    fputs("andreas schedules GPU jobs on Kubernetes at the least cost of electricity, rent and "
          "lateness.\n\nUsage: andreas COMMAND [FLAGS]\n\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-12s%s\n", command->name, command->summary);
    fputs("\nandreas COMMAND --help describes a command; andreas --version prints the version.\n",
          out);
}

static int complete(int argc, char **argv)
{
    struct buf names = {0};
    for (const struct command *command = commands; command->name; command++)
        buf_printf(&names, "%s%s", names.len ? "|" : "", command->name);
    int status = command_complete(argc, argv, names.data);
    buf_clear(&names);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 0 && text_ends(argv[0], "kubectl_complete-andreas"))
        return complete(argc - 1, argv + 1);
    if (argc > 1 && text_equal(argv[1], "__complete"))
        return complete(argc - 2, argv + 2);
    command_plugin_hoist(argc - 1, argv + 1);
    if (argc < 2) {
        usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
        usage(stdout);
        return 0;
    }
    if (text_equal(name, "--version") || text_equal(name, "version")) {
        puts("andreas " ANDREAS_VERSION);
        return 0;
    }
    for (const struct command *command = commands; command->name; command++)
        if (text_equal(name, command->name))
            return command->run(argc - 1, argv + 1);
    fprintf(stderr, "andreas: unknown command \"%s\"; see andreas --help\n", name);
    return EXIT_USAGE;
}
