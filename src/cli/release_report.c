#include "release_report.h"

#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/buf.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/objects/object.h"

enum {
    MAX_OWNERS = 8
};

struct leftover {
    enum leftover_kind kind;
    char *line;
    char *owner; /* the UID of its controller, or "" */
};

static const char *const advice[LEFT_KINDS] = {
    [LEFT_STRANDED] = "These jobs name the scheduler andreas where that cannot be edited, so their "
                      "new pods stay\n"
                      "Pending. Remove schedulerName from each manifest and submit it again, with "
                      "kubectl replace\n"
                      "--force -f FILE; or install andreas again, which takes them up:",
    [LEFT_RUNNING] =
        "These jobs also name andreas. What runs goes on, but a pod that is retried or made later\n"
        "stays Pending, and the job must then be submitted again without schedulerName:",
    [LEFT_POD] =
        "These pods stay Pending, since a pod's scheduler cannot be edited. Create each again, or\n"
        "what made it, from a manifest without schedulerName:",
    [LEFT_CONTROLLER] = "These name andreas, so their new pods stay Pending. Each command moves "
                        "one to the default\n"
                        "scheduler, and restarts its pods:",
    [LEFT_QUEUE] = "These queues of Kueue's admit nothing while they list andreas's "
                   "AdmissionCheck. Each command\n"
                   "takes it off one:",
    [LEFT_ON_HOLD] = "These stay on hold, as their owners asked. To let one go, remove its "
                     "andreas.io/hold and run\n"
                     "andreas release again:",
};

static void leftover_free(void *value)
{
    struct leftover *leftover = value;
    if (!leftover)
        return;
    free(leftover->line);
    free(leftover->owner);
    free(leftover);
}

void leftovers_add(struct leftovers *leftovers, enum leftover_kind kind, const char *noun,
                   const json_t *object, const char *command)
{
    const char *namespace = json_text_or_empty(object, "metadata.namespace");
    const json_t *owner = object_controller(object);
    struct buf line = {0};
    buf_printf(&line, "%s %s%s%s", noun, namespace, *namespace ? "/" : "",
               json_text_or_empty(object, "metadata.name"));
    if (owner)
        buf_printf(&line, ", made by %s %s", json_text_or_empty(owner, "kind"),
                   json_text_or_empty(owner, "name"));
    if (command)
        buf_printf(&line, ": %s", command);
    struct leftover *leftover = MEM_NEW(struct leftover, 1);
    *leftover =
        (struct leftover){kind, buf_take(&line), mem_string(json_text_or_empty(owner, "uid"))};
    leftover_free(
        map_put(&leftovers->by_uid, json_text_or_empty(object, "metadata.uid"), leftover));
}

static struct leftover *whole_of(const struct leftovers *leftovers, struct leftover *part)
{
    for (int depth = 0; depth < MAX_OWNERS && map_get(&leftovers->by_uid, part->owner); depth++)
        part = map_get(&leftovers->by_uid, part->owner);
    return part;
}

bool leftovers_hold(const struct leftovers *leftovers, const char *uid)
{
    struct leftover *leftover = map_get(&leftovers->by_uid, uid);
    return leftover &&
           (leftover->kind == LEFT_ON_HOLD || whole_of(leftovers, leftover)->kind == LEFT_ON_HOLD);
}

void leftovers_print(struct leftovers *leftovers)
{
    MAP_FOREACH (entry, &leftovers->by_uid) {
        struct leftover *part = map_value(entry), *whole = whole_of(leftovers, part);
        if (whole->kind == LEFT_RUNNING && (part->kind == LEFT_STRANDED || part->kind == LEFT_POD))
            whole->kind = LEFT_STRANDED;
    }
    for (enum leftover_kind kind = 0; kind < LEFT_KINDS; kind++) {
        int printed = 0;
        MAP_FOREACH (entry, &leftovers->by_uid) {
            struct leftover *leftover = map_value(entry);
            if (leftover->kind != kind || whole_of(leftovers, leftover) != leftover)
                continue;
            if (printed++ == 0)
                printf("\n%s\n", advice[kind]);
            printf("  %s\n", leftover->line);
        }
    }
    if (map_count(&leftovers->by_uid))
        puts("\nandreas release --dry-run prints this list again.");
}

void leftovers_clear(struct leftovers *leftovers)
{
    map_clear(&leftovers->by_uid, leftover_free);
}
