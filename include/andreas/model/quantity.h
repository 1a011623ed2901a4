/* Kubernetes resource quantities: "500m", "1k", "1.5Gi", "12e6". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Larger amounts are cut to this, so that sums of thousands of them cannot overflow. */
#define QUANTITY_MAX (INT64_C(1) << 50)

/* The amount times `scale` (1000 for CPU), rounded up. Negative amounts are refused. */
bool quantity_parse(const char *text, int scale, int64_t *out);

/* a + b, cut to QUANTITY_MAX. */
int64_t quantity_add(int64_t a, int64_t b);
