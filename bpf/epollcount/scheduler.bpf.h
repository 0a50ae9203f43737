/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Follows the watched threads through the scheduler, and samples the stacks of long busy stretches.
 *
 * Each part of a stretch's time is sampled by itself: once it has grown by a twentieth of
 * --blocked, and by an eighth, since its last snapshot. Time off CPU is sampled as the thread is
 * switched in. Time on CPU is sampled from the timer interrupts that come anyway, so we add none.
 */
#pragma once

#include "epollcount/preexisting.bpf.h"
#include "epollcount/snapshots.bpf.h"

/* A thread may never go back to the loop that it has left, so a nested stretch has a limit. */
#define MAX_NESTED_SNAPSHOTS 64

/* When the loop's busy or nested stretch began, if this thread is the one that is in it; or 0. */
static __always_inline __u64 stretch_start(const struct thread *thread, __u32 slot)
{
	const struct row *loop = slot && slot != thread->process ? row_at(slot) : NULL;

	if (!loop || loop->waiters || loop->left_thread != thread->slot)
		return 0;
	return slot == thread->outer ? loop->nested_ns : loop->left_ns;
}

static __always_inline struct stretch *open_stretch(__u32 slot, __u64 start)
{
	struct stretch *stretch = stretch_at(slot);

	if (stretch && stretch->start_ns != start) {
		__builtin_memset(stretch, 0, sizeof(*stretch));
		stretch->start_ns = start;
	}
	return stretch;
}

/*
 * Cuts the stretch off if the current thread is exiting. The kernel may free its memory for a long
 * time before our exit hook runs, and that is no part of a stall.
 */
static __always_inline bool cut_at_exit(__u32 slot, __u64 start, __u64 now)
{
	struct task_struct *task = current_task();
	struct stretch *stretch;

	if (!(BPF_CORE_READ(task, flags) & PF_EXITING))
		return false;
	stretch = open_stretch(slot, start);
	if (stretch && !stretch->exit_ns)
		stretch->exit_ns = now;
	return true;
}

/* By the saved registers, which show the call until the thread is back in user code. */
__noinline int is_in_epoll_call(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	__u32 number = syscall_number(user_registers(task));

	return epoll_call_in_any_abi(number) &&
	       epoll_call_of(number, is_in_32bit_syscall(task)) != CALL_KINDS;
}

static __always_inline bool is_due(const struct stretch *stretch, enum time_part part, __u64 total)
{
	__u64 sampled = stretch->sampled[part];

	return total >= sampled + settings.stall_ns / 20 && total >= sampled + sampled / 8;
}

static __always_inline void check_work(struct stretch *stretch, __u64 instance, __u64 task)
{
	__u32 work = instance && stretch->work != WORK_PENDING ? pending_work(instance, task) : 0;

	if (work > stretch->work)
		stretch->work = work;
}

/*
 * The current thread is leaving its CPU in its own loop's busy stretch. Returns whether that
 * stretch goes on in a handler, and so needs a snapshot.
 */
__noinline int leave_cpu_in_stretch(__u32 thread_slot, __u64 start, __u32 state, __u64 now)
{
	struct thread *thread = thread_at(thread_slot);
	struct task_struct *task = current_task();
	struct eventpoll *instance;

	if (!thread || cut_at_exit(thread->loop, start, now))
		return false;
	if (state != PART_STOPPED && is_in_epoll_call((__u64)task)) {
		/* The kernel has skipped this wait's entry hook. */
		if (state == PART_SLEEPING && (task_state(task) & TASK_INTERRUPTIBLE)) {
			drop_busy_stretch(thread);
			return false;
		}
		/* From Linux 6.18, this is where a quota stops a thread that has just woken. */
		if (state == PART_RUN_QUEUE && now - start < settings.short_stall_ns / 4) {
			thread->span_kind = SPAN_ON_RETURN;
			return false;
		}
	}
	if (state != PART_SLEEPING)
		return true;
	instance = epoll_of(task, thread->epfd);
	if (!instance) {
		end_stretch_of(thread->loop, now, NO_TIMEOUT);
		return false;
	}
	if (!is_polled_by(instance, task))
		return true;
	end_stretch_of(thread->loop, now, settings.short_stall_ns);
	thread->span_kind = SPAN_IN_POLL;
	return false;
}

