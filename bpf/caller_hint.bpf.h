/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Fills in a struct caller_hint from the registers of probed or interrupted kernel code. */
#pragma once

#include "caller_hint.h"
#include "kernel.bpf.h"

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

/* `regs` is the address of a struct pt_regs of kernel code. */
static __always_inline void take_caller_hint(struct caller_hint *hint, const struct pt_regs *regs)
{
#ifdef __TARGET_ARCH_x86
	__u64 top = BPF_CORE_READ(regs, sp), frame = BPF_CORE_READ(regs, bp);
	__u64 frameless = read_word(top);

	/* Between the "push %rbp" and the "mov %rsp, %rbp" of a prologue. */
	if (frameless == frame)
		frameless = read_word(top + sizeof(frame));
#else
	__u64 frame = BPF_CORE_READ(regs, regs[29]), frameless = BPF_CORE_READ(regs, regs[30]);
#endif

	hint->instruction = instruction_pointer(regs);
	describe_return_place(&hint->frameless, frameless);
	describe_return_place(&hint->framed, read_word(frame + sizeof(frame)));
}
