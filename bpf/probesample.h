/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The types and constants that probesample's BPF programs share with user space. */
#pragma once

#include <probekit/filter.h>

#include "caller_hint.h"
#include "map_access.h"
#include "probesample/aggregate.h"
#include "probesample/call_tree.h"
#include "target.h"

#define SAMPLE_MAX_THREADS 32768
#define SAMPLE_MAX_OPEN_CALLS 16384
#define SAMPLE_MAX_KEYS 10240
/* The `fired` array: a counter per CPU, a cache line apart. Higher CPU numbers wrap around. */
#define FIRED_COUNTERS 256
#define FIRED_STRIDE 8

ASSERT_SIZE(struct probesample_hit, 296);

enum record_type {
	/*
	 * A struct probesample_hit, cut after the values that are recorded. With --return, a word
	 * follows: the return address if the probe is on an exit, and 0 if the call has returned.
	 * With --calls, the sample's struct traced_calls come before all that.
	 * With -g, a sample from the kernel may end with a struct caller_hints.
	 */
	RECORD_HIT,
};

/*
 * The start of every record that BPF sends to user space. struct probesample_hit is public ABI and
 * cannot grow, so the record's type is stored in its `reserved` field.
 */
struct record_header {
	__u32 unknown, site, pid, tid, cpu;
	__u32 type;
};
_Static_assert(__builtin_offsetof(struct record_header, type) ==
		       __builtin_offsetof(struct probesample_hit, reserved),
	       "a hit must start like any record");

/* Where the hits that match go. */
enum sink_id {
	SINK_RECORDING,
	SINK_AGGREGATE,
};

/*
 * The BPF programs are templates. User space replaces each load of one of these numbers into r0
 * with a call: to the code generated for a site, or to the filter of --bpf.
 */
#define PLACEHOLDER_SITE_CODE 0x5173c0de
#define PLACEHOLDER_USER_FILTER 0x05e2f117

/*
 * With --return, the site code gives the probe's role if it is called without a hit: the site's
 * index, these flags, and in the upper half how far the stack pointer has moved since the entry.
 */
#define ROLE_SITE_MASK 0xffff
#define ROLE_STACK_SHIFT 32
enum role_flag {
	/* The site has a uretprobe or kretprobe, and this is its entry or that probe. */
	ROLE_REPLACES_ADDRESS = 1 << 16,
	/* An entry that a loop leads back to, within one call. */
	ROLE_MAY_REENTER = 1 << 17,
	/* The probe is in a function that the site's function tail-calls, or may be. */
	ROLE_IN_CALLEE = 1 << 18,
	/* A tail call through the GOT, and the entry of a function that it is expected to reach. */
	ROLE_DEPARTS = 1 << 19,
	ROLE_ARRIVES = 1 << 20,
	/* The probe is on the instruction after a call. */
	ROLE_IN_CALLER = 1 << 21,
	/* A tail call that leads back to the site. */
	ROLE_REENTERS = 1 << 22,
	/* The site has an exit with no probe. */
	ROLE_MAY_BE_MISSED = 1 << 23,
	/* The return of a kprobe.multi link, which need not have the stack pointer. */
	ROLE_IS_LINKED = 1 << 24,
	/* The probe is on a call instruction, so an open call from there has ended. */
	ROLE_CALLS_AGAIN = 1 << 25,
};

/* The result of -f, as the generated site code returns it. */
enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_UNKNOWN,
};

