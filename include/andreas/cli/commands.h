/* The commands. Each takes its own name as argv[0] and returns the exit status: 0, 1 for a
 * failure, or EXIT_USAGE. */
#pragma once

enum {
    EXIT_USAGE = 2
};

int command_serve(int argc, char **argv);

int command_simulate(int argc, char **argv);
int command_generate(int argc, char **argv);

int command_profile(int argc, char **argv);

int command_check(int argc, char **argv);
int command_release(int argc, char **argv);
