#include "andreas/objects/opt_in.h"

#include "andreas/base/json.h"
#include "andreas/base/text.h"

bool opt_in_is_set(const json_t *object)
{
    return json_text_of(json_at(object, "metadata.annotations"), OPTED_IN_ANNOTATION);
}

bool opt_in_label_is(const json_t *object, const char *value)
{
    return text_equal(json_text_of(json_at(object, "metadata.labels"), MANAGED_LABEL), value);
}

bool opt_in_is_open(const json_t *pod)
{
    const char *scheduler = json_text_or_empty(pod, "spec.schedulerName");
    return (!*scheduler || text_equal(scheduler, DEFAULT_SCHEDULER_NAME)) &&
           !*json_text_or_empty(pod, "spec.nodeName");
}
