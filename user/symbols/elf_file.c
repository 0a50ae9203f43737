#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf/cursor.h"

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

static struct build_id make_build_id(const void *bytes, ssize_t size)
{
	struct build_id id = { 0 };

	if (bytes && size > 0) {
		id.size = size < MAX_BUILD_ID ? (uint8_t)size : MAX_BUILD_ID;
		memcpy(id.bytes, bytes, id.size);
	}
	return id;
}

static struct build_id build_id_of(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return make_build_id(bytes, size);
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);

	for (;;) {
		uint64_t name_size = cursor_u32(&cursor), data_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const char *name = cursor_take(&cursor, (name_size + 3) / 4, 4);
		const void *data = cursor_take(&cursor, (data_size + 3) / 4, 4);

		if (!name || !data)
			return (struct build_id){ 0 };
		if (type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return make_build_id(data, (ssize_t)data_size);
	}
}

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
		int type = GELF_ST_TYPE(symbol.st_info);
		char *bare;

		if (!name || symbol.st_shndx == SHN_UNDEF ||
		    (type != STT_FUNC && type != STT_GNU_IFUNC))
			continue;
		bare = xstrndup(name, strcspn(name, "@"));
		visit(context, bare, &symbol);
		free(bare);
	}
}

void elf_file_for_each_function(const struct elf_file *file, function_visitor *visit, void *context)
{
	Elf *sources[] = { file->elf, file->debug };

	for (size_t i = 0; i < ARRAY_SIZE(sources) && sources[i]; i++)
		for (Elf_Scn *section = NULL; (section = elf_nextscn(sources[i], section));)
			visit_table(sources[i], section, visit, context);
}

/* malloc rather than __libc_malloc, and free rather than cfree. */
static void add_function(void *context, const char *name, const GElf_Sym *symbol)
{
	size_t rank = (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 1U << 24 : 0) +
		      (strspn(name, "_") << 16) + strlen(name);

	/* Without a size it would claim whatever follows it, so it gets its first byte only. */
	symtab_add(context, symbol->st_value, symbol->st_size ? symbol->st_size : 1, name,
		   (unsigned int)rank);
}

/* Read rather than mapped: a file that is cut short under us must not raise SIGBUS. */
static Elf *begin_reading(int fd)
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

static int open_debug_file(struct elf_file *file)
{
	struct build_id found;
	char *path;
	int fd;

	if (file->build_id.size < 2)
		return -1;
	path = xasprintf("/usr/lib/debug/.build-id/%02x/", file->build_id.bytes[0]);
	for (size_t i = 1; i < file->build_id.size; i++)
		xappendf(&path, "", "%02x", file->build_id.bytes[i]);
	xappendf(&path, "", ".debug");
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	free(path);
	file->debug = fd < 0 ? NULL : begin_reading(fd);
	if (!file->debug)
		return fd;
	found = build_id_of(file->debug);
	if (memcmp(&found, &file->build_id, sizeof(found)) != 0) {
		elf_end(file->debug);
		file->debug = NULL;
	}
	return fd;
}

static struct elf_file *load(Elf *elf)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	GElf_Phdr segment;
	int debug_fd;

	file->elf = elf;
	file->build_id = build_id_of(elf);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			*vector_push(&file->code_segments) = segment;
	debug_fd = open_debug_file(file);
	elf_file_for_each_function(file, add_function, &file->functions);
	symtab_finish(&file->functions, 0);
	file->cfi = dwarf_getcfi_elf(elf);
	elf_cntl(elf, ELF_C_FDDONE);
	if (file->debug)
		elf_cntl(file->debug, ELF_C_FDDONE);
	if (debug_fd >= 0)
		close(debug_fd);
	return file;
}

struct elf_file *elf_file_read(int fd, const char *name)
{
	Elf *elf = begin_reading(fd);

	if (elf)
		return load(elf);
	error_usage("%s is not an ELF file, or is damaged", name);
	return NULL;
}

struct elf_file *elf_file_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct elf_file *file;

	if (fd < 0) {
		error_usage("cannot read %s: %s", path, strerror(errno));
		return NULL;
	}
	file = elf_file_read(fd, path);
	close(fd);
	return file;
}

/* Every 64-bit process has the same one. */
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
	return elf ? load(elf) : NULL;
}

static void free_rule(void *value)
{
	free(*(Dwarf_Frame **)value);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	table_clear(&file->unwind_rules, free_rule);
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	symtab_free(&file->functions);
	vector_free(&file->code_segments);
	elf_end(file->debug);
	elf_end(file->elf);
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

	if (is_new && (!file->cfi || dwarf_cfi_addrframe(file->cfi, address, rule)))
		*rule = NULL;
	return *rule;
}
