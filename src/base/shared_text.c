/* GLib's interned GRefString does the same, but in the versions supported a release can race with
 * another thread's lookup. */
#include "andreas/base/shared_text.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "hash_table.h"

struct shared_text {
    UT_hash_handle hh;
    size_t references;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shared_text *texts;

const char *shared_text_keep(const char *text)
{
    if (!text)
        return NULL;
    size_t len = strlen(text);
    struct shared_text *entry;
    unsigned hash;
    HASH_VALUE(text, len, hash);
    pthread_mutex_lock(&lock);
    HASH_FIND_BYHASHVALUE(hh, texts, text, (unsigned)len, hash, entry);
    if (!entry) {
        entry = mem_resize(NULL, 1, sizeof *entry + len + 1);
        entry->references = 0;
        memcpy(entry->text, text, len + 1);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, texts, entry->text, (unsigned)len, hash, entry);
        KEEP_CHAINS_SHORT(texts);
    }
    entry->references++;
    pthread_mutex_unlock(&lock);
    return entry->text;
}

const char *shared_text_take(char *text)
{
    const char *shared = shared_text_keep(text);
    free(text);
    return shared;
}

void shared_text_drop(const char *shared)
{
    if (!shared)
        return;
    struct shared_text *entry = (void *)(shared - offsetof(struct shared_text, text));
    pthread_mutex_lock(&lock);
    if (--entry->references == 0) {
        HASH_DEL(texts, entry);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}
