/* An instance's `gpu_types`, `resources`, `nodes` and `node_sets`. */
#pragma once

#include "instance_reader.h"

void nodes_read(struct instance_reader *reader, struct fields *root);
