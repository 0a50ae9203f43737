/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Fills in a struct caller_hint from the registers of probed or interrupted kernel code. */
#pragma once

#include "caller_hint.h"
#include "kernel.bpf.h"

#define MOST_FRAMES_TO_ENTRY 32
/* How far above a program's arguments the next frame record may be, in words. */
#define FIRST_RECORD_REACH 32
/* Of a call chain's frames, that record's return address is among so many. */
#define FIRST_RECORD_DEPTH 6

/* The other unwinder of x86, ORC, has a rule for every instruction and skips no caller. */
static __always_inline bool kernel_walks_frame_pointers(void)
{
#ifdef __TARGET_ARCH_x86
	return bpf_core_field_exists(((struct unwind_state *)0)->next_bp);
#else
	return true;
#endif
}

static __always_inline void describe_return_place(struct return_place *place, __u64 address)
{
	place->address = unsigned_kernel_address(address);
	bpf_probe_read_kernel(place->preceding_code, sizeof(place->preceding_code),
			      (const void *)(place->address - sizeof(place->preceding_code)));
}

static __always_inline __u64 kernel_frame_pointer(const struct pt_regs *regs)
{
#ifdef __TARGET_ARCH_x86
	return BPF_CORE_READ(regs, bp);
#else
	return BPF_CORE_READ(regs, regs[29]);
#endif
}

/* `regs` is the address of a struct pt_regs of kernel code. */
static __always_inline void take_caller_hint(struct caller_hint *hint, const struct pt_regs *regs)
{
	__u64 frame = kernel_frame_pointer(regs);
#ifdef __TARGET_ARCH_x86
	__u64 top = BPF_CORE_READ(regs, sp), frameless = read_word(top);

	/* Between the "push %rbp" and the "mov %rsp, %rbp" of a prologue. */
	if (frameless == frame)
		frameless = read_word(top + sizeof(frame));
#else
	__u64 frameless = BPF_CORE_READ(regs, regs[30]);
#endif

	hint->instruction = instruction_pointer(regs);
	describe_return_place(&hint->frameless, frameless);
	describe_return_place(&hint->framed, read_word(frame + sizeof(frame)));
}

/* The registers that an interrupt's entry has saved, if the frame pointer `link` leads to them. */
static __always_inline const struct pt_regs *registers_behind(__u64 link)
{
#ifdef __TARGET_ARCH_x86
	/* See ENCODE_FRAME_POINTER. */
	return link & 1 ? (const void *)(link - 1) : NULL;
#else
	/* The entry's record is a member of the pt_regs, which it has pushed on the stack. */
	__u64 start =
		link - (bpf_core_field_exists(struct pt_regs, stackframe)
				? bpf_core_field_offset(struct pt_regs, stackframe)
				: bpf_core_field_offset(struct pt_regs___typed_frame, stackframe));
	const struct pt_regs *regs = (const void *)start;

	return BPF_CORE_READ(regs, sp) == start + bpf_core_type_size(struct pt_regs) ? regs : NULL;
#endif
}

/* Follows frame pointers to the nearest fault or interrupt. NULL unless it came in the kernel. */
static __always_inline const struct pt_regs *find_interrupted_kernel(__u64 link)
{
#pragma nounroll
	for (int i = 0; link && i < MOST_FRAMES_TO_ENTRY; i++) {
		const struct pt_regs *regs = registers_behind(link);

		if (regs)
			return is_user_mode(regs) ? NULL : regs;
		link = read_word(link);
	}
	return NULL;
}

static __always_inline void clear_caller_hints(struct caller_hints *hints)
{
#pragma unroll
	for (int i = 0; i < CALLER_HINTS; i++)
		hints->all[i].instruction = 0;
}

static __always_inline void take_caller_hints(struct caller_hints *hints,
					      const struct pt_regs *regs)
{
	clear_caller_hints(hints);
#pragma nounroll
	for (int i = 0; regs && i < CALLER_HINTS; i++) {
		take_caller_hint(&hints->all[i], regs);
		if (!kernel_walks_frame_pointers())
			break;
		regs = find_interrupted_kernel(kernel_frame_pointer(regs));
	}
}

/* `link` is a frame pointer. The hints stay as they are if no fault or interrupt lies beyond it. */
static __noinline int take_hints_beyond(struct caller_hints *hints, __u64 link)
{
	const struct pt_regs *regs = find_interrupted_kernel(link);

	if (regs)
		take_caller_hints(hints, regs);
	return 0;
}

/* A frame record is known by its return address. The first two frames are BPF's and its caller's.
 */
static __noinline __u64 find_record_above(__u64 address, const __u64 *frames)
{
#pragma nounroll
	for (int i = 0; i < FIRST_RECORD_REACH; i++, address += sizeof(address)) {
		__u64 next = read_word(address);
		__u64 caller = unsigned_kernel_address(read_word(address + sizeof(next)));

		if (next - address < 4096 && caller &&
		    (caller == frames[2] || caller == frames[3] || caller == frames[4] ||
		     caller == frames[5]))
			return address;
	}
	return 0;
}

/*
 * For a tracepoint's program, which has no registers. Its `arguments` are on the stack, below the
 * frame records of its callers. `frames` starts its call chain, and has FIRST_RECORD_DEPTH words.
 */
static __always_inline void take_tracepoint_hints(struct caller_hints *hints, void *arguments,
						  const __u64 *frames)
{
	clear_caller_hints(hints);
	if (kernel_walks_frame_pointers())
		take_hints_beyond(hints, find_record_above(pointer_as_number(arguments), frames));
}

/* For a task that is on no CPU. */
static __always_inline void take_task_hints(struct caller_hints *hints, struct task_struct *task)
{
	clear_caller_hints(hints);
	if (!kernel_walks_frame_pointers())
		return;
#ifdef __TARGET_ARCH_x86
	take_hints_beyond(hints, BPF_CORE_READ((struct inactive_task_frame *)task->thread.sp, bp));
#else
	take_hints_beyond(hints, task->thread.cpu_context.fp);
#endif
}
