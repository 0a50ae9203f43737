/* The rows of the next report. */
#pragma once

#include "epollcount/ledger.h"

/* Of each kind. The calls of further ones are counted in the total, and as lost. */
#define SUMMARY_MAX_ROWS 20000

struct summary {
	/* By an account's serial, or by a cgroup's id. */
	struct table processes, groups;
	__u64 calls, calls_without_row, calls_without_group;
	/* From an id to a path. */
	struct table cgroup_paths;
};

void summary_add(struct summary *summary, const struct account *account, const struct totals *news);
/* Takes the account's name, which may have changed since its last call. */
void summary_rename(struct summary *summary, const struct account *account);
/* Adds `calls`, `processes` and what --by asks for, busiest first, and starts afresh. */
void summary_report(struct summary *summary, struct report *report);
