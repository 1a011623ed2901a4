#include <stdio.h>

#include "andreas/base/text.h"
#include "andreas/cli/commands.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    /* The service */
    {"serve", command_serve, "run the extender, the planner and the webhooks"},

    /* Offline tools */
    {"simulate", command_simulate, "replay a workload under a policy and print what it costs"},
    {"generate", command_generate, "write a synthetic workload for simulate"},

    /* Run-time models */
    {"profile", command_profile, "fit and query run-time profiles and network fabrics"},

    /* The chart's hooks */
    {"check", command_check, "wait until the service is ready (helm test)"},
    {"release", command_release, "resume everything that andreas holds (helm uninstall)"},

    {NULL, NULL, NULL},
};

static void usage(FILE *out)
{
    fputs("andreas schedules GPU jobs on Kubernetes at the least cost of electricity and "
          "lateness.\n\nUsage: andreas COMMAND [FLAGS]\n\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-12s%s\n", command->name, command->summary);
    fputs("\nandreas COMMAND --help describes a command; andreas --version prints the version.\n",
          out);
}

int main(int argc, char **argv)
{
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
