/* The result of the chart's files/acceptance.py, which it leaves as its termination message. */
#pragma once

#include <stdbool.h>

#include "andreas/base/error.h"

struct acceptance {
    bool passed; /* every GPU computed the right products */
    int gpus;
    double tflops;     /* of the slowest GPU */
    double watts;      /* the mean per GPU under load; 0 if unknown */
    char failure[128]; /* why it did not pass */
};

/* An error means that the benchmark did not run, which says nothing about the GPUs. */
enum status acceptance_parse(const char *message, struct acceptance *out, struct error *err);
