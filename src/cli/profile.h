/* The subcommands of `andreas profile`. They are called like commands. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

int profile_fit_main(int argc, char **argv);
int profile_predict_main(int argc, char **argv);
int profile_fabric_main(int argc, char **argv);

/* Prints the output or else the error, clears the output, and returns the exit status. */
int profile_finish(const char *subcommand, enum status status, struct buf *output,
                   struct error *err);

/* Prints the complaint and where to find help. Returns EXIT_USAGE. */
int profile_misuse(const char *subcommand, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same for the ':' or '?' that getopt_long() just returned. */
int profile_bad_flag(const char *subcommand, int code, char **argv);
