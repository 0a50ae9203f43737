/* Finds a function's bounds by its symbol or FDE, reads its bytes, and checks how they decode. */
#include "probesample/code/code.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/host/registers.h"
#include "probesample/code/safety.h"

static bool read_segment(const struct code *code, const GElf_Phdr *segment, uint64_t address,
			 void *into, size_t size)
{
	uint64_t at = address - segment->p_vaddr;

	return at < segment->p_filesz && size <= segment->p_filesz - at &&
	       pread(code->fd, into, size, (off_t)(segment->p_offset + at)) == (ssize_t)size;
}

static bool read_file(const struct code *code, uint64_t address, void *into, size_t size)
{
	GElf_Phdr other;

	vector_for_each(segment, &code->file->code_segments)
		if (read_segment(code, segment, address, into, size))
			return true;
	for (int i = 0; gelf_getphdr(code->file->elf, i, &other); i++)
		if (other.p_type == PT_LOAD && read_segment(code, &other, address, into, size))
			return true;
	return false;
}

int code_open(struct code *code, struct elf_file *file)
{
	GElf_Ehdr header = { 0 };

	gelf_getehdr(file->elf, &header);
	*code = (struct code){ header.e_machine == EM_X86_64 ? x86_decode : arm64_decode,
			       &file->functions,
			       read_file,
			       file,
			       -1,
			       elf_file_is_go(file),
			       .avoids_calls = host_has_shadow_stacks() };
	if (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)
		return error_usage("%s is not for x86-64 or arm64", file->path);
	code->fd = elf_file_reopen(file);
	return code->fd < 0 ? error_system(errno, "cannot read %s", file->path) : 0;
}

void code_close(struct code *code)
{
	if (code->file && code->fd >= 0)
		close(code->fd);
	free(code->far_targets);
	vector_free(&code->restartable);
	*code = (struct code){ 0 };
}

bool code_find_function(struct code *code, uint64_t address, struct function *function)
{
	const struct symbol *symbol = symtab_find(code->symbols, address), *range = symbol;

	/* A symbol without a size has been given one byte. */
	if (!symbol || symbol->size == 1)
		range = elf_file_unwind_range(code->file, address) ?: symbol;
	*function = (struct function){ 0 };
	if (!range)
		return false;
	function->start = range->start;
	function->end = range->start + range->size;
	if (symbol && symbol->start == range->start)
		function->name = intern(symtab_name(code->symbols, symbol));
	return true;
}

