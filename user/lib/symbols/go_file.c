/* Locates the pclntab, and runtime.firstmoduledata, which has the addresses that it lacks. */
#include "lib/symbols/go_file.h"

#include "lib/base/alloc.h"
#include "lib/symbols/debug_file.h"

/* The words of runtime.moduledata. Go's releases keep adding members before `gofunc`. */
enum module_word {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FIRST_FUNCDATA = 38,
	MODULE_WORDS = 48,
};

static struct go_bytes bytes_of(Elf_Scn *section, uint64_t *address)
{
	const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return (struct go_bytes){ 0 };
	*address = header.sh_addr;
	return (struct go_bytes){ data->d_buf, data->d_size };
}

/* From an address to the end of its section, if that is data. */
static struct go_bytes bytes_at(Elf *elf, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
		    address - header.sh_addr < header.sh_size) {
			struct go_bytes bytes = bytes_of(section, &header.sh_addr);
			uint64_t offset = address - header.sh_addr;

			if (offset < bytes.size)
				return (struct go_bytes){ bytes.start + offset,
							  bytes.size - offset };
		}
	}
	return (struct go_bytes){ 0 };
}

/* Returns the table's address, or 0. An external linker merges a PIE's into .data.rel.ro. */
static uint64_t find_table(Elf *elf, struct go_table *table, uint64_t *names_address)
{
	Elf_Scn *own = elf_find_section(elf, ".gopclntab")
			       ?: elf_find_section(elf, ".data.rel.ro.gopclntab");
	uint64_t address = 0;
	struct go_bytes bytes = bytes_of(own ?: elf_find_section(elf, ".data.rel.ro"), &address);

	for (size_t at = 0; at < bytes.size && !(own && at); at += sizeof(uint64_t)) {
		if (go_table_parse(table, (struct go_bytes){ bytes.start + at, bytes.size - at })) {
			*names_address = address + (uint64_t)(table->names.start - bytes.start);
			return address + at;
		}
	}
	return 0;
}

/* `module` comes with its first two words, by which it is found, and gets the rest. */
static bool find_module(Elf *elf, uint64_t module[MODULE_WORDS])
{
	static const char *const sections[] = { ".go.module", ".noptrdata", ".data" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct go_bytes bytes =
			bytes_of(elf_find_section(elf, sections[i]), &(uint64_t){ 0 });
		const uint8_t *found =
			bytes.size ? memmem(bytes.start, bytes.size, module, 2 * sizeof(*module))
				   : NULL;

		if (found &&
		    (size_t)(bytes.start + bytes.size - found) >= MODULE_WORDS * sizeof(*module)) {
			memcpy(module, found, MODULE_WORDS * sizeof(*module));
			return true;
		}
	}
	return false;
}

struct go_table *go_file_read_table(Elf *elf, bool with_inlined_calls)
{
	uint64_t module[MODULE_WORDS] = { 0 };
	struct go_table table;

	module[MODULE_TABLE] = find_table(elf, &table, &module[MODULE_NAMES]);
	if (!module[MODULE_TABLE])
		return NULL;
	/* From Go 1.26, the table's header no longer says where the code starts. */
	if ((with_inlined_calls || !table.text_start) && find_module(elf, module))
		table.text_start = module[MODULE_TEXT];
	for (size_t i = MODULE_FIRST_FUNCDATA; with_inlined_calls && i < MODULE_WORDS; i++)
		if (module[i] && go_table_try_funcdata(&table, bytes_at(elf, module[i])))
			break;
	return table.text_start ? xmemdup(&table, sizeof(table)) : NULL;
}
