/* Scans an x86-64 IFUNC resolver's bytes for instructions that load a function's address. */
#include "probesample/sites/ifunc.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_RESOLVER 4096

/* The scan tries every byte offset, so a result counts only if a function starts there. */
static bool starts_function(struct elf_file *file, uint64_t address)
{
	const struct symbol *symbol = symtab_find(&file->functions, address);
	Dwarf_Addr start = 0;
	Dwarf_Frame *rule;
	uint64_t offset;

	if (!elf_file_offset_of(file, address, &offset))
		return false;
	if (symbol)
		return symbol->start == address;
	/*
	 * A stripped file has no symbol, but the start of a CFI range is an instruction boundary.
	 */
	rule = elf_file_unwind_rule(file, address);
	return rule && dwarf_frame_info(rule, &start, NULL, NULL) >= 0 && start == address;
}

/* lea disp32(%rip), %reg; or, in code that is not position-independent, mov $imm32, %reg. */
static uint64_t address_taken(const uint8_t *code, uint64_t at, bool is_fixed)
{
	int32_t operand;

	if ((code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05) {
		memcpy(&operand, code + 3, sizeof(operand));
		return at + 7 + (uint64_t)operand;
	}
	memcpy(&operand, code + 1, sizeof(operand));
	return is_fixed && (code[0] & 0xf8) == 0xb8 ? (uint32_t)operand : 0;
}

void ifunc_for_each_implementation(struct elf_file *file, const GElf_Sym *resolver,
				   implementation_visitor *visit, void *context)
{
	size_t size = resolver->st_size < LARGEST_RESOLVER ? resolver->st_size : LARGEST_RESOLVER;
	uint8_t code[LARGEST_RESOLVER + 8] = { 0 };
	int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	GElf_Ehdr header;
	uint64_t offset;

	if (fd < 0)
		return;
	if (!gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64 ||
	    !elf_file_offset_of(file, resolver->st_value, &offset) ||
	    pread(fd, code, size, (off_t)offset) != (ssize_t)size)
		size = 0;
	close(fd);
	for (size_t i = 0; i < size; i++) {
		uint64_t address =
			address_taken(code + i, resolver->st_value + i, header.e_type == ET_EXEC);

		if (address && address != resolver->st_value && starts_function(file, address))
			visit(context, address);
	}
}

bool ifunc_leads_to_vdso(const char *name)
{
	return !strcmp(name, "time") || strstr(name, "gettimeofday");
}
