/* The service reads a ledger's days and charges only to write it again, and they are most of it. In
 * between they are deflated: the days, and then each charge's day, figures and labels. */
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "ledger_parts.h"

struct ledger_stowage {
    size_t day_count;
    uLong plain_len, len;
    Bytef bytes[];
};

static void add_charge(struct buf *plain, const struct charge *charge)
{
    buf_add(plain, (const char *)&charge->day_s, sizeof charge->day_s);
    buf_add(plain, (const char *)&charge->usage, sizeof charge->usage);
    for (int label = 0; label < CHARGE_LABELS; label++)
        buf_add(plain, charge->labels[label], strlen(charge->labels[label]) + 1);
}

void ledger_stow(struct ledger *ledger)
{
    struct buf plain = {0};
    buf_add(&plain, (const char *)ledger->days, ledger->day_count * sizeof *ledger->days);
    for (size_t i = 0; i < ledger->charges.count; i++)
        add_charge(&plain, &ledger->charges.items[i]);
    uLong len = compressBound(plain.len);
    struct ledger_stowage *stowage = mem_array(1, sizeof *stowage + len);
    if (compress2(stowage->bytes, &len, (const Bytef *)plain.data, plain.len, Z_BEST_SPEED) != Z_OK)
        abort();
    stowage->day_count = ledger->day_count;
    stowage->plain_len = plain.len;
    stowage->len = len;
    ledger->stowage = mem_copy(stowage, 1, sizeof *stowage + len);
    free(stowage);
    buf_clear(&plain);
    charges_clear(&ledger->charges);
    free(ledger->days);
    ledger->days = NULL;
    ledger->day_count = 0;
}

static const char *take(void *out, const char *at, size_t len)
{
    memcpy(out, at, len);
    return at + len;
}

void ledger_unstow(const struct ledger_stowage *stowage, struct ledger *draft)
{
    uLong len = stowage->plain_len;
    char *plain = MEM_NEW(char, len);
    if (uncompress((Bytef *)plain, &len, stowage->bytes, stowage->len) != Z_OK)
        abort();
    const char *at = plain;
    for (size_t i = 0; i < stowage->day_count; i++)
        at = take(MEM_PUSH(draft->days, draft->day_count), at, sizeof *draft->days);
    struct charges borrowed = {0};
    while (at < plain + len) {
        struct charge *charge = MEM_PUSH(borrowed.items, borrowed.count);
        at = take(&charge->day_s, at, sizeof charge->day_s);
        at = take(&charge->usage, at, sizeof charge->usage);
        for (int label = 0; label < CHARGE_LABELS; label++, at += strlen(at) + 1)
            charge->labels[label] = at;
    }
    draft->charges = charges_copy(&borrowed);
    free(borrowed.items);
    free(plain);
}
