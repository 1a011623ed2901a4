#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/requests.h"
#include "cluster_records.h"

/* Copies the value at a path. After a "[]", the rest of the path is of each item of a list. */
static void copy_path(const json_t *from, const char *path, json_t *to)
{
    size_t len = strcspn(path, ".[");
    char key[64];
    text_copy(key, MIN(len + 1, sizeof key), path);
    json_t *value = json_object_get(from, key), *copy = json_object_get(to, key);
    if (!value || !path[len]) {
        json_object_set_new(to, key, json_deep_copy(value));
        return;
    }
    if (!copy)
        json_object_set_new(to, key, copy = path[len] == '[' ? json_array() : json_object());
    if (path[len] == '.')
        copy_path(value, path + len + 1, copy);
    for (size_t i = 0; path[len] == '[' && i < json_array_size(value); i++) {
        if (i == json_array_size(copy))
            json_array_append_new(copy, json_object());
        copy_path(json_array_get(value, i), path + len + strlen("[]."), json_array_get(copy, i));
    }
}

static void copy_paths(const json_t *from, const char *prefix, const char *const *paths, json_t *to)
{
    for (; *paths; paths++) {
        char *path = mem_printf("%s%s", prefix, *paths);
        copy_path(from, path, to);
        free(path);
    }
}

static void copy_meta(const json_t *from, const char *map, const char *key, json_t *to)
{
    char *path = mem_printf("metadata.%s", map);
    if (cluster_meta(from, map, key))
        json_put(to, path, key, json_string(cluster_meta(from, map, key)));
    free(path);
}

/* Any node may come to have GPUs by a ResourceSlice. */
static bool may_concern_gpus(const struct config *config, const char *kind, const json_t *object)
{
    if (text_equal(kind, "ResourceSlice"))
        return config_driver_named(config, json_text_at(object, "spec.driver"));
    bool is_pod = text_equal(kind, "Pod");
    if (!is_pod && !text_equal(kind, "Job"))
        return true;
    const json_t *spec = json_at(object, is_pod ? "spec" : "spec.template.spec");
    struct requests requests = requests_read(spec, config);
    bool asks = requests_gpus(&requests) || json_array_size(json_at(spec, "resourceClaims"));
    requests_clear(&requests);
    return asks;
}

json_t *cluster_history_excerpt(const struct cluster_history *cluster, const char *kind,
                                const json_t *object)
{
    static const char *const identity[] = {"name", "namespace", "uid", "creationTimestamp", NULL};
    static const char *const of_node[] = {"metadata.labels", "status.capacity",
                                          "status.allocatable", NULL};
    static const char *const of_slice[] = {"spec.driver",
                                           "spec.nodeName",
                                           "spec.pool",
                                           "spec.devices[].name",
                                           "spec.devices[].attributes",
                                           "spec.devices[].capacity",
                                           NULL};
    static const char *const of_claim[] = {"spec.devices.requests", "spec.spec.devices.requests",
                                           "status.allocation.devices.results", NULL};
    static const char *const of_pod_spec[] = {
        "containers[].resources", "initContainers[].resources", "initContainers[].restartPolicy",
        "resourceClaims", NULL};
    static const char *const of_work[] = {
        "metadata.ownerReferences",
        "spec.nodeName",
        "spec.activeDeadlineSeconds",
        "spec.parallelism",
        "spec.completions",
        "status.phase",
        "status.resourceClaimStatuses",
        "status.startTime",
        "status.completionTime",
        "status.conditions[].type",
        "status.conditions[].status",
        "status.conditions[].lastTransitionTime",
        "status.containerStatuses[].state.running.startedAt",
        "status.containerStatuses[].state.terminated.startedAt",
        "status.containerStatuses[].state.terminated.finishedAt",
        "status.initContainerStatuses[].state.terminated.finishedAt",
        NULL};
    if (!may_concern_gpus(cluster->config, kind, object))
        return NULL;
    json_t *excerpt = json_pack("{s:s}", "kind", kind);
    copy_paths(object, "metadata.", identity, excerpt);
    if (!text_equal(kind, "Pod") && !text_equal(kind, "Job")) {
        copy_paths(object, "",
                   text_equal(kind, "Node")            ? of_node
                   : text_equal(kind, "ResourceSlice") ? of_slice
                                                       : of_claim,
                   excerpt);
        return excerpt;
    }
    copy_paths(object, text_equal(kind, "Pod") ? "spec." : "spec.template.spec.", of_pod_spec,
               excerpt);
    copy_paths(object, "", of_work, excerpt);
    copy_meta(object, "annotations", DEADLINE_ANNOTATION, excerpt);
    for (size_t i = 0; cluster_group_keys[i]; i++) {
        copy_meta(object, "labels", cluster_group_keys[i], excerpt);
        copy_meta(object, "annotations", cluster_group_keys[i], excerpt);
    }
    return excerpt;
}
