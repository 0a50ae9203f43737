/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Describes the task that held the CPU: its system call, the file of that, and its user stack.
 *
 * Copying a user stack takes microseconds, so it is never done inside a section. An event requests
 * the stack, and the engine sends it, as a record of its own, once the section has ended and been
 * timed. The user stack cannot have changed, since the task is still in the kernel.
 */
#pragma once

#include "preemptlat/state.bpf.h"
#include "user_stack.bpf.h"

/* How many stacks a CPU may copy in a burst, ahead of its budget. */
#define USER_STACK_BURST 256

/* Room for each CPU's copy. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct user_stack_record);
} user_stacks SEC(".maps");

static __always_inline struct user_stack_copy *user_stack_at(__u32 cpu)
{
	struct user_stack_record *record = bpf_map_lookup_elem(&user_stacks, &cpu);

	return record ? &record->copy : NULL;
}

DEFINE_COPY_USER_STACK(user_stack_at)

/* Run once, through BPF_PROG_TEST_RUN. */
SEC("raw_tp")
int locate_user_registers(void *ctx)
{
	find_registers_offset();
	return 0;
}

/* Which argument of a system call is the descriptor that it reads or writes; -1 if none is. */
static __always_inline int descriptor_argument(__s32 syscall)
{
#ifdef __TARGET_ARCH_x86
	enum {
		READ = 0,
		WRITE = 1,
		PREAD = 17,
		PWRITE = 18,
		READV = 19,
		WRITEV = 20,
		SENDFILE = 40,
		GETDENTS = 217,
		SPLICE = 275,
		PREADV = 295,
		PREADV2 = 327
	};
#else
	enum {
		GETDENTS = 61,
		READ = 63,
		WRITE = 64,
		READV = 65,
		WRITEV = 66,
		PREAD = 67,
		PWRITE = 68,
		PREADV = 69,
		SENDFILE = 71,
		SPLICE = 76,
		PREADV2 = 286
	};
#endif
	switch (syscall) {
	case READ:
	case WRITE:
	case PREAD:
	case PWRITE:
	case READV:
	case WRITEV:
	case PREADV:
	case PREADV2:
	case GETDENTS:
	case SPLICE:
		return 0;
	case SENDFILE:
		return 1;
	default:
		return -1;
	}
}

/* Whether the kernel makes the files' contents up as they are read: see linux/magic.h. */
static __always_inline bool is_kernel_file_system(__u32 magic)
{
	const __u32 proc = 0x9fa0, sysfs = 0x62656572, debugfs = 0x64626720, tracefs = 0x74726163;
	const __u32 cgroup = 0x27e0eb, cgroup2 = 0x63677270;

	return magic == proc || magic == sysfs || magic == debugfs || magic == tracefs ||
	       magic == cgroup || magic == cgroup2;
}

static __always_inline void name_kernel_file(struct kernel_file *name, const struct file *file)
{
	__u32 magic = (__u32)BPF_CORE_READ(file, f_inode, i_sb, s_magic), depth;
	const struct dentry *entry, *parent;

	if (!is_kernel_file_system(magic))
		return;
	entry = BPF_CORE_READ(file, f_path.dentry);
	for (depth = 0; depth <= FILE_DEPTH; depth++, entry = parent) {
		parent = BPF_CORE_READ(entry, d_parent);
		if (parent == entry)
			break;
		if (depth < FILE_DEPTH)
			bpf_probe_read_kernel_str(name->names[depth], FILE_NAME_SIZE,
						  BPF_CORE_READ(entry, d_name.name));
	}
	name->magic = magic;
	name->depth = depth;
}

static __noinline int describe_current(struct task_info *info)
{
	/* PF_KTHREAD and PF_IO_WORKER: the saved registers of these tasks mean nothing. */
	const __u32 has_no_user_code = 0x200000 | 0x10, exiting = 0x4; /* PF_EXITING */
	struct task_struct *task = current_task();
	const struct pt_regs *regs = user_registers(task);
	__u32 flags = BPF_CORE_READ(task, flags);
	struct syscall_arguments arguments;
	int argument;

	info->pid = current_pid();
	info->tid = current_tid();
	bpf_get_current_comm(info->comm, sizeof(info->comm));
	info->is_idle = !bpf_get_current_pid_tgid();
	info->is_kernel_thread = info->is_idle || (flags & has_no_user_code);
	info->is_exiting = (flags & exiting) != 0;
	info->is_32bit = is_in_32bit_syscall(task);
	info->syscall =
		info->is_kernel_thread || !registers_offset ? -1 : (__s32)syscall_number(regs);
	info->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	info->user_stack_status = USER_STACK_NONE;
	info->file.magic = 0;
	argument = info->is_32bit ? -1 : descriptor_argument(info->syscall);
	if (argument < 0)
		return 0;
	arguments = syscall_arguments(regs, false, true);
	name_kernel_file(&info->file,
			 file_of(task, (__u32)(argument ? arguments.at[1] : arguments.at[0])));
	return 0;
}

