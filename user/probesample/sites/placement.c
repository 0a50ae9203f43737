/* Moves a probe over instructions whose effects are known, and adds those effects up. */
#include "probesample/sites/placement.h"

#include "lib/base/text.h"
#include "lib/host/registers.h"
#include "probesample/code/jumps.h"
#include "probesample/code/safety.h"
#include "probesample/code/system_calls.h"
#include "probesample/sites/caveats.h"

/* The longest of Go's stack checks, in instructions. */
#define STACK_CHECK_LENGTH 8
#define GO_ARM64_TEMPORARY 27

struct placer {
	struct code *code;
	const struct function *function;
};

static const char *harm_at(const struct placer *placer, const struct instruction *instruction)
{
	return harm_of_probe(placer->code, placer->function, instruction);
}

/* If the effects are unknown, the caller must check that the stack pointer stays. */
static void add_effects(struct probe_position *position, const struct instruction *instruction)
{
	const struct effects *effects = &instruction->effects;

	if (!effects->are_known) {
		position->changed_registers |= ~REGISTER_BIT(REGISTER_SP);
		position->changes_memory = true;
		return;
	}
	position->changed_registers |= effects->written_registers;
	position->changes_memory |= effects->writes_memory;
	position->stack_change += effects->stack_change;
	/* The new top of the stack may be on an untouched page, where the copy of it would end. */
	position->changes_stack |= (effects->stack_change && !effects->writes_memory) ||
				   (effects->written_registers & REGISTER_BIT(REGISTER_SP));
}

/* The position of a probe at `to`, for a site at `from`, which is not after it. */
static struct probe_position position_after(const struct instruction *from,
					    const struct instruction *to)
{
	struct probe_position position = { (int64_t)(to->address - from->address),
					   to->handling != UPROBE_EMULATED };

	for (; from < to; from++)
		if (from->flow == FLOW_NEXT)
			add_effects(&position, from);
	return position;
}

static bool is_simple(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT && instruction->effects.are_known;
}

static const struct instruction *end_of(const struct function *function)
{
	return function->instructions.items + function->instructions.count;
}

/* Whether the code from `first` on calls runtime.morestack, and jumps back to the entry. */
static bool grows_stack(const struct placer *placer, const struct instruction *first)
{
	const struct function *function = placer->function;
	bool has_called = false;

	for (; first && first < end_of(function); first++) {
		struct function callee;

		if (first->flow == FLOW_CALL)
			has_called = code_find_function(placer->code, first->target, &callee) &&
				     (!callee.name ||
				      text_starts_with(callee.name, "runtime.morestack"));
		else if (first->flow != FLOW_NEXT)
			return has_called && first->flow == FLOW_JUMP &&
			       first->target == function->start;
	}
	return false;
}

/* The first instruction after Go's stack check, if `site` is in one; or else `site`. */
static const struct instruction *skip_stack_check(const struct placer *placer,
						  const struct instruction *site)
{
	const struct function *function = placer->function;
	const struct instruction *at = function->instructions.items, *after = site;

	for (size_t i = 0; i < STACK_CHECK_LENGTH && at + 1 < end_of(function); i++, at++) {
		if (is_simple(at))
			continue;
		if (at->flow != FLOW_BRANCH ||
		    !grows_stack(placer, function_instruction_at(function, at->target)))
			break;
		if (at >= site)
			after = at + 1;
	}
	return after;
}

/*
 * On arm64, Go's assembler builds large constants in x27. A goroutine that is preempted within such
 * a sequence starts it again, so only its last instruction runs exactly once.
 */
static const struct instruction *skip_restartable(const struct placer *placer,
						  const struct instruction *at)
{
	while (placer->code->decode == arm64_decode && at + 1 < end_of(placer->function) &&
	       is_simple(at) && (at->effects.written_registers & REGISTER_BIT(GO_ARM64_TEMPORARY)))
		at++;
	return at;
}

static bool cfi_follows(const struct code *code, uint64_t site,
			const struct probe_position *position)
{
	struct frame_rule before, after;

	if (!code_frame_rule(code, site, &before) ||
	    !code_frame_rule(code, site + (uint64_t)position->distance, &after))
		return false;
	return before.base_register != REGISTER_SP || after.base_register != REGISTER_SP ||
	       before.offset == after.offset + position->stack_change;
}

/* Whether `position`, which is that of `to` for a site at `from`, is right about the stack. */
static bool stack_is_known(const struct placer *placer, const struct instruction *from,
			   const struct instruction *to, const struct probe_position *position)
{
	for (const struct instruction *at = from; at < to; at++)
		if (at->flow == FLOW_NEXT && !at->effects.are_known && !at->is_system_call)
			return cfi_follows(placer->code, from->address, position);
	return true;
}

/*
 * Past the harmful instructions from `harmful` on, or with `only_nops`, past those that are nops.
 */
static bool place_after(struct site *site, const struct placer *placer,
			const struct instruction *own, const struct instruction *harmful,
			bool only_nops)
{
	const struct instruction *next = harmful, *end = end_of(placer->function);
	struct probe_position position;
	bool passes_system_call = false;

	for (; next < end && harm_at(placer, next); next++) {
		if (only_nops ? !next->is_nop : next->flow != FLOW_NEXT)
			return false;
		passes_system_call |= next->is_system_call;
	}
	if (next == end || jumps_may_enter(placer->code, placer->function, harmful + 1, next))
		return false;
	position = position_after(own, next);
	if (!stack_is_known(placer, own, next, &position))
		return false;
	site->nearest = position;
	if (passes_system_call)
		site->count_caveat = COUNT_IS_OF_SYSTEM_CALL_RETURNS;
	return true;
}

