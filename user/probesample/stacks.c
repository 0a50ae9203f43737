#include "probesample/stacks.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "expr/registers.h"
#include "probesample/record_options.h"
#include "run/host.h"
#include "symbols/unwind.h"

/* The kernel's default for perf_event_max_stack, above which it refuses. */
#define KERNEL_STACK_LIMIT 127

static size_t kernel_stack_limit(void)
{
	static long limit;

	if (!limit)
		limit = file_read_number("/proc/sys/kernel/perf_event_max_stack",
					 KERNEL_STACK_LIMIT);
	return limit < KERNEL_STACK_LIMIT ? (size_t)limit : KERNEL_STACK_LIMIT;
}

void stacks_request(struct perf_event_attr *attr)
{
	if (!record_options.with_stacks)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = !record_options.follows_frame_pointers;
	attr->sample_max_stack = (uint16_t)kernel_stack_limit();
	attr->sample_regs_user = UNWIND_PERF_REGISTERS;
	attr->sample_stack_user = (uint32_t)record_options.stack_size / 8 * 8;
#ifdef REGISTER_LINK
	attr->sample_type |= PERF_SAMPLE_REGS_INTR;
	attr->sample_regs_intr = UINT64_C(1) << REGISTER_LINK;
#endif
}

/* From Linux 6.12, x86 does so for a uprobe on "push %rbp" or "endbr64". */
static void find_where_kernel_adds_caller(struct stack_namer *namer)
{
#ifdef __x86_64__
	const struct sites *sites = namer->plan->sites;
	__s32 id = btf__find_by_name_kind(host_btf(), "uprobe_task", BTF_KIND_STRUCT);
	struct member member;
	int fd;

	if (!sites->path || namer->plan->at_return || id < 0 ||
	    !type_find_member(type_from_btf(host_btf(), (__u32)id), "auprobe", &member))
		return;
	fd = open(sites->path, O_RDONLY | O_CLOEXEC);
	for (size_t i = 0; i < sites->all.count; i++) {
		char code[4];

		namer->kernel_adds_caller[i] =
			pread(fd, code, sizeof(code), (off_t)sites->all.items[i].file_offset) ==
				sizeof(code) &&
			(code[0] == 0x55 || !memcmp(code, "\xf3\x0f\x1e\xfa", sizeof(code)));
	}
	if (fd >= 0)
		close(fd);
#else
	(void)namer;
#endif
}

void stack_namer_start(struct stack_namer *namer, const struct plan *plan)
{
	namer->plan = plan;
	namer->kernel_adds_caller = xcalloc(plan->sites->all.count, sizeof(bool));
	if (record_options.follows_frame_pointers)
		find_where_kernel_adds_caller(namer);
	if (!plan->sites->path)
		namer->kernel = kernel_symbols_of_host(NULL);
}

/* The part of the chain that follows a marker, up to the next one. */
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

static void name_kernel_frames(struct stack_namer *namer, const struct raw_stack *raw,
			       uint64_t link, struct sampled_stack *stack)
{
	struct frame *frames = namer->frames + stack->count;
	uint64_t mended[KERNEL_STACK_LIMIT + 1];
	const uint64_t *chain;
	size_t count = chain_part(raw, PERF_CONTEXT_KERNEL, &chain);

	stack->is_cut_short = count ? count >= kernel_stack_limit() : record_options.with_stacks;
	if (!count) {
		chain = &raw->record->ip;
		count = 1;
	}
	/* At a function's entry, its caller is only in the link register. */
	if (link && count <= KERNEL_STACK_LIMIT && !namer->plan->at_return &&
	    namer->plan->sites->all.items[raw->site].kind == SITE_ENTRY) {
		memcpy(mended + 1, chain, count++ * sizeof(*chain));
		mended[0] = chain[0];
		mended[1] = link;
		chain = mended;
	}
	kernel_symbols_name_stack(namer->kernel, chain, count, raw->record->origin.time, frames);
	for (size_t i = 0; !record_options.omits_bpf_lines && i < count; i++)
		bpf_lines_find(&namer->bpf_lines, &frames[i]);
	stack->count += count;
	stack->kernel_count = stack->count;
}

