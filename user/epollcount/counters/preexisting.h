/* The waits and stalls that began before the run. No hook saw them start, so they are polled. */
#pragma once

#include "epollcount/counters/row_table.h"
#include "epollcount/inspect/task_state.h"
#include "lib/run/target.h"

struct preexisting_wait {
	uint32_t tid;
	struct thread_identity identity;
	/* `group` may be NULL. */
	struct row_tracker *loop, *group;
	uint64_t credited_until;
};

struct preexisting {
	/* Set by the owner. */
	struct row_table *table;
	struct inspector *inspector;
	const struct target *target;

	VECTOR(struct preexisting_wait) waits;
	uint64_t polled_at;
	/* Waits past the limit on how many are followed. */
	__u64 unfollowed;
};

/* Just before counting begins. */
void preexisting_find(struct preexisting *preexisting);
/* Credits each wait up to now, and notices those that have ended. Before each ledger update. */
void preexisting_poll(struct preexisting *preexisting);
void preexisting_free(struct preexisting *preexisting);
