/* Finds preexisting waits and stalls from task state, and polls each wait until it ends. */
#include "epollcount/counters/preexisting.h"

#include <errno.h>
#include <signal.h>

#include "epollcount/inspect/descriptors.h"
#include "epollcount/options.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/run/watched_threads.h"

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
		if (preexisting->waits.count < EPOLL_MAX_PREEXISTING_WAITS)
			wait.loop = add_loop(preexisting, &thread, pid, task_state_epfd(&thread));
		preexisting->unfollowed += !wait.loop;
	}
	if (wait.loop) {
		wait.identity = thread.identity;
		wait.group = add_group(preexisting, &thread, tid, wait.loop);
		row_change(wait.loop,
			   (struct row_request){ ROW_ADD_WAITER, .task = thread.identity.task });
		*vector_push(&preexisting->waits) = wait;
	}
}

struct stuck_loop {
	struct row_tracker *loop;
	__u64 task;
};

typedef VECTOR(struct stuck_loop) stuck_loops;

struct process_search {
	struct preexisting *preexisting;
	stuck_loops *found;
	uint32_t pid;
	/* How many threads it has, and one of them. */
	size_t threads;
	struct task_state thread;
};

static void count_thread(void *context, uint32_t tid)
{
	struct process_search *search = context;
	struct task_state thread;

	if (task_state_read(search->preexisting->inspector, tid, -1, &thread) && !search->threads++)
		search->thread = thread;
}

struct work_search {
	bool has_any, has_socket;
};

static bool until_socket(void *context, const struct registration *registration)
{
	struct work_search *search = context;

	search->has_any = true;
	search->has_socket = registration_is_socket(registration);
	return !search->has_socket;
}

static void consider_descriptor(void *context, uint32_t epfd)
{
	const struct process_search *search = context;
	struct work_search work = { 0 };
	bool has_other_waits = false;
	struct row_tracker *loop;

	if (!descriptor_is_epoll(search->pid, (int)epfd))
		return;
	vector_for_each(wait, &search->preexisting->waits) {
		if (row_pid(wait->loop) == search->pid && wait->loop->key.detail == epfd)
			return;
		has_other_waits |= row_pid(wait->loop) == search->pid;
	}
	registrations_for_each(search->preexisting->inspector, search->pid, (int)epfd, until_socket,
			       &work);
	if (!search->threads || !work.has_any)
		return;
	loop = add_loop(search->preexisting, &search->thread, search->pid, (int)epfd);
	/* Among several threads, stalls/thread_search.h looks for the loop's if the stall lasts. */
	if (loop && has_other_waits && !work.has_socket)
		loop->spare_at = clock_kernel_ns();
	else if (loop)
		*vector_push(search->found) = (struct stuck_loop){
			loop, search->threads == 1 ? search->thread.identity.task : 0
		};
}

/* A loop that was stuck before the run makes no calls, so search the process's fds for it. */
static void find_stuck_loops(struct preexisting *preexisting, uint32_t pid, stuck_loops *found)
{
	struct process_search search = { preexisting, found, pid };
	char directory[32];

	snprintf(directory, sizeof(directory), "/proc/%u/task", pid);
	for_each_number_in(directory, UINT64_MAX, count_thread, &search);
	snprintf(directory, sizeof(directory), "/proc/%u/fd", pid);
	for_each_number_in(directory, MAX_DESCRIPTORS_SEARCHED, consider_descriptor, &search);
}

void preexisting_find(struct preexisting *preexisting)
{
	const struct target_options *options = preexisting->target->options;
	id_list pids = target_processes(
		&(struct target_options){ options->pids, .with_children = options->with_children });
	stuck_loops stuck = { 0 };

	for_each_watched_thread(preexisting->target, consider_thread, preexisting);
	if (!epollcount_options->no_diagnosis)
		vector_for_each(pid, &pids)
			find_stuck_loops(preexisting, (uint32_t)*pid, &stuck);
	vector_free(&pids);
	preexisting->polled_at = clock_kernel_ns();
	vector_for_each(wait, &preexisting->waits)
		wait->credited_until = preexisting->polled_at;
	/* Only now, since the waits that they have made during the search went unseen. */
	vector_for_each(found, &stuck)
		row_begin_stretch(found->loop, found->task, preexisting->polled_at);
	vector_free(&stuck);
}

/* The wait has ended since the last poll. With diagnosis, BPF has usually seen just when. */
static void end_wait(const struct preexisting_wait *wait, uint64_t now)
{
	row_change(wait->loop, (struct row_request){ ROW_REMOVE_WAITER, .time_ns = now,
						     .task = wait->identity.task });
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
		if (thread->first_seen_ns)
			*(__u64 *)table_get(&first_calls, &(uint32_t){ thread->tid },
					    sizeof(uint32_t), sizeof(__u64), NULL) =
				thread->first_seen_ns;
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
			end_wait(wait, now);
	}
	preexisting->waits.count = kept;
	table_clear(&first_calls, NULL);
}

void preexisting_free(struct preexisting *preexisting)
{
	vector_free(&preexisting->waits);
}
