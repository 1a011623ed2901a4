/* One JSON object a line on standard error. */
#pragma once

#include <stdbool.h>

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_OFF,
};

bool log_level_parse(const char *name, enum log_level *out);
void log_set_level(enum log_level level);

/* A constant message, then pairs of key and text: log_info("bound", "pod", name). */
void log_write(enum log_level level, const char *message, ...) __attribute__((sentinel));

#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__, (char *)0)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__, (char *)0)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__, (char *)0)
