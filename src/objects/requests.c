#include "andreas/objects/requests.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/quantity.h"
#include "andreas/objects/object.h"

enum {
    MAX_GPUS = 1 << 20, /* larger requests are cut to this, so that sums stay within an int */
    MAX_REQUESTS = 16,
};

int64_t requests_of_container(const json_t *container, const char *resource)
{
    int64_t amount = resource_quantity(json_at(container, "resources.requests"), resource);
    if (amount < 0)
        amount = resource_quantity(json_at(container, "resources.limits"), resource);
    return MAX(amount, 0);
}

static bool is_sidecar(const json_t *container)
{
    return text_equal(json_text_at(container, "restartPolicy"), "Always");
}

json_t *requests_container_at(const json_t *spec, size_t index)
{
    const json_t *first = json_object_get(spec, "initContainers");
    return index < json_array_size(first) ? json_array_get(first, index)
                                          : json_array_get(json_object_get(spec, "containers"),
                                                           index - json_array_size(first));
}

/* One sum over a pod. */
struct sum {
    const json_t *spec;
    const char *resource;
    bool of_limits;
    const json_t *status; /* NULL unless a resize is to be heeded */
    bool infeasible;      /* the kubelet will never grant the size in the spec */
};

static int64_t stated_in(const struct sum *sum, const json_t *holder)
{
    const json_t *resources = json_object_get(holder, "resources");
    int64_t amount = sum->of_limits
                         ? -1
                         : resource_quantity(json_object_get(resources, "requests"), sum->resource);
    return amount < 0 ? resource_quantity(json_object_get(resources, "limits"), sum->resource)
                      : amount;
}

/* `status` is the pod's or a container's. */
static int64_t granted_in(const struct sum *sum, const json_t *status)
{
    int64_t allocated =
        resource_quantity(json_object_get(status, "allocatedResources"), sum->resource);
    int64_t in_force = resource_quantity(json_at(status, "resources.requests"), sum->resource);
    return MAX(allocated, in_force);
}

static int64_t resized(const struct sum *sum, int64_t stated, int64_t granted)
{
    return sum->infeasible && granted >= 0 ? granted : MAX(stated, granted);
}

static int64_t container_amount(const struct sum *sum, const json_t *container,
                                const char *statuses)
{
    int64_t stated = stated_in(sum, container);
    size_t index;
    const json_t *status;
    json_array_foreach (json_object_get(sum->status, statuses), index, status)
        if (text_equal(json_text_of(status, "name"), json_text_of(container, "name")))
            return resized(sum, stated, granted_in(sum, status));
    return stated;
}

/* -1 stands for none. */
static int64_t plus(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? MAX(a, b) : quantity_add(a, b);
}

/* Init containers run one at a time, each beside the sidecars that started before it. */
static int64_t of_containers(const struct sum *sum)
{
    int64_t running = -1, peak = -1;
    size_t index;
    const json_t *container;
    json_array_foreach (json_object_get(sum->spec, "initContainers"), index, container) {
        int64_t with_it = plus(running, container_amount(sum, container, "initContainerStatuses"));
        peak = MAX(peak, with_it);
        if (is_sidecar(container))
            running = with_it;
    }
    json_array_foreach (json_object_get(sum->spec, "containers"), index, container)
        running = plus(running, container_amount(sum, container, "containerStatuses"));
    return MAX(peak, running);
}

/* The pod's own figure wins. Its limit stands for a request only if no container asks, or for huge
 * pages, which cannot be over-committed. */
static int64_t of_pod(const struct sum *sum)
{
    int64_t own = stated_in(sum, sum->spec);
    if (own < 0)
        return of_containers(sum);
    bool is_limit = !sum->of_limits &&
                    !json_object_get(json_at(sum->spec, "resources.requests"), sum->resource);
    int64_t containers =
        is_limit && !text_starts(sum->resource, "hugepages-") ? of_containers(sum) : -1;
    int64_t granted = granted_in(sum, sum->status); /* with the overhead */
    int64_t overhead = resource_quantity(json_object_get(sum->spec, "overhead"), sum->resource);
    return resized(sum, containers < 0 ? own : containers, granted - MAX(overhead, 0));
}

int64_t requests_stated(const json_t *spec, const char *list, const char *resource)
{
    return of_pod(&(struct sum){spec, resource, .of_limits = text_equal(list, "limits")});
}

