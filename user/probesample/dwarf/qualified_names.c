/* libdw has no link from a DIE to its parent, so each unit gets an index of its scopes. */
#include "probesample/dwarf/qualified_names.h"

#include "lib/symbols/demangle.h"

/* The DIEs from `start` on are in `scope`, until the next of these. */
struct scope_change {
	const void *start;
	Dwarf_Die scope;
};

typedef VECTOR(struct scope_change) scope_index;

static bool is_named_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

static void index_scopes(scope_index *index, Dwarf_Die *parent, Dwarf_Die scope, int depth)
{
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_formal_parameter || tag == DW_TAG_inlined_subroutine)
			continue;
		if (!index->count || index->items[index->count - 1].scope.addr != scope.addr)
			*vector_push(index) = (struct scope_change){ child->addr, scope };
		if (depth < DEEPEST_NAMESPACE &&
		    (is_named_scope(tag) || tag == DW_TAG_lexical_block) &&
		    (tag != DW_TAG_subprogram || !dwarf_hasattr(child, DW_AT_declaration)))
			index_scopes(index, child, is_named_scope(tag) ? *child : scope, depth + 1);
	}
}

/* A definition stands outside its class or namespace, and refers to its declaration inside. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute found;
	Dwarf_Die declaration;

	die = die_origin(die);
	return dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &found), &declaration)
		       ? declaration
		       : die;
}

bool die_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
	static struct table indexes;
	Dwarf_Die own = declaration_of(*die), unit;
	size_t low = 0, high;
	scope_index *index;
	bool is_new;

	if (die_language(&own) == LANGUAGE_C || !dwarf_diecu(&own, &unit, NULL, NULL))
		return false;
	index = table_get(&indexes, &unit.addr, sizeof(unit.addr), sizeof(*index), &is_new);
	if (is_new)
		index_scopes(index, &unit, (Dwarf_Die){ 0 }, 0);
	for (high = index->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (index->items[middle].start <= (const void *)own.addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !index->items[low - 1].scope.addr)
		return false;
	*scope = index->items[low - 1].scope;
	return true;
}

const char *die_qualified_name(Dwarf_Die *die)
{
	const char *name = intern(die_text(die, DW_AT_name));
	Dwarf_Die scope = *die;

	for (int depth = 0; name && depth < DEEPEST_NAMESPACE && die_scope(&scope, &scope);
	     depth++) {
		const char *own = die_text(&scope, DW_AT_name);

		if (!own)
			own = dwarf_tag(&scope) == DW_TAG_namespace ? ANONYMOUS_NAMESPACE
								    : "{unnamed type}";
		name = intern_and_free(xasprintf("%s::%s", own, name));
	}
	return name;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

/* gcc gives no linkage name to a function of internal linkage, nor needs one for extern "C". */
const char *die_symbol_name(Dwarf_Die *function)
{
	const char *linked = die_linkage_name(function);

	if (is_mangled(linked))
		return intern(linked);
	if (die_language(function) == LANGUAGE_GO ||
	    dwarf_hasattr_integrate(function, DW_AT_external))
		return intern(die_text(function, DW_AT_name) ?: linked);
	return die_qualified_name(function) ?: intern(linked);
}

static const char *type_name_of(Dwarf_Die *die, int depth)
{
	const char *suffix;
	Dwarf_Die type;

	if (depth == DEEPEST_NAMESPACE || !die_reference(die, DW_AT_type, &type))
		return "void";
	switch (dwarf_tag(&type)) {
	case DW_TAG_pointer_type:
		suffix = "*";
		break;
	case DW_TAG_reference_type:
		suffix = "&";
		break;
	case DW_TAG_rvalue_reference_type:
		suffix = "&&";
		break;
	case DW_TAG_const_type:
		/* A parameter that is itself const has the same signature as one that is not. */
		suffix = depth ? " const" : "";
		break;
	case DW_TAG_typedef:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
		return type_name_of(&type, depth + 1);
	default:
		return die_qualified_name(&type) ?: "?";
	}
	return intern_and_free(xasprintf("%s%s", type_name_of(&type, depth + 1), suffix));
}

const char *die_signature(Dwarf_Die *function)
{
	const char *name = die_symbol_name(function), *signature;
	Dwarf_Die origin = die_origin(*function);
	char buffer[LONGEST_DEMANGLED], *types = NULL;

	if (is_mangled(name)) {
		const char *arguments = strchr(die_text(function, DW_AT_name) ?: "", '<');

		signature = demangle_target(name, true, buffer, sizeof(buffer));
		/* Rust's legacy mangling has only a hash for the generic arguments. */
		if (arguments && name[1] == 'Z' && die_language(&origin) == LANGUAGE_RUST)
			return intern_and_free(xasprintf("%s%s", signature, arguments));
		return intern(signature);
	}
	if (!name || die_language(&origin) != LANGUAGE_CPP ||
	    dwarf_hasattr_integrate(function, DW_AT_external))
		return name;
	die_for_each_child(child, &origin)
		if (dwarf_tag(child) == DW_TAG_formal_parameter &&
		    !dwarf_hasattr(child, DW_AT_artificial))
			xappendf(&types, ", ", "%s", type_name_of(child, 0));
	signature = intern_and_free(xasprintf("%s(%s)", name, types ?: ""));
	free(types);
	return signature;
}
