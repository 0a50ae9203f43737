/* Tests probesample's expressions, against C, fnmatch() and known DWARF locations. */
#include <arpa/inet.h>
#include <fnmatch.h>

#include "../fuzz/oracle.h"
#include "probesample/dwarf/expression.h"
#include "probesample/expr/btf.h"
#include "unit.h"

static const uint64_t arguments[6] = { 0xdeadbeefffffffcd, 7, 0, MEMORY_START };
static struct emulator state;
static uint64_t result;
static bool is_known;

static int evaluate(const char *text)
{
	struct scope scope = scope_untyped(true);

	set_arguments(&state, arguments);
	return evaluate_text(&state, &scope, text, &result, &is_known);
}

static void expect_value(const char *text, int64_t wanted)
{
	cr_assert_eq(evaluate(text), 0, "%s: %s", text, error_message());
	cr_assert(is_known && (int64_t)result == wanted, "%s gives %" PRId64, text,
		  (int64_t)result);
}

/* The C compiler evaluates the same text, as the oracle. */
#pragma GCC diagnostic ignored "-Wparentheses"
#define EXPECT_AS_IN_C(...) expect_value(#__VA_ARGS__, (int64_t)(__VA_ARGS__))

Test(expressions, precedence_and_casts_are_those_of_c)
{
	volatile long arg0 = (long)arguments[0], arg1 = 7;

	EXPECT_AS_IN_C(1 + 2 * 3 - 4 - 5 % 3 << 2 >> 1);
	EXPECT_AS_IN_C(arg1 & arg1 == 7 | 8 ^ 3);
	EXPECT_AS_IN_C(arg1 < 8 == 1 || arg1 > 9 && 0);
	EXPECT_AS_IN_C((int)arg0 / -arg1 + (short)arg0 % arg1);
	EXPECT_AS_IN_C(((size_t)arg0 >> 60) + (arg0 >> 60 < 0));
	EXPECT_AS_IN_C(!arg1 + ~arg1 + 010 + 0x10 + 'a' + (long)(unsigned)arg0);
	EXPECT_AS_IN_C(arg1 > 7 ? 1 : arg1 & 1 ? arg0 < 0 ? 2 : 3 : 4 || 5);
	EXPECT_AS_IN_C(sizeof(short) * 9 + sizeof arg1 + sizeof(char **) -
		       sizeof(unsigned long long int));
	EXPECT_AS_IN_C((int *)arg1 + 2 - 1);
	EXPECT_AS_IN_C((uint8_t)arg0 + (signed char)arg0 + (const unsigned short)arg0);
	EXPECT_AS_IN_C(-ENOENT * EWOULDBLOCK + ntohs((uint16_t)arg0) + (long)htonl(7));
	expect_value("1.5ms + 2us", 1502000);
}

#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wsign-conversion"

Test(expressions, unsigned_arithmetic_wraps_as_in_c)
{
	volatile long arg0 = (long)arguments[0], arg1 = 7;

	EXPECT_AS_IN_C((unsigned)arg1 - (unsigned)arg0);
	EXPECT_AS_IN_C((int)((unsigned)arg0 - (unsigned)arg1) < 0);
	EXPECT_AS_IN_C((unsigned)arg0 + 100 + arg1);
	EXPECT_AS_IN_C(-(unsigned)arg1 / 2 + ~(unsigned)arg1 % 1000);
	EXPECT_AS_IN_C(((unsigned)arg0 == -51) + 2 * ((int)arg0 < (unsigned)arg1));
	EXPECT_AS_IN_C(((unsigned)arg0 << 4) + 0L + ((int)arg0 >> (unsigned)arg1));
	EXPECT_AS_IN_C((unsigned short)arg1 - (unsigned short)arg0);
	/* NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result): it is to wrap */
	EXPECT_AS_IN_C((unsigned)arg0 * 1000L + (unsigned)arg0 * 1000);
	EXPECT_AS_IN_C((0xfffffff0 + 32) + (4294967280 + 32) + (1u - 2) + (1ull << 40));
	EXPECT_AS_IN_C(arg1 ? -1 : (unsigned)arg1);
	EXPECT_AS_IN_C((unsigned)arg1 - ENOENT * 4);
	/* C leaves these undefined. */
	expect_value("(u32)arg1 << 32 | (u32)arg1", 0x700000007);
	expect_value("(u32)arg0 < 8 * 1024 * 1024 * 1024", 1);
	expect_value("(u32)arg1 * 1s", 7000000000);
}

