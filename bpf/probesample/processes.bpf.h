/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Tells user space which processes come to need uprobes of their own, and which cease to. */
#pragma once

#include "probesample/counts.bpf.h"

/* The process that holds a command's new processes until they have their probes, or 0. */
__u32 holder_pid;
/* With -t, a process has breakpoints in the threads that are not watched too. */
__u32 announces_every_fork;
__u64 unannounced_processes;

/* Of struct process_event. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} process_events SEC(".maps");

static __always_inline void announce(struct task_struct *task, enum process_change change,
				     __u32 other_id, bool shares_memory)
{
	struct process_event event = { task_pid(task), other_id, (__u8)change,
				       .shares_memory = shares_memory };

	event.is_held = holder_pid && BPF_CORE_READ(task, ptrace) &&
			task_pid(BPF_CORE_READ(task, parent)) == holder_pid;
	if (bpf_ringbuf_output(&process_events, &event, sizeof(event), 0) &&
	    change != PROCESS_INHERITED && change != PROCESS_MAY_HAVE_LEFT)
		count(&unannounced_processes);
}

/* A command or -p --children has its probes whatever --comm and -c then select within it. */
static __always_inline bool needs_probes(void)
{
	return target_settings.by_id ? target_has_process() : target_has_task(false);
}

SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(announce_fork, struct task_struct *child)
{
	const struct mm_struct *memory = BPF_CORE_READ(child, mm);
	bool shares_memory = memory == BPF_CORE_READ(current_task(), mm);

	if (!memory || BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	if (target_settings.by_id ? target_settings.follow_children && target_has_process()
				  : target_has_other_task(child, false))
		announce(child, PROCESS_FORKED, current_pid(), shares_memory);
	else if (!shares_memory && (announces_every_fork || needs_probes()))
		announce(child, PROCESS_INHERITED, current_pid(), false);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(announce_exec, struct task_struct *task, int old_tid)
{
	if (old_tid != BPF_CORE_READ(task, pid))
		announce(task, PROCESS_CHANGED_LEADER, 0, false);
	if (needs_probes())
		announce(task, PROCESS_MATCHES, 0, false);
	return 0;
}

/* Announces the exit of a main thread that others outlive, and from then on the exit of each. */
SEC("raw_tp/sched_process_exit")
int BPF_PROG(announce_exit, struct task_struct *task)
{
	const __u32 is_exiting = 0x4, is_killed = 0x400; /* PF_EXITING, PF_SIGNALED */
	const __u32 ends_group = 0x4;			 /* SIGNAL_GROUP_EXIT */

	if ((BPF_CORE_READ(task, group_leader, flags) & is_exiting) &&
	    BPF_CORE_READ(task, signal, live.counter) &&
	    !(BPF_CORE_READ(task, flags) & is_killed) &&
	    !(BPF_CORE_READ(task, signal, flags) & ends_group))
		announce(task, PROCESS_LOST_THREAD, task_tid(task), false);
	return 0;
}

/* The task still has its old name. */
SEC("raw_tp/task_rename")
int BPF_PROG(announce_rename, struct task_struct *task, const char *name)
{
	__u64 comm[COMM_SIZE / 8] = { 0 };

	bpf_probe_read_kernel_str(comm, sizeof(comm), name);
	if (!target_is_comm(comm)) {
		if (task_has_target_comm(task, false))
			announce(task, PROCESS_MAY_HAVE_LEFT, 0, false);
	} else if (BPF_CORE_READ(task, mm) && task_has_target_cgroup(task, false)) {
		announce(task, PROCESS_MATCHES, 0, false);
	}
	return 0;
}

SEC("raw_tp/cgroup_attach_task")
int BPF_PROG(announce_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	if (BPF_CORE_READ(task, mm))
		announce(task,
			 target_has_other_task(task, false) ? PROCESS_MATCHES
							    : PROCESS_MAY_HAVE_LEFT,
			 0, false);
	return 0;
}
