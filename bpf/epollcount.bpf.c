// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Counts each epoll wait as it is entered, and its result as it returns. */
#include "epollcount.h"
#include "target.bpf.h"

__u64 losses[LOSSES];
/* Tells user space when it is worth making room. */
__u64 exited_processes;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, EPOLL_MAX_PROCESSES);
	__type(key, struct process_key);
	__type(value, struct process_counts);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, EPOLL_MAX_ERROR_COUNTERS);
	__type(key, struct process_key);
	__type(value, __u64);
} errors SEC(".maps");

/* By the task's address, which unlike its id stays the same through an exec. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, EPOLL_MAX_THREADS);
	__type(key, __u64);
	__type(value, struct thread_state);
} threads SEC(".maps");

static __always_inline void lose(enum epoll_loss cause)
{
	__sync_fetch_and_add(&losses[cause], 1);
}

static __always_inline struct process_key key_of(struct task_struct *task)
{
	return (struct process_key){
		.start_time = BPF_CORE_READ(task, group_leader, start_time),
		.global_pid = (__u32)BPF_CORE_READ(task, tgid),
	};
}

static __always_inline struct thread_state *current_thread(void)
{
	__u64 task = bpf_get_current_task();

	return bpf_map_lookup_elem(&threads, &task);
}

static __noinline int count_first_call(enum epoll_call call)
{
	struct task_struct *task = current_task();
	struct thread_state thread = { key_of(task), current_tid(), true };
	struct process_counts initial = { .pid = current_pid() }, *process;

	BPF_CORE_READ_STR_INTO(&initial.comm, task, group_leader, comm);
	process = map_find_or_add(&processes, &thread.process, &initial);
	if (!process || call >= CALL_KINDS) {
		lose(LOSS_NO_ROOM_FOR_CALL);
		return 0;
	}
	__sync_fetch_and_add(&process->counters[call], 1);
	if (bpf_map_update_elem(&threads, &task, &thread, BPF_ANY))
		lose(LOSS_NO_ROOM_FOR_RESULT);
	return 0;
}

static __always_inline int on_entry(enum epoll_call call)
{
	struct process_counts *process;
	struct thread_state *thread;

	if (!target_is_current())
		return 0;
	thread = current_thread();
	process = thread ? bpf_map_lookup_elem(&processes, &thread->process) : NULL;
	if (!process)
		return count_first_call(call);
	if (thread->is_waiting)
		lose(LOSS_MISSED_EXIT);
	thread->is_waiting = true;
	__sync_fetch_and_add(&process->counters[call], 1);
	return 0;
}

static __always_inline void count_error(const struct thread_state *thread, __u32 errnum)
{
	struct process_key key = thread->process;
	__u64 zero = 0, *count;

	key.errnum = errnum;
	count = map_find_or_add(&errors, &key, &zero);
	if (count)
		__sync_fetch_and_add(count, 1);
	else
		lose(LOSS_NO_ROOM_FOR_RESULT);
}

/* The arguments are still in the registers, and the kernel has just paged the timespec in. */
static __always_inline void count_nothing_ready(struct process_counts *process,
						enum epoll_call call, __u64 timeout)
{
	__u64 timespec[2];

	if (call != CALL_EPOLL_PWAIT2) {
		timeout = (__u32)timeout;
	} else if (!bpf_probe_read_user(timespec, sizeof(timespec), (const void *)timeout)) {
		timeout = timespec[0] | (__u32)timespec[1];
	} else {
		lose(LOSS_UNREADABLE_TIMEOUT);
		return;
	}
	if (timeout)
		__sync_fetch_and_add(&process->counters[COUNTER_TIMEOUTS], 1);
	else
		__sync_fetch_and_add(&process->counters[COUNTER_EMPTY_POLLS], 1);
}

