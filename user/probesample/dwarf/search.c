/* Walks the DIE trees of compilation units, by function name or by address. */
#include "probesample/dwarf/search.h"

#include "probesample/dwarf/prefilter.h"
#include "probesample/progress.h"

struct walk {
	const struct function_search *search;
	/* The abstract origins of the wanted functions, keyed by Dwarf_Die.addr. */
	struct table wanted;
	bool unit_has_wanted;
	/* Outside C, functions are also defined within types. */
	bool enters_types, enters_bodies;
	struct code_point point;
};

static bool may_hold_functions(int tag, bool enters_types)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       (enters_types && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
				 tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type));
}

/* gcc describes a lambda, and a method of a local class, within the function that has it. */
static bool is_body(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_lexical_block ||
	       (dwarf_tag(die) == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration));
}

static void note_if_wanted(struct walk *walk, Dwarf_Die *function)
{
	uint64_t entry;
	Dwarf_Die origin;

	if (!die_entry(walk->point.info, function, &entry))
		entry = 0;
	if (!walk->search->is_wanted(walk->search->context, function, entry))
		return;
	origin = die_origin(*function);
	table_get(&walk->wanted, &origin.addr, sizeof(origin.addr), 0, NULL);
	walk->unit_has_wanted = true;
}

static void collect_wanted(struct walk *walk, Dwarf_Die *parent, int depth)
{
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_subprogram && !dwarf_hasattr(child, DW_AT_declaration))
			note_if_wanted(walk, child);
		if (depth < DEEPEST_NAMESPACE && (may_hold_functions(tag, walk->enters_types) ||
						  (walk->enters_bodies && is_body(child))))
			collect_wanted(walk, child, depth + 1);
	}
}

/*
 * After LTO or dwz, an inlined copy's abstract origin can be in another unit or file. The unit's
 * abbreviations show this: DW_AT_abstract_origin then has a form that is not unit-relative.
 */
static bool may_copy_from_elsewhere(Dwarf_Die *unit)
{
	Dwarf_Abbrev *abbreviation;
	size_t length = 0;

	for (Dwarf_Off at = 0; (abbreviation = dwarf_getabbrev(unit, at, &length)) &&
			       abbreviation != DWARF_END_ABBREV;
	     at += length) {
		unsigned int name, form;

		if (dwarf_getabbrevtag(abbreviation) != DW_TAG_inlined_subroutine)
			continue;
		for (size_t i = 0; !dwarf_getabbrevattr(abbreviation, i, &name, &form, NULL); i++)
			if (name == DW_AT_abstract_origin &&
			    (form < DW_FORM_ref1 || form > DW_FORM_ref_udata))
				return true;
	}
	return false;
}

static bool is_wanted(struct walk *walk, Dwarf_Die *copy, uint64_t entry)
{
	Dwarf_Die origin = die_origin(*copy);

	if (table_find(&walk->wanted, &origin.addr, sizeof(origin.addr)))
		return true;
	/* collect_wanted() does not see origins in the dwz file or nested in a function. */
	return walk->search->is_wanted(walk->search->context, copy,
				       dwarf_tag(copy) == DW_TAG_subprogram ? entry : 0);
}

size_t point_function(const struct code_point *point)
{
	size_t at = point->depth ? point->depth - 1 : 0;

	while (at && !die_is_function((Dwarf_Die *)&point->scopes[at]))
		at--;
	return at;
}

/*
 * gcc's -fpartial-inlining splits off a .part function, and may inline it back. DWARF then shows
 * the function inlined into itself, called from its own declaration. That is not a second call.
 */
static bool is_rejoined_part(const struct code_point *around, Dwarf_Die *copy)
{
	return around->depth &&
	       die_origin(around->scopes[point_function(around)]).addr == die_origin(*copy).addr &&
	       die_number(copy, DW_AT_call_line, 0) == die_number(copy, DW_AT_decl_line, 1) &&
	       die_number(copy, DW_AT_call_column, 0) == die_number(copy, DW_AT_decl_column, 0);
}

void point_mark_entries(struct code_point *point)
{
	uint64_t entry;

	point->is_start = die_entry(point->info, &point->scopes[point_function(point)], &entry) &&
			  entry == point->address;
	point->is_out_of_line_entry =
		die_entry(point->info, &point->scopes[0], &entry) && entry == point->address;
}

/*
 * Inlined copies in a function that the linker discarded have addresses counted from 0, which can
 * fall inside real code.
 */
static bool is_in_linked_function(struct code_point *point)
{
	uint64_t entry;

	return die_entry(point->info, &point->scopes[0], &entry);
}

static void visit_copies(struct walk *walk, Dwarf_Die *parent, int depth);

static void enter_scope(struct walk *walk, Dwarf_Die *die, int depth)
{
	struct code_point *point = &walk->point;
	bool is_start = die_is_function(die) && die_entry(point->info, die, &point->address) &&
			is_wanted(walk, die, point->address) && !is_rejoined_part(point, die);

	point->scopes[point->depth++] = *die;
	if (is_start && is_in_linked_function(point)) {
		point_mark_entries(point);
		walk->search->visit(walk->search->context, point);
	}
	visit_copies(walk, die, depth + 1);
	point->depth--;
}

