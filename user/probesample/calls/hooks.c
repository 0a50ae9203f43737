/* Hands each stage's new hooks to the probe kind, exits first, and notes when they came on. */
#include "probesample/calls/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "lib/base/clock.h"
#include "probesample.skel.h"
#include "probesample/progress.h"
#include "probesample/returns/kernel_code.h"

static void find_trampolines(struct sample_settings *settings)
{
	const struct symtab *symbols = kernel_code()->code.symbols;

	vector_for_each(symbol, &symbols->symbols) {
		enum trampoline_kind kind = kernel_trampoline_kind(symtab_name(symbols, symbol));

		if (kind != TRAMPOLINE_NONE)
			settings->trampolines[kind] = symbol->start;
	}
}

void call_hooks_configure(const struct call_graph *graph, struct probes *probes)
{
	struct probesample_bpf *skel = probes->skel;
	struct sample_settings *settings = (struct sample_settings *)&skel->rodata->settings;

	settings->call_depth = graph->request.depth;
	if (!graph->sites->path)
		find_trampolines(settings);
	bpf_map__set_max_entries(skel->maps.trees, TREE_COUNT);
	bpf_map__set_max_entries(skel->maps.free_trees, TREE_COUNT);
	bpf_map__set_max_entries(skel->maps.thread_trees, TREE_COUNT);
}

int call_hooks_open(struct probesample_bpf *skel)
{
	for (__u32 index = 0; index < TREE_COUNT; index++)
		if (bpf_map_update_elem(bpf_map__fd(skel->maps.free_trees), NULL, &index, BPF_ANY))
			return error_system(errno, "cannot fill the BPF map of free call trees");
	return 0;
}

static void take_refusal(void *context, enum stage stage, const struct hook *hook)
{
	struct call_graph *graph = context;

	if (stage == STAGE_CALLEE_ENTRY || stage == STAGE_CALLEE_SESSION)
		graph->hooked.items[hook->site & HOOK_FUNCTION_MASK]->exclusion =
			EXCLUDED_AS_UNTRACEABLE;
	for (size_t i = 0; stage == STAGE_CALLEE_INDIRECT && i < graph->hooked.count; i++) {
		const struct callee *callee = graph->hooked.items[i];

		vector_for_each(call, &callee->indirect_calls) {
			uint64_t place = call->address;

			if (callee->unit->code.file)
				elf_file_offset_of(callee->unit->code.file, call->address, &place);
			call->can_be_probed &= place != hook->place;
		}
	}
}

static void mark_time(struct call_graph *graph, uint64_t now)
{
	*vector_push(&graph->changes_ns) = now;
	vector_for_each(callee, &graph->hooked) {
		(*callee)->hooked_ns = (*callee)->hooked_ns ?: now;
		vector_for_each(call, &(*callee)->indirect_calls)
			call->hooked_ns = call->hooked_ns == UINT64_MAX ? now : call->hooked_ns;
	}
}

int call_hooks_attach(struct call_graph *graph, struct probes *probes, bool has_dropped)
{
	int err = 0;

	if (!has_dropped && !graph->planned.count && graph->hooked.items[0]->hooked_ns)
		return 0;
	probes->take_refusal = take_refusal;
	probes->refusal_context = graph;
	for (enum stage stage = STAGE_CALLEE_EXIT; !err && stage < STAGES; stage++) {
		vector_for_each(planned, &graph->planned)
			if (planned->stage == stage)
				programs_add_callee_hook(
					probes->programs, stage, planned->hook, probes->has_cookies,
					!graph->sites->path && graph->request.has_links);
		err = probes_attach_new(probes, stage);
	}
	probes->programs->batch++;
	progress_end();
	graph->planned.count = 0;
	mark_time(graph, clock_kernel_ns());
	return err;
}
