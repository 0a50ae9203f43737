/* Walks the units' namespaces and classes for definitions of a name. */
#include "probesample/dwarf/type_search.h"

#include "probesample/dwarf/prefilter.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/types.h"

struct type_query {
	/* The name with its keyword, without that, and without its namespaces too. */
	const char *written, *qualified, *bare;
	const struct type *found;
	bool is_whole;
};

static bool has_wanted_tag(const struct type_query *query, int tag)
{
	bool has_keyword = query->written != query->qualified;

	if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
		return !has_keyword || strchr("sc", *query->written);
	if (tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type)
		return !has_keyword || *query->written == (tag == DW_TAG_union_type ? 'u' : 'e');
	return !has_keyword && (tag == DW_TAG_typedef || tag == DW_TAG_base_type);
}

/* A whole name wins over one that only ends so. */
static void consider(struct type_query *query, Dwarf_Die *die)
{
	const char *name = die_qualified_name(die) ?: "";
	size_t length = strlen(name), wanted = strlen(query->qualified);
	bool is_whole = length == wanted;
	const struct type *type;

	if (length < wanted || strcmp(name + length - wanted, query->qualified) != 0 ||
	    is_whole < query->is_whole)
		return;
	type = type_expanded(type_from_die(*die));
	if (!query->found || is_whole > query->is_whole)
		query->found = type;
	else if (type->size != query->found->size ||
		 (!is_whole && type->kind != query->found->kind))
		query->found = &type_ambiguous;
	query->is_whole = is_whole;
}

static void search_in(struct type_query *query, Dwarf_Die parent, int depth)
{
	die_for_each_child(child, &parent) {
		int tag = dwarf_tag(child);
		Dwarf_Die imported;

		if (has_wanted_tag(query, tag) &&
		    !strcmp(dwarf_diename(child) ?: "", query->bare) &&
		    !dwarf_hasattr(child, DW_AT_declaration))
			consider(query, child);
		else if (depth < DEEPEST_NAMESPACE &&
			 (tag == DW_TAG_namespace ||
			  (query->bare != query->qualified &&
			   (tag == DW_TAG_structure_type || tag == DW_TAG_class_type))))
			search_in(query, *child, depth + 1);
		else if (tag == DW_TAG_imported_unit && depth < DEEPEST_NAMESPACE - 8 &&
			 die_reference(child, DW_AT_import, &imported))
			search_in(query, imported, depth + 8);
	}
}

static const struct type *search_units(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
	const char *space = strchr(name, ' '), *colon = strrchr(name, ':');
	struct type_query query = { name, space ? space + 1 : name };
	struct unit_prefilter prefilter;

	query.bare = colon ? colon + 1 : query.qualified;
	if (unit) {
		search_in(&query, *unit, 0);
		return query.found;
	}
	prefilter = prefilter_for(info, query.bare);
	for (size_t i = 0; i < info->units.count; i++) {
		if (prefilter_passes(&prefilter, i))
			search_in(&query, info->units.items[i], 0);
		debug_info_release(info, i);
	}
	return query.found;
}

const struct type *type_search(struct debug_info *info, Dwarf_Die *unit, const char *name)
{
	const void *key[] = { unit ? unit->addr : info, intern(name) };
	static struct table known;
	bool is_new;
	const struct type **type = table_get(&known, key, sizeof(key), sizeof(void *), &is_new);

	if (is_new)
		*type = search_units(info, unit, name);
	return *type;
}
