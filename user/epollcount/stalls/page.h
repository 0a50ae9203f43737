/* --html: a page with the whole run's findings, a timeline of its stalls and their flame graph. */
#pragma once

#include "epollcount/diagnose/findings.h"
#include "epollcount/stalls/groups.h"
#include "lib/output/output.h"

struct stall_page {
	/* Its `file` is NULL without --html. */
	struct output output;
	uint64_t start_ns, lost;
	struct call_tree flame;
	struct stall_groups groups;
	struct findings findings;
	VECTOR(struct timeline_entry) timeline;
	/* Stalls of up to this length have been left off a full timeline. */
	uint64_t omitted_up_to_ns;
};

int stall_page_open(struct stall_page *page, const char *path);
void stall_page_add(struct stall_page *page, const struct stall *stall);
/* Writes the page, and frees what it holds. */
int stall_page_write(struct stall_page *page);
