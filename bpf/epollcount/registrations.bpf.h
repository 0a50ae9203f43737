/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Run on demand, in our own context: lists what another process has in an epoll instance.
 *
 * /proc/PID/fdinfo and kcmp() hold the instance's mutex for the whole list, which stops its loop.
 * This walks the kernel's tree with no lock. A run has preemption off, so it takes only a batch,
 * and the next finds its place again from the root. Within a run RCU keeps the nodes readable.
 * A registration can be missed if the tree is rebalanced just there, but is never listed twice.
 */
#pragma once

#include "epollcount/task_state.bpf.h"

/* A red-black tree this deep would have 2^32 nodes. */
#define DEEPEST_TREE 64

struct registration_batch registration_batch;

static struct {
	struct task_struct *task;
	struct eventpoll *instance;
	struct rb_node *next;
	/* The ancestors that are still to be listed. */
	__u64 depth;
	struct epitem *pending[DEEPEST_TREE];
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
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
		.mode = BPF_CORE_READ(inode, i_mode),
		.is_stale = file_of(walk.task, fd) != file,
		.is_ready = BPF_CORE_READ(item, rdllink.next) != &item->rdllink,
	};
	registration_batch.count++;
	registration_batch.last_file = (__u64)file;
	registration_batch.last_fd = fd;
}

/* Goes down one node, or lists one. Returns whether the batch can go on. */
__noinline int walk_one_step(void)
{
	struct epitem *item = (void *)walk.next - bpf_core_field_offset(struct epitem, rbn);

	/* A node that was freed under us has RCU's pointers in place of its children. */
	if (walk.next && BPF_CORE_READ(item, ep) == walk.instance) {
		if (is_yet_to_list((__u64)BPF_CORE_READ(item, ffd.file),
				   BPF_CORE_READ(item, ffd.fd))) {
			walk.pending[walk.depth++ % DEEPEST_TREE] = item;
			walk.next = BPF_CORE_READ(item, rbn.rb_left);
		} else {
			walk.next = BPF_CORE_READ(item, rbn.rb_right);
		}
		return true;
	}
	registration_batch.is_last = !walk.depth;
	if (!walk.depth)
		return false;
	item = walk.pending[--walk.depth % DEEPEST_TREE];
	list_item(item);
	walk.next = BPF_CORE_READ(item, rbn.rb_right);
	return true;
}

SEC("raw_tp")
int list_registrations(void *context)
{
	struct task_struct *task = task_of_folder(registration_batch.folder);
	struct file *file = file_of(task, registration_batch.epfd);
	struct eventpoll *instance = BPF_CORE_READ(file, private_data);

	registration_batch.count = 0;
	registration_batch.is_last = !file || BPF_CORE_READ(instance, file) != file;
	if (registration_batch.is_last)
		return 0;
	walk.task = task;
	walk.instance = instance;
	walk.next = BPF_CORE_READ(instance, rbr.rb_root.rb_node);
	walk.depth = 0;
	/* Each registration takes two steps, so the batch cannot overflow. */
	for (int i = 0; i < 2 * REGISTRATIONS_PER_BATCH && walk_one_step(); i++)
		;
	return 0;
}
