/*
 * Finds the thread of a loop that was stuck before the run.
 *
 * The kernel does not record who last waited in an epoll instance, so a thread is named only on
 * evidence. Without any, the likeliest threads are listed as candidates.
 */
#pragma once

#include "epollcount/stalls/unwinder.h"

struct candidate {
	struct task_name thread;
	struct thread_identity identity;
	bool is_running, waits_on_futex;
	/* It has waited in another loop. */
	bool has_other_loop;
	/* Its stack is inside more event loops than that explains. */
	bool is_in_handler;
	struct call_path path;
};

struct thread_search {
	/* The address of the thread's task_struct, or 0 if it is not known. */
	__u64 found;
	/* If none was found: the likeliest first, and how many threads the loop might have. */
	VECTOR(struct candidate) candidates;
	size_t possible;
	/* The main thread runs another loop and none seems stuck, so this one may be a spare. */
	bool may_be_unused;
	/* More threads are in handlers than the process's other stuck loops account for. */
	bool has_handler;
};

struct thread_search thread_search_run(struct unwinder *unwinder, const struct row_tracker *loop);
/* For a loop with `spare_at`: begins its stall, if a thread is in a handler and has no other loop.
 */
void thread_search_settle_spare(struct unwinder *unwinder, struct row_tracker *loop);
/* Adds `candidates`, which is unknown if `search` is NULL. */
void thread_search_report(struct report *parent, const struct thread_search *search);
void thread_search_free(struct thread_search *search);

/* How many event loops the stack is inside, by the functions that run well-known ones. */
unsigned int loops_on_path(const struct call_path *path);
