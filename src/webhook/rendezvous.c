#include "rendezvous.h"

#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "annotations.h"

static const json_t *variable_named(const json_t *container, const char *name)
{
    size_t index;
    const json_t *variable;
    json_array_foreach (json_at(container, "env"), index, variable)
        if (text_equal(json_text_at(variable, "name"), name))
            return variable;
    return NULL;
}

static bool mentions_address(const json_t *words)
{
    static const char *const marks[] = {"master-addr", "master_addr", "rdzv-endpoint",
                                        "rdzv_endpoint"};
    size_t index;
    const json_t *word;
    json_array_foreach (words, index, word)
        for (size_t i = 0; json_is_string(word) && i < COUNT_OF(marks); i++)
            if (strcasestr(json_string_value(word), marks[i]))
                return true;
    return false;
}

/* What envFrom holds cannot be seen, so it may. */
static bool may_name_address(const json_t *container)
{
    return variable_named(container, "PET_MASTER_ADDR") ||
           variable_named(container, "PET_RDZV_ENDPOINT") ||
           variable_named(container, "MASTER_ADDR") ||
           mentions_address(json_at(container, "command")) ||
           mentions_address(json_at(container, "args")) ||
           json_array_size(json_at(container, "envFrom"));
}

/* The pod webhook gives PET_NNODES to a gang with `nodes` or a subdomain, and the address only to
 * one with a subdomain. */
static bool is_stranded(const struct job *job, const json_t *object)
{
    const struct counts *nodes = &job->spec->annotations.nodes;
    const json_t *spec = json_at(object, "spec.template.spec"), *container;
    int most = nodes->count ? nodes->values[nodes->count - 1] : job_parallelism(job);
    if (!job->gang || job->control != CONTROL_JOB || most < 2 || json_text_at(spec, "subdomain"))
        return false;
    size_t index;
    json_array_foreach (json_at(spec, "containers"), index, container) {
        const json_t *own = variable_named(container, "PET_NNODES");
        bool has_peers = own ? !text_equal(json_text_at(own, "value"), "1") : nodes->count > 0;
        if (has_peers && requests_gpus_of_container(job_requests(job), container) &&
            !may_name_address(container))
            return true;
    }
    return false;
}

void rendezvous_check(struct admission_request *request, const struct job *job,
                      const struct job *old)
{
    if (is_stranded(job, request->object) && !(old && is_stranded(old, request->old)))
        admission_warn(request,
                       "its pods get PET_NNODES but no rendezvous address, so torchrun cannot join "
                       "them: set the pod's subdomain to a headless Service, or set "
                       "PET_MASTER_ADDR or PET_RDZV_ENDPOINT");
}
