/* Symbolizes a BPF record's stacks, picks the function to blame, and reports the event. */
#include "preemptlat/latency_event.h"

#include "lib/base/text.h"
#include "preemptlat/engines/engine.h"

const char *const cause_names[CAUSES] = {
	"kernel_code",
	"softirq",
	"hardirq",
	"higher_priority_task",
	"rt_throttling",
	"idle_exit",
	"hypervisor_or_firmware",
};

/* The frames between our BPF program and the code that fired the tracepoint. */
static const char *const tracing_frames[] = {
	"__bpf_trace_*",
	"__traceiter_*",
	"trace_preempt_o*",
	"trace_hardirqs_o*",
	"preempt_count_sub",
	"preempt_count_add",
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
	"*_return_thunk",
	"srso_*",
	"__x86_indirect_*",
	"its_*_thunk",
	"kthread_should_stop",
	"preempt_count_*",
	"__rcu_read_*",
	"rcu_all_qs",
	NULL,
};

static bool is_named(const struct frame *frame, const char *const *patterns)
{
	return frame->function && text_matches_any(frame->function, patterns);
}

bool function_is_helper(const char *function)
{
	return function && text_matches_any(function, helpers);
}

static void drop_own_frames(struct stack *stack)
{
	const size_t deepest_own_frame = 6;
	size_t first = 0;

	for (size_t i = 0; !first && i < stack->count && i <= deepest_own_frame; i++)
		if (text_starts_with(frame_name(&stack->frames[i]), "bpf_trace_run"))
			first = i + 1;
	while (first < stack->count && is_named(&stack->frames[first], tracing_frames))
		first++;
	stack_drop_frames(stack, first);
}

/* Drops the frames of the interrupt that took the stack; none if its entry is not recognised. */
static void drop_interrupt(struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		if (frame_is_interrupt_entry(&stack->frames[i])) {
			stack_drop_frames(stack, i + 1);
			return;
		}
	}
}

static void name_stack(struct stack *stack, const struct call_chain *raw, bool is_from_interrupt,
		       uint64_t time, const struct classifier *classifier)
{
	stack_add_kernel_frames(stack, classifier->stacks, (const uint64_t *)raw->frames,
				raw->count, time);
	drop_own_frames(stack);
	if (is_from_interrupt)
		drop_interrupt(stack);
}

static void keep_names(struct frame_names *names, const struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		names->names[names->count++] = frame_name(&stack->frames[i]);
}

static bool is_bpf_program(const struct frame *frame)
{
	return frame->kind == CODE_BPF && text_starts_with(frame_name(frame), "bpf_prog_");
}

static const char *function_to_blame(const struct stack *stack)
{
	const struct frame *frame = stack->frames, *end = frame + stack->count;

	while (frame + 1 < end && function_is_helper(frame->function))
		frame++;
	/* A BPF subprogram's time is blamed on its main program. */
	for (const struct frame *caller = frame; caller < end && is_bpf_program(frame); caller++) {
		if (is_bpf_program(caller))
			frame = caller;
		else if (!function_is_helper(caller->function))
			break;
	}
	return frame < end ? frame->function : NULL;
}

static const char *site_name(const __u64 *site, uint64_t time, const struct classifier *classifier)
{
	struct frame caller = kernel_symbols_find(classifier->stacks->kernel, site[0] - 1, time);

	if (site[1] && function_is_helper(caller.function))
		return kernel_symbols_find(classifier->stacks->kernel, site[1] - 1, time).function;
	return caller.function;
}

/* A handler has returned by the end of the section, so it is on no stack taken then. */
static void blame_handler(struct latency_event *event, const struct latency_record *record,
			  const struct stack *inside, const struct stack *end,
			  const struct classifier *classifier)
{
	if (event->cause == CAUSE_SOFTIRQ && record->inside_in_softirq && inside->count) {
		event->stack_is_inside = true;
		keep_names(&event->stack, inside);
	}
	if (record->handler)
		event->function = kernel_symbols_find(classifier->stacks->kernel, record->handler,
						      record->end_ns)
					  .function;
	if (event->stack_is_inside) {
		event->function = event->function ?: function_to_blame(inside);
		return;
	}
	if (event->function)
		event->stack.names[event->stack.count++] = event->function;
	/* Of the end stack's frames, only the interrupt entry is also a caller of the handler. */
	for (size_t i = 0; classifier->engine->ends_in_holder && i < end->count; i++) {
		if (frame_is_interrupt_entry(&end->frames[i])) {
			event->stack.names[event->stack.count++] = end->frames[i].function;
			return;
		}
	}
}