struct sample_settings {
	__u64 every;
	/* --max-rate's token bucket, in time: the cost of one sample, and the burst allowed. */
	__u64 rate_cost_ns, rate_burst_ns;
	__u32 site_count;
	/* The site counters are sharded by CPU. The number of shards is a power of two. */
	__u32 shard_mask;
	/* Our own hits are ignored, or a probe on write() would sample the writing of samples. */
	__u32 recorder_pid;
	/* How many leading bytes of a struct probesample_hit are sent as the sample. */
	__u32 sample_size;
	__u8 is_random, reads_task_fields, has_user_filter, counts_firings;
	/* An enum sink_id. */
	__u8 sink;
	__u8 in_kernel, is_go;
	/* Uretprobes are uprobe sessions, whose program also runs at the entry. */
	__u8 has_sessions;
	/* Some value uses after(). */
	__u8 reads_after;
	/* The kernel runs the programs in the processes of -p only. */
	__u8 has_pid_links;
	/* The kernel would let a tracepoint's program run again inside itself. */
	__u8 needs_recursion_guard;
	/* When aggregating. The site is part of the key where it decides how that is shown. */
	__u8 has_histogram, has_sum, keys_have_site;
	__u8 sends_caller_hints, tracepoints_send_hints;
	/* Some site has probes at its return addresses. */
	__u8 has_return_places;
	/* Hot hooks of --calls are to be dropped. */
	__u8 counts_hooks;
	/* A bit for each value that is a key. */
	__u32 key_mask;
	/* Of --calls, or 0. */
	__u64 call_depth, trampolines[TREE_TRAMPOLINES];
};
ASSERT_SIZE(struct sample_settings, 88);

struct site_counts {
	__u64 hits, matched, unknown;
	/* Matches that --every and --max-rate kept, and how many of those found the ring full. */
	__u64 kept, dropped;
	/* Matches for which the `thread_matches` or `aggregates` map had no room. */
	__u64 uncounted;
	__u64 rate_limited;
	/* --return: calls entered. `hits` counts their returns. */
	__u64 entered;
};
ASSERT_SIZE(struct site_counts, 64);

/* The site tells a function from one that it tail-calls, since both have the same frame. */
struct call_key {
	/* The task, for a kernel function; the goroutine, for a Go function; or else 0. */
	__u64 owner;
	/* Where the call is on its stack. */
	__u64 frame;
	__u32 process, site;
};

/* The start of Go's struct g. */
struct go_stack {
	__u64 low, high;
};

struct open_call {
	struct probesample_hit hit;
	__u64 return_address;
	/* The thread's innermost call when this one was entered, or zeros. */
	struct call_key outer;
	/* In Go, its goroutine's stack at the entry. */
	struct go_stack stack;
	/* It can return without passing a probe, so an unseen end does not show unwinding. */
	__u8 may_be_missed;
	__u8 has_replaced_address;
	/* The next entry at this frame is no new call. */
	__u8 is_reentering;
	/* Its return address has a probe, so it cannot return unseen after all. */
	__u8 has_return_place;
	__u8 padding[4];
};
ASSERT_SIZE(struct open_call, 352);

/* Calls that were entered, and will have no sample. */
struct call_counts {
	__u64 unwound, missed, without_room;
};

/* Knows an instruction wherever its file is mapped: by its place in a page, and its first two
 * bytes. */
#define FAULT_KEY(address, bytes) ((__u32)((address)&0xfff) << 16 | (bytes))

/* How many bytes after a return address its probe may be. */
#define RETURN_PLACE_REACH 32
/* Knows a return address wherever its file is mapped, if it also has a breakpoint. */
#define RETURN_PLACE_KEY(site, address) ((__u32)(site) << 12 | ((address)&0xfff))

struct unprobed_place {
	__u64 address;
	__u32 pid, site;
};

enum process_change {
	/* A watched process was forked by `other_id`. */
	PROCESS_FORKED,
	/*
	 * It is watched after an exec, a new name or a move to a cgroup, and may have been before.
	 */
	PROCESS_MATCHES,
	/* It has lost a watched name, or has moved to a cgroup that is not watched. */
	PROCESS_MAY_HAVE_LEFT,
	/* Another thread has called exec, and has taken the main thread's place. */
	PROCESS_CHANGED_LEADER,
	/* It goes on without its main thread, and the thread `other_id` is exiting. */
	PROCESS_LOST_THREAD,
	/* It is not watched, but was forked by `other_id`, which may have breakpoints. */
	PROCESS_INHERITED,
};

struct process_event {
	__u32 pid, other_id;
	/* An enum process_change. */
	__u8 change;
	/* With its parent. */
	__u8 shares_memory;
	/* The holder traces it: see attach/holder.h. */
	__u8 is_held, padding;
};
