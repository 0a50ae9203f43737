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
	BPF_FUNC_snprintf = 165,
	BPF_FUNC_task_pt_regs = 175,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, r8, r9, r10, r14, ip, sp, bp, cs, orig_ax;
};

struct unwind_state {
	unsigned long *next_bp;
};
#else
struct pt_regs {
	__u64 regs[31], sp, pc, pstate, orig_x0;
	__s32 syscallno;
	__u64 stackframe[2];
};

/* From Linux 6.13. */
struct pt_regs___typed_frame {
	struct frame_record_meta {
		__u64 type;
	} stackframe;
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
	struct list_head *next, *prev;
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

typedef struct {
	long long counter;
} atomic_long_t;

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	atomic_t live;
	unsigned int flags;
	struct sigpending shared_pending;
};

struct task_group {
	struct cfs_rq **cfs_rq;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttle_count;
	__u64 throttled_clock_self, throttled_clock_self_time;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_task, throttled_clock_task_time;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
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

struct dentry {
	struct dentry *d_parent;
	struct {
		const unsigned char *name;
	} d_name;
};

struct file {
	struct inode *f_inode;
	void *private_data;
	struct {
		struct dentry *dentry;
	} f_path;
};

struct pipe_buffer {
	unsigned int offset;
};

struct pipe_inode_info {
	unsigned int head, tail, ring_size;
	struct pipe_buffer *bufs;
};

struct eventfd_ctx {
	__u64 count;
};

struct timerfd_ctx {
	__u64 ticks;
};

struct wait_queue_entry {
	void *private;
	struct list_head entry;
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
	struct {
		struct list_head head;
	} poll_wait;
	struct list_head rdllist;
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

struct sk_buff {
	struct sock *sk;
	struct sk_buff *next;
	char cb[48];
	unsigned int len;
};

struct sk_buff_head {
	struct sk_buff *next;
	__u32 qlen;
};

struct sock {
	struct sk_buff_head sk_receive_queue, sk_error_queue;
	struct {
		atomic_t rmem_alloc;
	} sk_backlog;
	int sk_rcvbuf, sk_sndbuf, sk_rcvlowat;
	__u32 sk_ack_backlog;
	__u16 sk_protocol;
	__u8 sk_shutdown;
	struct socket *sk_socket;
};

struct inet_connection_sock {
	struct {
		struct request_sock *rskq_accept_head;
	} icsk_accept_queue;
};

struct tcp_sock {
	__u32 rcv_nxt, copied_seq, rcv_wnd, write_seq, snd_nxt;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct unix_skb_parms {
	__u32 consumed;
};

struct socket {
	unsigned long flags;
	struct file *file;
	struct sock *sk;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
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
	struct cgroup *dfl_cgrp;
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

struct rwsem_waiter {
	struct list_head list;
};

struct rt_mutex_base {
	struct task_struct *owner;
};

struct rt_mutex_waiter {
	struct rt_mutex_base *lock;
};

/* A kernel has `wait_list` or `first_waiter` with `count`, or else PREEMPT_RT's `rwbase`. */
struct rw_semaphore {
	atomic_long_t count;
	struct list_head wait_list;
	struct rwsem_waiter *first_waiter;
	struct {
		atomic_t readers;
		struct rt_mutex_base rtmutex;
	} rwbase;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	unsigned long start_stack;
	struct uprobes_state uprobes_state;
};

struct uprobe_task {
	unsigned int depth;
};

struct vm_struct {
	unsigned long size;
};

struct inactive_task_frame {
	unsigned long bp;
};

struct thread_struct {
	unsigned long sp, fsbase;
	struct {
		unsigned long fp;
	} cpu_context;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int flags, ptrace, in_execve : 1, in_iowait : 1, frozen : 1;
	bool throttled;
	struct rt_mutex_waiter *pi_blocked_on;
	struct thread_struct thread;
	__u64 self_exec_id;
	int pid, tgid, prio, wake_cpu;
	unsigned int __state;
	int on_cpu;
	void *stack;
	struct vm_struct *stack_vm_area;
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	struct task_struct *group_leader, *real_parent, *parent;
	struct hlist_node pid_links[1];
	struct files_struct *files;
	struct css_set *cgroups;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct sigpending pending;
	struct mm_struct *mm;
	struct uprobe_task *utask;
	char comm[16];
};

struct hrtimer_clock_base {
	__s64 offset;
};

struct hrtimer {
	struct {
		__s64 expires;
	} node;
	struct hrtimer_clock_base *base;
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
	unsigned int rt_nr_running;
};

struct dl_rq {
	unsigned int dl_nr_running;
};

struct rq {
	struct task_struct *curr;
	unsigned int nr_running;
	__u64 clock, clock_task, clock_pelt;
	unsigned long lost_idle_time;
	struct rt_rq rt;
	struct dl_rq dl;
};

struct bpf_iter__task {
	struct task_struct *task;
};

/* x86, from Linux 6.2 to 6.14. */
struct pcpu_hot {
	int preempt_count;
};

#pragma clang attribute pop
