/* An instance's `jobs`, which name its workloads, nodes, quotas and teams. */
#pragma once

#include "instance_reader.h"

void jobs_read(struct instance_reader *reader, struct fields *root);
