/* Searches a program and its libraries for the calls of some functions, also through the PLT. */
#include "probesample/returns/return_places.h"

#include "lib/symbols/sections.h"
#include "probesample.h"
#include "probesample/code/got.h"
#include "probesample/code/safety.h"
#include "probesample/returns/parts.h"

/* How many tail calls may lie between the call and the function. */
#define MOST_TAIL_CALLS 2
#define SCAN_STEP (1U << 20)

typedef VECTOR(struct site *) site_list;

/* A function, a stub in the PLT, or a slot of the GOT. */
struct target {
	struct code_unit *unit;
	uint64_t address;
};

struct search {
	struct resolver *resolver;
	struct sites *sites;
	/* From a struct target to the sites whose calls can return where its own do. */
	struct table wanted, wanted_next;
	/* The same, from the names under which those functions are exported. */
	struct table names;
	struct code_unit *unit;
	size_t most_exits;
	bool is_past_tail_call;
};

static bool add_point(struct sites *sites, struct site *site, const struct code *code,
		      struct exit_point point)
{
	point.file = sites_index_of_file(sites, code->file);
	if (!elf_file_offset_of(code->file, point.place, &point.place))
		return false;
	vector_for_each(known, &site->returns.exits)
		if (known->kind == point.kind && known->file == point.file &&
		    known->place == point.place)
			return false;
	*vector_push(&site->returns.exits) = point;
	return true;
}

/* The first instruction from `at` on that may take a probe, if the result is still there. */
static const struct instruction *first_safe(struct code *code, const struct function *caller,
					    const struct instruction *at)
{
	const struct instruction *end = caller->instructions.items + caller->instructions.count;

	for (uint64_t start = at->address; at < end && at->address - start <= RETURN_PLACE_REACH;
	     at++) {
		if (!harm_of_probe(code, caller, at))
			return at;
		if (at->flow != FLOW_NEXT || !at->effects.are_known || at->effects.stack_change ||
		    at->effects.written_registers || at->effects.writes_memory)
			break;
	}
	return NULL;
}

void return_place_add(struct sites *sites, struct site *site, struct code_unit *unit,
		      uint64_t address, bool is_shared)
{
	const struct instruction *next, *probed = NULL;
	struct code *code = &unit->code;
	struct function caller;

	if (!code_decode_function(code, address - 1, &caller))
		return;
	next = function_instruction_at(&caller, address);
	/*
	 * If a call of the site has been unwound, another function's return to the same place would
	 * pass for its return. A probe on the call instruction ends it before that.
	 */
	if (next && next[-1].flow == FLOW_CALL &&
	    !(is_shared && harm_of_probe(code, &caller, next - 1)))
		probed = first_safe(code, &caller, next);
	if (probed &&
	    add_point(sites, site, code,
		      (struct exit_point){ EXIT_IN_CALLER, .place = probed->address,
					   .distance = (uint8_t)(probed->address - address) }) &&
	    is_shared)
		add_point(sites, site, code,
			  (struct exit_point){ EXIT_NEXT_CALL, .place = next[-1].address });
	function_free(&caller);
}

static void want(struct table *wanted, const void *key, size_t size, const site_list *sites)
{
	site_list *known = table_get(wanted, key, size, sizeof(*known), NULL);

	vector_for_each(site, sites) {
		bool is_new = true;

		vector_for_each(other, known)
			is_new &= *other != *site;
		if (is_new)
			*vector_push(known) = *site;
	}
}

static const site_list *sites_at(const struct search *search, struct code_unit *unit,
				 uint64_t address)
{
	return table_find(&search->wanted, &(struct target){ unit, address },
			  sizeof(struct target));
}

static void want_names(struct search *search, struct library *library)
{
	struct code_unit *unit = resolver_unit(search->resolver, library->file);

	library_find_exports(library, "");
	table_for_each(symbol_list, symbols, &library->exports) {
		size_t size;
		const char *name = table_key(symbols, &size);

		vector_for_each(symbol, symbols)
			if (sites_at(search, unit, symbol->st_value))
				want(&search->names, name, size,
				     sites_at(search, unit, symbol->st_value));
	}
}

static bool want_slot(void *context, const struct got_entry *entry)
{
	struct search *search = context;
	const site_list *sites =
		entry->name ? table_find(&search->names, entry->name, strlen(entry->name)) : NULL;

	if (sites && got_entry_is_for_calls(entry))
		want(&search->wanted, &(struct target){ search->unit, entry->slot },
		     sizeof(struct target), sites);
	return false;
}

