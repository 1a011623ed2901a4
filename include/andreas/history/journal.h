/* The file in which a recording keeps what the cluster forgets: a line of JSON for each change, as
 * cluster.h describes. It is only ever added to, so a recording goes on where it was stopped. The
 * caller locks. */
#pragma once

#include "andreas/history/cluster.h"

struct journal;

/* Takes in what the file holds, or creates it. Fails if another process has it open. */
enum status journal_open(const char *path, const struct config *config, struct journal **out,
                         struct error *err);
void journal_close(struct journal *journal);

/* What a watch of Nodes, Jobs or Pods reports. Whatever a list lacks went when all was last known.
 */
void journal_list_begin(struct journal *journal, const char *kind);
void journal_upsert(struct journal *journal, const char *kind, const json_t *object);
void journal_list_end(struct journal *journal, const char *kind);
void journal_remove(struct journal *journal, const char *kind, const json_t *object, double now_s);
/* All is known up to now. */
void journal_tick(struct journal *journal, double now_s);

bool journal_has_news(const struct journal *journal);
/* Writes the news. After a failure they are kept for the next call. */
enum status journal_flush(struct journal *journal, struct error *err);

struct cluster_history *journal_history(struct journal *journal);
