/* One stall, short stall or delay, as the collector hands it on. bpf/epollcount.h defines them. */
#pragma once

#include "epollcount/stalls/profile.h"
#include "epollcount/stalls/thread_search.h"

enum stall_kind {
	STALL_LONG,
	STALL_SHORT,
	STALL_DELAY,
};

struct stall {
	enum stall_kind kind;
	struct row_tracker *loop;
	uint64_t start_ns, ns;
	struct task_name thread;
	/* Without `has_time`, the thread is not known, and the profile is empty. */
	bool has_time, is_ongoing;
	enum pending_work work;
	/* What the wait before it returned, or UNKNOWN_RESULT. */
	int returned;
	/* The process has one client or job, which the thread was working for. */
	bool serves_one_client;
	/*
	 * Only a long stall's profile has stacks. Those of a short one can be had from `samples`.
	 */
	struct stall_profile profile;
	sample_list *samples;

	/* The rest is for long stalls. The thread's cgroup, or NULL. */
	const char *cgroup;
	/* At most this much of its time on CPU was taken by a hypervisor. */
	uint64_t steal_ns;
	/* The thread was in another loop; and the stall is no fault, so it makes no finding. */
	bool is_nested, is_harmless;
	/* It began before the run. If its thread is not known, this has the candidates; or NULL. */
	bool is_preexisting;
	const struct thread_search *search;
	/* The thread's code is not what kept the loop from being polled: see unwinder_is_go(). */
	bool is_go;
	/* A stall that goes on is handed on for each report. These are its time since the last. */
	uint64_t new_ns, new_parts[TIME_PARTS];
	bool is_new;
};

/* Whether it began with several events, so that all but the first had to wait their turn. */
static inline bool follows_batch(const struct stall *stall)
{
	return stall->returned > 1;
}

/* Whether the thread could not run. */
static inline bool is_imposed(enum time_part cause)
{
	return cause == PART_RUN_QUEUE || cause == PART_THROTTLED || cause == PART_STOPPED;
}
