/* Searches the call graph breadth first, within the limits on functions and on indirect calls. */
#include "probesample/calls/graph.h"

#include <fnmatch.h>
#include <limits.h>

#include "lib/base/notes.h"
#include "lib/host/privileges.h"
#include "lib/symbols/demangle.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/progress.h"
#include "probesample/returns/kernel_code.h"

/* Without links, each probe takes some 40 ms to detach. */
#define FUNCTIONS_WITH_LINKS 2000
#define FUNCTIONS_WITHOUT_LINKS 150
#define INDIRECT_PROBES_WITH_LINKS 2000
#define INDIRECT_PROBES_WITHOUT_LINKS 128
#define FIRST_INDIRECT_PROBES 12

const char *const exclusion_names[EXCLUSIONS] = {
	NULL, "depth", "limit", "hot", "forbidden", "untraceable", "other_file",
};

typedef VECTOR(struct callee *) callee_list;

static bool is_wanted(const struct call_graph *graph, const char *name)
{
	char *globs = xstrdup(graph->request.also ?: ""), *rest = globs, *glob;
	bool matches = false;

	while (!matches && (glob = strsep(&rest, ",")))
		matches = *glob && (!fnmatch(glob, name, 0) ||
				    (is_mangled(name) && !fnmatch(glob, demangled(name), 0)));
	free(globs);
	return matches;
}

/* A probe in a library traps in every process, unless it can be given to the watched ones only. */
static bool may_probe_file(const struct call_graph *graph, const struct code_unit *unit)
{
	return !unit->code.file || unit->code.file == graph->sites->files.items[0] ||
	       graph->request.has_target;
}

static const char *name_at(struct code_unit *unit, uint64_t address, const char *otherwise)
{
	const struct elf_file *file = unit->code.file;
	struct function function;

	if (code_find_function(&unit->code, address, &function) && function.name)
		return function.name;
	return otherwise
		       ?: !file ? UNKNOWN_FUNCTION
				: intern_and_free(unknown_function_label(
					  file->path_in_root ?: file->path, address));
}

struct callee *call_graph_at(struct call_graph *graph, struct code_unit *unit, uint64_t address,
			     const char *name)
{
	const uint64_t key[] = { (uintptr_t)unit, address };
	bool is_new;
	struct callee *callee = table_get(&graph->all, key, sizeof(key), sizeof(*callee), &is_new);

	if (!is_new)
		return callee;
	*callee = (struct callee){ unit, address, name_at(unit, address, name),
				   unit->code.file ? NULL : kernel_module_at(address), UINT_MAX };
	callee->is_wanted = is_wanted(graph, callee->name);
	callee->exclusion = exclusion_of(callee, !unit->code.file)
				    ?: may_probe_file(graph, unit) || callee->is_wanted
				       ? EXCLUDED_BY_DEPTH
				       : EXCLUDED_BY_FILE;
	return callee;
}

struct callee *call_graph_named(struct call_graph *graph, const char *name,
				enum exclusion exclusion)
{
	const char *key = intern(name);
	struct callee *callee = table_get(&graph->all, &key, sizeof(key), sizeof(*callee), NULL);

	*callee = (struct callee){ .name = key, .depth = UINT_MAX, .exclusion = exclusion };
	return callee;
}

static size_t most_functions(const struct call_graph *graph)
{
	return graph->request.most_functions
		       ?: graph->request.has_links ? FUNCTIONS_WITH_LINKS
						   : FUNCTIONS_WITHOUT_LINKS;
}

static size_t room_for_functions(const struct call_graph *graph)
{
	return most_functions(graph) - (graph->hooked.count - graph->sites->all.count);
}

/* It is decoded before it has a probe, which would change the kernel's code. */
static void hook(struct call_graph *graph, struct callee *callee, size_t *room)
{
	if (callee->exclusion != EXCLUDED_BY_DEPTH && callee->exclusion != EXCLUDED_BY_LIMIT)
		return;
	callee->exclusion = EXCLUDED_BY_LIMIT;
	if (!*room)
		return;
	callee_decode(graph, callee);
	callee->index = (uint16_t)graph->hooked.count;
	callee->exclusion =
		plan_function_hooks(graph, callee) ? EXCLUDED_NOT : EXCLUDED_AS_UNTRACEABLE;
	if (callee->exclusion)
		return;
	*vector_push(&graph->hooked) = callee;
	--*room;
	progress_show("finding callees", graph->hooked.count, 0);
}

static void hook_indirect_calls(struct call_graph *graph, struct callee *callee, size_t limit)
{
	vector_for_each(call, &callee->indirect_calls) {
		if (call->hooked_ns || !call->can_be_probed || graph->indirect_probes >= limit)
			continue;
		plan_indirect_hook(graph, callee, call);
		call->hooked_ns = UINT64_MAX;
		graph->indirect_probes++;
	}
}

/* The kernel's links take only the entries of functions. */
static size_t most_indirect_probes(const struct call_graph *graph, bool is_first)
{
	if (graph->sites->path && graph->request.has_links)
		return INDIRECT_PROBES_WITH_LINKS;
	return is_first ? FIRST_INDIRECT_PROBES : INDIRECT_PROBES_WITHOUT_LINKS;
}

