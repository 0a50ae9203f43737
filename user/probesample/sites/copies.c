/*
 * Tells whether the start of an inlined copy, or of a line, runs once each time that the source
 * does. An optimiser may merge, move, repeat or remove any computation, and DWARF does not say so.
 * But it must keep side effects: calls, atomic operations and volatile stores. So a count is
 * trusted only if the copy has a side effect, has each once, and leads to them from its start
 * alone.
 */
#include "lib/base/text.h"
#include "probesample/code/got.h"
#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/volatiles.h"
#include "probesample/sites/caveats.h"

/* Each costs a search of the line table. */
#define MOST_EFFECTS 512

struct copy {
	const struct site *site;
	struct code *code;
	const struct function *function;
	const struct instruction *start;
	VECTOR(const struct instruction *) effects;
};

static bool is_optimised(Dwarf_Die function)
{
	Dwarf_Die unit;
	const char *producer =
		die_text(dwarf_diecu(&function, &unit, NULL, NULL), DW_AT_producer) ?: "";
	const char *level = NULL;

	if (strstr(producer, "clang") && !strstr(producer, "rustc"))
		return die_flag(&function, DW_AT_call_all_calls) ||
		       die_flag(&function, DW_AT_GNU_all_call_sites);
	if (die_language(&function) == LANGUAGE_GO)
		return !strstr(producer, " -N");
	/* gcc lists its switches, unless it was told not to. */
	for (const char *next = producer; (next = strstr(next, " -O")); next++)
		level = next;
	return level ? level[3] != '0' : !strstr(producer, " -g");
}

void caveats_describe_copy(struct site *site, const struct code_point *point)
{
	Dwarf_Die function = point->scopes[point_function(point)];
	Dwarf_Addr base, start, end;

	site->is_optimised = is_optimised(point->scopes[0]);
	dwarf_diecu(&function, &site->unit, NULL, NULL);
	if (site->kind == SITE_INSIDE)
		point_line_ranges(point, &site->ranges);
	else
		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&function, next, &base, &start, &end)) > 0;)
			*vector_push(&site->ranges) = (struct address_range){ start, end };
}

static bool is_in_copy(const struct copy *copy, const struct instruction *instruction)
{
	return ranges_hold(copy->site->ranges.items, copy->site->ranges.count,
			   instruction->address);
}

/* The compiler adds such calls by itself, and one can stand for a whole loop. */
static bool may_be_from_compiler(struct code *code, const struct instruction *call)
{
	static const char *const names[] = { "mem*", "__mem*", "strlen", "runtime.*", NULL };
	uint64_t slot = call->is_indirect ? call->operand_address : 0;
	struct got_entry entry = { 0 };
	struct function target;

	if (!call->is_indirect && code_find_function(code, call->target, &target) && target.name)
		return text_matches_any(target.name, names);
	if (!code->file->fd)
		return false;
	slot = call->is_indirect ? slot : got_slot_of_stub(code, call->target);
	return slot && got_entry_at(code->file->elf, slot, &entry) &&
	       text_matches_any(entry.name ?: "", names);
}

static bool has_side_effect(const struct copy *copy, const struct instruction *instruction)
{
	if (instruction->flow == FLOW_CALL ||
	    (instruction->flow == FLOW_JUMP && !instruction->is_indirect &&
	     !function_holds(copy->function, instruction->target)))
		return !may_be_from_compiler(copy->code, instruction);
	return instruction->is_system_call || instruction->starts_with_lock ||
	       (instruction->effects.writes_memory && instruction->operand_address &&
		unit_has_volatile_at(copy->code->file, copy->site->unit,
				     instruction->operand_address));
}

