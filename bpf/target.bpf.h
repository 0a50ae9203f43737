/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Decides whether the current task is watched. Each tool's object includes it once. */
#pragma once

#include "kernel.bpf.h"
#include "target.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define MAX_CGROUP_HIERARCHIES 20
#define MAX_CGROUP_DEPTH 32

const volatile struct target_settings target_settings;
volatile struct target_state target_state;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} target_ids SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} target_cgroup SEC(".maps");

/* Ids in the tool's PID namespace: 0 for a task outside it. */
static __always_inline __u32 task_tid(struct task_struct *task)
{
	if (target_settings.pid_namespace)
		return task_id_in(task, target_settings.pid_namespace);
	return (__u32)BPF_CORE_READ(task, pid);
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	if (target_settings.pid_namespace)
		return task_tid(BPF_CORE_READ(task, group_leader));
	return (__u32)BPF_CORE_READ(task, tgid);
}

static __always_inline __u32 current_tid(void)
{
	if (target_settings.pid_namespace)
		return task_tid(current_task());
	return (__u32)bpf_get_current_pid_tgid();
}

static __always_inline __u32 current_pid(void)
{
	if (target_settings.pid_namespace)
		return task_pid(current_task());
	return (__u32)(bpf_get_current_pid_tgid() >> 32);
}

static __always_inline __u64 *target_word(__u32 id)
{
	__u32 index = id / TARGET_IDS_PER_WORD;

	return bpf_map_lookup_elem(&target_ids, &index);
}

static __always_inline __u64 target_marks(__u32 id)
{
	const __u64 *word = target_word(id);

	return word ? *word >> TARGET_MARK_SHIFT(id) & (TARGET_MARK_PROCESS | TARGET_MARK_THREAD)
		    : 0;
}

/* Only an id's own task changes its bits, so adding the difference is safe without atomic OR. */
static __always_inline void target_set_marks(__u32 id, __u64 marks)
{
	__u64 change = marks - target_marks(id), *word = target_word(id);

	if (id && change && word)
		__sync_fetch_and_add(word, change << TARGET_MARK_SHIFT(id));
}

static __always_inline bool target_has_cpu(__u64 cpu)
{
	if (!target_settings.by_cpu)
		return true;
	return target_settings.cpus[cpu / 64 % (TARGET_MAX_CPUS / 64)] >> (cpu % 64) & 1;
}

static __always_inline bool target_is_comm(const __u64 *comm)
{
	__u64 differences = 0;

	/* Byte by byte: what follows the NUL may be left over from a previous name. */
#pragma unroll
	for (int i = 0; i < COMM_SIZE; i++) {
		__u8 wanted = ((const volatile __u8 *)target_settings.comm)[i];

		differences |= wanted ^ ((const __u8 *)comm)[i];
		if (!wanted)
			break;
	}
	return !differences;
}

/* Matches the name of the thread or of its process, since thread pools rename their threads. */
static __always_inline bool target_has_comm(void)
{
	__u64 comm[COMM_SIZE / 8];

	bpf_get_current_comm(comm, sizeof(comm));
	if (target_is_comm(comm))
		return true;
	BPF_CORE_READ_INTO(&comm, current_task(), group_leader, comm);
	return target_is_comm(comm);
}

/* BPF's cgroup helpers know only v2, so this walks the task's css_set to find the v1 cgroup. */
static __noinline __attribute__((unused)) __u64 task_v1_cgroup(__u64 task)
{
	const struct list_head *head, *link;

	head = link = &BPF_CORE_READ((struct task_struct *)task, cgroups)->cgrp_links;
	for (int i = 0; i < MAX_CGROUP_HIERARCHIES; i++) {
		const struct cgrp_cset_link *entry;
		struct cgroup *cgroup;

		link = BPF_CORE_READ(link, next);
		if (link == head)
			break;
		entry = (const void *)link -
			bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		cgroup = BPF_CORE_READ(entry, cgrp);
		if (BPF_CORE_READ(cgroup, root, hierarchy_id) ==
		    (int)target_settings.cgroup_hierarchy)
			return (__u64)cgroup;
	}
	return 0;
}

static __always_inline bool is_under_target_cgroup(const struct cgroup *cgroup, bool is_typed)
{
	for (int i = 0; i < MAX_CGROUP_DEPTH; i++) {
		const struct kernfs_node *node = READ_FIELD(is_typed, cgroup, kn);
		const struct cgroup_subsys_state *parent;

		if (READ_FIELD(is_typed, node, id) == target_state.cgroup_id)
			return true;
		parent = READ_FIELD(is_typed, cgroup, self.parent);
		if (!parent)
			break;
		/* `self` comes first in a cgroup, but a typed pointer cannot be cast. */
		cgroup = is_typed ? parent->cgroup : (const void *)parent;
	}
	return false;
}

static __noinline __attribute__((unused)) bool is_under_v1_cgroup(__u64 address)
{
	return address && is_under_target_cgroup((const void *)address, false);
}

/* In the hierarchy of -c, or else in v2. */
static __always_inline __u64 current_cgroup_id(void)
{
	if (target_settings.cgroup_hierarchy)
		return BPF_CORE_READ((struct cgroup *)task_v1_cgroup(bpf_get_current_task()), kn,
				     id);
	return bpf_get_current_cgroup_id();
}

