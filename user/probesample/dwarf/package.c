/*
 * libdw reads a .dwp only from elfutils 0.191 on, so each unit is given to it as a .dwo file.
 *
 * One memfd holds the package's sections. For each unit it gets new section headers, which cover
 * only that unit's parts; libelf keeps to the headers that it found when it opened the file.
 */
#include "probesample/dwarf/package.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/symbols/sections.h"
#include "probesample/dwarf/open.h"
#include "probesample/dwarf/package_index.h"

/* `column` is a DW_SECT number. With 0, all units share the section. */
static const struct {
	const char *name;
	uint32_t column, version;
} sections[] = {
	{ ".debug_str.dwo" },
	{ ".debug_info.dwo", 1 },
	{ ".debug_abbrev.dwo", 3 },
	{ ".debug_line.dwo", 4 },
	{ ".debug_loc.dwo", 5, 2 },
	{ ".debug_loclists.dwo", 5, 5 },
	{ ".debug_str_offsets.dwo", 6 },
	{ ".debug_rnglists.dwo", 8, 5 },
};

struct package {
	int fd;
	uint64_t size;
	Elf64_Ehdr header;
	/* The null section, the names' own, and one for each of `sections`. */
	Elf64_Shdr whole[2 + ARRAY_SIZE(sections)];
	void *index;
	size_t index_size;
};

/* Returns the offset, or 0 on failure. */
static uint64_t append(struct package *package, const void *data, size_t size)
{
	uint64_t start = package->size;

	package->size += (size + 7) & ~7UL;
	for (ssize_t done = 0, written; (size_t)done < size; done += written) {
		written = pwrite(package->fd, (const char *)data + done, size - (size_t)done,
				 (off_t)start + done);
		if (written <= 0)
			return 0;
	}
	return start;
}

static void copy_sections(struct package *package, Elf *elf)
{
	char names[256] = "", *next = names + 1;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const Elf_Data *data = section_unpacked(elf_find_section(elf, sections[i].name));
		uint64_t offset = data ? append(package, data->d_buf, data->d_size) : 0;

		if (offset)
			package->whole[2 + i] =
				(Elf64_Shdr){ (Elf64_Word)(next - names), SHT_PROGBITS,
					      .sh_offset = offset, .sh_size = data->d_size };
		next = stpcpy(next, sections[i].name) + 1;
	}
	package->whole[1] = (Elf64_Shdr){ 0, SHT_STRTAB, .sh_size = sizeof(names),
					  .sh_offset = append(package, names, sizeof(names)) };
}

static struct package *open_at(char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Elf *elf = fd < 0 ? NULL : elf_begin_reading(fd);
	const Elf_Data *index = section_unpacked(elf_find_section(elf, ".debug_cu_index"));
	struct package *package = NULL;

	if (index && elf64_getehdr(elf)) {
		package = xcalloc(1, sizeof(*package));
		*package = (struct package){ memfd_create("dwp", MFD_CLOEXEC), sizeof(Elf64_Ehdr),
					     *elf64_getehdr(elf), .index_size = index->d_size,
					     .index = xmemdup(index->d_buf, index->d_size) };
		copy_sections(package, elf);
	}
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	free(path);
	return package;
}

struct package *package_open(const struct elf_file *file)
{
	char *real = *file->root ? xstrdup(file->path_in_root ?: file->path)
				 : realpath(file->path, NULL);
	const char *path = real ?: file->path;
	struct package *package =
		open_at(xasprintf("%s%s.dwp", file->root, path))
			?: open_at(xasprintf("%s/usr/lib/debug%s.dwp", file->root, path));

	free(real);
	return package || !file->debug_path ? package
					    : open_at(xasprintf("%s.dwp", file->debug_path));
}

static bool show_only(struct package *package, const struct package_unit *unit)
{
	Elf64_Shdr own[ARRAY_SIZE(package->whole)];

	memcpy(own, package->whole, sizeof(own));
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		uint64_t offset = unit->parts[sections[i].column].offset,
			 size = unit->parts[sections[i].column].size;
		Elf64_Shdr *section = &own[2 + i];

		if (!sections[i].column)
			continue;
		if (!size || (sections[i].version && sections[i].version != unit->version)) {
			*section = own[0];
			continue;
		}
		if (offset + size > section->sh_size)
			return false;
		section->sh_offset += offset;
		section->sh_size = size;
	}
	package->header.e_phnum = 0;
	package->header.e_shnum = ARRAY_SIZE(own);
	package->header.e_shstrndx = 1;
	package->header.e_shoff = append(package, own, sizeof(own));
	return package->header.e_shoff &&
	       pwrite(package->fd, &package->header, sizeof(package->header), 0) > 0;
}

/* libdw opens the path that the skeleton names, so its string section is replaced meanwhile. */
bool package_find_unit(struct package *package, Dwarf_Die *skeleton, const char *name,
		       Dwarf_Die *split)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
	Elf_Data *strings = elf_getdata(elf_find_section(elf, ".debug_str"), NULL), kept;
	struct package_unit unit;
	uint64_t id, offset;

	if (!package || !strings ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) ||
	    !package_index_find(package->index, package->index_size, id, &unit))
		return false;
	kept = *strings;
	offset = (uintptr_t)name - (uintptr_t)kept.d_buf;
	if (offset >= kept.d_size || !show_only(package, &unit))
		return false;
	strings->d_buf = xcalloc(kept.d_size + 32, 1);
	snprintf((char *)strings->d_buf + offset, 32, "/proc/self/fd/%d", package->fd);
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
	free(strings->d_buf);
	*strings = kept;
	return split->addr != NULL;
}
