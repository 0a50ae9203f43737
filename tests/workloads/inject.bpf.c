// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Spins for a known time in each context that holds a CPU. For VMs only. */
#include "kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define ROUNDS 64

__u64 spin_ns, deadline;
/* The hooks spin as many times as `armed` says, and only on this CPU. */
__u32 armed, armed_cpu, owner_pid;

/* The verifier checks a global function once, so nested ones can loop long without bpf_loop(). */
#define SPIN_LEVEL(name, is_done)                                                                  \
	__noinline int name(void)                                                                  \
	{                                                                                          \
		_Pragma("nounroll") for (int i = 0; i < ROUNDS; i++) if (is_done) return 1;        \
		return 0;                                                                          \
	}

SPIN_LEVEL(spin_0, bpf_ktime_get_ns() >= deadline)
SPIN_LEVEL(spin_1, spin_0())
SPIN_LEVEL(spin_2, spin_1())
SPIN_LEVEL(spin_3, spin_2())
SPIN_LEVEL(spin_4, spin_3())

static __always_inline int spin(void)
{
	deadline = bpf_ktime_get_ns() + spin_ns;
	return !spin_4();
}

static __always_inline int spin_if_armed(void)
{
	if (!armed || bpf_get_smp_processor_id() != armed_cpu)
		return 0;
	armed--;
	spin();
	return 0;
}

/* BPF_PROG_TEST_RUN holds preemption off. */
SEC("raw_tp")
int inject_preempt(void *ctx)
{
	return spin();
}

/* The timer base's lock holds interrupts off. */
SEC("raw_tp/hrtimer_start")
int inject_irq(void *ctx)
{
	return bpf_get_current_pid_tgid() >> 32 == owner_pid ? spin_if_armed() : 0;
}

/* In the callback of the timer that ends the owner's sleep. */
SEC("raw_tp/sched_waking")
int BPF_PROG(inject_hardirq, struct task_struct *task)
{
	return (__u32)BPF_CORE_READ(task, tgid) == owner_pid ? spin_if_armed() : 0;
}

struct process_timer {
	struct task_struct *task;
} __attribute__((preserve_access_index));

/* In the timer softirq, at the end of the owner's timeout: other timers may hold interrupts off. */
SEC("raw_tp/timer_expire_entry")
int BPF_PROG(inject_softirq, const struct process_timer *timer)
{
	return (__u32)BPF_CORE_READ(timer, task, tgid) == owner_pid ? spin_if_armed() : 0;
}

/* Runs with preemption enabled, and has no scheduling point. */
SEC("fentry/__x64_sys_getpgid")
int inject_stretch(void *ctx)
{
	return bpf_get_current_pid_tgid() >> 32 == owner_pid ? spin_if_armed() : 0;
}
