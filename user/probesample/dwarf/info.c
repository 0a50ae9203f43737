/* Opens DWARF with libdw, including dwz and .dwo files, and lists its compilation units. */
#include "probesample/dwarf/info.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/module_file.h"

size_t die_walk_errors;

/* Returns -1 if the file has been overwritten since its symbols were read. */
static int dup_dwarf_fd(const struct elf_file *file)
{
	struct stat status;

	if (fstat(file->dwarf_fd, &status) || clock_ns_of(status.st_mtim) != file->dwarf_mtime)
		return -1;
	return fcntl(file->dwarf_fd, F_DUPFD_CLOEXEC, 0);
}

/*
 * Names the compression of a section that dwarf_begin_elf() left compressed, or returns NULL.
 * libdw's check_section() silently skips what it cannot decompress, such as zstd in elfutils 0.188.
 */
static const char *remaining_compression(Elf *elf)
{
	static const char *const needed[] = {
		".debug_info",	      ".debug_abbrev",	 ".debug_str",
		".debug_line",	      ".debug_line_str", ".debug_addr",
		".debug_str_offsets", ".debug_rnglists", ".debug_ranges",
	};
	const GElf_Word zstd = 2;
	GElf_Chdr header;

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (gelf_getchdr(elf_find_section(elf, needed[i]), &header))
			return header.ch_type == zstd ? "zstd" : "an unknown or damaged encoding";
	return NULL;
}

static void explain_failure(Elf *elf, const char *compression)
{
	if (compression)
		error_failed("its DWARF is compressed with %s, which this build cannot read "
			     "(objcopy --decompress-debug-sections unpacks it)",
			     compression);
	else if (elf && elf_find_section(elf, ".debug_info"))
		error_failed("its DWARF cannot be read (%s)", dwarf_errmsg(-1));
	else
		error_failed(NO_DWARF);
}

/*
 * The descriptor stays open, because libdw uses it to find the directory of .dwo files. Returns
 * NULL with the error set.
 */
static Dwarf *open_dwarf(const char *path, const struct elf_file *file)
{
	int fd = file && file->dwarf_fd ? dup_dwarf_fd(file) : open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	const char *compression = NULL;
	Dwarf *dwarf = NULL;

	if (elf && file && file->is_module) {
		module_place_sections(elf, file->loaded_module);
		module_relocate_dwarf(elf);
	}
	if (elf) {
		dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		compression = remaining_compression(elf);
	}
	if (dwarf && !compression)
		return dwarf;
	explain_failure(elf, compression);
	dwarf_end(dwarf);
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/*
 * dwz moves DIEs that several files share into the file named by .gnu_debugaltlink. Open that file
 * here, because libdw's find_debug_altlink() does not check its build id.
 */
static bool attach_dwz_file(Dwarf *dwarf, const char *path, const struct elf_file *file)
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

/* Unlike die_text(), does not follow references to other DIEs. */
static const char *own_text(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr(die, attribute, &found));
}

static bool is_special_file(const char *directory, const char *name)
{
	char *path = *name == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);
	struct stat status;
	bool is_special = !stat(path, &status) && !S_ISREG(status.st_mode);

	free(path);
	return is_special;
}

/* Checks both paths where libdw looks for a .dwo: try_split_file() blocks for ever on a FIFO. */
static bool may_open_dwo(const struct debug_info *info, Dwarf_Die *skeleton, const char *name)
{
	const struct elf_file *file = info->file;
	char *path = file->dwarf_fd ? xasprintf("/proc/self/fd/%d", file->dwarf_fd)
				    : xstrdup(file->debug_path ?: file->path);
	char *real = realpath(path, NULL);
	const char *directory = real ? dirname(real) : ".",
		   *comp_dir = own_text(skeleton, DW_AT_comp_dir) ?: ".";
	char *below =
		*comp_dir == '/' ? xstrdup(comp_dir) : xasprintf("%s/%s", directory, comp_dir);
	bool is_safe = !is_special_file(directory, name) && !is_special_file(below, name);

	free(below);
	free(real);
	free(path);
	return is_safe;
}

static void add_split_unit(struct debug_info *info, Dwarf_Die *skeleton)
{
	const char *name =
		own_text(skeleton, DW_AT_dwo_name) ?: own_text(skeleton, DW_AT_GNU_dwo_name);
	Dwarf_Die split = { 0 };

	if (name && may_open_dwo(info, skeleton, name))
		dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	if (split.addr) {
		*vector_push(&info->units) = split;
		return;
	}
	info->unread_units++;
	info->missing_dwo = info->missing_dwo ?: name;
}

static void list_units(struct debug_info *info)
{
	Dwarf_Die unit;
	Dwarf_CU *next = NULL;
	uint8_t kind;
	int result;

	while (!(result = dwarf_get_units(info->dwarf, next, &next, NULL, &kind, &unit, NULL))) {
		if (!unit.addr)
			info->unread_units++;
		else if (kind == DW_UT_skeleton)
			add_split_unit(info, &unit);
		else if (kind == DW_UT_compile || kind == DW_UT_partial)
			*vector_push(&info->units) = unit;
		debug_info_release(info, info->units.count - 2);
	}
	/* A damaged unit header hides all later units, so they count as one. */
	info->unread_units +=
		result < 0 && elf_find_section(dwarf_getelf(info->dwarf), ".debug_info");
}

char *debug_info_problem(const struct debug_info *info)
{
	const char *units = info->unread_units == 1 ? "unit" : "units";

	if (info->missing_dwo)
		return xasprintf("%zu compilation %s cannot be read (%s is missing or of another "
				 "build, and a .dwp is not read)",
				 info->unread_units, units, info->missing_dwo);
	return xasprintf("at least %zu compilation %s cannot be read (the DWARF is damaged)",
			 info->unread_units, units);
}

struct debug_info *debug_info_open(struct elf_file *file)
{
	const char *path = file->debug_path ?: file->path;
	Dwarf *dwarf = open_dwarf(path, file);
	struct debug_info *info;

	if (!dwarf || !attach_dwz_file(dwarf, path, file))
		return NULL;
	info = xcalloc(1, sizeof(*info));
	info->file = file;
	info->dwarf = dwarf;
	list_units(info);
	if (info->units.count || info->unread_units)
		return info;
	free(info);
	error_failed(NO_DWARF);
	return NULL;
}

void debug_info_release(const struct debug_info *info, size_t unit)
{
	/* The kernel's default fault_around_bytes: one page fault maps this much of a file. */
	const uintptr_t fault_around = 65536;
	uintptr_t start, end, map;
	size_t size = 0;

	/* A module's pages hold the relocations that we applied, which MADV_DONTNEED would undo. */
	if (unit >= info->units.count || unit + 1 == info->units.count || info->file->is_module)
		return;
	map = (uintptr_t)elf_rawfile(dwarf_getelf(info->dwarf), &size);
	start = (uintptr_t)info->units.items[unit].addr & -fault_around;
	end = (uintptr_t)info->units.items[unit + 1].addr & -fault_around;
	/* A decompressed section is on the heap, outside the mapping, and must be kept. */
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
	/* A function that the linker discarded has address 0, or another one outside the code. */
	return entry >= sizeof(Elf64_Ehdr) && elf_file_offset_of(info->file, entry, &offset);
}

/*
 * In DWARF 5, file 0 is the unit's primary source file, and clang refers to it. dwarf_decl_file()
 * in elfutils 0.188 takes 0 to mean no file.
 */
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
