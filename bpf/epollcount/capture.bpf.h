/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Event capture: counts the events that a loop receives, and its process's calls on each fd. */
#pragma once

#include "epollcount/files.bpf.h"
#include "epollcount/rows.bpf.h"

#define EVENTS_CAPTURED_PER_RETURN 16
/* The same in every ABI. */
#define IO_URING_ENTER 426

#ifdef __TARGET_ARCH_x86
#define EVENT_PACKING __attribute__((packed))
#define IS_EPOLL_CTL(number, is_32bit) ((number) == ((is_32bit) ? 255 : 233))
#define IS_CLOSE(number, is_32bit) ((number) == ((is_32bit) ? 6 : 3))
#define RECVFROM 45
#define RECVMSG 47
#define RECVMMSG 299
#define SPLICE 275
#else
#define EVENT_PACKING
#define IS_EPOLL_CTL(number, is_32bit) ((number) == ((is_32bit) ? 251 : 21))
#define IS_CLOSE(number, is_32bit) ((number) == ((is_32bit) ? 6 : 57))
#define RECVFROM 207
#define RECVMSG 212
#define RECVMMSG 243
#define SPLICE 76
#endif

struct user_event {
	__u32 mask;
	__u64 data;
} EVENT_PACKING;

HASH_MAP(event_counts, struct event_key, struct event_count, EPOLL_MAX_CAPTURED);
HASH_MAP(fd_uses, struct fd_use_key, struct fd_use, EPOLL_MAX_CAPTURED);
HASH_MAP(captured_pids, __u32, __u8, EPOLL_MAX_CAPTURED);

MAP_ACCESS(event_counts, struct event_count)
MAP_ACCESS(fd_uses, struct fd_use)
MAP_ACCESS(captured_pids, __u8)

/* The overflow of `fd_uses`, indexed by fd_use_mark(). */
__u8 use_marks[EPOLL_USE_MARKS];

__noinline int capture_event(__u64 loop, __u64 address)
{
	struct event_count *event_count;
	struct user_event event;

	if (bpf_probe_read_user(&event, sizeof(event), (const void *)address))
		return 0;
	event_count = map_find_or_add(&event_counts, &(struct event_key){ event.data, loop },
				      &(struct event_count){ 0 });
	if (event_count) {
		add(&event_count->count, 1);
		event_count->mask |= event.mask;
	}
	return 0;
}

__noinline int capture_events(__u32 loop, __u64 events, __u32 count)
{
	for (__u64 i = 0; i < EVENTS_CAPTURED_PER_RETURN && i < count; i++)
		capture_event(loop, events + i * sizeof(struct user_event));
	return 0;
}

static __always_inline struct fd_use *use_of(__u32 global_pid, __u64 fd)
{
	return map_find_or_add(&fd_uses, &(struct fd_use_key){ global_pid, (__u32)fd },
			       &(struct fd_use){ 0 });
}

static __always_inline void count_success(__u32 global_pid, __u64 fd)
{
	struct fd_use *use = use_of(global_pid, fd);

	if (use)
		add(&use->successes, 1);
	else
		use_marks[fd_use_mark((struct fd_use_key){ global_pid, (__u32)fd })] = true;
}

/* Which argument is the second fd of sendfile() or splice(); 0 for other calls. Native ABI only. */
static __always_inline __u64 second_descriptor_at(__u32 number)
{
#ifdef __TARGET_ARCH_x86
	const __u32 sendfile = 40;
#else
	const __u32 sendfile = 71;
#endif
	return number == sendfile ? 1 : number == SPLICE ? 2 : 0;
}

/* read(), pread64(), readv(), recvfrom() or recvmsg(), with room for data. Native ABI only. */
static __always_inline bool is_read(__u32 number, const struct syscall_arguments *arguments)
{
#ifdef __TARGET_ARCH_x86
	const __u32 read = 0, pread = 17, readv = 19;
#else
	const __u32 read = 63, pread = 67, readv = 65;
#endif
	return number == RECVMSG ||
	       ((number == read || number == pread || number == readv || number == RECVFROM) &&
		arguments->at[2]);
}

