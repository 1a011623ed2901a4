/* GPU types, and the built-in catalogue of common ones. */
#pragma once

#include <stdbool.h>

enum {
    GPU_NAME_SIZE = 80
};

enum gpu_figures {
    FIGURES_UNKNOWN,    /* a model that nobody described: middling defaults */
    FIGURES_ESTIMATED,  /* from the catalogue */
    FIGURES_CONFIGURED, /* from the operator */
};

struct gpu_type {
    char name[GPU_NAME_SIZE];
    const char *family; /* "A100" for "A100-80GB", or NULL; static */
    double base_watts;
    double gpu_watts;
    double speed;      /* a V100 is 1 */
    double memory_gib; /* 0 if unknown */
    enum gpu_figures figures;
    int shares;             /* of one device, if this is one of them; else 0 */
    bool part;              /* a share, a MIG device, a vGPU or a partition */
    bool memory_configured; /* then no label changes it */
};

/* Whether users may write `name`, in any letter case, for this type. */
bool gpu_type_is_called(const struct gpu_type *type, const char *name);

/* Looks up a product label, a cloud's model label or an instance type by its whole words, so that
 * T400 is no T4. */
bool gpu_catalogue_match(const char *label, struct gpu_type *out);

/* The entry of a model's family, such as A100-80GB for A100, that the instance type or the memory
 * points to. Either may be unknown, as NULL or 0. False if the model's own entry fits. */
bool gpu_catalogue_variant(const struct gpu_type *model, const char *machine, double memory_gib,
                           struct gpu_type *out);

/* A type of this name, with the figures of the catalogue's entry, of a part of one
 * ("A100-MIG-1g.5gb") or of a vendor's product ("NVIDIA-H800"); else unknown. */
struct gpu_type gpu_type_named(const char *name);

/* The "4Q" of "NVIDIA-A16-4Q", or NULL if the product is no vGPU. */
const char *gpu_vgpu_profile(const char *product);

/* Each turns a whole GPU into a part: a MIG device ("1g.5gb"), a vGPU ("4Q"), or one of AMD's
 * partitions ("cpx_nps4"). The last two return false where that is the whole GPU. */
void gpu_type_slice(struct gpu_type *type, const char *mig_profile);
bool gpu_type_virtualize(struct gpu_type *type, const char *vgpu_profile);
bool gpu_type_partition(struct gpu_type *type, const char *mode);
/* Turns a GPU, or a part, into one of several that take turns on it. */
void gpu_type_share(struct gpu_type *type, int shares);

/* How many devices it takes to give a pod this many of the type: shares of one count once. */
int gpu_type_devices(const struct gpu_type *type, int count);
