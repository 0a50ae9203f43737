/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Tells user space of each new watched process, for uprobes that are attached per process. */
#pragma once

#include "probesample/counts.bpf.h"

__u64 unannounced_processes;

/* Of struct new_process. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} new_processes SEC(".maps");

static __always_inline void announce(struct new_process process)
{
	if (target_has_task(false) &&
	    bpf_ringbuf_output(&new_processes, &process, sizeof(process), 0))
		count(&unannounced_processes);
}

SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(announce_fork, struct task_struct *child)
{
	if (BPF_CORE_READ(child, pid) == BPF_CORE_READ(child, tgid))
		announce((struct new_process){ task_pid(child), true });
	return 0;
}

/* An exec can give a process the name that is watched, and follows a move to a service's cgroup. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(announce_exec)
{
	announce((struct new_process){ current_pid(), false });
	return 0;
}
