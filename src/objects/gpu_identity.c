#include "gpu_identity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/resource_list.h"

/* The most exact first. A vendor's own label counts only for that vendor's resources. */
static const struct {
    const char *label;
    const char *resource_prefix;
} model_labels[] = {
    {"nvidia.com/gpu.product", "nvidia.com/"},     {"amd.com/gpu.product-name", "amd.com/"},
    {"beta.amd.com/gpu.product-name", "amd.com/"}, {"gpu.intel.com/product", "gpu.intel.com/"},
    {"cloud.google.com/gke-accelerator", ""},      {"karpenter.k8s.aws/instance-gpu-name", ""},
    {"eks.amazonaws.com/instance-gpu-name", ""},   {"k8s.amazonaws.com/accelerator", ""},
    {"karpenter.azure.com/sku-gpu-name", ""},
};

static const char *model_label(const struct labels *labels, const char *resource)
{
    const char *any = NULL;
    for (size_t i = 0; i < COUNT_OF(model_labels); i++) {
        const char *value = labels_get(labels, model_labels[i].label);
        if (value && *value && text_starts(resource, model_labels[i].resource_prefix))
            return value;
        any = any || !value || !*value ? any : value;
    }
    return text_starts(resource, "nvidia.com/") || text_starts(resource, "amd.com/") ? NULL : any;
}

static int number_in(const char *text)
{
    int number;
    return text && text_to_int(text, 0, 1 << 30, &number) ? number : 0;
}

static int label_number(const struct labels *labels, const char *key)
{
    return number_in(labels_get(labels, key));
}

/* Cuts the text at the marker and returns what followed it, or NULL. */
static char *cut_at(char *text, const char *marker)
{
    char *found = strstr(text, marker);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(marker);
}

/* What the labels say of one resource. */
struct offer {
    const struct labels *labels;
    const json_t *capacity;
    const char *resource;
    char device[GPU_NAME_SIZE]; /* the resource without ".shared" */
    const char *slice;          /* the MIG profile that `device` names, or NULL */
    const char *machine;        /* or NULL */
    double memory_gib;          /* by a ResourceSlice; else 0 */
};

/* NVIDIA's labels of a resource are named after it, as in nvidia.com/mig-1g.5gb.memory. */
static const char *own_label(const struct offer *offer, const char *attribute)
{
    char key[2 * GPU_NAME_SIZE];
    snprintf(key, sizeof key, "%s.%s", offer->slice ? offer->device : "nvidia.com/gpu", attribute);
    return text_starts(offer->resource, "amd.com/") ? NULL : labels_get(offer->labels, key);
}

static int own_number(const struct offer *offer, const char *attribute)
{
    return number_in(own_label(offer, attribute));
}

