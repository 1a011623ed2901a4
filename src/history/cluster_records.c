#include "cluster_records.h"

#include "andreas/base/json.h"

const char *const cluster_group_keys[] = {
    "jobset.sigs.k8s.io/jobset-name", "kueue.x-k8s.io/pod-group-name",
    "scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name", NULL};

const char *cluster_meta(const json_t *object, const char *map, const char *key)
{
    return json_text_of(json_object_get(json_at(object, "metadata"), map), key);
}
