/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads the state of a task's mmap lock, in each form that struct rw_semaphore has. */
#pragma once

#include "user_stack.bpf.h"

static __always_inline struct rw_semaphore *mmap_lock_of(struct task_struct *task)
{
	return &BPF_CORE_READ(task, mm)->mmap_lock;
}

/* Whether a writer has the lock or is waiting for it. */
static __always_inline bool mmap_lock_blocks_readers(struct task_struct *task)
{
	const long writer_or_waiters = 3; /* RWSEM_WRITER_LOCKED | RWSEM_FLAG_WAITERS */
	struct rw_semaphore *lock = mmap_lock_of(task);

	/* A writer takes away the negative READER_BIAS: see rwbase_write_lock(). */
	if (bpf_core_field_exists(lock->rwbase))
		return BPF_CORE_READ(lock, rwbase.readers.counter) >= 0;
	return BPF_CORE_READ(lock, count.counter) & writer_or_waiters;
}

static __always_inline bool waits_for_rt_lock(struct task_struct *task, struct rw_semaphore *lock)
{
	const int writer_has_it = 1 << 30; /* WRITER_BIAS */
	const __u64 owner = (__u64)BPF_CORE_READ(lock, rwbase.rtmutex.owner) & ~1ULL;

	if (BPF_CORE_READ(task, pi_blocked_on, lock) == &lock->rwbase.rtmutex)
		return true;
	return owner == (__u64)task && BPF_CORE_READ(lock, rwbase.readers.counter) != writer_has_it;
}

/*
 * For a task that is going to sleep. If it waits for the lock, it has just added a struct
 * rwsem_waiter on its own kernel stack to the end of the lock's list.
 */
static __always_inline bool waits_for_mmap_lock(struct task_struct *task)
{
	struct rw_semaphore *lock = mmap_lock_of(task);

	if (!mmap_lock_blocks_readers(task))
		return false;
	if (bpf_core_field_exists(lock->rwbase))
		return waits_for_rt_lock(task, lock);
	if (bpf_core_field_exists(lock->wait_list))
		return is_on_kernel_stack(task, BPF_CORE_READ(lock, wait_list.prev));
	return bpf_core_field_exists(lock->first_waiter) &&
	       is_on_kernel_stack(task, BPF_CORE_READ(lock, first_waiter, list.prev));
}
