/* A temporary folder for one test program, removed when it exits. */
#pragma once

/* Both results stay valid until then. */
const char *scratch_dir(void);
/* Writes or replaces an executable file in one step, and returns its path. */
const char *scratch_file(const char *name, const char *text);
