/* Follows DT_NEEDED as the dynamic linker does, and reads dynamic symbol tables. */
#include "probesample/sites/libraries.h"

#include <libgen.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/run/target.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/processes.h"
#include "probesample/sites/loader.h"
#include "probesample/sites/locate.h"

#define MOST_LIBRARIES 512

/* `path_in_root` is the name that a process has for it, or NULL. */
static void add_file_as(struct libraries *libraries, const char *path, const char *path_in_root)
{
	struct elf_file *file;
	struct stat status;

	if (!path || stat(path, &status) || libraries->all.count == MOST_LIBRARIES) {
		libraries->is_incomplete = true;
		return;
	}
	vector_for_each(library, &libraries->all)
		if (library->file->status.st_ino == status.st_ino &&
		    library->file->status.st_dev == status.st_dev)
			return;
	file = elf_file_open(
		&(struct elf_source){ path, .path_in_root = path_in_root, .stays_open = true });
	if (file && elf_file_is_native(file) && elf_find_section(file->elf, ".dynsym")) {
		vector_push(&libraries->all)->file = file;
		return;
	}
	libraries->is_incomplete = true;
	elf_file_free(file);
}

static void add_file(struct libraries *libraries, const char *path)
{
	add_file_as(libraries, path, NULL);
}

static void add_mapped(struct libraries *libraries, uint32_t pid)
{
	struct processes processes = { 0 };
	const struct process *process;

	processes_scan(&processes, pid);
	process = processes_find(&processes, pid);
	for (size_t i = 0; process && i < process->mappings.count; i++) {
		char *path = mapping_path(pid, &process->mappings.items[i]);

		add_file_as(libraries, path, intern(process->mappings.items[i].image->path));
		free(path);
	}
	processes_free(&processes);
}

/* The text of the index'th entry of the dynamic section that has this tag, or NULL. */
static const char *dynamic_text(Elf *elf, int64_t tag, size_t index)
{
	Elf_Scn *section = elf_find_section(elf, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getshdr(section, &header) && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == tag && !index--)
			return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}

/* The file's own search path, with $ORIGIN replaced. The caller frees it. */
static char *search_path_of(const struct elf_file *file)
{
	char *list = xstrdup(dynamic_text(file->elf, DT_RUNPATH, 0)
				     ?: dynamic_text(file->elf, DT_RPATH, 0) ?: "");
	char *rest = list, *real = realpath(file->path, NULL), *expanded = NULL, *directory;
	const char *origin = real ? dirname(real) : ".";

	while ((directory = strsep(&rest, ":"))) {
		size_t variable = text_starts_with(directory, "$ORIGIN")     ? strlen("$ORIGIN")
				  : text_starts_with(directory, "${ORIGIN}") ? strlen("${ORIGIN}")
									     : 0;

		xappendf(&expanded, ":", "%s%s", variable ? origin : "", directory + variable);
	}
	free(real);
	free(list);
	return expanded;
}

static bool has_soname(const struct libraries *libraries, const char *name)
{
	vector_for_each(library, &libraries->all)
		if (!strcmp(dynamic_text(library->file->elf, DT_SONAME, 0) ?: "", name))
			return true;
	return false;
}

/* The list grows as this goes. */
static void add_needed(struct libraries *libraries)
{
	for (size_t i = 0; i < libraries->all.count; i++) {
		const struct elf_file *file = libraries->all.items[i].file;
		char *search_path = search_path_of(file);
		const char *name;

		for (size_t index = 0; (name = dynamic_text(file->elf, DT_NEEDED, index)); index++)
			if (!has_soname(libraries, name))
				add_file(libraries, locate_library(name, search_path));
		free(search_path);
	}
}

static void add_command(struct libraries *libraries, const char *program)
{
	add_file(libraries, locate_program(program));
	vector_for_each(library, loader_list_libraries(program))
		add_file(libraries, library->path);
}

