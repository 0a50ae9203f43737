/*
 * User space's view of the BPF row table: delivers each row's deltas, and frees ended rows.
 * bpf/epollcount/rows.bpf.h has the protocol.
 */
#pragma once

#include "epollcount/counters/totals.h"
#include "lib/base/table.h"

struct epollcount_bpf;

struct row_tracker {
	__u32 slot;
	/* Unique within the run, unlike the slot. */
	uint64_t serial;
	const volatile struct row *row;
	struct row_key key;
	/* The tracker of the owning process's row; a process's tracker points to itself. */
	struct row_tracker *process;
	/* The row has ended, and is freed once its final delta has been delivered. */
	bool has_ended;

	/* The kernel's counters, as of the last update. */
	__u64 calls[CALL_KINDS];
	struct measures measures;
	error_counts errors;
	/*
	 * `extra_*` is time that BPF did not count: preexisting waits, and the delivered part of
	 * dropped busy stretches. The other two are all the time that has been delivered in deltas.
	 */
	__u64 extra_waiting_ns, extra_busy_ns, waiting_ns, busy_ns;
	/* For a loop that was stuck before the run: when its busy stretch was opened. */
	uint64_t stuck_at;
	/*
	 * When the run found it with no waiter and no socket, in a process that waits in another
	 * loop. Runtimes keep such spare ones, so it is stuck only if a thread's stack shows that.
	 * 0 once that is settled.
	 */
	uint64_t spare_at;
	/* With --by cgroup, for a loop row: the cgroup of a thread that has waited in it. */
	__u64 cgroup_id;
	/* The diagnosis's state for a loop row, or NULL. */
	struct loop *loop;
	struct row_table *table;
};

struct row_table {
	struct epollcount_bpf *skel;
	const volatile struct row *rows;
	/* These two are NULL with --count-only. */
	const volatile struct measures *measures;
	const volatile struct thread *threads;
	/*
	 * The `since_ns` of each recorded thread state that is known to be wrong: see reconcile.h.
	 */
	struct table outdated;
	/* From a slot to its struct row_tracker. */
	struct table trackers;
	__u64 rows_seen, serial;

	/* Set by the owner. */
	void (*on_delta)(struct row_tracker *tracker, const struct totals *delta);
	void (*on_end)(struct row_tracker *tracker);
};

int row_table_open(struct row_table *table, struct epollcount_bpf *skel);
/* Creates a tracker for each new row. Cheap if there are none. */
void row_table_find_new(struct row_table *table);
int row_table_update(struct row_table *table);
void row_table_close(struct row_table *table);

/* Returns how much of the budget it has used. */
typedef size_t tracker_visitor(void *context, struct row_tracker *tracker);
/* Visits the trackers round-robin from `*next_serial`, each at most once, while `budget` lasts. */
void row_table_visit_some(const struct row_table *table, uint64_t *next_serial, size_t budget,
			  tracker_visitor *visit, void *context);

struct row_tracker *row_table_find(const struct row_table *table, __u32 slot);
/* Finds or creates a row for a task that has made no call yet. NULL if there is no room. */
struct row_tracker *row_table_add(struct row_table *table, struct row_key key,
				  struct thread_identity task);
/* Runs the request in BPF. Returns the operation's result, or 0 if it could not be run. */
int row_change(const struct row_tracker *tracker, struct row_request request);

/* When the loop's open busy stretch began, or 0. */
__u64 row_busy_since(const struct row_tracker *loop);
/* Opens the busy stretch of a loop that was stuck before the run. `task` may be 0, for unknown. */
void row_begin_stretch(struct row_tracker *loop, __u64 task, uint64_t now);
/* Whether the loop is still in that stretch, and its thread is unknown. */
bool row_lacks_thread(const struct row_tracker *loop);
/* Stops counting the busy stretch that began at `start`, which has proved not to be busy time. */
void row_drop_stretch(struct row_tracker *loop, __u64 start);

/* The pid or tid in a key, or 0 for a task outside our PID namespace. */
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
