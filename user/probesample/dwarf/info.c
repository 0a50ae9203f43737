/* Lists a file's compilation units, those in .dwo and .dwp files too, and reads attributes. */
#include "probesample/dwarf/info.h"

#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/symbols/sections.h"
#include "probesample/dwarf/package.h"

size_t die_walk_errors;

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

	if (!info->has_sought_package)
		info->package = package_open(info->file);
	info->has_sought_package = true;
	if (name && !package_find_unit(info->package, skeleton, name, &split) &&
	    may_open_dwo(info, skeleton, name))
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
				 "build, and no .dwp has it)",
				 info->unread_units, units, info->missing_dwo);
	return xasprintf("at least %zu compilation %s cannot be read (the DWARF is damaged)",
			 info->unread_units, units);
}

struct debug_info *debug_info_open(struct elf_file *file)
{
	Dwarf *dwarf = dwarf_open_for(file);
	struct debug_info *info;

	if (!dwarf)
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

enum language die_language(Dwarf_Die *die)
{
	/* These are newer than elfutils 0.188's dwarf.h. */
	enum {
		CPP_17 = 0x2a,
		CPP_20,
		C_17,
		CPP_23 = 0x3a,
		C_23 = 0x3e
	};
	Dwarf_Die unit;

	switch (dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL))) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case C_17:
	case C_23:
		return LANGUAGE_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case CPP_17:
	case CPP_20:
	case CPP_23:
		return LANGUAGE_CPP;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	case DW_LANG_Mips_Assembler:
		return LANGUAGE_ASSEMBLY;
	default:
		return LANGUAGE_OTHER;
	}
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

bool die_flag(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	bool is_set = false;

	return !dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &is_set) && is_set;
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

struct debug_info *debug_info_shared(struct elf_file *file)
{
	static struct table opened;
	struct debug_info **info =
		table_get(&opened, &file->serial, sizeof(file->serial), sizeof(void *), NULL);

	*info = *info ?: debug_info_open(file);
	return *info;
}
