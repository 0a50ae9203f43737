/* The C library's errno, which each thread has a copy of. */
#pragma once

#include "probesample/sites/sites.h"

/* Its address in the thread that hits the site. NULL unless the probed file is a shared glibc. */
const struct node *thread_errno_address(const struct sites *sites, const struct site *site);
/* Whether -1 is also an ordinary result of the site's function, such as the end of a file. */
bool thread_errno_may_be_stale(const struct site *site);
