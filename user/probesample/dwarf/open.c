/* Prepares the sections that libdw cannot read as they are, and attaches dwz's shared file. */
#include "probesample/dwarf/open.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/module_file.h"
#include "probesample/dwarf/supplementary.h"

#define COMPRESSED_WITH_ZSTD 2
#define LARGEST_SECTION (UINT64_C(16) << 30)

/* Returns -1 if the file has been overwritten since its symbols were read. */
static int dup_dwarf_fd(const struct elf_file *file)
{
	struct stat status;

	if (fstat(file->dwarf_fd, &status) || clock_ns_of(status.st_mtim) != file->dwarf_mtime)
		return -1;
	return fcntl(file->dwarf_fd, F_DUPFD_CLOEXEC, 0);
}

/* libelf reads zstd only from elfutils 0.189 on, and only if it was built to. */
Elf_Data *section_unpacked(Elf_Scn *section)
{
	GElf_Chdr packing;
	GElf_Shdr header;
	Elf_Data *data;
	void *bytes;

	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return NULL;
	if (!(header.sh_flags & SHF_COMPRESSED))
		return elf_getdata(section, NULL);
	if (!gelf_getchdr(section, &packing) || packing.ch_size > LARGEST_SECTION)
		return NULL;
	if (packing.ch_type != COMPRESSED_WITH_ZSTD)
		return elf_compress(section, 0, 0) < 0 ? NULL : elf_getdata(section, NULL);
	data = elf_getdata(section, NULL);
	bytes = data->d_size >= sizeof(packing) ? malloc(packing.ch_size) : NULL;
	if (!bytes || ZSTD_decompress(bytes, packing.ch_size, (char *)data->d_buf + sizeof(packing),
				      data->d_size - sizeof(packing)) != packing.ch_size) {
		free(bytes);
		return NULL;
	}
	data->d_buf = bytes;
	data->d_type = ELF_T_BYTE;
	data->d_size = header.sh_size = packing.ch_size;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	return gelf_update_shdr(section, &header) ? data : NULL;
}

/* libdw's check_section() silently skips a section that it cannot unpack. */
static bool unpack_sections(Elf *elf)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name && text_starts_with(name, ".debug_") &&
		    (header.sh_flags & SHF_COMPRESSED) && header.sh_type != SHT_NOBITS &&
		    !section_unpacked(section)) {
			error_failed("its %s cannot be unpacked (it is damaged, over 16 GB, or "
				     "neither zlib nor zstd)",
				     name);
			return false;
		}
	}
	return true;
}

/* The descriptor stays open, because libdw uses it to find the directory of .dwo files. */
static Dwarf *open_dwarf(const char *path, const struct elf_file *file)
{
	int fd = file && file->dwarf_fd ? dup_dwarf_fd(file) : open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	Dwarf *dwarf = NULL;

	if (!elf) {
		error_failed("it cannot be opened again, or has changed");
	} else if (unpack_sections(elf)) {
		if (file && file->is_module) {
			module_place_sections(elf, file->loaded_module);
			module_relocate_dwarf(elf);
		}
		dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		if (dwarf)
			return dwarf;
		if (elf_has_dwarf(elf))
			error_failed("its DWARF cannot be read (%s)", dwarf_errmsg(-1));
		else
			error_failed(NO_DWARF);
	}
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/*
 * dwz moves DIEs that several files share into the file that .gnu_debugaltlink or .debug_sup names.
 * Open that file here, because libdw's find_debug_altlink() does not check its build id.
 */
static bool attach_dwz_file(Dwarf *dwarf, const char *path, const struct elf_file *file)
{
	const void *bytes;
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
	struct build_id id = size > 0 ? build_id_from(bytes, size)
				      : debug_sup_checksum(dwarf_getelf(dwarf), &name);
	Dwarf *shared;
	char *found;

	if (!name || !*name)
		return true;
	if (size <= 0)
		supplementary_convert_references(dwarf);
	found = debug_file_find_shared(path, file->root, name, &id);
	shared = found ? open_dwarf(found, NULL) : NULL;
	if (shared)
		dwarf_setalt(dwarf, shared);
	else if (found)
		error_failed("its DWARF needs %s: %s", found, error_message());
	else
		error_failed("its DWARF needs %s, which is missing or of another build", name);
	free(found);
	return shared != NULL;
}

Dwarf *dwarf_open_for(const struct elf_file *file)
{
	const char *path = file->debug_path ?: file->path;
	Dwarf *dwarf = open_dwarf(path, file);

	return dwarf && attach_dwz_file(dwarf, path, file) ? dwarf : NULL;
}
