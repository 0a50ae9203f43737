/* Sorts a function's instructions into returns, tail calls and ways out that cannot be followed. */
#include "probesample/returns/parts.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/host/registers.h"
#include "lib/symbols/demangle.h"
#include "probesample/code/got.h"
#include "probesample/code/jumps.h"
#include "probesample/code/safety.h"
#include "probesample/code/thunks.h"

/* In instructions. */
#define MOST_PADDING 64
#define LARGEST_SWITCH 4096

typedef VECTOR(uint64_t) address_list;

bool is_in_section(const struct code *code, uint64_t address, const char *const *names)
{
	Elf *elf = code->file ? code->file->elf : NULL;
	GElf_Shdr header;
	size_t strings;

	if (!elf || elf_getshdrstrndx(elf, &strings))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		if (text_matches_any(elf_strptr(elf, strings, header.sh_name) ?: "", names))
			return true;
	}
	return false;
}

static void PRINTF_LIKE(2) set_problem(struct part *part, const char *format, ...)
{
	va_list arguments;
	const char *text;

	va_start(arguments, format);
	text = intern_and_free(xvasprintf(format, arguments));
	va_end(arguments);
	part->problem = part->problem ?: text;
}

static void add_got_jump(struct code *code, struct part *part, const struct function *function,
			 const struct instruction *jump, uint64_t slot)
{
	*vector_push(&part->got_jumps) =
		(struct got_jump){ jump->address, slot, !harm_of_probe(code, function, jump) };
}

static void add_direct_jump(struct code *code, struct part *part, const struct function *function,
			    const struct instruction *jump)
{
	*vector_push(&part->successors) = jump->target;
	*vector_push(&part->direct_jumps) =
		(struct direct_jump){ jump->address, jump->target,
				      !code->file || !harm_of_probe(code, function, jump) };
}

/* For arm64's retaa, which the kernel refuses. The instruction before it pops the frame. */
static bool can_probe_before(struct code *code, const struct function *function,
			     const struct instruction *exit)
{
	const uint64_t results = REGISTER_BIT(0) | REGISTER_BIT(1);
	const struct instruction *before = exit - 1;

	return exit > function->instructions.items && before->flow == FLOW_NEXT &&
	       before->effects.are_known && !before->effects.writes_memory &&
	       !(before->effects.written_registers & (results | REGISTER_BIT(REGISTER_SP))) &&
	       !harm_of_probe(code, function, before) &&
	       !jumps_may_enter(code, function, exit, exit);
}

static void add_return(struct code *code, struct part *part, const struct function *function,
		       const struct instruction *exit)
{
	if (exit->flow == FLOW_BRANCH)
		set_problem(part, "%s has a conditional return", part->name);
	else if (!code->file || !harm_of_probe(code, function, exit))
		vector_push(&part->returns)->place = exit->address;
	else if (can_probe_before(code, function, exit))
		*vector_push(&part->returns) =
			(struct exit_point){ .place = exit[-1].address,
					     .is_early = true,
					     .stack_change = -exit[-1].effects.stack_change };
	else
		set_problem(part, "%s returns by an instruction that cannot be probed", part->name);
}

static void add_jump_out(struct code *code, struct part *part, const struct function *function,
			 const struct instruction *jump)
{
	struct function callee;
	const char *name = code_find_function(code, jump->target, &callee) ? callee.name : NULL;
	struct thunk thunk = thunk_at(code, jump->target);

	if (is_in_section(code, jump->target, plt_sections))
		add_got_jump(code, part, function, jump, got_slot_of_stub(code, jump->target));
	else if (thunk.kind == THUNK_RETURN)
		add_return(code, part, function, jump);
	else if (thunk.kind == THUNK_INDIRECT || (name && text_starts_with(name, "__SCT__")))
		set_problem(part, "%s makes an indirect tail call", part->name);
	else
		add_direct_jump(code, part, function, jump);
}

/* gcc puts .cold parts before all other code. In a stripped file, only a table may lead to one. */
static void add_cold_cases(struct code *code, struct part *part, const struct function *function,
			   uint64_t table)
{
	int32_t entry;

	for (uint64_t at = table; at < table + LARGEST_SWITCH * sizeof(entry) &&
				  code->read(code, at, &entry, sizeof(entry));
	     at += sizeof(entry)) {
		uint64_t target = table + (uint64_t)entry;
		struct function other;
		bool is_case;

		if (function_instruction_at(function, target))
			continue;
		is_case = target < function->start && code_decode_function(code, target, &other);
		if (!is_case)
			return;
		is_case = !other.name && function_instruction_at(&other, target);
		function_free(&other);
		if (!is_case)
			return;
		*vector_push(&part->successors) = target;
	}
}

