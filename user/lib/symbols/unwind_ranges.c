/* Outlines the functions of a stripped file by the ranges of its .eh_frame entries. */
#include <dwarf.h>

#include "lib/symbols/debug_file.h"
#include "lib/symbols/elf_file.h"

/*
 * libdw does not give an FDE's range. This assumes the encoding that compilers use, a 4-byte
 * PC-relative start and a 4-byte length, and the caller has libdw confirm the result.
 */
static void read_ranges(struct elf_file *file)
{
	Elf_Scn *section = elf_find_section(file->elf, ".eh_frame");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	const unsigned char *identity = (unsigned char *)elf_getident(file->elf, NULL);
	Dwarf_CFI_Entry entry;
	GElf_Shdr header;

	file->has_read_unwind_ranges = true;
	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	for (Dwarf_Off at = 0; !dwarf_next_cfi(identity, data, true, at, &at, &entry);) {
		int32_t range[2];

		if (dwarf_cfi_cie_p(&entry) ||
		    entry.fde.end - entry.fde.start < (long)sizeof(range))
			continue;
		memcpy(range, entry.fde.start, sizeof(range));
		if (range[1] > 0)
			symtab_add(&file->unwind_ranges,
				   header.sh_addr +
					   (uint64_t)(entry.fde.start - (uint8_t *)data->d_buf) +
					   (uint64_t)range[0],
				   (uint64_t)range[1], "", 0);
	}
	symtab_finish(&file->unwind_ranges, 0);
}

const struct symbol *elf_file_unwind_range(struct elf_file *file, uint64_t address)
{
	Dwarf_Addr start = 0, end = 0;
	const struct symbol *range;
	Dwarf_Frame *first, *last;
	bool is_signal_frame = false;

	if (!file || !file->cfi)
		return NULL;
	if (!file->has_read_unwind_ranges)
		read_ranges(file);
	range = symtab_find(&file->unwind_ranges, address);
	first = range ? elf_file_unwind_rule(file, range->start) : NULL;
	last = first ? elf_file_unwind_rule(file, range->start + range->size - 1) : NULL;
	if (!last)
		return NULL;
	dwarf_frame_info(first, &start, NULL, &is_signal_frame);
	dwarf_frame_info(last, NULL, &end, NULL);
	/* The FDE of a signal trampoline starts one byte early. */
	return start == range->start && end == start + range->size && !is_signal_frame ? range
										       : NULL;
}