static void unwind_user_frames(struct stack_namer *namer, const struct raw_stack *raw,
			       struct sampled_stack *stack)
{
	/* The kernel's walk starts with the sampled instruction itself. */
	size_t skipped = 1 + namer->kernel_adds_caller[raw->site];
	struct cursor memory = raw->memory;
	struct user_stack copy = { 0 };
	size_t length = chain_part(raw, PERF_CONTEXT_USER, &copy.chain);
	bool is_whole;

	if (!user_stack_parse(&copy, &memory))
		return;
	if (length > skipped) {
		copy.chain += skipped;
		copy.chain_length = length - skipped;
	}
	stack->count += unwind_user_stack(stack->process, &copy, namer->frames + stack->count,
					  RECORDING_MAX_FRAMES - stack->count, &is_whole);
	stack->is_cut_short |= !is_whole;
}

/* What the machine's stack lacks: the inlined functions, or the one that has just returned. */
static size_t count_virtual_frames(const struct plan *plan, const struct site *site)
{
	if (plan->at_return)
		return 1;
	return site->levels.count ? site->levels.count - 1 : 0;
}

static void place_in_source(struct frame *frame, const struct site *site, size_t level)
{
	if (level < site->levels.count) {
		frame->file = site->levels.items[level].file;
		frame->line = site->levels.items[level].line;
	}
}

/* The site knows better than its address: which alias was asked for, and which inlined call. */
static void describe_site(struct stack_namer *namer, const struct site *site, size_t virtual_count)
{
	struct frame *real = &namer->frames[virtual_count];
	const char *path = namer->plan->sites->path;

	if (namer->plan->at_return) {
		namer->frames[0] = (struct frame){
			.function = site->function,
			.object = path ?: site->module ?: "[kernel]",
			.kind = path ? CODE_USER : site->module ? CODE_MODULE : CODE_KERNEL,
			.code_address = site->address,
			.is_virtual = true,
		};
		place_in_source(&namer->frames[0], site, 0);
		real->code_address--;
		return;
	}
	for (size_t i = 0; i < virtual_count; i++) {
		namer->frames[i] = *real;
		namer->frames[i].function = site->levels.items[i].function;
		namer->frames[i].is_virtual = namer->frames[i].is_inlined = true;
		place_in_source(&namer->frames[i], site, i);
	}
	real->function = site->function;
	place_in_source(real, site, virtual_count);
}

/* Takes it off the sample's end. 0 on a machine that has none. */
static uint64_t take_link_register(struct cursor *memory)
{
	uint64_t link = 0;

#ifdef REGISTER_LINK
	if (record_options.with_stacks && memory->end - memory->next >= 16) {
		memory->end -= 16;
		memcpy(&link, memory->end + 8, sizeof(link));
		/* Undoes pointer authentication. */
		link |= ~UINT64_C(0) << 48;
	}
#else
	(void)memory;
#endif
	return link;
}

struct sampled_stack stack_namer_name(struct stack_namer *namer, const struct raw_stack *raw)
{
	const struct site *site = &namer->plan->sites->all.items[raw->site];
	size_t virtual_count = count_virtual_frames(namer->plan, site);
	struct sampled_stack stack = {
		.frames = namer->frames,
		.count = virtual_count,
		.process = processes_find(&namer->processes, raw->record->origin.pid),
		.memory = raw->memory,
	};
	uint64_t link = take_link_register(&stack.memory);

	if (namer->kernel)
		name_kernel_frames(namer, raw, link, &stack);
	if (record_options.with_stacks)
		unwind_user_frames(namer, raw, &stack);
	if (stack.count == virtual_count)
		namer->frames[stack.count++] = process_frame_at(stack.process, raw->record->ip);
	describe_site(namer, site, virtual_count);
	return stack;
}

void stack_namer_free(struct stack_namer *namer)
{
	processes_free(&namer->processes);
	kernel_symbols_free(namer->kernel);
	bpf_lines_free(&namer->bpf_lines);
	free(namer->kernel_adds_caller);
}