static __always_inline bool target_has_cgroup(void)
{
	if (target_settings.cgroup_hierarchy)
		return is_under_v1_cgroup(task_v1_cgroup(bpf_get_current_task()));
	/* The helper returns a negative errno on failure, which must not count as true. */
	return bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;
}

static __always_inline void target_admit_command(__u32 pid)
{
	target_set_marks(pid, TARGET_MARK_PROCESS);
	target_state.awaited_pid = 0;
}

/*
 * From Linux 7.2, tracepoint programs are preemptible, and __bpf_trace_run() skips one while
 * another task of the CPU is preempted inside it. target_exec() can thus be missed, so this detects
 * the exec from the task's flags.
 */
static __noinline __attribute__((unused)) bool target_command_has_execed(__u32 pid)
{
	const __u32 forked_without_exec = 0x40; /* PF_FORKNOEXEC */
	struct task_struct *leader = BPF_CORE_READ(current_task(), group_leader);

	if ((BPF_CORE_READ(leader, flags) & forked_without_exec) ||
	    BPF_CORE_READ_BITFIELD_PROBED(leader, in_execve))
		return false;
	if (current_tid() == pid)
		target_admit_command(pid);
	return true;
}

static __always_inline bool target_has_process(void)
{
	__u32 pid = current_pid();

	if (target_marks(pid) & TARGET_MARK_PROCESS)
		return true;
	return target_settings.follow_children && pid && pid == target_state.awaited_pid &&
	       target_command_has_execed(pid);
}

/* A task that matched by id always will, so `was_watched` lets the caller skip that test. */
static __always_inline bool target_has_task(bool was_watched)
{
	if (target_settings.by_id && !was_watched && !target_has_process() &&
	    !(target_marks(current_tid()) & TARGET_MARK_THREAD))
		return false;
	if (target_settings.by_cgroup && !target_has_cgroup())
		return false;
	return !target_settings.by_comm || target_has_comm();
}

/* `comm` is aligned to 8 bytes. */
static __always_inline void copy_typed_comm(void *comm, const struct task_struct *task)
{
	const __u64 *words = (const __u64 *)task->comm;

	((__u64 *)comm)[0] = words[0];
	((__u64 *)comm)[1] = words[1];
}

static __always_inline bool task_has_target_comm(struct task_struct *task, bool is_typed)
{
	__u64 comm[COMM_SIZE / 8];

	if (is_typed)
		copy_typed_comm(comm, task);
	else
		BPF_CORE_READ_INTO(&comm, task, comm);
	return target_is_comm(comm);
}

static __always_inline bool task_has_target_id(struct task_struct *task, bool is_typed)
{
	bool is_plain = is_typed && !target_settings.pid_namespace;

	return (target_marks(is_plain ? (__u32)task->tgid : task_pid(task)) &
		TARGET_MARK_PROCESS) ||
	       (target_marks(is_plain ? (__u32)task->pid : task_tid(task)) & TARGET_MARK_THREAD);
}

static __always_inline bool task_has_target_cgroup(struct task_struct *task, bool is_typed)
{
	if (!target_settings.by_cgroup)
		return true;
	if (target_settings.cgroup_hierarchy)
		return is_under_v1_cgroup(task_v1_cgroup((__u64)task));
	return is_under_target_cgroup(is_typed ? task->cgroups->dfl_cgrp
					       : BPF_CORE_READ(task, cgroups, dfl_cgrp),
				      is_typed);
}

/* Like target_has_task(), for a task that need not be the current one. It knows no COMMAND. */
static __always_inline bool target_has_other_task(struct task_struct *task, bool is_typed)
{
	if (target_settings.by_id && !task_has_target_id(task, is_typed))
		return false;
	if (target_settings.by_comm && !task_has_target_comm(task, is_typed) &&
	    !task_has_target_comm(READ_FIELD(is_typed, task, group_leader), is_typed))
		return false;
	return task_has_target_cgroup(task, is_typed);
}

static __always_inline bool target_is_still_current(bool was_watched)
{
	if (!target_state.live)
		return false;
	if (target_settings.by_cpu && !target_has_cpu(bpf_get_smp_processor_id()))
		return false;
	return target_has_task(was_watched);
}

static __always_inline bool target_is_current(void)
{
	return target_is_still_current(false);
}

/*
 * Sets the marks of every new task, so a reused id never inherits those of its last owner.
 * wake_up_new_task() fires this in the parent, with interrupts off. sched_process_fork would not
 * do: from Linux 7.2 a program there can be preempted, and is then skipped for the other tasks of
 * its CPU.
 */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(target_fork, struct task_struct *child)
{
	bool is_process = BPF_CORE_READ(child, pid) == BPF_CORE_READ(child, tgid);
	bool inherits = target_settings.follow_children && target_has_process() && is_process;

	target_set_marks(task_tid(child), inherits ? TARGET_MARK_PROCESS : 0);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(target_exec)
{
	__u32 pid = current_pid();

	if (pid && pid == target_state.awaited_pid)
		target_admit_command(pid);
	return 0;
}
