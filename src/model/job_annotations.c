#include "andreas/model/job_annotations.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "job_hardware.h"

enum {
    MAX_GPUS = 1024,
    MAX_PODS = 4096,
    MAX_RUNS = 128,
};

#define MAX_AMOUNT 1e12
#define SIGMAS_FOR_95_IN_100 1.6448536269514722

void job_annotations_init(struct job_annotations *annotations)
{
    *annotations = (struct job_annotations){
        .delay_cost_per_hour = NAN, .late_cost_per_hour = NAN, .restart_s = NAN};
}

static void free_runs(struct job_annotations *annotations)
{
    for (size_t i = 0; i < annotations->run_count; i++)
        free(annotations->runs[i].type);
    free(annotations->runs);
}

void job_annotations_clear(struct job_annotations *annotations)
{
    deadline_clear(&annotations->deadline);
    free_runs(annotations);
    free(annotations->profile);
    free(annotations->reservation);
    free(annotations->gpus.values);
    free(annotations->nodes.values);
    job_hardware_free(annotations->hardware);
    job_annotations_init(annotations);
}

static bool read_number(const char *text, double low, double high, double *out)
{
    double number;
    if (!text_to_double(text, &number) || number < low || number > high)
        return false;
    *out = number;
    return true;
}

static bool read_positive_duration(const char *text, double *out)
{
    double seconds;
    if (!timefmt_parse_duration(text, &seconds) || seconds < 0.001)
        return false;
    *out = seconds;
    return true;
}

/* Cuts "2h-8h", "2h to 8h" or the same with an en dash in two. Returns the second part, or NULL. */
static char *split_range(char *text)
{
    static const char *const separators[] = {"-", "\u2013", " to "};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        char *found = strstr(text, separators[i]);
        if (found) {
            *found = '\0';
            return found + strlen(separators[i]);
        }
    }
    return NULL;
}

/* The 2 of "2-8h" is in hours. */
static bool read_in_unit_of(const char *number, const char *duration, double *out)
{
    const char *unit = duration + strspn(duration, " 0123456789.");
    char *text = mem_printf("%s%s", number, unit);
    bool ok = text_to_double(number, &(double){0}) && !strpbrk(unit, "0123456789") &&
              read_positive_duration(text, out);
    free(text);
    return ok;
}

/* A duration, or a range of them. */
static bool read_run_time(char *text, double *median_s, double *sigma, const char **why)
{
    const char *high = split_range(text);
    double low_s, high_s;
    if (!high)
        return read_positive_duration(text, median_s);
    if (!read_positive_duration(high, &high_s) ||
        (!read_positive_duration(text, &low_s) && !read_in_unit_of(text, high, &low_s)))
        return false;
    if (low_s > high_s) {
        *why = "the range runs backwards";
        return false;
    }
    *median_s = sqrt(low_s * high_s);
    *sigma = log(high_s / low_s) / (2 * SIGMAS_FOR_95_IN_100);
    return true;
}

/* "0.95" or "95%" */
static bool read_confidence(char *text, double *out)
{
    double whole = text_ends(text, "%") ? 100 : 1, number;
    if (whole > 1)
        text[strlen(text) - 1] = '\0';
    if (!read_number(text, MIN_CONFIDENCE * whole, MAX_CONFIDENCE * whole, &number))
        return false;
    *out = fmin(number / whole, MAX_CONFIDENCE);
    return true;
}

static bool read_flag(const char *text, bool *out)
{
    if (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return false;
    *out = strcasecmp(text, "true") == 0;
    return true;
}

/* "1,2,4", "1-8" or a mix. */
static bool read_counts(char *text, int highest, struct counts *out)
{
    bool listed[MAX_PODS + 1] = {false};
    for (char *item; (item = strsep(&text, ","));) {
        int low, high;
        char *first = strsep(&item, "-");
        if (!text_to_int(first, 1, highest, &low) ||
            !text_to_int(item ? item : first, low, highest, &high))
            return false;
        while (low <= high)
            listed[low++] = true;
    }
    struct counts counts = {0};
    for (int value = 1; value <= highest; value++)
        if (listed[value])
            *MEM_PUSH(counts.values, counts.count) = value;
    bool fits = counts.count <= ANNOTATION_MAX_COUNTS;
    free(fits ? out->values : counts.values);
    if (fits)
        *out = counts;
    return fits;
}

static bool is_name(const char *text, size_t longest)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_.+", *c))
            return false;
    return *text && strlen(text) <= longest;
}

