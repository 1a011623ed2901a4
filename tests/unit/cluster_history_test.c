/* Histories from Kubernetes objects, in a file or through a recording's journal. */
#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/history/journal.h"
#include "support/check.h"
#include "support/scratch.h"
#include "support/site_history.h"

/* JSON with single quotes. Times are hours and minutes of SITE_DAY_S. */
#define AT(clock) "'2026-03-02T" clock ":00Z'"
#define GPUS(count) "'containers':[{'resources':{'limits':{'nvidia.com/gpu':'" #count "'}}}]"
#define META(name, created, more)                                                                  \
    "'metadata':{'name':'" name "','namespace':'a','uid':'" name                                   \
    "','creationTimestamp':" AT(created) more "}"
#define OWNER(version, kind)                                                                       \
    ",'ownerReferences':[{'apiVersion':'" version "','kind':'" kind                                \
    "','name':'j','uid':'j','controller':true}]"
#define OF_JOB OWNER("batch/v1", "Job")
#define NODE(name, created)                                                                        \
    "{'kind':'Node'," META(                                                                        \
        name, created,                                                                             \
        ",'labels':{'nvidia.com/gpu.product':'Tesla-T4'}") ",'status':{'capacity':{'nvidia.com/"   \
                                                           "gpu':'4'},'allocatable':{'nvidia.com/" \
                                                           "gpu':'3'}}}"
#define POD(name, created, more, status)                                                           \
    "{'kind':'Pod'," META(name, created,                                                           \
                          more) ",'spec':{'nodeName':'n'," GPUS(2) "},'status':{" status "}}"
#define RUNS(start) "'phase':'Running','startTime':" AT(start)
#define RAN(phase, start, end)                                                                     \
    "'phase':'" phase "','startTime':" AT(                                                         \
        start) ",'containerStatuses':[{'state':{'terminated':{'finishedAt':" AT(end) "}}}]"
#define JOB(more, spec, status)                                                                    \
    "{'kind':'Job'," META("j", "00:00", more) ",'spec':{" spec "'template':{'spec':{" GPUS(        \
        2) "}}},'status':{" status "}}"
#define LIST(items) "{'items':[" NODE("n", "00:00") "," items "],'kind':'List'}"
#define PLAIN_POD POD("p", "00:00", "", RAN("Failed", "00:01", "01:01"))

/* clang-format off */
#define SLICE(name) \
    "{'kind':'ResourceSlice'," META(name, "00:00", "") ",'spec':{'driver':'gpu.nvidia.com'," \
    "'nodeName':'dra','pool':{'name':'dra'},'devices':[" DEVICE("0") "," DEVICE("1") "]}}"
#define DEVICE(name) "{'name':'" name "','attributes':{'productName':{'string':'NVIDIA A100'}}}"
#define DRA_NODE SLICE("s") ",{'kind':'Node'," META("dra", "00:00", "") "}," SLICE("s-again")
#define TWO_DEVICES "'devices':{'requests':[{'exactly':{'deviceClassName':'gpu.nvidia.com','count':2}}]}"
#define TEMPLATE \
    "{'kind':'ResourceClaimTemplate'," META("t", "00:00", "") ",'spec':{'spec':{" TWO_DEVICES "}}}"
#define CLAIM(status) \
    "{'kind':'ResourceClaim'," META("c", "00:00", "") ",'spec':{" TWO_DEVICES "},'status':{" status "}}"
#define ALLOCATED "'allocation':{'devices':{'results':[{'driver':'gpu.nvidia.com','device':'0'}]}}"
#define BY_NAME "'resourceClaimName':'c'"
#define CITING(name, how, status) \
    "{'kind':'Pod'," META(name, "00:00", "") ",'spec':{'nodeName':'dra'," \
    "'resourceClaims':[{'name':'gpu'," how "}]},'status':{" status "}}"
#define FROM_TEMPLATE \
    CITING("p", "'resourceClaimTemplateName':'t'", \
           "'resourceClaimStatuses':[{'name':'gpu'," BY_NAME "}]," RAN("Failed", "00:01", "01:01"))
/* clang-format on */

static struct config *config;
static struct buf jobs, notes;
static size_t node_count;
static int gpu_count;