static __always_inline bool ring_is_below(__u64 eighths)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) < settings.ring_size / 8 * eighths;
}

static __always_inline bool is_same_request(const struct user_stack_request *request)
{
	const struct pt_regs *regs = user_registers(current_task());

	return request->task == bpf_get_current_task() &&
	       request->ip == instruction_pointer(regs) && request->sp == BPF_CORE_READ(regs, sp);
}

/* The longest event so far gets its stack whatever the budget. */
static __always_inline bool spend_on_user_stack(struct cpu_state *cpu, __u64 ns, __u64 now)
{
	const struct measurements *measured = cpu->measured[slot_now()];
	struct user_stack_request *request = &cpu->user_stack;
	bool is_long = ns >= measured[KIND_PREEMPT].histogram.max_ns &&
		       ns >= measured[KIND_IRQ].histogram.max_ns;

	if (request->refilled_ns < now)
		request->refilled_ns = now;
	if (!is_long &&
	    (request->refilled_ns > now + USER_STACK_BURST * settings.user_stack_period_ns ||
	     !ring_is_below(4)))
		return false;
	request->refilled_ns += settings.user_stack_period_ns;
	return true;
}

/* For the current task, which `info` describes, in an event of `ns`. */
static __noinline int request_user_stack(struct cpu_state *cpu, struct task_info *info, __u64 ns,
					 __u64 now)
{
	struct user_stack_request *request = &cpu->user_stack;
	struct task_struct *task = current_task();
	const struct pt_regs *regs = user_registers(task);

	if (!settings.takes_user_stacks || info->is_kernel_thread || !registers_offset)
		return 0;
	if (info->is_32bit) {
		info->user_stack_status = USER_STACK_32BIT;
	} else if (!BPF_CORE_READ(task, mm) || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) {
		info->user_stack_status = USER_STACK_MEMORY_GONE;
	} else if (is_same_request(request)) {
		info->user_stack_status = USER_STACK_REQUESTED;
	} else if (request->is_copying || !spend_on_user_stack(cpu, ns, now)) {
		info->user_stack_status = USER_STACK_OVER_BUDGET;
	} else {
		info->user_stack_status = USER_STACK_REQUESTED;
		request->ip = instruction_pointer(regs);
		request->sp = BPF_CORE_READ(regs, sp);
		request->number++;
		request->task = (__u64)task;
	}
	info->user_stack_number = request->number;
	return 0;
}

/* Global, so that it is verified once. */
__noinline int send_user_stack(void)
{
	__u32 number = bpf_get_smp_processor_id();
	struct user_stack_record *record = bpf_map_lookup_elem(&user_stacks, &number);
	struct cpu_state *cpu = this_cpu_watched_or_not();
	bool is_wanted;
	__u64 size;

	/* In the trace engine, an interrupt can end a section of its own during the copy. */
	if (!cpu || !record || cpu->user_stack.is_copying)
		return 0;
	cpu->user_stack.is_copying = true;
	is_wanted = is_same_request(&cpu->user_stack);
	cpu->user_stack.task = 0;
	if (is_wanted && ring_is_below(6)) {
		record->type = RING_USER_STACK;
		record->cpu = number;
		record->number = cpu->user_stack.number;
		copy_user_stack(number);
		size = record->copy.end;
		OPAQUE(size);
		if (size <= USER_STACK_SIZE)
			bpf_ringbuf_output(
				&events, record,
				__builtin_offsetof(struct user_stack_record, copy.bytes) + size,
				BPF_RB_NO_WAKEUP);
	}
	cpu->user_stack.is_copying = false;
	return 0;
}

static __always_inline void send_requested_user_stack(const struct cpu_state *cpu)
{
	if (cpu->user_stack.task)
		send_user_stack();
}
