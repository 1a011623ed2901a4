/* Reads the annotations that say which GPUs a job can use. */
#pragma once

#include "andreas/model/job_annotations.h"

/* Makes it if there is none. */
struct job_hardware *job_hardware_of(struct job_annotations *annotations);
void job_hardware_free(struct job_hardware *hardware);

/* Both may change the text. If it is not valid they change nothing else, and may set *why. */
bool job_hardware_set_memory(struct job_annotations *annotations, char *text, const char **why);
bool job_hardware_set_types(struct job_annotations *annotations, char *text, const char **why);