void libraries_add(struct libraries *libraries, struct elf_file *file)
{
	vector_for_each(library, &libraries->all)
		if (library->file == file)
			return;
	vector_push(&libraries->all)->file = file;
	file->extra_references++;
}

void libraries_find(struct libraries *libraries, struct elf_file *probed,
		    const struct target_options *target, char *const *command)
{
	id_list pids = target_processes(target);

	libraries_add(libraries, probed);
	vector_for_each(pid, &pids)
		add_mapped(libraries, (uint32_t)*pid);
	if (command)
		add_command(libraries, command[0]);
	if (!pids.count)
		add_needed(libraries);
	vector_free(&pids);
}

static void free_symbols(void *symbols)
{
	vector_free((symbol_list *)symbols);
}

void libraries_free(struct libraries *libraries)
{
	vector_for_each(library, &libraries->all) {
		table_clear(&library->exports, free_symbols);
		elf_file_free(library->file);
	}
	vector_free(&libraries->all);
}

/* The index'th dynamic symbol's name, or NULL past the last. */
static const char *dynamic_symbol(Elf *elf, Elf_Scn *table, int index, GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol->st_name) ?: "";
}

const symbol_list *library_find_exports(struct library *library, const char *name)
{
	Elf *elf = library->file->elf;
	Elf_Scn *table = table_count(&library->exports) ? NULL : elf_find_section(elf, ".dynsym");
	const char *own;
	GElf_Sym symbol;

	for (int i = 0; table && (own = dynamic_symbol(elf, table, i, &symbol)); i++) {
		symbol_list *list;

		if (symbol.st_shndx == SHN_UNDEF || (GELF_ST_TYPE(symbol.st_info) != STT_FUNC &&
						     GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC))
			continue;
		list = table_get(&library->exports, own, strlen(own), sizeof(*list), NULL);
		*vector_push(list) = symbol;
	}
	return table_find(&library->exports, name, strlen(name));
}

/* After an exec or a dlopen, anything can follow. The last two serve to copy code. */
static bool can_need_tracer(const char *function)
{
	static const char *const patterns[] = { "*fork",    "forkpty", "*clone", "*exec[lv]*",
						"*_spawn*", "system",  "popen",	 "daemon",
						"wordexp",  "dl*open", "mremap", "mprotect",
						NULL };

	return text_matches_any(function, patterns) && !strstr(function, "atfork");
}

static bool needs_no_tracer(const struct elf_file *file)
{
	Elf_Scn *table = elf_find_section(file->elf, ".dynsym");
	const char *name = dynamic_text(file->elf, DT_SONAME, 0) ?: "";
	GElf_Sym symbol;

	/* The C library makes no process unless it is asked to. */
	if (text_starts_with(name, "libc.so") || text_starts_with(name, "ld-linux"))
		return true;
	if (!dynamic_text(file->elf, DT_NEEDED, 0) || elf_file_is_go(file))
		return false;
	for (int i = 0; table && (name = dynamic_symbol(file->elf, table, i, &symbol)); i++)
		if (symbol.st_shndx == SHN_UNDEF && can_need_tracer(name))
			return false;
	return true;
}

bool command_needs_no_tracer(struct elf_file *probed, char *const *command)
{
	struct libraries libraries = { 0 };
	bool stays = needs_no_tracer(probed);
	struct elf_file *program =
		stays ? elf_file_open(&(struct elf_source){ locate_program(command[0]) ?: "",
							    .stays_open = true })
		      : NULL;

	/* Most programs are ruled out here, before their libraries are read. */
	stays = program && needs_no_tracer(program);
	elf_file_free(program);
	if (stays)
		libraries_find(&libraries, probed, &(struct target_options){ 0 }, command);
	vector_for_each(library, &libraries.all)
		stays &= needs_no_tracer(library->file);
	libraries_free(&libraries);
	return stays && !libraries.is_incomplete;
}
