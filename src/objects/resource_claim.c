#include "andreas/objects/resource_claim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/job_spec.h"

enum {
    MOST_GPUS = 1 << 16,
    ALL_DEVICES_CHARGE = 32, /* what Kubernetes charges a quota for allocationMode All */
    /* Kubernetes cuts the start of a generated name to this. */
    LONGEST_NAME_PREFIX = 58,
};

static void add_gpus(struct resource_claim *claim, const struct config_driver *driver, int count)
{
    if (!claim->resource)
        claim->resource = mem_string(driver->resource);
    if (text_equal(claim->resource, driver->resource))
        claim->gpus = MIN(claim->gpus + count, MOST_GPUS);
}

/* Of alternatives, the first is planned for. */
static void read_request(struct resource_claim *claim, const json_t *request,
                         const struct config *config)
{
    const json_t *exactly = json_object_get(request, "exactly");
    const json_t *wanted =
        exactly ? exactly : json_array_get(json_object_get(request, "firstAvailable"), 0);
    const char *class = json_text_or_empty(wanted, "deviceClassName");
    const struct config_driver *driver = config_driver_of_class(config, class);
    if (!driver || json_true_at(wanted, "adminAccess"))
        return;
    bool all = text_equal(json_text_of(wanted, "allocationMode"), "All");
    int count = all ? 1 : MIN(MAX(json_int_at(wanted, "count", 1), 1), MOST_GPUS);
    claim->takes_all |= all;
    claim->selective |= json_array_size(json_object_get(wanted, "selectors")) > 0;
    add_gpus(claim, driver, count);
    resource_list_put(&claim->by_class, class,
                      resource_list_get(&claim->by_class, class) +
                          (all ? ALL_DEVICES_CHARGE : count));
}

static bool repeats_device(const json_t *results, size_t index)
{
    const json_t *result = json_array_get(results, index);
    while (index-- > 0) {
        const json_t *earlier = json_array_get(results, index);
        if (!json_true_at(earlier, "adminAccess") &&
            json_equal(json_at(earlier, "device"), json_at(result, "device")) &&
            json_equal(json_at(earlier, "driver"), json_at(result, "driver")) &&
            json_equal(json_at(earlier, "pool"), json_at(result, "pool")))
            return true;
    }
    return false;
}

/* Whichever class it went through. NVIDIA's driver tells in a device's name if it is a part. */
static void read_allocation(struct resource_claim *claim, const json_t *results,
                            const struct config *config)
{
    size_t index;
    const json_t *result;
    claim->gpus = 0;
    json_array_foreach (results, index, result) {
        const struct config_driver *driver =
            config_driver_named(config, json_text_of(result, "driver"));
        const char *device = json_text_or_empty(result, "device");
        if (driver && !json_true_at(result, "adminAccess") && !strstr(device, "mig-") &&
            !strstr(device, "vfio") && !repeats_device(results, index))
            add_gpus(claim, driver, 1);
    }
}

static void claim_clear(struct object *object)
{
    struct resource_claim *claim = (struct resource_claim *)object;
    free(claim->resource);
    free(claim->first_user);
    resource_list_clear(&claim->by_class);
}

struct resource_claim *resource_claim_decode(enum object_kind kind, const json_t *json,
                                             const struct config *config)
{
    struct resource_claim *claim = object_new(sizeof *claim, kind, json, claim_clear);
    size_t index;
    const json_t *request, *results = json_at(json, "status.allocation.devices.results");
    json_array_foreach (json_at(json, kind == KIND_CLAIM_TEMPLATE ? "spec.spec.devices.requests"
                                                                  : "spec.devices.requests"),
                        index, request)
        read_request(claim, request, config);
    if (results)
        read_allocation(claim, results, config);
    const char *user = json_text_of(json_array_get(json_at(json, "status.reservedFor"), 0), "name");
    claim->first_user = user ? mem_string(user) : NULL;
    uint64_t digest = digest_text(digest_text(0, claim->resource), claim->first_user);
    claim->object.digest = resource_list_digest(
        digest_number(digest, 2 * claim->gpus + claim->takes_all), &claim->by_class);
    return claim;
}

/* A pod, or an object with pod templates, whose claims are being looked up. */
struct lookup {
    const json_t *object;
    bool is_pod;
    const struct decoder *decoder;
    bool awaits; /* the last that was not found may yet come */
};

static struct resource_claim *find(struct lookup *lookup, enum object_kind kind, const char *name)
{
    const struct claim_finder *finder = &lookup->decoder->claims;
    return name ? finder->find(finder->context, kind,
                               json_text_or_empty(lookup->object, "metadata.namespace"), name,
                               &lookup->awaits)
                : NULL;
}

