/* The commands. Each takes its own name as argv[0] and returns the exit status: 0, 1 for a
 * failure, or EXIT_USAGE. */
#pragma once

enum {
    EXIT_USAGE = 2
};

int command_serve(int argc, char **argv);
int command_config(int argc, char **argv);

/* Any verb of the kubectl plugin. */
int command_plugin(int argc, char **argv);
/* kubectl's flags may come before a command of the plugin. This moves that command to argv[0]. */
void command_plugin_hoist(int argc, char **argv);
int command_completion(int argc, char **argv);
/* Takes the words after the program's name, and the names of the commands joined by '|'. */
int command_complete(int argc, char **argv, const char *commands);

int command_import(int argc, char **argv);
int command_record(int argc, char **argv);
int command_simulate(int argc, char **argv);
int command_generate(int argc, char **argv);

int command_profile(int argc, char **argv);

int command_check(int argc, char **argv);
int command_release(int argc, char **argv);