static int64_t pod_total(struct sum sum, const char *resource)
{
    sum.resource = resource;
    int64_t total =
        plus(of_pod(&sum), resource_quantity(json_object_get(sum.spec, "overhead"), resource));
    return MAX(total, 0);
}

static void add_requests(struct requests *requests, const json_t *spec, const json_t *resources,
                         const struct config *config)
{
    const char *resource;
    json_t *value;
    json_object_foreach ((json_t *)resources, resource, value) {
        if (text_equal(resource, "cpu") || text_equal(resource, "memory") ||
            requests_amount(requests, resource))
            continue;
        int64_t amount = pod_total((struct sum){.spec = spec}, resource);
        if (!config_is_gpu_resource(config, resource))
            resource_list_put(&requests->others, resource, amount);
        else if (amount && requests->gpu_request_count < MAX_REQUESTS)
            *MEM_PUSH(requests->gpu_requests, requests->gpu_request_count) =
                (struct gpu_request){mem_string(resource), (int)MIN(amount, MAX_GPUS), NULL};
    }
}

/* `holder` is a container, or the pod's spec. */
static void add_stated(struct requests *requests, const json_t *spec, const json_t *holder,
                       const struct config *config)
{
    const json_t *resources = json_object_get(holder, "resources");
    add_requests(requests, spec, json_object_get(resources, "limits"), config);
    add_requests(requests, spec, json_object_get(resources, "requests"), config);
}

int requests_host_port(const json_t *spec, const json_t *port)
{
    int number = json_int_at(port, "hostPort", 0);
    return !number && json_true_at(spec, "hostNetwork") ? json_int_at(port, "containerPort", 0)
                                                        : number;
}

static void add_ports(struct requests *requests, const json_t *spec, const json_t *container)
{
    size_t index;
    const json_t *port;
    json_array_foreach (json_object_get(container, "ports"), index, port) {
        int number = requests_host_port(spec, port);
        if (number <= 0)
            continue;
        const char *protocol = json_text_or_empty(port, "protocol"),
                   *address = json_text_or_empty(port, "hostIP");
        bool everywhere = !*address || text_equal(address, "0.0.0.0");
        char name[128];
        protocol = *protocol ? protocol : "TCP";
        snprintf(name, sizeof name, PORT_PREFIX "%.8s/%d", protocol, number);
        resource_list_put(&requests->others, name, everywhere ? WHOLE_PORT : 1);
        snprintf(name, sizeof name, PORT_PREFIX "%.8s/%.64s:%d", protocol, address, number);
        resource_list_put(&requests->others, name, everywhere ? 0 : WHOLE_PORT);
    }
}

static struct requests read_all(struct sum sum, const struct config *config)
{
    struct requests requests = {.cpu_milli = pod_total(sum, "cpu"),
                                .memory_bytes = pod_total(sum, "memory")};
    size_t index;
    const json_t *container;
    json_array_foreach (json_object_get(sum.spec, "containers"), index, container) {
        add_stated(&requests, sum.spec, container, config);
        add_ports(&requests, sum.spec, container);
    }
    json_array_foreach (json_object_get(sum.spec, "initContainers"), index, container) {
        add_stated(&requests, sum.spec, container, config);
        if (is_sidecar(container))
            add_ports(&requests, sum.spec, container);
    }
    add_stated(&requests, sum.spec, sum.spec, config);
    add_requests(&requests, sum.spec, json_object_get(sum.spec, "overhead"), config);
    return requests;
}

struct requests requests_read(const json_t *spec, const struct config *config)
{
    return read_all((struct sum){.spec = spec}, config);
}

/* Statuses are mostly in the order of their containers; where they are not, this only costs time.
 */
static bool has_sizes_in_spec(const json_t *containers, const json_t *statuses)
{
    size_t index;
    const json_t *status;
    json_array_foreach (statuses, index, status) {
        const json_t *container = json_array_get(containers, index);
        const json_t *stated = json_object_get(json_object_get(container, "resources"), "requests");
        const json_t *allocated = json_object_get(status, "allocatedResources");
        const json_t *in_force = json_object_get(json_object_get(status, "resources"), "requests");
        if ((allocated && !json_equal(allocated, stated)) ||
            (in_force && !json_equal(in_force, stated)) ||
            !text_equal(json_text_of(status, "name"), json_text_of(container, "name")))
            return false;
    }
    return true;
}

