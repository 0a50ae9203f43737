/* The waits and stalls that began before the run. No hook saw them start, so they are polled. */
#pragma once

#include "epollcount/ledger.h"

struct earlier_wait {
	uint32_t tid;
	struct thread_identity identity;
	/* `group` may be NULL. */
	struct account *loop, *group;
	uint64_t credited_until;
};

struct earlier {
	struct ledger *ledger;
	VECTOR(struct earlier_wait) waits;
	uint64_t polled_at;
	/* Waits past the limit on how many are followed. */
	__u64 unfollowed;
};

/* Just before counting begins. */
void earlier_find(struct earlier *earlier, struct ledger *ledger);
/* Credits each wait up to now, and notices those that have ended. Before each ledger update. */
void earlier_poll(struct earlier *earlier);
void earlier_free(struct earlier *earlier);