/* "TYPE[:COUNT]=DURATION" */
static bool read_run(char *item, struct job_annotations *annotations, const char **why)
{
    struct declared_run run = {0};
    char *count = strsep(&item, "=");
    char *type = text_trim(strsep(&count, ":"));
    if (!item || !is_name(type, GPU_NAME_SIZE - 1) ||
        !read_run_time(item, &run.run_s, &run.sigma, why) ||
        (count && !text_to_int(count, 1, MAX_GPUS, &run.gpus)) ||
        annotations->run_count == MAX_RUNS)
        return false;
    for (size_t i = 0; i < annotations->run_count; i++)
        if (annotations->runs[i].gpus == run.gpus &&
            strcasecmp(annotations->runs[i].type, type) == 0)
            return false;
    run.type = mem_string(type);
    *MEM_PUSH(annotations->runs, annotations->run_count) = run;
    return true;
}

static bool set_runtime(struct job_annotations *annotations, char *text, const char **why)
{
    struct job_annotations read = {0};
    bool ok = true;
    if (!strchr(text, '='))
        ok = read_run_time(text, &read.run_s, &read.run_sigma, why);
    else
        for (char *item; ok && (item = strsep(&text, ",;\n"));)
            ok = !*text_trim(item) || read_run(item, &read, why);
    free_runs(ok ? annotations : &read);
    if (ok) {
        annotations->run_s = read.run_s;
        annotations->run_sigma = read.run_sigma;
        annotations->runs = read.runs;
        annotations->run_count = read.run_count;
    }
    return ok;
}

static bool set_deadline(struct job_annotations *annotations, const char *text, const char **why)
{
    struct deadline deadline;
    if (!deadline_parse(text, &deadline, why))
        return false;
    deadline_clear(&annotations->deadline);
    annotations->deadline = deadline;
    return true;
}

static bool set_name(char **name, const char *text, size_t longest)
{
    if (!is_name(text, longest))
        return false;
    free(*name);
    *name = mem_string(text);
    return true;
}

/* Returns an example of a correct value, or NULL for an unknown key. Sets *why where the example
 * would not show what is wrong. */
