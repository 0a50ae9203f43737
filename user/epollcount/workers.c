#include "epollcount/workers.h"

#include "epollcount/peek.h"
#include "epollcount/symptoms.h"

#define REGISTRATIONS_LAST_NS (30 * NS_PER_SECOND)

struct family *family_of(struct families *families, const struct loop *loop)
{
	__u32 parent = loop->account->process->row->global_parent;
	struct {
		__u32 parent;
		char comm[COMM_SIZE];
	} key = { parent };

	/* Unrelated servers are all children of init. Workers may be numbered. */
	for (size_t i = 0; i < 4 && loop->account->process->row->comm[i]; i++)
		key.comm[i] = loop->account->process->row->comm[i];
	return table_get(&families->all, &key, sizeof(key), sizeof(struct family), NULL);
}

static void add_worker(struct families *families, const struct account *account,
		       struct worker worker)
{
	struct family *family;

	if (!account || !account->loop || !worker.tid)
		return;
	family = family_of(families, account->loop);
	worker.loop = account->loop;
	if (family->workers.count < MAX_WORKERS)
		*vector_push(&family->workers) = worker;
}

static void release_family(void *value)
{
	struct family *family = value;

	vector_free(&family->loops);
	vector_free(&family->workers);
	report_free(family->herd);
}

uint64_t *switches_of(struct table *switches, uint32_t tid)
{
	return table_get(switches, &tid, sizeof(tid), sizeof(uint64_t), NULL);
}

/* A waiter that wakes and finds nothing sleeps again without returning: only its switches show. */
static void check_step(struct family *family, struct table *before, struct table *after)
{
	uint64_t wakeups[MAX_WORKERS];
	size_t count = 0;
	struct peek thread;

	if (family->workers.count >= SMALLEST_HERD && family->recent_events >= 4) {
		vector_for_each(worker, &family->workers) {
			uint64_t earlier = *switches_of(before, worker->tid);

			if (!peek_at(worker->tid, -1, &thread))
				continue;
			*switches_of(after, worker->tid) = thread.sleeps;
			wakeups[count++] = earlier ? thread.sleeps - earlier : 0;
		}
	}
	family->is_in_step = wake_together(wakeups, count);
	if (!family->is_in_step) {
		report_free(family->herd);
		family->herd = NULL;
	}
}

static void list_members(struct families *families, const struct ledger *ledger,
			 const struct earlier *earlier)
{
	table_for_each(struct family, family, &families->all)
		family->loops.count = family->workers.count = family->recent_events = 0;
	table_for_each(struct account, account, &ledger->accounts) {
		struct family *family;

		if (!account->loop || account->process->row->state != ROW_IS_LIVE)
			continue;
		family = family_of(families, account->loop);
		family->serial = family->serial ?: account->serial;
		if (family->loops.count < MAX_WORKERS)
			*vector_push(&family->loops) = account->loop;
		family->recent_events += account->loop->window.counters[COUNTER_READY];
	}
	ledger_for_each_thread(thread, ledger)
		add_worker(
			families, ledger_account_at(ledger, thread->loop),
			(struct worker){ thread->tid, NULL, thread->switches,
					 thread->state == THREAD_IS_WAITING ? thread->since_ns : 0,
					 thread->switches_on_return });
	vector_for_each(wait, &earlier->waits)
		add_worker(families, wait->loop, (struct worker){ wait->tid, .waiting_since = 1 });
	table_for_each(struct family, family, &families->all) {
		if (!family->loops.count) {
			release_family(family);
			table_remove(&families->all, family);
		}
	}
}

void families_gather(struct families *families, const struct ledger *ledger,
		     const struct earlier *earlier, bool ends_window)
{
	struct table switches = { 0 };

	list_members(families, ledger, earlier);
	if (!ends_window)
		return;
	table_for_each(struct family, family, &families->all)
		check_step(family, &families->switches, &switches);
	table_clear(&families->switches, NULL);
	families->switches = switches;
}

void families_free(struct families *families)
{
	table_clear(&families->all, release_family);
	table_clear(&families->switches, NULL);
	table_clear(&families->switches_before_look, NULL);
}

static bool keep_if_low(void *context, const struct registration *registration)
{
	const int highest_fd = 1024;

	if (registration->fd < highest_fd)
		*vector_push((registrations *)context) = *registration;
	return true;
}

void loop_read_shareable(struct loop *loop, uint64_t now)
{
	if (loop->registered_at && now - loop->registered_at < REGISTRATIONS_LAST_NS)
		return;
	loop->registered.count = 0;
	loop->registered_at = now;
	registrations_for_each(loop_pid(loop), loop_epfd(loop), keep_if_low, &loop->registered);
}
