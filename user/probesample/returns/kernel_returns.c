/* Finds the exits in the running kernel's code, and falls back on kretprobes. */
#include "probesample/returns/kernel_returns.h"

#include "lib/base/notes.h"
#include "probesample/returns/callers.h"
#include "probesample/returns/kernel_code.h"

/* Each kprobe takes some 40 ms to detach. */
#define MOST_EXITS 128
#define MOST_EXITS_IN_ALL 1024

void kernel_returns_fall_back(struct site *site, const char *reason)
{
	if (site->returns.replaces_address)
		return;
	site->returns.replaces_address = true;
	site->returns.unfollowed = reason;
	note_add("kretprobe",
		 "%s also has a kretprobe, since %s. That has about ten slots for all tasks "
		 "together, and a return that no other probe sees either counts in `lost`.",
		 site->function, reason);
}

void kernel_returns_find(struct sites *sites)
{
	struct exit_finder finder = { sites, MOST_EXITS };
	size_t exits = 0, linked = 0;

	vector_for_each(site, &sites->all) {
		/* An earlier way of counting may have been tried. */
		vector_free(&site->returns.exits);
		site->returns = (struct site_returns){ .replaces_address = site->is_linked };
		linked += site->is_linked;
		if (site->skipped || site->is_linked)
			continue;
		if (!site->address)
			site->returns.unfollowed = "the kernel hides its address";
		else if (exits >= MOST_EXITS_IN_ALL)
			site->returns.unfollowed = "the sites have too many exits in all";
		else
			exits_find(&finder, kernel_code(), site);
		exits += site->returns.exits.count;
		if (site->returns.unfollowed)
			kernel_returns_fall_back(site, site->returns.unfollowed);
	}
	if (!linked)
		callers_find(&kernel_code()->code, sites, MOST_EXITS, MOST_EXITS_IN_ALL);
}
