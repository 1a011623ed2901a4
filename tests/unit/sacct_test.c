#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "andreas/history/sacct.h"
#include "andreas/sim/instance.h"
#include "support/check.h"
#include "support/scratch.h"
#include "support/site_history.h"

#define HEAD "JobID|Submit|Start|End|AllocTRES"
#define AT(clock) "2026-03-02T" clock ":00"
#define TIMES AT("00:00") "|" AT("00:01") "|" AT("01:01")
#define ROW "7|" TIMES "|cpu=8,gres/gpu=2,node=1"
#define JOB "7 0>60+3600 1x2"

static struct buf jobs, notes;

/* Leaves the outcome in `jobs` and `notes`; or the error in both. */
static enum status read_in(const char *zone_name, const char *text)
{
    struct time_zone *zone = time_zone_new(zone_name);
    struct site_history history;
    struct error err;
    site_init(&history, zone);
    enum status status = sacct_read(scratch_file("h.txt", text), DATE_ORDER_UNKNOWN,
                                    (struct site_progress){0}, &history, &err);
    site_history_jobs(&history, &jobs);
    site_history_notes(&history, &notes);
    if (status != STATUS_OK) {
        buf_text(&jobs, err.text);
        buf_text(&notes, err.text);
    }
    site_clear(&history);
    time_zone_free(zone);
    return status;
}

struct sacct_case {
    const char *name, *text, *jobs, *note;
};

static void check_cases(const struct sacct_case *cases, size_t count)
{
    for (const struct sacct_case *each = cases; each < cases + count; each++) {
        read_in("UTC", each->text);
        if (strcmp(jobs.data, each->jobs) != 0 || (each->note && !strstr(notes.data, each->note)))
            fail_msg("%s: got \"%s\" and \"%s\"", each->name, jobs.data, notes.data);
    }
}