static __always_inline bool nested_stretch_wants_snapshot(const struct thread *thread)
{
	__u64 start = stretch_start(thread, thread->outer);
	struct stretch *stretch = start ? open_stretch(thread->outer, start) : NULL;

	if (!stretch || stretch->snapshots >= MAX_NESTED_SNAPSHOTS)
		return false;
	stretch->snapshots++;
	return true;
}

/* Returns whether the thread now has a snapshot, which lacks only the kernel stack. */
__noinline int on_switch_out(__u32 thread_slot, __u32 is_preempted, __u64 now)
{
	struct thread_clock *clock = clock_at(thread_slot);
	struct thread *thread = thread_at(thread_slot);
	struct task_struct *task = current_task();
	bool wants_snapshot = false;
	struct snapshot *snapshot;
	__u64 start;

	if (!clock || !thread)
		return false;
	if (is_in_preexisting_wait(thread) && target_state.live &&
	    (!is_in_epoll_call((__u64)task) || state_off_cpu(task, is_preempted) == PART_STOPPED))
		end_preexisting_wait(thread->task, thread->loop, now);
	clock_switch_out(clock, is_preempted, now);
	thread->span_kind = SPAN_IN_HANDLER;
	if (!target_state.live)
		return false;
	start = thread->state == THREAD_IS_WAITING ? 0 : stretch_start(thread, thread->loop);
	if (start)
		wants_snapshot = leave_cpu_in_stretch(thread_slot, start, clock->state, now);
	if (thread->outer)
		wants_snapshot |= nested_stretch_wants_snapshot(thread);
	if (!wants_snapshot)
		return false;
	claim_snapshot(thread_slot, now, now);
	snapshot = held_snapshot(thread);
	if (!snapshot)
		return false;
	snapshot->is_32bit = is_in_32bit_syscall(task);
	if (clock->state == PART_SLEEPING) {
		snapshot->waits_for_io = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
		snapshot->waits_for_mmap_lock = waits_for_mmap_lock(task);
	}
	copy_user_stack(thread->snapshot);
	return true;
}

__noinline int add_holder_to_stretch(__u32 slot, __u32 thread_slot, __u32 index)
{
	const struct thread_clock *clock = clock_at(thread_slot);
	struct stretch *stretch = stretch_at(slot);
	const struct holder *holder;

	if (!clock || !stretch)
		return 0;
	holder = &clock->span.holders[index % MAX_HOLDERS];
	if (holder->ns)
		time_split_add_holder(&stretch->time, &holder->task, holder->ns);
	return 0;
}

/* Adds the span that has just ended to the loop's stretch. Returns whether a snapshot is due. */
__noinline int add_span(__u32 slot, __u32 thread_slot, __u64 now)
{
	const struct thread_clock *clock = clock_at(thread_slot);
	const struct thread *thread = thread_at(thread_slot);
	__u64 start = thread ? stretch_start(thread, slot) : 0;
	struct stretch *stretch = start ? open_stretch(slot, start) : NULL;
	const struct row *loop;
	int parts_due = 0;

	if (!stretch || !clock || stretch->exit_ns)
		return false;
	for (int part = PART_RUN_QUEUE; part < TIME_PARTS; part++)
		stretch->time.ns[part] += clock->span.ns[part];
	stretch->sleeps += clock->span.ns[PART_SLEEPING] != 0;
	for (__u32 i = 0; clock->span.holders[0].ns && i < MAX_HOLDERS; i++)
		add_holder_to_stretch(slot, thread_slot, i);
	loop = now - start > stretch->delayed_ns + settings.short_stall_ns ? row_at(slot) : NULL;
	if (!loop)
		return false;
	check_work(stretch, find_epoll(thread->task, (__u32)loop->key.detail), thread->task);
	for (int part = PART_RUN_QUEUE; part < TIME_PARTS; part++)
		parts_due |= clock->span.ns[part] && is_due(stretch, part, stretch->time.ns[part]);
	return parts_due;
}

