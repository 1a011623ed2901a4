#include "gang_owner.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/cache/watch.h"
#include "andreas/jobs/gang.h"

json_t *gang_owner_get(const struct kube_api *api, const json_t *pod)
{
    char *group = NULL;
    struct membership *membership = membership_read(pod, &group);
    json_t *owner = NULL;
    if (membership && gang_kind_owns_pods(membership->kind)) {
        struct kube_ref ref = watch_ref(membership->kind, NULL);
        ref.namespace = json_text_or_empty(pod, "metadata.namespace");
        ref.name = membership->name;
        kube_get(api, &ref, &owner, &(struct error){0});
    }
    membership_free(membership);
    free(group);
    return owner;
}

/* Each resource is its kind and an "s". */
static bool is_of_kind(const char *word, const char *resource)
{
    size_t len = strcspn(word, "./");
    return len + 1 >= strlen(resource) && strncasecmp(word, resource, len) == 0;
}

json_t *gang_owner_called(const struct kube_api *api, const char *namespace, const char *word)
{
    static const enum object_kind kinds[] = {KIND_MPI_JOB, KIND_RAY_CLUSTER,
                                             KIND_LEADER_WORKER_SET};
    const char *slash = strchr(word, '/');
    json_t *owner = NULL;
    for (size_t i = 0; namespace && !owner && i < COUNT_OF(kinds); i++) {
        struct kube_ref ref = watch_ref(kinds[i], NULL);
        ref.namespace = namespace;
        ref.name = slash ? slash + 1 : word;
        if (*ref.name && (!slash || is_of_kind(word, ref.resource)))
            kube_get(api, &ref, &owner, &(struct error){0});
    }
    return owner;
}

const char *gang_owner_term(const json_t *owner, const char *key)
{
    return json_text_of(json_at(owner, ANNOTATIONS), key);
}
