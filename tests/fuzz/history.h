/* What the targets that read a history share. Whatever `import` accepts, `simulate` must. */
#pragma once

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "andreas/history/replay.h"
#include "andreas/sim/sim.h"
#include "fuzz/fuzz.h"

/* The path of a file that holds the input until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

static inline const struct config *fuzz_config(void)
{
    static const char text[] = "energy: {timeZone: Europe/Rome}";
    static struct config *config;
    if (!config)
        REQUIRE(config_parse("fuzz", text, strlen(text), &config, &(struct error){0}) == STATUS_OK);
    return config;
}

static inline void check_reads_back(const struct instance *instance)
{
    struct buf text = {0};
    struct instance again;
    struct error err;
    instance_write(instance, &text);
    enum status status = instance_parse("instance", text.data, text.len, &again, &err);
    if (status != STATUS_OK)
        fprintf(stderr, "%s\n", err.text);
    REQUIRE(status == STATUS_OK && again.job_count == instance->job_count);
    instance_clear(&again);
    buf_clear(&text);
}

/* No job is lost or changed on its way from the history to what a report calls recorded. */
static inline void check_recorded(const struct site_history *history,
                                  const struct instance *instance)
{
    double gpu_seconds = 0;
    for (const struct site_job *job = history->jobs; job < history->jobs + history->job_count;
         job++)
        for (size_t p = 0; p < job->pods_count; p++)
            gpu_seconds += fmax(job->run_s, 1) * job->pods[p].count * job->pods[p].gpus;
    struct sim_result recorded;
    sim_recorded(instance, &recorded);
    REQUIRE(instance->job_count == history->job_count);
    REQUIRE(fabs(recorded.all.gpu_seconds - gpu_seconds) <= 1e-4 * gpu_seconds);
    REQUIRE(recorded.all.wait.mean_s >= 0 && isfinite(cost_total(&recorded.cost)));
    sim_result_clear(&recorded);
}

static inline void check_history(struct site_history *history)
{
    struct replay_rules rules = {.config = fuzz_config(),
                                 .deadline = {.kind = DEADLINE_RULE_LIMIT},
                                 .name = "fuzz",
                                 .command = "andreas import"};
    struct instance instance;
    if (!history->job_count ||
        history_to_instance(history, &rules, &instance, &(struct error){0}) != STATUS_OK)
        return;
    check_reads_back(&instance);
    check_recorded(history, &instance);
    instance_clear(&instance);
}
