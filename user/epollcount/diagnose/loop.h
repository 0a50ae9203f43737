/* The diagnosis's state for one loop, which is one epoll fd of one process. */
#pragma once

#include "epollcount/diagnose/findings.h"
#include "epollcount/inspect/descriptors.h"
#include "lib/stacks/service.h"

/* Exponential backoff between event captures, from 1 s to 16 s. */
struct backoff {
	uint64_t until, span;
};

/* The samples of the current stall, or of the last one. */
struct stall_samples {
	uint64_t start_ns;
	/* Both are indexed by whether the thread was runnable. */
	unsigned int counts[2];
	struct stack stacks[2];
	uint64_t first_sample_ns, last_sample_ns, first_runtime_ns, last_runtime_ns;
	/* The thread's voluntary context switches, at the first and the last sample. */
	uint64_t first_sleeps, last_sleeps;
};

struct listener {
	/* Interned. */
	const char *address;
	int fd;
};

/* What the diagnoses of all loops share. */
struct loop_context {
	struct inspector *inspector;
	struct findings findings;
	struct stack_service stacks;
	/* The current second, and how many stacks have been taken in it. */
	uint64_t stack_second, stacks_taken;
};

struct loop {
	struct row_tracker *tracker;
	struct loop_context *context;
	/* The kernel has skipped an entry program, so a wait may have begun unrecorded. */
	bool may_wait_unseen;
	struct totals window;
	/* The previous window's symptoms, a set of enum symptom. */
	unsigned int symptoms;

	struct backoff spin_backoff;
	uint64_t rate_at_capture;
	/* The last event capture found no spin. */
	bool is_spin_ruled_out;
	/* The last event capture's finding, which is repeated while its symptom lasts; or NULL. */
	struct finding *spin;
	/* Events since imbalance_check() last compared the loop's worker group. */
	uint64_t events;
	/* Cached registrations and listeners, and when each list was read. */
	registrations registered;
	VECTOR(struct listener) listeners;
	uint64_t registered_at, listeners_at;

	struct stall_samples stall;
	uint32_t stalls_seen, stalls_unreported;
	/* The start of the last stall that was read from the loop's row. */
	uint64_t last_stall_start_ns;
	/* The loop's thread was last seen waiting on the epoll fd in poll() or select(). */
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
	return (int)loop->tracker->key.detail;
}

static inline uint32_t loop_pid(const struct loop *loop)
{
	return row_pid(loop->tracker);
}

static inline bool loop_read_thread(const struct loop *loop, uint32_t tid, struct task_state *found)
{
	return task_state_read(loop->context->inspector, tid, -1, found);
}

static inline struct descriptor loop_describe_fd(const struct loop *loop, int fd)
{
	return descriptor_describe(loop->context->inspector, loop_pid(loop), fd);
}

static inline void loop_for_each_registration(const struct loop *loop, registration_visitor *visit,
					      void *context)
{
	registrations_for_each(loop->context->inspector, loop_pid(loop), loop_epfd(loop), visit,
			       context);
}

/* Takes ownership of the finding. */
static inline void loop_add_finding(const struct loop *loop, struct finding *finding)
{
	findings_add(&loop->context->findings, loop->tracker->serial, finding);
}
