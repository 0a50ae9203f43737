/* Builds types and scopes from the kernel's BTF, for functions without DWARF. */
#include "probesample/expr/scope.h"

static const char *name_at(const struct btf *btf, __u32 offset)
{
	const char *name = btf__name_by_offset(btf, offset);

	return name && *name ? name : NULL;
}

static struct enumerator enumerator_at(const struct btf *btf, const struct btf_type *raw, __u32 i)
{
	if (btf_is_enum64(raw))
		return (struct enumerator){ name_at(btf, btf_enum64(raw)[i].name_off),
					    btf_enum64_value(&btf_enum64(raw)[i]) };
	return (struct enumerator){ name_at(btf, btf_enum(raw)[i].name_off),
				    btf_kflag(raw) ? (uint64_t)btf_enum(raw)[i].val
						   : (uint32_t)btf_enum(raw)[i].val };
}

static void expand(struct type *type)
{
	const struct btf *btf = (const struct btf *)type->source[0];
	const struct btf_type *raw = btf__type_by_id(btf, (__u32)type->source[1]);

	if (btf_is_ptr(raw))
		type->target = type_from_btf(btf, raw->type);
	if (btf_is_array(raw)) {
		type->target = type_from_btf(btf, btf_array(raw)->type);
		type->element_count = btf_array(raw)->nelems;
	}
	for (__u32 i = 0; btf_is_composite(raw) && i < btf_vlen(raw); i++)
		*vector_push(&type->members) = (struct member){
			name_at(btf, btf_members(raw)[i].name_off),
			type_from_btf(btf, btf_members(raw)[i].type),
			btf_member_bit_offset(raw, i),
			btf_member_bitfield_size(raw, i),
		};
	for (__u32 i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++)
		*vector_push(&type->enumerators) = enumerator_at(btf, raw, i);
}

static enum type_kind kind_of(const struct btf_type *raw)
{
	if (btf_is_int(raw))
		return TYPE_INTEGER;
	if (btf_is_any_enum(raw))
		return TYPE_ENUM;
	if (btf_is_ptr(raw))
		return TYPE_POINTER;
	if (btf_is_array(raw))
		return TYPE_ARRAY;
	if (btf_is_composite(raw))
		return TYPE_STRUCT;
	return btf_is_float(raw) ? TYPE_FLOAT : TYPE_OTHER;
}

const struct type *type_from_btf(const struct btf *btf, __u32 id)
{
	const struct btf_type *raw = btf__type_by_id(btf, id);
	struct type *type;
	bool is_new;

	for (int hops = 0; raw && hops < 64 && (btf_is_mod(raw) || btf_is_typedef(raw)); hops++)
		raw = btf__type_by_id(btf, id = raw->type);
	if (!raw || kind_of(raw) == TYPE_OTHER || btf__resolve_size(btf, id) < 0)
		return &type_other;
	type = type_get(btf, id, &is_new);
	if (!is_new)
		return type;
	*type = (struct type){
		.kind = kind_of(raw),
		.name = name_at(btf, raw->name_off),
		.size = (uint64_t)btf__resolve_size(btf, id),
		.is_signed = btf_is_int(raw) ? btf_int_encoding(raw) & BTF_INT_SIGNED
					     : btf_is_any_enum(raw) && btf_kflag(raw),
		.expand = expand,
		.source = { (uintptr_t)btf, id },
	};
	type->is_char = btf_is_int(raw) && type->name && strstr(type->name, "char");
	return type;
}

/* An enumerator that has different values in different enums is treated as not found. */
static bool find_enumerator(const struct scope *scope, const char *name, struct variable *found)
{
	const struct btf *btf = scope->owner;
	bool is_found = false;
	uint64_t value = 0;

	for (__u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *raw = btf__type_by_id(btf, id);

		for (__u32 i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++) {
			struct enumerator enumerator = enumerator_at(btf, raw, i);

			if (!enumerator.name || strcmp(enumerator.name, name) != 0)
				continue;
			if (is_found && value != enumerator.value)
				return false;
			is_found = true;
			value = enumerator.value;
			*found = variable_of_enumerator(type_from_btf(btf, id), &enumerator);
		}
	}
	return is_found;
}

bool scope_from_btf(struct scope *scope, const struct btf *btf, const char *function)
{
	int id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;
	const struct btf_type *prototype;

	if (id <= 0)
		return false;
	prototype = btf__type_by_id(btf, btf__type_by_id(btf, (__u32)id)->type);
	*scope = (struct scope){
		.result = type_from_btf(btf, prototype->type),
		.find_global = find_enumerator,
		.owner = btf,
	};
	/* BTF ends a variadic function's parameters with one of type 0. */
	for (__u32 i = 0; i < btf_vlen(prototype) && btf_params(prototype)[i].type; i++)
		*vector_push(&scope->variables) = (struct variable){
			.name = name_at(btf, btf_params(prototype)[i].name_off),
			.type = type_from_btf(btf, btf_params(prototype)[i].type),
		};
	scope->parameter_count = scope->variables.count;
	abi_place_parameters(scope->variables.items, scope->parameter_count, scope->result);
	return true;
}
