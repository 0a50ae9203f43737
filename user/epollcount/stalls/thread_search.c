/* Looks at each thread's last system call and stack for the one that runs a stuck loop. */
#include "epollcount/stalls/thread_search.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "epollcount/stalls/explain.h"
#include "epollcount/stalls/python_sample.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* With Python's frames, these take most of a second's budget of stacks. */
#define MAX_STACKS_READ 128
/* On a busy host, a thread comes and goes while its stack is read. */
#define STACK_TRIES 6
#define MAX_CANDIDATES 16
#define CANDIDATES_IN_TEXT 6

struct walk {
	struct thread_search *search;
	struct unwinder *unwinder;
	const struct row_tracker *loop;
	/* The addresses of the process's tasks that have waited in some loop. */
	struct table waiters;
};

unsigned int loops_on_path(const struct call_path *path)
{
	/* Libraries are built on each other, so the frames of two rows may be one loop's. */
	static const char *const libraries[][4] = {
		{ "uv_run" },
		{ "event_base_loop", "ev_run", "sd_event_run" },
		{ "aeMain", "run_poll_loop", "ngx_process_events_and_timers" },
		{ "*asio::detail::scheduler::run*" },
		/* Python's asyncio */
		{ "_run_once" },
		{ "*io.netty.*EventLoop.run*", "*ServerImpl$Dispatcher.run*" },
	};
	unsigned int most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		unsigned int count = 0;

		vector_for_each(frame, &path->frames)
			count += text_matches_any(frame->name, libraries[i]);
		most = count > most ? count : most;
	}
	return most;
}

static void add_thread(void *context, uint32_t tid)
{
	struct walk *walk = context;
	int epfd = (int)walk->loop->key.detail;
	struct candidate *candidate;
	struct task_state state;
	char *name;

	if (!task_state_read(walk->unwinder->inspector, tid, epfd, &state))
		return;
	if (state.polls_fd || task_state_last_epfd(&state) == epfd)
		walk->search->found = state.identity.task;
	candidate = vector_push(&walk->search->candidates);
	*candidate = (struct candidate){
		{ row_pid(walk->loop), tid },
		state.identity,
		state.is_runnable,
		!state.is_32bit && task_state_syscall(&state) == SYS_futex,
		table_find(&walk->waiters, &state.identity.task, sizeof(state.identity.task)),
	};
	name = file_read("/proc/%u/task/%u/comm", candidate->thread.pid, tid);
	snprintf(candidate->thread.comm, COMM_SIZE, "%s", name ?: "");
	free(name);
}

/* A name or a state is no proof. Idle workers wait on futexes. */
static unsigned int likelihood_of(const struct candidate *candidate)
{
	static const char *const names[] = { "*[Ll]oop*", "*[Ss]elector*", "*Dispatcher",
					     "*Poller*",  "vert.x-event*", "reactor-*",
					     NULL };
	bool is_named_so = text_matches_any(candidate->thread.comm, names);

	return (unsigned int)(candidate->is_in_handler << 4 | !candidate->has_other_loop << 3 |
			      is_named_so << 2 | candidate->is_running << 1 |
			      !candidate->waits_on_futex);
}

static int likeliest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(likelihood_of(b), likelihood_of(a)) ?: COMPARE(a->thread.tid, b->thread.tid);
}

/* With `awaits_turn`, a thread that is waiting for a CPU is sampled once it has one. */
static struct sample sample_of(const struct walk *walk, const struct candidate *candidate,
			       bool awaits_turn)
{
	const struct row_tracker *process = walk->loop->process;
	struct sample sample = { .user.problem = STACK_NOT_SAMPLED };
	struct task_state state;

	if (task_state_reread(walk->unwinder->inspector, candidate->identity, &state) &&
	    (state.is_on_cpu || (state.is_runnable && awaits_turn)))
		return sample_running_thread(walk->unwinder, process, candidate->thread.tid);
	sample_complete(&sample, walk->unwinder, process, candidate->thread.tid);
	if (!task_state_has_stayed_off_cpu(walk->unwinder->inspector, &state)) {
		sample_free(&sample);
		sample.user.problem = STACK_THREAD_RAN;
	}
	return sample;
}

static struct call_path stack_of(const struct walk *walk, const struct candidate *candidate)
{
	struct call_path path = { 0 };
	struct python_reading reading;
	struct sample sample;

	if (python_reading_take(&reading, walk->unwinder, walk->loop->process,
				candidate->thread.tid))
		return reading.path;
	sample = sample_of(walk, candidate, false);
	for (int tries = 1;
	     tries < STACK_TRIES && !candidate->has_other_loop &&
	     (sample.user.problem == STACK_THREAD_RAN || sample.user.problem == STACK_NOT_SAMPLED);
	     tries++) {
		sample_free(&sample);
		sample = sample_of(walk, candidate, tries % 2);
	}
	call_path_append(&path, &sample.user);
	call_path_append(&path, &sample.listed_kernel);
	sample_free(&sample);
	return path;
}

