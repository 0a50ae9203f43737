/* Whether the scheduler clock can see CPU quotas on this host. */
#pragma once

#include <stdbool.h>

/* True on a kernel without quotas too, where nothing is ever throttled. */
bool host_shows_throttling(void);
