#include "andreas/model/fabric.h"

#include <math.h>

const struct fabric fabric_default = {
    .gpu = {.latency_s = 1e-6, .bytes_per_s = 25e9},
    .nic = {.latency_s = 10e-6, .bytes_per_s = 12.5e9},
    .nics = 1,
    .messages_per_s = 1e6,
    .launch_s = 10e-6,
    .oversubscription = 2,
    .switch_latency_s = 2e-6,
    .transfer = TRANSFER_PIPELINED,
    .host = {.latency_s = 5e-6, .bytes_per_s = 24e9},
    .chunk_bytes = 1 << 20,
    .eager_bandwidth_share = 1,
    .bulk_latency_factor = 1,
};

int layout_gpus_per_node(struct layout layout)
{
    return (layout.gpus + layout.nodes - 1) / layout.nodes;
}

static double nics_in_use(const struct fabric *fabric, struct layout layout)
{
    return fmin(fabric->nics, layout_gpus_per_node(layout));
}

/* From one node to another, through all the NICs that the job's GPUs can use. */
static struct link node_link(const struct fabric *fabric, struct layout layout)
{
    struct link link = fabric->nic;
    link.bytes_per_s *= nics_in_use(fabric, layout);
    if (layout.crosses_switches) {
        link.bytes_per_s /= fabric->oversubscription;
        link.latency_s += fabric->switch_latency_s;
    }
    return link;
}

/* Adds the two copies through host memory to the time that one GPU's bytes spend on the wire. */
static double with_copies(const struct fabric *fabric, double wire_s, double bytes)
{
    if (fabric->transfer == TRANSFER_DIRECT)
        return wire_s;
    double chunks = fabric->transfer == TRANSFER_STAGED ? 1 : fmax(1, bytes / fabric->chunk_bytes);
    double copy_s = fabric->host.latency_s + bytes / chunks / fabric->host.bytes_per_s;
    return 2 * copy_s + wire_s / chunks + (chunks - 1) * fmax(copy_s, wire_s / chunks);
}

double fabric_send_s(const struct fabric *fabric, struct layout layout, double bytes,
                     double messages)
{
    struct link link = node_link(fabric, layout);
    double senders = layout_gpus_per_node(layout);
    double node_messages_per_s = fabric->messages_per_s * nics_in_use(fabric, layout);
    double wire_s = senders * fmax(bytes / link.bytes_per_s, messages / node_messages_per_s);
    return link.latency_s + with_copies(fabric, wire_s, bytes);
}

/* Each member of a ring sends this many times its buffer. */
static double ring_volume(double members)
{
    return 2 * (members - 1) / members;
}

static double inside_ring_s(const struct fabric *fabric, double gpus, double bytes)
{
    return 2 * (gpus - 1) * fabric->gpu.latency_s +
           ring_volume(gpus) * bytes / fabric->gpu.bytes_per_s;
}

/* The time for a node to send `bytes` out, or to pass them among its GPUs if that is slower. */
static double stream_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    double wire_s = bytes / node_link(fabric, layout).bytes_per_s;
    double out_s = with_copies(fabric, wire_s, bytes / nics_in_use(fabric, layout));
    return layout.gpus > layout.nodes ? fmax(out_s, bytes / fabric->gpu.bytes_per_s) : out_s;
}

static double ring_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    return 2 * layout.nodes * node_link(fabric, layout).latency_s +
           2 * (layout.gpus - layout.nodes) * fabric->gpu.latency_s +
           stream_s(fabric, layout, ring_volume(layout.gpus) * bytes);
}

/* Up and down a binary tree of nodes. With the best chunk size, filling the pipeline costs twice
 * the geometric mean of the latency and the streaming time. */
static double tree_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    double latency_s = 2 * log2(layout.nodes) * node_link(fabric, layout).latency_s +
                       2 * (layout_gpus_per_node(layout) - 1) * fabric->gpu.latency_s;
    double streaming_s = stream_s(fabric, layout, 2 * bytes);
    return latency_s + 2 * sqrt(latency_s * streaming_s) + streaming_s;
}

/* Reduce-scatter in the node, halving and doubling between nodes, all-gather in the node. */
static double two_level_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    struct link link = node_link(fabric, layout);
    double per_node = layout_gpus_per_node(layout), sent = ring_volume(layout.nodes) * bytes;
    return inside_ring_s(fabric, per_node, bytes) + 2 * ceil(log2(layout.nodes)) * link.latency_s +
           with_copies(fabric, sent / link.bytes_per_s, sent / per_node);
}

static double one_protocol_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    static double (*const algorithms[])(const struct fabric *, struct layout, double) = {
        [ALL_REDUCE_RING] = ring_s,
        [ALL_REDUCE_TREE] = tree_s,
        [ALL_REDUCE_TWO_LEVEL] = two_level_s,
    };
    if (layout.gpus <= 1)
        return 0;
    if (layout.nodes == 1)
        return fabric->launch_s + inside_ring_s(fabric, layout.gpus, bytes);
    double best_s = INFINITY;
    for (enum all_reduce_algorithm i = ALL_REDUCE_RING; i <= ALL_REDUCE_TWO_LEVEL; i++)
        if (fabric->all_reduce == i || fabric->all_reduce == ALL_REDUCE_FASTEST)
            best_s = fmin(best_s, algorithms[i](fabric, layout, bytes));
    return fabric->launch_s + best_s;
}

double fabric_all_reduce_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    if (fabric->eager_bandwidth_share >= 1 || fabric->bulk_latency_factor <= 1)
        return one_protocol_s(fabric, layout, bytes);
    struct fabric eager = *fabric, bulk = *fabric;
    eager.gpu.bytes_per_s *= fabric->eager_bandwidth_share;
    eager.nic.bytes_per_s *= fabric->eager_bandwidth_share;
    bulk.gpu.latency_s *= fabric->bulk_latency_factor;
    bulk.nic.latency_s *= fabric->bulk_latency_factor;
    return fmin(one_protocol_s(&eager, layout, bytes), one_protocol_s(&bulk, layout, bytes));
}

double fabric_all_to_all_s(const struct fabric *fabric, struct layout layout, double bytes)
{
    if (layout.gpus <= 1)
        return 0;
    double near = layout_gpus_per_node(layout) - 1, far = layout.gpus - 1 - near;
    double each = bytes / layout.gpus;
    double inside_s = near * (fabric->gpu.latency_s + each / fabric->gpu.bytes_per_s);
    if (layout.nodes == 1)
        return fabric->launch_s + inside_s;
    double pairwise_s = fmax(inside_s, fabric_send_s(fabric, layout, far * each, far));
    double bruck_s = ceil(log2(layout.gpus)) * fabric_send_s(fabric, layout, bytes / 2, 1);
    return fabric->launch_s + fmin(pairwise_s, bruck_s);
}
