/* Builds a stack from a perf sample's callchain and user stack copy, plus the site's frames. */
#include "probesample/recorder/sample_stack.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "probesample/record_options.h"
#include "probesample/returns/kernel_code.h"

/* The default of perf_event_max_stack. get_callchain_buffers() rejects more than that sysctl. */
#define KERNEL_STACK_LIMIT 127
/* More frames than lie between a tracepoint and the helper that takes the sample. */
#define OWN_FRAMES_LIMIT 8
/* With someone's fexit program on a function, a BPF trampoline comes before its caller. */
#define FRAMES_TO_CALLER 3

static size_t kernel_stack_limit(void)
{
	static long limit;

	if (!limit)
		limit = file_read_number("/proc/sys/kernel/perf_event_max_stack",
					 KERNEL_STACK_LIMIT);
	return limit < KERNEL_STACK_LIMIT ? (size_t)limit : KERNEL_STACK_LIMIT;
}

void stacks_request(const struct plan *plan, struct perf_event_attr *attr)
{
	if (!plan->with_stacks)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_user = !record_options->follows_frame_pointers;
	attr->sample_max_stack = (uint16_t)kernel_stack_limit();
	if (plan->with_user_stacks) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UNWIND_PERF_REGISTERS;
		attr->sample_stack_user = (uint32_t)record_options->stack_size / 8 * 8;
	}
}

void stack_builder_start(struct stack_builder *builder)
{
	const struct plan *plan = builder->plan;

	builder->kernel_adds_caller = xcalloc(plan->sites->all.count, sizeof(bool));
	if (record_options->follows_frame_pointers && !plan->at_return &&
	    builder->kind->find_added_callers)
		builder->kind->find_added_callers(plan->sites, builder->kernel_adds_caller);
}

/* Finds the callchain entries between a PERF_CONTEXT_* marker and the next. Returns how many. */
static size_t chain_part(const struct raw_stack *raw, uint64_t marker, const uint64_t **part)
{
	size_t first = 0, end;

	while (first < raw->chain_length && raw->chain[first++] != marker)
		;
	for (end = first; end < raw->chain_length && raw->chain[end] < PERF_CONTEXT_MAX;)
		end++;
	*part = raw->chain + first;
	return end - first;
}

/* A return probe puts its trampoline in the place of the return address. */
static bool is_trampoline(const struct stack_builder *builder, const struct raw_stack *raw,
			  uint64_t address)
{
	struct frame frame =
		kernel_symbols_find(builder->service->kernel, address, raw->record->origin.time);

	return frame.function && kernel_trampoline_kind(frame.function) != TRAMPOLINE_NONE;
}

/* For a probe at a function's entry or exit, where the function has no frame. */
static bool lacks_caller(const struct stack_builder *builder, const struct raw_stack *raw,
			 const struct address_chain *chain, uint64_t caller)
{
	/* After the call, the probe stands for the function. On x86 its address is one too high. */
	bool is_in_caller = raw->record->ip - caller <= 1;

	if (kernel_walks_frame_pointers() || is_in_caller)
		return true;
	for (size_t i = 1; i < chain->count && i <= FRAMES_TO_CALLER; i++)
		if (chain->addresses[i] == caller)
			return false;
	return !is_trampoline(builder, raw, caller);
}

/* Makes the chain start with the probed instruction and its caller, as few unwinders do. */
static void repair_chain(const struct stack_builder *builder, const struct raw_stack *raw,
			 struct address_chain *chain)
{
	const struct site *site = &builder->plan->sites->all.items[raw->site];
	uint64_t caller = builder->plan->at_return   ? raw->return_address
			  : site->kind == SITE_ENTRY ? raw->hints.all[0].frameless.address
						     : 0;
	bool has_returned = builder->plan->at_return && !caller;
	struct caller_hints hints = raw->hints;

	/* Through kprobe.multi, perf_callchain_kernel() can start with the caller. */
	if (!chain->count || chain->addresses[0] != raw->record->ip)
		chain_insert(chain, 0, raw->record->ip);
	/*
	 * A tail-called function returns into the return probe of the function that jumped to it.
	 */
	while (has_returned && chain->count && is_trampoline(builder, raw, chain->addresses[0]))
		memmove(chain->addresses, chain->addresses + 1,
			--chain->count * sizeof(*chain->addresses));
	if (caller && lacks_caller(builder, raw, chain, caller))
		chain_insert(chain, 1, caller);
	/* At an entry, an exit or a return, the caller is certain, and needs no hint. */
	if (caller || has_returned)
		hints.all[0].instruction = 0;
	stack_service_restore_callers(builder->service, chain, &hints, raw->record->origin.time);
}

