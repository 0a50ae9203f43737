/* A progress line for slow steps, shown only if stderr is a terminal. */
#pragma once

#include <stddef.h>

/* `total` is 0 if it is unknown. */
void progress_show(const char *step, size_t done, size_t total);
void progress_end(void);