/* Sends the snapshot for each part of the span that has just ended. */
__noinline int send_span(__u32 slot, __u32 thread_slot, __u32 index, __u64 now)
{
	const struct thread_clock *clock = clock_at(thread_slot);
	struct snapshot *snapshot = snapshot_at(index);
	struct stretch *stretch = stretch_at(slot);

	if (!clock || !snapshot || !stretch)
		return 0;
	snapshot->weights[PART_ON_CPU] = 0;
	snapshot->since_ns = now;
	for (int part = PART_RUN_QUEUE; part < TIME_PARTS; part++) {
		__u64 weight = stretch->time.ns[part] - stretch->sampled[part];

		snapshot->since_ns -= clock->span.ns[part];
		if (!clock->span.ns[part] || !is_due(stretch, part, stretch->time.ns[part]))
			weight = 0;
		snapshot->weights[part] = weight;
		stretch->sampled[part] += weight;
	}
	send_snapshot(snapshot, slot, stretch->start_ns, now);
	return 0;
}

/* After a span in poll() or select() on the epoll fd, or on the way out of a wait. */
__noinline int resume_stretch(__u32 thread_slot, __u64 length, __u64 now)
{
	const struct thread *thread = thread_at(thread_slot);
	struct row *loop = thread ? row_at(thread->loop) : NULL;
	struct stretch *stretch;
	__u64 start;

	if (!loop)
		return 0;
	if (thread->span_kind == SPAN_IN_POLL && !loop->waiters && !loop->left_ns) {
		loop->left_thread = thread_slot;
		loop->left_ns = now;
	}
	start = stretch_start(thread, thread->loop);
	stretch = start ? open_stretch(thread->loop, start) : NULL;
	if (stretch && thread->span_kind == SPAN_IN_POLL)
		stretch->follows_poll = true;
	else if (stretch)
		stretch->delayed_ns += length;
	return 0;
}

/*
 * Whether something was due in the span: a thread that is preempted inside a wait may have nothing.
 */
static __always_inline bool was_delayed(const struct thread *thread, bool was_woken)
{
	__u64 instance;

	if (thread->span_kind == SPAN_ON_RETURN)
		return true;
	if ((thread->state != THREAD_IS_WAITING && !is_in_preexisting_wait(thread)) ||
	    !is_in_epoll_call(thread->task))
		return false;
	instance = was_woken ? 0 : find_epoll(thread->task, thread->epfd);
	return was_woken || (instance && pending_work(instance, thread->task) == WORK_PENDING);
}

#define DUE_IN_LOOP 1
#define DUE_IN_OUTER_LOOP 2

/* Returns DUE_ bits, for the stretches that want a snapshot of this span. */
__noinline int on_switch_in(__u32 thread_slot, __u64 now)
{
	struct thread_clock *clock = clock_at(thread_slot);
	const struct thread *thread = thread_at(thread_slot);
	bool was_woken, lacks_wakeup;
	__u64 length;
	int due = 0;

	if (!clock || !thread)
		return 0;
	was_woken = clock->state == PART_SLEEPING;
	/* Without the time of its wake-up, a delay cannot be told from the sleep before it. */
	lacks_wakeup = clock_is_asleep(clock);
	length = clock_switch_in(clock, thread_slot, now);
	if (!length || !target_state.live)
		return 0;
	if (clock->span.ns[PART_RUN_QUEUE] + clock->span.ns[PART_THROTTLED] >
		    settings.short_stall_ns &&
	    !lacks_wakeup && was_delayed(thread, was_woken))
		send_ended_delay(thread_slot, now);
	if (thread->span_kind != SPAN_IN_HANDLER)
		resume_stretch(thread_slot, length, now);
	else if (thread->state != THREAD_IS_WAITING && add_span(thread->loop, thread_slot, now))
		due = DUE_IN_LOOP;
	if (thread->outer && add_span(thread->outer, thread_slot, now))
		due |= DUE_IN_OUTER_LOOP;
	return due;
}

/*
 * With `is_typed`, the kernel stack is taken only for a snapshot that is sent, from the task that
 * is about to run. That needs the BTF pointer of a tp_btf program, which some hosts refuse.
 */
