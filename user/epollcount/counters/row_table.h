/* Follows the kernel's rows: hands on what is new in each, and frees those that have ended. */
#pragma once

#include "epollcount/counters/totals.h"
#include "lib/base/table.h"

struct epollcount_bpf;

struct row_tracker {
	__u32 slot;
	/* No other account of the run has the same. */
	uint64_t serial;
	const volatile struct row *row;
	struct row_key key;
	/* Itself, for a process. */
	struct row_tracker *process;
	/* Its last counts have been handed on, or will be by the next update. */
	bool has_ended;

	/* The kernel's counters, as of the last update. */
	__u64 calls[CALL_KINDS];
	struct measures measures;
	error_counts errors;
	/* Time that only user space knows of, and all the time that has been handed on. */
	__u64 extra_waiting_ns, extra_busy_ns, waiting_ns, busy_ns;
	/* For a loop's diagnosis; may be NULL. */
	struct loop *loop;
	struct row_table *table;
};

struct row_table {
	struct epollcount_bpf *skel;
	const volatile struct row *rows;
	/* These two are NULL if only calls are counted. */
	const volatile struct measures *measures;
	const volatile struct thread *threads;
	/* The start times of threads' open stretches that are known to be over: see audit.h. */
	struct table outdated;
	bool has_skipped_entries;
	/* By slot. */
	struct table trackers;
	__u64 rows_seen, serial;

	/* Set by the owner. */
	void (*on_delta)(struct row_tracker *tracker, const struct totals *delta);
	void (*on_end)(struct row_tracker *tracker);
};

int row_table_open(struct row_table *table, struct epollcount_bpf *skel);
/* Cheap. Gives new rows their accounts. */
void row_table_find_new(struct row_table *table);
int row_table_update(struct row_table *table);
void row_table_close(struct row_table *table);

struct row_tracker *row_table_find(const struct row_table *table, __u32 slot);
/* Finds or makes a row for a task that has made no call yet. NULL if there is no room. */
struct row_tracker *row_table_add(struct row_table *table, struct row_key key,
				  struct thread_identity task);
/* Has BPF change the row. Returns the operation's result. */
int row_change(const struct row_tracker *tracker, struct row_request request);

/* When the loop's open busy stretch began, or 0. */
__u64 row_busy_since(const struct row_tracker *loop);
/* The stretch that began at `start` is no work of the loop's, and counts no further. */
void row_drop_stretch(struct row_tracker *loop, __u64 start);

/* 0 outside our PID namespace. */
static inline uint32_t row_id(const struct row_key *key)
{
	return key->detail >> 32 ? 0 : (uint32_t)key->detail;
}

static inline uint32_t row_pid(const struct row_tracker *tracker)
{
	return row_id(&tracker->process->key);
}

#define row_table_for_each_thread(thread, table)                                                   \
	for (const volatile struct thread *(thread) = (table)->threads;                            \
	     (thread) < (table)->threads + EPOLL_THREADS; (thread)++)                              \
		if ((thread)->task)
