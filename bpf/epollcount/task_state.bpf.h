/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads another thread's state without stopping it. Run through BPF_PROG_TEST_RUN. */
#pragma once

#include "epollcount/files.bpf.h"
#include "mmap_lock.bpf.h"

struct task_state task_query;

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
	const struct sock *sock = sock_of(file);
	const struct sock_common *common = (const void *)sock;
	__u16 address_family = BPF_CORE_READ(common, skc_family);

	if (!sock)
		return;
	task_query.has_queued_errors = BPF_CORE_READ(sock, sk_error_queue.qlen) != 0;
	if (address_family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		task_query.peer_file =
			(__u64)BPF_CORE_READ((const struct unix_sock *)sock, peer, sk_socket, file);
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

	find_registers_offset();
	if (!task || !registers_offset || !BPF_CORE_READ(task, mm) ||
	    (task_query.identity.start_time && task_query.identity.start_time != start_time))
		return 0;
	task_query.is_found = true;
	task_query.identity = (struct thread_identity){ (__u64)task, start_time };
	task_query.thread_pointer = BPF_CORE_READ(task, THREAD_POINTER_FIELD);
	task_query.sleeps = BPF_CORE_READ(task, nvcsw);
	task_query.preemptions = BPF_CORE_READ(task, nivcsw);
	task_query.exec_id = BPF_CORE_READ(task, self_exec_id);
	task_query.is_mmap_locked = mmap_lock_blocks_readers(task);
	task_query.is_runnable = !task_state(task);
	task_query.is_on_cpu =
		bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	task_query.is_32bit = is_in_32bit_syscall(task);
	task_query.global_pid = (__u32)BPF_CORE_READ(task, tgid);
	task_query.global_parent = (__u32)BPF_CORE_READ(task, real_parent, tgid);
	copy_user_registers(task_query.registers, user_registers(task));
	if (task_query.fd >= 0) {
		struct file *file = file_of(task, task_query.fd);
		struct eventpoll *instance = epoll_of(task, task_query.fd);

		task_query.polls_fd = instance && is_polled_by(instance, task);
		task_query.file = (__u64)file;
		task_query.inode = BPF_CORE_READ(file, f_inode, i_ino);
		read_socket(file);
	}
	return 0;
}
