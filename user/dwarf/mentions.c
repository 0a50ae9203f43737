#include "dwarf/mentions.h"

#include "symbols/debug_file.h"

struct mentions mentions_of(const struct debug_info *info, const char *name)
{
	Elf *elf = dwarf_getelf(info->dwarf);
	const Elf_Data *strings = elf_getdata(elf_find_section(elf, ".debug_str"), NULL);
	struct mentions mentions = { info };
	const char *start, *end, *at;

	/* These name strings in other ways than by their offset here. */
	if (!name || !strings || !strings->d_buf || elf_find_section(elf, ".debug_str_offsets") ||
	    elf_find_section(elf, ".gnu_debugaltlink") || elf_find_section(elf, ".debug_sup"))
		return mentions;
	start = strings->d_buf;
	end = start + strings->d_size;
	for (at = start; (at = memmem(at, (size_t)(end - at), name, strlen(name) + 1)); at++) {
		if (mentions.count == MAX_SPELLINGS)
			return mentions;
		mentions.offsets[mentions.count++] = (uint32_t)(at - start);
	}
	mentions.name = name;
	return mentions;
}

/* memchr() is vectorised, and memmem() slow for so short a needle. */
static bool holds_offset(const char *at, const char *end, uint32_t offset)
{
	for (; (at = memchr(at, (int)(offset & 0xff), (size_t)(end - at))); at++)
		if ((size_t)(end - at) >= sizeof(offset) && !memcmp(at, &offset, sizeof(offset)))
			return true;
	return false;
}

bool mentions_may_be_in(const struct mentions *mentions, size_t unit)
{
	const struct debug_info *info = mentions->info;
	const Dwarf_Die *own = &info->units.items[unit], *next = own + 1;

	if (!mentions->name || unit + 1 == info->units.count || next->addr <= own->addr ||
	    dwarf_cu_getdwarf(own->cu) != info->dwarf || dwarf_cu_getdwarf(next->cu) != info->dwarf)
		return true;
	for (size_t i = 0; i < mentions->count; i++)
		if (holds_offset(own->addr, next->addr, mentions->offsets[i]))
			return true;
	return memmem(own->addr, (size_t)((char *)next->addr - (char *)own->addr), mentions->name,
		      strlen(mentions->name) + 1) != NULL;
}
