/* Loads an ELF file's symbols, code segments and CFI with libelf and libdw. */
#include "lib/symbols/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/go_file.h"
#include "lib/symbols/module_file.h"

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

#define MAX_KEPT_DESCRIPTORS 4096
/* Each address that a stack has had takes about 1 kB. */
#define MAX_CACHED_RULES 16384

static unsigned int kept_descriptors;

static void visit_table(Elf *elf, Elf_Scn *section, function_visitor *visit, void *context)
{
	Elf_Data *data;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return;
	data = elf_getdata(section, NULL);
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (!name || symbol.st_shndx == SHN_UNDEF)
			continue;
		symbol.st_value = elf_symbol_address(elf, &symbol);
		visit(context, name, &symbol);
	}
}

static void for_each_symbol(const struct elf_file *file, function_visitor *visit, void *context)
{
	Elf *sources[] = { file->elf, file->debug };

	for (size_t i = 0; i < ARRAY_SIZE(sources) && sources[i]; i++)
		for (Elf_Scn *section = NULL; (section = elf_nextscn(sources[i], section));)
			visit_table(sources[i], section, visit, context);
}

struct function_visit {
	function_visitor *visit;
	void *context;
	bool has_go_symbols;
};

static void visit_if_function(void *context, const char *name, const GElf_Sym *symbol)
{
	struct function_visit *functions = context;
	int type = GELF_ST_TYPE(symbol->st_info);
	const char *version;
	char *bare;

	if (type != STT_FUNC && type != STT_GNU_IFUNC && strcmp(name, "_stext") != 0)
		return;
	functions->has_go_symbols |= !strcmp(name, "runtime.main");
	version = strchr(name, '@');
	bare = version ? xstrndup(name, (size_t)(version - name)) : NULL;
	functions->visit(functions->context, bare ?: name, symbol);
	free(bare);
}

void elf_file_for_each_function(const struct elf_file *file, function_visitor *visit, void *context)
{
	struct function_visit functions = { visit, context };
	struct go_function go;

	for_each_symbol(file, visit_if_function, &functions);
	for (uint32_t i = 0; file->go && !functions.has_go_symbols && i < file->go->function_count;
	     i++) {
		uint64_t size = go_function_by_index(file->go, i, &go)
					? go_function_code_end(&go) - go.start
					: 0;

		if (size)
			visit(context, go.name,
			      &(GElf_Sym){ .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
					   .st_value = go.start,
					   .st_size = size });
	}
}

struct symbol_search {
	const char *name;
	uint64_t address;
};

static void take_if_named(void *context, const char *name, const GElf_Sym *symbol)
{
	struct symbol_search *search = context;

	if (!strcmp(name, search->name))
		search->address = symbol->st_value;
}

uint64_t elf_file_find_symbol(const struct elf_file *file, const char *name)
{
	struct symbol_search search = { name };

	for_each_symbol(file, take_if_named, &search);
	return search.address;
}

static void take_if_only(void *context, const char *name, const GElf_Sym *symbol)
{
	struct symbol_search *search = context;

	if (GELF_ST_TYPE(symbol->st_info) != STT_TLS && symbol->st_shndx != SHN_ABS &&
	    !strncmp(name, search->name, strcspn(name, "@")) &&
	    strcspn(name, "@") == strlen(search->name))
		search->address = search->address && search->address != symbol->st_value
					  ? UINT64_MAX
					  : symbol->st_value;
}

uint64_t elf_file_find_only_symbol(const struct elf_file *file, const char *name)
{
	struct symbol_search search = { name };

	for_each_symbol(file, take_if_only, &search);
	return search.address == UINT64_MAX ? 0 : search.address;
}

static void take_if_external_variable(void *context, const char *name, const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_OBJECT &&
	    GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		take_if_named(context, name, symbol);
}

uint64_t elf_file_find_variable(const struct elf_file *file, const char *name)
{
	struct symbol_search search = { name };

	for_each_symbol(file, take_if_external_variable, &search);
	return search.address;
}

/*
 * Ranks aliases: global first, then fewest underscores, then shortest (malloc, not __libc_malloc).
 */
