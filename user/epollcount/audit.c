#include "epollcount/audit.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "epollcount.skel.h"
#include "epollcount/peek.h"

/* The thread is still in the call while its hooks run, and a younger state may only be late. */
#define SETTLED_AFTER_NS NS_PER_MS

static bool peek_at_slot(const volatile struct thread *thread, struct peek *found)
{
	return peek_again((struct thread_identity){ thread->task }, found);
}

static bool is_disproved(const volatile struct thread *thread, __u64 since)
{
	bool seems_to_wait = thread->state == THREAD_IS_WAITING;
	struct peek real;

	if (!peek_at_slot(thread, &real))
		return true;
	return seems_to_wait != (peek_epfd(&real) >= 0) && thread->since_ns == since;
}

/* Returns how many threads were looked at. */
static size_t compare_threads(struct ledger *ledger, uint64_t now)
{
	struct table disproved = { 0 };
	size_t count = 0;

	ledger_for_each_thread(thread, ledger) {
		struct account *loop = ledger_account_at(ledger, thread->loop);
		__u64 since = thread->since_ns;

		if (!since || since + SETTLED_AFTER_NS > now || thread->state == THREAD_IS_IDLE)
			continue;
		count++;
		if (!table_find(&ledger->disproved, &since, sizeof(since)) &&
		    !is_disproved(thread, since))
			continue;
		table_get(&disproved, &since, sizeof(since), 0, NULL);
		if (loop && thread->state == THREAD_IS_BUSY)
			account_drop_stretch(loop, account_busy_since(loop));
	}
	table_clear(&ledger->disproved, NULL);
	ledger->disproved = disproved;
	return count;
}

static void compare_names_and_exits(struct ledger *ledger)
{
	table_for_each(struct account, account, &ledger->accounts) {
		bool is_task = account->key.kind == ROW_PROCESS || account->key.kind == ROW_THREAD;
		char *comm;

		if (!is_task || !row_id(&account->key) || account->row->state != ROW_IS_LIVE)
			continue;
		comm = file_read("/proc/%u/comm", row_id(&account->key));
		if (comm)
			strncpy((char *)account->row->comm, comm, COMM_SIZE - 1);
		else if (errno == ENOENT)
			ledger_end_row(ledger, account);
		free(comm);
	}
}

void audit_run(struct audit *audit, struct ledger *ledger, bool at_once)
{
	uint64_t now = clock_kernel_ns();
	struct skipped_runs skipped;

	if (!at_once && now < audit->next_at)
		return;
	skipped = hooks_skipped(ledger->skel);
	if (skipped.task_events != audit->skipped.task_events ||
	    (ledger->skel->links.enter_fprobe && skipped.entries != audit->skipped.entries))
		compare_names_and_exits(ledger);
	ledger->has_skipped_entries |= skipped.entries != audit->skipped.entries;
	if (memcmp(&skipped, &audit->skipped, sizeof(skipped)) != 0)
		audit->settled_at = now + SETTLED_AFTER_NS;
	audit->skipped = skipped;
	if (ledger->threads &&
	    (audit->compared_at < audit->settled_at || table_count(&ledger->disproved))) {
		audit->compared_at = now;
		audit->next_at = now + compare_threads(ledger, now) * PAUSE_PER_PEEK_NS;
	}
}

uint64_t audit_count_missed_exits(const struct ledger *ledger)
{
	uint64_t count = 0;
	struct peek real;

	ledger_for_each_thread(thread, ledger) {
		__u64 since = thread->since_ns;

		/* One that runs may be in its exit hook, unless it was disproved earlier. */
		count += thread->state == THREAD_IS_WAITING && peek_at_slot(thread, &real) &&
			 (!real.is_runnable ||
			  table_find(&ledger->disproved, &since, sizeof(since))) &&
			 peek_epfd(&real) < 0 && thread->since_ns == since;
	}
	return count;
}
