/* Collects the DIEs that have a name, and picks the one whose scope is nearest to the function. */
#include "probesample/dwarf/globals.h"

#include "lib/base/text.h"
#include "lib/symbols/demangle.h"
#include "probesample/code/got.h"
#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/prefilter.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/types.h"

typedef VECTOR(struct global) candidate_list;

/* What follows the last "::", or in Go the last dot. */
static const char *last_part(const char *name)
{
	const char *at = name + strlen(name);

	while (at > name && at[-1] != ':' && at[-1] != '.')
		at--;
	return at;
}

static void collect(Dwarf_Die parent, const char *name, candidate_list *candidates, int depth)
{
	die_for_each_child(child, &parent) {
		int tag = dwarf_tag(child);
		Dwarf_Die imported;

		if (tag == DW_TAG_variable || tag == DW_TAG_constant || tag == DW_TAG_enumerator ||
		    (tag == DW_TAG_member && dwarf_hasattr(child, DW_AT_declaration))) {
			if (!strcmp(last_part(die_text(child, DW_AT_name) ?: ""), name))
				*vector_push(candidates) = (struct global){ *child, parent };
		} else if (depth == DEEPEST_NAMESPACE) {
			continue;
		} else if (tag == DW_TAG_namespace || tag == DW_TAG_enumeration_type ||
			   tag == DW_TAG_structure_type || tag == DW_TAG_class_type) {
			collect(*child, name, candidates, depth + 1);
		} else if (tag == DW_TAG_imported_unit && depth < DEEPEST_NAMESPACE - 8 &&
			   die_reference(child, DW_AT_import, &imported)) {
			collect(imported, name, candidates, depth + 8);
		}
	}
}

/* In one unit, or with NULL in all. Every site of a function asks for the same names. */
static const candidate_list *candidates_in(struct debug_info *info, Dwarf_Die *unit,
					   const char *name)
{
	const void *key[] = { unit ? unit->addr : info, intern(last_part(name)) };
	static struct table known;
	bool is_new;
	candidate_list *candidates =
		table_get(&known, key, sizeof(key), sizeof(*candidates), &is_new);
	struct unit_prefilter prefilter = prefilter_for(info, is_new && !unit ? key[1] : NULL);

	if (is_new && unit)
		collect(*unit, key[1], candidates, 0);
	for (size_t i = 0; is_new && !unit && i < info->units.count; i++) {
		if (!info->is_kernel || prefilter_passes(&prefilter, i))
			collect(info->units.items[i], key[1], candidates, 0);
		debug_info_release(info, i);
	}
	return candidates;
}

/* A qualified name, as a programmer would write it. */
static const char *written_name(Dwarf_Die *die)
{
	static const char anonymous[] = ANONYMOUS_NAMESPACE "::";
	char *name = xstrdup(die_qualified_name(die) ?: "");

	for (char *at; (at = strstr(name, anonymous));)
		memmove(at, at + strlen(anonymous), strlen(at + strlen(anonymous)) + 1);
	return intern_and_free(name);
}

/* 0 if `name` is not the end of `whole`. Otherwise more, the nearer its scope is to `function`. */
static size_t nearness(const char *whole, const char *name, const char *function)
{
	bool is_absolute = text_starts_with(name, "::");
	size_t wanted = strlen(name += is_absolute ? 2 : 0), scope = strlen(whole) - wanted;

	if (strlen(whole) < wanted || strcmp(whole + scope, name) != 0 ||
	    (scope && (is_absolute || !strchr(":./", whole[scope - 1]))))
		return 0;
	return strncmp(function, whole, scope) ? 1 : 2 + scope;
}

/* An enumerator goes with or without its enum's name. */
static size_t nearness_of(struct global *candidate, const char *name, const char *function)
{
	size_t with_enum = nearness(written_name(&candidate->die), name, function), without;
	Dwarf_Die scope;

	if (dwarf_tag(&candidate->die) != DW_TAG_enumerator ||
	    die_flag(&candidate->parent, DW_AT_enum_class))
		return with_enum;
	without = nearness(die_scope(&candidate->parent, &scope)
				   ? intern_and_free(xasprintf("%s::%s", written_name(&scope),
							       last_part(name)))
				   : last_part(name),
			   name, function);
	return with_enum > without ? with_enum : without;
}

static bool has_value(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value);
}

/* The length of the namespaces that start the function's name. Rust makes one of an impl too. */
static size_t namespace_length(Dwarf_Die function)
{
	Dwarf_Die scope = function;

	for (int depth = 0; depth < DEEPEST_NAMESPACE && die_scope(&scope, &scope); depth++)
		if (dwarf_tag(&scope) == DW_TAG_namespace && *(dwarf_diename(&scope) ?: "{") != '{')
			return strlen(written_name(&scope)) + strlen("::");
	return 0;
}

/*
 * Beyond the function's own namespace, the nearest is not always the one meant: `using`, an inline
 * namespace or Rust's `use` can bring in any other.
 */