static char *with_double_quotes(const char *text)
{
    char *copy = mem_string(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

/* Leaves the outcome in `jobs`, `notes` and `node_count`. An error is among the notes. */
static enum status read_file(const char *path)
{
    struct site_history history;
    struct error err;
    site_init(&history, config->time_zone);
    enum status status =
        cluster_history_read(path, config, (struct site_progress){0}, &history, &err);
    site_history_jobs(&history, &jobs);
    site_history_notes(&history, &notes);
    buf_text(&notes, status == STATUS_OK ? "" : err.text);
    node_count = history.node_count;
    gpu_count = 0;
    for (size_t n = 0; n < node_count; n++)
        gpu_count += history.nodes[n].gpus;
    site_clear(&history);
    return status;
}

static enum status read_text(const char *text)
{
    char *json = with_double_quotes(text);
    enum status status = read_file(scratch_file("list.json", json));
    free(json);
    return status;
}

/* clang-format off */
static const struct {
    const char *name, *list, *jobs, *note;
} cases[] = {
    {"a failed pod", LIST(PLAIN_POD), "a/p 0>60+3600 1x2 T4"},
    {"a pod that runs", LIST(PLAIN_POD "," POD("q", "00:30", "", RUNS("00:31"))),
     "a/p 0>60+3600 1x2 T4; a/q 1800>1860+1800 1x2 T4", "still running"},
    {"a gang waits from its Job's creation",
     LIST(JOB("", "'activeDeadlineSeconds':7200,", "'startTime':" AT("00:10")) ","
          POD("j-0", "00:10", OF_JOB, RAN("Succeeded", "00:10", "01:10")) ","
          POD("j-1", "00:10", OF_JOB, RAN("Succeeded", "00:12", "01:10"))),
     "a/j 0>660+3540 1x2 T4 1x2 T4 limit 7200"},
    {"a retry is a job of its own",
     LIST(JOB("", "", "'startTime':" AT("00:00")) ","
          POD("j-0", "00:00", OF_JOB, RAN("Failed", "00:01", "00:11")) ","
          POD("j-1", "00:12", OF_JOB, RAN("Succeeded", "00:13", "01:13"))),
     "a/j 0>60+600 1x2 T4; a/j#2 720>780+3600 1x2 T4"},
    {"another controller's gang",
     LIST(POD("m", "00:00", OWNER("kubeflow.org/v1", "PyTorchJob"), RAN("Failed", "00:01", "01:01")) ","
          POD("w", "00:00", OWNER("kubeflow.org/v1", "PyTorchJob"), RAN("Failed", "00:01", "01:01"))),
     "a/j 0>60+3600 1x2 T4 1x2 T4"},
    {"a Deployment's pods are no gang",
     LIST(POD("p", "00:00", OWNER("apps/v1", "ReplicaSet"), RAN("Failed", "00:01", "01:01")) ","
          POD("q", "00:00", OWNER("apps/v1", "ReplicaSet"), RAN("Failed", "00:01", "01:01"))),
     "a/p 0>60+3600 1x2 T4; a/q 0>60+3600 1x2 T4", "never put off: 2"},
    {"a Job whose pods are gone",
     LIST(JOB(",'annotations':{'andreas.io/deadline':'2h'}", "'parallelism':3,'completions':2,",
              "'startTime':" AT("00:01") ",'completionTime':" AT("01:01"))),
     "a/j 0>60+3600 2x2 T4 due 7200", "whose pods are gone"},
    {"a suspended Job", LIST(JOB("", "'suspend':true,", "")), "", "such as suspended ones: 1 (a/j)"},
    {"a pending pod", LIST("{'kind':'Pod'," META("p", "00:00", "") ",'spec':{" GPUS(1) "}}"), "",
     "Pods that were pending"},
    {"no GPU", LIST("{'kind':'Pod'," META("p", "00:00", "") ",'spec':{'nodeName':'n'}}"), "",
     "Pods that ask for no GPU: 1 (a/p)"},
    {"a claim that is not known", LIST(FROM_TEMPLATE), "", "are not in the history"},
    {"a template, after its pod", LIST(FROM_TEMPLATE "," TEMPLATE "," DRA_NODE),
     "a/p 0>60+3600 1x2 A100"},
    {"a claim's allocation, which it has given back",
     LIST(DRA_NODE "," TEMPLATE "," CLAIM(ALLOCATED) "," FROM_TEMPLATE "," CLAIM("")),
     "a/p 0>60+3600 1x1 A100"},
    {"a claim that pods share, at once and in turn",
     LIST(DRA_NODE "," CLAIM("") "," CITING("q", BY_NAME, RAN("Failed", "00:11", "00:21")) ","
          CITING("p", BY_NAME, RAN("Failed", "00:01", "01:01")) ","
          CITING("r", BY_NAME, RAN("Failed", "01:01", "01:11"))),
     "a/p 0>60+3600 1x2 A100; a/r 0>3660+600 1x2 A100", "another pod's"},
    {"two lists in one file", LIST(PLAIN_POD) "\r\n" LIST(PLAIN_POD), "a/p 0>60+3600 1x2 T4"},
};
/* clang-format on */

static void makes_jobs_of_pods(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (read_text(cases[i].list) != STATUS_OK || strcmp(jobs.data, cases[i].jobs) != 0 ||
            (cases[i].note && !strstr(notes.data, cases[i].note)))
            fail_msg("%s: got \"%s\" and \"%s\"", cases[i].name, jobs.data, notes.data);
}

static void a_node_takes_the_place_of_one_that_has_gone(void **state)
{
    (void)state;
#define GONE "{'kind':'Node','metadata':{'name':'n'},'goneAt':" AT("02:00") "}"
    read_text(LIST(GONE "," NODE("later", "03:00")));
    assert_int_equal(node_count, 1);
    read_text(LIST(GONE "," NODE("earlier", "01:00")));
    assert_int_equal(node_count, 2);
}

static void a_slice_that_is_made_again_adds_no_gpus(void **state)
{
    (void)state;
    read_text("{'items':[" DRA_NODE ",{'kind':'Node'," META("cpu", "00:00", "") "}]}");
    assert_int_equal(node_count, 1);
    assert_int_equal(gpu_count, 2);
}

static void names_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text, *message;
    } faults[] = {
        {"apiVersion: v1\nitems: []\n", "kubectl needs -o json"},
        {"{'items':[\n" PLAIN_POD, ":2: not valid JSON: the file ends too soon"},
        {"{'items':[\n\n{'kind':Pod}]}", ":3: not valid JSON"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_int_equal(read_text(faults[i].text), STATUS_INVALID);
        assert_contains(notes.data, faults[i].message);
    }
}

/* The journal */

static json_t *parse(const char *text)
{
    char *json = with_double_quotes(text);
    json_t *object = json_loads(json, JSON_DISABLE_EOF_CHECK, NULL);
    free(json);
    assert_non_null(object);
    return object;
}

static struct journal *open_journal(const char *path)
{
    struct journal *journal;
    struct error err;
    assert_ok(journal_open(path, config, &journal, &err), &err);
    return journal;
}

static void close_journal(struct journal *journal)
{
    struct error err;
    assert_ok(journal_flush(journal, &err), &err);
    journal_close(journal);
}

static void a_journal_keeps_all_that_a_list_tells(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = scratch_file("journal", "");
        struct journal *journal = open_journal(path);
        json_t *list = parse(cases[i].list), *item;
        size_t index;
        json_array_foreach (json_at(list, "items"), index, item)
            journal_upsert(journal, json_text_at(item, "kind"), item);
        json_decref(list);
        close_journal(journal);
        read_file(path);
        assert_string_equal(jobs.data, cases[i].jobs);
    }
}

