/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The kernel types that bpf/ uses, with only the fields that it reads. Their order here means
 * nothing: libbpf finds each one in the running kernel's BTF.
 */
#pragma once

/* libbpf's headers look for this, to pick the kernel's names for registers. */
#define __VMLINUX_H__

#include "uapi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long si, r10, ip, sp, cs, orig_ax;
};
#else
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__s32 syscallno;
};
#endif

struct thread_info {
	unsigned long flags;
	__u32 status;
	struct {
		__u32 count;
	} preempt;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int flags;
	int pid, tgid, prio, wake_cpu;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	__u64 start_time;
	char comm[16];
};

struct hrtimer {
	__s64 _softexpires;
	void *function;
};

struct hrtimer_sleeper {
	struct hrtimer timer;
	struct task_struct *task;
};

struct irqaction {
	void *handler;
};

struct rt_rq {
	int rt_throttled;
};

struct dl_rq {
	unsigned int dl_nr_running;
};

struct rq {
	struct rt_rq rt;
	struct dl_rq dl;
};

struct pcpu_hot {
	int preempt_count;
};

#pragma clang attribute pop
