#include "sites/sites.h"

#include "base/notes.h"
#include "base/text.h"
#include "expr/registers.h"
#include "sites/locate.h"
#include "sites/query.h"
#include "symbols/debug_file.h"

static const char *elf_name, *kernel_file, *debug_file;

const struct cli_option site_options[] = {
	{ "exec", 'x', "ELF", .text = &elf_name,
	  .help = "the function is in this program or library, not the kernel" },
	{ "kernel", 'k', "VMLINUX", .text = &kernel_file,
	  .help = "the kernel's or a module's file with debug information" },
	{ "debug-file", 0, "FILE", .text = &debug_file, .help = "the debug information for -x" },
	{ 0 },
};

bool sites_are_in_kernel(void)
{
	return !elf_name;
}

const struct node *site_at_probe(const struct site *site, const struct node *node)
{
	if (!node || !site->probe_distance)
		return node;
	if (node->op == OP_REGISTER && node->number == REGISTER_PC)
		return node_plus(node, -(uint64_t)site->probe_distance);
	if ((node->op == OP_REGISTER && site->unwritten_registers >> node->number & 1) ||
	    ((node->op == OP_LOAD || node->op == OP_STRING) && site->has_unwritten_memory))
		return node_unknown();
	if (node->b)
		return node_binary(node->op, site_at_probe(site, node->a),
				   site_at_probe(site, node->b));
	if (node->text)
		return node_compare_text(node->op, site_at_probe(site, node->a), node->text);
	return node->a ? node_unary(node->op, site_at_probe(site, node->a), node->number) : node;
}

static int search_user_file(struct query *query)
{
	struct elf_source source = { 0 };
	struct search_target target = { 0 };

	if (!locate_elf(elf_name, &source)) {
		source.debug_path = debug_file;
		target.file = elf_file_open(&source);
	}
	if (!target.file)
		return error_usage("-x: %s", error_message());
	if (!elf_file_is_native(target.file) || target.file->is_module)
		return error_usage("-x: %s is not a 64-bit program or library for this machine",
				   source.path);
	query->sites->path = source.path;
	query->sites->status = target.file->status;
	query->sites->has_exceptions =
		elf_find_section(target.file->elf, ".gcc_except_table") &&
		!text_starts_with(basename(source.path_in_root ?: ""), "libc.so");
	query->sites->is_go = elf_file_is_go(target.file);
	return search_file(query, &target);
}

static int search(struct query *query, bool to_probe)
{
	return elf_name ? search_user_file(query) : search_kernel(query, kernel_file, to_probe);
}

static char *remedy(const struct sites *sites)
{
	const char *name = sites->path ? basename(sites->path) : NULL;

	if (!name)
		return xstrdup(
			"install the kernel's debug package (Debian: linux-image-VERSION-dbg), or "
			"give -k VMLINUX");
	if (text_starts_with(name, "libc.so") || text_starts_with(name, "libm.so"))
		return xstrdup("install the C library's debug package (Debian: libc6-dbg)");
	return xasprintf("build %s with -g, install its debug package (Debian: PACKAGE-dbgsym), or "
			 "give --debug-file",
			 name);
}

static int explain_absence(struct query *query, bool to_probe)
{
	const struct sites *sites = query->sites;
	const char *where = sites->path ?: kernel_file ?: "the kernel";

	if (query->dwarf_problem)
		return error_usage("%s was not found, but %s", sites->function,
				   query->dwarf_problem);
	if (query->file && !query->had_dwarf)
		return error_usage("%s needs DWARF, and %s has none: %s", sites->function, where,
				   remedy(sites));
	if (query->line)
		return error_usage("no statement of %s starts at %s", where, sites->function);
	query->is_suggesting = !query->is_glob;
	if (query->is_suggesting)
		search(query, to_probe);
	if (query->had_dwarf || query->near.count)
		return error_usage("no function %s in %s%s", sites->function, where,
				   suggestions_text(&query->near));
	return error_usage("no function %s in %s: if it is inlined or static, %s", sites->function,
			   where, remedy(sites));
}

static int by_address(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->levels.count, b->levels.count);
}

int sites_find(struct sites *sites, const char *function, bool to_probe)
{
	struct query query = { .sites = sites };
	int err;

	*sites = (struct sites){ .function = function };
	if (elf_name && kernel_file)
		return error_usage("-x does not go with -k");
	if (debug_file && !elf_name)
		return error_usage("--debug-file goes with -x: for the kernel, use -k");
	err = query_parse(&query, function) ?: search(&query, to_probe);
	if (!err && !sites->all.count)
		err = explain_absence(&query, to_probe);
	if (!err && sites->all.count > MAX_SITES)
		err = error_usage("%s has more than %d sites: narrow it down", function, MAX_SITES);
	vector_sort(&sites->all, by_address);
	if (!err && query.dwarf_problem) {
		sites->blind_spot =
			xasprintf("%s, so inlined copies may be missing.", query.dwarf_problem);
		note_warn("dwarf_unreadable", "%s", sites->blind_spot);
	} else if (!err && (!query.had_dwarf || query.has_plain_symbols)) {
		char *how = remedy(sites);

		sites->blind_spot =
			xasprintf("With no DWARF, inlined copies cannot be seen: %s.", how);
		note_add("no_dwarf", "%s", sites->blind_spot);
		free(how);
	}
	free(query.dwarf_problem);
	free(query.pattern);
	free(query.file);
	return err;
}