struct requests requests_of_pod(const json_t *pod, const struct config *config)
{
    const json_t *spec = json_object_get(pod, "spec"), *status = json_object_get(pod, "status");
    if (!json_object_get(spec, "resources") &&
        has_sizes_in_spec(json_object_get(spec, "containers"),
                          json_object_get(status, "containerStatuses")) &&
        has_sizes_in_spec(json_object_get(spec, "initContainers"),
                          json_object_get(status, "initContainerStatuses")))
        return requests_read(spec, config);
    /* The condition replaced the field in Kubernetes 1.33. */
    const json_t *pending = object_condition(pod, "PodResizePending");
    bool infeasible = text_equal(json_text_of(pending, "reason"), "Infeasible") ||
                      text_equal(json_text_of(status, "resize"), "Infeasible");
    return read_all((struct sum){.spec = spec, .status = status, .infeasible = infeasible}, config);
}

struct gpu_claims *requests_claim(struct requests *requests, const char *resource, int gpus)
{
    size_t at = 0;
    while (at < requests->gpu_request_count &&
           !text_equal(requests->gpu_requests[at].resource, resource))
        at++;
    if (at == requests->gpu_request_count)
        *MEM_PUSH(requests->gpu_requests, requests->gpu_request_count) =
            (struct gpu_request){.resource = mem_string(resource)};
    struct gpu_request *request = &requests->gpu_requests[at];
    if (!request->claims)
        request->claims = MEM_NEW(struct gpu_claims, 1);
    gpus = MIN(gpus, MAX_GPUS - request->count);
    request->count += gpus;
    request->claims->count += gpus;
    return request->claims;
}

static struct resource_list list_copy(const struct resource_list *list)
{
    struct resource_list copy = {0};
    for (size_t i = 0; i < list->count; i++)
        resource_list_put(&copy, list->items[i].resource, list->items[i].amount);
    return copy;
}

void requests_copy_claims(struct requests *requests, const struct requests *from)
{
    for (size_t i = 0; i < from->gpu_request_count; i++) {
        const struct gpu_claims *claims = from->gpu_requests[i].claims;
        if (!claims)
            continue;
        struct gpu_claims *copy =
            requests_claim(requests, from->gpu_requests[i].resource, claims->count);
        *copy = *claims;
        copy->by_entry = list_copy(&claims->by_entry);
        copy->by_class = list_copy(&claims->by_class);
        copy->awaited = claims->awaited ? mem_string(claims->awaited) : NULL;
    }
}

static int unclaimed(const struct gpu_request *request)
{
    return request->count - (request->claims ? request->claims->count : 0);
}

int64_t requests_unclaimed(const struct requests *requests, const char *resource)
{
    for (size_t i = 0; i < requests->gpu_request_count; i++)
        if (text_equal(requests->gpu_requests[i].resource, resource))
            return unclaimed(&requests->gpu_requests[i]);
    return resource_list_get(&requests->others, resource);
}

int64_t requests_gpus_of_container(const struct requests *requests, const json_t *container)
{
    const struct gpu_claims *claims = requests_claims(requests);
    int64_t gpus = requests_of_container(container, requests_resource(requests));
    size_t index;
    const json_t *cited;
    json_array_foreach (claims ? json_at(container, "resources.claims") : NULL, index, cited)
        gpus += resource_list_get(&claims->by_entry, json_text_or_empty(cited, "name"));
    /* Without claims, the container may have been resized since its requests were read. */
    return claims ? MIN(gpus, requests_gpus(requests)) : gpus;
}

struct requests requests_copy(const struct requests *requests)
{
    struct requests copy = {.cpu_milli = requests->cpu_milli,
                            .memory_bytes = requests->memory_bytes};
    for (size_t i = 0; i < requests->gpu_request_count; i++)
        *MEM_PUSH(copy.gpu_requests, copy.gpu_request_count) =
            (struct gpu_request){mem_string(requests->gpu_requests[i].resource),
                                 unclaimed(&requests->gpu_requests[i]), NULL};
    requests_copy_claims(&copy, requests);
    copy.others = list_copy(&requests->others);
    return copy;
}

