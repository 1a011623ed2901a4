#include "andreas/jobs/job_roles.h"

#include <strings.h>

const struct job_role *job_roles_find(const struct job_roles *roles, const struct pod *pod)
{
    const char *name =
        roles && pod->spec ? labels_get(&pod->spec->pod_labels, roles->role_label) : NULL;
    for (size_t i = 0; name && i < roles->count; i++)
        if (strcasecmp(roles->items[i].name, name) == 0)
            return &roles->items[i];
    return NULL;
}
