/* The result of `probesample report`, for text, JSON or HTML output. */
#pragma once

#include "probesample/replay/profile.h"

struct summary_request {
	/* How many stacks and groups to give; 0 is all. */
	uint64_t top;
	/* For HTML: omit the caller tree, because page.js builds its own from the stacks. */
	bool is_for_page;
};

/* Returns NULL, with the error set, if the report would take too much memory. */
struct report *summarize(struct profile *profile, const struct selection *selection,
			 const struct summary_request *request);
