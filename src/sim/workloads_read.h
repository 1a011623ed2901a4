/* An instance's `workloads`, which name its types, node sets, resources and quotas. */
#pragma once

#include "instance_reader.h"

void workloads_read(struct instance_reader *reader, struct fields *root);
