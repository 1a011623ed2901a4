#include "andreas/history/sacct.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/csv_scan.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "sacct_values.h"

/* More than any two clocks do; such a start is a time of 0 that was printed as 1970. */
#define CLOCKS_DIFFER_S (365 * SECONDS_PER_DAY)

enum sacct_column {
    SACCT_ID,
    SACCT_SUBMIT,
    SACCT_START,
    SACCT_END,
    SACCT_TRES,
    SACCT_REQUIRED, /* those above */
    SACCT_ELIGIBLE = SACCT_REQUIRED,
    SACCT_ELAPSED,
    SACCT_ELAPSED_RAW,
    SACCT_LIMIT,
    SACCT_LIMIT_RAW,
    SACCT_NODES,
    SACCT_USER,
    SACCT_ACCOUNT,
    SACCT_CLUSTER,
    SACCT_COLUMNS,
};

static const char *const column_names[SACCT_COLUMNS] = {
    "JobID|JobIDRaw",    "Submit",   "Start",      "End",       "AllocTRES",
    "Eligible",          "Elapsed",  "ElapsedRaw", "Timelimit", "TimelimitRaw",
    "NNodes|AllocNodes", "User|UID", "Account",    "Cluster"};

/* Users write these, so they may hold the separator. */
static const char *const free_texts[] = {"JobName", "Constraints",  "Comment",       "SubmitLine",
                                         "WorkDir", "AdminComment", "SystemComment", "Extra"};

/* The jobs that share an ID, by their index in the history. */
struct sacct_attempts {
    size_t *jobs;
    size_t count;
};

struct sacct_reader {
    struct site_history *history;
    struct site_progress progress;
    struct sacct_clock clock;
    const struct table *table; /* NULL before the first row */
    int columns[SACCT_COLUMNS];
    struct map attempts; /* by ID */
    double latest_s;     /* of all times seen */
    size_t job_rows, step_rows;

    const struct table_row *row;
    struct table_row mended; /* a row with its separators put back into a free text */
    struct error *err;
};

static const char *cell(const struct sacct_reader *reader, enum sacct_column column)
{
    return table_cell(reader->row, reader->columns[column]);
}

static enum status refuse(const struct sacct_reader *reader, enum sacct_column column,
                          const char *what)
{
    return table_fail(reader->table, reader->row, reader->columns[column], reader->err,
                      "\"%.60s\" is %s", cell(reader, column), what);
}

static enum status leave_out(const struct sacct_reader *reader, const char *why)
{
    site_count(&reader->history->left_out, why, cell(reader, SACCT_ID));
    return STATUS_OK;
}

/* A row's shape */

static bool looks_like_time(const char *text)
{
    return sacct_is_blank(text) || sacct_is_time(text);
}

static bool looks_right(const struct sacct_reader *reader)
{
    struct tres tres;
    return isdigit((unsigned char)*cell(reader, SACCT_ID)) &&
           looks_like_time(cell(reader, SACCT_SUBMIT)) &&
           looks_like_time(cell(reader, SACCT_START)) && looks_like_time(cell(reader, SACCT_END)) &&
           sacct_parse_tres(cell(reader, SACCT_TRES), &tres);
}

/* Nothing is quoted, so a bar in a job's name makes its row too wide. */
static enum status narrow_row(struct sacct_reader *reader)
{
    const struct table_row *row = reader->row, *header = &reader->table->header;
    size_t surplus = row->count - header->count, blanks = 0;
    reader->row = &reader->mended;
    reader->mended.line = row->line;
    for (size_t i = 0; i < COUNT_OF(free_texts); i++) {
        int text = table_column(header, free_texts[i]);
        for (size_t c = 0; text >= 0 && c < header->count; c++)
            reader->mended.cells[c] = row->cells[c > (size_t)text ? c + surplus : c];
        if (text >= 0 && looks_right(reader))
            return STATUS_OK;
    }
    reader->row = row;
    while (blanks < surplus && !*row->cells[row->count - 1 - blanks])
        blanks++;
    if (blanks == surplus)
        return STATUS_OK;
    return table_fail(reader->table, row, -1, reader->err,
                      "%zu values under %zu column names; a value holds the separator. Use sacct "
                      "-P without --delimiter, and leave out JobName and other free text",
                      row->count, header->count);
}

