#include "dwarf/info.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/debug_file.h"
#include "symbols/module_file.h"

/* Not if it has been overwritten since its symbols were read. */
static int reopen_kept(const struct elf_file *file)
{
	struct stat status;

	if (fstat(file->dwarf_fd, &status) || clock_ns_of(status.st_mtim) != file->dwarf_date)
		return -1;
	return fcntl(file->dwarf_fd, F_DUPFD_CLOEXEC, 0);
}

/* Mapped, and the descriptor stays open: libdw finds .dwo files through it. */
static Dwarf *open_dwarf(const char *path, const struct elf_file *file)
{
	int fd = file && file->dwarf_fd ? reopen_kept(file) : open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	Dwarf *dwarf = NULL;

	if (elf && file && file->is_module) {
		module_place_sections(elf, file->loaded_module);
		module_relocate_dwarf(elf);
	}
	if (elf)
		dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (dwarf)
		return dwarf;
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/* dwz moves what files share to one more. libdw would take it without checking its build id. */
static bool attach_shared_part(Dwarf *dwarf, const char *path, const struct elf_file *file)
{
	const void *bytes;
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
	struct build_id id = build_id_from(bytes, size);
	Dwarf *shared;
	char *found;

	if (size <= 0)
		return true;
	found = debug_file_find_shared(path, file->root, name, &id);
	shared = found ? open_dwarf(found, NULL) : NULL;
	free(found);
	if (shared)
		dwarf_setalt(dwarf, shared);
	else
		error_failed("its DWARF needs %s, which is missing or of another build", name);
	return shared != NULL;
}

struct debug_info *debug_info_open(struct elf_file *file)
{
	const char *path = file->debug_path ?: file->path;
	Dwarf *dwarf = open_dwarf(path, file);
	struct debug_info *info;
	Dwarf_Die unit, split;
	Dwarf_CU *next = NULL;
	uint8_t kind;

	if (!dwarf) {
		error_failed("no DWARF");
		return NULL;
	}
	if (!attach_shared_part(dwarf, path, file))
		return NULL;
	info = xcalloc(1, sizeof(*info));
	info->file = file;
	info->dwarf = dwarf;
	while (!dwarf_get_units(dwarf, next, &next, NULL, &kind, &unit, &split)) {
		if (kind == DW_UT_skeleton && split.addr)
			*vector_push(&info->units) = split;
		else if (unit.addr && (kind == DW_UT_compile || kind == DW_UT_partial))
			*vector_push(&info->units) = unit;
		debug_info_release(info, info->units.count - 2);
	}
	if (info->units.count)
		return info;
	free(info);
	error_failed("no DWARF that can be read");
	return NULL;
}

void debug_info_release(const struct debug_info *info, size_t unit)
{
	/* A fault brings in this much around its page. */
	const uintptr_t fault_around = 65536;
	uintptr_t start, end, map;
	size_t size = 0;

	/* A module's pages hold its relocations; compressed sections are not in the mapping. */
	if (unit >= info->units.count || unit + 1 == info->units.count || info->file->is_module)
		return;
	map = (uintptr_t)elf_rawfile(dwarf_getelf(info->dwarf), &size);
	start = (uintptr_t)info->units.items[unit].addr & -fault_around;
	end = (uintptr_t)info->units.items[unit + 1].addr & -fault_around;
	if (start >= map + fault_around && start < end && end + fault_around <= map + size)
		madvise((void *)start, end - start, MADV_DONTNEED);
}

bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target) != NULL;
}

Dwarf_Die die_origin(Dwarf_Die die)
{
	Dwarf_Attribute found;
	Dwarf_Die origin;

	for (int hops = 0; hops < 8; hops++) {
		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &found), &origin))
			break;
		die = origin;
	}
	return die;
}

const char *die_text(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) ? otherwise
										     : value;
}

bool die_entry(const struct debug_info *info, Dwarf_Die *die, uint64_t *address)
{
	Dwarf_Addr base, start, end, entry = 0;
	Dwarf_Attribute found;
	uint64_t offset;

	if (dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &found), &entry) &&
	    dwarf_lowpc(die, &entry) && dwarf_ranges(die, 0, &base, &start, &end) > 0)
		entry = start;
	*address = entry;
	/* The linker leaves what it has discarded at 0, or at some other address outside the code.
	 */
	return entry >= sizeof(Elf64_Ehdr) && elf_file_offset_of(info->file, entry, &offset);
}

/* dwarf_decl_file() takes file 0 for none, but from DWARF 5 on it is the unit's own. */
const char *die_file(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) ||
	    !dwarf_cu_die(found.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}
