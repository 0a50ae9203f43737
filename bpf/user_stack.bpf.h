/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Finds a task's saved registers, and copies the current task's user stack from any context. It
 * takes no lock: /proc/PID/mem would wait for the mmap lock, which may be what the task waits for.
 */
#pragma once

#include "kernel.bpf.h"
#include "user_stack.h"

#define BPF_PROG_TEST_RUN 10
#ifdef __TARGET_ARCH_x86
#define NR_BPF 321
#else
#define NR_BPF 280
#endif

#define SMALLEST_PAGE 4096
#define STACK_CHUNK 256

/* The offset of a task's saved struct pt_regs from the base of its kernel stack. */
__u64 registers_offset;
/*
 * From Linux 5.19, a hardened copy from user space into vmalloc memory, such as a large map, takes
 * vmap_area_lock. In an interrupt or the scheduler that can deadlock, until 6.5's commit
 * d319f344561d
 * ("mm: Fix copy_from_user_nofault()."). There the copy goes through the BPF stack.
 */
const volatile bool copies_in_chunks;

/*
 * Stands in for bpf_task_pt_regs(), which came in Linux 5.15. task_pt_regs() is at the top of the
 * kernel stack, whose size depends on the config. So try 16, 32 and 64 KB, with and without 16
 * bytes of padding, until our own stack shows the bpf() call that is running this program.
 */
static __noinline __attribute__((unused)) void find_registers_offset(void)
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

static __always_inline const struct pt_regs *user_registers(struct task_struct *task)
{
	return (const void *)((const char *)BPF_CORE_READ(task, stack) + registers_offset);
}

static __always_inline void copy_user_registers(__u64 *words, const struct pt_regs *regs)
{
	const __u32 size = bpf_core_type_size(struct pt_regs), room = TASK_REGISTER_WORDS * 8;

	bpf_probe_read_kernel(words, size < room ? size : room, regs);
}

static __always_inline bool is_on_kernel_stack(struct task_struct *task, const void *address)
{
	return (__u64)address - (__u64)BPF_CORE_READ(task, stack) < registers_offset;
}

/*
 * Fills in the registers and the range to copy. Returns the address that `bytes` starts at. The
 * main thread's stack ends at start_stack, and glibc and musl put a thread's TLS just above its
 * stack.
 */
static __always_inline __u64 begin_user_stack(struct user_stack_copy *copy)
{
	struct task_struct *task = current_task();
	const struct pt_regs *regs = user_registers(task);
	__u64 sp = BPF_CORE_READ(regs, sp), base = sp & ~(__u64)(SMALLEST_PAGE - 1);
	__u64 end = BPF_CORE_READ(task, mm, start_stack) - base;

	if (end > USER_STACK_SIZE)
		end = BPF_CORE_READ(task, THREAD_POINTER_FIELD) - base;
	copy_user_registers(copy->registers, regs);
	copy->start = (__u32)(sp - base);
	copy->end = end > USER_STACK_SIZE || end <= copy->start ? USER_STACK_SIZE : (__u32)end;
	return base;
}

static __always_inline void copy_user_page(struct user_stack_copy *copy, __u64 base, __u64 offset)
{
	offset &= USER_STACK_SIZE - SMALLEST_PAGE;
	bpf_probe_read_user(copy->bytes + offset, SMALLEST_PAGE, (const void *)(base + offset));
}

/* Returns the next offset to copy, which skips the rest of an absent page: each fault is costly. */
static __always_inline __u64 copy_user_chunk(struct user_stack_copy *copy, __u64 base, __u64 offset)
{
	__u64 chunk[STACK_CHUNK / 8], at = offset & (USER_STACK_SIZE - STACK_CHUNK);

	if (bpf_probe_read_user(chunk, sizeof(chunk), (const void *)(base + at))) {
		/* A helper that fails zeroes its destination. */
		bpf_probe_read_kernel(copy->bytes + (at & (USER_STACK_SIZE - SMALLEST_PAGE)),
				      SMALLEST_PAGE, NULL);
		return (at | (SMALLEST_PAGE - 1)) + 1;
	}
	__builtin_memcpy(__builtin_assume_aligned(copy->bytes + at, 8), chunk, sizeof(chunk));
	return at + STACK_CHUNK;
}

/*
 * Defines copy_user_stack(index), for a tool whose `copy_at(index)` gives a struct user_stack_copy.
 * Each step is a global function, which is verified once; Linux 5.10's take no pointers.
 */
#define DEFINE_COPY_USER_STACK(copy_at)                                                            \
	__noinline __u64 copy_user_step(__u32 index, __u64 base, __u64 offset)                     \
	{                                                                                          \
		struct user_stack_copy *copy = copy_at(index);                                     \
                                                                                                   \
		if (!copy || offset >= copy->end)                                                  \
			return 0;                                                                  \
		if (copies_in_chunks)                                                              \
			return copy_user_chunk(copy, base, offset);                                \
		copy_user_page(copy, base, offset);                                                \
		return (offset | (SMALLEST_PAGE - 1)) + 1;                                         \
	}                                                                                          \
                                                                                                   \
	__noinline int copy_user_stack(__u32 index)                                                \
	{                                                                                          \
		const int steps =                                                                  \
			USER_STACK_SIZE / (copies_in_chunks ? STACK_CHUNK : SMALLEST_PAGE);        \
		struct user_stack_copy *copy = copy_at(index);                                     \
		__u64 base, offset;                                                                \
                                                                                                   \
		if (!copy)                                                                         \
			return 0;                                                                  \
		base = begin_user_stack(copy);                                                     \
		offset = copy->start > RED_ZONE_SIZE ? copy->start - RED_ZONE_SIZE : 0;            \
		for (int i = 0; i < steps && (offset = copy_user_step(index, base, offset)); i++)  \
			;                                                                          \
		return 0;                                                                          \
	}