static bool choose(const candidate_list *candidates, const char *name, Dwarf_Die function,
		   struct global *found)
{
	const char *scope = intern_and_free(xasprintf("%s::", written_name(&function)));
	struct global *best = NULL;
	size_t nearest = 1;

	vector_for_each(candidate, candidates) {
		size_t own = nearness_of(candidate, name, scope);

		if (own > nearest ||
		    (own == nearest &&
		     (!best || (!has_value(&best->die) &&
				!dwarf_hasattr(&candidate->die, DW_AT_declaration))))) {
			best = candidate;
			nearest = own;
		}
	}
	if (!best)
		return false;
	*found = *best;
	if (nearest >= 2 + namespace_length(function))
		return true;
	vector_for_each(other, candidates)
		if (nearness_of(other, name, scope) == 1 &&
		    (nearest == 1 || dwarf_tag(&other->parent) == DW_TAG_namespace) &&
		    written_name(&other->die) != written_name(&best->die))
			found->rival = intern_and_free(
				xasprintf("%s%s or %s", nearest == 2 ? "::" : "",
					  written_name(&best->die), written_name(&other->die)));
	return true;
}

/*
 * After LTO, the code's unit mixes source files, whose statics may share a name. So look in the
 * unit of the function's abstract origin. Rust and Go put a variable in any one of many units.
 */
bool global_find(struct debug_info *info, Dwarf_Die function, const char *name,
		 struct global *found)
{
	Dwarf_Die origin = die_origin(function), unit;
	enum language language = die_language(&function);
	bool has_one_unit = language != LANGUAGE_RUST && language != LANGUAGE_GO;

	if ((strchr(name, '.') && language != LANGUAGE_GO) || strchr(name, '@') ||
	    !dwarf_diecu(&origin, &unit, NULL, NULL))
		return false;
	return choose(candidates_in(info, has_one_unit ? &unit : NULL, name), name, function,
		      found) ||
	       (dwarf_tag(&unit) == DW_TAG_partial_unit &&
		dwarf_diecu(&function, &unit, NULL, NULL) &&
		choose(candidates_in(info, &unit, name), name, function, found));
}

static const char *file_of(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(*die), unit;

	return dwarf_diename(dwarf_diecu(&origin, &unit, NULL, NULL)) ?: "";
}

/* 0 for what cannot be read: a static that was optimised out, or a member's declaration. */
static int rank_of(Dwarf_Die *die)
{
	bool is_external = die_flag(die, DW_AT_external);

	return has_value(die) ? 2 + is_external : is_external;
}

static bool is_same_global(Dwarf_Die *a, Dwarf_Die *b)
{
	uint64_t first, second;

	if (die_constant(a, &first) && die_constant(b, &second))
		return first == second;
	return die_origin(*a).addr == die_origin(*b).addr ||
	       (die_flag(a, DW_AT_external) && written_name(a) == written_name(b));
}

static const char *spelling_of(Dwarf_Die *die)
{
	return intern_and_free(xasprintf("%s@%s", written_name(die), basename(file_of(die))));
}

bool global_find_anywhere(struct debug_info *info, const char *name, struct global *found)
{
	const char *file = strchr(name, '@');
	const char *bare = intern_and_free(xstrndup(name, strcspn(name, "@")));
	int best = -1;

	vector_for_each(candidate, candidates_in(info, NULL, bare)) {
		size_t near = nearness_of(candidate, bare, "");
		int rank = rank_of(&candidate->die) + (near > 1 ? 4 : 0);

		if (!near || (file && !path_ends_with(file_of(&candidate->die), file + 1)))
			continue;
		if (rank > best)
			*found = *candidate;
		else if (rank == best && !is_same_global(&found->die, &candidate->die))
			found->rival =
				intern_and_free(xasprintf("%s or %s", spelling_of(&found->die),
							  spelling_of(&candidate->die)));
		best = rank > best ? rank : best;
	}
	return best >= 0;
}

/* The address in the file, or 0. `bias` is the PC, less the site's address. */
static uint64_t file_address_of(const struct place *place, const struct node *bias)
{
	const struct node *address = place_address(place);

	return address->op == OP_ADD && bias->op == OP_ADD && address->a == bias->a &&
			       address->b->op == OP_CONSTANT
		       ? address->b->number - bias->b->number
		       : 0;
}

struct place global_external_place(const struct debug_info *info, Dwarf_Die *variable,
				   const struct place *described, const struct node *bias)
{
	const char *name = die_linkage_name(variable) ?: die_text(variable, DW_AT_name);
	static struct table known;
	struct {
		uint64_t address, slot;
	} * found;
	bool is_new;

	if (described->count && !file_address_of(described, bias))
		return *described;
	found = table_get(&known, &variable->addr, sizeof(variable->addr), sizeof(*found), &is_new);
	if (is_new) {
		found->address = file_address_of(described, bias)
					 ?: elf_file_find_variable(info->file, name);
		found->slot = got_slot_of_variable(info->file->elf, name, found->address);
	}
	if (found->slot)
		return place_in_memory(node_unary(OP_LOAD, node_plus(bias, found->slot), 8));
	return found->address ? place_in_memory(node_plus(bias, found->address)) : *described;
}
