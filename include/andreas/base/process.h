/* This process's own use of memory, CPU, descriptors and threads, under Prometheus's usual names.
 */
#pragma once

#include "andreas/base/buf.h"

void process_write_metrics(double started_s, struct buf *out);
