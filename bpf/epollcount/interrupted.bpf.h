/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Finds the registers of the kernel code that a timer has interrupted, for a struct caller_hint.
 *
 * The kernel's get_irq_regs() needs a variable's address, and epollcount does not read kallsyms. So
 * this follows the frame pointers, from the tracepoint's arguments out to the interrupt's entry.
 */
#pragma once

#include "caller_hint.bpf.h"
#include "epollcount.h"

/* How far above a tracepoint's arguments the next frame record may be, in words. */
#define FIRST_RECORD_REACH 32
#define MOST_INTERRUPT_FRAMES 16

struct frame_record {
	__u64 next, return_address;
};

static __always_inline struct frame_record record_at(__u64 address)
{
	struct frame_record record;

	bpf_probe_read_kernel(&record, sizeof(record), (const void *)address);
	record.return_address = unsigned_kernel_address(record.return_address);
	return record;
}

/* A record is known by its return address. The chain's first two are in BPF and its caller. */
static __always_inline __u64 find_first_record(__u64 address, const struct kernel_chain *chain)
{
#pragma nounroll
	for (int i = 0; i < FIRST_RECORD_REACH; i++, address += sizeof(address)) {
		struct frame_record record = record_at(address);

		if (record.next - address < 4096 && (record.return_address == chain->frames[2] ||
						     record.return_address == chain->frames[3]))
			return address;
	}
	return 0;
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

static __always_inline void hint_at_interrupted_caller(void *arguments, struct kernel_chain *chain)
{
	__u64 link;

	if (!kernel_walks_frame_pointers())
		return;
	link = find_first_record(pointer_as_number(arguments), chain);
#pragma nounroll
	for (int i = 0; link && i < MOST_INTERRUPT_FRAMES; i++) {
		const struct pt_regs *regs = registers_behind(link);

		if (regs) {
			if (!is_user_mode(regs))
				take_caller_hint(&chain->hint, regs);
			return;
		}
		link = read_word(link);
	}
}
