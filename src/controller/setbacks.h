/* After a start or a run that went wrong: how long the job backs off, and where it does not go. */
#pragma once

#include "cycle.h"

/* Doubles with each failure after the first, up to ten minutes. */
double setbacks_backoff_s(double first_s, int failures);

/* Gives up a start that has not come about in `timeout_s`. */
void setbacks_time_out(struct cycle *cycle, struct managed_job *managed, double timeout_s);
/* Keeps the job off a node whose kubelet has refused one of its pods. */
void setbacks_avoid(const struct cycle *cycle, struct managed_job *managed, const char *node);
/* Gives up the start after that. Takes the text. */
void setbacks_refused(struct cycle *cycle, struct managed_job *managed, char *why);
/* Gives up a run, or a promise, on GPUs that have proved too small. Takes the text. */
void setbacks_out_of_memory(struct cycle *cycle, struct managed_job *managed, char *why);
/* Gives up a reservation beside which its pods without GPUs have no room. Its GPU pods keep off
 * `node`, unless that is NULL. Takes the text. */
void setbacks_no_room(struct cycle *cycle, struct managed_job *managed, const char *node,
                      char *why);
/* Notes pods that have failed. Returns whether the last one has, and the run is given up. */
bool setbacks_check_crash(struct cycle *cycle, struct managed_job *managed);

/* The Job controller has a back-off of its own after a failed pod, which nothing resets. The next
 * start's time-out allows for it. */
void setbacks_expect_delay(const struct cycle *cycle, struct managed_job *managed);

/* It runs. */
void setbacks_end(struct managed_job *managed);
/* Lets it try again the nodes that it has avoided for long enough. */
void setbacks_expire(struct cycle *cycle, struct managed_job *managed);
void setbacks_forget_nodes(struct managed_job *managed);
