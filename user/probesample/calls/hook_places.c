/* Where a callee's probes go: a kernel function's on its entry, a user function's also on its
 * exits. */
#include "probesample/calls/graph.h"
#include "probesample/code/got.h"
#include "probesample/returns/kernel_code.h"
#include "probesample/sites/placement.h"

#define MOST_EXITS 64

static void plan(struct call_graph *graph, enum stage stage, uint64_t cookie, uint32_t file,
		 uint64_t place)
{
	uint32_t index = cookie & HOOK_FUNCTION_MASK;
	bool is_numbered = stage == STAGE_CALLEE_INDIRECT ||
			   (stage == STAGE_CALLEE_EXIT && graph->sites->path);

	*vector_push(&graph->planned) = (struct planned_hook){
		stage,
		{ cookie, file, place,
		  is_numbered ? HOOK_COUNTER_OF_PLACE(index) : HOOK_COUNTER_OF_FUNCTION(index) }
	};
}

static uint64_t offset_cookie(int32_t stack_change)
{
	return (uint64_t)(uint32_t)stack_change << HOOK_OFFSET_SHIFT;
}

static bool plan_in_kernel(struct call_graph *graph, struct callee *callee)
{
	if (!kernel_function_has_fentry(callee->address))
		return false;
	if (graph->request.has_sessions) {
		plan(graph, STAGE_CALLEE_SESSION, callee->index, 0, callee->address);
		return true;
	}
	plan(graph, STAGE_CALLEE_EXIT, callee->index | offset_cookie(ENTRY_CFA_OFFSET), 0,
	     callee->address);
	plan(graph, STAGE_CALLEE_ENTRY, callee->index, 0, callee->address);
	return true;
}

static void plan_exits(struct call_graph *graph, struct callee *callee,
		       const struct site_returns *returns)
{
	vector_for_each(point, &returns->exits) {
		const uint64_t key[] = { point->file, point->place };
		struct hooked_exit *exit;

		if (point->kind > EXIT_OF_CALLEE)
			continue;
		exit = table_get(&graph->exits, key, sizeof(key), sizeof(*exit), NULL);
		*vector_push(&callee->exits) = exit;
		if (exit->users++)
			continue;
		exit->number = (uint16_t)graph->numbered_places++;
		plan(graph, STAGE_CALLEE_EXIT,
		     exit->number | offset_cookie(point->stack_change) |
			     (point->is_early ? HOOK_IS_EARLY : 0),
		     point->file, point->place);
	}
}

/* The exits of a tail-called memcpy would trap for all its callers. Such a call's exit is lost. */
static const char *follow_slot_unless_hot(void *resolver, struct code_unit *unit, uint64_t slot,
					  destination_list *destinations)
{
	struct got_entry entry = { 0 };

	got_entry_at(unit->code.file->elf, slot, &entry);
	if (entry.name && exclusion_of(&(struct callee){ .name = entry.name }, false))
		return "tail-calls a hot function";
	return resolver_follow_slot(resolver, unit, slot, destinations);
}

static bool plan_in_program(struct call_graph *graph, struct callee *callee)
{
	struct exit_finder finder = { graph->sites, MOST_EXITS, follow_slot_unless_hot,
				      &graph->resolver };
	struct site entry = { SITE_ENTRY, callee->address, .function = callee->name };
	struct code *code = &callee->unit->code;
	const struct probe_position *position = &entry.emulated;
	struct function function;
	uint64_t cookie = callee->index;

	if (!code_decode_function(code, callee->address, &function) ||
	    !elf_file_offset_of(code->file, callee->address, &entry.file_offset))
		return false;
	site_place(&entry, code, &function);
	function_free(&function);
	vector_free(&entry.faulting_offsets);
	if (entry.skipped)
		return false;
	if (position->changed_registers & CALL_REGISTERS)
		position = &entry.nearest;
	exits_find(&finder, callee->unit, &entry);
	plan_exits(graph, callee, &entry.returns);
	vector_free(&entry.returns.exits);
	cookie |= (entry.returns.may_reenter ? HOOK_MAY_REENTER : 0) |
		  offset_cookie(position->stack_change);
	plan(graph, STAGE_CALLEE_ENTRY, cookie, sites_index_of_file(graph->sites, code->file),
	     entry.file_offset + (uint64_t)position->distance);
	return true;
}

bool plan_function_hooks(struct call_graph *graph, struct callee *callee)
{
	if (graph->numbered_places + MOST_EXITS > HOOK_FUNCTION_MASK)
		return false;
	return (callee->unit->code.file ? plan_in_program : plan_in_kernel)(graph, callee);
}

void plan_indirect_hook(struct call_graph *graph, const struct callee *callee,
			struct indirect_call *call)
{
	struct elf_file *file = callee->unit->code.file;
	uint64_t cookie, place = call->address;

	call->can_be_probed = graph->numbered_places <= HOOK_FUNCTION_MASK;
	if (!call->can_be_probed)
		return;
	call->operand.number = call->number = (uint16_t)graph->numbered_places++;
	memcpy(&cookie, &call->operand, sizeof(cookie));
	if (!file || elf_file_offset_of(file, call->address, &place))
		plan(graph, STAGE_CALLEE_INDIRECT, cookie,
		     file ? sites_index_of_file(graph->sites, file) : 0, place);
}
