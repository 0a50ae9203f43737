/* Finds a function's direct calls, and follows the result's register from each. */
#include "probesample/dwarf/dropped_results.h"

#include "lib/host/branches.h"
#include "lib/host/registers.h"
#include "probesample/code/lift.h"
#include "probesample/dwarf/search.h"

/* Of callers that hand the result on. */
#define MOST_LEVELS 8
#define MOST_CALLS_TRIED 256
#define SCAN_STEP (1U << 20)

typedef VECTOR(uint64_t) address_list;

enum use {
	USE_NONE,
	USE_OVERWRITES,
	USE_RETURNS,
	USE_READS,
};

static void take_if_local(void *context, const char *name, const GElf_Sym *symbol)
{
	(void)name;
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
		table_get(context, &symbol->st_value, sizeof(uint64_t), sizeof(address_list), NULL);
}

static void scan_segment(struct table *calls, const struct code *code, const GElf_Phdr *segment)
{
	uint8_t *bytes = xcalloc(SCAN_STEP + BRANCH_LENGTH, 1);

	for (uint64_t done = 0; done < segment->p_filesz; done += SCAN_STEP) {
		uint64_t start = segment->p_vaddr + done, size = segment->p_filesz - done;

		size = size < SCAN_STEP + BRANCH_LENGTH ? size : SCAN_STEP + BRANCH_LENGTH;
		if (!code->read(code, start, bytes, size))
			break;
		for (size_t at = 0; at < size && at < SCAN_STEP; at += BRANCH_ALIGNMENT) {
			uint64_t target = branch_target(bytes + at, start + at);
			address_list *list =
				target ? table_find(calls, &target, sizeof(target)) : NULL;

			if (list)
				*vector_push(list) = start + at;
		}
	}
	free(bytes);
}

/*
 * The addresses of the calls and jumps to a local function; NULL for any other. Bytes from inside
 * another instruction can be among them.
 */
static const address_list *calls_of(const struct code *code, uint64_t address)
{
	static struct table files;
	bool is_new;
	struct table *calls =
		table_get(&files, &code->file->serial, sizeof(uint32_t), sizeof(*calls), &is_new);

	if (is_new) {
		elf_file_for_each_function(code->file, take_if_local, calls);
		vector_for_each(segment, &code->file->code_segments)
			scan_segment(calls, code, segment);
	}
	return table_find(calls, &address, sizeof(address));
}

static bool is_result(const struct location *location)
{
	return location->kind == LOCATION_REGISTER && location->base == REGISTER_RESULT;
}

static enum use use_by(const struct code *code, const struct instruction *instruction)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct lifted lifted;

	if (!code->read(code, instruction->address, bytes, instruction->length))
		return USE_OVERWRITES;
	lifted = lift(code->decode, bytes, instruction);
	if (lifted.read_registers & REGISTER_BIT(REGISTER_RESULT))
		return USE_READS;
	for (size_t i = 0; i < lifted.count; i++) {
		if (is_result(&lifted.operations[i].a) || is_result(&lifted.operations[i].b))
			return USE_READS;
		if (is_result(&lifted.operations[i].to))
			return USE_OVERWRITES;
	}
	if (instruction->flow == FLOW_CALL ||
	    (lifted.clobbered_registers & REGISTER_BIT(REGISTER_RESULT)))
		return USE_OVERWRITES;
	return instruction->flow == FLOW_RETURN ? USE_RETURNS : USE_NONE;
}

/* The greatest use on any path from the instruction after the call. */
static enum use use_after(const struct code *code, const struct function *caller,
			  const struct instruction *call)
{
	bool *is_visited = xcalloc(caller->instructions.count, sizeof(bool));
	enum use greatest = USE_NONE;
	address_list pending = { 0 };

	*vector_push(&pending) = instruction_end(call);
	while (pending.count && greatest != USE_READS) {
		const struct instruction *at =
			function_instruction_at(caller, pending.items[--pending.count]);
		enum use use;

		if (!at || is_visited[at - caller->instructions.items])
			continue;
		is_visited[at - caller->instructions.items] = true;
		use = use_by(code, at);
		greatest = use > greatest ? use : greatest;
		if (!use && instruction_falls_through(at))
			*vector_push(&pending) = instruction_end(at);
		if (!use && instruction_jumps_directly(at))
			*vector_push(&pending) = at->target;
	}
	vector_free(&pending);
	free(is_visited);
	return greatest;
}

/* clang describes a function's calls only if it has optimised it. */
static bool is_optimised_by_llvm(Dwarf_Die *function)
{
	Dwarf_Die unit;

	return (die_flag(function, DW_AT_call_all_calls) ||
		die_flag(function, DW_AT_GNU_all_call_sites)) &&
	       dwarf_diecu(function, &unit, NULL, NULL) &&
	       strstr(die_text(&unit, DW_AT_producer) ?: "", "clang");
}

static bool has_result(Dwarf_Die *function)
{
	return die_reference(function, DW_AT_type, &(Dwarf_Die){ 0 }) &&
	       die_number(function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal;
}

struct search {
	/* May be NULL. */
	struct debug_info *info;
	struct code *code;
	unsigned int calls_tried;
};

static bool is_unread(struct search *search, uint64_t entry, int level);

static bool hands_on_result(struct search *search, uint64_t caller, int level)
{
	struct code_point point;

	if (level == MOST_LEVELS)
		return false;
	if (!search->info)
		return calls_of(search->code, caller) && !is_unread(search, caller, level + 1);
	return search_address(search->info, caller, &point) && has_result(&point.scopes[0]) &&
	       !(is_optimised_by_llvm(&point.scopes[0]) && is_unread(search, caller, level + 1));
}

static bool is_unread(struct search *search, uint64_t entry, int level)
{
	const address_list *calls = calls_of(search->code, entry);
	bool has_call = false, is_read = false;

	for (size_t i = 0;
	     calls && i < calls->count && !is_read && search->calls_tried < MOST_CALLS_TRIED; i++) {
		const struct instruction *call;
		struct function caller;
		enum use use;

		code_decode_function(search->code, calls->items[i], &caller);
		call = function_instruction_at(&caller, calls->items[i]);
		use = !call || (call->flow != FLOW_CALL && caller.start == entry) ? USE_NONE
		      : call->flow == FLOW_CALL ? use_after(search->code, &caller, call)
						: USE_RETURNS;
		has_call |= call && caller.start != entry;
		search->calls_tried++;
		function_free(&caller);
		is_read = use == USE_READS || (use == USE_RETURNS && caller.start != entry &&
					       hands_on_result(search, caller.start, level));
	}
	/* A function that is called only through pointers keeps its type. */
	return has_call && !is_read;
}

bool result_may_be_dropped(const struct code_point *point, struct code *code)
{
	Dwarf_Die function = point->scopes[0];

	return code && elf_file_is_native(code->file) && has_result(&function) &&
	       is_optimised_by_llvm(&function) &&
	       is_unread(&(struct search){ point->info, code }, point->address, 0);
}

bool result_of_clone_may_be_dropped(struct code *code, uint64_t entry)
{
	return elf_file_is_native(code->file) &&
	       is_unread(&(struct search){ NULL, code }, entry, 0);
}
