#include "history_format.h"

#include <math.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "instance_reader.h"

static void read_sentences(struct fields *fields, const char *key, struct names *out)
{
    for (size_t i = 0, count = fields_count(fields, key); i < count; i++)
        names_add(out, fields_text_item(fields, key, i));
}

void history_read_head(struct fields *root, struct instance *instance)
{
    struct fields fields = fields_object(root, "history");
    if (!fields.object)
        return;
    struct instance_history *history = instance->history = MEM_NEW(struct instance_history, 1);
    history->command = mem_string(fields_text(&fields, "command", ""));
    history->time_zone = mem_string(fields_text(&fields, "time_zone", "UTC"));
    read_sentences(&fields, "warnings", &history->warnings);
    read_sentences(&fields, "assumptions", &history->assumptions);
    read_sentences(&fields, "left_out", &history->left_out);
    fields_done(&fields);
}

static void read_nodes(struct fields *fields, const struct instance *instance,
                       const struct map *nodes, struct instance_job *job)
{
    size_t count = fields_count(fields, "nodes");
    int pods = snapshot_pod_count(instance->workloads[job->workload].configs);
    if (!count)
        return;
    if (count != (size_t)pods)
        fields_fail(fields, "nodes", "must name a node for each of %d pods, not %zu", pods, count);
    job->recorded_nodes = MEM_NEW(int, count);
    for (size_t pod = 0; pod < count; pod++)
        job->recorded_nodes[pod] = (int)reader_reference_at(fields, "nodes", pod, nodes, "nodes");
}

void history_read_job(struct fields *item, const struct instance *instance, const struct map *nodes,
                      struct instance_job *job)
{
    struct fields fields = fields_object(item, "recorded");
    if (!fields.object != !instance->history)
        fields_fail(item, "recorded",
                    fields.object ? "needs the instance to have a `history`"
                                  : "is missing, and every job of a history needs it");
    if (!fields.object)
        return;
    job->recorded_start_s =
        reader_number(&fields, "start_s", fmax(job->spec.submit_s, 0), FORMAT_MAX_TIME_S);
    read_nodes(&fields, instance, nodes, job);
    fields_done(&fields);
}

static json_t *sentences_json(const struct names *sentences)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sentences->count; i++)
        json_array_append_new(list, json_mended_string(sentences->items[i]));
    return list;
}

json_t *history_head_json(const struct instance_history *history)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "command", json_mended_string(history->command),
                     "time_zone", json_mended_string(history->time_zone), "warnings",
                     sentences_json(&history->warnings), "assumptions",
                     sentences_json(&history->assumptions), "left_out",
                     sentences_json(&history->left_out));
}

json_t *history_job_json(const struct instance *instance, const struct instance_job *job)
{
    json_t *item = json_pack("{s:o}", "start_s", format_number(job->recorded_start_s));
    if (!job->recorded_nodes)
        return item;
    json_t *nodes = json_array();
    for (int pod = 0, pods = snapshot_pod_count(instance->workloads[job->workload].configs);
         pod < pods; pod++)
        json_array_append_new(
            nodes, json_mended_string(instance->nodes[job->recorded_nodes[pod]].spec.name));
    json_object_set_new(item, "nodes", nodes);
    return item;
}
