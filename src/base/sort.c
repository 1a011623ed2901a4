#include "andreas/base/sort.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

enum {
    FEW_ITEMS = 96,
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

static void deal_by_digit(const struct sort_item *from, size_t count, int shift,
                          struct sort_item *to)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void sort_items(struct sort_item *items, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= items[i].key ^ items[0].key;
        sorted &= items[i - 1].key <= items[i].key;
    }
    if (sorted)
        return;
    if (count <= FEW_ITEMS) {
        insert_each(items, count);
        return;
    }
    struct sort_item *spare = MEM_UNSET(struct sort_item, count), *from = items;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((differing >> shift) % DIGITS))
            continue;
        struct sort_item *to = from == items ? spare : items;
        deal_by_digit(from, count, shift, to);
        from = to;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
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
