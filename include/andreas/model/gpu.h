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
};

/* Whether users may write `name`, in any letter case, for this type. */
bool gpu_type_is_called(const struct gpu_type *type, const char *name);

/* Looks up a product label, a cloud's model label or an instance type by its whole words, so that
 * T400 is no T4. */
bool gpu_catalogue_match(const char *label, struct gpu_type *out);

/* The catalogue's entry of this name, else an unknown type of this name. */
struct gpu_type gpu_type_named(const char *name);

/* Turns a whole GPU into one MIG device ("1g.5gb"), or one of several shares. */
void gpu_type_slice(struct gpu_type *type, const char *mig_profile);
void gpu_type_share(struct gpu_type *type, int shares);
