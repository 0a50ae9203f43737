#include "probesample/sites.h"

#include "base/text.h"
#include "probesample/locate.h"
#include "run/host.h"
#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"

static const char *elf_name;

const struct cli_option site_options[] = {
	{ "exec", 'x', "ELF", .text = &elf_name,
	  .help = "the function is in this program or library, not the kernel" },
	{ 0 },
};

struct search {
	struct sites *sites;
	const struct elf_file *file;
	size_t symbols;
	bool is_ifunc;
};

bool sites_are_in_kernel(void)
{
	return !elf_name;
}

static bool is_wanted(struct search *search, const char *name)
{
	struct sites *sites = search->sites;
	size_t length = strlen(sites->function);

	if (!text_starts_with(name, sites->function))
		return false;
	/* .cold is the rest of the function itself, not a copy. */
	if (name[length] == '.' && !strstr(name + length, ".cold") &&
	    !(sites->clones && strstr(sites->clones, name)))
		xappendf(&sites->clones, ", ", "%s", name);
	return !name[length];
}

static void add_site(struct search *search, uint64_t address, uint64_t file_offset)
{
	search->symbols++;
	vector_for_each(site, &search->sites->all)
		if (site->address == address)
			return;
	if (search->sites->all.count <= MAX_SITES)
		*vector_push(&search->sites->all) = (struct site){ address, file_offset, NULL };
}

static bool consider_kernel_symbol(void *context, const struct kallsyms_line *line)
{
	if (kallsyms_is_code(line) && is_wanted(context, line->name))
		add_site(context, line->address, 0);
	return true;
}

static void consider_user_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;
	uint64_t offset;

	if (!is_wanted(search, name))
		return;
	search->is_ifunc |= GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
	if (elf_file_offset_of(search->file, symbol->st_value, &offset))
		add_site(search, symbol->st_value, offset);
}

static int find_in_kernel(struct search *search)
{
	struct sites *sites = search->sites;
	int err = kallsyms_for_each(KALLSYMS_PATH, consider_kernel_symbol, search);

	/* BTF has one prototype per name, and cannot say whose it is. */
	if (!err && search->symbols == 1)
		sites->signature = signature_from_btf(host_btf(), sites->function);
	if (!err && search->symbols > 1 && !sites->all.items[0].address)
		return error_host(
			"%zu functions are called %s, and telling them apart needs their "
			"addresses: run as root, with sysctl kernel.kptr_restrict below 2",
			search->symbols, sites->function);
	return err;
}

static int find_in_file(struct search *search)
{
	struct sites *sites = search->sites;
	struct elf_file *file;
	int err = 0;

	sites->path = locate_elf(elf_name);
	file = sites->path ? elf_file_open(sites->path) : NULL;
	if (!file)
		return error_usage("-x: %s", error_message());
	search->file = file;
	elf_file_for_each_function(file, consider_user_symbol, search);
	if (!elf_file_is_native(file))
		err = error_usage("-x: %s is not 64-bit code for this machine", sites->path);
	else if (search->is_ifunc)
		err = error_usage(
			"%s is an IFUNC: its symbol only picks an implementation, so name "
			"that one instead",
			sites->function);
	elf_file_free(file);
	return err;
}

int sites_find(struct sites *sites, const char *function)
{
	struct search search = { .sites = sites };
	const char *where;
	int err;

	*sites = (struct sites){ .function = function, .signature = signature_untyped() };
	err = elf_name ? find_in_file(&search) : find_in_kernel(&search);
	if (err)
		return err;
	where = sites->path ? sites->path : "the kernel";
	if (sites->all.count > MAX_SITES)
		return error_usage("more than %d functions are called %s", MAX_SITES, function);
	if (!sites->all.count && sites->clones)
		return error_usage("no function %s in %s, but the compiler made %s", function,
				   where, sites->clones);
	if (!sites->all.count)
		return error_usage(
			"no function %s in %s: it may be inlined, or %s", function, where,
			sites->path ? "its symbol stripped" : "in a program, named by -x");
	return 0;
}

struct report *sites_report_one(struct report *table, const struct sites *sites,
				const struct site *site, unsigned int arguments)
{
	struct report *row = report_row(table), *readable;

	report_number_if(site->address != 0, row, REPORT_ADDRESS, "address", "ADDRESS",
			 site->address);
	report_text(row, "function", "FUNCTION", sites->function);
	readable = report_add(row, REPORT_FIELDS, "args", "ARGUMENTS");
	for (unsigned int i = 0; i < sites->signature.count; i++)
		if (arguments >> i & 1)
			report_number(readable, REPORT_BOOL, argument_name(i), NULL, true);
	return row;
}

void sites_report_limits(struct report *report, const struct sites *sites)
{
	report_note(report, "note", "Calls that the compiler inlined%s%s are not seen.",
		    sites->clones ? " or sent to " : "", sites->clones ? sites->clones : "");
}

void sites_free(struct sites *sites)
{
	vector_for_each(site, &sites->all)
		free(site->skipped);
	vector_free(&sites->all);
	free(sites->path);
	free(sites->clones);
}
