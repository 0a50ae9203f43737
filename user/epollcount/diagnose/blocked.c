/* Samples the state and stack of a stalled loop's thread, and builds the `blocked` finding. */
#include "epollcount/diagnose/blocked.h"

#include <poll.h>
#include <sys/syscall.h>

#include "epollcount/options.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/stacks/thread.h"

#define MAX_STACKS_PER_SECOND 20
#define MAX_FRAMES 128
#define MAX_POLLED_DESCRIPTORS 256
/* After this many samples, a stall is sampled only once a second. */
#define EAGER_SAMPLES 40

const struct finding_kind blocked_finding = { "blocked" };

enum stall_end {
	STALL_ENDED,
	/* The stall ended between two samples, so its length is a lower bound. */
	STALL_ENDED_UNSEEN,
	STALL_GOES_ON,
};

void stall_forget(struct stall_samples *samples)
{
	stack_free_copy(&samples->stacks[0]);
	stack_free_copy(&samples->stacks[1]);
	*samples = (struct stall_samples){ 0 };
}

static bool read_memory(uint32_t tid, uint64_t address, void *into, size_t size)
{
	return file_read_memory(tid, address, into, size) == size;
}

/*
 * Whether the thread is in poll() or select() on `epfd`. Libraries hand their epoll fd to the
 * application's own event loop, and waiting there is no stall.
 */
