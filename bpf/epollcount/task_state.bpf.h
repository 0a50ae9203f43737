/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads another thread's state without stopping it. Run through BPF_PROG_TEST_RUN. */
#pragma once

#include "epollcount.h"
#include "kernel.bpf.h"

#define AF_INET 2
#define AF_INET6 10
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define BPF_PROG_TEST_RUN 10
#ifdef __TARGET_ARCH_x86
#define NR_BPF 321
#else
#define NR_BPF 280
#endif

struct task_state task_query;
/* The offset of a task's saved struct pt_regs from the base of its kernel stack. */
__u64 registers_offset;

/*
 * Stands in for bpf_task_pt_regs(), which came in Linux 5.15. task_pt_regs() is at the top of the
 * kernel stack, whose size depends on the config. So try 16, 32 and 64 KB, with and without 16
 * bytes of padding, until our own stack shows the bpf() call that is running this program.
 */
static __always_inline void find_registers_offset(void)
{
	const char *stack = BPF_CORE_READ(current_task(), stack);

	for (__u64 i = 0; i < 6 && !registers_offset; i++) {
		__u64 offset =
			(16384ULL << i / 2) - i % 2 * 16 - bpf_core_type_size(struct pt_regs);
		const struct pt_regs *regs = (const void *)(stack + offset);

		if (syscall_number(regs) == NR_BPF && is_user_mode(regs) &&
		    syscall_arguments(regs, false, true).at[0] == BPF_PROG_TEST_RUN)
			registers_offset = offset;
	}
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* The task behind our fd for /proc/TID. The inode pins a struct pid, so tid reuse is harmless. */
static __always_inline struct task_struct *task_of_proc_dir(__u32 fd)
{
	const struct proc_inode *proc_dir;
	const char *link;

	proc_dir = (const void *)BPF_CORE_READ(file_of(current_task(), fd), f_inode) -
		   bpf_core_field_offset(struct proc_inode, vfs_inode);
	link = (const char *)BPF_CORE_READ(proc_dir, pid, tasks[0].first);
	return link ? (void *)(link - bpf_core_field_offset(struct task_struct, pid_links)) : NULL;
}

/* Reads the addresses from struct sock: a connection that was reset is gone from /proc/net/tcp. */
static __always_inline void read_socket(struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);
	const struct sock_common *common = (const void *)BPF_CORE_READ(socket, sk);
	__u16 address_family = BPF_CORE_READ(common, skc_family);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return;
	if (address_family == AF_INET) {
		bpf_core_read(task_query.local, 4, &common->skc_rcv_saddr);
		bpf_core_read(task_query.peer, 4, &common->skc_daddr);
	} else if (address_family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(task_query.local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(task_query.peer, 16, &common->skc_v6_daddr);
	} else {
		return;
	}
	task_query.address_family = address_family;
	task_query.state = BPF_CORE_READ(common, skc_state);
	task_query.local_port = BPF_CORE_READ((const struct inet_sock *)common, inet_sport);
	task_query.peer_port = BPF_CORE_READ(common, skc_dport);
}

SEC("raw_tp")
int read_task_state(void *context)
{
	struct task_struct *task = task_query.proc_dir < 0 ? (void *)task_query.identity.task
							   : task_of_proc_dir(task_query.proc_dir);
	__u64 start_time = BPF_CORE_READ(task, start_time);
	__u32 size = bpf_core_type_size(struct pt_regs);

	find_registers_offset();
	if (!task || !registers_offset || !BPF_CORE_READ(task, mm) ||
	    (task_query.identity.start_time && task_query.identity.start_time != start_time))
		return 0;
	task_query.is_found = true;
	task_query.identity = (struct thread_identity){ (__u64)task, start_time };
	task_query.sleeps = BPF_CORE_READ(task, nvcsw);
	task_query.preemptions = BPF_CORE_READ(task, nivcsw);
	task_query.runtime_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	task_query.is_runnable = !task_state(task);
	task_query.is_on_cpu =
		bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	task_query.is_32bit = is_in_32bit_syscall(task);
	task_query.global_pid = (__u32)BPF_CORE_READ(task, tgid);
	task_query.global_parent = (__u32)BPF_CORE_READ(task, real_parent, tgid);
	bpf_probe_read_kernel(task_query.registers,
			      size < sizeof(task_query.registers) ? size
								  : sizeof(task_query.registers),
			      (const char *)BPF_CORE_READ(task, stack) + registers_offset);
	if (task_query.fd >= 0) {
		task_query.file = (__u64)file_of(task, task_query.fd);
		read_socket((struct file *)task_query.file);
	}
	return 0;
}