/* A nested function or lambda has its own stack frame, so it starts a new chain of scopes. */
static void enter_function(struct walk *walk, Dwarf_Die *function, int depth)
{
	struct code_point *outer = walk->point.depth ? xmemdup(&walk->point, sizeof(*outer)) : NULL;

	walk->point.depth = 0;
	enter_scope(walk, function, depth);
	if (outer)
		walk->point = *outer;
	free(outer);
}

static void visit_copies(struct walk *walk, Dwarf_Die *parent, int depth)
{
	if (depth >= MAX_SCOPES)
		return;
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_subprogram && !dwarf_hasattr(child, DW_AT_declaration))
			enter_function(walk, child, depth);
		else if (walk->point.depth &&
			 (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block))
			enter_scope(walk, child, depth);
		else if (may_hold_functions(tag, walk->enters_types))
			visit_copies(walk, child, depth + 1);
	}
}

static bool holds_any(Dwarf_Die *unit, const struct table *addresses)
{
	table_for_each(char, entry, addresses)
		if (dwarf_haspc(unit, *(const uint64_t *)table_key(entry, NULL)) != 0)
			return true;
	return false;
}

/*
 * Two passes. The first finds the wanted functions among each unit's top-level DIEs. The second
 * walks function bodies, but only in the units that can hold a copy of one.
 */
void search_functions(struct debug_info *info, const struct function_search *search)
{
	struct walk walk = { .search = search, .point.info = info };
	struct unit_prefilter prefilter = prefilter_for(info, search->name);
	bool *has_wanted = xcalloc(info->units.count, sizeof(bool));
	bool *is_damaged = xcalloc(info->units.count, sizeof(bool));

	for (size_t i = 0; i < info->units.count; i++) {
		size_t errors = die_walk_errors;

		progress_show("reading debug information", i, info->units.count);
		walk.enters_types = die_language(&info->units.items[i]) != LANGUAGE_C;
		walk.enters_bodies = die_language(&info->units.items[i]) == LANGUAGE_CPP;
		walk.unit_has_wanted = false;
		/* Outside C, a DIE has only a part of the name, or more than that. */
		if (walk.enters_types || prefilter_passes(&prefilter, i) ||
		    holds_any(&info->units.items[i], search->addresses))
			collect_wanted(&walk, &info->units.items[i], 0);
		has_wanted[i] = walk.unit_has_wanted;
		is_damaged[i] = die_walk_errors != errors;
		debug_info_release(info, i);
	}
	for (size_t i = 0; i < info->units.count; i++) {
		size_t errors = die_walk_errors;

		progress_show("looking for copies", i, info->units.count);
		walk.enters_types = die_language(&info->units.items[i]) != LANGUAGE_C;
		if (has_wanted[i] || may_copy_from_elsewhere(&info->units.items[i]))
			visit_copies(&walk, &info->units.items[i], 0);
		info->unread_units += is_damaged[i] || die_walk_errors != errors;
		debug_info_release(info, i);
	}
	progress_end();
	table_clear(&walk.wanted, NULL);
	free(has_wanted);
	free(is_damaged);
}

static bool descend_to(struct code_point *point, Dwarf_Die *parent, bool enters_bodies, int depth)
{
	uint64_t entry;

	if (depth >= MAX_SCOPES)
		return false;
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(child);

		if ((die_is_function(child) || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(child, point->address) == 1 &&
		    (point->depth || die_entry(point->info, child, &entry))) {
			point->scopes[point->depth++] = *child;
			descend_to(point, child, false, depth + 1);
			return true;
		}
		if (!point->depth &&
		    (may_hold_functions(tag, true) || (enters_bodies && is_body(child))) &&
		    descend_to(point, child, enters_bodies, depth + 1))
			return true;
	}
	return false;
}

bool search_unit(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
		 struct code_point *point)
{
	uint64_t offset;

	*point = (struct code_point){ .info = info, .address = address };
	if (!elf_file_offset_of(info->file, address, &offset) ||
	    (!descend_to(point, unit, false, 0) && !descend_to(point, unit, true, 0)))
		return false;
	point_mark_entries(point);
	return true;
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct unit_range *)left)->start,
		       ((const struct unit_range *)right)->start);
}

/*
 * Uses each unit's own ranges. clang emits no .debug_aranges by default, and without that section
 * dwarf_addrdie() in elfutils 0.188 finds nothing.
 */
static void index_units(struct debug_info *info)
{
	for (size_t i = 0; i < info->units.count; i++) {
		Dwarf_Addr base, start, end;
		uint64_t offset;

		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&info->units.items[i], next, &base, &start, &end)) > 0;)
			if (start >= sizeof(Elf64_Ehdr) && start < end &&
			    elf_file_offset_of(info->file, start, &offset))
				*vector_push(&info->ranges) = (struct unit_range){ start, end, i };
		debug_info_release(info, i);
	}
	vector_sort(&info->ranges, by_start);
}

bool search_address(struct debug_info *info, uint64_t address, struct code_point *point)
{
	size_t low = 0, high;

	if (!info->ranges.count)
		index_units(info);
	for (high = info->ranges.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (info->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < info->ranges.items[low - 1].end &&
	       search_unit(info, &info->units.items[info->ranges.items[low - 1].unit], address,
			   point);
}
