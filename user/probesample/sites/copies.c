/*
 * Tells whether the start of an inlined copy, or of a line, runs once each time that the source
 * does. An optimiser may merge, move, repeat or remove any computation, and DWARF does not say so.
 * It must keep calls, and it keeps stores unless a loop lets it merge them. So a count is trusted
 * only if the copy has such an effect, has it once, and leads to it from its start alone.
 */
#include "probesample/code/lift.h"
#include "probesample/dwarf/lines.h"
#include "probesample/sites/caveats.h"

/* Each costs a search of the line table. */
#define MOST_EFFECTS 512

struct copy {
	const struct site *site;
	const struct code *code;
	const struct function *function;
	const struct instruction *start;
	VECTOR(const struct instruction *) calls, stores;
	bool loads, has_vectors;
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

static void take_instruction(struct copy *copy, const struct instruction *instruction)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct lifted lifted = { 0 };

	if (copy->code->read(copy->code, instruction->address, bytes, instruction->length))
		lifted = lift(copy->code->decode, bytes, instruction);
	copy->has_vectors |= lifted.uses_vectors;
	for (size_t i = 0; i < lifted.count; i++)
		copy->loads |= lifted.operations[i].a.kind == LOCATION_MEMORY ||
			       lifted.operations[i].b.kind == LOCATION_MEMORY;
	if (instruction->flow == FLOW_CALL || instruction->is_system_call ||
	    (instruction->flow == FLOW_JUMP && !instruction->is_indirect &&
	     !function_holds(copy->function, instruction->target)))
		*vector_push(&copy->calls) = instruction;
	else if (instruction->effects.writes_memory &&
		 (instruction->effects.may_fault || instruction->operand_address))
		*vector_push(&copy->stores) = instruction;
}

/* Whether two of the instructions come from one place in the source. */
static bool has_repeats(const struct copy *copy, const struct instruction *const *effects,
			size_t count)
{
	Dwarf_Die unit = copy->site->unit;
	struct table places = { 0 };
	bool is_new = count <= MOST_EFFECTS;

	for (size_t i = 0; count > 1 && i < count && is_new; i++) {
		Dwarf_Line *row = dwarf_getsrc_die(&unit, effects[i]->address);
		int line = 0, column = 0;

		dwarf_lineno(row, &line);
		dwarf_linecol(row, &column);
		table_get(&places,
			  (uint64_t[]){ (uintptr_t)dwarf_linesrc(row, NULL, NULL), (uint64_t)line,
					(uint64_t)column, effects[i]->target },
			  4 * sizeof(uint64_t), 0, &is_new);
	}
	table_clear(&places, NULL);
	return !is_new;
}

/* The caller's own test comes between the start and the copy's first effect or test. */
static bool starts_early(const struct copy *copy, const struct instruction *const *effects,
			 size_t count)
{
	const struct instruction *at = copy->start;

	for (size_t steps = 0; at && steps < copy->function->instructions.count; steps++) {
		for (size_t i = 0; i < count; i++)
			if (effects[i] == at)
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

static bool starts_late(const struct copy *copy, const struct instruction *const *effects,
			size_t count)
{
	const struct instruction *first = copy->function->instructions.items;
	bool *is_reached = loops_reach(copy->function, first, copy->start), is_late = false;

	for (size_t i = 0; i < count; i++)
		is_late |= effects[i] != copy->start && is_reached[effects[i] - first];
	free(is_reached);
	return is_late;
}

static bool runs_once_with(const struct copy *copy, const struct instruction *const *effects,
			   size_t count)
{
	return count && !has_repeats(copy, effects, count) && !starts_early(copy, effects, count) &&
	       !starts_late(copy, effects, count);
}

static enum count_caveat judge(const struct copy *copy)
{
	if (runs_once_with(copy, copy->calls.items, copy->calls.count))
		return COUNT_IS_OF_CALLS;
	/* Go's compiler neither unrolls nor vectorises. */
	if (!copy->code->is_go && loops_hold(copy->function, copy->start))
		return COUNT_IS_OF_ROUNDS;
	/* What is left of a whole loop can be one vector store, or one addition to memory. */
	if (!copy->calls.count && (copy->code->is_go || (!copy->loads && !copy->has_vectors)) &&
	    runs_once_with(copy, copy->stores.items, copy->stores.count))
		return COUNT_IS_OF_CALLS;
	return COUNT_IS_OF_OPTIMISED_CODE;
}

enum count_caveat caveat_of_copy(const struct site *site, const struct code *code,
				 const struct function *function, uint64_t address)
{
	struct copy copy = { site, code, function, function_instruction_at(function, address) };
	enum count_caveat caveat =
		site->kind == SITE_INLINED
			? loops_find_caveat(function, address, site->ranges.items,
					    site->ranges.count)
			: COUNT_IS_OF_CALLS;

	if (caveat || !site->is_optimised)
		return caveat;
	if (!copy.start || !site->unit.addr)
		return COUNT_IS_OF_OPTIMISED_CODE;
	vector_for_each(instruction, &function->instructions)
		if (is_in_copy(&copy, instruction))
			take_instruction(&copy, instruction);
	caveat = judge(&copy);
	vector_free(&copy.calls);
	vector_free(&copy.stores);
	return caveat;
}