static void blame_code(struct latency_event *event, const struct stack *inside,
		       const struct stack *end, const struct classifier *classifier)
{
	event->stack_is_inside = inside->count > 0;
	keep_names(&event->stack, inside->count ? inside : end);
	/* The trace engine's end stack is the culprit's. The canary's may be from long after. */
	event->function = function_to_blame(
		!classifier->engine->ends_in_holder && inside->count ? inside : end);
}

void event_from_record(struct latency_event *event, const struct latency_record *record,
		       const struct classifier *classifier)
{
	bool is_late_timer = classifier->engine->irq_ends_in_interrupt && record->kind == KIND_IRQ;
	struct frame inside_frames[LATENCY_MAX_FRAMES], end_frames[LATENCY_MAX_FRAMES];
	struct stack inside = STACK_IN(inside_frames), end = STACK_IN(end_frames);

	name_stack(&inside, &record->inside, true, record->end_ns, classifier);
	name_stack(&end, &record->end, is_late_timer, record->end_ns, classifier);
	*event = (struct latency_event){
		.kind = record->kind == KIND_IRQ ? KIND_IRQ : KIND_PREEMPT,
		.cause = cause_of(record, end.count ? &end.frames[0] : NULL, classifier),
		.cpu = record->cpu,
		.end_ns = record->end_ns,
		.ns = record->ns,
		.task = record->task,
		.context = context_of(record, classifier),
		.opened_in = site_name(record->opened_at, record->end_ns, classifier),
		.closed_in = site_name(record->closed_at, record->end_ns, classifier),
	};
	event->has_task = event->cause == CAUSE_KERNEL_CODE ||
			  event->cause == CAUSE_HIGHER_PRIORITY_TASK ||
			  classifier->engine->ends_in_holder;
	keep_names(&event->end_stack, &end);
	if (event->cause == CAUSE_KERNEL_CODE)
		blame_code(event, &inside, &end, classifier);
	else if (event_blames_code(event))
		blame_handler(event, record, &inside, &end, classifier);
}

static void report_names(struct report *parent, const char *key, const char *label,
			 const struct frame_names *names)
{
	struct report *stack = report_add(parent, REPORT_STACK, key, label);

	for (size_t i = 0; i < names->count; i++)
		report_text(stack, NULL, NULL, names->names[i]);
}

void event_report_stack(struct report *parent, const struct latency_event *event, bool show)
{
	const char *label = event->stack_is_inside ? "stack during the event" : "stack at its end";

	report_names(parent, "stack", show ? label : NULL, &event->stack);
	report_text(parent, "stack_at", NULL,
		    !event->stack.count	     ? NULL
		    : event->stack_is_inside ? "inside"
					     : "end");
}

void event_report_task(struct report *parent, const struct latency_event *event, bool as_row)
{
	const struct task_info *task = &event->task;
	bool has_id = event->has_task && (task->pid || task->is_idle);

	report_number_if(has_id, parent, REPORT_COUNT, "pid", as_row ? "PID" : "pid", task->pid);
	report_number_if(has_id, parent, REPORT_COUNT, "tid", NULL, task->tid);
	if (event->has_task)
		report_comm(parent, "comm", as_row ? "COMM" : "comm", task->comm);
	else
		report_text(parent, "comm", as_row ? "COMM" : "comm", NULL);
}

void event_report(struct report *parent, const struct latency_event *event, bool as_row,
		  bool show_stacks)
{
	report_number(parent, REPORT_TIMESTAMP, "time_ns", as_row ? NULL : "", event->end_ns);
	report_duration(parent, "ns", as_row ? "LENGTH" : "", event->ns);
	report_text(parent, "kind", as_row ? "KIND" : "", kind_names[event->kind]);
	report_count(parent, "cpu", as_row ? "CPU" : "cpu", event->cpu);
	event_report_task(parent, event, as_row);
	report_text(parent, "cause", as_row ? "CAUSE" : "cause", cause_names[event->cause]);
	report_text(parent, "function", as_row ? "FUNCTION" : "function", event->function);
	report_text(parent, "context", NULL, event->context);
	report_text(parent, "opened_in", NULL, event->opened_in);
	report_text(parent, "closed_in", NULL, event->closed_in);
	if (show_stacks && event->context && (event->opened_in || event->closed_in))
		report_note(parent, NULL, "%s context, opened in %s, closed in %s", event->context,
			    event->opened_in ?: "?", event->closed_in ?: "?");
	event_report_stack(parent, event, show_stacks);
	report_names(parent, "end_stack", NULL, &event->end_stack);
}
