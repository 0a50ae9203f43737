/* Reads which system calls the watched threads are in, and whether their children use epoll. */
#include "epollcount/diagnose/no_waits.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "epollcount/inspect/descriptors.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/host/process_tree.h"
#include "lib/run/watched_threads.h"

#define MAX_THREADS_READ 4096
#define MAX_FDS_READ 256
#define SHORTEST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_SECOND)

static const struct other_wait {
	long number;
	const char *name;
} other_waits[] = {
#ifdef SYS_poll
	{ SYS_poll, "poll" },  { SYS_select, "select" },
#endif
	{ SYS_ppoll, "poll" }, { SYS_pselect6, "select" }, { SYS_io_uring_enter, "io_uring" },
};

struct search {
	struct inspector *inspector;
	size_t threads_read;
	uint32_t pid;
	const char *wait;
	bool has_epoll;
};

static void consider_thread(void *context, uint32_t pid, uint32_t tid)
{
	struct search *search = context;
	struct task_state thread;

	if (search->wait || search->threads_read++ >= MAX_THREADS_READ ||
	    !task_state_read(search->inspector, tid, -1, &thread) || thread.is_32bit)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(other_waits); i++) {
		if (task_state_syscall(&thread) == other_waits[i].number) {
			search->wait = other_waits[i].name;
			search->pid = pid;
		}
	}
}

static void consider_fd(void *context, uint32_t fd)
{
	struct search *search = context;

	search->has_epoll |= descriptor_is_epoll(search->pid, (int)fd);
}

/* 0 if none has an epoll instance. */
static uint32_t descendant_with_loop(const struct target_options *options)
{
	id_list pids = target_processes(options);
	size_t listed = pids.count;
	struct search search = { 0 };
	char directory[32];

	process_tree_add_descendants(&pids);
	for (size_t i = listed; i < pids.count && !search.has_epoll; i++) {
		search.pid = (uint32_t)pids.items[i];
		snprintf(directory, sizeof(directory), "/proc/%u/fd", search.pid);
		for_each_number_in(directory, MAX_FDS_READ, consider_fd, &search);
	}
	vector_free(&pids);
	return search.has_epoll ? search.pid : 0;
}

static void search_threads(struct search *search, const struct target *target, uint32_t command_pid)
{
	struct target_options options = { .with_children = true };

	if (!command_pid) {
		for_each_watched_thread(target, consider_thread, search);
		return;
	}
	*vector_push(&options.pids) = (int)command_pid;
	for_each_watched_thread(&(struct target){ &options }, consider_thread, search);
	vector_free(&options.pids);
}

void no_waits_look(struct no_waits *no_waits, struct inspector *inspector,
		   const struct target *target, uint32_t command_pid)
{
	struct search search = { inspector };
	uint64_t now = clock_kernel_ns();

	if (now < no_waits->next_at)
		return;
	no_waits->pause_ns = no_waits->pause_ns < LONGEST_PAUSE_NS
				     ? 2 * no_waits->pause_ns + SHORTEST_PAUSE_NS
				     : LONGEST_PAUSE_NS;
	no_waits->next_at = now + no_waits->pause_ns;
	/* A command that has only just been started is not waiting yet. */
	if (command_pid && no_waits->pause_ns == SHORTEST_PAUSE_NS)
		return;
	if (!no_waits->child && target->options->pids.count && !target->options->with_children)
		no_waits->child = descendant_with_loop(target->options);
	if (no_waits->wait)
		return;
	search_threads(&search, target, command_pid);
	no_waits->wait = search.wait;
	no_waits->pid = search.pid;
}

void no_waits_note(const struct no_waits *no_waits)
{
	if (no_waits->child)
		note_add("no_waits",
			 "no epoll wait was seen, but a child (pid %u) has an event loop: add "
			 "--children",
			 no_waits->child);
	else if (no_waits->wait)
		note_add("no_waits",
			 "no epoll wait was seen: pid %u waits in %s, which epollcount does not "
			 "watch",
			 no_waits->pid, no_waits->wait);
	else
		note_add("no_waits", "no epoll wait was seen, so no event loop could be judged");
}