/* The queue grows as this goes. */
static void explore(struct call_graph *graph, callee_list *queue, size_t room,
		    size_t indirect_limit)
{
	for (size_t i = 0; i < queue->count; i++) {
		struct callee *caller = queue->items[i];

		if (caller->depth >= graph->request.depth)
			continue;
		hook_indirect_calls(graph, caller, indirect_limit);
		for (size_t n = 0; n < caller->callees.count; n++) {
			struct callee *callee = caller->callees.items[n];
			bool had_hook = !callee->exclusion,
			     is_nearer = caller->depth + 1 < callee->depth;

			callee->depth = is_nearer ? caller->depth + 1 : callee->depth;
			hook(graph, callee, &room);
			if (!callee->exclusion && (is_nearer || !had_hook))
				*vector_push(queue) = callee;
		}
	}
	progress_end();
	vector_free(queue);
}

void call_graph_extend(struct call_graph *graph, struct callee *callee, unsigned int depth)
{
	/* A small step each time, so that what is left goes to the paths that samples take. */
	size_t step = most_functions(graph) / 16 + 1, room = room_for_functions(graph);
	callee_list queue = { 0 };

	room = room < step ? room : step;
	callee->depth = depth < callee->depth ? depth : callee->depth;
	hook(graph, callee, &room);
	if (callee->exclusion)
		return;
	if (depth < graph->request.depth)
		hook_indirect_calls(graph, callee, most_indirect_probes(graph, false));
	*vector_push(&queue) = callee;
	explore(graph, &queue, room, most_indirect_probes(graph, true));
}

static size_t hook_wanted_in(struct call_graph *graph, struct code_unit *unit, size_t *room)
{
	const struct symtab *symbols = unit->code.symbols;
	size_t count = 0;

	vector_for_each(symbol, &symbols->symbols) {
		const char *name = symtab_name(symbols, symbol);

		if (!is_wanted(graph, name) || strstr(name, ".cold") || !strncmp(name, "__cfi_", 6))
			continue;
		hook(graph, call_graph_at(graph, unit, symbol->start, NULL), room);
		count++;
	}
	return count;
}

static void hook_wanted(struct call_graph *graph, size_t *room)
{
	size_t count = graph->sites->path ? 0 : hook_wanted_in(graph, kernel_code(), room);

	vector_for_each(file, &graph->sites->files)
		count += hook_wanted_in(graph, resolver_unit(&graph->resolver, *file), room);
	if (!count)
		note_warn("also", "--also %s matches no function.", graph->request.also);
}

/* The files get their leases at the start, so all that may need a hook must be known by then. */
static void add_libraries(struct call_graph *graph)
{
	struct sites *sites = graph->sites;

	graph->resolver = (struct resolver){ sites, graph->request.target, graph->request.command };
	vector_for_each(library, &resolver_libraries(&graph->resolver)->all)
		sites_index_of_file(sites, library->file);
}

int call_graph_make(struct call_graph *graph, struct sites *sites,
		    const struct call_request *request)
{
	callee_list queue = { 0 };
	struct code_unit *home;
	size_t room;
	int err = sites->path ? 0 : host_require_privileges() ?: kallsyms_require_addresses();

	*graph = (struct call_graph){ *request, sites };
	if (err)
		return err;
	if (sites->path)
		add_libraries(graph);
	home = sites->path ? resolver_unit(&graph->resolver, sites->files.items[0]) : kernel_code();
	vector_for_each(site, &sites->all) {
		bool is_root = site->kind == SITE_ENTRY && !site->skipped;
		struct callee *root =
			is_root ? call_graph_at(graph, home, site->address, NULL)
				: call_graph_named(graph, site->name, EXCLUDED_AS_UNTRACEABLE);

		root->index = (uint16_t)graph->hooked.count;
		*vector_push(&graph->hooked) = root;
		if (!is_root)
			continue;
		root->name = site->function;
		root->exclusion = EXCLUDED_NOT;
		root->depth = 0;
		callee_decode(graph, root);
		*vector_push(&queue) = root;
	}
	room = most_functions(graph);
	if (request->also)
		hook_wanted(graph, &room);
	/* Half is kept for what the samples show. */
	explore(graph, &queue, (room + 1) / 2, most_indirect_probes(graph, true));
	return 0;
}

void call_graph_forget_hook_times(struct call_graph *graph)
{
	for (size_t i = graph->sites->all.count; i < graph->hooked.count; i++)
		graph->hooked.items[i]->hooked_ns = 0;
	vector_for_each(callee, &graph->hooked)
		vector_for_each(call, &(*callee)->indirect_calls)
			call->hooked_ns = call->hooked_ns ? UINT64_MAX : 0;
}

void call_graph_note_limit(const struct call_graph *graph)
{
	if (!graph->request.has_links)
		note_add("single_probes",
			 "Probes are attached one by one here, and each takes some 40 ms to "
			 "detach, so at "
			 "most %zu callees get hooks: --max-functions changes that.",
			 most_functions(graph));
	if (!room_for_functions(graph))
		note_add("max_functions",
			 "%zu callees have hooks, which is the limit. Raise --max-functions, or "
			 "start from a deeper function.",
			 most_functions(graph));
}