Test(expressions, random_ones_agree_with_c)
{
	for (int round = 0; round < 20000; round++) {
		uint64_t choices[32];

		for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
			choices[i] = random_bits();
		cr_assert(agrees_with_c(choices, sizeof(choices)));
	}
}

static void spell_randomly(char *text, size_t size, const char *const *parts, size_t count)
{
	*text = '\0';
	for (uint64_t n = random_below(7); n; n--)
		snprintf(text + strlen(text), size - strlen(text), "%s",
			 parts[random_below(count)]);
}

Test(expressions, strings_agree_with_fnmatch_and_strcmp)
{
	static const char *const parts[] = { "a", "b", "abab",	"-",	"*",
					     "*", "?", "[a-b]", "[!a]", "[]-]" };

	for (int round = 0; round < 5000; round++) {
		char pattern[64], text[200];

		spell_randomly(state.memory, sizeof(state.memory), parts, 4);
		spell_randomly(pattern, sizeof(pattern), parts, round % 4 ? ARRAY_SIZE(parts) : 2);
		snprintf(text, sizeof(text), "(str(arg3) ~ \"%s\") + 2 * (str(arg3) != \"%s\")",
			 pattern, pattern);
		expect_value(text, !fnmatch(pattern, state.memory, 0) +
					   2 * !!strcmp(pattern, state.memory));
	}
	cr_assert(!evaluate("str(arg1) == \"\"") && !is_known, "a read that faults");
}

Test(expressions, counted_strings_end_at_their_length)
{
	static const char *const parts[] = { "a", "b", "abab", "*", "?", "[!a]" };

	for (int round = 0; round < 5000; round++) {
		char pattern[64], start[64], text[200];
		size_t length;

		spell_randomly(state.memory, sizeof(state.memory), parts, 3);
		spell_randomly(pattern, sizeof(pattern), parts, round % 4 ? ARRAY_SIZE(parts) : 2);
		length = random_below(strlen(state.memory) + 1);
		snprintf(start, sizeof(start), "%.*s", (int)length, state.memory);
		snprintf(text, sizeof(text),
			 "(str(arg3, %zu) ~ \"%s\") + 2 * (str(arg3, %zu) == \"%s\")", length,
			 pattern, length, pattern);
		expect_value(text, !fnmatch(pattern, start, 0) + 2 * !strcmp(pattern, start));
	}
	memcpy(state.memory, "a\0b", 4);
	expect_value("str(arg3, 3) == \"a\" || str(arg3, 3) !~ \"a?b\"", 0);
	memset(state.memory, 'a', sizeof(state.memory));
	expect_value("defined(str(arg3, 245) ~ \"*b\")", 1);
	expect_value("defined(str(arg3, 246) ~ \"*b\")", 0);
	expect_value("str(arg3, -1) ~ \"a*\" && str(arg3, 300) != \"a\"", 1);
	expect_value("defined(str(arg3, 1 / arg2)) || defined(str(1, 1))", 0);
}

Test(expressions, errors_give_their_column)
{
	static const char *const cases[][2] = {
		{ "arg0 = 1", "column 6: '=' does not compare" },
		{ "arg0 >", "column 7: expected a name" },
		{ "1 + arg32", "column 5: unknown name 'arg32'" },
		{ "arg0 ? 1", "column 9: expected ':'" },
		{ "(struct absent *)arg0", "column 2: unknown type 'struct absent'" },
		{ "(double)arg0", "column 2: a cast gives an integer or a pointer" },
		{ "1 + size(arg0)", "column 5: the only functions are after, buf," },
		{ "ip(arg0) == \"1.2.3\"", "column 13: \"1.2.3\" is not an IP address" },
		{ "(arg0", "column 6: expected ')'" },
		{ "arg0 arg1", "column 6: expected an operator" },
		{ "0x10000000000000000", "column 1: not a 64-bit" },
		{ "1 + 5m", "column 5: not a 64-bit" },
		{ "arg0 == \"x", "column 9: the string has no end" },
		{ "1 + comm", "column 5: this is a string" },
		{ "arg0->next", "column 7: what is before 'next' is an integer" },
		{ "comm ~ \"[a\"", "column 8: the pattern has a '['" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_lt(evaluate(cases[i][0]), 0, "%s", cases[i][0]);
		expect_contains(error_message(), cases[i][1]);
	}
}

Test(expressions, limits_refuse_quickly)
{
	static const char *const cases[][2] = { { "(", "64 levels" }, { "arg0+", "512 terms" } };
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (int n = 0; n < 1000; n++)
			xappendf(&text, "", "%s", cases[i][0]);
		cr_assert_lt(evaluate(text), 0);
		expect_contains(error_message(), cases[i][1]);
		*text = '\0';
	}
	for (int n = 0; n < 25; n++)
		xappendf(&text, "", "%s", n < 12 ? "arg0-(" : n == 12 ? "arg1" : ")");
	cr_assert_lt(evaluate(text), 0);
	expect_contains(error_message(), "11 pending values");
	free(text);
}

