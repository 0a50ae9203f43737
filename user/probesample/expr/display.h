/* How a value is shown, where its type alone does not say. */
#pragma once

#include <stdbool.h>

enum display {
	DISPLAY_PLAIN,
	DISPLAY_HEX,
	/* A number holds an IPv4 address as memory does. A buffer has 4 or 16 bytes. */
	DISPLAY_IP,
	DISPLAY_ERRNO,
	DISPLAY_DURATION,
	DISPLAY_FLOAT,
	/* The number is a site's index, and stands for its name. */
	DISPLAY_PROBE,
	/* Only the traced host can name these two, so the recorder does. */
	DISPLAY_SYMBOL,
	DISPLAY_CGROUP,
	/* As DISPLAY_ERRNO, but -1 has no name: in user code it mostly stands for any failure. */
	DISPLAY_USER_ERRNO,
	DISPLAYS,
};

static inline bool display_needs_host(enum display display)
{
	return display == DISPLAY_SYMBOL || display == DISPLAY_CGROUP;
}