/* write(), pwrite64(), writev(), sendfile(), sendto() or sendmsg(). Native ABI only. */
static __always_inline bool is_write(__u32 number)
{
#ifdef __TARGET_ARCH_x86
	return number == 1 || number == 18 || number == 20 || number == 40 || number == 44 ||
	       number == 46;
#else
	return number == 64 || number == 68 || number == 66 || number == 71 || number == 206 ||
	       number == 211;
#endif
}

/* After timerfd_settime(): whether the timer was due at once. A timerfd_ctx starts with it. */
static __always_inline bool has_set_past_deadline(__u32 number, __u32 fd)
{
#ifdef __TARGET_ARCH_x86
	const __u32 timerfd_settime = 286;
#else
	const __u32 timerfd_settime = 86;
#endif
	const struct hrtimer *timer;
	struct file *file;
	__s64 deadline;

	if (number != timerfd_settime)
		return false;
	file = file_of(current_task(), fd);
	timer = BPF_CORE_READ(file, private_data);
	deadline = BPF_CORE_READ(timer, _softexpires);
	return deadline &&
	       deadline - BPF_CORE_READ(timer, base, offset) <= (__s64)bpf_ktime_get_ns();
}

__noinline int count_own_transfer(__u32 global_pid, __u64 fd, __u32 writes)
{
	const struct thread *thread = find_thread(bpf_get_current_task());
	const struct row *loop = thread ? row_at(thread->loop) : NULL;
	struct fd_use *use = loop && loop->is_captured ? use_of(global_pid, fd) : NULL;

	if (use)
		add(writes ? &use->own_writes : &use->own_reads, 1);
	return 0;
}

/*
 * Attached only during an event capture. Any system call that returns more than 0 counts as
 * progress on the fd in its first argument, which covers reads, writes and accepts. If that
 * argument is no fd, the mistake can suppress a finding but never cause one.
 */
SEC("raw_tp/sys_exit")
int BPF_PROG(capture_fd_use, const struct pt_regs *regs, long result)
{
	const __u64 largest_fd = 1 << 24;
	__u32 global_pid = (__u32)(bpf_get_current_pid_tgid() >> 32), number;
	struct syscall_arguments arguments;
	struct fd_use *use;
	bool is_32bit;

	if (!bpf_map_lookup_elem(&captured_pids, &global_pid))
		return 0;
	number = syscall_number(regs);
	is_32bit = is_in_32bit_syscall(current_task());
	arguments = syscall_arguments(regs, is_32bit, true);
	if (IS_EPOLL_CTL(number, is_32bit)) {
		use = result ? NULL : use_of(global_pid, arguments.at[2]);
		if (use)
			add(&use->rearms, 1);
		return 0;
	}
	if (arguments.at[0] >= largest_fd)
		return 0;
	/* Closing is all that a connection with no request needs. */
	if (result < 0 || (!result && !IS_CLOSE(number, is_32bit))) {
		use = use_of(global_pid, arguments.at[0]);
		if (!use)
			return 0;
		use->last_result = result;
		if (result)
			add(&use->failures, 1);
		if (!result && !is_32bit && is_read(number, &arguments))
			add(&use->ends_of_file, 1);
		if (!result && !is_32bit && has_set_past_deadline(number, (__u32)arguments.at[0]))
			add(&use->past_deadlines, 1);
		return 0;
	}
	count_success(global_pid, arguments.at[0]);
	use = number == IO_URING_ENTER ? use_of(global_pid, arguments.at[0]) : NULL;
	if (use)
		add(&use->submissions, result);
	if (!is_32bit && (is_write(number) || is_read(number, &arguments)))
		count_own_transfer(global_pid, arguments.at[0], is_write(number));
	if (!is_32bit && second_descriptor_at(number))
		count_success(global_pid, second_descriptor_at(number) == 1 ? arguments.at[1]
									    : arguments.at[2]);
	return 0;
}
