#include "epollcount/stalls.h"

#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "epollcount/findings.h"
#include "epollcount/options.h"
#include "epollcount/peek.h"
#include "symbols/frame.h"

#define MOST_STACKS_PER_SECOND 20
#define MOST_POLLED_DESCRIPTORS 256
/* After this many, a long stall is glanced at only once a second. */
#define EAGER_GLANCES 40

enum stall_end {
	STALL_ENDED,
	/* Its length is a lower bound. */
	STALL_ENDED_UNSEEN,
	STALL_GOES_ON,
};

void stall_forget(struct stall_watch *watch)
{
	thread_stack_free(&watch->stacks[0]);
	thread_stack_free(&watch->stacks[1]);
	*watch = (struct stall_watch){ 0 };
}

static bool read_memory(uint32_t tid, uint64_t address, void *into, size_t size)
{
	return file_read_memory(tid, address, into, size) == size;
}

/* Libraries hand their epoll descriptor to the application's own poll() or select(). */
static bool sleeps_on(const struct peek *thread, uint32_t tid, int epfd)
{
	uint64_t first = peek_argument(thread, 0), second = peek_argument(thread, 1);
	struct pollfd polled[MOST_POLLED_DESCRIPTORS];
	long number = thread->is_32bit ? -1 : peek_syscall(thread);
	uint8_t byte = 0;

#ifdef SYS_poll
	number = number == SYS_poll ? SYS_ppoll : number == SYS_select ? SYS_pselect6 : number;
#endif
	if (number == SYS_pselect6)
		return (uint64_t)epfd < first &&
		       read_memory(tid, second + (uint64_t)epfd / 8, &byte, 1) &&
		       (byte >> epfd % 8 & 1);
	second = second < ARRAY_SIZE(polled) ? second : ARRAY_SIZE(polled);
	if (number != SYS_ppoll || !read_memory(tid, first, polled, second * sizeof(polled[0])))
		return false;
	for (size_t i = 0; i < second; i++)
		if (polled[i].fd == epfd)
			return true;
	return false;
}

static bool may_take_stack(uint64_t now)
{
	static uint64_t second, taken;

	if (now / NS_PER_SECOND != second)
		taken = 0;
	second = now / NS_PER_SECOND;
	return taken++ < MOST_STACKS_PER_SECOND;
}

static struct stack_copy *copy_stack(uint32_t tid, const struct peek *before)
{
	struct stack_copy *copy;
	struct peek after;

	if (before->is_on_cpu)
		return stack_copy_of_runner(tid);
	copy = stack_copy_of_sleeper(tid, (const uint64_t *)before->registers);
	if (peek_at(tid, -1, &after) && !after.is_on_cpu && after.sleeps == before->sleeps &&
	    after.preemptions == before->preemptions)
		return copy;
	free(copy);
	return after.is_runnable && before->is_runnable ? stack_copy_of_runner(tid) : NULL;
}

static bool is_starved(const struct stall_watch *watch)
{
	uint64_t span = watch->last_glance_ns - watch->first_glance_ns;

	return !watch->glances[0] && span >= 50 * NS_PER_MS &&
	       (watch->last_runtime_ns - watch->first_runtime_ns) * 10 < span;
}

static void add_stack(struct report *finding, const struct thread_stack *stack)
{
	struct report *names =
		report_add(finding, stack->names.count ? REPORT_STACK : REPORT_UNKNOWN, "stack",
			   stack->names.count ? "" : NULL);

	vector_for_each(name, &stack->names)
		report_text(names, NULL, NULL, *name);
	report_number(finding, REPORT_BOOL, "stack_cut_short", NULL, stack->is_cut_short);
	if (stack->is_cut_short)
		report_text(report_add(finding, REPORT_STACK, NULL, ""), NULL, NULL,
			    CUT_SHORT_FRAME);
}

static void add_finding(struct loop *loop, uint32_t tid, uint64_t start, uint64_t ns,
			enum stall_end end)
{
	bool goes_on = end == STALL_GOES_ON;
	static const struct stall_watch unseen;
	const struct stall_watch *watch = loop->stall.start_ns == start ? &loop->stall : &unseen;
	bool was_seen = watch->glances[0] || watch->glances[1];
	bool is_runnable = watch->glances[1] > watch->glances[0];
	bool is_on_cpu = is_runnable && !is_starved(watch);
	struct report *finding = finding_new("blocked", loop->account);
	const char *how =
		!was_seen   ? ": move slow work out of the loop"
		: is_on_cpu ? ", on CPU: split that work up, or hand it to another thread"
		: is_runnable
			? ", waiting for a CPU: look at its CPU limit and its neighbours"
			: ", off CPU: make that call asynchronous, or hand it to another thread";

