/* The links inside and between the nodes of one pool, and what collective operations cost on
 * them. */
#pragma once

#include <stdbool.h>

/* Where a job's GPUs are. They are taken to be spread evenly over the nodes. */
struct layout {
    int nodes;
    int gpus; /* in all, so at least `nodes` */
    bool crosses_switches;
};

struct link {
    double latency_s;
    double bytes_per_s;
};

/* How data gets from a GPU to the network. */
enum transfer_path {
    TRANSFER_DIRECT,    /* GPUDirect RDMA */
    TRANSFER_PIPELINED, /* through host memory, in chunks that overlap */
    TRANSFER_STAGED,    /* through host memory, one whole copy after another */
};

enum all_reduce_algorithm {
    ALL_REDUCE_FASTEST,
    ALL_REDUCE_RING,
    ALL_REDUCE_TREE,
    ALL_REDUCE_TWO_LEVEL,
};

struct fabric {
    struct link gpu;         /* between two GPUs of a node */
    struct link nic;         /* between two nodes, through one NIC */
    int nics;                /* in a node; a GPU uses one at a time */
    double messages_per_s;   /* of one NIC */
    double launch_s;         /* to start any collective */
    double oversubscription; /* divides the bandwidth of traffic that crosses switches */
    double switch_latency_s; /* added to the latency of that traffic */
    enum transfer_path transfer;
    struct link host;   /* between a GPU and host memory */
    double chunk_bytes; /* of a pipelined transfer */
    enum all_reduce_algorithm all_reduce;
    /* An all-reduce takes the faster of two protocols, as in NCCL. The eager one reaches this share
     * of each link's bandwidth; the bulk one reaches all of it, at this multiple of the latency. */
    double eager_bandwidth_share;
    double bulk_latency_factor;
};

/* For a cluster that declares none: one 100 Gbit/s NIC a node, no GPUDirect. */
extern const struct fabric fabric_default;

int layout_gpus_per_node(struct layout layout);

/* One GPU sends `bytes` in `messages` parts to other nodes, while all of its node's GPUs do too. */
double fabric_send_s(const struct fabric *fabric, struct layout layout, double bytes,
                     double messages);

/* `bytes` is the whole buffer of one GPU. Both are 0 for a single GPU. */
double fabric_all_reduce_s(const struct fabric *fabric, struct layout layout, double bytes);
double fabric_all_to_all_s(const struct fabric *fabric, struct layout layout, double bytes);
