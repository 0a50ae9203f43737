/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One accessor for each thing that differs between kernels or architectures. */
#pragma once

#include "shared.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define MAX_PID_NAMESPACE_DEPTH 32
#define TASK_INTERRUPTIBLE 1

/*
 * A plain load if the verifier knows the pointer's type, as in a tp_btf program. Otherwise a helper
 * call, which costs some fifty instructions.
 */
#define READ_FIELD(is_typed, pointer, field)                                                       \
	((is_typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline void *map_find_or_add(void *map, const void *key, const void *initial)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, initial, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

/* 0 if the kernel's memory cannot be read there. */
static __always_inline __u64 read_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* bpf_get_current_task_btf() came in 5.11. */
static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/*
 * A thread's id in the PID namespace with that inode, or 0 if the thread is not visible there.
 * bpf_get_ns_current_pid_tgid() fails for the tasks of namespaces nested inside that one.
 */
static __noinline __attribute__((unused)) __u32 task_id_in(struct task_struct *task, __u32 inode)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);

	for (__u64 level = 0; level <= MAX_PID_NAMESPACE_DEPTH && level <= deepest; level++) {
		const struct upid *upid =
			(const void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == inode)
			return (__u32)BPF_CORE_READ(upid, nr);
	}
	return 0;
}

struct syscall_arguments {
	__u64 at[4];
};

#if defined(__TARGET_ARCH_x86)

/* The ABI belongs to the call, not the task: a 64-bit program can use int $0x80. */
#define ABI_FIELD thread_info.status
#define ABI_IS_32BIT 2 /* TS_COMPAT */

static __always_inline struct syscall_arguments typed_arguments(const struct pt_regs *regs,
								bool is_32bit)
{
	__u64 bx = regs->bx, cx = regs->cx, dx = regs->dx, si = regs->si, di = regs->di,
	      r10 = regs->r10;

	if (is_32bit)
		return (struct syscall_arguments){ { (__u32)bx, (__u32)cx, (__u32)dx, (__u32)si } };
	return (struct syscall_arguments){ { di, si, dx, r10 } };
}

#define SYSCALL_NUMBER_FIELD orig_ax
#define THREAD_POINTER_FIELD thread.fsbase
#define RESULT_FIELD ax
#define FIRST_ARGUMENT_FIELD di
#define SECOND_ARGUMENT_FIELD si

/* One read for all, since the layout of pt_regs is ABI. The registers are intact on exit too. */
static __always_inline struct syscall_arguments syscall_arguments(const struct pt_regs *regs,
								  bool is_32bit, bool on_exit)
{
	struct {
		__u64 bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	} saved;

	bpf_probe_read_kernel(&saved, sizeof(saved), (const __u64 *)regs + 5);
	if (is_32bit)
		return (struct syscall_arguments){ { (__u32)saved.bx, (__u32)saved.cx,
						     (__u32)saved.dx, (__u32)saved.si } };
	return (struct syscall_arguments){ { saved.di, saved.si, saved.dx, saved.r10 } };
}

static __always_inline bool is_user_mode(const struct pt_regs *regs)
{
	__u16 selector = 0;

	/* pt_regs.cs shrank to 16 bits in Linux 6.9, so only its offset is relocated. */
	bpf_core_read(&selector, sizeof(selector), &regs->cs);
	return selector & 3;
}

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return BPF_CORE_READ(regs, ip);
}

/* For a probe's own context, which can be read directly. */
static __always_inline __u64 probed_address(const struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline void copy_argument_registers(__u64 *six, const struct pt_regs *regs)
{
	six[0] = regs->di;
	six[1] = regs->si;
	six[2] = regs->dx;
	six[3] = regs->cx;
	six[4] = regs->r8;
	six[5] = regs->r9;
}

/* Go keeps the current goroutine in a register. Its assembly functions take stack arguments. */
#define GO_STACK_ARGUMENTS 0

static __always_inline __u64 goroutine_register(const struct pt_regs *regs)
{
	return regs->r14;
}

#elif defined(__TARGET_ARCH_arm64)

#define ABI_FIELD thread_info.flags
#define ABI_IS_32BIT (1UL << 22) /* TIF_32BIT */

static __always_inline struct syscall_arguments typed_arguments(const struct pt_regs *regs,
								bool is_32bit)
{
	__u64 mask = is_32bit ? 0xffffffff : ~0ULL;

	return (struct syscall_arguments){ { regs->orig_x0 & mask, regs->regs[1] & mask,
					     regs->regs[2] & mask, regs->regs[3] & mask } };
}

#define SYSCALL_NUMBER_FIELD syscallno
#define THREAD_POINTER_FIELD thread.uw.tp_value
#define RESULT_FIELD regs[0]
#define FIRST_ARGUMENT_FIELD regs[0]
#define SECOND_ARGUMENT_FIELD regs[1]

/* On exit, the result has replaced the first argument in x0; orig_x0 keeps the argument. */
static __always_inline struct syscall_arguments syscall_arguments(const struct pt_regs *regs,
								  bool is_32bit, bool on_exit)
{
	struct syscall_arguments arguments;

	bpf_probe_read_kernel(&arguments, sizeof(arguments), regs);
	if (on_exit)
		arguments.at[0] = BPF_CORE_READ(regs, orig_x0);
	for (int i = 0; is_32bit && i < 4; i++)
		arguments.at[i] = (__u32)arguments.at[i];
	return arguments;
}

static __always_inline bool is_user_mode(const struct pt_regs *regs)
{
	return !(BPF_CORE_READ(regs, pstate) & 0xf);
}

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return BPF_CORE_READ(regs, pc);
}

