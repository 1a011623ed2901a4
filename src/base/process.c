#include "andreas/base/process.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "andreas/base/file.h"
#include "andreas/base/metrics.h"

static double status_number(const struct buf *status, const char *label)
{
    const char *line = strstr(buf_string(status), label);
    return line ? strtod(line + strlen(label), NULL) : 0;
}

static double open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    double count = -3; /* ".", ".." and the folder's own */
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void process_write_metrics(double started_s, struct buf *out)
{
    struct buf status = {0};
    struct error ignored;
    file_read("/proc/self/status", 1 << 16, &status, &ignored);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    metrics_single(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                   status_number(&status, "\nVmRSS:") * 1024);
    metrics_single(out, "process_cpu_seconds_total", "counter", "User and system CPU time.",
                   seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    metrics_single(out, "process_open_fds", "gauge", "Open file descriptors.", open_descriptors());
    metrics_single(out, "process_threads", "gauge", "Threads.",
                   status_number(&status, "\nThreads:"));
    metrics_single(out, "process_start_time_seconds", "gauge", "Unix time of the start.",
                   started_s);
    buf_clear(&status);
}
