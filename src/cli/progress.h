/* A line on standard error that says how far a long task has come. */
#pragma once

#include <stdbool.h>

struct progress_line {
    double due_s;
    bool terminal;
    bool shown;
};

struct progress_line progress_line_start(void);
/* Shows nothing until it is due: often on a terminal, and as a new line every few seconds
 * elsewhere. */
void progress_line_show(struct progress_line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void progress_line_end(struct progress_line *line);
