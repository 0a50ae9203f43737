/* Looks for jumps into a run of instructions: from its function, its neighbours and far away. */
#include "probesample/code/jumps.h"

/* How far an x86 jump with a 1-byte distance reaches. */
#define SHORT_REACH 130
#define SCAN_STEP (1U << 20)
/* How many instructions before an indirect jump its target may be computed. */
#define LOOK_BACK 16

struct range {
	uint64_t first, last;
};

static bool is_in(struct range range, uint64_t address)
{
	return address >= range.first && address <= range.last;
}

static void mark_far_target(struct code *code, uint64_t target)
{
	uint64_t offset;

	if (elf_file_offset_of(code->file, target, &offset) &&
	    offset < (uint64_t)code->file->status.st_size)
		code->far_targets[offset / 8] |= (uint8_t)(1U << offset % 8);
}

/* Tries every byte as the start of a call, jmp or jcc. A false match only prevents a move. */
static void scan_x86(struct code *code, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t at = 1; at + 5 <= size; at++) {
		int32_t distance;

		if (bytes[at] >> 1 != 0xe8 >> 1 && (bytes[at] >> 4 != 8 || bytes[at - 1] != 0x0f))
			continue;
		memcpy(&distance, bytes + at + 1, sizeof(distance));
		mark_far_target(code, address + at + 5 + (uint64_t)distance);
	}
}

static void scan_arm64(struct code *code, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct instruction instruction;

	for (size_t at = 0; at + 4 <= size; at += 4)
		if ((bytes[at + 3] & 0x1c) == 0x14 &&
		    arm64_decode(bytes + at, 4, address + at, &instruction))
			mark_far_target(code, instruction.target);
}

/* A table of labels has their addresses, in itself or in its relocations. */
static void scan_data(struct code *code, uint64_t address, const uint8_t *bytes, size_t size)
{
	uint64_t word;

	for (size_t at = -address % sizeof(word); at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		mark_far_target(code, word);
	}
}

static bool scan_segment(struct code *code, const GElf_Phdr *segment, uint8_t *bytes)
{
	for (uint64_t at = 0; at < segment->p_filesz; at += SCAN_STEP) {
		size_t size = segment->p_filesz - at;

		/* Steps overlap, so that nothing is cut in two. */
		if (size > SCAN_STEP + LONGEST_INSTRUCTION)
			size = SCAN_STEP + LONGEST_INSTRUCTION;
		if (!code->read(code, segment->p_vaddr + at, bytes, size))
			return false;
		scan_data(code, segment->p_vaddr + at, bytes, size);
		if (segment->p_flags & PF_X)
			(code->decode == x86_decode ? scan_x86 : scan_arm64)(
				code, segment->p_vaddr + at, bytes, size);
	}
	return true;
}