static void a_journal_goes_on_after_a_crash(void **state)
{
    (void)state;
    const char *path = scratch_file("journal", "");
    json_t *deleted = parse(POD("p", "00:00", "", RUNS("00:01")));
    json_t *missed = parse(POD("q", "00:00", "", RUNS("00:01")));
    struct journal *journal = open_journal(path), *second;
    journal_upsert(journal, "Pod", missed);
    journal_remove(journal, "Pod", deleted, SITE_DAY_S + 660);
    journal_tick(journal, SITE_DAY_S + 1260);
    struct error err;
    assert_int_equal(journal_open(path, config, &second, &err), STATUS_INVALID);
    assert_contains(err.text, "another recording is writing it");
    close_journal(journal);
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    fputs("{\"kind\":\"Po", file);
    fclose(file);

    journal = open_journal(path);
    journal_upsert(journal, "Pod", missed);
    assert_false(journal_has_news(journal));
    journal_list_begin(journal, "Pod");
    journal_list_end(journal, "Pod");
    journal_tick(journal, SITE_DAY_S + 9000);
    close_journal(journal);
    read_file(path);
    assert_string_equal(jobs.data, "a/p 0>60+600 1x2; a/q 0>60+1200 1x2");
    assert_contains(notes.data, "Breaks in the recording");
    json_decref(deleted);
    json_decref(missed);
}

static int set_up(void **state)
{
    (void)state;
    return config_load(NULL, &config, NULL, &(struct error){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(makes_jobs_of_pods),
        cmocka_unit_test(a_node_takes_the_place_of_one_that_has_gone),
        cmocka_unit_test(a_slice_that_is_made_again_adds_no_gpus),
        cmocka_unit_test(names_the_cause),
        cmocka_unit_test(a_journal_keeps_all_that_a_list_tells),
        cmocka_unit_test(a_journal_goes_on_after_a_crash),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
