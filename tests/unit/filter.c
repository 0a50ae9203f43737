#include <inttypes.h>

#include "filter/compile.h"
#include "unit.h"

static __u64 registers[FILTER_ARGUMENTS] = { 0xdeadbeefffffffcd, 7, 0 };
static struct filter filter;

static int compile(const char *text)
{
	struct signature untyped = signature_untyped();

	return filter_compile(&filter, text, &untyped);
}

static void expect_value(const char *text, int64_t wanted)
{
	__u64 result;

	cr_assert_eq(compile(text), 0, "%s: %s", text, error_message());
	cr_assert(filter_run(&filter.code, registers, &result), "%s is unknown", text);
	cr_assert_eq((int64_t)result, wanted, "%s gives %" PRId64, text, (int64_t)result);
}

/* The C compiler reads the same text. */
#pragma GCC diagnostic ignored "-Wparentheses"
#define EXPECT_AS_IN_C(...) expect_value(#__VA_ARGS__, (int64_t)(__VA_ARGS__))

Test(filter, precedence_and_casts_are_those_of_c)
{
	volatile long arg0 = (long)registers[0], arg1 = 7;

	EXPECT_AS_IN_C(1 + 2 * 3 - 4 - 5 % 3 << 2 >> 1);
	EXPECT_AS_IN_C(arg1 & 4 == 4 | 8 ^ 3);
	EXPECT_AS_IN_C(arg1 < 8 == 1 || arg1 > 9 && 0);
	EXPECT_AS_IN_C((int)arg0 / -arg1 + (short)arg0 % arg1);
	EXPECT_AS_IN_C(((size_t)arg0 >> 60) + (arg0 >> 60 < 0));
	EXPECT_AS_IN_C(!arg1 + ~arg1 + 010 + 0x10 + (long)(unsigned)arg0);
}

Test(filter, unknown_values_follow_three_valued_logic)
{
	static const char *const unknown[] = {
		"1 / arg2",	 "!(1 % arg2)", "1 / arg2 && 1",
		"0 || 1 / arg2", "1 << 64",	"0 * (1 / 0)",
	};
	__u64 result;

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		cr_assert(!compile(unknown[i]) && !filter_run(&filter.code, registers, &result),
			  "%s", unknown[i]);
	expect_value("arg2 && 1 / arg2", 0);
	expect_value("1 + (1 / arg2 || arg1)", 2);
	expect_value("(1 << 63) / -1", INT64_MIN);
}

/* Writes a random expression, and works it out with C's own operators. */
static int64_t invent(char **text, int depth)
{
	static const char *const operators[] = {
		"+", "-", "*", "&", "^", "<", ">=", "&&", "/", "%"
	};
	size_t choice = random_below(ARRAY_SIZE(operators));
	int64_t a, b;

	if (!depth) {
		choice = random_below(FILTER_ARGUMENTS);
		xappendf(text, "", "arg%zu", choice);
		return (int64_t)registers[choice];
	}
	xappendf(text, "", "((s32)");
	a = (int32_t)invent(text, (int)random_below((uint64_t)depth));
	xappendf(text, "", " %s ((s32)", operators[choice]);
	b = (int32_t)invent(text, (int)random_below((uint64_t)depth)) | 1;
	xappendf(text, "", " | 1))");
	return (int64_t[]){
		a + b, a - b, a * b, a & b, a ^ b, a < b, a >= b, a && b, a / b, a % b
	}[choice];
}

Test(filter, random_expressions_agree_with_c)
{
	for (int round = 0; round < 3000; round++) {
		char *text = NULL;
		int64_t value;

		for (size_t i = 0; i < FILTER_ARGUMENTS; i++)
			registers[i] = random_magnitude(64) ^ -random_below(2);
		value = invent(&text, 4);
		expect_value(text, value);
		free(text);
	}
}

Test(filter, errors_give_their_column)
{
	static const char *const cases[][2] = {
		{ "arg0 = 1", "column 6: '=' does not compare" },
		{ "arg0 >", "column 7: expected a number" },
		{ "1 + arg6", "column 5: unknown name 'arg6'" },
		{ "(arg0", "column 6: expected ')'" },
		{ "arg0 arg1", "column 6: expected an operator" },
		{ "0x10000000000000000", "column 1: '0x10000000000000000' is not a 64-bit" },
		{ "09", "not a 64-bit" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_lt(compile(cases[i][0]), 0, "%s", cases[i][0]);
		expect_contains(error_message(), cases[i][1]);
	}
}

Test(filter, limits_refuse_quickly)
{
	static const char *const cases[][2] = {
		{ "(", "64 levels" },
		{ "1+(", "16 pending" },
		{ "1+", "128 operations" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text = NULL;

		for (int n = 0; n < 1000; n++)
			xappendf(&text, "", "%s", cases[i][0]);
		cr_assert_lt(compile(text), 0);
		expect_contains(error_message(), cases[i][1]);
		free(text);
	}
}

Test(filter, btf_gives_widths_and_stops_at_a_struct_by_value)
{
	struct btf *btf = btf__new_empty();
	int small = btf__add_int(btf, "int", 4, BTF_INT_SIGNED), pointer = btf__add_ptr(btf, small);
	int large = btf__add_struct(btf, "pair", 16), prototype = btf__add_func_proto(btf, small);
	struct signature signature;

	btf__add_func_param(btf, "fd", small);
	btf__add_func_param(btf, "where", pointer);
	btf__add_func_param(btf, "both", large);
	btf__add_func_param(btf, "after", small);
	btf__add_func(btf, "function", BTF_FUNC_STATIC, prototype);
	signature = signature_from_btf(btf, "function");
	cr_assert(signature.count == 2 && signature.types[1].is_pointer);
	cr_assert_eq((int64_t)value_from_register(signature.types[0], registers[0]), -51);
	cr_assert_lt(filter_compile(&filter, "arg3", &signature), 0);
	cr_assert(!signature_from_btf(btf, "another").is_typed);
	btf__free(btf);
}