static enum status check_reaches(const struct sacct_reader *reader, enum sacct_column column)
{
    if (reader->columns[column] < (int)reader->row->count)
        return STATUS_OK;
    return table_fail(reader->table, reader->row, -1, reader->err,
                      "the row ends before its %s; is the file whole?", column_names[column]);
}

/* A row's values */

/* NAN if the cell is blank. */
static enum status read_time(struct sacct_reader *reader, enum sacct_column column,
                             double earliest_s, double *out)
{
    *out = NAN;
    if (sacct_is_blank(cell(reader, column)))
        return STATUS_OK;
    const char *fault = sacct_parse_time(&reader->clock, cell(reader, column), earliest_s, out);
    return fault ? refuse(reader, column, fault) : STATUS_OK;
}

/* From the column that counts in units of unit_s, or else from its spelled twin; NAN if neither
 * has a value. */
static enum status read_duration(struct sacct_reader *reader, enum sacct_column raw, double unit_s,
                                 enum sacct_column spelled, double *out)
{
    *out = NAN;
    if (!sacct_is_blank(cell(reader, raw))) {
        if (!table_count(cell(reader, raw), out) || *out * unit_s > SACCT_LONGEST_S)
            return refuse(reader, raw, "not a whole number, of at most 100 years");
        *out *= unit_s;
    } else if (!sacct_is_blank(cell(reader, spelled)) &&
               !sacct_parse_duration(cell(reader, spelled), out)) {
        return refuse(reader, spelled, "not a duration like 1-12:00:00 or 00:30:00");
    }
    return STATUS_OK;
}

struct sacct_times {
    double submit_s, eligible_s, start_s, end_s, elapsed_s, limit_s;
};

static enum status read_times(struct sacct_reader *reader, struct sacct_times *out)
{
    if (read_time(reader, SACCT_SUBMIT, 0, &out->submit_s) ||
        read_time(reader, SACCT_ELIGIBLE, out->submit_s, &out->eligible_s) ||
        read_time(reader, SACCT_START, out->submit_s, &out->start_s) ||
        read_time(reader, SACCT_END, out->start_s, &out->end_s) ||
        read_duration(reader, SACCT_ELAPSED_RAW, 1, SACCT_ELAPSED, &out->elapsed_s) ||
        read_duration(reader, SACCT_LIMIT_RAW, 60, SACCT_LIMIT, &out->limit_s))
        return STATUS_INVALID;
    if (isnan(out->submit_s))
        return refuse(reader, SACCT_SUBMIT, "no time, but the job has started");
    reader->latest_s = fmax(reader->latest_s, fmax(out->start_s, out->end_s));
    return STATUS_OK;
}

/* Spreads each type's GPUs evenly over its share of the nodes. */
static size_t spread_gpus(struct sacct_reader *reader, const struct tres *tres,
                          struct site_pods *pods)
{
    double nodes;
    if (!table_count(cell(reader, SACCT_NODES), &nodes))
        nodes = tres->nodes;
    size_t count = 0;
    for (const struct tres_gpus *gpus = tres->gpus; gpus < tres->gpus + tres->type_count; gpus++) {
        const char *type = site_text(reader->history, gpus->type);
        int own = (int)fmin(fmax(round(nodes * gpus->count / tres->total_gpus), 1), gpus->count);
        int each = gpus->count / own, larger = gpus->count % own;
        if (larger)
            pods[count++] = (struct site_pods){type, larger, each + 1, -1};
        pods[count++] = (struct site_pods){type, own - larger, each, -1};
    }
    return count;
}

/* Attempts */

static double end_of(const struct site_job *job)
{
    return isnan(job->run_s) ? INFINITY : job->start_s + job->run_s;
}

/* The earlier row of the same run, as when two exports overlap; or NULL. */
static struct site_job *same_run(const struct sacct_reader *reader,
                                 const struct sacct_attempts *attempts, const struct site_job *job)
{
    enum {
        LATEST = 100 /* a job may be requeued without end */
    };
    for (size_t i = attempts->count; i-- > attempts->count - MIN(attempts->count, LATEST);) {
        struct site_job *other = &reader->history->jobs[attempts->jobs[i]];
        if (other->start_s == job->start_s ||
            (job->start_s > other->start_s && end_of(job) <= end_of(other) &&
             !isnan(other->run_s) && job->start_s < end_of(other)))
            return other;
    }
    return NULL;
}