/* For some instance types AWS gives the memory of all GPUs together. */
static double cloud_memory_gib(const struct labels *labels, double nominal_gib)
{
    static const char *const keys[][2] = {
        {"karpenter.k8s.aws/instance-gpu-memory", "karpenter.k8s.aws/instance-gpu-count"},
        {"eks.amazonaws.com/instance-gpu-memory", "eks.amazonaws.com/instance-gpu-count"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        double gib = label_number(labels, keys[i][0]) / 1024.0;
        double each = gib / MAX(label_number(labels, keys[i][1]), 1);
        if (gib > 0)
            return fabs(each - nominal_gib) < 0.15 * nominal_gib ? each : gib;
    }
    return 0;
}

/* Of a card, or of one part where all are divided alike. 0 if no label has it. */
static double labelled_memory_gib(const struct offer *offer, double nominal_gib)
{
    if (offer->memory_gib)
        return offer->memory_gib;
    if (text_starts(offer->resource, "amd.com/")) {
        const char *vram = labels_get(offer->labels, "amd.com/gpu.vram");
        vram = vram ? vram : labels_get(offer->labels, "beta.amd.com/gpu.vram");
        return vram && text_ends(vram, "G") ? fmax((double)strtol(vram, NULL, 10), 0) : 0;
    }
    double gib = label_number(offer->labels, "nvidia.com/gpu.memory") / 1024.0;
    return gib > 0 ? gib : cloud_memory_gib(offer->labels, nominal_gib);
}

/* A driver keeps a little of the memory that a card is sold with: an 80 GiB H100 shows 79.6. */
static void take_memory(struct gpu_type *type, double labelled_gib)
{
    if (labelled_gib > 0 && !type->memory_configured &&
        fabs(labelled_gib - type->memory_gib) > 0.03 * type->memory_gib)
        type->memory_gib = labelled_gib;
}

static struct gpu_type whole_gpu(const struct offer *offer, const char *model,
                                 const struct config *config)
{
    const char *label = *model || !offer->machine ? model : offer->machine;
    struct gpu_type type = {0}, variant;
    bool known = gpu_catalogue_match(label, &type);
    if (known && gpu_catalogue_variant(&type, offer->machine,
                                       labelled_memory_gib(offer, type.memory_gib), &variant)) {
        /* Karpenter's "a100" must not find the operator's entry for the smaller card. */
        config_override_gpu(config, label, &type);
        label = strcasecmp(label, type.name) == 0 ? variant.name : label;
        type = variant;
    }
    if (config_override_gpu(config, label, &type) || known)
        return type;
    type = gpu_type_named(*model ? model : "unknown");
    config_override_gpu(config, type.name, &type);
    return type;
}

/* NULL if nothing says that it is a vGPU. Clouds sell those as fractional instances. */
static const char *vgpu_profile(const struct offer *offer, const char *model)
{
    static const struct {
        const char *machine, *profile;
    } fractional[] = {
        {"g6f.large", "3Q"},
        {"g6f.xlarge", "3Q"},
        {"g6f.2xlarge", "6Q"},
        {"g6f.4xlarge", "12Q"},
        {"gr6f.4xlarge", "12Q"},
        {"Standard_NV6ads_A10_v5", "4Q"},
        {"Standard_NV12ads_A10_v5", "8Q"},
        {"Standard_NV18ads_A10_v5", "12Q"},
    };
    const char *profile = gpu_vgpu_profile(model);
    for (size_t i = 0; !profile && offer->machine && i < COUNT_OF(fractional); i++)
        if (strcasecmp(offer->machine, fractional[i].machine) == 0)
            profile = fractional[i].profile;
    return profile;
}

static bool virtualize(const struct offer *offer, const char *model, struct gpu_type *type)
{
    const char *profile = vgpu_profile(offer, model);
    if (profile)
        return gpu_type_virtualize(type, profile);
    double gib = labelled_memory_gib(offer, type->memory_gib);
    char size[32];
    snprintf(size, sizeof size, "%.0fgb", ceil(gib));
    return gib > 0 && text_equal(labels_get(offer->labels, "nvidia.com/vgpu.present"), "true") &&
           gpu_type_virtualize(type, size);
}

/* Partitions count as amd.com/gpu, or have a resource of their own such as amd.com/cpx_nps4. */
static const char *partition_mode(const struct offer *offer)
{
    if (strstr(offer->resource, "_nps"))
        return offer->resource;
    const char *mode = labels_get(offer->labels, "amd.com/compute-memory-partition");
    mode = mode ? mode : labels_get(offer->labels, "amd.com/gpu.compute-memory-partition");
    return mode ? mode : "";
}

/* False if the resource counts whole GPUs. */
static bool divide(const struct offer *offer, const char *model, const char *slice,
                   const struct config *config, struct gpu_type *type)
{
    if (slice) {
        gpu_type_slice(type, slice);
        return true;
    }
    if (text_starts(offer->resource, "amd.com/"))
        return gpu_type_partition(type, partition_mode(offer));
    bool described =
        gpu_vgpu_profile(model) && config_override_gpu(config, model, &(struct gpu_type){0});
    return !described && virtualize(offer, model, type);
}

/* Below 2 if it is not shared. Where only some devices are, those have the renamed resource. */
static int shares_of(const struct offer *offer, bool marked)
{
    char renamed[2 * GPU_NAME_SIZE];
    snprintf(renamed, sizeof renamed, "%s.shared", offer->device);
    bool is_renamed = text_equal(offer->resource, renamed);
    if (!is_renamed && !marked && resource_quantity(offer->capacity, renamed) > 0)
        return 0;
    int replicas = own_number(offer, "replicas"), devices = own_number(offer, "count");
    int clients = label_number(offer->labels, "cloud.google.com/gke-max-shared-clients-per-gpu");
    if (replicas > 1 || clients > 1 || !(is_renamed || marked))
        return replicas > 1 ? replicas : clients;
    int64_t each = devices ? resource_quantity(offer->capacity, offer->resource) / devices
                           : label_number(offer->labels, "nvidia.com/gpu.replicas");
    return (int)MIN(MAX(each, 2), 1 << 30);
}

/* "A100-SXM4-40GB-MIG-1g.5gb-SHARED" is a share of a slice of an A100. */
struct gpu_type gpu_identify(const struct labels *labels, const json_t *capacity,
                             const char *resource, const struct config *config)
{
    struct offer offer = {labels, capacity, resource,
                          .machine = labels_get(labels, "node.kubernetes.io/instance-type")};
    TEXT_SET(offer.device, resource);
    cut_at(offer.device, ".shared");
    const char *mig = strstr(offer.device, "/mig-");
    offer.slice = mig ? mig + strlen("/mig-") : NULL;

    const char *product =
        offer.slice ? own_label(&offer, "product") : model_label(labels, resource);
    char model[GPU_NAME_SIZE];
    TEXT_SET(model, product ? product : model_label(labels, resource));
    bool marked = cut_at(model, "-SHARED") && product;
    const char *slice = cut_at(model, "-MIG-");
    if (offer.slice || !slice)
        slice = offer.slice ? offer.slice
                            : labels_get(labels, "cloud.google.com/gke-gpu-partition-size");

    struct gpu_type type = whole_gpu(&offer, model, config);
    double labelled_gib = labelled_memory_gib(&offer, type.memory_gib);
    bool is_part = divide(&offer, model, slice, config, &type);
    if (offer.slice)
        labelled_gib = own_number(&offer, "memory") / 1024.0;
    type.memory_configured &= !is_part;
    if (!is_part || labelled_gib < 1.5 * type.memory_gib || !type.memory_gib)
        take_memory(&type, labelled_gib);

    int shares = shares_of(&offer, marked);
    if (shares > 1)
        gpu_type_share(&type, shares);
    if (is_part || shares > 1) {
        /* A label that names only the whole GPU must not undo this. */
        struct gpu_type derived = type;
        config_override_gpu(config, !product || text_equal(product, model) ? type.name : product,
                            &type);
        type.shares = derived.shares;
        type.part = true;
        take_memory(&type, derived.memory_gib);
    }
    return type;
}

struct gpu_type gpu_identify_device(const struct labels *labels, const struct resource_slice *slice,
                                    const struct config *config)
{
    struct offer offer = {labels, NULL, slice->resource,
                          .machine = labels_get(labels, "node.kubernetes.io/instance-type"),
                          .memory_gib = slice->memory_gib};
    char model[GPU_NAME_SIZE];
    TEXT_SET(model, *slice->product ? slice->product : model_label(labels, slice->resource));
    cut_at(model, "-SHARED");
    cut_at(model, "-MIG-");
    struct gpu_type type = whole_gpu(&offer, model, config);
    double memory_gib = labelled_memory_gib(&offer, type.memory_gib);
    type.memory_configured &= !divide(&offer, model, NULL, config, &type);
    take_memory(&type, memory_gib);
    return type;
}
