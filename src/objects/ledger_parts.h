/* What the ledger's files need of each other. */
#pragma once

#include "andreas/objects/ledger.h"

/* An empty one, with the ConfigMap's metadata. */
struct ledger *ledger_new(const json_t *config_map);
/* Into the order that ledger_has() searches. */
void ledger_sort_recent(struct ledger *ledger);
/* Makes it the latest, in place of the one of that key or, if need be, of the earliest. */
void ledger_put_history(struct ledger *ledger, uint64_t key, const struct learned *learned);
/* Gives a draft the stowed days and charges. */
void ledger_unstow(const struct ledger_stowage *stowage, struct ledger *draft);