static enum status add_attempt(struct sacct_reader *reader, struct site_job *job)
{
    struct site_history *history = reader->history;
    struct sacct_attempts *attempts = map_get(&reader->attempts, job->name);
    if (!attempts)
        map_put(&reader->attempts, job->name, attempts = MEM_NEW(struct sacct_attempts, 1));
    struct site_job *earlier = same_run(reader, attempts, job);
    if (earlier) {
        earlier->run_s = fmax(earlier->run_s, job->run_s);
        return leave_out(reader, "Rows that repeat a run");
    }
    if (site_add_job(history, job, reader->err) != STATUS_OK)
        return error_wrap(reader->err, STATUS_INVALID, "%s:%d", reader->table->name,
                          reader->row->line);
    *MEM_PUSH(attempts->jobs, attempts->count) = history->job_count - 1;
    return STATUS_OK;
}

static int compare_starts(const void *left, const void *right, void *jobs)
{
    double a = ((struct site_job *)jobs)[*(const size_t *)left].start_s;
    double b = ((struct site_job *)jobs)[*(const size_t *)right].start_s;
    return (a > b) - (a < b);
}

/* Numbers the later ones, none of which could start before the one before it had ended. */
static void settle_attempts(struct sacct_reader *reader, struct sacct_attempts *attempts)
{
    struct site_history *history = reader->history;
    if (attempts->count > 1)
        qsort_r(attempts->jobs, attempts->count, sizeof *attempts->jobs, compare_starts,
                history->jobs);
    for (size_t i = 0; i < attempts->count; i++) {
        struct site_job *job = &history->jobs[attempts->jobs[i]];
        if (isnan(job->run_s))
            job->run_s = (i + 1 < attempts->count ? history->jobs[attempts->jobs[i + 1]].start_s
                                                  : reader->latest_s) -
                         job->start_s;
        if (!i)
            continue;
        job->submit_s =
            fmin(fmax(job->submit_s, end_of(&history->jobs[attempts->jobs[i - 1]])), job->start_s);
        char *name = mem_printf("%s#%zu", job->name, i + 1);
        free(job->name);
        job->name = name;
        site_count(&history->remarks, "Runs after a requeue, each replayed as a job of its own",
                   name);
    }
}

static void free_attempts(void *attempts)
{
    free(((struct sacct_attempts *)attempts)->jobs);
    free(attempts);
}

/* Rows */

static enum status read_job(struct sacct_reader *reader, const struct tres *tres)
{
    struct sacct_times times;
    if (read_times(reader, &times) != STATUS_OK)
        return STATUS_INVALID;
    const char *cluster = cell(reader, SACCT_CLUSTER);
    char name[200];
    snprintf(name, sizeof name, "%.80s%s%.80s", cluster, *cluster ? "/" : "",
             cell(reader, SACCT_ID));
    TEXT_MEND(name);
    struct site_pods pods[2 * COUNT_OF(tres->gpus)];
    struct site_job job = {
        .name = name,
        .submit_s = fmin(fmax(times.submit_s, times.eligible_s), times.start_s),
        .start_s = times.start_s,
        .run_s = isnan(times.elapsed_s) ? times.end_s - times.start_s : times.elapsed_s,
        .limit_s = fmax(times.limit_s, 0),
        .pods = pods,
    };
    if (times.start_s < times.submit_s - CLOCKS_DIFFER_S)
        return leave_out(reader, "Jobs that start over a year before they were submitted");
    if (!site_is_in_period(reader->history, &job))
        return STATUS_OK;
    if (job.run_s < 0)
        return leave_out(reader, "Jobs that end before they start; if the clocks went back then, "
                                 "give --time-zone");
    job.user = site_text(reader->history, cell(reader, SACCT_USER));
    job.account = site_text(reader->history, cell(reader, SACCT_ACCOUNT));
    job.pods_count = spread_gpus(reader, tres, pods);
    if (isnan(times.end_s))
        site_count(&reader->history->remarks, SITE_STILL_RUNNING, name);
    return add_attempt(reader, &job);
}

