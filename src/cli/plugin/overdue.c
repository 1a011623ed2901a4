#include "overdue.h"

#include <math.h>
#include <stdlib.h>

#include "columns.h"

enum {
    MOST_NAMED = 20
};

static int by_deadline(const void *a, const void *b)
{
    double left = (*(struct entry *const *)a)->status->deadline_s;
    double right = (*(struct entry *const *)b)->status->deadline_s;
    return (left > right) - (left < right);
}

struct entries overdue_list(struct session *session, double now_s)
{
    struct entries entries = {0};
    struct error err;
    if (entries_list(session, NULL, &entries, &err) != STATUS_OK)
        print_line(stderr, "Warning: overdue jobs may be missing: %s", err.text);
    size_t kept = 0;
    for (size_t i = 0; i < entries.count; i++) {
        struct entry *entry = entries.items[i];
        if (!entry->ended && entry->status->deadline_s && entry->status->deadline_s < now_s)
            entries.items[kept++] = entry;
        else
            entry_free(entry);
    }
    if ((entries.count = kept))
        qsort(entries.items, entries.count, sizeof(struct entry *), by_deadline);
    return entries;
}

json_t *overdue_to_json(const struct entries *overdue, double now_s)
{
    json_t *items = json_array();
    for (size_t i = 0; i < overdue->count; i++)
        json_array_append_new(items, entry_to_json(overdue->items[i], now_s));
    return items;
}

void overdue_print(FILE *out, const struct entries *overdue, double now_s)
{
    if (!overdue->count)
        return;
    fputs("\nOverdue, and not counted until they end:\n", out);
    for (size_t i = 0; i < overdue->count && i < MOST_NAMED; i++) {
        const struct entry *entry = overdue->items[i];
        print_line(out, "  %s/%s: %s, %s late", entry->namespace, entry->name, entry_state(entry),
                   timefmt_duration(ceil(now_s - entry->status->deadline_s)).text);
    }
    if (overdue->count > MOST_NAMED)
        print_line(out, "  and %zu more; -o json has all", overdue->count - MOST_NAMED);
}
