/* A flag that threads can sleep on: for "stop" and for "there is work". */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct signal_flag {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool raised;
};

void signal_flag_init(struct signal_flag *flag);
void signal_flag_clear(struct signal_flag *flag);
void signal_flag_raise(struct signal_flag *flag);
void signal_flag_lower(struct signal_flag *flag);

/* True as soon as the flag is up, false after the time-out. A time-out of 0 only looks. */
bool signal_flag_wait(struct signal_flag *flag, double timeout_s);
