#include "support/site_history.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct site_job *)left)->name, ((const struct site_job *)right)->name);
}

void site_history_jobs(const struct site_history *history, struct buf *out)
{
    buf_clear(out);
    buf_text(out, "");
    if (!history->job_count)
        return;
    struct site_job *jobs = mem_copy(history->jobs, history->job_count, sizeof *jobs);
    qsort(jobs, history->job_count, sizeof *jobs, compare_names);
    for (const struct site_job *job = jobs; job < jobs + history->job_count; job++) {
        buf_printf(out, "%s%s %.0f>%.0f+%.0f", out->len ? "; " : "", job->name,
                   job->submit_s - SITE_DAY_S, job->start_s - SITE_DAY_S, job->run_s);
        for (const struct site_pods *pods = job->pods; pods < job->pods + job->pods_count; pods++)
            buf_printf(out, " %dx%d%s%s", pods->count, pods->gpus, pods->type ? " " : "",
                       pods->type ? pods->type : "");
        if (job->limit_s > 0)
            buf_printf(out, " limit %.0f", job->limit_s);
        if (job->deadline_s > 0)
            buf_printf(out, " due %.0f", job->deadline_s - SITE_DAY_S);
    }
    free(jobs);
}

void site_history_notes(const struct site_history *history, struct buf *out)
{
    struct names lines = {0};
    site_list(&history->remarks, &lines);
    site_list(&history->left_out, &lines);
    buf_clear(out);
    buf_text(out, "");
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "%s\n", lines.items[i]);
    names_clear(&lines);
}
