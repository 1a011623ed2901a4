/* What `release` could not hand to the default scheduler, by what its owner must do. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/map.h"

enum leftover_kind {
    LEFT_STRANDED,   /* a job whose pods will stay Pending */
    LEFT_RUNNING,    /* one whose pods run, but would stay Pending if they were made again */
    LEFT_POD,        /* a Pending pod that nothing would make again under another scheduler */
    LEFT_CONTROLLER, /* a Deployment or the like, which an edit would restart */
    LEFT_QUEUE,      /* a ClusterQueue of Kueue's that waits for andreas's check */
    LEFT_ON_HOLD,
    LEFT_KINDS,
};

/* Start from {0}. */
struct leftovers {
    struct map by_uid;
};

/* `noun` is static, and `command`, which may be NULL, is copied. */
void leftovers_add(struct leftovers *leftovers, enum leftover_kind kind, const char *noun,
                   const json_t *object, const char *command);
/* Whether the object with this UID, or one that controls it, is listed as on hold. */
bool leftovers_hold(const struct leftovers *leftovers, const char *uid);
/* A job's parts are listed as the job, which is stranded if one of them is.
 */
void leftovers_print(struct leftovers *leftovers);
void leftovers_clear(struct leftovers *leftovers);
