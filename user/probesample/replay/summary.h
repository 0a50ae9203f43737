/* `report` as text, JSON or a page. */
#pragma once

#include "probesample/replay/profile.h"

struct summary_request {
	/* How many stacks and groups to give; 0 is all. */
	uint64_t top;
	/* The page draws its own tree, from the stacks. */
	bool is_for_page;
};

/* NULL, with the error set, if it would be too large to hold. */
struct report *summarize(struct profile *profile, const struct selection *selection,
			 const struct summary_request *request);