/* The claim that was made for the pod from a template, or NULL. */
static const char *made_for(const json_t *pod, const char *entry)
{
    size_t index;
    const json_t *status;
    json_array_foreach (json_at(pod, "status.resourceClaimStatuses"), index, status)
        if (text_equal(json_text_of(status, "name"), entry))
            return json_text_of(status, "resourceClaimName");
    return NULL;
}

static const char *annotation(const struct lookup *lookup, const char *key)
{
    return json_text_of(json_at(lookup->object, "metadata.annotations"), key);
}

/* Its accounts are open until it is booked, whoever has the claim by then. */
static bool has_run(const struct lookup *lookup)
{
    const char *phase = json_text_at(lookup->object, "status.phase"),
               *text = annotation(lookup, STATUS_ANNOTATION);
    if (lookup->is_pod && (text_equal(phase, "Succeeded") || text_equal(phase, "Failed")))
        return true;
    json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    struct job_status *status = job_status_from_json(json);
    bool started = status && status->first_start_s;
    job_status_free(status);
    json_decref(json);
    return started;
}

/* A job's pods are named after it. */
static bool is_anothers(const struct lookup *lookup, const struct resource_claim *claim)
{
    const char *name = json_text_or_empty(lookup->object, "metadata.name");
    size_t len = MIN(strlen(name), LONGEST_NAME_PREFIX);
    if (!claim->first_user)
        return false;
    bool own = lookup->is_pod ? text_equal(claim->first_user, name)
                              : len && strncmp(claim->first_user, name, len) == 0 &&
                                    (len == LONGEST_NAME_PREFIX || claim->first_user[len] == '-');
    return !own && !has_run(lookup);
}

/* It is being admitted, or andreas has taken charge of it. */
static bool is_to_be_held(const struct lookup *lookup, const json_t *spec)
{
    return !*json_text_or_empty(lookup->object, "metadata.resourceVersion") ||
           annotation(lookup, QUEUED_ANNOTATION) || annotation(lookup, STATUS_ANNOTATION) ||
           (lookup->is_pod && text_equal(json_text_of(spec, "schedulerName"), SCHEDULER_NAME) &&
            !json_object_get(spec, "nodeName"));
}

static void add_claim(struct requests *requests, const json_t *entry,
                      const struct resource_claim *claim)
{
    struct gpu_claims *claims = requests_claim(requests, claim->resource, claim->gpus);
    claims->takes_all |= claim->takes_all;
    claims->selective |= claim->selective;
    claims->shared |= json_object_get(entry, "resourceClaimName") != NULL;
    resource_list_put(&claims->by_entry, json_text_or_empty(entry, "name"), claim->gpus);
    for (size_t i = 0; claim->object.kind == KIND_CLAIM_TEMPLATE && i < claim->by_class.count;
         i++) {
        const struct resource_amount *each = &claim->by_class.items[i];
        resource_list_put(&claims->by_class, each->resource,
                          resource_list_get(&claims->by_class, each->resource) + each->amount);
    }
}

static void await(struct requests *requests, char *what, const struct config *config)
{
    bool any = requests_gpus(requests);
    struct gpu_claims *claims = requests_claim(
        requests, any ? requests_resource(requests) : config->drivers->resource, !any);
    claims->awaited = what;
}

void resource_claims_add(struct requests *requests, const json_t *object, const json_t *spec,
                         const struct decoder *decoder)
{
    const json_t *entries = json_object_get(spec, "resourceClaims"), *entry;
    if (!entries || !decoder->claims.find || !decoder->config->driver_count)
        return;
    struct lookup lookup = {object, spec == json_object_get(object, "spec"), .decoder = decoder};
    char *awaited = NULL;
    size_t index;
    json_array_foreach (entries, index, entry) {
        const char *name = json_text_of(entry, "resourceClaimName"),
                   *template = json_text_of(entry, "resourceClaimTemplateName");
        struct resource_claim *claim =
            find(&lookup, KIND_RESOURCE_CLAIM,
                 name ? name : made_for(object, json_text_of(entry, "name")));
        claim = claim ? claim : find(&lookup, KIND_CLAIM_TEMPLATE, template);
        if (claim && claim->gpus && !is_anothers(&lookup, claim))
            add_claim(requests, entry, claim);
        if (!claim && lookup.awaits && !awaited && (name || template) &&
            is_to_be_held(&lookup, spec))
            awaited = mem_printf("ResourceClaim%s %s, which does not exist", name ? "" : "Template",
                                 name ? name : template);
        object_drop(claim);
    }
    if (awaited)
        await(requests, awaited, decoder->config);
}
