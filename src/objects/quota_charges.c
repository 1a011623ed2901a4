#include "quota_charges.h"

#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/quantity.h"
#include "andreas/objects/policy.h"
#include "limit_range.h"

#define REQUESTS "requests."
#define LIMITS "limits."
#define OF_CLASS ".storageclass.storage.k8s.io/"
#define OF_DEVICE_CLASS ".deviceclass.resource.k8s.io/devices"

static bool is_compute(const char *resource)
{
    return text_equal(resource, "cpu") || text_equal(resource, "memory");
}

static bool is_native(const char *resource)
{
    return is_compute(resource) || text_equal(resource, "ephemeral-storage");
}

/* The resource whose requests the key counts, or NULL. Kubernetes counts an extended resource only
 * under "requests.". */
static const char *requested_under(const char *key)
{
    if (text_starts(key, REQUESTS))
        return key + strlen(REQUESTS);
    return is_native(key) || text_starts(key, "hugepages-") ? key : NULL;
}

static const char *limited_under(const char *key)
{
    return text_starts(key, LIMITS) && is_native(key + strlen(LIMITS)) ? key + strlen(LIMITS)
                                                                       : NULL;
}

/* For the claims that are made with the pod. */
static int64_t storage_charge(const json_t *pod, const char *key)
{
    int64_t sum = 0;
    size_t index;
    const json_t *claim;
    json_array_foreach (json_object_get(pod, "ephemeralClaims"), index, claim) {
        const char *class = json_text_or_empty(claim, "class"), *plain = key;
        if (text_starts(key, class) && text_starts(key + strlen(class), OF_CLASS))
            plain += strlen(class) + strlen(OF_CLASS);
        int64_t size = resource_quantity(claim, "storage");
        if (text_equal(plain, REQUESTS "storage"))
            sum = quantity_add(sum, MAX(size, 0));
        sum += text_equal(plain, "persistentvolumeclaims") ||
               text_equal(plain, "count/persistentvolumeclaims");
    }
    return sum;
}

/* Of the claims that have yet to be made for it. */
static int64_t device_charge(const struct gpu_claims *claims, const char *key)
{
    for (size_t i = 0; claims && i < claims->by_class.count; i++) {
        const char *class = claims->by_class.items[i].resource;
        if (text_starts(key, class) && text_equal(key + strlen(class), OF_DEVICE_CLASS))
            return claims->by_class.items[i].amount;
    }
    return 0;
}

static int64_t charge_of(const struct requests *requests, const json_t *pod, const char *key)
{
    const char *requested = requested_under(key), *limited = limited_under(key);
    if (text_equal(key, "pods") || text_equal(key, "count/pods"))
        return 1;
    if (text_ends(key, OF_DEVICE_CLASS))
        return device_charge(requests_claims(requests), key);
    if (limited) {
        int64_t limit = requests_stated(pod, "limits", limited);
        int64_t overhead = resource_quantity(json_object_get(pod, "overhead"), limited);
        return limit > 0 ? quantity_add(limit, MAX(overhead, 0)) : 0;
    }
    if (is_compute(requested))
        return text_equal(requested, "cpu") ? requests->cpu_milli : requests->memory_bytes;
    return requested && !text_equal(requested, "storage") ? requests_unclaimed(requests, requested)
                                                          : storage_charge(pod, key);
}

/* A quota on CPU or memory refuses a container that states none, unless the pod has resources of
 * its own. */
static char *unstated(const struct quota *quota, const json_t *pod, const char *key)
{
    const char *limited = limited_under(key), *resource = limited ? limited : requested_under(key);
    if (!is_compute(resource) || json_object_size(json_at(pod, "resources.requests")) ||
        json_object_size(json_at(pod, "resources.limits")))
        return NULL;
    const json_t *container;
    for (size_t i = 0; (container = requests_container_at(pod, i)); i++)
        if (!json_object_get(
                json_at(container, limited ? "resources.limits" : "resources.requests"), resource))
            return mem_printf("ResourceQuota %s counts %s, and %s states no %s of %s",
                              quota->object.name, key, container_name_at(pod, i).text,
                              limited ? "limit" : "request", resource);
    return NULL;
}

/* A template shows its resources without the overhead, which does not count here. */
static bool is_best_effort(const struct requests *requests, const json_t *pod)
{
    if (!json_object_get(pod, "containers"))
        return !requests->cpu_milli && !requests->memory_bytes;
    return requests_stated(pod, "requests", "cpu") <= 0 &&
           requests_stated(pod, "limits", "cpu") <= 0 &&
           requests_stated(pod, "requests", "memory") <= 0 &&
           requests_stated(pod, "limits", "memory") <= 0;
}

/* A pod that exists has been charged for all but the claims that Kubernetes makes after it. */
static void await_claim(struct pod_needs *needs, const struct quota *quota)
{
    if (!needs->awaited)
        needs->awaited =
            mem_printf("ResourceClaims that Kubernetes makes only if ResourceQuota %s has room",
                       quota->object.name);
}

char *quota_charges_add(struct pod_needs *needs, const json_t *pod, struct rule_list quotas)
{
    const struct quota_scope scope = {
        json_text_of(pod, "priorityClassName"), json_true_at(pod, "terminating"),
        is_best_effort(&needs->requests, pod), json_true_at(pod, "crossesNamespaces")};
    char *refusal = NULL;
    for (size_t i = 0; i < quotas.count; i++) {
        const struct quota *quota = (const struct quota *)quotas.items[i];
        const char *key;
        json_t *value, *keys = quota_covers(quota, &scope) ? quota->hard : NULL;
        json_object_foreach (keys, key, value) {
            int64_t hard = resource_quantity(quota->hard, key),
                    amount = charge_of(&needs->requests, pod, key);
            refusal = refusal ? refusal : unstated(quota, pod, key);
            if (hard < 0 || amount <= 0)
                continue;
            if (text_ends(key, OF_DEVICE_CLASS) && !json_object_get(pod, "containers"))
                await_claim(needs, quota);
            else
                *MEM_PUSH(needs->charges, needs->charge_count) = (struct quota_charge){
                    mem_string(quota->object.name), mem_string(key), hard, amount,
                    !requests_claims(&needs->requests) &&
                        text_equal(requested_under(key), requests_resource(&needs->requests))};
        }
    }
    return refusal;
}
