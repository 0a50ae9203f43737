/* Fuzzes the expression parser: any text is refused, or becomes code that stays in its memory. */
#include "oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * struct item { struct item *next; char *name; int level : 5; __be16 port; } *item; long n;
 * a slice, `list`; and `pair`, a struct in two registers.
 */
static struct scope make_scope(void)
{
	static struct type item = { TYPE_STRUCT, "item", 24 };
	static struct type slice = { TYPE_STRUCT, "slice", 16 };
	static const struct type pointer = { TYPE_POINTER, NULL, 8, .target = &item };
	static struct type pair = { TYPE_STRUCT, "pair", 16 };
	struct scope scope = scope_untyped(true);

	if (!item.members.count) {
		slice.container =
			(struct container){ CONTAINER_COUNTED, false, 0, 8, type_integer(2, true) };
		*vector_push(&item.members) = (struct member){ "next", &pointer };
		*vector_push(&item.members) =
			(struct member){ "name", type_pointer_to(type_char()), 64 };
		*vector_push(&item.members) =
			(struct member){ "level", type_integer(4, true), 131, 5 };
		*vector_push(&item.members) =
			(struct member){ "port", type_builtin("__be16"), 144 };
		*vector_push(&pair.members) = (struct member){ "low", type_builtin("short") };
		*vector_push(&pair.members) = (struct member){ "high", type_builtin("double"), 64 };
	}
	scope.variables.items[0].name = "item";
	scope.variables.items[0].type = &pointer;
	scope.variables.items[1].name = "n";
	scope.variables.items[2] =
		(struct variable){ "list", &slice, place_in_memory(node_constant(MEMORY_START)) };
	scope.variables.items[3] = (struct variable){
		"pair",
		&pair,
		{ 2, { { 64, node_leaf(OP_REGISTER, 0) }, { 64, node_leaf(OP_REGISTER, 1) } } }
	};
	scope.is_untyped = false;
	return scope;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct emulator state = { .memory = { 0x00, 0x10, [8] = 0x20, 0x10, [32] = 'a', 'b' } };
	char *text = xstrndup((const char *)data, size);
	struct scope scope = make_scope();
	uint64_t value;
	bool is_known;

	warns = true;
	set_arguments(&state, (uint64_t[6]){ MEMORY_START, MEMORY_START + 32 });
	evaluate_text(&state, &scope, text, &value, &is_known);
	vector_free(&scope.variables);
	nodes_free_all();
	free(text);
	return 0;
}