static void claims_free(struct gpu_claims *claims)
{
    if (!claims)
        return;
    resource_list_clear(&claims->by_entry);
    resource_list_clear(&claims->by_class);
    free(claims->awaited);
    free(claims);
}

void requests_clear(struct requests *requests)
{
    for (size_t i = 0; i < requests->gpu_request_count; i++) {
        free(requests->gpu_requests[i].resource);
        claims_free(requests->gpu_requests[i].claims);
    }
    free(requests->gpu_requests);
    resource_list_clear(&requests->others);
    *requests = (struct requests){0};
}

int requests_of(const struct requests *requests, const char *resource)
{
    for (size_t i = 0; i < requests->gpu_request_count; i++)
        if (text_equal(requests->gpu_requests[i].resource, resource))
            return requests->gpu_requests[i].count;
    return 0;
}

int requests_gpus(const struct requests *requests)
{
    return requests->gpu_request_count ? requests->gpu_requests[0].count : 0;
}

const char *requests_resource(const struct requests *requests)
{
    return requests->gpu_request_count ? requests->gpu_requests[0].resource : "";
}

int64_t requests_amount(const struct requests *requests, const char *resource)
{
    return requests_of(requests, resource) + resource_list_get(&requests->others, resource);
}

struct resource_amount requests_other_at(const struct requests *requests, size_t index)
{
    size_t more_gpus = requests->gpu_request_count ? requests->gpu_request_count - 1 : 0;
    if (index < more_gpus)
        return (struct resource_amount){requests->gpu_requests[index + 1].resource,
                                        requests->gpu_requests[index + 1].count};
    index -= more_gpus;
    if (index < requests->others.count)
        return requests->others.items[index];
    return (struct resource_amount){index == requests->others.count ? POD_COUNT : NULL, 1};
}

int requests_compare(const struct requests *a, const struct requests *b)
{
    const int64_t gaps[] = {requests_gpus(b) - requests_gpus(a), b->cpu_milli - a->cpu_milli,
                            b->memory_bytes - a->memory_bytes};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i])
            return gaps[i] > 0 ? 1 : -1;
    if (!a->others.count && !b->others.count && a->gpu_request_count < 2 &&
        b->gpu_request_count < 2 && !requests_claims(a) && !requests_claims(b))
        return 0;
    uint64_t left = requests_digest(0, a), right = requests_digest(0, b);
    return (left > right) - (left < right);
}

uint64_t requests_digest(uint64_t digest, const struct requests *requests)
{
    digest = digest_number(digest, (double)requests->cpu_milli);
    digest = digest_number(digest, (double)requests->memory_bytes);
    for (size_t i = 0; i < requests->gpu_request_count; i++)
        digest = digest_number(digest_text(digest, requests->gpu_requests[i].resource),
                               requests->gpu_requests[i].count);
    const struct gpu_claims *claims = requests_claims(requests);
    if (claims) {
        digest = digest_number(digest_text(digest, claims->awaited),
                               4 * claims->count + 2 * claims->takes_all + claims->shared);
        digest = resource_list_digest(digest, &claims->by_class);
    }
    return resource_list_digest(digest, &requests->others);
}

/* Requests are already filled in from limits, and the two must agree. */
static void set_gpus(json_t *container, const char *resource, int gpus)
{
    json_put(container, "resources.limits", resource, json_sprintf("%d", gpus));
    json_put(container, "resources.requests", resource, json_sprintf("%d", gpus));
}

void requests_resize(json_t *spec, const char *resource, int gpus)
{
    int trainer = requests_trainer(spec, resource);
    if (trainer < 0)
        return;
    set_gpus(json_array_get(json_at(spec, "containers"), (size_t)trainer), resource, gpus);
    size_t index;
    json_t *container;
    json_array_foreach (json_at(spec, "initContainers"), index, container)
        if (requests_of_container(container, resource) > gpus)
            set_gpus(container, resource, gpus);
}

int requests_trainer(const json_t *spec, const char *resource)
{
    size_t index;
    const json_t *container;
    json_array_foreach (json_object_get(spec, "initContainers"), index, container)
        if (is_sidecar(container) && requests_of_container(container, resource))
            return -1;
    int trainer = -1;
    json_array_foreach (json_object_get(spec, "containers"), index, container) {
        if (!requests_of_container(container, resource))
            continue;
        if (trainer >= 0)
            return -1;
        trainer = (int)index;
    }
    return trainer;
}
