/* Preexisting waits and stalls: those that began before the run, so that no hook saw them start. */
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
	/* Waits that are not tracked, because of EPOLL_MAX_PREEXISTING_WAITS or a full row table.
	 */
	__u64 unfollowed;
};

/* Call just before counting begins. */
void preexisting_find(struct preexisting *preexisting);
/* Adds each wait's time so far to its rows, and ends finished waits. Call before each update. */
void preexisting_poll(struct preexisting *preexisting);
void preexisting_free(struct preexisting *preexisting);
