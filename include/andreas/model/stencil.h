/* Splitting a stencil's domain over GPUs. */
#pragma once

#include "andreas/model/fabric.h"

struct stencil {
    int cells[3];                 /* 1 along an axis that the domain lacks */
    int halo;                     /* width in cells */
    double halo_bytes_per_cell;   /* exchanged */
    double memory_bytes_per_cell; /* held; 0 if unknown */
    int split_axes;               /* the code can split this many, counted from the last */
};

struct decomposition {
    int grid[3];  /* GPUs along each axis. Ranks are numbered with the last axis running fastest. */
    double cells; /* of the largest block */
    double interior_share; /* of those, the ones that need no halo, so can hide its exchange */
    double halo_s;
    double halo_inside_s; /* the part of halo_s spent on neighbours in the same node */
    double memory_bytes;
};

/* The grid with the shortest step among those that fit in memory_bytes (0 for no limit). A cell
 * takes cell_s to update. False if there is none. */
bool stencil_decompose(const struct stencil *stencil, const struct fabric *fabric,
                       struct layout layout, double cell_s, bool overlap, double memory_bytes,
                       struct decomposition *out);
