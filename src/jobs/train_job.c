/* A TrainJob of Kubeflow Trainer: the JobSet that its runtime, its `trainer` and its patches add up
 * to. A decision goes in a patch of andreas's own. */
#include "andreas/jobs/train_job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "job_set.h"
#include "kinds.h"
#include "operator.h"

#define MANAGER ANNOTATION_PREFIX "plan"
#define PATCHES "spec.runtimePatches"
#define PATCHED_SPEC "trainingRuntimeSpec.template.spec"
#define TRAINER "node" /* the name of its container, and with MPI of its replicated job */

enum {
    MAX_RUNTIME_BYTES = 64 << 10 /* of the 256 KiB that all its annotations may have */
};

bool train_job_runtime(const json_t *json, struct train_runtime *out)
{
    bool namespaced = text_equal(json_text_at(json, "spec.runtimeRef.kind"), "TrainingRuntime");
    *out = (struct train_runtime){
        train_job_kind.prefix, namespaced ? "trainingruntimes" : "clustertrainingruntimes",
        namespaced ? json_text_or_empty(json, "metadata.namespace") : NULL,
        json_text_or_empty(json, "spec.runtimeRef.name")};
    return job_kind_of(json) == &train_job_kind && *out->name;
}

bool train_job_copy_runtime(json_t *json, const json_t *runtime)
{
    json_t *copy =
        json_pack("{sO* sO* sO*}", "mlPolicy", json_at(runtime, "spec.mlPolicy"), "startupPolicy",
                  json_at(runtime, "spec.template.spec.startupPolicy"), "replicatedJobs",
                  json_at(runtime, "spec.template.spec.replicatedJobs"));
    char *text = json_to_text(copy);
    bool fits = strlen(text) <= MAX_RUNTIME_BYTES;
    if (fits)
        json_put(json, "metadata.annotations", RUNTIME_COPY_ANNOTATION, json_string(text));
    free(text);
    json_decref(copy);
    return fits;
}

/* As a strategic merge patch does: lists of named things merge by name, and others are replaced. */
static void merge(json_t *into, const json_t *patch)
{
    const char *key;
    json_t *value, *item;
    size_t index;
    json_object_foreach ((json_t *)patch, key, value) {
        json_t *old = json_object_get(into, key);
        if (json_is_object(old) && json_is_object(value)) {
            merge(old, value);
        } else if (json_is_array(old) && json_text_of(json_array_get(value, 0), "name")) {
            json_array_foreach (value, index, item) {
                json_t *same = json_find(old, "name", json_text_of(item, "name"));
                if (same)
                    merge(same, item);
                else
                    json_array_append_new(old, json_deep_copy(item));
            }
        } else {
            json_object_set_new(into, key, json_deep_copy(value));
        }
    }
}

static void set_pods(json_t *replicated, int pods)
{
    json_put(replicated, "template.spec", "parallelism", json_integer(pods));
    json_put(replicated, "template.spec", "completions", json_integer(pods));
}

static json_t *container_of(const json_t *replicated)
{
    return json_find(json_at(replicated, "template.spec.template.spec.containers"), "name",
                     TRAINER);
}

static void set_resources(json_t *replicated, const json_t *trainer)
{
    json_t *patch = json_pack("{sO*}", "resources", json_at(trainer, "resourcesPerNode"));
    merge(container_of(replicated), patch);
    json_decref(patch);
}

/* What it runs tells one kind of job from another. */
static void set_program(json_t *replicated, const json_t *trainer)
{
    json_t *patch = json_pack("{sO* sO* sO* sO*}", "image", json_at(trainer, "image"), "command",
                              json_at(trainer, "command"), "args", json_at(trainer, "args"), "env",
                              json_at(trainer, "env"));
    merge(container_of(replicated), patch);
    json_decref(patch);
}

/* With MPI the trainer is the launcher, which may count as one of the nodes. */
static void apply_trainer(json_t *spec, const json_t *trainer)
{
    const json_t *policy = json_at(spec, "mlPolicy");
    bool mpi = json_at(policy, "mpi"),
         launcher_is_node = json_true_at(policy, "mpi.runLauncherAsNode");
    int runtime_nodes = json_int_at(policy, "numNodes", 1),
        nodes = json_int_at(trainer, "numNodes", 0);
    size_t index;
    json_t *replicated;
    json_array_foreach (json_at(spec, "replicatedJobs"), index, replicated) {
        const char *step = json_text_of(json_at(replicated, "template.metadata.labels"),
                                        "trainer.kubeflow.org/trainjob-ancestor-step");
        if (step)
            json_object_set_new(replicated, "replicas", json_integer(1));
        if (text_equal(step, "trainer")) {
            set_pods(replicated, nodes && !mpi ? nodes : runtime_nodes);
            set_resources(replicated, trainer);
            set_program(replicated, trainer);
        } else if (mpi && text_equal(json_text_at(replicated, "name"), TRAINER)) {
            if (nodes)
                set_pods(replicated, MAX(nodes - launcher_is_node, 1));
            if (launcher_is_node)
                set_resources(replicated, trainer);
        }
    }
}