static __always_inline int switch_watched(void *context, struct thread *leaving,
					  struct thread *arriving, struct task_struct *next,
					  __u64 now, bool is_typed)
{
	const __u64 *arguments = context;
	struct snapshot *snapshot;
	__u32 index;
	int due;

	if (leaving && on_switch_out(leaving->slot, arguments[0] & 1, now) && !is_typed) {
		snapshot = held_snapshot(leaving);
		if (snapshot)
			take_kernel_chain(context, &snapshot->kernel);
	}
	if (!arriving)
		return 0;
	due = on_switch_in(arriving->slot, now);
	if (!due && !arriving->snapshot)
		return 0;
	snapshot = held_snapshot(arriving);
	index = arriving->snapshot;
	arriving->snapshot = 0;
	if (!snapshot) {
		index = spare_snapshot();
		snapshot = snapshot_at(index);
		if (!snapshot)
			return 0;
		reset_snapshot(snapshot, 0, 0);
	}
	if (due && is_typed) {
		long size = bpf_get_task_stack(next, snapshot->kernel.frames,
					       sizeof(snapshot->kernel.frames), 0);

		snapshot->kernel.count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
		take_task_hints(&snapshot->kernel.hints, next);
	}
	if (due & DUE_IN_LOOP)
		send_span(arriving->loop, arriving->slot, index, now);
	if (due & DUE_IN_OUTER_LOOP)
		send_span(arriving->outer, arriving->slot, index, now);
	snapshot->owner = 0;
	return 0;
}

/*
 * The address of the next task as a plain number. The verifier allows no hashing of a BTF pointer,
 * but the difference of two pointers is a number: see adjust_reg_min_max_vals().
 */
static __always_inline __u64 next_address(const __u64 *context, __u64 current)
{
	__u64 distance = context[2];

	__asm__("%0 -= %1" : "+r"(distance) : "r"(context[1]));
	return current + distance;
}

static __always_inline int on_switch(__u64 *context, __u64 previous, __u64 next, bool is_typed)
{
	struct thread *leaving = find_thread(previous), *arriving = find_thread(next);
	struct cpu_runs *cpu = runs_of(bpf_get_smp_processor_id());
	__u64 now = bpf_ktime_get_ns();

	if (clock_has_waiters(cpu))
		clock_note_run(cpu, now);
	return switch_watched(context, leaving, arriving, (struct task_struct *)context[2], now,
			      is_typed);
}

/* Functions of their own, so that the other switches save and restore fewer registers. */
static __noinline int on_typed_switch(__u64 *context, __u64 previous, __u64 next)
{
	return on_switch(context, previous, next, true);
}

static __noinline int on_raw_switch(__u64 *context)
{
	return on_switch(context, context[1], context[2], false);
}

static __always_inline bool switch_matters(__u64 previous, __u64 next)
{
	return may_have_thread(previous) || may_have_thread(next) ||
	       clock_has_waiters(runs_of(bpf_get_smp_processor_id()));
}

SEC("tp_btf/sched_switch")
int follow_typed_switch(__u64 *context)
{
	__u64 previous = bpf_get_current_task(), next = next_address(context, previous);

	if (switch_matters(previous, next))
		on_typed_switch(context, previous, next);
	return 0;
}

SEC("raw_tp/sched_switch")
int follow_switch(__u64 *context)
{
	if (switch_matters(context[1], context[2]))
		on_raw_switch(context);
	return 0;
}

__noinline int sleep_is_due(__u32 slot, __u32 thread_slot, __u64 slept, __u64 now)
{
	const struct thread *thread = thread_at(thread_slot);
	__u64 start = thread ? stretch_start(thread, slot) : 0;
	const struct stretch *stretch = start ? stretch_at(slot) : NULL;

	if (!stretch || now - start < settings.short_stall_ns / 2)
		return false;
	return stretch->start_ns != start ||
	       is_due(stretch, PART_SLEEPING, stretch->time.ns[PART_SLEEPING] + slept);
}

