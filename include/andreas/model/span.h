/* The levels of the network. */
#pragma once

/* How far apart a job's pods are: the narrowest domain that holds them all. */
enum span {
    SPAN_NODE,
    SPAN_CLIQUE, /* one NVLink fabric */
    SPAN_SWITCH,
    SPAN_BLOCK,
    SPAN_CLUSTER,
    SPAN_COUNT,
};

static inline const char *span_name(enum span span)
{
    static const char *const names[SPAN_COUNT] = {"node", "clique", "switch", "block", "cluster"};
    return names[span];
}

/* The level that a job can require by this name, in any letter case; else SPAN_NODE. */
enum span span_required(const char *name);
