/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads a task's files and epoll instances without a lock, from any context. */
#pragma once

#include "epollcount.h"
#include "user_stack.bpf.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000
#define TCP_LISTEN 10
#define EPOLLIN 0x1
#define EPOLLOUT 0x4
#define EPOLLET (1U << 31)

#define MAX_READY_ITEMS_READ 32

/* NULL if the file is no socket. */
static __always_inline const struct sock *sock_of(struct file *file)
{
	const struct socket *socket;

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return NULL;
	socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk);
}

__noinline __u64 find_epoll(__u64 task, __u32 epfd)
{
	struct file *file = file_of((struct task_struct *)task, epfd);
	struct eventpoll *instance = BPF_CORE_READ(file, private_data);

	return file && BPF_CORE_READ(instance, file) == file ? (__u64)instance : 0;
}

/* NULL if the fd is closed, or is some other file. */
static __always_inline struct eventpoll *epoll_of(struct task_struct *task, __u32 epfd)
{
	return (struct eventpoll *)find_epoll((__u64)task, epfd);
}

/* Whether the task is in poll() or select() on the instance: their state is on its kernel stack. */
static __always_inline bool is_polled_by(struct eventpoll *instance, struct task_struct *task)
{
	const struct list_head *newest = BPF_CORE_READ(instance, poll_wait.head.next);
	const struct wait_queue_entry *waiter =
		(const void *)newest - bpf_core_field_offset(struct wait_queue_entry, entry);

	return newest != &instance->poll_wait.head &&
	       is_on_kernel_stack(task, BPF_CORE_READ(waiter, private));
}

static __always_inline bool is_on_ready_list(const struct epitem *item)
{
	return BPF_CORE_READ(item, rdllink.next) != &item->rdllink;
}

static __always_inline enum pending_work work_if(bool is_pending)
{
	return is_pending ? WORK_PENDING : WORK_NONE;
}

/* A signalfd_ctx is just the mask of the signals that it ignores. */
static __always_inline bool has_signal_for(const void *signalfd, struct task_struct *task)
{
	__u64 ignored = 0;

	bpf_probe_read_kernel(&ignored, sizeof(ignored), signalfd);
	return (BPF_CORE_READ(task, pending.signal.sig[0]) |
		BPF_CORE_READ(task, signal, shared_pending.signal.sig[0])) &
	       ~ignored;
}

/* The first 8 bytes of an anonymous file's name, which tell its type. */
#define EVENTFD_NAME 0x6466746e6576655bULL  /* "[eventfd" */
#define TIMERFD_NAME 0x646672656d69745bULL  /* "[timerfd" */
#define SIGNALFD_NAME 0x666c616e6769735bULL /* "[signalf" */

static __always_inline __u64 name_of(struct file *file)
{
	return read_word((__u64)BPF_CORE_READ(file, f_path.dentry, d_name.name));
}

static __always_inline bool is_pipe(struct file *file)
{
	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFIFO;
}

/* Whether the file has something to read. Only the common types of file can be told. */
static __always_inline enum pending_work input_of(struct file *file, struct task_struct *task)
{
	const void *data = BPF_CORE_READ(file, private_data);
	const struct pipe_inode_info *pipe = data;
	const struct timerfd_ctx *timer = data;
	const struct sock *sock = sock_of(file);
	__u64 name;

	if (sock)
		return work_if(BPF_CORE_READ(sock, sk_receive_queue.qlen) ||
			       BPF_CORE_READ(sock, sk_ack_backlog));
	if (is_pipe(file))
		return work_if(BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail));
	name = name_of(file);
	if (name == EVENTFD_NAME && bpf_core_type_exists(struct eventfd_ctx))
		return work_if(BPF_CORE_READ((const struct eventfd_ctx *)data, count));
	if (name == TIMERFD_NAME && bpf_core_type_exists(struct timerfd_ctx))
		return work_if(BPF_CORE_READ(timer, ticks));
	return name == SIGNALFD_NAME ? work_if(has_signal_for(data, task)) : WORK_UNKNOWN;
}

/*
 * Being on the ready list proves little. A level-triggered item stays there after its event has
 * been handled, until the next wait polls it again: see ep_send_events().
 */
__noinline __u32 work_of_item(__u64 link, __u64 task)
{
	const struct epitem *item =
		(const void *)link - bpf_core_field_offset(struct epitem, rdllink);
	__u32 mask = BPF_CORE_READ(item, event.events);
	enum pending_work work =
		mask & EPOLLIN ? input_of(BPF_CORE_READ(item, ffd.file), (struct task_struct *)task)
			       : WORK_NONE;

	if (mask & EPOLLET)
		return work == WORK_UNKNOWN ? WORK_PENDING : work;
	return work == WORK_NONE && (mask & EPOLLOUT) ? WORK_UNKNOWN : work;
}

/* Returns an enum pending_work. Reads the ready list from its end, where new events are. */
__noinline __u32 pending_work(__u64 instance, __u64 task)
{
	const struct list_head *head = &((const struct eventpoll *)instance)->rdllist, *link = head;
	__u64 found = 0;

	for (__u64 i = 0; i < MAX_READY_ITEMS_READ; i++) {
		link = BPF_CORE_READ(link, prev);
		if (link == head)
			return found >> WORK_UNKNOWN & 1 ? WORK_UNKNOWN : WORK_NONE;
		found |= 1ULL << (work_of_item((__u64)link, task) & 3);
		if (found >> WORK_PENDING & 1)
			return WORK_PENDING;
	}
	return WORK_UNKNOWN;
}