static void list_roles(json_t *json, struct role_list *out)
{
    const char *text = json_text_of(json_at(json, "metadata.annotations"), RUNTIME_COPY_ANNOTATION);
    json_t *spec = out->derived = text ? json_loads(text, 0, NULL) : NULL, *patch;
    size_t index;
    json_array_foreach (json_at(json, PATCHES), index, patch)
        merge(spec, json_at(patch, PATCHED_SPEC));
    apply_trainer(spec, json_at(json, "spec.trainer"));
    job_set_list_roles(spec, json_at(json, "status.jobsStatus"), out);
}

/* The entry of the list at `path` with this value under `key`. Both are made if need be. */
static json_t *open_entry(json_t *json, const char *path, const char *list, const char *key,
                          const char *value)
{
    if (!json_is_array(json_object_get(json_at(json, path), list)))
        json_put(json, path, list, json_array());
    json_t *entries = json_object_get(json_at(json, path), list);
    if (!json_find(entries, key, value))
        json_array_append_new(entries, json_pack("{ss}", key, value));
    return json_find(entries, key, value);
}

static json_t *open_templates(json_t *json)
{
    struct role_list roles = {0};
    list_roles(json, &roles);
    json_t *templates = json_array();
    json_t *patch = open_entry(json, "spec", "runtimePatches", "manager", MANAGER);
    for (size_t i = 0; i < roles.count; i++) {
        json_t *entry =
            open_entry(patch, PATCHED_SPEC, "replicatedJobs", "name", roles.items[i].name);
        if (!json_at(entry, "template.spec.template"))
            json_put(entry, "template.spec", "template", json_object());
        json_array_append(templates, json_at(entry, "template.spec.template"));
    }
    json_decref(roles.derived);
    return templates;
}

void train_job_label_pods(json_t *json, const char *key, const char *value)
{
    json_t *templates = job_kind_of(json) == &train_job_kind ? open_templates(json) : NULL,
           *template;
    size_t index;
    json_array_foreach (templates, index, template)
        json_put(template, "metadata.labels", key, json_string(value));
    json_decref(templates);
}

/* andreas's whole patch is kept, and in its place, since a running TrainJob's may not change. */
static void keep_decision(json_t *json, const json_t *old)
{
    json_t *patches = json_at(json, PATCHES), *patch;
    size_t index;
    json_array_foreach (patches, index, patch)
        if (text_equal(json_text_at(patch, "manager"), MANAGER))
            json_array_remove(patches, index);
    json_array_foreach (json_at(old, PATCHES), index, patch) {
        if (!text_equal(json_text_at(patch, "manager"), MANAGER))
            continue;
        if (!json_is_array(patches))
            json_put(json, "spec", "runtimePatches", patches = json_array());
        json_array_insert_new(patches, MIN(index, json_array_size(patches)), json_deep_copy(patch));
    }
}

static void read_state(const json_t *json, struct operator_state *out)
{
    operator_read_conditions(json, "Complete", out);
    out->stopped &= !job_set_is_active(json_at(json, "status.jobsStatus"));
    out->active_deadline_s = json_number_at(json, "spec.activeDeadlineSeconds", 0);
    out->why_not_nodes = out->why_not_gpus = "a TrainJob's trainer cannot be edited";
}

static const struct operator_kind operator_kind = {
    .roles_key = "runtimePatches",
    .manager = "trainer.kubeflow.org/trainjob-controller",
    .owner_label = JOB_SET_NAME_LABEL,
    .role_label = JOB_SET_ROLE_LABEL,
    .pod_names = {"-", JOB_SET_POD_SUFFIX},
    .list_roles = list_roles,
    .read_state = read_state,
    .open_templates = open_templates,
};

const struct job_kind train_job_kind = {
    .api_version = "trainer.kubeflow.org/v1alpha1",
    .kind = "TrainJob",
    .prefix = "/apis/trainer.kubeflow.org/v1alpha1",
    .resource = "trainjobs",
    .noun = "trainjob",
    .suspend_at = "spec",
    .operator_kind = &operator_kind,
    .keep_decision = keep_decision,
    OPERATOR_OPERATIONS,
};
