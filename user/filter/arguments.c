#include "filter/arguments.h"

#include <string.h>

#include "base/error.h"

static const char *const names[FILTER_ARGUMENTS] = {
	"arg0", "arg1", "arg2", "arg3", "arg4", "arg5",
};

const char *argument_name(unsigned int index)
{
	return names[index];
}

struct signature signature_untyped(void)
{
	struct signature signature = { .count = FILTER_ARGUMENTS };

	for (size_t i = 0; i < FILTER_ARGUMENTS; i++)
		signature.types[i] = (struct value_type){ .bits = 64, .is_signed = true };
	return signature;
}

/* False for what does not take exactly one register. */
static bool describe(const struct btf *btf, __u32 id, struct value_type *out)
{
	int resolved = btf__resolve_type(btf, id);
	const struct btf_type *type = resolved > 0 ? btf__type_by_id(btf, (__u32)resolved) : NULL;

	if (type && btf_is_ptr(type)) {
		*out = (struct value_type){ .bits = 64, .is_pointer = true };
		return true;
	}
	if (!type || !(btf_is_int(type) || btf_is_any_enum(type) || btf_is_composite(type)) ||
	    !type->size || type->size > sizeof(uint64_t))
		return false;
	*out = (struct value_type){ .bits = (uint8_t)(type->size * 8) };
	if (btf_is_int(type))
		out->is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
	else if (btf_is_any_enum(type))
		out->is_signed = btf_kflag(type);
	return true;
}

struct signature signature_from_btf(const struct btf *btf, const char *function)
{
	int id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;
	struct signature signature = { .is_typed = true };
	const struct btf_type *prototype;

	if (id <= 0)
		return signature_untyped();
	prototype = btf__type_by_id(btf, btf__type_by_id(btf, (__u32)id)->type);
	/* A struct result in memory takes the first register for its address. */
	if (prototype->type && btf__resolve_size(btf, prototype->type) > 16)
		return signature_untyped();
	while (signature.count < FILTER_ARGUMENTS && signature.count < btf_vlen(prototype)) {
		__u32 type = btf_params(prototype)[signature.count].type;

		/* What "..." stands for has no types. */
		if (!type)
			return signature_untyped();
		if (!describe(btf, type, &signature.types[signature.count]))
			break;
		signature.count++;
	}
	return signature;
}

int signature_find(const struct signature *signature, const char *name, size_t length)
{
	for (unsigned int i = 0; i < FILTER_ARGUMENTS; i++) {
		if (strlen(names[i]) != length || memcmp(names[i], name, length) != 0)
			continue;
		if (i < signature->count)
			return (int)i;
		return error_usage("%s cannot be read: the function has %u argument%s in registers",
				   names[i], signature->count, signature->count == 1 ? "" : "s");
	}
	return error_usage("unknown name '%.*s': the arguments are arg0 to arg5", (int)length,
			   name);
}
