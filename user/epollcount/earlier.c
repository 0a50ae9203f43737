#include "epollcount/earlier.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "epollcount/descriptors.h"
#include "epollcount/options.h"
#include "epollcount/peek.h"
#include "run/threads.h"
#include "run/watch.h"

#define MAX_EARLIER_WAITS 2048
/* Epoll instances are made early, so they have low numbers. */
#define MAX_DESCRIPTORS_SEARCHED 1024

static struct account *add_row(struct earlier *earlier, const struct peek *thread, uint32_t named,
			       struct row_key key)
{
	struct row row = { key, .global_pid = thread->global_pid,
			   .global_parent = thread->global_parent };
	char *comm = file_read("/proc/%u/comm", named);

	if (comm)
		memcpy(row.comm, comm, strnlen(comm, COMM_SIZE - 1));
	free(comm);
	return ledger_add_row(earlier->ledger, &row);
}

static struct account *add_loop(struct earlier *earlier, const struct peek *thread, uint32_t pid,
				int epfd)
{
	struct account *process = add_row(earlier, thread, pid, (struct row_key){ pid });

	return process ? add_row(earlier, thread, pid,
				 (struct row_key){ (__u64)epfd, ROW_LOOP, process->slot })
		       : NULL;
}

static struct account *add_group(struct earlier *earlier, const struct peek *thread, uint32_t tid,
				 const struct account *loop)
{
	struct row_key key = { tid, ROW_THREAD, loop->process->slot };

	if (is_grouped_by("cgroup"))
		key = (struct row_key){ cgroup_id_of(&watched_cgroup, tid), ROW_CGROUP,
					key.process };
	else if (!is_grouped_by("thread"))
		return NULL;
	return key.detail ? add_row(earlier, thread, tid, key) : NULL;
}

static void consider_thread(void *context, uint32_t pid, uint32_t tid)
{
	struct earlier_wait wait = { tid };
	struct earlier *earlier = context;
	struct peek thread;

	if (peek_at(tid, -1, &thread) && peek_epfd(&thread) >= 0) {
		if (earlier->waits.count < MAX_EARLIER_WAITS)
			wait.loop = add_loop(earlier, &thread, pid, peek_epfd(&thread));
		earlier->unfollowed += !wait.loop;
	}
	if (wait.loop) {
		wait.identity = thread.identity;
		wait.group = add_group(earlier, &thread, tid, wait.loop);
		__atomic_add_fetch(&wait.loop->row->waiters, 1, __ATOMIC_RELAXED);
		*vector_push(&earlier->waits) = wait;
	}
}

struct process_search {
	struct earlier *earlier;
	uint32_t pid, running_tid;
	size_t running;
};

static void note_if_running(void *context, uint32_t tid)
{
	struct process_search *search = context;
	struct peek thread;

	if (peek_at(tid, -1, &thread) && thread.is_runnable) {
		search->running++;
		search->running_tid = tid;
	}
}

struct work_search {
	bool insists_on_socket, is_found;
};

static bool until_work(void *context, const struct registration *registration)
{
	struct work_search *search = context;

	search->is_found = !search->insists_on_socket || registration_is_socket(registration);
	return !search->is_found;
}

/* Runtimes keep spare instances, with only their own wake-up descriptors in them. */
static bool has_work(uint32_t pid, int epfd, bool insists_on_socket)
{
	struct work_search search = { insists_on_socket };

	registrations_for_each(pid, epfd, until_work, &search);
	return search.is_found;
}

static void consider_descriptor(void *context, uint32_t epfd)
{
	const struct process_search *search = context;
	bool has_other_waits = false;
	struct account *loop;
	struct peek thread;

	if (!descriptor_is_epoll(search->pid, (int)epfd))
		return;
	vector_for_each(wait, &search->earlier->waits) {
		if (account_pid(wait->loop) == search->pid && wait->loop->key.detail == epfd)
			return;
		has_other_waits |= account_pid(wait->loop) == search->pid;
	}
	if (!has_work(search->pid, (int)epfd, has_other_waits) ||
	    !peek_at(search->pid, -1, &thread))
		return;
	loop = add_loop(search->earlier, &thread, search->pid, (int)epfd);
	if (loop) {
		loop->row->left_tid = search->running == 1 ? search->running_tid : search->pid;
		loop->row->left_ns = clock_kernel_ns();
	}
}

/* A loop that is stuck already makes no call by which it could be found. */
static void find_deserted_loops(struct earlier *earlier, uint32_t pid)
{
	struct process_search search = { earlier, pid };
	char folder[32];

	snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
	for_each_number_in(folder, UINT64_MAX, note_if_running, &search);
	snprintf(folder, sizeof(folder), "/proc/%u/fd", pid);
	for_each_number_in(folder, MAX_DESCRIPTORS_SEARCHED, consider_descriptor, &search);
}

void earlier_find(struct earlier *earlier, struct ledger *ledger)
{
	earlier->ledger = ledger;
	for_each_watched_thread(consider_thread, earlier);
	if (!epollcount_options.no_diagnosis)
		vector_for_each(pid, &run_settings.pids)
			find_deserted_loops(earlier, (uint32_t)*pid);
	earlier->polled_at = clock_kernel_ns();
	vector_for_each(wait, &earlier->waits)
		wait->credited_until = earlier->polled_at;
}

/* The stretch that follows is dated from now, so it is never too long. */
static void end_wait(struct earlier *earlier, struct earlier_wait *wait, bool is_away, uint64_t now)
{
	volatile struct row *row = wait->loop->row;

	if (is_away) {
		row->left_tid = wait->tid;
		row->left_ns = now;
	} else if (row->left_ns) {
		row->left_ns = row->left_tid == wait->tid ? row->left_ns : now;
	}
	__atomic_sub_fetch(&row->waiters, 1, __ATOMIC_RELAXED);
	if (kill((pid_t)account_pid(wait->loop), 0) && errno == ESRCH)
		ledger_end_row(earlier->ledger, wait->loop->process);
}

void earlier_poll(struct earlier *earlier)
{
	uint64_t now = clock_kernel_ns();
	struct table first_calls = { 0 };
	size_t kept = 0;

	if (!earlier->waits.count)
		return;
	earlier->polled_at = now;
	ledger_for_each_thread(thread, earlier->ledger)
		*(__u64 *)table_get(&first_calls, &(uint32_t){ thread->tid }, sizeof(uint32_t),
				    sizeof(__u64), NULL) = thread->first_seen_ns;
	vector_for_each(wait, &earlier->waits) {
		const __u64 *first_call = table_find(&first_calls, &wait->tid, sizeof(wait->tid));
		uint64_t until = first_call && *first_call < now ? *first_call : now;
		struct peek thread;
		bool exists = peek_again(wait->identity, &thread);

		if (until > wait->credited_until) {
			wait->loop->extra_waiting_ns += until - wait->credited_until;
			if (wait->group)
				wait->group->extra_waiting_ns += until - wait->credited_until;
			wait->credited_until = until;
		}
		if (exists && !first_call && peek_epfd(&thread) >= 0 &&
		    !wait->loop->process->has_ended && !(wait->group && wait->group->has_ended))
			earlier->waits.items[kept++] = *wait;
		else
			end_wait(earlier, wait, exists && !first_call, now);
	}
	earlier->waits.count = kept;
	table_clear(&first_calls, NULL);
}

void earlier_free(struct earlier *earlier)
{
	vector_free(&earlier->waits);
}