static void add_function(void *context, const char *name, const GElf_Sym *symbol)
{
	struct elf_file *file = context;
	size_t rank = (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 1U << 24 : 0) +
		      (strspn(name, "_") << 16) + strlen(name);

	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE) {
		file->text_start = symbol->st_value;
		return;
	}
	/* A symbol without a size gets one byte, so that it cannot claim the code after it. */
	symtab_add(&file->functions, symbol->st_value, symbol->st_size ? symbol->st_size : 1, name,
		   (unsigned int)rank);
}

static void find_code(struct elf_file *file)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			*vector_push(&file->code_segments) = segment;
	for (Elf_Scn *next = NULL; file->is_module && (next = elf_nextscn(file->elf, next));)
		if (gelf_getshdr(next, &section) && (section.sh_flags & SHF_EXECINSTR) &&
		    section.sh_addr)
			*vector_push(&file->code_segments) = (GElf_Phdr){
				.p_vaddr = section.sh_addr,
				.p_offset = section.sh_offset,
				.p_filesz = section.sh_size,
			};
}

bool elf_file_is_go(const struct elf_file *file)
{
	return elf_find_section(file->elf, ".go.buildinfo") ||
	       elf_find_section(file->elf, ".gopclntab");
}

static struct elf_file *load(struct elf_file *file)
{
	static uint32_t serial;
	GElf_Ehdr header;

	file->serial = ++serial;
	file->is_module = gelf_getehdr(file->elf, &header) && header.e_type == ET_REL;
	if (file->is_module)
		module_place_sections(file->elf, file->loaded_module);
	if (!file->debug)
		file->debug = debug_file_unpack_mini(file->elf, &file->unpacked_debug);
	find_code(file);
	elf_file_for_each_function(file, add_function, file);
	symtab_finish(&file->functions, 0);
	file->cfi = file->is_module ? NULL : dwarf_getcfi_elf(file->elf);
	if (!file->fd)
		elf_cntl(file->elf, ELF_C_FDDONE);
	if (file->debug)
		elf_cntl(file->debug, ELF_C_FDDONE);
	return file;
}

static Elf *open_elf(const char *path, int *fd)
{
	struct stat status;
	Elf *elf;

	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	elf = *fd < 0 ? NULL : elf_begin_reading(*fd);
	if (*fd < 0)
		error_usage("cannot read %s: %s", path, strerror(errno));
	else if (!elf && !fstat(*fd, &status) && S_ISFIFO(status.st_mode))
		error_usage("%s is a FIFO: give a regular file", path);
	else if (!elf)
		error_usage("%s is not an ELF file, or is damaged", path);
	return elf;
}

/* The build ids must match: a uprobe at an offset from another build would corrupt its target. */
static bool open_debug_file(struct elf_file *file, const struct elf_source *source, int *fd)
{
	struct build_id found;

	if (!source->debug_path) {
		if (!elf_has_dwarf(file->elf))
			file->debug_path = debug_file_find(
				file->elf, source->path_in_root ?: source->path, file->root);
		if (!elf_has_dwarf(file->elf) && !file->debug_path && source->may_fetch)
			file->debug_path = debug_file_fetch(&file->build_id, source->path);
		file->debug = file->debug_path ? open_elf(file->debug_path, fd) : NULL;
		return true;
	}
	file->debug_path = xstrdup(source->debug_path);
	file->debug = open_elf(file->debug_path, fd);
	found = build_id_of_elf(file->debug);
	if (file->debug && !build_id_equals(&found, &file->build_id))
		error_usage("%s has the build id %s, and %s has %s: they must be of one build",
			    file->debug_path, build_id_text(&found), file->path,
			    build_id_text(&file->build_id));
	return build_id_equals(&found, &file->build_id);
}

static void keep_dwarf(struct elf_file *file, int fd)
{
	Elf *elf = file->debug ?: file->elf;
	struct stat status;

	if (elf_file_is_go(file) && !file->go)
		file->go_frames = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	file->has_dwarf = elf_has_dwarf(elf);
	if (!file->has_dwarf || kept_descriptors >= file_descriptor_budget(MAX_KEPT_DESCRIPTORS) ||
	    fstat(fd, &status))
		return;
	file->dwarf_mtime = clock_ns_of(status.st_mtim);
	file->dwarf_fd = fcntl(fd, F_DUPFD_CLOEXEC, 1);
	if (file->dwarf_fd > 0)
		kept_descriptors++;
	else
		file->dwarf_fd = 0;
}

