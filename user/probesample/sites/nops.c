/* Finds sites on 5-byte nops, and scans for jumps to choose a safe neighbouring instruction. */
#include "probesample/sites/nops.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "probesample/dwarf/lines.h"
#include "probesample/sites/x86.h"

#define NOP5_LENGTH 5
/* Compilers align a jump's target to this, or to a multiple of it. */
#define LABEL_ALIGNMENT 8

/* A site on a 5-byte nop. */
struct nop {
	struct site *site;
	/* The address after this nop and any 5-byte nops that directly follow it. */
	uint64_t end;
	/* Whether a direct jump may lead to the site, or to `end`. */
	bool start_is_target, end_is_target;
};

/* The bytes of an executable segment, or of one function. */
struct code {
	uint64_t address;
	size_t size;
	uint8_t *bytes;
};

static bool is_nop5(const struct x86_instruction *instruction)
{
	return instruction->is_nop && instruction->length == NOP5_LENGTH;
}

/* Returns the length in bytes of the run of 5-byte nops at `offset`. */
static size_t measure_nops(int fd, uint64_t offset)
{
	struct x86_instruction instruction;
	uint8_t bytes[NOP5_LENGTH];
	size_t length = 0;

	while (pread(fd, bytes, sizeof(bytes), (off_t)(offset + length)) == sizeof(bytes) &&
	       x86_decode(bytes, sizeof(bytes), &instruction) && is_nop5(&instruction))
		length += NOP5_LENGTH;
	return length;
}

/* Where a direct jump would lead if it started at this byte; or 0. */
static uint64_t jump_target(const struct code *code, size_t at)
{
	const uint8_t *bytes = code->bytes + at;
	size_t left = code->size - at, opcode_size = bytes[0] == 0x0f ? 2 : 1;
	int32_t distance;

	if (left >= 2 && (bytes[0] == 0xeb || bytes[0] >> 4 == 7 || (bytes[0] & 0xfc) == 0xe0))
		return code->address + at + 2 + (uint64_t)(int8_t)bytes[1];
	if (left < opcode_size + 4 ||
	    (bytes[0] != 0xe9 && (bytes[0] != 0x0f || bytes[1] >> 4 != 8)))
		return 0;
	memcpy(&distance, bytes + opcode_size, sizeof(distance));
	return code->address + at + opcode_size + 4 + (uint64_t)distance;
}

/* Tries every byte as the start of a jump: at worst, a false match makes a site be skipped. */
static void mark_targets(const struct code *code, struct table *targets)
{
	for (size_t at = 0; at < code->size; at++) {
		uint64_t target = jump_target(code, at);
		bool *is_target = target ? table_find(targets, &target, sizeof(target)) : NULL;

		if (is_target)
			*is_target = true;
	}
}

/* Looks for an indirect jmp, as a switch compiles to. One through the GOT leaves the function. */
static bool may_jump_indirectly(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++)
		if (bytes[i] == 0xff && bytes[i + 1] != 0x25 &&
		    ((bytes[i + 1] & 0xf8) == 0xe0 || (bytes[i + 1] & 0xf8) == 0x20))
			return true;
	return false;
}

/*
 * Finds the instruction before `address`, by decoding from the nearest line table address. Returns
 * false if that is uncertain, or if the instruction is a branch or another 5-byte nop.
 */
static bool find_previous(struct debug_info *info, const struct code *function, uint64_t address,
			  struct x86_instruction *previous)
{
	struct code_point point;
	uint64_t at, after;

	if (!info || !search_address(info, address - 1, &point) ||
	    point_has_unreliable_lines(&point))
		return false;
	point_instruction_bounds(&point, &at, &after);
	if (at < function->address || at >= address)
		return false;
	for (; at < address; at += previous->length)
		if (!x86_decode(function->bytes + (at - function->address), address - at, previous))
			return false;
	return !previous->branches && !is_nop5(previous);
}

static void move_probe(struct site *site, int64_t distance)
{
	site->probe_distance = distance;
	site->file_offset += (uint64_t)distance;
}

static bool place_beside(const struct nop *nop, const struct code *function,
			 struct debug_info *info)
{
	bool has_switch = may_jump_indirectly(function->bytes, function->size);
	struct site *site = nop->site;
	struct x86_instruction previous;

	if (!nop->end_is_target && nop->end < function->address + function->size &&
	    !(has_switch && nop->end % LABEL_ALIGNMENT == 0)) {
		move_probe(site, (int64_t)(nop->end - site->address));
		return true;
	}
	/* What follows the nop is probably a loop head, which runs more often. Try just before. */
	if (nop->start_is_target || has_switch || site->kind == SITE_ENTRY ||
	    !find_previous(info, function, site->address, &previous))
		return false;
	move_probe(site, -(int64_t)previous.length);
	site->unwritten_registers = previous.written_registers;
	site->has_unwritten_memory = previous.writes_memory;
	return true;
}

/* The result's `bytes` is NULL if the code cannot be read. */
static struct code read_code(int fd, const struct elf_file *file, uint64_t address, size_t size)
{
	struct code code = { address, size };
	uint64_t offset;

	if (!elf_file_offset_of(file, address, &offset) || size > (uint64_t)file->status.st_size)
		return code;
	code.bytes = xcalloc(size + 1, 1);
	if (pread(fd, code.bytes, size, (off_t)offset) != (ssize_t)size) {
		free(code.bytes);
		code.bytes = NULL;
	}
	return code;
}

/* Scans all of the file's code, since a function's .cold part jumps back from far away. */
static bool find_targets(int fd, const struct elf_file *file, struct table *targets)
{
	bool is_whole = true;

	vector_for_each(segment, &file->code_segments) {
		struct code code = read_code(fd, file, segment->p_vaddr, segment->p_filesz);

		is_whole &= code.bytes != NULL;
		if (code.bytes)
			mark_targets(&code, targets);
		free(code.bytes);
	}
	return is_whole;
}

static bool *target_flag(struct table *targets, uint64_t address)
{
	return table_get(targets, &address, sizeof(address), sizeof(bool), NULL);
}

int sites_avoid_nops(struct sites *sites, struct elf_file *file, struct debug_info *info)
{
	VECTOR(struct nop) nops = { 0 };
	struct table targets = { 0 };
	GElf_Ehdr header;
	bool knows_targets;
	int fd;

	if (!gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64)
		return 0;
	fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot read %s", file->path);
	vector_for_each(site, &sites->all) {
		size_t length = site->skipped ? 0 : measure_nops(fd, site->file_offset);

		if (length) {
			*vector_push(&nops) = (struct nop){ site, site->address + length };
			target_flag(&targets, site->address);
			target_flag(&targets, site->address + length);
		}
	}
	knows_targets = nops.count && find_targets(fd, file, &targets);
	vector_for_each(nop, &nops) {
		const struct symbol *symbol = symtab_find(&file->functions, nop->site->address);
		struct code function = { 0 };

		if (symbol && knows_targets)
			function = read_code(fd, file, symbol->start, symbol->size);
		nop->start_is_target = *target_flag(&targets, nop->site->address);
		nop->end_is_target = *target_flag(&targets, nop->end);
		if (!function.bytes || !place_beside(nop, &function, info))
			nop->site->skipped =
				"a probe on its 5-byte nop can corrupt the program, and no "
				"neighbouring instruction is sure to run as often";
		free(function.bytes);
	}
	table_clear(&targets, NULL);
	vector_free(&nops);
	close(fd);
	return 0;
}
