/* Decides how --return sees the returns of user functions. */
#pragma once

#include "probesample/sites/sites.h"

struct return_request {
	const struct target_options *target;
	/* COMMAND's arguments, or NULL. */
	char *const *command;
	/* --uretprobe */
	bool replaces_addresses;
	/* Not even where an exit cannot be followed. */
	bool keeps_addresses;
};

/* Fills in each site's `returns`, and warns of the sites that need a uretprobe. */
int user_returns_find(struct sites *sites, const struct return_request *request);
