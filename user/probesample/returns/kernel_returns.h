/* Decides how --return sees the returns of kernel functions. */
#pragma once

#include "probesample/sites/sites.h"

/* Fills in each site's `returns` from the running code, which the kernel has patched. */
void kernel_returns_find(struct sites *sites);
/* Gives the site a kretprobe as well as its exits, and says why. */
void kernel_returns_fall_back(struct site *site, const char *reason);