static void want_stubs(struct search *search)
{
	const struct code *code = &search->unit->code;
	/* No stub is aligned to less. */
	const uint64_t step = 8;
	GElf_Shdr header;

	for (const char *const *name = plt_sections; *name; name++) {
		Elf_Scn *section = elf_find_section(code->file->elf, *name);

		for (uint64_t at = 0; gelf_getshdr(section, &header) && at < header.sh_size;
		     at += step) {
			struct target stub = { search->unit, header.sh_addr + at };
			const site_list *sites =
				sites_at(search, stub.unit, got_slot_of_stub(code, stub.address));

			if (sites)
				want(&search->wanted, &stub, sizeof(stub), sites);
		}
	}
}

static void take_branch(struct search *search, uint64_t address, const site_list *sites)
{
	struct code *code = &search->unit->code;
	const struct instruction *branch;
	struct function caller;

	if (is_in_section(code, address, plt_sections) ||
	    !code_decode_function(code, address, &caller))
		return;
	branch = function_instruction_over(&caller, address);
	vector_for_each(site, sites)
		if (branch->flow == FLOW_CALL && (*site)->returns.exits.count < search->most_exits)
			return_place_add(search->sites, *site, search->unit,
					 instruction_end(branch), search->is_past_tail_call);
	if (branch->flow == FLOW_JUMP && caller.start != branch->target)
		want(&search->wanted_next, &(struct target){ search->unit, caller.start },
		     sizeof(struct target), sites);
	function_free(&caller);
}

/* Where a call or jump that starts at these bytes would lead, or take its target from; or 0. */
static uint64_t target_of(const struct code *code, const uint8_t *bytes, size_t size,
			  uint64_t address)
{
	struct instruction branch;
	bool may_be_branch =
		code->decode == x86_decode
			? bytes[0] >> 1 == 0xe8 >> 1 ||
				  (bytes[0] == 0xff && size > 1 && (bytes[1] & 0xc7) == 5)
			: address % 4 == 0 && size >= 4 && (bytes[3] & 0x7c) == 0x14;

	if (!may_be_branch || !code->decode(bytes, size, address, &branch) ||
	    (branch.flow != FLOW_CALL && branch.flow != FLOW_JUMP))
		return 0;
	return branch.target ?: branch.operand_address;
}

static void search_segment(struct search *search, const GElf_Phdr *segment, uint8_t *bytes)
{
	const struct code *code = &search->unit->code;

	for (uint64_t done = 0; done < segment->p_filesz; done += SCAN_STEP) {
		uint64_t start = segment->p_vaddr + done, size = segment->p_filesz - done;

		size = size < SCAN_STEP + LONGEST_INSTRUCTION ? size
							      : SCAN_STEP + LONGEST_INSTRUCTION;
		if (!code->read(code, start, bytes, size))
			return;
		for (size_t at = 0; at < size && at < SCAN_STEP; at++) {
			/* Bytes from inside another instruction hardly lead to a wanted place. */
			uint64_t target = target_of(code, bytes + at, size - at, start + at);
			const site_list *sites =
				target ? sites_at(search, search->unit, target) : NULL;

			if (sites)
				take_branch(search, start + at, sites);
		}
	}
}

static void search_library(struct search *search, const struct library *library)
{
	size_t before = table_count(&search->wanted);
	bool has_target = false;
	uint8_t *bytes;

	search->unit = resolver_unit(search->resolver, library->file);
	got_for_each_entry(library->file->elf, want_slot, search);
	if (table_count(&search->wanted) > before)
		want_stubs(search);
	table_for_each(site_list, sites, &search->wanted)
		has_target |= ((const struct target *)table_key(sites, NULL))->unit == search->unit;
	if (!has_target)
		return;
	bytes = xcalloc(SCAN_STEP + LONGEST_INSTRUCTION, 1);
	vector_for_each(segment, &library->file->code_segments)
		search_segment(search, segment, bytes);
	free(bytes);
}

static void free_sites(void *sites)
{
	vector_free((site_list *)sites);
}

void return_places_find(struct resolver *resolver, struct sites *sites, size_t most_exits)
{
	struct search search = { resolver, sites, .most_exits = most_exits };
	struct code_unit *home = resolver_unit(resolver, sites->files.items[0]);

	vector_for_each(site, &sites->all)
		if (!site->skipped && site->returns.may_be_missed)
			want(&search.wanted, &(struct target){ home, site->address },
			     sizeof(struct target), &(site_list){ &(struct site *){ site }, 1 });
	for (int i = 0; i <= MOST_TAIL_CALLS && table_count(&search.wanted); i++) {
		vector_for_each(library, &resolver_libraries(resolver)->all)
			want_names(&search, library);
		vector_for_each(library, &resolver_libraries(resolver)->all)
			search_library(&search, library);
		table_clear(&search.wanted, free_sites);
		table_clear(&search.names, free_sites);
		search.wanted = search.wanted_next;
		search.wanted_next = (struct table){ 0 };
		search.is_past_tail_call = true;
	}
	table_clear(&search.wanted, free_sites);
}