/*
 * The kernel's unwinder can fail to look a trampoline's real return address up, as after a tail
 * call from a function whose return is hooked. It then stops there, or goes on without that caller.
 */
static bool drop_trampolines(const struct stack_builder *builder, const struct raw_stack *raw,
			     struct address_chain *chain)
{
	size_t count = chain->count;

	chain->count = count ? 1 : 0;
	for (size_t i = 1; i < count; i++)
		if (!is_trampoline(builder, raw, chain->addresses[i]))
			chain->addresses[chain->count++] = chain->addresses[i];
	return chain->count < count;
}

static void name_kernel_frames(struct stack_builder *builder, const struct raw_stack *raw,
			       struct stack *stack)
{
	uint64_t addresses[KERNEL_STACK_LIMIT + CHAIN_ROOM];
	const uint64_t *sampled;
	size_t count = chain_part(raw, PERF_CONTEXT_KERNEL, &sampled);
	struct address_chain chain = { addresses,
				       count < KERNEL_STACK_LIMIT ? count : KERNEL_STACK_LIMIT };

	if (count ? count >= kernel_stack_limit() : builder->plan->with_stacks)
		stack_set_problem(stack, count ? STACK_TOO_DEEP : STACK_NO_KERNEL_FRAMES);
	if (count)
		memcpy(addresses, sampled, chain.count * sizeof(*addresses));
	if (builder->plan->sites->all.items[raw->site].kind != SITE_TRACEPOINT)
		repair_chain(builder, raw, &chain);
	else if (!count)
		chain_insert(&chain, 0, raw->record->ip);
	else
		stack_service_restore_callers(builder->service, &chain, &raw->hints,
					      raw->record->origin.time);
	if (drop_trampolines(builder, raw, &chain) && builder->plan->with_stacks)
		stack_set_problem(stack, STACK_RETURN_HOOKED);
	stack_add_kernel_frames(stack, builder->service, addresses, chain.count,
				raw->record->origin.time);
}

/* An early probe is before its function has taken the frame down. */
static bool has_early_exit(const struct site *site)
{
	vector_for_each(point, &site->returns.exits)
		if (point->is_early)
			return true;
	return false;
}

static void unwind_user_frames(struct stack_builder *builder, const struct raw_stack *raw,
			       struct stack *stack)
{
	/* The kernel's walk starts with the sampled instruction itself. */
	size_t skipped = 1 + builder->kernel_adds_caller[raw->site];
	struct cursor memory = raw->memory;
	struct user_stack copy = { 0 };
	size_t length = chain_part(raw, PERF_CONTEXT_USER, &copy.chain);

	if (!user_stack_parse(&copy, &memory))
		return;
	if (!builder->kind->in_kernel &&
	    !has_early_exit(&builder->plan->sites->all.items[raw->site]))
		copy.returns_to = raw->return_address;
	if (length > skipped) {
		copy.chain += skipped;
		copy.chain_length = length - skipped;
	}
	stack_add_user_frames(stack, builder->service, raw->record->origin.pid, &copy);
}

/*
 * Virtual frames are not on the real stack: inline frames, or the function that just returned. At
 * an exit, that function takes the place of the innermost real frame, which may be a tail-called
 * one's.
 */
static size_t count_virtual_frames(const struct plan *plan, const struct site *site,
				   const struct raw_stack *raw)
{
	if (plan->at_return)
		return !raw->return_address;
	return site->inline_frames.count ? site->inline_frames.count - 1 : 0;
}

static void set_source_line(struct frame *frame, const struct site *site, size_t index)
{
	if (index < site->inline_frames.count) {
		frame->file = site->inline_frames.items[index].file;
		frame->line = site->inline_frames.items[index].line;
	}
}