static const char *set_value(struct job_annotations *annotations, const char *key, char *text,
                             bool *ok, const char **why)
{
    if (text_equal(key, "deadline")) {
        *ok = set_deadline(annotations, text, why);
        return "a time like \"fri 17:00\", \"tomorrow 09:00\" or \"2031-03-04 09:00 UTC\", or a "
               "duration from creation like \"90m\" or \"1d12h\"";
    }
    if (text_equal(key, "late-cost")) {
        *ok = read_number(text, 0, MAX_AMOUNT, &annotations->late_cost_per_hour);
        return "money per hour late, like \"2.5\"";
    }
    if (text_equal(key, "priority")) {
        *ok = text_to_int(text, 1, 5, &annotations->priority);
        return "a whole number from 1 to 5, like \"3\"";
    }
    if (text_equal(key, "runtime")) {
        *ok = set_runtime(annotations, text, why);
        return "a duration like \"3h\", a range like \"2h-8h\", or a list without repeats like "
               "\"V100:1=6h, V100:2=3h30m, T4=14h\"";
    }
    if (text_equal(key, "time-limit")) {
        *ok = read_positive_duration(text, &annotations->time_limit_s);
        return "a duration above 0, like \"12h\"";
    }
    if (text_equal(key, "confidence")) {
        *ok = read_confidence(text, &annotations->confidence);
        return "a chance from 0.5 to 0.999, like \"0.99\"";
    }
    if (text_equal(key, "delay-cost")) {
        *ok = read_number(text, 0, MAX_AMOUNT, &annotations->delay_cost_per_hour);
        return "money per hour of delay, like \"0.5\"";
    }
    if (text_equal(key, "start")) {
        *ok = strcasecmp(text, "now") == 0;
        annotations->start_now |= *ok;
        return "\"now\", or leave it out";
    }
    if (text_equal(key, "independent")) {
        *ok = read_flag(text, &annotations->independent);
        return "\"true\" or \"false\"";
    }
    if (text_equal(key, "restartable")) {
        *ok = read_flag(text, &annotations->restartable);
        return "\"true\" or \"false\"";
    }
    if (text_equal(key, "spot")) {
        bool allowed = false;
        if ((*ok = read_flag(text, &allowed)))
            annotations->spot = allowed ? SPOT_ALLOWED : SPOT_REFUSED;
        return "\"true\" or \"false\"";
    }
    if (text_equal(key, "reservation")) {
        *ok = set_name(&annotations->reservation, text, 63);
        return "the name of a reservation, like \"paper-week\"";
    }
    if (text_equal(key, "profile")) {
        *ok = set_name(&annotations->profile, text, 253);
        return "the name of a WorkloadProfile, like \"resnet50\"";
    }
    if (text_equal(key, "epochs") || text_equal(key, "steps") || text_equal(key, "local-batch")) {
        double *amount = text_equal(key, "epochs")  ? &annotations->epochs
                         : text_equal(key, "steps") ? &annotations->steps
                                                    : &annotations->local_batch;
        *ok = read_number(text, 1e-6, MAX_AMOUNT, amount);
        return "a number above 0, like \"90\"";
    }
    if (text_equal(key, "gpus") || text_equal(key, "nodes")) {
        *ok = text_equal(key, "gpus") ? read_counts(text, MAX_GPUS, &annotations->gpus)
                                      : read_counts(text, MAX_PODS, &annotations->nodes);
        return "up to 128 counts, like \"1,2,4\" or \"1-8\"";
    }
    if (text_equal(key, "group-size")) {
        *ok = text_to_int(text, 1, MAX_PODS, &annotations->group_size);
        return "the number of pods in the group, like \"4\"";
    }
    if (text_equal(key, "checkpoint-interval")) {
        *ok = read_positive_duration(text, &annotations->checkpoint_interval_s);
        return "a duration above 0, like \"10m\"";
    }
    if (text_equal(key, "restart-time")) {
        *ok = timefmt_parse_duration(text, &annotations->restart_s);
        return "a duration like \"90s\"";
    }
    if (text_equal(key, "progress")) {
        *ok = read_number(text, 0, 1, &annotations->progress);
        return "a number from 0 to 1, like \"0.4\"";
    }
    if (text_equal(key, "hold") || text_equal(key, "explore")) {
        *ok = read_flag(text, text_equal(key, "hold") ? &annotations->hold : &annotations->explore);
        return "\"true\" or \"false\"";
    }
    if (text_equal(key, "shared-gpus")) {
        bool shared = false;
        if ((*ok = read_flag(text, &shared))) {
            job_hardware_of(annotations)->states_sharing = true;
            annotations->hardware->shared_gpus = shared;
        }
        return "\"true\" or \"false\"";
    }
    if (text_equal(key, "gpu-memory")) {
        *ok = job_hardware_set_memory(annotations, text, why);
        return "the least memory of one GPU, like \"40Gi\"";
    }
    if (text_equal(key, "gpu-types")) {
        *ok = job_hardware_set_types(annotations, text, why);
        return "up to 32 types with commas between, like \"A100*, H100\"";
    }
    if (text_equal(key, "topology")) {
        if ((*ok = span_required(text) != SPAN_NODE))
            job_hardware_of(annotations)->topology = span_required(text);
        return "\"clique\", \"switch\" or \"block\"";
    }
    return NULL;
}

