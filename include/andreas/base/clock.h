/* The only place that reads a clock. Times everywhere are seconds, as doubles. */
#pragma once

/* Unix time. It may jump. */
double clock_wall_s(void);
/* For time-outs and durations. */
double clock_steady_s(void);
/* CPU time of the calling thread. */
double clock_thread_s(void);
void clock_sleep(double seconds);
