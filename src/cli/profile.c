#include "profile.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "andreas/base/file.h"
#include "andreas/base/text.h"
#include "andreas/cli/commands.h"

static const char usage[] =
    "Usage: andreas profile COMMAND ...\n"
    "\n"
    "  fit SAMPLES.csv                 print a WorkloadProfile for measured step times\n"
    "  predict PROFILE.yaml QUERY.csv  print QUERY with step times and their uncertainty\n"
    "  fabric OUTPUT.txt...            fit a fabric to the output of nccl-tests or OSU\n"
    "\n"
    "andreas profile COMMAND --help describes each.\n";

int profile_finish(const char *subcommand, enum status status, struct buf *output,
                   struct error *err)
{
    if (status == STATUS_OK)
        status = file_write("-", output, err);
    if (status != STATUS_OK)
        fprintf(stderr, "andreas profile %s: %s\n", subcommand, err->text);
    buf_clear(output);
    return status != STATUS_OK;
}

int profile_misuse(const char *subcommand, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "andreas profile %s: ", subcommand);
    vfprintf(stderr, format, args);
    fprintf(stderr, "; see andreas profile %s --help\n", subcommand);
    va_end(args);
    return EXIT_USAGE;
}

int profile_bad_flag(const char *subcommand, int code, char **argv)
{
    return profile_misuse(subcommand, code == ':' ? "%s needs a value" : "unknown flag %s",
                          argv[optind - 1]);
}

int command_profile(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;
    if (text_equal(name, "fit"))
        return profile_fit_main(argc - 1, argv + 1);
    if (text_equal(name, "predict"))
        return profile_predict_main(argc - 1, argv + 1);
    if (text_equal(name, "fabric"))
        return profile_fabric_main(argc - 1, argv + 1);
    bool asked = text_equal(name, "--help") || text_equal(name, "-h");
    if (name && !asked)
        fprintf(stderr, "andreas profile: unknown command \"%s\"\n", name);
    fputs(usage, asked ? stdout : stderr);
    return asked ? 0 : EXIT_USAGE;
}
