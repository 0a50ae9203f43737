/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The kernel types that bpf/ uses, with only the fields that it reads. Their order here means
 * nothing: libbpf finds each one in the running kernel's BTF.
 */
#pragma once

/* libbpf's headers look for this, to pick the kernel's names for registers. */
#define __VMLINUX_H__

#include "uapi.h"

enum bpf_func_id {
	BPF_FUNC_task_pt_regs = 175,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, r10, r14, ip, sp, cs, orig_ax;
};
#else
struct pt_regs {
	__u64 regs[31], sp, pc, pstate, orig_x0;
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

struct list_head {
	struct list_head *next;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct super_block {
	__u32 s_dev;
};

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct proc_inode {
	struct pid *pid;
	struct inode vfs_inode;
};

struct file {
	struct inode *f_inode;
	void *private_data;
};

struct rb_node {
	struct rb_node *rb_left, *rb_right;
};

struct eventpoll {
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
	struct file *file;
};

struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct {
		struct file *file;
		int fd;
	} ffd;
	struct eventpoll *ep;
	struct {
		__u32 events;
		__u64 data;
	} event;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct inet_sock {
	__be16 inet_sport;
};

struct socket {
	struct sock *sk;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct list_head cgrp_links;
};

/* Before Linux 5.14 renamed `state` to `__state`. */
struct task_struct___old {
	long state;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	struct uprobes_state uprobes_state;
};

struct uprobe_task {
	unsigned int depth;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int flags, in_execve : 1;
	int pid, tgid, prio, wake_cpu;
	unsigned int __state;
	int on_cpu;
	void *stack;
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	struct task_struct *group_leader, *real_parent;
	struct hlist_node pid_links[1];
	struct files_struct *files;
	struct css_set *cgroups;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct mm_struct *mm;
	struct uprobe_task *utask;
	char comm[16];
};

struct hrtimer {
	__s64 _softexpires;
	void *function;
	__u8 is_soft;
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

/* x86, from Linux 6.2 to 6.14. */
struct pcpu_hot {
	int preempt_count;
};

#pragma clang attribute pop
