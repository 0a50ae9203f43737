/* Checks the recorded threads against their task state, and row names and exits against /proc. */
#include "epollcount/counters/reconcile.h"

#include <errno.h>

#include "epollcount.skel.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

/*
 * Hooks run inside the system call, so the recorded state briefly disagrees with the real one. A
 * state younger than this is not compared.
 */
#define SETTLED_AFTER_NS NS_PER_MS

static bool read_real_state(struct inspector *inspector, const volatile struct thread *thread,
			    struct task_state *found)
{
	return task_state_reread(inspector, (struct thread_identity){ thread->task }, found);
}

static bool is_outdated(struct inspector *inspector, const volatile struct thread *thread,
			__u64 since)
{
	bool seems_to_wait = thread->state == THREAD_IS_WAITING;
	struct task_state real;

	if (!read_real_state(inspector, thread, &real))
		return true;
	return seems_to_wait != (task_state_epfd(&real) >= 0) && thread->since_ns == since;
}

/* Rebuilds `table->outdated`. Returns how many threads were compared. */
static size_t compare_threads(struct row_table *table, struct inspector *inspector, uint64_t now)
{
	struct table outdated = { 0 };
	size_t count = 0;

	row_table_for_each_thread(thread, table) {
		struct row_tracker *loop = row_table_find(table, thread->loop);
		__u64 since = thread->since_ns;

		if (!since || since + SETTLED_AFTER_NS > now || thread->state == THREAD_IS_IDLE)
			continue;
		count++;
		if (!table_find(&table->outdated, &since, sizeof(since)) &&
		    !is_outdated(inspector, thread, since))
			continue;
		table_get(&outdated, &since, sizeof(since), 0, NULL);
		if (loop && thread->state == THREAD_IS_BUSY)
			row_drop_stretch(loop, row_busy_since(loop));
	}
	table_clear(&table->outdated, NULL);
	table->outdated = outdated;
	return count;
}

static void compare_names_and_exits(struct row_table *table)
{
	table_for_each(struct row_tracker, tracker, &table->trackers) {
		bool is_task = tracker->key.kind == ROW_PROCESS || tracker->key.kind == ROW_THREAD;
		char *comm;

		if (!is_task || !row_id(&tracker->key) || tracker->row->state != ROW_IS_LIVE)
			continue;
		comm = file_read("/proc/%u/comm", row_id(&tracker->key));
		if (comm) {
			struct row_request rename = { ROW_RENAME };

			strncpy(rename.comm, comm, COMM_SIZE - 1);
			row_change(tracker, rename);
		} else if (errno == ENOENT) {
			row_change(tracker, (struct row_request){ ROW_END });
		}
		free(comm);
	}
}

void reconciler_run(struct reconciler *reconciler, bool at_once)
{
	struct row_table *table = reconciler->rows;
	uint64_t now = clock_kernel_ns();
	struct skipped_runs skipped;

	if (!at_once && now < reconciler->next_at)
		return;
	skipped = backend_skipped(reconciler->backend, table->skel);
	if (skipped.task_events != reconciler->skipped.task_events ||
	    (reconciler->backend->counts_task_events_as_entries &&
	     skipped.entries != reconciler->skipped.entries))
		compare_names_and_exits(table);
	if (memcmp(&skipped, &reconciler->skipped, sizeof(skipped)) != 0)
		reconciler->settled_at = now + SETTLED_AFTER_NS;
	reconciler->skipped = skipped;
	table->skel->bss->has_skipped_exits = skipped.exits != 0;
	if (table->threads &&
	    (reconciler->compared_at < reconciler->settled_at || table_count(&table->outdated))) {
		reconciler->compared_at = now;
		reconciler->next_at = now + compare_threads(table, reconciler->inspector, now) *
						    PAUSE_PER_STATE_READ_NS;
	}
}

uint64_t reconciler_count_missed_exits(const struct reconciler *reconciler)
{
	const struct row_table *table = reconciler->rows;
	uint64_t count = 0;
	struct task_state real;

	row_table_for_each_thread(thread, table) {
		__u64 since = thread->since_ns;

		/*
		 * A runnable thread may be about to run its exit hook, so it counts only if a
		 * comparison has already found its state outdated.
		 */
		count += thread->state == THREAD_IS_WAITING &&
			 read_real_state(reconciler->inspector, thread, &real) &&
			 (!real.is_runnable ||
			  table_find(&table->outdated, &since, sizeof(since))) &&
			 task_state_epfd(&real) < 0 && thread->since_ns == since;
	}
	return count;
}
