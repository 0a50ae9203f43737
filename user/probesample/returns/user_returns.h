/* Decides how --return sees the returns of user functions. */
#pragma once

#include "probesample/sites/sites.h"

/* For one site. */
#define MOST_USER_EXITS 2048

struct return_request {
	const struct target_options *target;
	/* COMMAND's arguments, or NULL. */
	char *const *command;
	/* --uretprobe */
	bool replaces_addresses;
};

/* Fills in each site's `returns`, and notes those whose returns can be missed. */
int user_returns_find(struct sites *sites, const struct return_request *request);
