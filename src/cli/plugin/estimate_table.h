/* One job's answer to `estimate`, as a person reads it: a row for each deadline. */
#pragma once

#include <jansson.h>

void estimate_table_print(const json_t *answer);
