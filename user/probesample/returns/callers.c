/* Searches the running kernel's code for the direct calls of some functions. */
#include "probesample/returns/callers.h"

#include "lib/base/table.h"
#include "lib/host/branches.h"

#define PAGE 4096
/* How many tail calls may lie between the call and the function. */
#define MOST_TAIL_CALLS 2

typedef VECTOR(struct site *) site_list;

struct search {
	struct code *kernel;
	/* From a function's address to the sites whose calls return where its own do. */
	struct table wanted, wanted_next;
	size_t most_exits, room;
};

static void want(struct table *wanted, uint64_t function, struct site *site)
{
	site_list *sites = table_get(wanted, &function, sizeof(function), sizeof(*sites), NULL);

	vector_for_each(known, sites)
		if (*known == site)
			return;
	*vector_push(sites) = site;
}

static void add_caller(struct search *search, struct site *site, uint64_t address)
{
	struct instruction next;

	vector_for_each(point, &site->returns.exits)
		if (point->kind == EXIT_IN_CALLER && point->place == address)
			return;
	/* x86 unwinds a kprobe's stack by the rule for its second byte, which a pop has changed. */
	if (!search->room || site->returns.exits.count >= search->most_exits ||
	    !code_decode_at(search->kernel, address, &next) || next.length == 1)
		return;
	*vector_push(&site->returns.exits) = (struct exit_point){ EXIT_IN_CALLER, 0, address };
	search->room--;
}

static void take_branch(struct search *search, uint64_t address, const site_list *sites)
{
	const struct instruction *branch;
	struct function caller;

	if (!code_decode_function(search->kernel, address, &caller))
		return;
	branch = function_instruction_at(&caller, address);
	vector_for_each(site, sites)
		if (branch && branch->flow == FLOW_CALL)
			add_caller(search, *site, instruction_end(branch));
		else if (branch && caller.start != branch->target)
			want(&search->wanted_next, caller.start, *site);
	function_free(&caller);
}

static const site_list *sites_reached_at(const struct search *search, uint64_t target)
{
	uint64_t start = skip_call_accounting(target);

	if (start != target && symtab_find(search->kernel->symbols, target))
		start = target;
	return table_find(&search->wanted, &start, sizeof(start));
}

static void search_page(struct search *search, uint64_t page)
{
	uint8_t bytes[PAGE + BRANCH_LENGTH] = { 0 };

	/* The next page may not be mapped. */
	if (!search->kernel->read(search->kernel, page, bytes, sizeof(bytes)) &&
	    !search->kernel->read(search->kernel, page, bytes, PAGE))
		return;
	for (size_t at = 0; at < PAGE; at += BRANCH_ALIGNMENT) {
		/* Bytes from inside another instruction hardly lead to a wanted function. */
		uint64_t target = branch_target(bytes + at, page + at);
		const site_list *sites = target ? sites_reached_at(search, target) : NULL;

		if (sites)
			take_branch(search, page + at, sites);
	}
}

static void search_kernel(struct search *search)
{
	uint64_t page = 0;

	vector_for_each(symbol, &search->kernel->symbols->symbols) {
		if (symbol->size > LARGEST_FUNCTION)
			continue;
		if (page < symbol->start / PAGE * PAGE)
			page = symbol->start / PAGE * PAGE;
		for (; page < symbol->start + symbol->size; page += PAGE)
			search_page(search, page);
	}
}

static void free_sites(void *sites)
{
	vector_free((site_list *)sites);
}

void callers_find(struct code *kernel, struct sites *sites, size_t most_exits,
		  size_t most_exits_in_all)
{
	struct search search = { kernel, .most_exits = most_exits, .room = most_exits_in_all };

	vector_for_each(site, &sites->all) {
		size_t used = site->returns.exits.count;

		search.room -= used < search.room ? used : search.room;
		if (site->returns.replaces_address && site->address)
			want(&search.wanted, site->address, site);
	}
	for (int i = 0; i <= MOST_TAIL_CALLS && search.room && table_first(&search.wanted); i++) {
		search_kernel(&search);
		table_clear(&search.wanted, free_sites);
		search.wanted = search.wanted_next;
		search.wanted_next = (struct table){ 0 };
	}
	table_clear(&search.wanted, free_sites);
}
