/* Scans a unit's raw bytes for a name, either inline or as its offset in .debug_str. */
#include "probesample/dwarf/prefilter.h"

#include "lib/symbols/debug_file.h"

struct unit_prefilter prefilter_for(const struct debug_info *info, const char *name)
{
	Elf *elf = dwarf_getelf(info->dwarf);
	const Elf_Data *strings = elf_getdata(elf_find_section(elf, ".debug_str"), NULL);
	struct unit_prefilter prefilter = { info };
	const char *start, *end, *at;

	/* With these sections, DIEs can refer to a string by index or in another file. */
	if (!name || !strings || !strings->d_buf || elf_find_section(elf, ".debug_str_offsets") ||
	    elf_find_section(elf, ".gnu_debugaltlink") || elf_find_section(elf, ".debug_sup"))
		return prefilter;
	start = strings->d_buf;
	end = start + strings->d_size;
	for (at = start; (at = memmem(at, (size_t)(end - at), name, strlen(name) + 1)); at++) {
		if (prefilter.count == MAX_STRING_OFFSETS)
			return prefilter;
		prefilter.offsets[prefilter.count++] = (uint32_t)(at - start);
	}
	prefilter.name = name;
	return prefilter;
}

/* memchr() is vectorised, whereas memmem() is slow for a 4-byte needle. */
static bool holds_offset(const char *at, const char *end, uint32_t offset)
{
	for (; (at = memchr(at, (int)(offset & 0xff), (size_t)(end - at))); at++)
		if ((size_t)(end - at) >= sizeof(offset) && !memcmp(at, &offset, sizeof(offset)))
			return true;
	return false;
}

bool prefilter_passes(const struct unit_prefilter *prefilter, size_t unit)
{
	const struct debug_info *info = prefilter->info;
	const Dwarf_Die *own = &info->units.items[unit], *next = own + 1;

	if (!prefilter->name || unit + 1 == info->units.count || next->addr <= own->addr ||
	    dwarf_cu_getdwarf(own->cu) != info->dwarf || dwarf_cu_getdwarf(next->cu) != info->dwarf)
		return true;
	for (size_t i = 0; i < prefilter->count; i++)
		if (holds_offset(own->addr, next->addr, prefilter->offsets[i]))
			return true;
	return memmem(own->addr, (size_t)((char *)next->addr - (char *)own->addr), prefilter->name,
		      strlen(prefilter->name) + 1) != NULL;
}