/* A stack shows that its thread runs some loop, but not which. */
static size_t other_stuck_loops(const struct row_tracker *loop)
{
	size_t count = 0;

	table_for_each(struct row_tracker, other, &loop->table->trackers)
		count +=
			other != loop && other->process == loop->process && row_lacks_thread(other);
	return count;
}

static void search_stacks(const struct walk *walk)
{
	struct thread_search *search = walk->search;
	size_t in_handlers = 0, stacks = 0, other_loops = other_stuck_loops(walk->loop);
	bool is_any_suspect = false;

	vector_sort(&search->candidates, likeliest_first);
	vector_for_each(candidate, &search->candidates) {
		candidate->path = stacks++ < MAX_STACKS_READ
					  ? stack_of(walk, candidate)
					  : (struct call_path){ .problem = STACK_RATE_LIMITED };
		candidate->is_in_handler =
			loops_on_path(&candidate->path) > candidate->has_other_loop;
		in_handlers += candidate->is_in_handler;
		search->possible += candidate->is_in_handler || !candidate->has_other_loop;
		search->may_be_unused |=
			candidate->thread.tid == candidate->thread.pid && candidate->has_other_loop;
		is_any_suspect |= candidate->is_in_handler ||
				  (candidate->is_running && !candidate->has_other_loop);
	}
	search->may_be_unused &= !is_any_suspect;
	vector_sort(&search->candidates, likeliest_first);
	search->has_handler = in_handlers > other_loops;
	if (in_handlers == 1 && stacks <= MAX_STACKS_READ && !other_loops)
		search->found = search->candidates.items[0].identity.task;
	/* Any thread that has another loop may be in a nested one. */
	search->possible = search->possible ?: search->candidates.count;
}

struct thread_search thread_search_run(struct unwinder *unwinder, const struct row_tracker *loop)
{
	struct thread_search search = { 0 };
	struct walk walk = { &search, unwinder, loop };
	char directory[32];

	row_table_for_each_thread(thread, loop->table)
		if (thread->process == loop->process->slot)
			table_get(&walk.waiters, &(__u64){ thread->task }, sizeof(__u64), 1, NULL);
	snprintf(directory, sizeof(directory), "/proc/%u/task", row_pid(loop));
	for_each_number_in(directory, UINT64_MAX, add_thread, &walk);
	/* Any of Go's threads may poll, so their stacks tell nothing. */
	if (!search.found && !unwinder_is_go(unwinder, loop->process))
		search_stacks(&walk);
	while (search.candidates.count > search.possible ||
	       search.candidates.count > MAX_CANDIDATES)
		call_path_free(&search.candidates.items[--search.candidates.count].path);
	table_clear(&walk.waiters, NULL);
	return search;
}

void thread_search_settle_spare(struct unwinder *unwinder, struct row_tracker *loop)
{
	struct thread_search search;

	loop->spare_at = 0;
	if (row_busy_since(loop) || loop->row->waiters || loop->row->nested_ns)
		return;
	search = thread_search_run(unwinder, loop);
	if (search.found || search.has_handler)
		row_begin_stretch(loop, search.found, clock_kernel_ns());
	else
		table_for_each(struct row_tracker, other, &loop->table->trackers)
			if (other->process == loop->process)
				other->spare_at = 0;
	thread_search_free(&search);
}

static void add_text(struct report *parent, const struct thread_search *search)
{
	struct report *lines = report_add(parent, REPORT_INDENTED, NULL, "");
	size_t shown = 0;

	vector_for_each(candidate, &search->candidates) {
		char *where = explain_path_briefly(&candidate->path);

		report_note(lines, NULL, "thread %u (%s), %s%s%s", candidate->thread.tid,
			    candidate->thread.comm, candidate->is_running ? "running" : "asleep",
			    where ? " in " : "", where ?: "");
		free(where);
		if (++shown == CANDIDATES_IN_TEXT)
			break;
	}
	if (search->possible > shown)
		report_note(lines, NULL, "and %zu more; -j has the stacks of the first %zu",
			    search->possible - shown, search->candidates.count);
}

void thread_search_report(struct report *parent, const struct thread_search *search)
{
	struct report *list =
		report_add(parent, search ? REPORT_LIST : REPORT_UNKNOWN, "candidates", NULL);

	if (!search)
		return;
	vector_for_each(candidate, &search->candidates) {
		struct report *row = report_row(list);

		report_id(row, "tid", NULL, candidate->thread.tid);
		report_comm(row, "thread_name", NULL, candidate->thread.comm);
		report_number(row, REPORT_BOOL, "running", NULL, candidate->is_running);
		explain_path(row, &candidate->path, !candidate->is_running, false);
	}
	add_text(parent, search);
}

void thread_search_free(struct thread_search *search)
{
	vector_for_each(candidate, &search->candidates)
		call_path_free(&candidate->path);
	vector_free(&search->candidates);
}