	report_id(finding, "tid", NULL, tid);
	report_duration(finding, "ns", NULL, ns);
	report_number(finding, REPORT_BOOL, "ongoing", NULL, goes_on);
	report_number_if(was_seen, finding, REPORT_BOOL, "on_cpu", NULL, is_on_cpu);
	report_count(finding, "count", NULL, 1);
	finding_say(finding, "%s its wait on epoll fd %d for %s%s%s, in thread %u%s.",
		    goes_on ? "has been away from" : "stayed away from", loop_epfd(loop),
		    end == STALL_ENDED_UNSEEN ? "at least " : "", text_duration(ns).text,
		    goes_on ? " so far" : "", tid, how);
	add_stack(finding, &watch->stacks[is_runnable]);
	findings_add(loop->account->serial, finding, ns);
}

static void set_count(const struct loop *loop, uint64_t count)
{
	const struct report *finding = findings_find(loop->account, "blocked");

	if (finding)
		((struct report *)report_find(finding, "count"))->number = count;
}

/* Between glances, a thread may have been in poll(), unless it never slept anew. */
static bool was_really_away(const struct loop *loop, uint64_t start)
{
	const struct stall_watch *watch = &loop->stall;

	return !loop->is_polled ||
	       (watch->start_ns == start && watch->last_glance_ns > watch->first_glance_ns &&
		watch->last_sleeps == watch->first_sleeps);
}

static void report_ended(struct loop *loop)
{
	volatile struct row *row = loop->account->row;
	uint32_t stalls = row->stalls, tid = row->stall_tid;
	uint64_t start = row->stall_start_ns, ns;

	if (stalls == loop->stalls_seen)
		return;
	ns = __atomic_exchange_n(&row->stall_ns, 0, __ATOMIC_RELAXED);
	if (was_really_away(loop, start)) {
		loop->stalls_unreported += stalls - loop->stalls_seen;
		if (ns)
			add_finding(loop, tid, start, ns, STALL_ENDED);
		set_count(loop, loop->stalls_unreported);
	}
	loop->stalls_seen = stalls;
}

/* Its thread is in poll() on it now, so the stall ended at some time after the last glance. */
static void report_ended_in_poll(struct loop *loop, uint32_t tid, uint64_t start)
{
	uint64_t seen_until = loop->stall.last_glance_ns;

	if (seen_until > start + epollcount_options.stall_ns && was_really_away(loop, start)) {
		add_finding(loop, tid, start, seen_until - start, STALL_ENDED_UNSEEN);
		set_count(loop, ++loop->stalls_unreported);
	}
	loop->is_polled = true;
}

static void glance(struct loop *loop, uint64_t start, uint64_t now)
{
	struct stall_watch *watch = &loop->stall;
	uint32_t tid = loop->account->row->left_tid;
	struct stack_copy *copy;
	struct peek thread;
	bool is_in_poll;

	if (!tid)
		return;
	if (!peek_at(tid, -1, &thread))
		tid = 0;
	is_in_poll = tid && sleeps_on(&thread, tid, loop_epfd(loop));
	if (is_in_poll)
		report_ended_in_poll(loop, tid, start);
	if (is_in_poll || !descriptor_may_be_epoll(tid ?: loop_pid(loop), loop_epfd(loop)) ||
	    (tid && peek_epfd(&thread) >= 0 &&
	     (peek_epfd(&thread) != loop_epfd(loop) || loop->may_wait_unseen))) {
		account_drop_stretch(loop->account, start);
		return;
	}
	if (!tid)
		return;
	if (!watch->first_glance_ns) {
		watch->first_glance_ns = now;
		watch->first_runtime_ns = thread.runtime_ns;
		watch->first_sleeps = thread.sleeps;
	}
	watch->last_sleeps = thread.sleeps;
	watch->last_glance_ns = now;
	watch->last_runtime_ns = thread.runtime_ns;
	watch->glances[thread.is_runnable]++;
	if (watch->stacks[thread.is_runnable].names.count || !may_take_stack(now))
		return;
	copy = copy_stack(tid, &thread);
	if (account_busy_since(loop->account) == start)
		watch->stacks[thread.is_runnable] = thread_stack_from(copy, loop_pid(loop));
	else
		free(copy);
}

void stall_check(struct loop *loop, uint64_t now)
{
	struct stall_watch *watch = &loop->stall;
	uint64_t start = account_busy_since(loop->account);

	report_ended(loop);
	/* Early, so that a stall that only just counts has its stack too. */
	if (!start || start > now || now - start < epollcount_options.stall_ns * 2 / 3)
		return;
	if (watch->start_ns != start) {
		stall_forget(watch);
		watch->start_ns = start;
	}
	if (loop->is_polled || watch->glances[0] + watch->glances[1] < EAGER_GLANCES ||
	    now - watch->last_glance_ns >= NS_PER_SECOND)
		glance(loop, start, now);
}

void stall_conclude(struct loop *loop, uint64_t now)
{
	uint64_t start;

	stall_check(loop, now);
	start = account_busy_since(loop->account);
	if (start && start < now && now - start > epollcount_options.stall_ns &&
	    was_really_away(loop, start)) {
		add_finding(loop, loop->account->row->left_tid, start, now - start, STALL_GOES_ON);
		set_count(loop, loop->stalls_unreported + 1);
	}
	loop->stalls_unreported = 0;
}