/* Scans the whole file, since a function's .cold part jumps back from far away. */
static void find_far_targets(struct code *code)
{
	size_t bitmap_size = (size_t)code->file->status.st_size / 8 + 1;
	uint8_t *bytes = xcalloc(SCAN_STEP + LONGEST_INSTRUCTION, 1);
	GElf_Phdr segment;

	code->far_targets = xcalloc(bitmap_size, 1);
	for (int i = 0; gelf_getphdr(code->file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && !scan_segment(code, &segment, bytes))
			memset(code->far_targets, 0xff, bitmap_size);
	free(bytes);
}

static bool is_far_target(struct code *code, uint64_t address)
{
	uint64_t offset;

	if (!code->far_targets)
		find_far_targets(code);
	return !elf_file_offset_of(code->file, address, &offset) ||
	       code->far_targets[offset / 8] >> offset % 8 & 1;
}

/* Also true if it takes such an address, for a computed goto. */
static bool jumps_directly_into(const struct function *function, struct range range)
{
	vector_for_each(instruction, &function->instructions)
		if (is_in(range, instruction->target) || is_in(range, instruction->operand_address))
			return true;
	return false;
}

/*
 * Assembly functions share code by short jumps. Where nothing decodes, as in the C runtime's start
 * files, every byte is tried, and a target inside an instruction shows a false match.
 */
static bool neighbours_jump_into(struct code *code, const struct function *own, struct range range)
{
	uint64_t at = range.first > SHORT_REACH ? range.first - SHORT_REACH : 0, tried_until = 0;
	bool does = false;

	while (!does && at < range.last + SHORT_REACH) {
		struct instruction instruction;
		struct function other;

		if (function_holds(own, at)) {
			at = own->end;
		} else if (at >= tried_until && code_decode_function(code, at, &other)) {
			does = jumps_directly_into(&other, range);
			at = other.end;
			function_free(&other);
		} else {
			tried_until = at >= tried_until ? other.end : tried_until;
			does = code_decode_at(code, at++, &instruction) &&
			       is_in(range, instruction.target) &&
			       function_instruction_at(own, instruction.target);
		}
	}
	return does;
}

/* A jump does not change the frame, so the CFI rules out targets whose frame differs. */
static bool may_share_frame(const struct code *code, uint64_t one, uint64_t other)
{
	struct frame_rule a, b;

	return !code_frame_rule(code, one, &a) || !code_frame_rule(code, other, &b) ||
	       (a.base_register == b.base_register && a.offset == b.offset);
}

bool jump_goes_through_got(const struct instruction *jump)
{
	return jump->operand_address && !jump->is_indexed;
}

/*
 * Any other indirect jump goes to an address that the code or its data names whole. Those are
 * found elsewhere, but only in x86 code that is position-independent.
 */
static bool may_compute_target(const struct code *code, const struct function *function,
			       const struct instruction *jump)
{
	GElf_Ehdr header;

	return code->decode != x86_decode || !gelf_getehdr(code->file->elf, &header) ||
	       header.e_type != ET_DYN || jump_is_internal(code, function, jump);
}

static bool jumps_indirectly_into(const struct code *code, const struct function *from,
				  const struct instruction *first, const struct instruction *last)
{
	vector_for_each(jump, &from->instructions) {
		if (jump->flow != FLOW_JUMP || !jump->is_indirect || jump_goes_through_got(jump) ||
		    !may_compute_target(code, from, jump))
			continue;
		for (const struct instruction *target = first; target <= last; target++)
			if (may_share_frame(code, jump->address, target->address))
				return true;
	}
	return false;
}

/* A switch can be in one part of a function, and its cases in the other. */
static bool other_part_jumps_into(struct code *code, const struct function *function,
				  const struct instruction *first, const struct instruction *last)
{
	struct function part = { 0 };
	bool does = false;

	vector_for_each(jump, &function->instructions) {
		if (does || !instruction_jumps_directly(jump) ||
		    function_holds(function, jump->target) || function_holds(&part, jump->target) ||
		    (jump->flow == FLOW_JUMP && code_has_no_frame(code, jump->address)))
			continue;
		does = !code_decode_function(code, jump->target, &part) ||
		       jumps_indirectly_into(code, &part, first, last);
		function_free(&part);
	}
	return does;
}

static bool starts_symbol(const struct code *code, uint64_t address)
{
	const struct symbol *symbol = symtab_find(code->symbols, address);

	return symbol && symbol->start == address;
}

bool jumps_may_enter(struct code *code, const struct function *function,
		     const struct instruction *first, const struct instruction *last)
{
	struct range range = { first->address, instruction_end(last) - 1 };

	if (jumps_directly_into(function, range) ||
	    jumps_indirectly_into(code, function, first, last))
		return true;
	for (const struct instruction *instruction = first; instruction <= last; instruction++)
		if (is_far_target(code, instruction->address) ||
		    starts_symbol(code, instruction->address))
			return true;
	return other_part_jumps_into(code, function, first, last) ||
	       (code->decode == x86_decode && neighbours_jump_into(code, function, range));
}

/* The nearest instruction before `user`, in the same straight line, that writes the register. */
static const struct instruction *last_writer(const struct function *function,
					     const struct instruction *user, int number)
{
	for (const struct instruction *at = user;
	     at > function->instructions.items && user - at < LOOK_BACK;) {
		if ((--at)->flow != FLOW_NEXT)
			break;
		if (at->effects.are_known && (at->effects.written_registers & REGISTER_BIT(number)))
			return at;
	}
	return NULL;
}

/* For a table of absolute addresses, which only code at a fixed address has. */
static bool table_leads_into(const struct code *code, const struct function *function,
			     uint64_t table)
{
	uint64_t entry;

	return code->read(code, table, &entry, sizeof(entry)) && function_holds(function, entry) &&
	       entry != function->start;
}

/*
 * A tail call is made once the frame is gone. Without a frame, a switch shows by its table:
 * compilers add an entry to a base address, and never compute a function's address that way.
 */
bool jump_is_internal(const struct code *code, const struct function *function,
		      const struct instruction *jump)
{
	const struct instruction *source =
		jump->target_register == NO_REGISTER
			? jump
			: last_writer(function, jump, jump->target_register);

	if (jump_goes_through_got(jump))
		return false;
	if (!code_has_no_frame(code, jump->address))
		return true;
	if (!source || source->effects.adds_registers)
		return source != NULL;
	/* Go's tables hold addresses, and its compiler makes no indirect tail calls. */
	return source->is_indexed &&
	       (code->is_go || (source->operand_address &&
				table_leads_into(code, function, source->operand_address)));
}
