#include "claims.h"

#include "andreas/base/json.h"
#include "annotations.h"

static bool cites_claims(const struct job_kind *kind, const json_t *object)
{
    json_t *templates = kind ? kind->templates(object) : json_pack("[O]", object), *template;
    size_t index;
    bool cites = false;
    json_array_foreach (templates, index, template)
        cites |= json_array_size(json_at(template, "spec.resourceClaims")) > 0;
    json_decref(templates);
    return cites;
}

void claims_warn(struct admission_request *request, const struct job_kind *kind,
                 const struct job_spec *spec, const struct requests *requests)
{
    const struct gpu_claims *claims = requests_claims(requests);
    struct gpu_needs needs =
        job_annotations_gpu_needs(&spec->annotations, requests_resource(requests), true);
    if (claims && claims->selective && !needs.types && !needs.memory_gib)
        admission_warn(request,
                       "andreas does not read a claim's selectors, and may lose time on GPUs that "
                       "they rule out; say which will do in " ANNOTATION_PREFIX
                       "gpu-types or " ANNOTATION_PREFIX "gpu-memory");
    if (!requests_gpus(requests) && cites_claims(kind, request->object))
        admission_warn(request, "its claims give it no GPUs of its own from a DeviceClass in "
                                "andreas's draDrivers, so it is not planned and starts at once");
}
