/* One counted copy of each text that many objects have in common. Any thread may call. */
#pragma once

/* Both return a reference to the copy, or NULL for NULL. The second frees its argument. */
const char *shared_text_keep(const char *text);
const char *shared_text_take(char *text);
/* Takes such a reference, or NULL. */
void shared_text_drop(const char *shared);
