/* What `simulate` lends to the commands that make instances. */
#pragma once

#include "andreas/sim/instance.h"

/* As `andreas simulate --report PATH` would. */
enum status simulate_with_report(struct instance *instance, const char *path, struct error *err);

/* "andreas" and these words, quoted for a shell where they need it. For free(). */
char *simulate_command_line(int argc, char **argv);