enum status job_annotations_set(struct job_annotations *annotations, const char *key,
                                const char *value, struct error *err)
{
    char text[ANNOTATION_MAX_VALUE_BYTES + 1];
    bool too_long = strnlen(value, sizeof text) == sizeof text;
    TEXT_SET(text, too_long ? "" : value);
    bool ok = false;
    const char *why = NULL, *example = set_value(annotations, key, text_trim(text), &ok, &why);
    if (!example)
        return error_set(err, STATUS_NOT_FOUND,
                         ANNOTATION_PREFIX "%.64s is not an annotation that andreas knows", key);
    if (too_long)
        return error_set(err, STATUS_INVALID, ANNOTATION_PREFIX "%s is longer than %d bytes", key,
                         ANNOTATION_MAX_VALUE_BYTES);
    if (ok)
        return STATUS_OK;
    error_format(err, ANNOTATION_PREFIX "%s: \"%.200s\" is not valid%s%s; write %s", key, value,
                 why ? ": " : "", why ? why : "", example);
    return STATUS_INVALID;
}

bool job_annotations_say_hold(const char *value)
{
    struct job_annotations annotations = {0};
    if (value)
        job_annotations_set(&annotations, "hold", value, &(struct error){0});
    return annotations.hold;
}

void job_annotations_speed_up(struct job_annotations *annotations, double factor)
{
    if (annotations->deadline.kind == DEADLINE_DURATION)
        annotations->deadline.seconds /= factor;
    annotations->time_limit_s /= factor;
    annotations->run_s /= factor;
    for (size_t i = 0; i < annotations->run_count; i++)
        annotations->runs[i].run_s /= factor;
    annotations->checkpoint_interval_s /= factor;
    annotations->restart_s /= factor;
}

struct gpu_needs job_annotations_gpu_needs(const struct job_annotations *annotations,
                                           const char *resource, bool shares_by_default)
{
    struct job_hardware stated =
        annotations->hardware ? *annotations->hardware : (struct job_hardware){0};
    bool shares = stated.states_sharing ? stated.shared_gpus : shares_by_default;
    return (struct gpu_needs){stated.gpu_memory_gib, stated.gpu_types,
                              !shares && !gpu_needs_names_part(resource)};
}

bool job_annotations_exceed_time_limit(const struct job_annotations *annotations)
{
    double shortest_s = annotations->run_count ? INFINITY : annotations->run_s;
    for (size_t i = 0; i < annotations->run_count; i++)
        shortest_s = fmin(shortest_s, annotations->runs[i].run_s);
    return annotations->time_limit_s && shortest_s > annotations->time_limit_s;
}

double job_annotations_late_cost_per_hour(const struct job_annotations *annotations,
                                          double default_per_hour)
{
    /* The weights that the paper's service gives to its lowest and highest priority. */
    const double lowest = 0.91, highest = 1.60;
    if (!isnan(annotations->late_cost_per_hour))
        return annotations->late_cost_per_hour;
    if (!annotations->priority)
        return default_per_hour;
    return default_per_hour * (lowest + (highest - lowest) * (annotations->priority - 1) / 4);
}

const struct declared_run *job_annotations_nearest_run(const struct job_annotations *annotations,
                                                       const struct gpu_type *type, int gpus,
                                                       int requested_gpus)
{
    const struct declared_run *best = NULL;
    double best_distance = INFINITY;
    for (size_t i = 0; i < annotations->run_count; i++) {
        const struct declared_run *run = &annotations->runs[i];
        if (!gpu_type_is_called(type, run->type))
            continue;
        double distance = fabs(log((double)(run->gpus ? run->gpus : requested_gpus) / gpus));
        if (strcasecmp(run->type, type->name) != 0)
            distance += 100; /* the type's own name beats its family's */
        if (distance < best_distance) {
            best = run;
            best_distance = distance;
        }
    }
    return best;
}