const struct instruction *function_instruction_over(const struct function *function,
						    uint64_t address)
{
	size_t low = 0, high = function->instructions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (function->instructions.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < function->end ? &function->instructions.items[low - 1] : NULL;
}

const struct instruction *function_instruction_at(const struct function *function, uint64_t address)
{
	const struct instruction *found = function_instruction_over(function, address);

	return found && found->address == address ? found : NULL;
}

static bool leads_to_instruction(const struct function *function, uint64_t target)
{
	const struct instruction *found = function_instruction_over(function, target);

	return !found || found->address == target ||
	       (found->starts_with_lock && found->address + 1 == target);
}

/* Whether the instruction is run into, or jumped to directly, from within the function. */
static bool is_reached(const struct function *function, const struct instruction *instruction)
{
	const struct instruction *before = instruction;

	while (before > function->instructions.items && (--before)->is_nop)
		;
	if (before == instruction || instruction_falls_through(before) || before->flow == FLOW_TRAP)
		return true;
	vector_for_each(other, &function->instructions)
		if (other->target == instruction->address)
			return true;
	return false;
}

/*
 * Assembly code can have a table among its instructions, which may decode by chance. The sign is an
 * operand that points at bytes that nothing reaches, unless those can be a computed goto's label.
 */
static bool holds_data(const struct function *function)
{
	bool has_indirect_jump = false;

	vector_for_each(instruction, &function->instructions)
		has_indirect_jump |= instruction->flow == FLOW_JUMP && instruction->is_indirect;
	vector_for_each(instruction, &function->instructions) {
		uint64_t operand = instruction->operand_address;
		const struct instruction *named = function_instruction_over(function, operand);

		if (named && (named->address != operand ||
			      (!has_indirect_jump && !is_reached(function, named))))
			return true;
	}
	return false;
}

static bool decode_bytes(const struct code *code, struct function *function, const uint8_t *bytes)
{
	for (uint64_t at = function->start; at < function->end;) {
		struct instruction *instruction = vector_push(&function->instructions);

		if (!code->decode(bytes + (at - function->start), function->end - at, at,
				  instruction))
			return false;
		at += instruction->length;
	}
	vector_for_each(instruction, &function->instructions)
		if (!leads_to_instruction(function, instruction->target))
			return false;
	/* On arm64, data hides no boundary, and would have to equal a branch to be probed. */
	return code->decode == arm64_decode || !holds_data(function);
}

/*
 * With DYNAMIC_FTRACE_WITH_CALL_OPS, an arm64 kernel keeps a pointer just before each function.
 * kallsyms has no sizes, so that seems to end the function before. No instruction is like its top.
 */
static void drop_ftrace_pointer(const struct code *code, struct function *function)
{
	uint64_t last;

	if (!code->file && code->decode == arm64_decode &&
	    function->end - function->start > sizeof(last) &&
	    code->read(code, function->end - sizeof(last), &last, sizeof(last)) &&
	    last >> 48 == 0xffff)
		function->end -= sizeof(last);
}

bool code_decode_function(struct code *code, uint64_t address, struct function *function)
{
	uint8_t *bytes;
	bool is_clean;
	size_t size;

	if (!code_find_function(code, address, function))
		return false;
	drop_ftrace_pointer(code, function);
	size = function->end - function->start;
	if (size > LARGEST_FUNCTION)
		return false;
	bytes = xcalloc(size, 1);
	is_clean = code->read(code, function->start, bytes, size) &&
		   decode_bytes(code, function, bytes);
	free(bytes);
	if (!is_clean)
		function_free(function);
	return is_clean;
}

bool code_decode_at(const struct code *code, uint64_t address, struct instruction *instruction)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	size_t size = sizeof(bytes);

	/* The code may end before the longest instruction would. */
	while (size && !code->read(code, address, bytes, size))
		size--;
	return size && code->decode(bytes, size, address, instruction);
}

bool code_frame_rule(const struct code *code, uint64_t address, struct frame_rule *rule)
{
	Dwarf_Frame *frame = code->file ? elf_file_unwind_rule(code->file, address) : NULL;
	struct go_function go;
	Dwarf_Op *ops;
	size_t count;

	if (code->file && go_function_at(code->file->go, address, &go)) {
		*rule = (struct frame_rule){ REGISTER_SP, go_value_at(&go, GO_FRAME_SIZE, address) +
								  (int64_t)ENTRY_CFA_OFFSET };
		return true;
	}
	if (!frame || dwarf_frame_cfa(frame, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_bregx)
		return false;
	*rule = (struct frame_rule){ (unsigned int)ops->number, (int64_t)ops->number2 };
	return true;
}

bool code_is_entered_by_call(const struct code *code, uint64_t address)
{
	Dwarf_Frame *frame = elf_file_unwind_rule(code->file, address);
	Dwarf_Op room[3], *ops = NULL;
	struct frame_rule rule;
	bool is_signal_frame;
	size_t count;

	if (!code_frame_rule(code, address, &rule) || !code_has_no_frame(code, address) || !frame ||
	    dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, &is_signal_frame), room,
				 &ops, &count) ||
	    is_signal_frame)
		return false;
	/*
	 * With no operations, a NULL list says that the register is unchanged, and another, lost.
	 */
	if (code->decode == arm64_decode)
		return !count && !ops;
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	       ops[1].atom == DW_OP_plus_uconst &&
	       (int64_t)ops[1].number == -(int64_t)sizeof(uint64_t);
}

bool code_has_no_frame(const struct code *code, uint64_t address)
{
	struct frame_rule rule;

	return !code_frame_rule(code, address, &rule) ||
	       (rule.base_register == REGISTER_SP && rule.offset == ENTRY_CFA_OFFSET);
}

void function_free(struct function *function)
{
	vector_free(&function->instructions);
}
