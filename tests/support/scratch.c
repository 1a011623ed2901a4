#include "support/scratch.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "andreas/base/file.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "support/check.h"

static char folder[] = "/tmp/andreas-test-XXXXXX";
static struct map paths;

static void remove_folder(void)
{
    MAP_FOREACH (entry, &paths)
        remove(map_value(entry));
    map_clear(&paths, free);
    remove(folder);
}

const char *scratch_dir(void)
{
    static bool made;
    if (!made) {
        assert_non_null(mkdtemp(folder));
        atexit(remove_folder);
        made = true;
    }
    return folder;
}

const char *scratch_file(const char *name, const char *text)
{
    if (!map_get(&paths, name))
        map_put(&paths, name, mem_printf("%s/%s", scratch_dir(), name));
    char *draft = mem_printf("%s/.draft", folder);
    struct error err;
    assert_ok(file_write(draft, &(struct buf){(char *)text, strlen(text), 0}, &err), &err);
    assert_int_equal(chmod(draft, 0700), 0);
    assert_int_equal(rename(draft, map_get(&paths, name)), 0);
    free(draft);
    return map_get(&paths, name);
}
