#include "andreas/base/sort.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

enum {
    FEW_ITEMS = 40,
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
};

uint64_t sort_key_of(double number)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits;
    number += 0; /* makes one zero of both */
    memcpy(&bits, &number, sizeof bits);
    return bits & sign ? ~bits : bits | sign;
}

static void insert_each(struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        size_t at = i;
        for (; at && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* The bits in which any two keys differ; 0 if they are in order already. */
static uint64_t disorder_of(const struct sort_item *items, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= items[i].key ^ items[0].key;
        sorted &= items[i - 1].key <= items[i].key;
    }
    return sorted ? 0 : differing;
}

/* Deals them into piles by the first digit that differs, and sorts each pile. The first call that
 * deals makes *spare, which is then large enough for the rest. */
// NOLINTNEXTLINE(misc-no-recursion): once for each digit
static void sort_with(struct sort_item *items, size_t count, struct sort_item **spare)
{
    if (count <= FEW_ITEMS) {
        insert_each(items, count);
        return;
    }
    uint64_t differing = disorder_of(items, count);
    if (!differing)
        return;
    if (!*spare)
        *spare = MEM_UNSET(struct sort_item, count);
    int shift = MAX(64 - __builtin_clzll(differing) - DIGIT_BITS, 0);
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(items[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        (*spare)[places[(items[i].key >> shift) % DIGITS]++] = items[i];
    memcpy(items, *spare, count * sizeof *items);
    for (size_t digit = 0, first = 0; digit < DIGITS; first = places[digit++])
        if (places[digit] > first + 1)
            sort_with(items + first, places[digit] - first, spare);
}

void sort_items(struct sort_item *items, size_t count)
{
    struct sort_item *spare = NULL;
    sort_with(items, count, &spare);
    mem_recycle(spare);
}

static int compare_keys(const void *left, const void *right)
{
    const struct sort_item *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

const struct sort_item *sort_find(const struct sort_item *items, size_t count, uint64_t key)
{
    return bsearch(&(struct sort_item){.key = key}, items, count, sizeof *items, compare_keys);
}
