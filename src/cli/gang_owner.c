#include "gang_owner.h"

#include <stdlib.h>

#include "andreas/base/json.h"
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

const char *gang_owner_term(const json_t *owner, const char *key)
{
    return json_text_of(json_at(owner, ANNOTATIONS), key);
}
