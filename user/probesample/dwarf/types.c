/* Converts type DIEs to struct type, reading members and targets only on demand. */
#include "probesample/dwarf/types.h"

#include "lib/base/table.h"
#include "probesample/dwarf/containers.h"
#include "probesample/dwarf/qualified_names.h"

_Static_assert(sizeof(Dwarf_Die) <= sizeof(type_other.source), "a DIE is a type's source");

#define MOST_DIMENSIONS 8
#define MOST_TYPEDEFS 16
#define DW_AT_GO_EMBEDDED_FIELD 0x2903

const struct type *type_of_die(Dwarf_Die *die)
{
	Dwarf_Die type;

	return die_reference(die, DW_AT_type, &type) ? type_from_die(type) : &type_other;
}

bool die_constant(Dwarf_Die *die, uint64_t *value)
{
	Dwarf_Attribute found;
	Dwarf_Block block;

	if (!dwarf_attr_integrate(die, DW_AT_const_value, &found))
		return false;
	*value = 0;
	if (dwarf_whatform(&found) == DW_FORM_sdata ||
	    dwarf_whatform(&found) == DW_FORM_implicit_const)
		return !dwarf_formsdata(&found, (Dwarf_Sword *)value);
	if (!dwarf_formudata(&found, value))
		return true;
	if (dwarf_formblock(&found, &block) || block.length > sizeof(*value))
		return false;
	memcpy(value, block.data, block.length);
	return true;
}

/* Adds to `found` each definition among the children of `parent`. False if their sizes differ. */
static bool find_among(Dwarf_Die *parent, Dwarf_Die *declaration, Dwarf_Die *found, int depth)
{
	const char *name = dwarf_diename(declaration), *other;

	die_for_each_child(child, parent) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_namespace && depth < DEEPEST_NAMESPACE &&
		    !find_among(child, declaration, found, depth + 1))
			return false;
		/* C++ lets a struct be declared as a class. */
		if ((tag != dwarf_tag(declaration) &&
		     tag + dwarf_tag(declaration) != DW_TAG_class_type + DW_TAG_structure_type) ||
		    !(other = dwarf_diename(child)) || strcmp(name, other) != 0 ||
		    dwarf_hasattr(child, DW_AT_declaration) ||
		    die_qualified_name(child) != die_qualified_name(declaration))
			continue;
		if (found->addr && dwarf_bytesize(found) != dwarf_bytesize(child))
			return false;
		*found = *child;
	}
	return true;
}

/* A unit often only declares a struct. Use other units' definitions, if they all have one size. */
static bool find_definition(Dwarf_Die *declaration)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(declaration->cu);
	Dwarf_Die unit, found = { 0 };
	Dwarf_CU *next = NULL;

	while (dwarf_diename(declaration) &&
	       !dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL))
		if (!find_among(&unit, declaration, &found, 0))
			return false;
	if (found.addr)
		*declaration = found;
	return found.addr != NULL;
}

/* Compilers write a virtual base's place as: dup, deref, a number, minus, deref, plus. */
static uint64_t vtable_distance_of(Dwarf_Die *base)
{
	Dwarf_Attribute found;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(base, DW_AT_data_member_location, &found), &ops, &count) ||
	    count != 6 || ops[0].atom != DW_OP_dup || ops[3].atom != DW_OP_minus)
		return 0;
	return ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31
		       ? (uint64_t)(ops[2].atom - DW_OP_lit0)
		       : ops[2].number;
}

static void add_member(struct type *type, Dwarf_Die *die)
{
	struct member member = { .type = type_of_die(die),
				 .bit_size = die_number(die, DW_AT_bit_size, 0) };
	uint64_t bytes = die_number(die, DW_AT_data_member_location, UINT64_MAX);
	Dwarf_Attribute found;
	Dwarf_Sword from_top;

	if (bytes == UINT64_MAX && dwarf_hasattr(die, DW_AT_data_member_location)) {
		member.vtable_distance = vtable_distance_of(die);
		if (!member.vtable_distance)
			return;
	}
	if (dwarf_hasattr(die, DW_AT_declaration))
		member.global_name =
			intern_and_free(xasprintf("::%s", die_qualified_name(die) ?: ""));
	member.name = dwarf_diename(die);
	member.is_base =
		dwarf_tag(die) == DW_TAG_inheritance || die_flag(die, DW_AT_GO_EMBEDDED_FIELD);
	member.bit_offset =
		die_number(die, DW_AT_data_bit_offset, bytes == UINT64_MAX ? 0 : bytes * 8);
	/* DW_AT_bit_offset (DWARF 2 and 3) counts from the storage unit's most significant bit. */
	if (dwarf_attr(die, DW_AT_bit_offset, &found)) {
		if (dwarf_whatform(&found) != DW_FORM_sdata || dwarf_formsdata(&found, &from_top))
			from_top = (Dwarf_Sword)die_number(die, DW_AT_bit_offset, 0);
		member.bit_offset += die_number(die, DW_AT_byte_size, member.type->size) * 8 -
				     (uint64_t)from_top - member.bit_size;
	}
	*vector_push(&type->members) = member;
}

