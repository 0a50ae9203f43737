/* The names that a site's own source file lacks: those of the whole program, or of the kernel. */
#pragma once

#include "probesample/sites/sites.h"

struct site_outer_scope {
	/* First, so that its functions can find the rest. */
	struct outer_scope scope;
	const struct sites *sites;
	const struct site *site;
};

struct site_outer_scope outer_scope_of(const struct sites *sites, const struct site *site);
