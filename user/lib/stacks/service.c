/* Routes sideband records to the symbolizers, and builds stacks from what they know. */
#include "lib/stacks/service.h"

#include "lib/base/clock.h"

#define SWEEP_PERIOD_NS (100 * NS_PER_MS)

struct drain {
	struct stack_service *service;
	sample_handler *handle;
	void *context;
};

int stack_service_listen(struct stack_service *service, unsigned int sideband)
{
	int err = rings_add_sideband(&service->rings, sideband);

	if (!err)
		service->sideband = sideband;
	return err;
}

int stack_service_read_kernel(struct stack_service *service, struct kernel_variable *variables)
{
	service->kernel = kernel_symbols_of_host(variables);
	return kernel_symbols_require_entries(service->kernel);
}

static void apply_ksymbol(struct stack_service *service, const struct perf_ksymbol *record)
{
	uint64_t time = perf_sample_id_of(&record->header)->time;

	if (service->kernel)
		kernel_symbols_apply(service->kernel, record, time);
	if (record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		bpf_lines_unload(&service->bpf_lines, record->start, time);
}

static void apply_sideband(struct stack_service *service, const struct perf_event_header *record)
{
	const struct perf_bpf_event *program = (const void *)record;

	switch (record->type) {
	case PERF_RECORD_LOST:
		service->lost_sideband += ((const struct perf_lost *)record)->count;
		/* The known mappings may be out of date, and would give wrong names. */
		if (service->sideband & SIDEBAND_PROCESSES)
			processes_rescan(&service->processes);
		break;
	case PERF_RECORD_BPF_EVENT:
		if (program->type == PERF_BPF_EVENT_PROG_LOAD)
			bpf_lines_read(&service->bpf_lines, program->id);
		break;
	case PERF_RECORD_KSYMBOL:
		apply_ksymbol(service, (const void *)record);
		break;
	default:
		processes_apply(&service->processes, record);
	}
}

/* A tool counts its lost samples in BPF, so the LOST records of its own rings are ignored. */
static int take_record(void *context, const struct ring *ring,
		       const struct perf_event_header *record)
{
	const struct drain *drain = context;

	if (ring->is_sideband)
		apply_sideband(drain->service, record);
	else if (record->type == PERF_RECORD_SAMPLE)
		return drain->handle(drain->context, (const void *)record);
	return 0;
}

/* Loading a module sends no sideband record, so /proc/modules is read once per batch of stacks. */
static void refresh_modules(struct stack_service *service)
{
	if (service->kernel && !service->modules_are_current)
		kernel_symbols_refresh(service->kernel, clock_kernel_ns());
	service->modules_are_current = true;
}

int stack_service_drain(struct stack_service *service, sample_handler *handle, void *context)
{
	uint64_t now = clock_kernel_ns();
	int err;

	service->modules_are_current = false;
	jit_maps_expire();
	err = rings_drain(&service->rings, take_record,
			  &(struct drain){ service, handle, context });
	if (now - service->swept_at >= SWEEP_PERIOD_NS) {
		refresh_modules(service);
		processes_sweep(&service->processes, now);
		bpf_lines_sweep(&service->bpf_lines, now);
		service->swept_at = now;
	}
	return err;
}

void stack_service_close(struct stack_service *service)
{
	rings_close(&service->rings);
	processes_free(&service->processes);
	kernel_symbols_free(service->kernel);
	bpf_lines_free(&service->bpf_lines);
	memset(service, 0, sizeof(*service));
}

struct naming {
	struct kernel_symbols *symbols;
	uint64_t time;
};

static const char *function_at(void *context, uint64_t address)
{
	const struct naming *naming = context;

	return kernel_symbols_find(naming->symbols, address, naming->time).function;
}

static void need_kernel_symbols(struct stack_service *service)
{
	if (!service->kernel)
		stack_service_read_kernel(service, NULL);
	refresh_modules(service);
}

void stack_service_restore_callers(struct stack_service *service, struct address_chain *chain,
				   const struct caller_hints *hints, uint64_t time)
{
	if (!kernel_walks_frame_pointers())
		return;
	need_kernel_symbols(service);
	chain_restore_callers(chain, hints, function_at, &(struct naming){ service->kernel, time });
}

void stack_add_kernel_frames(struct stack *stack, struct stack_service *service,
			     const uint64_t *addresses, size_t count, uint64_t time)
{
	struct frame *frames = stack->frames + stack->count;

	need_kernel_symbols(service);
	if (!count)
		stack_set_problem(stack, STACK_NO_KERNEL_FRAMES);
	if (count > stack->capacity - stack->count) {
		count = stack->capacity - stack->count;
		stack_set_problem(stack, STACK_TOO_DEEP);
	}
	kernel_symbols_name_stack(service->kernel, addresses, count, time, frames);
	for (size_t i = 0; (service->sideband & SIDEBAND_BPF_PROGRAMS) && i < count; i++)
		bpf_lines_find(&service->bpf_lines, &frames[i]);
	/* Before Linux 5.15, the kernel's unwinder stops where a kretprobe has replaced an address.
	 */
	if (count && !strcmp(frames[count - 1].function ?: "", "kretprobe_trampoline"))
		stack_set_problem(stack, STACK_NO_UNWIND_RULE);
	stack->count += count;
	stack->kernel_count = stack->count;
}

void stack_add_user_frames(struct stack *stack, struct stack_service *service, uint32_t pid,
			   const struct user_stack *user)
{
	stack->process = processes_find(&service->processes, pid);
	if (stack->process || (service->sideband & SIDEBAND_PROCESSES))
		stack_set_problem(stack, unwind_user_stack(stack, user));
	else
		stack_set_problem(stack, STACK_UNKNOWN_MAPPING);
}
