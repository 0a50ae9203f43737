/* Symbolizes a BPF record's stacks, and picks the operation and the function to blame. */
#include "preemptlat/latency_event.h"

#include "lib/base/text.h"
#include "preemptlat/engines/engine.h"
#include "preemptlat/frames.h"
#include "preemptlat/names.h"
#include "preemptlat/operation.h"

const char *const cause_names[CAUSES] = {
	"kernel_code",
	"softirq",
	"hardirq",
	"higher_priority_task",
	"rt_throttling",
	"idle_exit",
	"hypervisor_or_firmware",
};

static void name_stack(struct stack *stack, const struct call_chain *raw, bool is_from_interrupt,
		       uint64_t time, const struct classifier *classifier)
{
	uint64_t addresses[LATENCY_MAX_FRAMES + CHAIN_ROOM];
	struct address_chain chain = { addresses, raw->count };

	memcpy(addresses, raw->frames, raw->count * sizeof(*addresses));
	stack_service_restore_callers(classifier->stacks, &chain, &raw->hints, time);
	stack_add_kernel_frames(stack, classifier->stacks, addresses, chain.count, time);
	drop_own_frames(stack);
	if (is_from_interrupt)
		drop_interrupt(stack);
}

static void keep_names(struct frame_names *names, const struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		names->names[names->count++] = frame_name(&stack->frames[i]);
}

static const char *site_name(const __u64 *site, uint64_t time, const struct classifier *classifier)
{
	struct frame caller = kernel_symbols_find(classifier->stacks->kernel, site[0] - 1, time);

	if (site[1] && function_is_helper(caller.function))
		return kernel_symbols_find(classifier->stacks->kernel, site[1] - 1, time).function;
	return caller.function;
}

/* A record with its stacks named. */
struct evidence {
	const struct latency_record *record;
	const struct classifier *classifier;
	struct stack inside, end;
	/* It is a whole section, so the task and the stack at its end held the CPU. */
	bool ends_in_holder;
};

static const char *handler_name(const struct evidence *evidence, enum handler_level context)
{
	const struct latency_record *record = evidence->record;

	if (record->handlers[context] < FIRST_HANDLER_ADDRESS)
		return NULL;
	return kernel_symbols_find(evidence->classifier->stacks->kernel, record->handlers[context],
				   record->end_ns)
		.function;
}

/* A handler has returned by the end of the section, so it is on no stack taken then. */
static void keep_handler_stack(struct latency_event *event, const struct evidence *evidence)
{
	const struct stack *end = &evidence->end;
	struct frame_names *stack = &event->stack.frames;
	/* A hardirq that came during a softirq did not enter where that softirq's interrupt did. */
	bool shares_entry = evidence->ends_in_holder && !(event->cause == CAUSE_HARDIRQ &&
							  !strcmp(event->context ?: "", "softirq"));

	if (event->function)
		stack->names[stack->count++] = event->function;
	/* Of the end stack's frames, only the interrupt entry is also a caller of the handler. */
	for (size_t i = 0; shares_entry && i < end->count; i++) {
		if (frame_is_interrupt_entry(&end->frames[i])) {
			stack->names[stack->count++] = end->frames[i].function;
			return;
		}
	}
}

static void blame_hardirq(struct latency_event *event, const struct evidence *evidence)
{
	uint64_t handler = evidence->record->handlers[LEVEL_HARDIRQ];

	event->is_own =
		handler == OWN_HANDLER || evidence->record->own_ns > evidence->record->ns / 2;
	event->function = event->is_own ? NULL : handler_name(evidence, LEVEL_HARDIRQ);
	event->operation = operation_of_hardirq(event->function, handler);
	keep_handler_stack(event, evidence);
}

static void blame_softirq(struct latency_event *event, const struct evidence *evidence)
{
	const struct latency_record *record = evidence->record;

	event->stack.is_inside =
		record->inside_in_softirq == 1 + record->softirq && evidence->inside.count;
	event->function = handler_name(evidence, LEVEL_SOFTIRQ);
	event->operation = operation_of_softirq(record->softirq);
	event->is_in_task =
		!record->task.is_kernel_thread &&
		stack_runs_own_softirq(event->stack.is_inside ? &evidence->inside : &evidence->end);
	if (!event->stack.is_inside) {
		keep_handler_stack(event, evidence);
		return;
	}
	keep_names(&event->stack.frames, &evidence->inside);
	event->function = event->function ?: function_to_blame(&evidence->inside);
}

