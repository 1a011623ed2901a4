#include "progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "andreas/base/clock.h"

#define TERMINAL_EVERY_S 0.5
#define LOG_EVERY_S 5.0

struct progress_line progress_line_start(void)
{
    return (struct progress_line){clock_steady_s() + TERMINAL_EVERY_S, isatty(STDERR_FILENO),
                                  false};
}

void progress_line_show(struct progress_line *line, const char *format, ...)
{
    if (clock_steady_s() < line->due_s)
        return;
    char text[200];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, line->terminal ? "\r%s\033[K" : "%s\n", text);
    line->due_s = clock_steady_s() + (line->terminal ? TERMINAL_EVERY_S : LOG_EVERY_S);
    line->shown = true;
}

void progress_line_end(struct progress_line *line)
{
    if (line->shown && line->terminal)
        fputs("\r\033[K", stderr);
    line->shown = false;
}
