/* What a pod takes from its node, counted as kube-scheduler counts it. */
#pragma once

#include "andreas/config/config.h"
#include "andreas/objects/resource_list.h"

/* Those of a pod's GPUs that it gets through ResourceClaims; see resource_claim.h. */
struct gpu_claims {
    int count;
    bool takes_all; /* of its node's GPUs, whatever the count */
    bool selective; /* a request has CEL selectors, which are not read */
    bool shared;    /* it names a claim, and so has the same GPUs as any other pod that does */
    struct resource_list by_entry; /* of spec.resourceClaims */
    struct resource_list by_class; /* of the claims that will be made for it */
    char *awaited;                 /* one that is not known, and why; or NULL */
};

struct gpu_request {
    char *resource;
    int count;                 /* in all */
    struct gpu_claims *claims; /* or NULL */
};

#define POD_COUNT "pods"

/* A host port is a resource too, named like "hostPort TCP/8080". Each node has WHOLE_PORT of it,
 * which a pod takes whole if it listens on every address. If it names one, it takes 1 of that, and
 * the whole of "hostPort TCP/10.0.0.1:8080". */
#define PORT_PREFIX "hostPort "
enum {
    WHOLE_PORT = 1000
};

struct requests {
    int64_t cpu_milli;
    int64_t memory_bytes;
    struct gpu_request *gpu_requests; /* none is zero; plans are made for the first */
    size_t gpu_request_count;
    struct resource_list others; /* extended resources, huge pages, ephemeral storage and ports */
};

/* spec may be a template, whose limits stand for missing requests. */
struct requests requests_read(const json_t *spec, const struct config *config);
/* The same for a whole Pod. While it is being resized, it holds the larger size. */
struct requests requests_of_pod(const json_t *pod, const struct config *config);
struct requests requests_copy(const struct requests *requests);
void requests_clear(struct requests *requests);

/* Adds GPUs that come through a claim. Returns what is known of all such of the resource. */
struct gpu_claims *requests_claim(struct requests *requests, const char *resource, int gpus);
/* Adds the GPUs that another pod gets in that way. */
void requests_copy_claims(struct requests *requests, const struct requests *from);
/* Of the first request, or NULL. */
static inline const struct gpu_claims *requests_claims(const struct requests *requests)
{
    return requests->gpu_request_count ? requests->gpu_requests[0].claims : NULL;
}
static inline int requests_claimed(const struct requests *requests)
{
    return requests_claims(requests) ? requests_claims(requests)->count : 0;
}
/* Of any resource but CPU and memory, what its containers' own resources state. */
int64_t requests_unclaimed(const struct requests *requests, const char *resource);

int requests_of(const struct requests *requests, const char *resource);
/* Of the first request: 0 and "" if there is none. */
int requests_gpus(const struct requests *requests);
const char *requests_resource(const struct requests *requests);
/* Of any resource but CPU and memory. */
int64_t requests_amount(const struct requests *requests, const char *resource);
/* One by one, all that it takes of a node but CPU, memory and its first kind of GPU, and last its
 * own 1 of POD_COUNT. After that the resource is NULL. */
struct resource_amount requests_other_at(const struct requests *requests, size_t index);
/* Orders the largest first. 0 if they are equal. */
int requests_compare(const struct requests *a, const struct requests *b);
uint64_t requests_digest(uint64_t digest, const struct requests *requests);

int64_t requests_of_container(const json_t *container, const char *resource);
/* The GPUs of the pod's first kind that one of its containers gets, by its limits or its claims. */
int64_t requests_gpus_of_container(const struct requests *requests, const json_t *container);
/* The index of the container whose GPU count can be chosen: the only one that asks for the
 * resource, init containers aside. Else -1. */
int requests_trainer(const json_t *spec, const char *resource);
/* Gives that container so many, if there is one, and no init container more. */
void requests_resize(json_t *spec, const char *resource, int gpus);

/* The whole pod's "requests" or "limits" of one resource, without overhead; -1 if nothing states
 * one. */
int64_t requests_stated(const json_t *spec, const char *list, const char *resource);

/* The port that one of its containers' `ports` takes on the node; 0 for none. */
int requests_host_port(const json_t *spec, const json_t *port);

/* Its init containers and then the others; NULL after the last. */
json_t *requests_container_at(const json_t *spec, size_t index);