static bool is_job_id(const char *text)
{
    return isdigit((unsigned char)*text) && !text[strspn(text, "0123456789_+")];
}

/* 1.2E+07 is a job's ID that a spreadsheet has spoilt. */
static bool is_step_id(const char *text)
{
    return isdigit((unsigned char)*text) && strchr(text, '.') && !strcasestr(text, "e+");
}

/* A header again, a rule, a total or a note. */
static enum status read_other_row(struct sacct_reader *reader)
{
    const char *submit = cell(reader, SACCT_SUBMIT);
    if (!sacct_is_blank(submit) && looks_like_time(submit))
        return refuse(reader, SACCT_ID, "not a job's ID like 1234, 1234_7 or 1234+0");
    return leave_out(reader, "Lines that are no job's record");
}

static void find_columns(struct sacct_reader *reader, const struct table *table)
{
    reader->table = table;
    for (size_t c = 0; c < SACCT_COLUMNS; c++)
        reader->columns[c] = table_column(&table->header, column_names[c]);
    reader->mended =
        (struct table_row){MEM_NEW(char *, table->header.count), table->header.count, 0};
}

static enum status read_row(void *context, const struct table *table, const struct table_row *row,
                            struct error *err)
{
    struct sacct_reader *reader = context;
    if (!reader->table)
        find_columns(reader, table);
    reader->row = row;
    reader->err = err;
    if (row->count > table->header.count && narrow_row(reader) != STATUS_OK)
        return STATUS_INVALID;
    const char *id = cell(reader, SACCT_ID);
    if (is_step_id(id)) {
        reader->step_rows++;
        return leave_out(reader, "Steps, whose time is part of their job's");
    }
    bool is_range = isdigit((unsigned char)*id) && strchr(id, '[');
    if (!is_range && !is_job_id(id))
        return read_other_row(reader);
    reader->job_rows++;
    if (is_range)
        return leave_out(reader, "Ranges of array tasks that never started");
    if (check_reaches(reader, SACCT_START) != STATUS_OK)
        return STATUS_INVALID;
    if (sacct_is_blank(cell(reader, SACCT_START)))
        return leave_out(reader, "Jobs that were pending, or were cancelled before they started");
    if (check_reaches(reader, SACCT_END) || check_reaches(reader, SACCT_TRES))
        return STATUS_INVALID;
    struct tres tres = {0};
    if (!sacct_is_blank(cell(reader, SACCT_TRES)) &&
        !sacct_parse_tres(cell(reader, SACCT_TRES), &tres))
        return refuse(reader, SACCT_TRES, "not a list like cpu=8,gres/gpu=2,node=1");
    return tres.total_gpus ? read_job(reader, &tres) : leave_out(reader, "Jobs that held no GPU");
}

static void report_progress(void *context, size_t lines, double share)
{
    const struct sacct_reader *reader = context;
    reader->progress.report(reader->progress.context, lines, share);
}

enum status sacct_read(const char *path, enum date_order order, struct site_progress progress,
                       struct site_history *history, struct error *err)
{
    const char *required[SACCT_REQUIRED + 1] = {0};
    memcpy((void *)required, (const void *)column_names, SACCT_REQUIRED * sizeof *required);
    struct sacct_reader reader = {
        .history = history, .progress = progress, .clock = {history->zone, order}};
    struct table_scan scan = {
        {.columns = required}, read_row, progress.report ? report_progress : NULL, &reader};
    enum status status = table_scan(path, &scan, err);
    if (status == STATUS_NOT_FOUND) {
        struct error cause = *err;
        status = error_set(err, STATUS_INVALID, "%s. sacct needs -P and its header, as in: %s",
                           cause.text, SACCT_COMMAND);
    }
    if (status == STATUS_OK && !reader.job_rows)
        status = error_set(err, STATUS_INVALID, "%s: %s", path,
                           reader.step_rows
                               ? "every JobID has a dot, which marks a step; save the IDs as text"
                               : "no row is a job's; sacct needs -a for all users, and -S for "
                                 "more than today");
    MAP_FOREACH (entry, &reader.attempts)
        settle_attempts(&reader, map_value(entry));
    map_clear(&reader.attempts, free_attempts);
    free((void *)reader.mended.cells);
    return status;
}
