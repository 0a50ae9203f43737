/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Which tasks and CPUs to watch: the settings and state that user space gives target.bpf.h. */
#pragma once

#include "shared.h"

#define COMM_SIZE 16
#define TARGET_MAX_CPUS 8192
/* The kernel's own ceiling on pid_max. */
#define TARGET_MAX_ID (1U << 22)

/* The target_ids map has two mark bits for each id in the tool's PID namespace. */
#define TARGET_MARK_PROCESS 1ULL
#define TARGET_MARK_THREAD 2ULL
#define TARGET_IDS_PER_WORD 32
#define TARGET_MARK_SHIFT(id) ((id) % TARGET_IDS_PER_WORD * 2)

/* Constant once loaded, so the verifier removes the tests that are not in use. */
struct target_settings {
	__u64 cpus[TARGET_MAX_CPUS / 64];
	__u64 comm[COMM_SIZE / 8];
	/* For a cgroup v1: its hierarchy's number. */
	__u32 cgroup_hierarchy;
	/* The inode of the tool's PID namespace, or 0 for the initial one. */
	__u32 pid_namespace;
	__u8 by_id, by_cgroup, by_comm, by_cpu;
	__u8 follow_children;
	__u8 padding[3];
};
ASSERT_SIZE(struct target_settings, 1056);

struct target_state {
	/* The cgroup's inode, which changes if it is removed and made again. */
	__u64 cgroup_id;
	/* Probes count only while this is set, so all start and stop at the same moment. */
	__u32 live;
	/*
	 * The pid of `-- COMMAND` until it execs. Before that it runs our code, and is not watched.
	 */
	__u32 awaited_pid;
};
ASSERT_SIZE(struct target_state, 16);