static __always_inline int on_exit(struct thread_state *thread, const struct pt_regs *regs,
				   long result, enum epoll_call call, bool is_32bit)
{
	struct process_counts *process;

	if (!thread || !thread->is_waiting)
		return 0;
	thread->is_waiting = false;
	if (!target_state.live)
		return 0;
	if (result < 0) {
		count_error(thread, (__u32)-result);
		return 0;
	}
	process = bpf_map_lookup_elem(&processes, &thread->process);
	if (process && result) {
		__sync_fetch_and_add(&process->counters[COUNTER_READY], 1);
		__sync_fetch_and_add(&process->counters[COUNTER_EVENTS], result);
	} else if (process) {
		count_nothing_ready(process, call, syscall_argument3(regs, is_32bit));
	}
	return 0;
}

/*
 * On the system calls' own entry points, since a bad signal mask or timespec returns before
 * do_epoll_wait(). The loader picks each target.
 */
#define TRAMPOLINES(name, call, is_32bit)                                                          \
	SEC("fentry")                                                                              \
	int BPF_PROG(enter_##name)                                                                 \
	{                                                                                          \
		return on_entry(call);                                                             \
	}                                                                                          \
	SEC("fexit")                                                                               \
	int BPF_PROG(leave_##name, const struct pt_regs *regs, long result)                        \
	{                                                                                          \
		return on_exit(current_thread(), regs, result, call, is_32bit);                    \
	}

TRAMPOLINES(wait, CALL_EPOLL_WAIT, false)
TRAMPOLINES(pwait, CALL_EPOLL_PWAIT, false)
TRAMPOLINES(pwait2, CALL_EPOLL_PWAIT2, false)
TRAMPOLINES(wait_32, CALL_EPOLL_WAIT, true)
TRAMPOLINES(pwait_32, CALL_EPOLL_PWAIT, true)
TRAMPOLINES(pwait2_32, CALL_EPOLL_PWAIT2, true)

/* Raw, because the syscalls:* tracepoints skip 32-bit calls. */
SEC("raw_tp/sys_enter")
int BPF_PROG(enter_syscall, const struct pt_regs *regs, long number)
{
	enum epoll_call call;

	if (!epoll_call_in_any_abi((__u32)number))
		return 0;
	call = epoll_call_of((__u32)number, in_32bit_syscall());
	return call == CALL_KINDS ? 0 : on_entry(call);
}

SEC("raw_tp/sys_exit")
int BPF_PROG(leave_syscall, const struct pt_regs *regs, long result)
{
	__u32 number = syscall_number(regs);
	struct thread_state *thread;
	enum epoll_call call;
	bool is_32bit;

	if (!epoll_call_in_any_abi(number))
		return 0;
	is_32bit = in_32bit_syscall();
	call = epoll_call_of(number, is_32bit);
	if (call == CALL_KINDS)
		return 0;
	thread = current_thread();
	/* A call that seccomp denies has no entry. A wait begun before us cannot fail like that. */
	if (result < 0 && result != -EINTR && result != -EFAULT &&
	    !(thread && thread->is_waiting)) {
		on_entry(call);
		thread = current_thread();
	}
	return on_exit(thread, regs, result, call, is_32bit);
}

SEC("raw_tp/task_rename")
int BPF_PROG(follow_rename, struct task_struct *task, const char *comm)
{
	struct process_key key = key_of(task);
	struct process_counts *process = bpf_map_lookup_elem(&processes, &key);

	if (process && BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid))
		bpf_probe_read_kernel_str(process->comm, sizeof(process->comm), comm);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	const struct thread_state *thread = current_thread();
	struct process_counts *process;
	struct process_key key;

	if (thread) {
		if (thread->is_waiting)
			lose(LOSS_MISSED_EXIT);
		bpf_map_delete_elem(&threads, &task);
	}
	if (BPF_CORE_READ(task, signal, live.counter))
		return 0;
	key = key_of(task);
	process = bpf_map_lookup_elem(&processes, &key);
	if (process) {
		process->has_exited = true;
		__sync_fetch_and_add(&exited_processes, 1);
	}
	return 0;
}
