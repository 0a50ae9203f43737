/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Lists the fds that are registered in another process's epoll instance. User space runs the
 * program through BPF_PROG_TEST_RUN.
 *
 * /proc/PID/fdinfo and kcmp() hold the instance's mutex while they walk it, which stalls the event
 * loop: see ep_show_fdinfo(). This program walks the red-black tree without a lock. It runs with
 * preemption off (bpf_prog_test_run_raw_tp()), so each run lists one batch, and the next run
 * descends from the root to where the last one stopped. Within a run, RCU keeps the nodes readable.
 * A concurrent rebalance can hide a registration, but none is listed twice.
 */
#pragma once

#include "epollcount/sockets.bpf.h"

/* A red-black tree this deep would have 2^32 nodes. */
#define MAX_TREE_DEPTH 64

struct registration_batch registration_batch;

static struct {
	struct task_struct *task;
	struct eventpoll *instance;
	struct rb_node *next;
	/* A stack of the ancestors that are still to be listed. */
	__u64 depth;
	struct epitem *pending[MAX_TREE_DEPTH];
} walk;

static __always_inline bool is_yet_to_list(__u64 file, __s32 fd)
{
	return file > registration_batch.last_file ||
	       (file == registration_batch.last_file && fd > registration_batch.last_fd);
}

static __always_inline void list_item(struct epitem *item)
{
	struct file *file = BPF_CORE_READ(item, ffd.file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__s32 fd = BPF_CORE_READ(item, ffd.fd);
	__u64 index = registration_batch.count;

	OPAQUE(index);
	if (index >= REGISTRATIONS_PER_BATCH || !is_yet_to_list((__u64)file, fd))
		return;
	registration_batch.items[index] = (struct registration){
		.fd = fd,
		.mask = BPF_CORE_READ(item, event.events),
		.data = BPF_CORE_READ(item, event.data),
		.inode = BPF_CORE_READ(inode, i_ino),
		.file = (__u64)file,
		.item = (__u64)item,
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
		.mode = BPF_CORE_READ(inode, i_mode),
		.is_stale = file_of(walk.task, fd) != file,
		.is_ready = is_on_ready_list(item),
	};
	if (registration_batch.reads_queues) {
		read_socket_queues((__u64)file);
		registration_batch.items[index].queues = socket_queues;
	}
	registration_batch.count++;
	registration_batch.last_file = (__u64)file;
	registration_batch.last_fd = fd;
}

/* One step of the in-order walk: descends to a child, or lists a node. False at the tree's end. */
__noinline int walk_one_step(void)
{
	struct epitem *item = (void *)walk.next - bpf_core_field_offset(struct epitem, rbn);

	/*
	 * In an epitem that is being freed, the rcu_head overlays the rb_node. A child pointer may
	 * thus lead to something that is no epitem of this instance.
	 */
	if (walk.next && BPF_CORE_READ(item, ep) == walk.instance) {
		if (is_yet_to_list((__u64)BPF_CORE_READ(item, ffd.file),
				   BPF_CORE_READ(item, ffd.fd))) {
			walk.pending[walk.depth++ % MAX_TREE_DEPTH] = item;
			walk.next = BPF_CORE_READ(item, rbn.rb_left);
		} else {
			walk.next = BPF_CORE_READ(item, rbn.rb_right);
		}
		return true;
	}
	registration_batch.is_last = !walk.depth;
	if (!walk.depth)
		return false;
	item = walk.pending[--walk.depth % MAX_TREE_DEPTH];
	list_item(item);
	walk.next = BPF_CORE_READ(item, rbn.rb_right);
	return true;
}

__noinline int walk_some_steps(void)
{
	for (__u64 i = 0; i < ROUNDS_PER_CALL; i++)
		if (!walk_one_step())
			return false;
	return true;
}

static __always_inline int list_registrations(struct task_struct *task)
{
	struct eventpoll *instance = epoll_of(task, registration_batch.epfd);

	registration_batch.count = 0;
	registration_batch.is_last = !instance;
	if (registration_batch.is_last)
		return 0;
	walk.task = task;
	walk.instance = instance;
	walk.next = BPF_CORE_READ(instance, rbr.rb_root.rb_node);
	walk.depth = 0;
	/* Each registration takes two steps, so the batch cannot overflow. */
	for (__u64 i = 0; i < 2 * REGISTRATIONS_PER_BATCH / ROUNDS_PER_CALL && walk_some_steps();
	     i++)
		;
	return 0;
}

/* User space sets this before each run. */
bool lists_listeners;

/* One program for both lists, so that read_socket_queues() is verified once. */
SEC("raw_tp")
int list_descriptors(void *context)
{
	struct task_struct *task = task_of_proc_dir(lists_listeners ? listener_batch.proc_dir
								    : registration_batch.proc_dir);

	return lists_listeners ? list_listeners(task) : list_registrations(task);
}
