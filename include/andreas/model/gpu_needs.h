/* What a job asks of each of its GPUs. */
#pragma once

#include "andreas/model/gpu.h"

/* Zero asks for nothing. */
struct gpu_needs {
    double memory_gib;
    const char *types; /* names or shell patterns, joined by ", " */
    bool whole;        /* no share or part of a GPU */
};

/* In the order in which they are tried. */
enum gpu_refusal {
    GPU_OF_OTHER_TYPE,
    GPU_NOT_WHOLE,
    GPU_TOO_SMALL, /* or of unknown size */
    GPU_SUITS,
};

enum gpu_refusal gpu_needs_refusal(const struct gpu_needs *needs, const struct gpu_type *type);

/* Whether a pod that asks for this resource asks for shares or parts of GPUs. */
bool gpu_needs_names_part(const char *resource);