static void describe_returned(struct stack_builder *builder, const struct site *site)
{
	bool in_kernel = builder->kind->in_kernel;

	builder->frames[0] = (struct frame){
		.function = site->function,
		.object = in_kernel ? site->module ?: "[kernel]" : builder->plan->sites->path,
		.kind = !in_kernel     ? CODE_USER
			: site->module ? CODE_MODULE
				       : CODE_KERNEL,
		.code_address = site->address,
		.is_virtual = true,
	};
	set_source_line(&builder->frames[0], site, 0);
}

/*
 * Names the innermost frames from the site, which unlike an address lookup knows which alias and
 * which inlined call the user asked for. They get the site's address too, not the probe's.
 */
static void describe_site(struct stack_builder *builder, const struct site *site,
			  size_t virtual_count)
{
	struct frame *real = &builder->frames[virtual_count];

	real->address -= (uint64_t)site->probe.distance;
	if (real->code_address)
		real->code_address -= (uint64_t)site->probe.distance;
	for (size_t i = 0; i < virtual_count; i++) {
		builder->frames[i] = *real;
		builder->frames[i].function = site->inline_frames.items[i].function;
		builder->frames[i].is_virtual = builder->frames[i].is_inlined = true;
		set_source_line(&builder->frames[i], site, i);
	}
	real->function = site->function ?: real->function;
	set_source_line(real, site, virtual_count);
}

static void add_user_frame(struct stack_builder *builder, const struct raw_stack *raw,
			   uint64_t address, struct stack *stack)
{
	stack->process = processes_find(&builder->service->processes, raw->record->origin.pid);
	stack->frames[stack->count++] = process_frame_at(stack->process, address);
}

/* The compiler does not always inline the trace_NAME() that fires a tracepoint. */
static bool is_wrapper_of(const struct site *tracepoint, const char *function)
{
	const char *colon = strchr(tracepoint->name, ':');
	const char *name = colon ? colon + 1 : tracepoint->name;

	function += text_starts_with(function, "__do_") ? strlen("__do_") : 0;
	if (!text_starts_with(function, "trace_"))
		return false;
	function += strlen("trace_");
	return strcspn(function, ".") == strlen(name) && text_starts_with(function, name);
}

/* The call chain starts in our program. Without one, the only frame is the tracepoint's name. */
static void describe_tracepoint(const struct plan *plan, const struct site *site,
				struct stack *stack)
{
	static const char *const callers[] = { "bpf_trace_run*", "__bpf_trace_*", "__traceiter_*",
					       NULL };
	size_t own = 0;

	for (size_t i = 0; i < stack->kernel_count && i < OWN_FRAMES_LIMIT; i++) {
		const char *function = frame_name(&stack->frames[i]);

		if (text_matches_any(function, callers) || is_wrapper_of(site, function))
			own = i + 1;
		else if (own)
			break;
	}
	stack_drop_frames(stack, own);
	if (!plan->with_stacks)
		stack->frames[0] = (struct frame){ .function = site->name,
						   .object = site->module ?: "[kernel]",
						   .kind = site->module ? CODE_MODULE : CODE_KERNEL,
						   .is_virtual = true };
}

struct stack stack_builder_build(struct stack_builder *builder, const struct raw_stack *raw)
{
	const struct site *site = &builder->plan->sites->all.items[raw->site];
	size_t virtual_count = count_virtual_frames(builder->plan, site, raw);
	struct stack stack = STACK_IN(builder->frames);

	stack.count = virtual_count;
	if (site_is_in_kernel(builder->plan->sites, site))
		name_kernel_frames(builder, raw, &stack);
	if (builder->plan->with_user_stacks)
		unwind_user_frames(builder, raw, &stack);
	if (site->kind == SITE_TRACEPOINT) {
		describe_tracepoint(builder->plan, site, &stack);
		return stack;
	}
	if (!builder->kind->in_kernel && stack.count == virtual_count)
		add_user_frame(builder, raw, raw->record->ip, &stack);
	if (!builder->kind->in_kernel && raw->return_address && stack.count == 1)
		add_user_frame(builder, raw, raw->return_address, &stack);
	if (!builder->plan->at_return) {
		describe_site(builder, site, virtual_count);
		return stack;
	}
	describe_returned(builder, site);
	/* The caller's source line is that of the call, just before the return address. */
	if (!raw->return_address || (!builder->kind->in_kernel && !builder->plan->with_user_stacks))
		builder->frames[1].code_address--;
	return stack;
}

void stack_builder_free(struct stack_builder *builder)
{
	free(builder->kernel_adds_caller);
}
