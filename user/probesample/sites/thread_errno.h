/* The C library's errno, which each thread has a copy of. */
#pragma once

#include "probesample/sites/sites.h"

/* Its address in the thread that hits the site. NULL unless the probed file is a shared glibc. */
const struct node *thread_errno_address(const struct sites *sites, const struct site *site);
