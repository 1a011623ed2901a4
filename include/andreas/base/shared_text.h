/* One counted copy of each text that many objects have in common. Any thread may call. */
#pragma once

/* Returns a reference to the copy. */
const char *shared_text_keep(const char *text);
/* Takes such a reference, or NULL. */
void shared_text_drop(const char *shared);
