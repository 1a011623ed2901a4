#include "andreas/history/site.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/sim/instance.h"

void site_init(struct site_history *history, const struct time_zone *zone)
{
    *history = (struct site_history){.since_s = -INFINITY, .until_s = INFINITY, .zone = zone};
}

void site_tallies_clear(struct site_tallies *tallies)
{
    for (size_t i = 0; i < tallies->count; i++)
        free(tallies->items[i].first);
    free(tallies->items);
}

void site_clear(struct site_history *history)
{
    for (size_t n = 0; n < history->node_count; n++)
        free(history->nodes[n].name);
    for (size_t j = 0; j < history->job_count; j++) {
        free(history->jobs[j].name);
        free(history->jobs[j].pods);
    }
    free(history->nodes);
    free(history->jobs);
    names_clear(&history->ignored_types);
    site_tallies_clear(&history->left_out);
    site_tallies_clear(&history->remarks);
    map_clear(&history->texts, free);
    *history = (struct site_history){0};
}

/* "3x8", also with an X, a * or a multiplication sign; or "0". */
static bool parse_size(char *text, int *count, int *gpus)
{
    size_t len = strcspn(text, "xX*\xC3");
    const char *second = text + len + (text_starts(text + len, "\u00d7") ? 2 : text[len] ? 1 : 0);
    text[len] = '\0';
    return text_to_int(text, 0, INSTANCE_MAX_NODES, count) &&
           ((!*count && !*second) || text_to_int(second, 1, INSTANCE_MAX_GPUS, gpus));
}

static void add_equal_nodes(struct site_history *history, struct gpu_type type, int count, int gpus)
{
    int number = 0;
    for (size_t n = 0; n < history->node_count; n++)
        if (strcasecmp(history->nodes[n].type.name, type.name) == 0) {
            type = history->nodes[n].type;
            number++;
        }
    while (count-- > 0)
        *MEM_PUSH(history->nodes, history->node_count) = (struct site_node){
            .name = mem_printf("%s-%d", type.name, ++number), .type = type, .gpus = gpus};
}

static enum status add_entry(struct site_history *history, char *entry, const struct config *config,
                             struct error *err)
{
    error_format(err,
                 "\"%.80s\" is not TYPE=NODESxGPUS, like V100=3x8 for three nodes of eight GPUs; "
                 "the limits are %d nodes and %d GPUs in each",
                 entry, INSTANCE_MAX_NODES, INSTANCE_MAX_GPUS);
    const char *name = text_trim(strsep(&entry, "="));
    int count, gpus = 0;
    if (!entry || !*name || strlen(name) >= GPU_NAME_SIZE || !parse_size(entry, &count, &gpus))
        return STATUS_INVALID;
    if (history->node_count + (size_t)count > INSTANCE_MAX_NODES)
        return error_set(err, STATUS_INVALID, "the limit is %d nodes", INSTANCE_MAX_NODES);
    struct gpu_type type = gpu_type_named(name), known;
    if (type.figures == FIGURES_UNKNOWN && gpu_catalogue_match(name, &known) &&
        !site_names_slice(name)) {
        type = known;
        TEXT_SET(type.name, name);
    }
    config_override_gpu(config, name, &type);
    if (!count)
        names_add(&history->ignored_types, name);
    add_equal_nodes(history, type, count, gpus);
    return STATUS_OK;
}

enum status site_add_nodes(struct site_history *history, const char *list,
                           const struct config *config, struct error *err)
{
    char *copy = text_mended(list), *rest = copy;
    enum status status = STATUS_OK;
    while (rest && status == STATUS_OK)
        status = add_entry(history, strsep(&rest, ","), config, err);
    free(copy);
    return status;
}

bool site_names_slice(const char *type)
{
    return strstr(type, "g.") != NULL;
}

const char *site_text(struct site_history *history, const char *text)
{
    if (!text || !*text)
        return NULL;
    char *kept = map_get(&history->texts, text);
    if (!kept)
        map_put(&history->texts, text, kept = mem_string(text));
    return kept;
}

void site_count(struct site_tallies *tallies, const char *what, const char *example)
{
    for (size_t i = 0; i < tallies->count; i++)
        if (text_equal(tallies->items[i].what, what)) {
            tallies->items[i].count++;
            return;
        }
    *MEM_PUSH(tallies->items, tallies->count) =
        (struct site_tally){what, 1, mem_printf("%.80s", example)};
}

void site_tallies_copy(const struct site_tallies *from, struct site_tallies *to)
{
    for (size_t i = 0; i < from->count; i++)
        *MEM_PUSH(to->items, to->count) = (struct site_tally){
            from->items[i].what, from->items[i].count, mem_string(from->items[i].first)};
}

void site_list(const struct site_tallies *tallies, struct names *lines)
{
    for (size_t i = 0; i < tallies->count; i++) {
        const struct site_tally *tally = &tallies->items[i];
        char *line = mem_printf("%s: %zu (%s%s)", tally->what, tally->count,
                                tally->count > 1 ? "first: " : "", tally->first);
        names_add(lines, line);
        free(line);
    }
}

bool site_is_in_period(struct site_history *history, const struct site_job *job)
{
    if (job->submit_s >= history->since_s && job->submit_s < history->until_s)
        return true;
    bool reaches_in =
        job->submit_s < history->since_s && job->start_s + job->run_s > history->since_s;
    site_count(&history->left_out,
               reaches_in ? "Jobs from before the period that ran on into it, whose GPUs the "
                            "replay finds free"
                          : "Jobs submitted outside the period",
               job->name);
    return false;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Suggests the days of the middle half of the jobs so far. */
static enum status too_many(const struct site_history *history, struct error *err)
{
    size_t count = history->job_count;
    double *times_s = MEM_NEW(double, count);
    for (size_t j = 0; j < count; j++)
        times_s[j] = history->jobs[j].submit_s;
    qsort(times_s, count, sizeof *times_s, compare_times);
    error_format(err,
                 "more than %d jobs held GPUs, which is the limit of an instance; select a period "
                 "with --since and --until, like --since %s --until %s",
                 INSTANCE_MAX_JOBS, time_zone_format(history->zone, times_s[count / 4], "%F").text,
                 time_zone_format(history->zone, times_s[count * 3 / 4], "%F").text);
    free(times_s);
    return STATUS_INVALID;
}

enum status site_add_job(struct site_history *history, const struct site_job *job,
                         struct error *err)
{
    if (history->job_count == INSTANCE_MAX_JOBS)
        return too_many(history, err);
    struct site_job *added = MEM_PUSH(history->jobs, history->job_count);
    *added = *job;
    added->name = mem_string(job->name);
    added->pods = mem_copy(job->pods, job->pods_count, sizeof *job->pods);
    return STATUS_OK;
}
