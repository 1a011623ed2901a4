/* Sorts by a number, in linear time. For the lists that a plan makes of all jobs, over which
 * qsort() takes ten times as long. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sort_item {
    uint64_t key;
    size_t index; /* of what it stands for */
};

/* Keys are in the order of their numbers. Not for NAN. */
uint64_t sort_key_of(double number);

/* Equal keys keep their order. So to sort by several, begin with the one that counts least. */
void sort_items(struct sort_item *items, size_t count);

/* Among sorted items; NULL if none has the key. */
const struct sort_item *sort_find(const struct sort_item *items, size_t count, uint64_t key);
