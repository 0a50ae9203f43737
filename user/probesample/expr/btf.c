/* Builds types and scopes from the kernel's BTF, for code without DWARF. */
#include "probesample/expr/btf.h"

#include "lib/base/table.h"
#include "lib/base/text.h"

/* A linear search takes about a millisecond, and making the index thirty. */
#define SEARCHES_BEFORE_INDEX 16

struct name_index {
	size_t searches;
	/* The named types of this BTF itself, by name and then by id. */
	VECTOR(__u32) ids;
};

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

static const struct type *type_behind(const struct btf *btf, __u32 id, int hops)
{
	const struct btf_type *raw = btf__type_by_id(btf, id);
	struct type *type;
	bool is_new;

	if (raw && hops < 64 && btf_is_typedef(raw))
		return type_alias(type_behind(btf, raw->type, hops + 1),
				  name_at(btf, raw->name_off));
	if (raw && hops < 64 && btf_is_mod(raw))
		return type_behind(btf, raw->type, hops + 1);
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
		.is_union = btf_is_union(raw),
		.expand = expand,
		.source = { (uintptr_t)btf, id },
	};
	type->is_char = btf_is_int(raw) && type->name && strstr(type->name, "char");
	return type;
}

const struct type *type_from_btf(const struct btf *btf, __u32 id)
{
	return type_behind(btf, id, 0);
}

static const char *name_of(const struct btf *btf, __u32 id)
{
	return btf__name_by_offset(btf, btf__type_by_id(btf, id)->name_off) ?: "";
}

__u32 btf_first_own_id(const struct btf *btf)
{
	return btf__base_btf(btf) ? btf__type_cnt(btf__base_btf(btf)) : 1;
}

static int by_name(const void *left, const void *right, void *btf)
{
	__u32 a = *(const __u32 *)left, b = *(const __u32 *)right;

	return strcmp(name_of(btf, a), name_of(btf, b)) ?: COMPARE(a, b);
}

/* NULL until it is worth its cost. */
static const struct name_index *index_of(const struct btf *btf)
{
	static struct table indexes;
	struct name_index *index = table_get(&indexes, &btf, sizeof(void *), sizeof(*index), NULL);

	if (index->searches++ == SEARCHES_BEFORE_INDEX) {
		for (__u32 id = btf_first_own_id(btf); id < btf__type_cnt(btf); id++)
			if (*name_of(btf, id))
				*vector_push(&index->ids) = id;
		if (index->ids.count)
			qsort_r(index->ids.items, index->ids.count, sizeof(__u32), by_name,
				(void *)btf);
	}
	return index->ids.count ? index : NULL;
}

static bool is_wanted(const struct btf *btf, __u32 id, const char *name, unsigned int kind)
{
	unsigned int own = btf_kind(btf__type_by_id(btf, id));

	return (own == BTF_KIND_ENUM64 ? BTF_KIND_ENUM : own) == kind &&
	       !strcmp(name_of(btf, id), name);
}

__u32 btf_find_own(const struct btf *btf, const char *name, unsigned int kind, __u32 after)
{
	const struct name_index *index = btf ? index_of(btf) : NULL;
	size_t low = 0, high = index ? index->ids.count : 0;

	for (__u32 id = btf ? btf_first_own_id(btf) : 0; btf && !index && id < btf__type_cnt(btf);
	     id++)
		if (id > after && is_wanted(btf, id, name, kind))
			return id;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(name_of(btf, index->ids.items[middle]), name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (;
	     index && low < index->ids.count && !strcmp(name_of(btf, index->ids.items[low]), name);
	     low++)
		if (index->ids.items[low] > after &&
		    is_wanted(btf, index->ids.items[low], name, kind))
			return index->ids.items[low];
	return 0;
}

const struct type *btf_find_type(const struct btf *btf, const char *name)
{
	const char *space = strchr(name, ' '), *bare = space ? space + 1 : name;
	unsigned int kind = text_starts_with(name, "struct ")  ? BTF_KIND_STRUCT
			    : text_starts_with(name, "union ") ? BTF_KIND_UNION
			    : text_starts_with(name, "enum ")  ? BTF_KIND_ENUM
							       : BTF_KIND_TYPEDEF;
	const struct type *found = NULL;

	for (__u32 id = 0; (id = btf_find_own(btf, bare, kind, id));) {
		const struct type *type = type_from_btf(btf, id);

		if (found && found->size != type->size)
			return &type_ambiguous;
		found = found ?: type;
	}
	return found;
}

/* An enumerator that has different values in different enums is treated as not found. */
static struct variable search_enumerators(const struct btf *btf, const char *name)
{
	struct variable found = { 0 };

	for (__u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *raw = btf__type_by_id(btf, id);

		for (__u32 i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++) {
			struct enumerator enumerator = enumerator_at(btf, raw, i);

			if (!enumerator.name || strcmp(enumerator.name, name) != 0)
				continue;
			if (found.type && found.place.pieces[0].node->number != enumerator.value)
				return (struct variable){ 0 };
			found = variable_of_enumerator(type_from_btf(btf, id), &enumerator);
		}
	}
	return found;
}

bool btf_find_enumerator(const struct btf *btf, const char *name, struct variable *found)
{
	const void *key[] = { btf, intern(name) };
	static struct table known;
	bool is_new;
	struct variable *variable = table_get(&known, key, sizeof(key), sizeof(*variable), &is_new);

	if (is_new && btf)
		*variable = search_enumerators(btf, name);
	*found = *variable;
	return found->type != NULL;
}

static bool find_enumerator(const struct scope *scope, const char *name, struct variable *found)
{
	return btf_find_enumerator(scope->owner, name, found);
}

struct scope scope_of_prototype(const struct btf *btf, __u32 id, size_t skipped)
{
	const struct btf_type *prototype = btf__type_by_id(btf, id);
	struct scope scope = {
		.result = type_from_btf(btf, prototype->type),
		.find_global = find_enumerator,
		.owner = btf,
	};

	/* BTF ends a variadic function's parameters with one of type 0. */
	for (size_t i = skipped; i < btf_vlen(prototype) && btf_params(prototype)[i].type; i++)
		*vector_push(&scope.variables) = (struct variable){
			.name = name_at(btf, btf_params(prototype)[i].name_off),
			.type = type_from_btf(btf, btf_params(prototype)[i].type),
		};
	scope.parameter_count = scope.variables.count;
	return scope;
}

bool scope_from_btf(struct scope *scope, const struct btf *btf, const char *function)
{
	__u32 id = btf_find_own(btf, function, BTF_KIND_FUNC, 0);

	if (!id && btf)
		id = btf_find_own(btf__base_btf(btf), function, BTF_KIND_FUNC, 0);
	if (!id)
		return false;
	*scope = scope_of_prototype(btf, btf__type_by_id(btf, id)->type, 0);
	abi_place_parameters(scope->variables.items, scope->parameter_count, scope->result);
	return true;
}
