#include "andreas/base/signal_flag.h"

#include <math.h>
#include <time.h>

#include "andreas/base/clock.h"

void signal_flag_init(struct signal_flag *flag)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&flag->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&flag->lock, NULL);
    flag->raised = false;
}

void signal_flag_clear(struct signal_flag *flag)
{
    pthread_cond_destroy(&flag->changed);
    pthread_mutex_destroy(&flag->lock);
}

static void set(struct signal_flag *flag, bool raised)
{
    pthread_mutex_lock(&flag->lock);
    if (raised && !flag->raised)
        pthread_cond_broadcast(&flag->changed);
    flag->raised = raised;
    pthread_mutex_unlock(&flag->lock);
}

void signal_flag_raise(struct signal_flag *flag)
{
    set(flag, true);
}

void signal_flag_lower(struct signal_flag *flag)
{
    set(flag, false);
}

bool signal_flag_wait(struct signal_flag *flag, double timeout_s)
{
    double until_s = clock_steady_s() + fmin(timeout_s, 1e8);
    struct timespec until = {(time_t)until_s, (long)(fmod(until_s, 1) * 1e9)};
    pthread_mutex_lock(&flag->lock);
    for (bool waiting = timeout_s > 0; waiting && !flag->raised;)
        waiting = pthread_cond_timedwait(&flag->changed, &flag->lock, &until) == 0;
    bool raised = flag->raised;
    pthread_mutex_unlock(&flag->lock);
    return raised;
}
