/* Places a module's sections from /sys/module/NAME/sections, and relocates its DWARF. */
#include "lib/symbols/module_file.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#ifdef __x86_64__
#define ABSOLUTE_32 R_X86_64_32
#define ABSOLUTE_64 R_X86_64_64
#else
#define ABSOLUTE_32 R_AARCH64_ABS32
#define ABSOLUTE_64 R_AARCH64_ABS64
#endif

static const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

/* sysfs still lists .init sections after do_free_init() has freed their memory: skip them. */
static uint64_t loaded_address(const char *module, const char *section)
{
	char *text = text_starts_with(section, ".init") || strchr(section, '/')
			     ? NULL
			     : file_read("/sys/module/%s/sections/%s", module, section);
	uint64_t address = text ? strtoull(text, NULL, 16) : 0;

	free(text);
	return address;
}

void module_place_sections(Elf *elf, const char *loaded_as)
{
	uint64_t next = 0x10000;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
			continue;
		header.sh_addr =
			loaded_as ? loaded_address(loaded_as, section_name(elf, &header)) : next;
		next += (header.sh_size + 0xfff) & ~UINT64_C(0xfff);
		gelf_update_shdr(section, &header);
	}
}

uint64_t elf_symbol_address(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Ehdr file;
	GElf_Shdr section;

	if (gelf_getehdr(elf, &file) && file.e_type == ET_REL &&
	    gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section))
		return section.sh_addr + symbol->st_value;
	return symbol->st_value;
}

static void relocate(Elf *elf, Elf_Data *relocations, Elf_Data *symbols, const Elf_Data *target)
{
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info), value;
		size_t size = type == ABSOLUTE_64 ? 8 : type == ABSOLUTE_32 ? 4 : 0;

		if (size > target->d_size || entry.r_offset > target->d_size - size ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			continue;
		value = elf_symbol_address(elf, &symbol) + (uint64_t)entry.r_addend;
		memcpy((char *)target->d_buf + entry.r_offset, &value, size);
	}
}

void module_relocate_dwarf(Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header, target_header;
		const Elf_Data *data;
		Elf_Scn *target;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		target = elf_getscn(elf, header.sh_info);
		if (!gelf_getshdr(target, &target_header) ||
		    !text_starts_with(section_name(elf, &target_header), ".debug_"))
			continue;
		if (target_header.sh_flags & SHF_COMPRESSED)
			elf_compress(target, 0, 0);
		data = elf_getdata(target, NULL);
		if (data && data->d_buf)
			relocate(elf, elf_getdata(section, NULL),
				 elf_getdata(elf_getscn(elf, header.sh_link), NULL), data);
	}
}