/* Whether two side effects come from one place in the source, as in an unrolled loop. */
static bool has_repeats(const struct copy *copy)
{
	size_t count = copy->effects.count;
	Dwarf_Die unit = copy->site->unit;
	bool is_new = count <= MOST_EFFECTS;
	struct table places = { 0 };

	for (size_t i = 0; count > 1 && i < count && is_new; i++) {
		Dwarf_Line *row = dwarf_getsrc_die(&unit, copy->effects.items[i]->address);
		uint64_t place[] = { (uintptr_t)dwarf_linesrc(row, NULL, NULL), 0,
				     copy->effects.items[i]->target };
		int line = 0, column = 0;

		dwarf_lineno(row, &line);
		dwarf_linecol(row, &column);
		place[1] = (uint64_t)line << 32 | (uint32_t)column;
		table_get(&places, place, sizeof(place), 0, &is_new);
	}
	table_clear(&places, NULL);
	return !is_new;
}

/*
 * Whether a test of the caller's comes between the start and the copy's first side effect or test.
 */
static bool starts_early(const struct copy *copy)
{
	const struct instruction *at = copy->start;

	for (size_t steps = 0; at && steps < copy->function->instructions.count; steps++) {
		vector_for_each(effect, &copy->effects)
			if (*effect == at)
				return false;
		if (at->flow == FLOW_BRANCH || (at->flow == FLOW_JUMP && at->is_indirect))
			return !is_in_copy(copy, at);
		if (at->flow >= FLOW_RETURN)
			break;
		at = function_instruction_at(
			copy->function, at->flow == FLOW_JUMP ? at->target : instruction_end(at));
	}
	return true;
}

static bool can_bypass_start(const struct copy *copy)
{
	const struct instruction *first = copy->function->instructions.items;
	bool *is_reached = loops_reach(copy->function, first, copy->start), can = false;

	vector_for_each(effect, &copy->effects)
		can |= *effect != copy->start && (*effect == first || is_reached[*effect - first]);
	free(is_reached);
	return can;
}

/* Whether the caller's own code can lead from a side effect back to it, around the start. */
static bool repeats_without_start(const struct copy *copy)
{
	const struct instruction *first = copy->function->instructions.items,
				 *effect = copy->effects.items[0];
	bool *is_reached, *leads_back = NULL, does = false;

	if (effect == copy->start)
		return false;
	is_reached = loops_reach(copy->function, effect, copy->start);
	if (is_reached[effect - first]) {
		leads_back = loops_lead_to(copy->function, effect, copy->start);
		vector_for_each(jump, &copy->function->instructions)
			does |= is_reached[jump - first] && leads_back[jump - first] &&
				jump->flow == FLOW_BRANCH && !is_in_copy(copy, jump);
	}
	free(leads_back);
	free(is_reached);
	return does;
}

enum count_caveat caveat_of_copy(const struct site *site, struct code *code,
				 const struct function *function, uint64_t address)
{
	struct copy copy = { site, code, function, function_instruction_at(function, address) };
	enum count_caveat caveat = COUNT_IS_OF_CALLS;
	bool is_shown;

	if (site->kind == SITE_INLINED)
		caveat = loops_find_caveat(function, address, site->ranges.items,
					   site->ranges.count);
	if (caveat || !site->is_optimised)
		return caveat;
	if (!copy.start || !site->unit.addr)
		return COUNT_IS_OF_OPTIMISED_CODE;
	vector_for_each(instruction, &function->instructions)
		if (is_in_copy(&copy, instruction) && has_side_effect(&copy, instruction))
			*vector_push(&copy.effects) = instruction;
	is_shown = copy.effects.count && !has_repeats(&copy) && !starts_early(&copy) &&
		   !can_bypass_start(&copy) && !repeats_without_start(&copy);
	vector_free(&copy.effects);
	if (is_shown)
		return COUNT_IS_OF_CALLS;
	/* Go's compiler neither unrolls nor vectorises. */
	return !code->is_go && loops_hold(function, copy.start) ? COUNT_IS_OF_ROUNDS
								: COUNT_IS_OF_OPTIMISED_CODE;
}
