/* Groups loops and threads by parent and name, and detects threads that wake together. */
#include "epollcount/diagnose/workers.h"

#include "epollcount/diagnose/symptoms.h"

#define REGISTRATIONS_TTL_NS (30 * NS_PER_SECOND)

struct worker_group *worker_group_of(struct worker_groups *groups, const struct loop *loop)
{
	__u32 parent = loop->tracker->process->row->global_parent;
	struct {
		__u32 parent;
		char comm[COMM_SIZE];
	} key = { parent };

	/*
	 * The parent is not enough, since unrelated servers are all children of init. Only the
	 * start of the name is compared, since workers may be numbered.
	 */
	for (size_t i = 0; i < 4 && loop->tracker->process->row->comm[i]; i++)
		key.comm[i] = loop->tracker->process->row->comm[i];
	return table_get(&groups->all, &key, sizeof(key), sizeof(struct worker_group), NULL);
}

static void add_worker(struct worker_groups *groups, const struct row_tracker *tracker,
		       struct worker worker)
{
	struct worker_group *group;

	if (!tracker || !tracker->loop || !worker.tid)
		return;
	group = worker_group_of(groups, tracker->loop);
	worker.loop = tracker->loop;
	if (group->workers.count < MAX_WORKERS)
		*vector_push(&group->workers) = worker;
}

static void release_group(void *value)
{
	struct worker_group *group = value;

	vector_free(&group->loops);
	vector_free(&group->workers);
	finding_free(group->herd);
}

uint64_t *switches_of(struct table *switches, uint32_t tid)
{
	return table_get(switches, &tid, sizeof(tid), sizeof(uint64_t), NULL);
}

/*
 * A waiter that wakes and finds no event sleeps again inside ep_poll(), without returning. Only its
 * count of voluntary context switches shows the wake-up.
 */
static void check_wakeups(struct worker_group *group, struct table *before, struct table *after)
{
	uint64_t wakeups[MAX_WORKERS];
	size_t count = 0;
	struct task_state thread;

	if (group->workers.count >= SMALLEST_HERD && group->recent_events >= 4) {
		vector_for_each(worker, &group->workers) {
			uint64_t previous = *switches_of(before, worker->tid);

			if (!loop_read_thread(worker->loop, worker->tid, &thread))
				continue;
			*switches_of(after, worker->tid) = thread.sleeps;
			wakeups[count++] = previous ? thread.sleeps - previous : 0;
		}
	}
	group->wakes_together = wake_together(wakeups, count);
	if (!group->wakes_together) {
		finding_free(group->herd);
		group->herd = NULL;
	}
}

static void list_members(struct worker_groups *groups, const struct row_table *table,
			 const struct preexisting *preexisting)
{
	table_for_each(struct worker_group, group, &groups->all)
		group->loops.count = group->workers.count = group->recent_events = 0;
	table_for_each(struct row_tracker, tracker, &table->trackers) {
		struct worker_group *group;

		if (!tracker->loop || tracker->process->row->state != ROW_IS_LIVE)
			continue;
		group = worker_group_of(groups, tracker->loop);
		group->serial = group->serial ?: tracker->serial;
		if (group->loops.count < MAX_WORKERS)
			*vector_push(&group->loops) = tracker->loop;
		group->recent_events += tracker->loop->window.counters[COUNTER_READY];
	}
	/* A thread that has yet to make its first call is among the preexisting waits, or stuck. */
	row_table_for_each_thread(thread, table)
		if (thread->since_ns || thread->state != THREAD_IS_IDLE)
			add_worker(groups, row_table_find(table, thread->loop),
				   (struct worker){ thread->tid, NULL, thread->switches,
						    thread->state == THREAD_IS_WAITING
							    ? thread->since_ns
							    : 0,
						    thread->switches_on_return });
	vector_for_each(wait, &preexisting->waits)
		add_worker(groups, wait->loop, (struct worker){ wait->tid, .waiting_since = 1 });
	table_for_each(struct worker_group, group, &groups->all) {
		if (!group->loops.count) {
			release_group(group);
			table_remove(&groups->all, group);
		}
	}
}

void worker_groups_gather(struct worker_groups *groups, const struct row_table *table,
			  const struct preexisting *preexisting, bool ends_window)
{
	struct table switches = { 0 };

	list_members(groups, table, preexisting);
	if (!ends_window)
		return;
	table_for_each(struct worker_group, group, &groups->all)
		check_wakeups(group, &groups->switches, &switches);
	table_clear(&groups->switches, NULL);
	groups->switches = switches;
}

void worker_groups_free(struct worker_groups *groups)
{
	table_clear(&groups->all, release_group);
	table_clear(&groups->switches, NULL);
	table_clear(&groups->switches_before_capture, NULL);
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
	if (loop->registered_at && now - loop->registered_at < REGISTRATIONS_TTL_NS)
		return;
	loop->registered.count = 0;
	loop->registered_at = now;
	loop_for_each_registration(loop, keep_if_low, &loop->registered);
}
