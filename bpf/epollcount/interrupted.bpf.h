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

static __always_inline void hint_at_interrupted_caller(void *arguments, struct kernel_chain *chain)
{
	const struct pt_regs *regs;

	if (!kernel_walks_frame_pointers())
		return;
	regs = find_interrupted_kernel(find_first_record(pointer_as_number(arguments), chain));
	if (regs)
		take_caller_hints(&chain->hints, regs);
}
