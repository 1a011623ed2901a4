/* Slurm's accounting, as `sacct -P` prints it. */
#pragma once

#include "andreas/history/site.h"
#include "andreas/prices/series.h"

/* Times in seconds are right whatever the zone. */
#define SACCT_COMMAND                                                                              \
    "SLURM_TIME_FORMAT=%s sacct -a -X -D -P -S 2026-01-01 -o "                                     \
    "JobID,User,Account,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,AllocTRES"

/* Adds the jobs of a file, or of standard input for "-". `order` may be unknown. */
enum status sacct_read(const char *path, enum date_order order, struct site_progress progress,
                       struct site_history *history, struct error *err);
