/* A line on the terminal for a step that turns out slow. Nothing is shown elsewhere. */
#pragma once

#include <stddef.h>

/* A total of 0 is unknown. */
void progress_show(const char *step, size_t done, size_t total);
void progress_end(void);
