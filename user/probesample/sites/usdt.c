/*
 * A note has the addresses of the probe's nop and of its semaphore, its names, and its arguments.
 */
#include "probesample/sites/usdt.h"

#include <fnmatch.h>

#include "lib/perf/cursor.h"
#include "lib/symbols/sections.h"
#include "probesample/dwarf/search.h"
#include "probesample/sites/usdt_operands.h"

#define NT_STAPSDT 3

struct usdt_note {
	uint64_t address, base, semaphore;
	const char *name, *arguments;
};

static bool parse_note(struct usdt_note *note, const void *body, size_t size)
{
	struct cursor cursor = cursor_over(body, size);
	const void *addresses = cursor_take(&cursor, 3, sizeof(uint64_t));
	const char *provider = cursor_text(&cursor), *name = cursor_text(&cursor);

	note->arguments = cursor_text(&cursor);
	if (!addresses || !provider || !name || !note->arguments)
		return false;
	memcpy(note, addresses, 3 * sizeof(uint64_t));
	note->name = intern_and_free(xasprintf(USDT_PREFIX "%s:%s", provider, name));
	return true;
}

static uint64_t find_symbol(const void *file, const char *name)
{
	return elf_file_find_only_symbol(file, name);
}

/* The kernel finds the counter by its file offset, in a writable mapping. 0 if it has none. */
static uint64_t offset_of_semaphore(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; !(address % 2) && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) &&
		    address - segment.p_vaddr < segment.p_filesz)
			return segment.p_offset + (address - segment.p_vaddr);
	return 0;
}

static void add_site(struct search *search, const struct usdt_note *note)
{
	const struct elf_file *file = search->target->file;
	const struct symbol *holder = symtab_find(&file->functions, note->address);
	const char *function = holder ? intern(symtab_name(&file->functions, holder)) : NULL;
	struct site *site = search_add_site(search, SITE_USDT, NAME_IS_WHOLE, note->name, function,
					    note->address);
	struct instruction instruction;
	struct code_point point;

	site->function = function;
	/* The DWARF gives the site its inline frames, and its file's globals and types. */
	if (search->info && search_address(search->info, note->address, &point))
		search_describe_point(search, site, &point, function);
	site->scope.variables.count = site->scope.parameter_count = 0;
	site->scope.is_untyped = site->scope.lacks_parameters = site->scope.has_more_arguments =
		false;
	usdt_add_arguments(&site->scope, note->arguments,
			   &(struct usdt_context){
				   node_plus(node_leaf(OP_REGISTER, REGISTER_PC), -note->address),
				   find_symbol, file });
	site->semaphore = note->semaphore ? offset_of_semaphore(file->elf, note->semaphore) : 0;
	if (!code_decode_at(&search->code, note->address, &instruction) || !instruction.is_nop)
		site->skipped = "its note does not point at a nop";
	else if (note->semaphore && (!site->semaphore || site->semaphore > UINT32_MAX))
		site->skipped = "its semaphore is not among the file's writable data";
}

/* bpftrace and DTrace write a dash for two underscores. */
static char *pattern_of(const char *typed)
{
	const char *names = typed + strlen(USDT_PREFIX), *colon = strchr(names, ':');
	char *pattern = xasprintf(USDT_PREFIX "%.*s:", colon ? (int)(colon - names) : 1,
				  colon ? names : "*");

	for (const char *at = colon ? colon + 1 : names; *at; at++)
		xappendf(&pattern, "", "%s",
			 *at == '-' && !strchr(names, '[') ? "__" : (char[]){ *at, '\0' });
	return pattern;
}

static void take_note(struct search *search, struct usdt_note *note, const char *pattern)
{
	struct elf_file *file = search->target->file;
	GElf_Shdr base;
	uint64_t offset;

	suggestions_offer(&search->query->near, note->name);
	/* prelink moves the sections, and leaves the notes as they were. */
	if (gelf_getshdr(elf_find_section(file->elf, ".stapsdt.base"), &base) && note->base) {
		note->address += base.sh_addr - note->base;
		note->semaphore += note->semaphore ? base.sh_addr - note->base : 0;
	}
	/* The note of code that the linker discarded has no address. */
	if ((!fnmatch(pattern, note->name, 0) ||
	     !strcmp(note->name, search->query->sites->function)) &&
	    note->address >= sizeof(Elf64_Ehdr) && elf_file_offset_of(file, note->address, &offset))
		add_site(search, note);
}

int usdt_find(struct search *search)
{
	struct query *query = search->query;
	Elf_Data *data =
		elf_getdata(elf_find_section(search->target->file->elf, ".note.stapsdt"), NULL);
	char *pattern = pattern_of(query->sites->function);
	size_t name_at, body_at, notes = 0;
	struct usdt_note note;
	GElf_Nhdr header;

	query->near.wanted = query->sites->function;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name_at, &body_at));
	     notes++)
		if (header.n_type == NT_STAPSDT &&
		    parse_note(&note, (const char *)data->d_buf + body_at, header.n_descsz))
			take_note(search, &note, pattern);
	free(pattern);
	if (!notes)
		return error_usage("%s has no USDT probes", query->sites->path);
	return query->found
		       ? 0
		       : error_usage("no probe %s in %s%s", query->sites->function,
				     query->sites->path,
				     query->near.count ? suggestions_text(&query->near)
						       : ": list 'usdt:*' shows those that it has");
}