struct elf_file *elf_file_open(const struct elf_source *source)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	int fd, debug_fd = -1;

	file->path = xstrdup(source->path);
	file->root = xstrdup(source->root ?: "");
	file->path_in_root = source->stays_open ? intern(source->path_in_root) : NULL;
	file->loaded_module = source->loaded_module;
	file->elf = open_elf(source->path, &fd);
	file->build_id = build_id_of_elf(file->elf);
	if (file->elf && !fstat(fd, &file->status) && open_debug_file(file, source, &debug_fd)) {
		if (elf_file_is_go(file))
			file->go = go_file_read_table(file->elf,
						      source->keeps_dwarf || source->stays_open);
		if (source->keeps_dwarf)
			keep_dwarf(file, file->debug ? debug_fd : fd);
		file->fd = source->stays_open ? fd : 0;
		load(file);
	} else {
		elf_file_free(file);
		file = NULL;
	}
	if (fd >= 0 && !(file && file->fd))
		close(fd);
	if (debug_fd >= 0)
		close(debug_fd);
	return file;
}

int elf_file_reopen(const struct elf_file *file)
{
	char own[32];

	snprintf(own, sizeof(own), "/proc/self/fd/%d", file->fd);
	return open(file->fd ? own : file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Reads our own vDSO: every 64-bit process has the same one. */
struct elf_file *elf_file_of_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	static char *copy;
	size_t size;
	Elf *elf;

	if (!header) {
		error_failed("there is no vDSO");
		return NULL;
	}
	size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	if (!copy)
		copy = xmemdup(header, size);
	elf_version(EV_CURRENT);
	elf = elf_memory(copy, size);
	if (!elf)
		error_failed("cannot read the vDSO: %s", elf_errmsg(-1));
	return elf ? load(xmemdup(
			     &(struct elf_file){ .elf = elf, .build_id = build_id_of_elf(elf) },
			     sizeof(struct elf_file)))
		   : NULL;
}

static void free_rule(void *value)
{
	free(*(Dwarf_Frame **)value);
}

static void free_rules(struct elf_file *file)
{
	table_clear(&file->unwind_rules, free_rule);
	table_clear(&file->frame_rules, NULL);
	table_clear(&file->register_rules, NULL);
}

void elf_file_trim_rules(struct elf_file *file)
{
	if (!file->has_used_rules || table_count(&file->unwind_rules) > MAX_CACHED_RULES)
		free_rules(file);
	file->has_used_rules = false;
}

void elf_file_free(struct elf_file *file)
{
	if (!file || file->extra_references--)
		return;
	if (file->dwarf_fd) {
		close(file->dwarf_fd);
		kept_descriptors--;
	}
	free_rules(file);
	dwarf_end(file->go_frames);
	free(file->go);
	symtab_free(&file->unwind_ranges);
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	symtab_free(&file->functions);
	vector_free(&file->code_segments);
	elf_end(file->debug);
	elf_end(file->elf);
	if (file->fd)
		close(file->fd);
	free(file->unpacked_debug);
	free(file->debug_path);
	free(file->path);
	free(file->root);
	free(file);
}

bool elf_file_is_native(const struct elf_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) && header.e_machine == NATIVE_MACHINE &&
	       header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	vector_for_each(segment, &file->code_segments) {
		if (address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vector_for_each(segment, &file->code_segments) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

Dwarf_Frame *elf_file_unwind_rule(struct elf_file *file, uint64_t address)
{
	bool is_new;
	Dwarf_Frame **rule =
		table_get(&file->unwind_rules, &address, sizeof(address), sizeof(void *), &is_new);

	if (is_new && dwarf_cfi_addrframe(file->cfi, address, rule) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(file->go_frames), address, rule))
		*rule = NULL;
	return *rule;
}
