#include "andreas/history/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/json_scan.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

/* An object that has not been deleted. */
struct journal_entry {
    json_t *identity; /* its kind and metadata, as in the line that will say so */
    uint64_t digest;
    bool listed;
};

struct journal {
    char *path;
    int fd;
    off_t size;
    struct cluster_history *history;
    struct map entries; /* by kind and UID */
    struct buf news;
    double known_until_s;
};

static char *key_of(const char *kind, const json_t *object)
{
    return mem_printf("%s %s", kind, json_text_or_empty(object, "metadata.uid"));
}

static void free_entry(void *value)
{
    struct journal_entry *entry = value;
    if (entry)
        json_decref(entry->identity);
    free(entry);
}

static uint64_t digest_of(const json_t *line)
{
    char *text = json_to_text(line);
    uint64_t digest = digest_text(0, text);
    free(text);
    return digest;
}

static void apply(struct journal *journal, const json_t *line)
{
    cluster_history_add(journal->history, line);
    const char *kind = json_text_or_empty(line, "kind");
    if (text_equal(kind, CLUSTER_CLOCK_KIND)) {
        journal->known_until_s = json_time_at(line, "time", 0);
        return;
    }
    char *key = key_of(kind, line);
    free_entry(map_remove(&journal->entries, key));
    if (!json_at(line, CLUSTER_GONE_KEY)) {
        struct journal_entry entry = {json_pack("{s:s,s:{s:s,s:s}}", "kind", kind, "metadata",
                                                "name", json_text_or_empty(line, "metadata.name"),
                                                "uid", json_text_or_empty(line, "metadata.uid")),
                                      digest_of(line), true};
        map_put(&journal->entries, key, mem_copy(&entry, 1, sizeof entry));
    }
    free(key);
}

static enum status apply_scanned(void *context, const json_t *line, struct error *err)
{
    struct journal *journal = context;
    apply(journal, line);
    return cluster_history_check_size(journal->history, err);
}

/* Takes the reference. */
static void add_line(struct journal *journal, json_t *line)
{
    json_append(&journal->news, line);
    buf_text(&journal->news, "\n");
    apply(journal, line);
    json_decref(line);
}

static void add_gone(struct journal *journal, const struct journal_entry *entry, double time_s)
{
    json_t *line = json_copy(entry->identity);
    json_object_set_new(line, CLUSTER_GONE_KEY, json_string(timefmt_utc(time_s).text));
    add_line(journal, line);
}

static struct journal_entry *find(const struct journal *journal, const char *kind,
                                  const json_t *object)
{
    char *key = key_of(kind, object);
    struct journal_entry *entry = map_get(&journal->entries, key);
    free(key);
    return entry;
}

void journal_upsert(struct journal *journal, const char *kind, const json_t *object)
{
    json_t *excerpt = cluster_history_excerpt(journal->history, kind, object);
    struct journal_entry *entry = find(journal, kind, object);
    if (entry)
        entry->listed = true;
    if (excerpt && (!entry || entry->digest != digest_of(excerpt)))
        add_line(journal, excerpt);
    else
        json_decref(excerpt);
}

void journal_remove(struct journal *journal, const char *kind, const json_t *object, double now_s)
{
    journal_upsert(journal, kind, object);
    const struct journal_entry *entry = find(journal, kind, object);
    if (entry)
        add_gone(journal, entry, now_s);
}

static bool is_of_kind(const struct journal_entry *entry, const char *kind)
{
    return text_equal(json_text_at(entry->identity, "kind"), kind);
}

void journal_list_begin(struct journal *journal, const char *kind)
{
    MAP_FOREACH (item, &journal->entries) {
        struct journal_entry *entry = map_value(item);
        entry->listed &= !is_of_kind(entry, kind);
    }
}

void journal_list_end(struct journal *journal, const char *kind)
{
    MAP_FOREACH (item, &journal->entries) {
        const struct journal_entry *entry = map_value(item);
        if (!entry->listed && is_of_kind(entry, kind))
            add_gone(journal, entry, journal->known_until_s);
    }
}

void journal_tick(struct journal *journal, double now_s)
{
    add_line(journal,
             json_pack("{s:s,s:s}", "kind", CLUSTER_CLOCK_KIND, "time", timefmt_utc(now_s).text));
}

bool journal_has_news(const struct journal *journal)
{
    return journal->news.len;
}

static enum status failure(const struct journal *journal, struct error *err)
{
    return error_set(err, STATUS_INVALID, "%s: %s", journal->path,
                     errno == EWOULDBLOCK ? "another recording is writing it" : strerror(errno));
}

enum status journal_flush(struct journal *journal, struct error *err)
{
    const struct buf *news = &journal->news;
    for (size_t done = 0; done < news->len;) {
        ssize_t len =
            pwrite(journal->fd, news->data + done, news->len - done, journal->size + (off_t)done);
        if (len < 0)
            return failure(journal, err);
        done += (size_t)len;
    }
    if (fdatasync(journal->fd) != 0)
        return failure(journal, err);
    journal->size += (off_t)news->len;
    buf_clear(&journal->news);
    return STATUS_OK;
}

/* A recording that was killed may have left half a line. */
static bool cut_after_last_line(struct journal *journal)
{
    char last = '\0';
    for (journal->size = lseek(journal->fd, 0, SEEK_END); journal->size > 0; journal->size--)
        if (pread(journal->fd, &last, 1, journal->size - 1) != 1 || last == '\n')
            break;
    return (last == '\n' || journal->size == 0) && ftruncate(journal->fd, journal->size) == 0;
}

enum status journal_open(const char *path, const struct config *config, struct journal **out,
                         struct error *err)
{
    struct journal *journal = MEM_NEW(struct journal, 1);
    journal->path = mem_string(path);
    journal->history = cluster_history_new(config);
    journal->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    enum status status;
    if (journal->fd < 0 || flock(journal->fd, LOCK_EX | LOCK_NB) != 0 ||
        !cut_after_last_line(journal))
        status = failure(journal, err);
    else
        status =
            json_scan(path, &(struct json_scan){.each = apply_scanned, .context = journal}, err);
    if (status == STATUS_OK)
        *out = journal;
    else
        journal_close(journal);
    return status;
}

void journal_close(struct journal *journal)
{
    if (journal->fd >= 0)
        close(journal->fd);
    cluster_history_free(journal->history);
    map_clear(&journal->entries, free_entry);
    buf_clear(&journal->news);
    free(journal->path);
    free(journal);
}

struct cluster_history *journal_history(struct journal *journal)
{
    return journal->history;
}
