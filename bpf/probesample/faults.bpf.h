/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Counts the calls that fault between their site and a probe that has been moved past that place.
 */
#pragma once

#include "probesample/counts.bpf.h"

#define BPF_F_USER_STACK 256
#define SIGBUS 7
#define SIGSEGV 11
#define SIGSYS 31

__u64 faulted_calls;

/* The instructions that can fault, by FAULT_KEY. A chance match only overstates the loss. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8);
} faulting_instructions SEC(".maps");

SEC("raw_tp/signal_deliver")
int BPF_PROG(count_fault, int signal)
{
	__u64 address;
	__u16 bytes;
	__u32 key;

	/* bpf_task_pt_regs() came in Linux 5.15, so take the address from the user stack's top. */
	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGSYS) || !target_is_current() ||
	    bpf_get_stack(ctx, &address, sizeof(address), BPF_F_USER_STACK) <= 0 ||
	    bpf_probe_read_user(&bytes, sizeof(bytes), (void *)address))
		return 0;
	key = FAULT_KEY(address, bytes);
	if (bpf_map_lookup_elem(&faulting_instructions, &key))
		count(&faulted_calls);
	return 0;
}
