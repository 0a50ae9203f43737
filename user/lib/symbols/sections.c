/* Thin helpers over libelf. */
#include "lib/symbols/sections.h"

#include <string.h>
#include <sys/stat.h>

Elf *elf_begin_reading(int fd)
{
	struct stat status;
	Elf *elf;

	elf_version(EV_CURRENT);
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *own = gelf_getshdr(section, &header)
					  ? elf_strptr(elf, names, header.sh_name)
					  : NULL;

		if (own && !strcmp(own, name))
			return section;
	}
	return NULL;
}

static bool has_bytes(struct cursor section, const char *bytes, size_t size)
{
	return memmem(section.next, (size_t)(section.end - section.next), bytes, size) != NULL;
}

bool elf_section_has_text(Elf *elf, const char *name, const char *text)
{
	return has_bytes(elf_section_cursor(elf, name), text, strlen(text));
}

bool elf_section_has_name(Elf *elf, const char *name, const char *text)
{
	return has_bytes(elf_section_cursor(elf, name), text, strlen(text) + 1);
}

bool elf_has_dwarf(Elf *elf)
{
	return elf_find_section(elf, ".debug_info") || elf_find_section(elf, ".zdebug_info");
}

struct cursor elf_section_cursor(Elf *elf, const char *name)
{
	const Elf_Data *data = elf_getdata(elf_find_section(elf, name), NULL);

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over("", 0);
}
