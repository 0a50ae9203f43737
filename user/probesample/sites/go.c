/* Walks each Go function's tables of lines and of inlined calls. */
#include "probesample/sites/go.h"

#include "probesample/progress.h"

struct go_search {
	struct query *query;
	const struct elf_file *file;
	struct go_function function;
};

static int32_t caller_of(const struct go_function *function, int32_t index)
{
	struct go_inlined_call call;

	return go_inlined_call(function, index, &call)
		       ? go_value_at(function, GO_INLINED_CALL, call.caller_address)
		       : -1;
}

void go_site_describe(struct site *site, const struct go_function *function, int32_t inlined_call)
{
	struct inline_frame frames[MAX_INLINE_FRAMES];
	size_t count = go_inline_frames(function, site->address, frames), first = 0, shown;
	int32_t index = go_value_at(function, GO_INLINED_CALL, site->address);

	for (; index > (site->kind == SITE_ENTRY ? -1 : inlined_call) && first + 1 < count; first++)
		index = caller_of(function, index);
	for (size_t i = first; i < count; i++)
		*vector_push(&site->inline_frames) =
			(struct inline_frame){ intern(frames[i].function), intern(frames[i].file),
					       frames[i].line };
	/* As with DWARF, an inlined copy's source is the call. */
	shown = first + (site->kind == SITE_INLINED && first + 1 < count);
	site->source = format_source(frames[shown].file, frames[shown].line);
	site->scope =
		scope_untyped_go(site->kind == SITE_ENTRY && !(function->flags & GO_IS_ASSEMBLY));
}

static struct site *add_site(const struct go_search *search, enum site_kind kind,
			     enum name_match match, const char *name, uint64_t address,
			     int32_t inlined_call)
{
	struct site *site;
	uint64_t offset;

	if (!elf_file_offset_of(search->file, address, &offset))
		return NULL;
	site = query_add_site(search->query, kind, match, name, search->function.name, address);
	site->file_offset = offset;
	go_site_describe(site, &search->function, inlined_call);
	return site;
}

static bool is_in_wanted_file(const struct go_search *search, uint64_t address)
{
	const struct go_function *function = &search->function;

	return !search->query->file ||
	       path_ends_with(go_file_name(function, go_value_at(function, GO_FILE, address)),
			      search->query->file);
}

/* A copy has the instructions of its own index, and those of the calls that are inlined in it. */
static void add_copy(const struct go_search *search, const int32_t *callers, int32_t wanted,
		     enum name_match match, const char *name)
{
	struct go_run run = go_column_begin(&search->function, GO_INLINED_CALL);
	struct site *site = NULL;

	while (go_column_next(&run)) {
		int32_t index = run.value;

		while (index > wanted)
			index = callers[index];
		if (index != wanted)
			continue;
		if (!site && run.value == wanted && !is_in_wanted_file(search, run.start))
			return;
		site = site ?: add_site(search, SITE_INLINED, match, name, run.start, wanted);
		if (site)
			*vector_push(&site->ranges) = (struct address_range){ run.start, run.end };
	}
}

static void find_copies(const struct go_search *search)
{
	const struct go_function *function = &search->function;
	struct go_run run = go_column_begin(function, GO_INLINED_CALL);
	struct go_inlined_call call;
	int32_t *callers = NULL, last = -1;

	while (go_column_next(&run))
		last = run.value > last ? run.value : last;
	/* Each inlined call has an instruction of its own. */
	if (last < 0 || (uint64_t)last > function->end - function->start)
		return;
	for (int32_t i = 0; i <= last; i++) {
		enum name_match match =
			query_match_go(search->query, go_inlined_name(function, i), false);

		if (!match || !go_inlined_call(function, i, &call))
			continue;
		if (!callers) {
			callers = xcalloc((size_t)last + 1, sizeof(*callers));
			for (int32_t j = 0; j <= last; j++)
				callers[j] = caller_of(function, j);
		}
		add_copy(search, callers, i, match, call.name);
	}
	free(callers);
}

static bool has_wanted_file(const struct go_search *search)
{
	struct go_run run = go_column_begin(&search->function, GO_FILE);

	while (go_column_next(&run))
		if (path_ends_with(go_file_name(&search->function, run.value), search->query->file))
			return true;
	return false;
}

/* The table marks no statements, so this takes the line's first instruction in each copy. */
static void find_line(const struct go_search *search)
{
	const struct go_function *function = &search->function;
	struct go_run run = go_column_begin(function, GO_LINE);
	struct query *query = search->query;
	struct table visited = { 0 };

	while (go_column_next(&run)) {
		int32_t index = go_value_at(function, GO_INLINED_CALL, run.start);
		const char *name = go_inlined_name(function, index) ?: function->name;
		bool is_new = false;

		if (!is_in_wanted_file(search, run.start))
			continue;
		nearest_lines_offer(&query->nearest, query->line, run.value);
		if (run.value == query->line)
			table_get(&visited, &index, sizeof(index), 0, &is_new);
		if (is_new)
			add_site(search, SITE_INSIDE,
				 name_is_of_go_instance(name) ? NAME_IS_OF_WRAPPER : NAME_IS_WHOLE,
				 name, run.start, index);
	}
	table_clear(&visited, NULL);
}

void go_sites_find(struct query *query, const struct elf_file *file)
{
	struct go_search search = { query, file };
	const struct go_function *function = &search.function;

	query->had_dwarf |= file->go->funcdata.size > 0;
	for (uint32_t i = 0; i < file->go->function_count && !query->address && !query->offset;
	     i++) {
		enum name_match match;

		progress_show("reading Go's tables", i, file->go->function_count);
		if (!go_function_by_index(file->go, i, &search.function))
			continue;
		if (query->line) {
			if (has_wanted_file(&search))
				find_line(&search);
			continue;
		}
		match = query->file ? query_match_go(query, function->name, false) : NAME_DIFFERS;
		if (match && is_in_wanted_file(&search, function->start))
			add_site(&search, SITE_ENTRY, match, function->name, function->start, -1);
		find_copies(&search);
	}
	progress_end();
}