static void expand_struct(struct type *type, Dwarf_Die *die)
{
	if (dwarf_hasattr(die, DW_AT_declaration) && !find_definition(die)) {
		type->is_opaque_to_abi = true;
		container_recognise(type, die);
		return;
	}
	type->size = die_number(die, DW_AT_byte_size, 0);
	type->is_opaque_to_abi = dwarf_hasattr(die, DW_AT_alignment);
	die_for_each_child(child, die) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_member || tag == DW_TAG_inheritance || tag == DW_TAG_variable)
			add_member(type, child);
		type->is_opaque_to_abi |=
			tag != DW_TAG_member || dwarf_hasattr(child, DW_AT_declaration);
	}
	container_recognise(type, die);
}

/*
 * One DIE describes all dimensions, but each dimension after the first needs its own struct type.
 */
static void expand_array(struct type *type, Dwarf_Die *die)
{
	const struct type *element = type_of_die(die);
	uint64_t counts[MOST_DIMENSIONS] = { 0 };
	size_t dimensions = 0;
	bool is_new;

	die_for_each_child(child, die)
		if (dwarf_tag(child) == DW_TAG_subrange_type && dimensions < MOST_DIMENSIONS)
			counts[dimensions++] =
				die_number(child, DW_AT_count,
					   die_number(child, DW_AT_upper_bound, UINT64_MAX) + 1);
	for (; dimensions > 1; dimensions--) {
		uint64_t count = counts[dimensions - 1];
		struct type *row = type_get(type, dimensions, &is_new);

		*row = (struct type){ count ? TYPE_ARRAY : TYPE_OTHER,
				      .size = count * element->size, .target = element,
				      .element_count = count };
		element = row;
	}
	type->target = element;
	type->element_count = counts[0];
	type->is_opaque_to_abi = dwarf_hasattr(die, DW_AT_GNU_vector);
}

static void expand(struct type *type)
{
	Dwarf_Die die;
	uint64_t value;

	memcpy(&die, type->source, sizeof(die));
	if (type->kind == TYPE_POINTER)
		type->target =
			dwarf_tag(&die) == DW_TAG_subroutine_type ? &type_other : type_of_die(&die);
	else if (type->kind == TYPE_STRUCT)
		expand_struct(type, &die);
	else if (type->kind == TYPE_ARRAY)
		expand_array(type, &die);
	if (type->kind == TYPE_ENUM)
		die_for_each_child(child, &die)
			if (dwarf_diename(child) && die_constant(child, &value))
				*vector_push(&type->enumerators) =
					(struct enumerator){ intern(dwarf_diename(child)), value };
}

static void describe_base(struct type *type, uint64_t encoding)
{
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
	if (type->is_signed || type->is_char || encoding == DW_ATE_unsigned ||
	    encoding == DW_ATE_boolean || encoding == DW_ATE_UTF)
		type->kind = TYPE_INTEGER;
	else if (encoding == DW_ATE_float)
		type->kind = TYPE_FLOAT;
}

static void describe(struct type *type, Dwarf_Die *die)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		describe_base(type, die_number(die, DW_AT_encoding, 0));
		break;
	case DW_TAG_enumeration_type:
		type->kind = TYPE_ENUM;
		type->is_signed = type_of_die(die)->is_signed;
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->kind = TYPE_POINTER;
		type->size = sizeof(void *);
		/* Rust tells a reference from a raw pointer only by its name. */
		type->is_reference =
			dwarf_tag(die) != DW_TAG_pointer_type || *(type->name ?: "") == '&';
		break;
	case DW_TAG_subroutine_type:
		/* Only in Go has it a size: there, a function's value is a pointer. */
		type->kind = type->size ? TYPE_POINTER : TYPE_OTHER;
		break;
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_class_type:
		type->kind = TYPE_STRUCT;
		type->is_union = dwarf_tag(die) == DW_TAG_union_type;
		break;
	case DW_TAG_array_type:
		type->kind = TYPE_ARRAY;
		break;
	default:
		break;
	}
}

static const struct type *type_behind(Dwarf_Die die)
{
	Dwarf_Word size = 0;
	struct type *type;
	Dwarf_Die bare;
	bool is_new;

	if (dwarf_peel_type(&die, &bare))
		return &type_other;
	/* With -fdebug-types-section, this DIE is a stub for the definition in a type unit. */
	die_reference(&bare, DW_AT_signature, &bare);
	type = type_get(bare.addr, 0, &is_new);
	if (!is_new)
		return type;
	dwarf_aggregate_size(&bare, &size);
	*type = (struct type){ .name = dwarf_diename(&bare), .size = size, .expand = expand };
	memcpy(type->source, &bare, sizeof(bare));
	describe(type, &bare);
	return type;
}

static const struct type *with_typedefs(const struct type *type, Dwarf_Die die, int depth)
{
	int tag = dwarf_tag(&die);
	Dwarf_Die inner;

	if (depth == MOST_TYPEDEFS ||
	    (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type) ||
	    !die_reference(&die, DW_AT_type, &inner))
		return type;
	type = with_typedefs(type, inner, depth + 1);
	return tag == DW_TAG_typedef ? type_alias(type, intern(dwarf_diename(&die))) : type;
}

const struct type *type_from_die(Dwarf_Die die)
{
	return with_typedefs(type_behind(die), die, 0);
}
