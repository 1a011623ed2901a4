/* Finding the fabric that explains timed transfers. */
#pragma once

#include <stddef.h>

#include "andreas/model/fabric.h"

enum operation {
    OPERATION_ALL_REDUCE,
    OPERATION_ALL_TO_ALL,
    OPERATION_MESSAGE, /* one message between two GPUs, one way */
    OPERATION_STREAM,  /* one of many messages in flight; half of the GPUs send to the rest */
};

struct transfer_time {
    enum operation operation;
    struct layout layout;
    double bytes; /* one GPU's whole buffer, or one message */
    double seconds;
};

struct fabric_fit {
    struct fabric fabric; /* what the timings say nothing about is as in fabric_default */
    double mean_error;    /* relative, on the timings themselves */
    double uncertainty;   /* as in struct estimate, for layouts like those timed */
};

/* What the fabric predicts; timing->seconds is not read. */
double fabric_operation_s(const struct fabric *fabric, const struct transfer_time *timing);

/* Needs at least one timing, each on two or more GPUs. With nics at 0 it picks their number. */
struct fabric_fit fabric_fit(const struct transfer_time *timings, size_t count, int nics);