#ifdef __x86_64__
/* rdi is arg0, rsi arg1 and rcx arg3. */
static void expect_location(const Dwarf_Op *ops, size_t count, bool wanted_known, int64_t wanted)
{
	struct expression_context context = { node_unknown(), node_unknown(), node_constant(0) };
	struct place place = expression_place(&context, ops, count);

	set_arguments(&state, arguments);
	memcpy(state.memory, "\x01\x02\x03\x04\x05\x06\x07\x08", 9);
	cr_assert_eq(emulate_value(&state, place_read(&place, 32, true), &result, &is_known), 0);
	cr_assert(is_known == wanted_known && (int64_t)result == wanted, "%" PRIx64, result);
}

#define EXPECT_LOCATION(known, wanted, ...)                                                        \
	expect_location((Dwarf_Op[]){ __VA_ARGS__ },                                               \
			sizeof((Dwarf_Op[]){ __VA_ARGS__ }) / sizeof(Dwarf_Op), known, wanted)

Test(expressions, whole_dwarf_locations)
{
	EXPECT_LOCATION(true, -51, { DW_OP_reg5 });
	EXPECT_LOCATION(true, 0x05040302, { DW_OP_breg2, 1 });
	EXPECT_LOCATION(true, 0x02010007, { DW_OP_reg4 }, { DW_OP_piece, 2 }, { DW_OP_breg2 },
			{ DW_OP_piece, 2 });
	EXPECT_LOCATION(false, 0, { DW_OP_reg4 }, { DW_OP_piece, 2 }, { DW_OP_piece, 2 });
	/* 1 2 7, rotated to 7 1 2, is 7 - (1 - 2). */
	EXPECT_LOCATION(true, 8, { DW_OP_lit1 }, { DW_OP_lit2 }, { DW_OP_breg4 }, { DW_OP_rot },
			{ DW_OP_minus }, { DW_OP_minus }, { DW_OP_stack_value });
	/* The smaller of arg1 and 9, as gcc writes it. */
	EXPECT_LOCATION(true, 7, { DW_OP_breg4 }, { DW_OP_lit9, .offset = 2 },
			{ DW_OP_over, .offset = 3 }, { DW_OP_over, .offset = 4 },
			{ DW_OP_lt, .offset = 5 }, { DW_OP_bra, 1, .offset = 6 },
			{ DW_OP_swap, .offset = 9 }, { DW_OP_drop, .offset = 10 },
			{ DW_OP_stack_value, .offset = 11 });
	EXPECT_LOCATION(false, 0, { DW_OP_skip, (Dwarf_Word)-3 });
	EXPECT_LOCATION(false, 0, { DW_OP_reg17 });
	EXPECT_LOCATION(false, 0, { DW_OP_plus }, { DW_OP_stack_value });
}

Test(expressions, btf_parameters_follow_the_calling_convention)
{
	struct btf *btf = btf__new_empty();
	int small = btf__add_int(btf, "int", 4, BTF_INT_SIGNED),
	    real = btf__add_float(btf, "double", 8);
	int pair = btf__add_struct(btf, "pair", 16), prototype;
	struct scope scope;

	btf__add_field(btf, "weight", real, 0, 0);
	btf__add_field(btf, "count", small, 64, 0);
	prototype = btf__add_func_proto(btf, small);
	btf__add_func_param(btf, "both", pair);
	btf__add_func_param(btf, "ratio", real);
	btf__add_func_param(btf, "after", small);
	btf__add_func(btf, "function", BTF_FUNC_STATIC, prototype);
	cr_assert(!scope_from_btf(&scope, btf, "another") &&
		  scope_from_btf(&scope, btf, "function"));
	set_arguments(&state, arguments);
	cr_assert_eq(evaluate_text(&state, &scope, "both.count * arg2", &result, &is_known), 0);
	cr_assert(is_known && (int64_t)result == -357);
}
#endif