/* At the nearest safe instruction that always runs into the site. */
static bool place_before(struct site *site, const struct placer *placer,
			 const struct instruction *own)
{
	const struct instruction *before = own;
	struct probe_position position;

	do {
		if (before == placer->function->instructions.items)
			return false;
		before--;
		if (before->flow != FLOW_NEXT || before->is_system_call)
			return false;
	} while (harm_at(placer, before));
	position = position_after(before, own);
	if (jumps_may_enter(placer->code, placer->function, before + 1, own) ||
	    !stack_is_known(placer, before, own, &position))
		return false;
	site->nearest = position;
	site->nearest.distance *= -1;
	site->nearest.stack_change *= -1;
	site->nearest.is_stepped = before->handling != UPROBE_EMULATED;
	return true;
}

/* Nops change no value, and the instruction before changes fewer than most harmful ones do. */
static bool place_beside(struct site *site, const struct placer *placer,
			 const struct instruction *own, const struct instruction *harmful)
{
	return place_after(site, placer, own, harmful, true) ||
	       (own == harmful && site->kind != SITE_ENTRY && place_before(site, placer, own)) ||
	       place_after(site, placer, own, harmful, false);
}

/* Go lets a nil pointer fault, and goes on. Elsewhere faults are rare, and BPF counts them. */
static bool can_pass(const struct placer *placer, const struct instruction *instruction)
{
	if (instruction->handling == UPROBE_EMULATED)
		return false;
	return is_simple(instruction)
		       ? !(instruction->effects.may_fault && placer->code->is_go)
		       : is_prompt_system_call(placer->code, placer->function, instruction);
}

static void find_emulated(struct site *site, const struct placer *placer,
			  const struct instruction *own)
{
	const struct instruction *nearest = function_instruction_at(
		placer->function, site->address + (uint64_t)site->nearest.distance);
	const struct instruction *at = nearest;

	while (at + 1 < end_of(placer->function) && can_pass(placer, at))
		at++;
	if (at == nearest || at->handling != UPROBE_EMULATED || harm_at(placer, at) ||
	    jumps_may_enter(placer->code, placer->function, nearest + 1, at))
		return;
	site->emulated = position_after(own, at);
	for (; nearest < at; nearest++) {
		/* A seccomp filter's SIGSYS comes at the end of the system call's instruction. */
		uint64_t signalled_at =
			is_simple(nearest) ? nearest->address : instruction_end(nearest);

		if (nearest->effects.may_fault || !is_simple(nearest))
			*vector_push(&site->faulting_offsets) =
				site->file_offset + (signalled_at - site->address);
	}
	site->emulated.may_fault = site->faulting_offsets.count > 0;
	site->emulated.changes_stack |= !cfi_follows(placer->code, site->address, &site->emulated);
}

static void skip_for(struct site *site, const char *harm)
{
	site->skipped = intern_and_free(
		xasprintf("%s, and no neighbouring instruction is sure to run as often", harm));
}

static void place_in_function(struct site *site, const struct placer *placer)
{
	const struct instruction *own = function_instruction_over(placer->function, site->address),
				 *nearest;

	if (own->address != site->address) {
		site->skipped = "its debug information points inside an instruction";
		return;
	}
	nearest =
		placer->code->is_go ? skip_restartable(placer, skip_stack_check(placer, own)) : own;
	site->nearest = position_after(own, nearest);
	if (harm_at(placer, nearest) && !place_beside(site, placer, own, nearest))
		skip_for(site, harm_at(placer, nearest));
	site->emulated = site->nearest;
	if (!site->skipped && site->nearest.distance >= 0)
		find_emulated(site, placer, own);
}

void site_place(struct site *site, struct code *code, const struct function *function)
{
	struct placer placer = { code, function };
	struct instruction own;

	site->nearest.is_stepped = true;
	if (function->instructions.count) {
		place_in_function(site, &placer);
	} else {
		if (!code_decode_at(code, site->address, &own))
			site->skipped = "its instruction does not decode, so a probe may be unsafe";
		else if (harm_at(&placer, &own))
			skip_for(site, harm_at(&placer, &own));
		else
			site->nearest.is_stepped = own.handling != UPROBE_EMULATED;
		site->emulated = site->nearest;
	}
	site->probe = site->nearest;
}

void sites_place(struct query *query, const struct search_target *target, struct code *code,
		 size_t first)
{
	const struct site_request *request = query->request;
	struct sites *sites = query->sites;
	struct function function = { 0 };

	for (struct site *site = sites->all.items + first;
	     site < sites->all.items + sites->all.count; site++) {
		uint64_t address = site->address - target->bias;
		struct address_range whole;

		if (site->skipped)
			continue;
		if (!function_holds(&function, address)) {
			function_free(&function);
			code_decode_function(code, address, &function);
		}
		whole = (struct address_range){ function.start, function.end };
		/* Go's own table says too little of a copy or a line to judge it by. */
		site->is_optimised |=
			!site->unit.addr && (site->kind == SITE_INLINED || query->line);
		if (site->kind == SITE_INLINED || query->line)
			site->count_caveat = caveat_of_copy(site, code, &function, address);
		if (!target->is_kernel)
			site_place(site, code, &function);
		if (site->kind == SITE_ENTRY && !request->at_return && !site->count_caveat)
			site->count_caveat = loops_find_caveat(
				&function, address + (uint64_t)site->nearest.distance, &whole, 1);
		if (request->has_exact_address || site->kind == SITE_USDT)
			site->emulated = site->nearest;
	}
	function_free(&function);
}