static bool sleeps_on(const struct task_state *thread, uint32_t tid, int epfd)
{
	uint64_t first = task_state_argument(thread, 0), second = task_state_argument(thread, 1);
	struct pollfd polled[MAX_POLLED_DESCRIPTORS];
	long number = thread->is_32bit ? -1 : task_state_syscall(thread);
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

static bool may_take_stack(struct loop_context *context, uint64_t now)
{
	if (now / NS_PER_SECOND != context->stack_second)
		context->stacks_taken = 0;
	context->stack_second = now / NS_PER_SECOND;
	return context->stacks_taken++ < MAX_STACKS_PER_SECOND;
}

static enum stack_problem copy_stack(struct thread_copy *copy, const struct loop *loop,
				     uint32_t tid, const struct task_state *before)
{
	enum stack_problem problem;
	struct task_state after;

	if (before->is_on_cpu)
		return thread_copy_on_cpu(copy, tid);
	problem = thread_copy_off_cpu(copy, tid, (const uint64_t *)before->registers);
	if (loop_read_thread(loop, tid, &after) && !after.is_on_cpu &&
	    after.sleeps == before->sleeps && after.preemptions == before->preemptions)
		return problem;
	return after.is_runnable && before->is_runnable ? thread_copy_on_cpu(copy, tid)
							: STACK_THREAD_RAN;
}

/* The caller frees the result with stack_free_copy(). */
static struct stack take_stack(const struct loop *loop, uint32_t tid,
			       const struct task_state *thread, uint64_t now)
{
	struct frame frames[MAX_FRAMES];
	struct stack stack = STACK_IN(frames);
	struct thread_copy copy;

	stack.problem = may_take_stack(loop->context, now) ? copy_stack(&copy, loop, tid, thread)
							   : STACK_RATE_LIMITED;
	if (row_busy_since(loop->tracker) != loop->stall.start_ns)
		stack_set_problem(&stack, STACK_THREAD_RAN);
	if (!stack.problem)
		stack_add_user_frames(&stack, &loop->context->stacks, loop_pid(loop), &copy.user);
	return stack_copy(&stack);
}

static bool is_starved(const struct stall_samples *samples)
{
	uint64_t span = samples->last_sample_ns - samples->first_sample_ns;

	return !samples->counts[0] && span >= 50 * NS_PER_MS &&
	       (samples->last_runtime_ns - samples->first_runtime_ns) * 10 < span;
}

static void add_stack(struct report *details, const struct stack *stack)
{
	bool is_cut_short = stack->count && stack->problem;
	struct report *names = report_add(details, stack->count ? REPORT_STACK : REPORT_UNKNOWN,
					  "stack", stack->count ? "" : NULL);

	for (size_t i = 0; i < stack->count; i++)
		report_text(names, NULL, NULL, frame_name(&stack->frames[i]));
	report_number(details, REPORT_BOOL, "stack_cut_short", NULL, is_cut_short);
	if (is_cut_short)
		report_note(report_add(details, REPORT_STACK, NULL, ""), NULL,
			    CUT_SHORT_FRAME " %s", stack_problem_text(stack->problem));
	else if (!stack->count)
		report_note(details, NULL, "The stall has no stack: %s.",
			    stack_problem_text(stack->problem ?: STACK_NOT_SAMPLED));
}

static void add_finding(struct loop *loop, uint32_t tid, uint64_t start, uint64_t ns,
			enum stall_end end)
{
	bool goes_on = end == STALL_GOES_ON;
	static const struct stall_samples unseen;
	const struct stall_samples *samples =
		loop->stall.start_ns == start ? &loop->stall : &unseen;
	bool was_seen = samples->counts[0] || samples->counts[1];
	bool is_runnable = samples->counts[1] > samples->counts[0];
	bool is_on_cpu = is_runnable && !is_starved(samples);
	struct finding *finding = finding_new(&blocked_finding, loop->tracker);
	const char *how =
		!was_seen   ? ": move slow work out of the loop"
		: is_on_cpu ? ", on CPU: split that work up, or hand it to another thread"
		: is_runnable
			? ", waiting for a CPU: look at its CPU limit and its neighbours"
			: ", off CPU: make that call asynchronous, or hand it to another thread";

	report_id(finding->details, "tid", NULL, tid);
	report_duration(finding->details, "ns", NULL, ns);
	report_number(finding->details, REPORT_BOOL, "ongoing", NULL, goes_on);
	report_number_if(was_seen, finding->details, REPORT_BOOL, "on_cpu", NULL, is_on_cpu);
	finding->count = 1;
	finding->weight = ns;
	finding_say(finding, "%s its wait on epoll fd %d for %s%s%s, in thread %u%s.",
		    goes_on ? "has been away from" : "stayed away from", loop_epfd(loop),
		    end == STALL_ENDED_UNSEEN ? "at least " : "", text_duration(ns).text,
		    goes_on ? " so far" : "", tid, how);
	add_stack(finding->details, &samples->stacks[is_runnable]);
	loop_add_finding(loop, finding);
}

static void set_count(const struct loop *loop, uint64_t count)
{
	struct finding *finding =
		findings_find(&loop->context->findings, loop->tracker->serial, &blocked_finding);

	if (finding)
		finding->count = count;
}

/*
 * Whether a stall is real. The thread of a loop that is driven by poll() may have waited there
 * between two samples, so its stall counts only if the thread's voluntary switches did not change.
 * Once the kernel has skipped our hooks, a stall that no sample has seen may have been a wait.
 */
static bool was_really_away(const struct loop *loop, uint64_t start)
{
	const struct stall_samples *samples = &loop->stall;

	if (loop->may_wait_unseen && (samples->start_ns != start || !samples->first_sample_ns))
		return false;
	return !loop->is_polled ||
	       (samples->start_ns == start && samples->last_sample_ns > samples->first_sample_ns &&
		samples->last_sleeps == samples->first_sleeps);
}

static void report_ended(struct loop *loop)
{
	const volatile struct row *row = loop->tracker->row;
	uint32_t stalls = row->stalls, tid = row->stall_tid;
	uint64_t start = row->stall_start_ns, ns = row->stall_ns;

	if (stalls == loop->stalls_seen)
		return;
	row_change(loop->tracker, (struct row_request){ ROW_ACK_STALLS, .number = stalls });
	if (was_really_away(loop, start)) {
		loop->stalls_unreported += stalls - loop->stalls_seen;
		/*
		 * A shorter stall that ended just before the last ROW_ACK_STALLS did not replace
		 * the one in the row, which has been reported already.
		 */
		if (start != loop->last_stall_start_ns)
			add_finding(loop, tid, start, ns, STALL_ENDED);
		set_count(loop, loop->stalls_unreported);
	}
	loop->stalls_seen = stalls;
	loop->last_stall_start_ns = start;
}

/* The thread is in poll() or select() on the epoll fd, so the stall ended after the last sample. */
static void report_ended_in_poll(struct loop *loop, uint32_t tid, uint64_t start)
{
	uint64_t seen_until = loop->stall.last_sample_ns;

	if (seen_until > start + epollcount_options->stall_ns && was_really_away(loop, start)) {
		add_finding(loop, tid, start, seen_until - start, STALL_ENDED_UNSEEN);
		set_count(loop, ++loop->stalls_unreported);
	}
	loop->is_polled = true;
}

static void sample_stall(struct loop *loop, uint64_t start, uint64_t now)
{
	struct stall_samples *samples = &loop->stall;
	uint32_t tid = loop->tracker->row->left_tid;
	struct task_state thread;
	bool is_in_poll;

	if (!tid)
		return;
	if (!loop_read_thread(loop, tid, &thread))
		tid = 0;
	is_in_poll = tid && sleeps_on(&thread, tid, loop_epfd(loop));
	if (is_in_poll)
		report_ended_in_poll(loop, tid, start);
	if (is_in_poll || !descriptor_may_be_epoll(tid ?: loop_pid(loop), loop_epfd(loop)) ||
	    (tid && task_state_epfd(&thread) >= 0 &&
	     (task_state_epfd(&thread) != loop_epfd(loop) || loop->may_wait_unseen))) {
		row_drop_stretch(loop->tracker, start);
		return;
	}
	if (!tid)
		return;
	if (!samples->first_sample_ns) {
		samples->first_sample_ns = now;
		samples->first_runtime_ns = thread.runtime_ns;
		samples->first_sleeps = thread.sleeps;
	}
	samples->last_sleeps = thread.sleeps;
	samples->last_sample_ns = now;
	samples->last_runtime_ns = thread.runtime_ns;
	samples->counts[thread.is_runnable]++;
	if (!samples->stacks[thread.is_runnable].count) {
		stack_free_copy(&samples->stacks[thread.is_runnable]);
		samples->stacks[thread.is_runnable] = take_stack(loop, tid, &thread, now);
	}
}

void stall_check(struct loop *loop, uint64_t now)
{
	struct stall_samples *samples = &loop->stall;
	uint64_t start = row_busy_since(loop->tracker);

	report_ended(loop);
	/* Start sampling early, so that a stall just over --blocked has a stack too. */
	if (!start || start > now || now - start < epollcount_options->stall_ns * 2 / 3)
		return;
	if (samples->start_ns != start) {
		stall_forget(samples);
		samples->start_ns = start;
	}
	if (loop->is_polled || samples->counts[0] + samples->counts[1] < EAGER_SAMPLES ||
	    now - samples->last_sample_ns >= NS_PER_SECOND)
		sample_stall(loop, start, now);
}

void stall_conclude(struct loop *loop, uint64_t now)
{
	uint64_t start;

	stall_check(loop, now);
	start = row_busy_since(loop->tracker);
	if (start && start < now && now - start > epollcount_options->stall_ns &&
	    was_really_away(loop, start)) {
		add_finding(loop, loop->tracker->row->left_tid, start, now - start, STALL_GOES_ON);
		set_count(loop, loop->stalls_unreported + 1);
	}
	loop->stalls_unreported = 0;
}
