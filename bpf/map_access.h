/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * How user space reads and writes a hash map while probes are counting.
 *
 * The bpf() map commands raise the CPU's bpf_prog_active (see bpf_disable_instrumentation()), and
 * stay preemptible. Until they return, the kernel skips kprobe and fprobe programs on that CPU, for
 * interrupts and for every task that preempts the caller. So user space instead fills this request
 * and runs the map's access program through BPF_PROG_TEST_RUN, which leaves bpf_prog_active alone.
 */
#pragma once

#include "shared.h"

enum map_operation {
	MAP_LOOKUP,
	MAP_INSERT,
	MAP_DELETE,
};

/* Large enough for every map that has an access program. */
struct map_request {
	__u64 operation;
	__u64 key[32];
	__u64 value[136];
};
