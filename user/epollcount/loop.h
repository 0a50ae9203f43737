/* What the diagnosis keeps of one epoll instance. */
#pragma once

#include "epollcount/descriptors.h"
#include "epollcount/ledger.h"
#include "symbols/thread_stack.h"

/* A deep look that finds nothing is not repeated for longer and longer. */
struct backoff {
	uint64_t until, span;
};

/* The stall that is going on, or was the last. */
struct stall_watch {
	uint64_t start_ns;
	/* Each by whether the thread was runnable. */
	unsigned int glances[2];
	struct thread_stack stacks[2];
	uint64_t first_glance_ns, last_glance_ns, first_runtime_ns, last_runtime_ns;
	/* The thread's voluntary switches, at the first and the last glance. */
	uint64_t first_sleeps, last_sleeps;
};

struct listener {
	/* Interned. */
	const char *address;
	int fd;
};

struct loop {
	struct account *account;
	/* Some of its waits may have begun unseen. */
	bool may_wait_unseen;
	struct totals window;
	/* Those of the window before. */
	unsigned int symptoms;

	struct backoff spin_backoff;
	uint64_t rate_at_look;
	/* The last look found that it was not spinning. */
	bool is_cleared;
	/* A look's finding, which is repeated for as long as its symptom lasts; or NULL. */
	struct report *spin;
	/* Since its workers were last compared. */
	uint64_t events;
	/* As last read, and when. */
	registrations registered;
	VECTOR(struct listener) listeners;
	uint64_t registered_at, listeners_at;

	struct stall_watch stall;
	uint32_t stalls_seen, stalls_unreported;
	/* It was last seen to be waited for through poll() or select(). */
	bool is_polled;
};

static inline void backoff_extend(struct backoff *backoff, uint64_t now)
{
	const uint64_t second = 1000000000;

	backoff->span = !backoff->span		      ? second
			: backoff->span < 16 * second ? 2 * backoff->span
						      : backoff->span;
	backoff->until = now + backoff->span;
}

static inline int loop_epfd(const struct loop *loop)
{
	return (int)loop->account->key.detail;
}

static inline uint32_t loop_pid(const struct loop *loop)
{
	return account_pid(loop->account);
}
