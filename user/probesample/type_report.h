/* Describes variables and types, for `list`. */
#pragma once

#include "lib/output/report.h"
#include "probesample/sites/sites.h"

/* Adds `variables`: those of the site, each with its type. */
void report_variables(struct report *row, const struct site *site);
/* Adds `type`, with its members or enumerators. The name is looked up as in a cast at `site`. */
int report_type(struct report *report, const struct sites *sites, const struct site *site,
		const char *name);
