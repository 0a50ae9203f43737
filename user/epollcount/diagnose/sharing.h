/* Tells which registered files several workers of a group wait on, and so can cause a herd. */
#pragma once

#include "epollcount/diagnose/workers.h"

struct sharing {
	/* Counts of workers: by file, and by loop. */
	struct table by_file, by_loop;
};

/* Takes time linear in the number of registrations, however many workers share a loop. */
struct sharing sharing_of(const struct worker_group *group);
/* How many waiters an event of this registration's file can wake. */
size_t sharing_waiters_on(const struct sharing *sharing, const struct registration *source);
bool sharing_can_cause_herd(const struct sharing *sharing, const struct loop *loop,
			    const struct registration *source);
bool sharing_is_same_source(const struct registration *a, const struct registration *b);
void sharing_free(struct sharing *sharing);
