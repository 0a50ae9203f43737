/* Sites at NAME+OFFSET and at an address, which must start an instruction. */
#include <errno.h>
#include <inttypes.h>

#include "lib/symbols/demangle.h"
#include "probesample/sites/file.h"

/*
 * The kernel checks that a kprobe is on an instruction boundary (on x86, in can_probe()). Nothing
 * checks a uprobe, which inside an instruction would corrupt it. `point` may be NULL.
 */
static int check_boundary(struct search *search, const struct match *match, uint64_t address,
			  const struct code_point *point)
{
	const char *typed = search->query->sites->function;
	uint64_t before, after, base = search->query->address ? 0 : match->address;
	struct function function;

	if (code_decode_function(&search->code, address, &function)) {
		before = function_instruction_over(&function, address)->address;
		after = instruction_end(function_instruction_over(&function, address));
		function_free(&function);
	} else if (point && !point_has_unreliable_lines(point)) {
		point_instruction_bounds(point, &before, &after);
	} else {
		return error_usage("%s cannot be shown to start an instruction: %s does not decode "
				   "cleanly, and has no line table",
				   typed, demangled(match->name));
	}
	if (before == address)
		return 0;
	return error_usage("%s is not known to start an instruction: the nearest known starts are "
			   "%s%#" PRIx64 " and %s%#" PRIx64,
			   typed, base ? "+" : "", before - base, base ? "+" : "",
			   (after - match->address < match->size ? after : before) - base);
}

/* The instruction at `offset` in the matched function. */
static int take_instruction(struct search *search, const struct match *match, uint64_t offset)
{
	bool is_entry = !offset &&
			!search_has_suffix(search, symbol_is_fragment, match->name, match->address);
	uint64_t address = match->address + offset;
	struct code_point point;
	bool is_described = search->info && search_address(search->info, address, &point);
	struct site *site;

	if (offset && !search->target->is_kernel &&
	    check_boundary(search, match, address, is_described ? &point : NULL))
		return -EINVAL;
	site = search_add_site(search, is_entry ? SITE_ENTRY : SITE_INSIDE, match->quality,
			       match->name, match->name, address);
	if (is_described && is_entry) {
		/* Leaves out any function that is inlined at the very start. */
		point.depth = 1;
		point_mark_entries(&point);
	}
	if (is_described)
		search_describe_point(search, site, &point, match->name);
	else
		search_describe_without_dwarf(search, site, is_entry);
	/* The boundary is certain by now, whatever the line table says. */
	site->skipped = NULL;
	return 0;
}

int search_take_offset(struct search *search, const struct match *match)
{
	if (!match->size)
		return error_usage("%s is an IFUNC or has no size, so it takes no offset: use the "
				   "name that list shows for one of its sites",
				   match->name);
	if (search->query->offset >= match->size)
		return error_usage("%s is only %" PRIu64 " bytes long", demangled(match->name),
				   match->size);
	return take_instruction(search, match, search->query->offset);
}

/* A stripped function is known by its FDE, and goes by its address. */
int search_take_address(struct search *search, uint64_t address)
{
	struct function function;
	char name[24];
	bool is_cold;

	if (!code_find_function(&search->code, address, &function))
		return 0;
	/* Without a name, only the CFI tells an entry from the start of a .cold part. */
	is_cold = address == function.start && !code_has_no_frame(&search->code, address);
	snprintf(name, sizeof(name), "%#" PRIx64 "%s", function.start, is_cold ? ".cold" : "");
	return take_instruction(search,
				&(struct match){ function.start, function.end - function.start,
						 function.name ?: name, NAME_IS_WHOLE },
				address - function.start);
}