static __always_inline __u64 probed_address(const struct pt_regs *regs)
{
	return regs->pc;
}

static __always_inline void copy_argument_registers(__u64 *six, const struct pt_regs *regs)
{
#pragma unroll
	for (int i = 0; i < 6; i++)
		six[i] = regs->regs[i];
}

#define GO_STACK_ARGUMENTS 8

static __always_inline __u64 goroutine_register(const struct pt_regs *regs)
{
	return regs->regs[28];
}

#else
#error "probekit runs on x86-64 and arm64"
#endif

static __always_inline __u32 syscall_number(const struct pt_regs *regs)
{
	return (__u32)BPF_CORE_READ(regs, SYSCALL_NUMBER_FIELD);
}

/* Undoes arm64's pointer authentication, which signs a return address in its top bits. */
static __always_inline __u64 unsigned_kernel_address(__u64 address)
{
	return address ? address | ~0ULL << 48 : 0;
}

/* task_struct.state became __state in Linux 5.14. */
static __always_inline __u32 state_of_task(struct task_struct *task, bool is_typed)
{
	if (bpf_core_field_exists(task->__state))
		return READ_FIELD(is_typed, task, __state);
	return (__u32)READ_FIELD(is_typed, (struct task_struct___old *)task, state);
}

static __always_inline __u32 task_state(struct task_struct *task)
{
	return state_of_task(task, false);
}

/* A kernel for one CPU has no `on_cpu`. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return task == current_task() ||
	       (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu));
}

/* Whether the task, which is leaving its CPU in that state, is stopped, traced or frozen. */
static __always_inline bool task_is_stopped(struct task_struct *task, __u32 state)
{
	/* __TASK_STOPPED, __TASK_TRACED, and Linux 6.1's TASK_FROZEN, which replaced PF_FROZEN. */
	const __u32 stopped_states = 0x4 | 0x8 | 0x8000, old_frozen_flag = 0x10000;

	if ((state & stopped_states) || (BPF_CORE_READ(task, flags) & old_frozen_flag))
		return true;
	/*
	 * The cgroup v2 freezer makes an interruptible sleep: see do_freezer_trap(). A task that
	 * waits for its vfork() child has the flag too, in a killable sleep.
	 */
	return (state & TASK_INTERRUPTIBLE) && bpf_core_field_exists(task->frozen) &&
	       BPF_CORE_READ_BITFIELD_PROBED(task, frozen);
}

/* The verifier allows no arithmetic between a pointer and an unknown number. */
static __always_inline __u64 pointer_as_number(const void *pointer)
{
	const void *volatile stored = pointer;
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), (const void *)&stored);
	return address;
}

/* Interrupt handlers and softirqs run on stacks of their own. */
static __always_inline bool is_on_task_stack(__u64 address)
{
	struct task_struct *task = current_task();
	/* THREAD_SIZE, unless KASAN or large pages have raised it. */
	__u64 size = 16384;

	if (bpf_core_field_exists(task->stack_vm_area))
		size = BPF_CORE_READ(task, stack_vm_area, size) ?: size;
	return address - (__u64)BPF_CORE_READ(task, stack) < size;
}

/* NULL if the task has no such descriptor. */
static __always_inline struct file *file_of(struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline bool is_in_32bit_syscall(struct task_struct *task)
{
	return BPF_CORE_READ(task, ABI_FIELD) & ABI_IS_32BIT;
}

/*
 * From Linux 5.15, bpf_task_pt_regs() returns a BTF-typed pointer, so the current system call can
 * be read with plain loads instead of bpf_probe_read_kernel().
 */
static __always_inline bool has_typed_pointers(void)
{
	return bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs);
}

/* BTF-typed if has_typed_pointers(). Call it once: return thunks make each helper call costly. */
static __always_inline struct task_struct *current_typed_task(void)
{
	return has_typed_pointers() ? bpf_get_current_task_btf() : current_task();
}

static __always_inline bool current_syscall_is_32bit(struct task_struct *current)
{
	if (has_typed_pointers())
		return current->ABI_FIELD & ABI_IS_32BIT;
	return is_in_32bit_syscall(current);
}

static __always_inline __u32 current_syscall_number(struct task_struct *current,
						    const struct pt_regs *regs)
{
	if (has_typed_pointers())
		return (__u32)((const struct pt_regs *)bpf_task_pt_regs(current))
			->SYSCALL_NUMBER_FIELD;
	return syscall_number(regs);
}

static __always_inline struct syscall_arguments
current_syscall_arguments(struct task_struct *current, const struct pt_regs *regs, bool is_32bit,
			  bool on_exit)
{
	if (has_typed_pointers())
		return typed_arguments((const void *)bpf_task_pt_regs(current), is_32bit);
	return syscall_arguments(regs, is_32bit, on_exit);
}