static void blame_code(struct latency_event *event, const struct evidence *evidence)
{
	const struct latency_record *record = evidence->record;
	/* A softirq that ended in the event took under half of it, so its sample misleads. */
	bool is_in_softirq = record->inside_in_softirq && !record->softirq_ns;
	bool has_inside = evidence->inside.count && (is_in_softirq || !record->inside_in_softirq);
	const struct stack *shown = has_inside ? &evidence->inside : &evidence->end;

	event->stack.is_inside = has_inside;
	keep_names(&event->stack.frames, shown);
	/* The trace engine's end stack is the culprit's. The others' may be from long after. */
	event->function = function_to_blame(evidence->ends_in_holder ? &evidence->end : shown);
	event->function =
		event->function
			?: function_to_blame(evidence->ends_in_holder ? shown : &evidence->end);
	if (is_in_softirq) {
		event->operation = operation_of_softirq(record->inside_in_softirq - 1U);
		event->is_in_task = !record->task.is_kernel_thread && stack_runs_own_softirq(shown);
	} else if (event->context && !strcmp(event->context, "hardirq")) {
		event->operation = operation_of_hardirq(NULL, 0);
	} else if (record->kind == KIND_IRQ &&
		   text_starts_with(event->function ?: "", "finish_task_switch")) {
		/* Interrupts went off in the task before this one. */
		event->operation = keep_name("task switch");
	} else {
		event->operation = operation_of_task(&record->task, shown);
		event->is_in_task = true;
	}
}

/* COMMAND's process runs our code until it calls exec. */
static bool is_own_task(const struct task_info *task, const struct classifier *classifier)
{
	return task->pid &&
	       (task->pid == classifier->own_pid || (task->pid == classifier->command_pid &&
						     !strcmp(task->comm, classifier->own_comm)));
}

static void blame(struct latency_event *event, const struct evidence *evidence)
{
	if (event->cause == CAUSE_KERNEL_CODE)
		blame_code(event, evidence);
	else if (event->cause == CAUSE_SOFTIRQ)
		blame_softirq(event, evidence);
	else if (event->cause == CAUSE_HARDIRQ)
		blame_hardirq(event, evidence);
	event->is_in_task |= event->cause == CAUSE_HIGHER_PRIORITY_TASK;
	event->is_own |=
		event->is_in_task && is_own_task(&evidence->record->task, evidence->classifier);
	if (event->is_own)
		event->operation = keep_name(OWN_OPERATION);
	event->task.is_known =
		event->is_in_task || event->cause == CAUSE_KERNEL_CODE || evidence->ends_in_holder;
}

void event_from_record(struct latency_event *event, const struct latency_record *record,
		       const struct classifier *classifier)
{
	struct frame inside_frames[LATENCY_MAX_FRAMES], end_frames[LATENCY_MAX_FRAMES];
	struct evidence evidence = { record, classifier, STACK_IN(inside_frames),
				     STACK_IN(end_frames), record_is_section(record, classifier) };

	name_stack(&evidence.inside, &record->inside, true, record->end_ns, classifier);
	name_stack(&evidence.end, &record->end,
		   !evidence.ends_in_holder && record->kind == KIND_IRQ, record->end_ns,
		   classifier);
	*event = (struct latency_event){
		.kind = record->kind == KIND_IRQ ? KIND_IRQ : KIND_PREEMPT,
		.cause = cause_of(record, &evidence.end, classifier),
		.cpu = record->cpu,
		.end_ns = record->end_ns,
		.ns = record->ns,
		.is_counted = record->number != 0,
		.task = { { record->task.pid, record->task.tid }, .is_idle = record->task.is_idle },
		.context = context_of(record, classifier),
		.opened_in = site_name(record->opened_at, record->end_ns, classifier),
		.closed_in = site_name(record->closed_at, record->end_ns, classifier),
	};
	memcpy(event->task.name.comm, record->task.comm, COMM_SIZE);
	keep_names(&event->end_stack, &evidence.end);
	blame(event, &evidence);
}
