/* Ranges of run times and of counts: what is read can be written, and reads back the same. */
#include <math.h>

#include "andreas/base/buf.h"
#include "andreas/model/job_annotations.h"
#include "fuzz/fuzz.h"

#define LONGEST_S (100 * 365 * 86400.0)
#define SIGMAS_FOR_95_IN_100 1.6448536

/* Starts `out` afresh. */
static bool read_annotation(const char *key, const char *value, struct job_annotations *out)
{
    job_annotations_init(out);
    return job_annotations_set(out, key, value, &(struct error){0}) == STATUS_OK;
}

static void check_range(double median_s, double sigma)
{
    REQUIRE(sigma >= 0);
    double spread = exp(SIGMAS_FOR_95_IN_100 * sigma);
    double low_s = median_s / spread, high_s = median_s * spread;
    REQUIRE(low_s > 0.000999 && high_s < 1.000001 * LONGEST_S);
    if (low_s < 1 || high_s >= LONGEST_S)
        return;
    struct job_annotations again;
    char *text = mem_printf("%.3fs-%.3fs", low_s, high_s);
    REQUIRE(read_annotation("runtime", text, &again));
    REQUIRE(fabs(again.run_s / median_s - 1) < 0.001 && fabs(again.run_sigma - sigma) < 0.001);
    job_annotations_clear(&again);
    free(text);
}

static void check_run_times(const char *text)
{
    struct job_annotations read;
    if (read_annotation("runtime", text, &read) && read.run_s)
        check_range(read.run_s, read.run_sigma);
    for (size_t i = 0; i < read.run_count; i++)
        check_range(read.runs[i].run_s, read.runs[i].sigma);
    job_annotations_clear(&read);
}

static void check_counts(const char *text)
{
    struct job_annotations read, again;
    if (read_annotation("nodes", text, &read)) {
        struct buf list = {0};
        for (size_t i = 0; i < read.nodes.count; i++)
            buf_printf(&list, "%s%d", i ? "," : "", read.nodes.values[i]);
        REQUIRE(read.nodes.count && read_annotation("nodes", list.data, &again));
        REQUIRE(again.nodes.count == read.nodes.count &&
                memcmp(again.nodes.values, read.nodes.values, read.nodes.count * sizeof(int)) == 0);
        job_annotations_clear(&again);
        buf_clear(&list);
    }
    job_annotations_clear(&read);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    check_run_times(text);
    check_counts(text);
    free(text);
    return 0;
}