static void keeps_every_job_that_held_gpus(void **state)
{
    (void)state;
    static const struct sacct_case cases[] = {
        {"five columns", HEAD "\n" ROW "\n", JOB},
        {"any end state", HEAD "|State\n" ROW "|CANCELLED by 5\n8|" TIMES "|gres/gpu=1|NODE_FAIL\n",
         JOB "; 8 0>60+3600 1x1"},
        {"steps", HEAD "\n" ROW "\n7.batch|" TIMES "|gres/gpu=2\n7.0|" TIMES "|gres/gpu=2\n", JOB,
         "Steps, whose time is part of their job's: 2 (first: 7.batch)"},
        {"an array",
         HEAD "\n7_1|" TIMES "|gres/gpu=1\n7_2|" TIMES
              "|gres/gpu=1\n7_[3-9%2]|" AT("00:00") "|Unknown|Unknown|\n",
         "7_1 0>60+3600 1x1; 7_2 0>60+3600 1x1", "array tasks that never started: 1 (7_[3-9%2])"},
        {"parts", HEAD "\n7+0|" TIMES "|cpu=1\n7+1|" TIMES "|gres/gpu=4\n", "7+1 0>60+3600 1x4",
         "Jobs that held no GPU: 1 (7+0)"},
        {"pending and cancelled",
         HEAD "\n" ROW
              "\n8|" AT("00:00") "|Unknown|Unknown|\n9|" AT("00:00") "|None|" AT("00:05") "|\n",
         JOB, "cancelled before they started: 2 (first: 8)"},
        {"a requeue, listed first",
         HEAD "\n7|" AT("00:00") "|" AT("02:00") "|" AT("02:30") "|gres/gpu=2\n" ROW "\n",
         JOB "; 7#2 3660>7200+1800 1x2", "Runs after a requeue"},
        {"two exports that overlap", HEAD "\n" ROW "\n" HEAD "\n" ROW "\n", JOB, "repeat a run: 1"},
        {"an export of it running, then ended",
         HEAD "\n7|" AT("00:00") "|" AT("00:01") "|Unknown|gres/gpu=2\n" ROW "\n", JOB},
        {"still running", HEAD "\n" ROW "\n8|" AT("00:00") "|" AT("00:31") "|Unknown|gres/gpu=1\n",
         JOB "; 8 0>1860+1800 1x1", "still running"},
        {"a start in 1970", HEAD "\n7|" AT("00:00") "|1970-01-01T00:00:00|Unknown|gres/gpu=1\n", "",
         "over a year before"},
        {"one ID on two clusters", HEAD "|Cluster\n" ROW "|a\n" ROW "|b\n", "a/" JOB "; b/" JOB},
        {"suspended for a while", HEAD "|ElapsedRaw\n" ROW "|600\n", "7 0>60+600 1x2"},
        {"spelled durations", HEAD "|Elapsed|Timelimit\n" ROW "|10:00|1-00:00:00\n",
         "7 0>60+600 1x2 limit 86400"},
        {"a limit in minutes", HEAD "|TimelimitRaw\n" ROW "|120\n", JOB " limit 7200"},
        {"no limit", HEAD "|Timelimit\n" ROW "|Partition_Limit\n", JOB},
        {"held by a dependency", HEAD "|Eligible\n" ROW "|2026-03-02T00:00:45\n",
         "7 45>60+3600 1x2"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void counts_gpus_once(void **state)
{
    (void)state;
#define WITH(tres) HEAD "\n7|" TIMES "|" tres "\n"
    static const struct sacct_case cases[] = {
        {"typed and in all", WITH("gres/gpu:a100=2,gres/gpu=2"), JOB " a100"},
        {"only typed", WITH("gres/gpu:a100=2,gres/gpu:t4=1,node=2"), JOB " a100 1x1 t4"},
        {"memory and use", WITH("gres/gpumem=16G,gres/gpu=2,gres/gpuutil=90"), JOB},
        {"only memory", WITH("gres/gpumem=16G"), "", "held no GPU"},
        {"over nodes", WITH("gres/gpu=16,node=2"), "7 0>60+3600 2x8"},
        {"unevenly", WITH("gres/gpu=7,node=3"), "7 0>60+3600 1x3 2x2"},
        {"more nodes than GPUs", WITH("gres/gpu=2,node=4"), "7 0>60+3600 2x1"},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void reads_files_as_people_save_them(void **state)
{
    (void)state;
    static const struct sacct_case cases[] = {
        {"any order and case",
         "alloctres|END|start|submit|jobid\ngres/gpu=2|" AT("01:01") "|" AT("00:01") "|" AT(
             "00:00") "|7",
         JOB},
        {"sacct -p", HEAD "|\n" ROW "|\n", JOB},
        {"a prompt, a BOM and CRLF", "\ufeff$ sacct -P\r\n\r\n" HEAD "\r\n" ROW "\r\n$ \r\n", JOB},
        {"bars and a quote in a name",
         "JobID|JobName|Submit|Start|End|AllocTRES\n7|a|\"b||c|" TIMES "|gres/gpu=2\n", JOB},
        {"a name in Latin-1", HEAD "|JobName\n" ROW "|caf\xe9\n", JOB},
        {"a spreadsheet's",
         "JobID;Submit;Start;End;AllocTRES;ElapsedRaw\n"
         "7;13.03.2026 00:00;13.03.2026 00:01;13.03.2026 01:01;cpu=8,gres/gpu=2;3.600\n",
         "7 950400>950460+3600 1x2"},
        {"an exponent", HEAD "|ElapsedRaw\n" ROW "|3.600E+03\n", JOB},
        {"Unix times",
         "JobID,Submit,Start,End,AllocTRES\n7,1772409600,1772409660,1772413260,\"a=1,gres/gpu=2\"",
         JOB},
    };
    check_cases(cases, COUNT_OF(cases));
}

static void follows_the_clocks_of_the_zone(void **state)
{
    (void)state;
    read_in("Europe/Rome", HEAD "\n" ROW "\n");
    assert_string_equal(jobs.data, "7 -3600>-3540+3600 1x2");
    read_in("Europe/Rome",
            HEAD "\n7|2026-03-29T01:30:00|2026-03-29T01:30:00|2026-03-29T03:30:00|gres/gpu=1\n");
    assert_contains(jobs.data, "+3600 ");
    const char *back =
        HEAD "\n7|2026-10-25T02:50:00|2026-10-25T02:50:00|2026-10-25T02:10:00|gres/gpu=1\n";
    read_in("Europe/Rome", back);
    assert_contains(jobs.data, "+1200 ");
    read_in("UTC", back);
    assert_contains(notes.data, "give --time-zone");
}

static void names_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"", "the file is empty"},
        {HEAD "\n", "no row is a job's"},
        {ROW "\n", "sacct needs -P and its header"},
        {"JobID|Submit|Start|End\n7|" TIMES "\n", "no column \"AllocTRES\""},
        {"JobID  Submit  Start  End  AllocTRES\n-----  ------  -----  ---  ---------\n",
         "sacct needs -P"},
        {HEAD "\n7.0|" TIMES "|gres/gpu=2\n", "every JobID has a dot"},
        {HEAD "\n" ROW "\n1.23457E+07|" TIMES "|gres/gpu=2\n", ":3: column \"JobID\""},
        {HEAD "\n7|" TIMES "|gres/gpu=two\n", ":2: column \"AllocTRES\""},
        {HEAD "\n7|" AT("00:00") "|soon|Unknown|gres/gpu=1\n", "\"soon\" is not a time"},
        {HEAD "\n7|02/03/2026 00:00|02/03/2026 00:01|Unknown|gres/gpu=1\n", "--date-order"},
        {HEAD "\n" ROW "\n8|2026-03-02T00:0", ":3: the row ends before its"},
        {HEAD "\n" ROW "\n8|" TIMES, ":3: the row ends before its AllocTRES"},
        {HEAD "\n" ROW "|x|y\n", "7 values under 5 column names"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_in("UTC", cases[i].text), STATUS_INVALID);
        assert_contains(notes.data, cases[i].message);
    }
}

static void too_many_jobs_are_refused_with_a_period_that_fits(void **state)
{
    (void)state;
    struct time_zone *zone = time_zone_new("UTC");
    struct site_history history;
    struct error err;
    site_init(&history, zone);
    struct site_job job = {.name = "j", .pods = &(struct site_pods){0}, .pods_count = 1};
    for (int j = 0; j < INSTANCE_MAX_JOBS; j++) {
        job.submit_s = SITE_DAY_S + j * 8 * SECONDS_PER_DAY / INSTANCE_MAX_JOBS;
        assert_int_equal(site_add_job(&history, &job, &err), STATUS_OK);
    }
    assert_int_equal(site_add_job(&history, &job, &err), STATUS_INVALID);
    assert_contains(err.text, "more than 200000 jobs");
    assert_contains(err.text, "--since 2026-03-04 --until 2026-03-08");
    site_clear(&history);
    time_zone_free(zone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_job_that_held_gpus),
        cmocka_unit_test(counts_gpus_once),
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(follows_the_clocks_of_the_zone),
        cmocka_unit_test(names_the_cause),
        cmocka_unit_test(too_many_jobs_are_refused_with_a_period_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
