/* Finds preexisting waits and stalls from task state, and polls each wait until it ends. */
#include "epollcount/counters/preexisting.h"

#include <errno.h>
#include <signal.h>

#include "epollcount/inspect/descriptors.h"
#include "epollcount/options.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/run/watched_threads.h"

#define MAX_PREEXISTING_WAITS 2048
/* Epoll instances are usually created at startup, so their fds are low. */
#define MAX_DESCRIPTORS_SEARCHED 1024

static struct row_tracker *add_loop(struct preexisting *preexisting,
				    const struct task_state *thread, uint32_t pid, int epfd)
{
	struct row_tracker *process =
		row_table_add(preexisting->table, (struct row_key){ pid }, thread->identity);

	return process ? row_table_add(preexisting->table,
				       (struct row_key){ (__u64)epfd, ROW_LOOP, process->slot },
				       thread->identity)
		       : NULL;
}

static struct row_tracker *add_group(struct preexisting *preexisting,
				     const struct task_state *thread, uint32_t tid,
				     const struct row_tracker *loop)
{
	struct row_key key = { tid, ROW_THREAD, loop->process->slot };

	if (is_grouped_by("cgroup"))
		key = (struct row_key){ cgroup_id_of(&preexisting->target->cgroup, tid), ROW_CGROUP,
					key.process };
	else if (!is_grouped_by("thread"))
		return NULL;
	return key.detail ? row_table_add(preexisting->table, key, thread->identity) : NULL;
}

static void consider_thread(void *context, uint32_t pid, uint32_t tid)
{
	struct preexisting_wait wait = { tid };
	struct preexisting *preexisting = context;
	struct task_state thread;

	if (task_state_read(preexisting->inspector, tid, -1, &thread) &&
	    task_state_epfd(&thread) >= 0) {
		if (preexisting->waits.count < MAX_PREEXISTING_WAITS)
			wait.loop = add_loop(preexisting, &thread, pid, task_state_epfd(&thread));
		preexisting->unfollowed += !wait.loop;
	}
	if (wait.loop) {
		wait.identity = thread.identity;
		wait.group = add_group(preexisting, &thread, tid, wait.loop);
		row_change(wait.loop, (struct row_request){ ROW_ADD_WAITER });
		*vector_push(&preexisting->waits) = wait;
	}
}

struct process_search {
	struct preexisting *preexisting;
	uint32_t pid, running_tid;
	size_t running;
};

static void note_if_running(void *context, uint32_t tid)
{
	struct process_search *search = context;
	struct task_state thread;

	if (task_state_read(search->preexisting->inspector, tid, -1, &thread) &&
	    thread.is_runnable) {
		search->running++;
		search->running_tid = tid;
	}
}

struct work_search {
	bool needs_socket, is_found;
};

static bool until_work(void *context, const struct registration *registration)
{
	struct work_search *search = context;

	search->is_found = !search->needs_socket || registration_is_socket(registration);
	return !search->is_found;
}

/*
 * Whether the instance is in use. Runtimes keep spare ones that hold only a wake-up fd, so if the
 * process is waiting on another instance, the caller asks for a registered socket.
 */
static bool has_work(struct inspector *inspector, uint32_t pid, int epfd, bool needs_socket)
{
	struct work_search search = { needs_socket };

	registrations_for_each(inspector, pid, epfd, until_work, &search);
	return search.is_found;
}

static void consider_descriptor(void *context, uint32_t epfd)
{
	const struct process_search *search = context;
	bool has_other_waits = false;
	struct row_tracker *loop;
	struct task_state thread;

	if (!descriptor_is_epoll(search->pid, (int)epfd))
		return;
	vector_for_each(wait, &search->preexisting->waits) {
		if (row_pid(wait->loop) == search->pid && wait->loop->key.detail == epfd)
			return;
		has_other_waits |= row_pid(wait->loop) == search->pid;
	}
	if (!has_work(search->preexisting->inspector, search->pid, (int)epfd, has_other_waits) ||
	    !task_state_read(search->preexisting->inspector, search->pid, -1, &thread))
		return;
	loop = add_loop(search->preexisting, &thread, search->pid, (int)epfd);
	if (loop)
		row_change(loop,
			   (struct row_request){ ROW_BEGIN_STRETCH, .time_ns = clock_kernel_ns(),
						 .tid = search->running == 1 ? search->running_tid
									     : search->pid });
}

/* A loop that was stuck before the run makes no calls, so search the process's fds for it. */
static void find_stuck_loops(struct preexisting *preexisting, uint32_t pid)
{
	struct process_search search = { preexisting, pid };
	char directory[32];

	snprintf(directory, sizeof(directory), "/proc/%u/task", pid);
	for_each_number_in(directory, UINT64_MAX, note_if_running, &search);
	snprintf(directory, sizeof(directory), "/proc/%u/fd", pid);
	for_each_number_in(directory, MAX_DESCRIPTORS_SEARCHED, consider_descriptor, &search);
}

void preexisting_find(struct preexisting *preexisting)
{
	for_each_watched_thread(preexisting->target, consider_thread, preexisting);
	if (!epollcount_options->no_diagnosis)
		vector_for_each(pid, &preexisting->target->options->pids)
			find_stuck_loops(preexisting, (uint32_t)*pid);
	preexisting->polled_at = clock_kernel_ns();
	vector_for_each(wait, &preexisting->waits)
		wait->credited_until = preexisting->polled_at;
}

/*
 * The wait ended at some time since the last poll. The busy stretch after it starts at `now`, so
 * its length is a lower bound.
 */
static void end_wait(const struct preexisting_wait *wait, bool is_away, uint64_t now)
{
	row_change(wait->loop, (struct row_request){ ROW_REMOVE_WAITER, .time_ns = now,
						     .tid = wait->tid, .number = is_away });
	if (kill((pid_t)row_pid(wait->loop), 0) && errno == ESRCH)
		row_change(wait->loop->process, (struct row_request){ ROW_END });
}

void preexisting_poll(struct preexisting *preexisting)
{
	uint64_t now = clock_kernel_ns();
	struct table first_calls = { 0 };
	size_t kept = 0;

	if (!preexisting->waits.count)
		return;
	preexisting->polled_at = now;
	row_table_for_each_thread(thread, preexisting->table)
		*(__u64 *)table_get(&first_calls, &(uint32_t){ thread->tid }, sizeof(uint32_t),
				    sizeof(__u64), NULL) = thread->first_seen_ns;
	vector_for_each(wait, &preexisting->waits) {
		const __u64 *first_call = table_find(&first_calls, &wait->tid, sizeof(wait->tid));
		uint64_t until = first_call && *first_call < now ? *first_call : now;
		struct task_state thread;
		bool exists = task_state_reread(preexisting->inspector, wait->identity, &thread);

		if (until > wait->credited_until) {
			wait->loop->extra_waiting_ns += until - wait->credited_until;
			if (wait->group)
				wait->group->extra_waiting_ns += until - wait->credited_until;
			wait->credited_until = until;
		}
		if (exists && !first_call && task_state_epfd(&thread) >= 0 &&
		    !wait->loop->process->has_ended && !(wait->group && wait->group->has_ended))
			preexisting->waits.items[kept++] = *wait;
		else
			end_wait(wait, exists && !first_call, now);
	}
	preexisting->waits.count = kept;
	table_clear(&first_calls, NULL);
}

void preexisting_free(struct preexisting *preexisting)
{
	vector_free(&preexisting->waits);
}
