/* Runs the search for a function's sites, and explains an empty or incomplete result. */
#include "probesample/sites/sites.h"

#include "lib/base/notes.h"
#include "lib/host/registers.h"
#include "probesample/sites/query.h"

/* Whoever asks for values wants those of the call that faults, most of all. */
static bool is_changed(const struct probe_position *position, const struct node *node)
{
	return node->op == OP_REGISTER
		       ? position->may_fault || (position->changed_registers >> node->number & 1)
		       : (node->op == OP_LOAD || node->op == OP_STRING) &&
				 position->changes_memory && !node->needs_return;
}

bool position_preserves(const struct probe_position *position, const struct node *node)
{
	return !node || (!is_changed(position, node) && position_preserves(position, node->a) &&
			 position_preserves(position, node->b));
}

const struct node *position_translate(const struct probe_position *position,
				      const struct node *node)
{
	if (!node || !position->distance)
		return node;
	if (is_changed(position, node))
		return node_unknown();
	if (node->op == OP_REGISTER && node->number == REGISTER_PC)
		return node_plus(node, -(uint64_t)position->distance);
	if (node->op == OP_REGISTER && node->number == REGISTER_SP)
		return node_plus(node, -(uint64_t)position->stack_change);
	if (node->b)
		return node_binary(node->op, position_translate(position, node->a),
				   position_translate(position, node->b));
	if (node->text)
		return node_compare_text(node->op, position_translate(position, node->a),
					 node->text);
	return node->a ? node_unary(node->op, position_translate(position, node->a), node->number)
		       : node;
}

static int explain_absence(struct query *query, const struct site_source *source)
{
	const struct sites *sites = query->sites;
	const char *where = sites->path ?: query->request->kernel_file ?: "the kernel";

	if (query->dwarf_problem)
		return error_usage("%s was not found, but %s", sites->function,
				   query->dwarf_problem);
	if (query->file && !query->had_dwarf)
		return error_usage("%s needs DWARF, and %s has none: %s", sites->function, where,
				   source->dwarf_remedy(sites));
	if (query->address)
		return error_usage("no function of %s is known to hold the address %s", where,
				   sites->function);
	if (query->line)
		return error_usage("no statement of %s starts at %s", where, sites->function);
	query->is_suggesting = !query->is_glob;
	if (query->is_suggesting)
		source->search(query);
	if (query->had_dwarf || query->near.count)
		return error_usage("no function %s in %s%s", sites->function, where,
				   suggestions_text(&query->near));
	return error_usage("no function %s in %s: if it is inlined or static, %s", sites->function,
			   where, source->dwarf_remedy(sites));
}

static int by_address(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->address, b->address)
		       ?: COMPARE(a->inline_frames.count, b->inline_frames.count);
}

static void note_caveats(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->count_caveat != COUNT_IS_OF_CALLS && !site->skipped;
	if (count)
		note_add(
			"count_caveat",
			"The hits of %zu of the %zu sites are not calls: each is a loop's head, or "
			"was moved out of a loop.",
			count, sites->all.count);
}

int sites_find(struct sites *sites, const struct site_source *source,
	       const struct site_request *request)
{
	struct query query = { .request = request, .sites = sites };
	const char *function = request->function;
	int err;

	*sites = (struct sites){ .function = function };
	if (request->elf_name && request->kernel_file)
		return error_usage("-x does not go with -k");
	if (request->debug_file && !request->elf_name)
		return error_usage("--debug-file goes with -x: for the kernel, use -k");
	err = query_parse(&query, function) ?: source->search(&query);
	if (!err && !sites->all.count)
		err = explain_absence(&query, source);
	if (!err && sites->all.count > MAX_SITES)
		err = error_usage("%s has more than %d sites: narrow it down", function, MAX_SITES);
	vector_sort(&sites->all, by_address);
	if (!err && !request->at_return)
		note_caveats(sites);
	if (!err && query.dwarf_problem) {
		sites->blind_spot =
			xasprintf("%s, so inlined copies may be missing.", query.dwarf_problem);
		note_warn("dwarf_unreadable", "%s", sites->blind_spot);
	} else if (!err && (!query.had_dwarf || query.has_plain_symbols)) {
		char *how = source->dwarf_remedy(sites);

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

size_t sites_count_skipped(const struct sites *sites)
{
	size_t count = 0;

	vector_for_each(site, &sites->all)
		count += site->skipped != NULL;
	return count;
}
