#include "role.h"

#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/objects/opt_in.h"

struct role_spec *role_add(struct role_list *roles, const char *name, json_t *template,
                           long long pods)
{
    roles->cut_short |= roles->count == MAX_ROLES;
    if (roles->cut_short || !json_is_object(json_at(template, "spec")))
        return NULL;
    int count = (int)MAX(MIN(pods, MAX_ROLE_PODS), 0);
    struct role_spec *role = &roles->items[roles->count++];
    *role = (struct role_spec){name, template, count, .completions = count};
    return role;
}

bool role_is_ours(const json_t *json, const struct role_spec *role)
{
    return opt_in_is_set(json) ||
           text_equal(json_text_at(role->template, "spec.schedulerName"), SCHEDULER_NAME);
}