static void add_indirect_jump(struct code *code, struct part *part, const struct function *function,
			      const struct instruction *jump, bool *has_switch)
{
	if (jump_is_internal(code, function, jump))
		*has_switch = true;
	else if (jump_goes_through_got(jump) && code->file)
		add_got_jump(code, part, function, jump, jump->operand_address);
	else
		set_problem(part, "%s makes an indirect tail call", part->name);
}

/* Assembly code can run on into the next function. After a last call, that call never returns. */
static void add_fall_through(struct code *code, struct part *part, const struct function *function)
{
	const struct instruction *last =
		&function->instructions.items[function->instructions.count - 1];
	struct instruction padding;
	struct function next;
	uint64_t at = function->end;

	while (last > function->instructions.items && last->is_nop && last->flow == FLOW_NEXT)
		last--;
	if (last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH)
		return;
	for (int i = 0; i < MOST_PADDING && !code_find_function(code, at, &next) &&
			code_decode_at(code, at, &padding) && padding.is_nop;
	     i++)
		at += padding.length;
	*vector_push(&part->successors) = at;
}

static void add_named_cold_parts(struct code_unit *unit, struct part *part, const char *name)
{
	const struct symtab *symbols = unit->code.symbols;
	const address_list *addresses;

	for (size_t i = 0; !unit->has_cold_parts && i < symbols->symbols.count; i++) {
		const char *whole = symtab_name(symbols, &symbols->symbols.items[i]);
		const char *suffix = strstr(whole, ".cold");
		address_list *list =
			suffix ? table_get(&unit->cold_parts, whole, (size_t)(suffix - whole),
					   sizeof(*list), NULL)
			       : NULL;

		if (list)
			*vector_push(list) = symbols->symbols.items[i].start;
	}
	unit->has_cold_parts = true;
	addresses = table_find(&unit->cold_parts, name, strlen(name));
	for (size_t i = 0; addresses && i < addresses->count; i++)
		*vector_push(&part->successors) = addresses->items[i];
}

static bool reads_return_address(const struct code *code, const struct instruction *load)
{
	struct frame_rule rule;

	return code->file && (load->load_base == REGISTER_SP || load->load_base == REGISTER_FP) &&
	       load->load_offset >= 0 && code_frame_rule(code, load->address, &rule) &&
	       (int)rule.base_register == load->load_base &&
	       rule.offset - ENTRY_CFA_OFFSET == load->load_offset;
}

static void describe(struct code_unit *unit, struct part *part, const struct function *function)
{
	struct code *code = &unit->code;
	bool has_switch = false;

	vector_for_each(instruction, &function->instructions) {
		bool is_inside = function_holds(function, instruction->target);

		part->reads_return_address |= reads_return_address(code, instruction);
		if (instruction->flow == FLOW_RETURN)
			add_return(code, part, function, instruction);
		else if (instruction->flow == FLOW_JUMP && instruction->is_indirect)
			add_indirect_jump(code, part, function, instruction, &has_switch);
		else if (instruction_jumps_directly(instruction) && !is_inside)
			add_jump_out(code, part, function, instruction);
		else if (instruction_jumps_directly(instruction) &&
			 (!part->first_target || instruction->target < part->first_target))
			part->first_target = instruction->target;
		/* As a retpoline does, to jump by a return instruction. */
		else if (instruction->flow == FLOW_CALL && is_inside &&
			 instruction->target != function->start)
			set_problem(part, "%s calls into its own middle", part->name);
	}
	add_fall_through(code, part, function);
	if (function->name)
		add_named_cold_parts(unit, part, function->name);
	if (has_switch && code->file && code->decode == x86_decode)
		vector_for_each(instruction, &function->instructions)
			if (instruction->operand_address && instruction->flow == FLOW_NEXT)
				add_cold_cases(code, part, function, instruction->operand_address);
}

const struct part *part_at(struct code_unit *unit, uint64_t address)
{
	struct function function;
	struct part *part;
	char number[24];
	bool is_new;

	if (!code_find_function(&unit->code, address, &function))
		return NULL;
	part = table_get(&unit->parts, &function.start, sizeof(function.start), sizeof(*part),
			 &is_new);
	if (!is_new)
		return part;
	snprintf(number, sizeof(number), "%#" PRIx64, function.start);
	*part = (struct part){ function.start, function.end, demangled(function.name ?: number) };
	if (code_decode_function(&unit->code, address, &function))
		describe(unit, part, &function);
	else
		set_problem(part, "%s does not decode cleanly", part->name);
	function_free(&function);
	return part;
}

static void free_part(void *value)
{
	struct part *part = value;

	vector_free(&part->returns);
	vector_free(&part->successors);
	vector_free(&part->direct_jumps);
	vector_free(&part->got_jumps);
}

static void free_addresses(void *value)
{
	vector_free((address_list *)value);
}

void code_unit_close(struct code_unit *unit)
{
	table_clear(&unit->parts, free_part);
	table_clear(&unit->cold_parts, free_addresses);
	code_close(&unit->code);
}