/* In an interrupt, the current task is a bystander. The waker's kernel stack tells. */
SEC("raw_tp/sched_waking")
int BPF_PROG(follow_wakeup, struct task_struct *task)
{
	struct thread *thread = find_thread((__u64)task);
	struct thread_clock *clock = thread ? clock_at(thread->slot) : NULL;
	struct snapshot *snapshot;
	__u64 now, slept;

	if (!clock || !clock_is_asleep(clock))
		return 0;
	now = bpf_ktime_get_ns();
	slept = now - clock->since_ns;
	clock_wake(clock, task, now);
	if ((thread->state == THREAD_IS_WAITING ||
	     !sleep_is_due(thread->loop, thread->slot, slept, now)) &&
	    (!thread->outer || !sleep_is_due(thread->outer, thread->slot, slept, now)))
		return 0;
	if (!held_snapshot(thread))
		claim_snapshot(thread->slot, clock->since_ns, now);
	snapshot = held_snapshot(thread);
	if (snapshot) {
		name_current_task(&snapshot->waker);
		take_kernel_chain(ctx, &snapshot->waker_chain);
	}
	return 0;
}

SEC("raw_tp/sched_migrate_task")
int BPF_PROG(follow_migration, struct task_struct *task, int cpu)
{
	const struct thread *thread = find_thread((__u64)task);

	if (thread)
		clock_migrate(thread->slot, task, cpu);
	return 0;
}

/* For the current thread, in a timer interrupt. Returns the weight of the snapshot that is due. */
__noinline __u64 running_time_due(__u32 slot, __u32 thread_slot, __u64 now)
{
	const struct thread *thread = thread_at(thread_slot);
	__u64 start = thread ? stretch_start(thread, slot) : 0, running, weight, instance;
	struct row *loop = start && now > start + settings.short_stall_ns ? row_at(slot) : NULL;
	struct stretch *stretch = loop ? open_stretch(slot, start) : NULL;

	if (!stretch || cut_at_exit(slot, start, now))
		return 0;
	instance = find_epoll(thread->task, (__u32)loop->key.detail);
	if (!instance) {
		/* Inlined, which leaves the sending of stalls out of this program. */
		end_loop_stretch(loop, slot, now, NO_TIMEOUT);
		return 0;
	}
	check_work(stretch, instance, thread->task);
	running = now - start - stretch->delayed_ns;
	for (int part = PART_RUN_QUEUE; part < TIME_PARTS; part++)
		running -= stretch->time.ns[part];
	if ((__s64)running < 0 || !is_due(stretch, PART_ON_CPU, running))
		return 0;
	weight = running - stretch->sampled[PART_ON_CPU];
	stretch->sampled[PART_ON_CPU] = running;
	return weight;
}

static __always_inline void sample_running(void *context, const struct thread *thread, __u32 slot,
					   __u64 now)
{
	__u64 weight = running_time_due(slot, thread->slot, now);
	__u32 index = weight ? spare_snapshot() : 0;
	struct snapshot *snapshot = weight ? snapshot_at(index) : NULL;

	if (!snapshot)
		return;
	reset_snapshot(snapshot, 0, 0);
	__builtin_memset(snapshot->weights, 0, sizeof(snapshot->weights));
	snapshot->weights[PART_ON_CPU] = weight;
	snapshot->is_32bit = is_in_32bit_syscall(current_task());
	take_kernel_chain(context, &snapshot->kernel);
	copy_user_stack(index);
	send_snapshot(snapshot, slot, stretch_start(thread, slot), now);
}

SEC("raw_tp/hrtimer_expire_entry")
int BPF_PROG(sample_on_timer, const struct hrtimer *timer)
{
	const struct thread *thread = find_thread(bpf_get_current_task());
	__u64 now;

	/* A soft timer runs with interrupts on, so a hard one could take the same snapshot. */
	if (!thread || thread->state == THREAD_IS_WAITING || !target_state.live ||
	    BPF_CORE_READ_BITFIELD_PROBED(timer, is_soft))
		return 0;
	now = bpf_ktime_get_ns();
	if (is_in_preexisting_wait(thread) && !is_in_epoll_call(thread->task))
		end_preexisting_wait(thread->task, thread->loop, now);
	sample_running(ctx, thread, thread->loop, now);
	return 0;
}
