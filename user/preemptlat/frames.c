/* Knows kernel functions by name: our own, helpers, entry stubs, and those that run softirqs. */
#include "preemptlat/frames.h"

#include "lib/base/text.h"
#include "lib/symbols/kernel.h"

/*
 * The frames between our BPF program and the code that fired the tracepoint. The compiler does not
 * always inline a tracepoint's trace_NAME().
 */
static const char *const tracing_frames[] = {
	"__bpf_trace_*",
	"__traceiter_*",
	"trace_*",
	"__do_trace_*",
	"preempt_count_sub",
	"preempt_count_add",
	"rcu_note_context_switch",
	NULL,
};

/* Code that many culprits call: the blame goes to its caller. */
static const char *const helpers[] = {
	"*raw_spin_*",
	"*raw_read_*lock*",
	"*raw_write_*lock*",
	"*queued_*_slowpath",
	"raw_spin_rq_*",
	"__local_bh_*",
	"*preempt_schedule*",
	"__schedule",
	"schedule",
	"schedule_idle",
	"*cond_resched*",
	"*ktime_get*",
	"*read_tsc",
	"*sched_clock*",
	"local_clock*",
	"trace_clock*",
	"*clock_read*",
	"*clock_get_cycles",
	"read_hpet",
	"acpi_pm_read*",
	"arch_counter_*",
	"arch_timer_read_*",
	"*pvclock_*",
	"xen_clocksource_*",
	"read_hv_clock_*",
	"hv_read_tsc_page*",
	"hv_get_*msr",
	"hv_get_*register",
	"*native_read_msr*",
	"bpf_loop",
	"delay_*",
	"__delay",
	"__*udelay",
	"__ndelay",
	"*memcpy*",
	"*memset*",
	"*memmove*",
	"memcmp",
	"memchr",
	"str*len",
	"str*cmp",
	"str*chr",
	"dcache_*_po[cpu]*",
	"caches_clean_inval_*",
	"rep_movs_*",
	"rep_stos_*",
	"*copy_user_*",
	"*copy_to_user*",
	"*copy_from_user*",
	"*copy_to_iter",
	"*copy_from_iter*",
	"copyin",
	"copyout",
	"copy_mc_*",
	"*clear_user*",
	"copy_page",
	"copy_page_regs",
	"clear_page",
	"clear_page_erms",
	"clear_page_rep",
	"clear_page_orig",
	"__pi_*",
	"srso_*",
	"retbleed_*",
	"__x86_indirect_*",
	"__pfx_*",
	"*_thunk*",
	"__fentry__",
	"__SCT__*",
	"__list_*_valid*",
	"kthread_should_stop",
	"preempt_count_*",
	"__rcu_read_*",
	"rcu_all_qs",
	NULL,
};

static const char *const entry_stubs[] = {
	"entry_*",
	"do_*syscall_*",
	"__do_fast_syscall_32",
	"do_int80_*",
	"x64_sys_call",
	"ia32_sys_call",
	"syscall_enter_*",
	"syscall_exit_*",
	"syscall_return_*",
	"syscall_trace_*",
	"*exit_to_user_mode*",
	"*irqentry_*",
	"asm_*",
	"sysvec_*",
	"common_interrupt",
	"error_entry",
	"sync_regs",
	"*restore_regs_and_*",
	"native_irq_return_*",
	"ret_from_fork*",
	"ret_to_user",
	"el[01]_*",
	"el[01][ht]_*",
	"do_el0_*",
	"invoke_syscall*",
	"do_notify_resume",
	NULL,
};

bool frame_matches(const struct frame *frame, const char *const *patterns)
{
	return frame->function && text_matches_any(frame->function, patterns);
}

bool function_is_helper(const char *function)
{
	return function && text_matches_any(function, helpers);
}

bool function_is_entry_stub(const char *function)
{
	return function && text_matches_any(function, entry_stubs);
}

void drop_own_frames(struct stack *stack)
{
	const size_t deepest_own_frame = 8;
	size_t first = 0;

	for (size_t i = 0; !first && i < stack->count && i <= deepest_own_frame; i++)
		if (text_starts_with(frame_name(&stack->frames[i]), "bpf_trace_run"))
			first = i + 1;
	while (first < stack->count && frame_matches(&stack->frames[first], tracing_frames))
		first++;
	stack_drop_frames(stack, first);
}

void drop_interrupt(struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		if (frame_is_interrupt_entry(&stack->frames[i])) {
			stack_drop_frames(stack, i + 1);
			return;
		}
	}
}

static bool is_bpf_program(const struct frame *frame)
{
	return frame->kind == CODE_BPF && text_starts_with(frame_name(frame), "bpf_prog_");
}

const char *function_to_blame(const struct stack *stack)
{
	const struct frame *frame = stack->frames, *end = frame + stack->count;

	/* The kernel's own code has no name only in the padding that call depth tracking runs. */
	while (frame < end && (function_is_helper(frame->function) ||
			       (frame->kind == CODE_KERNEL && !frame->function && frame->address)))
		frame++;
	/* A BPF subprogram's time is blamed on its main program. */
	for (const struct frame *caller = frame; caller < end && is_bpf_program(frame); caller++) {
		if (is_bpf_program(caller))
			frame = caller;
		else if (!function_is_helper(caller->function))
			break;
	}
	return frame < end && !function_is_entry_stub(frame->function) ? frame->function : NULL;
}

bool stack_runs_own_softirq(const struct stack *stack)
{
	static const char *const callers[] = { "__local_bh_enable_ip", "do_softirq", "do_softirq.*",
					       "netif_rx*", NULL };

	for (size_t i = 0; i < stack->count && !frame_is_interrupt_entry(&stack->frames[i]); i++)
		if (frame_matches(&stack->frames[i], callers))
			return true;
	return false;
}

bool stack_interrupted_user_code(const struct stack *stack)
{
	const struct frame *outermost = stack->count ? &stack->frames[stack->count - 1] : NULL;

	return outermost && frame_is_interrupt_entry(outermost);
}
