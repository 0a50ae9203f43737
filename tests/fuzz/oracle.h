/* Makes an expression from a string of choices, and works it out with C's own operators. */
#pragma once

#include <inttypes.h>

#include "emulator.h"
#include "lib/perf/cursor.h"
#include "probesample/expr/bind.h"

struct c_value {
	uint64_t bits;
	bool is_unsigned, is_unknown;
	/* An int or an unsigned int. */
	bool is_narrow;
	/* An int that has overflowed on the way, which C leaves undefined. Its arithmetic has 64
	 * bits. */
	bool has_overflowed;
};

struct oracle {
	struct cursor choices;
	uint64_t arguments[6];
	const char *memory;
	char *text;
	/* C does not say what the expression gives. */
	bool is_undefined;
};

static const char *const c_operators[] = {
	"+",  "-", "*",	 "&", "|",  "^",  "/",	"%",  "<<",
	">>", "<", "<=", ">", ">=", "==", "!=", "&&", "||",
};

static inline unsigned int choose(struct oracle *oracle, size_t among)
{
	const uint8_t *byte = cursor_take(&oracle->choices, 1, 1);

	return byte ? (unsigned int)(*byte % among) : 0;
}

/* Mostly small, and near the limits of each width. */
static inline uint64_t choose_number(struct oracle *oracle)
{
	uint64_t power = choose(oracle, 2) ? UINT64_C(1) << choose(oracle, 64) : 0;

	return power + choose(oracle, 9) - 4;
}

static inline struct c_value c_int(uint64_t bits, bool is_unknown)
{
	return (struct c_value){ bits, false, is_unknown, true };
}

static inline struct c_value c_wrapped(struct c_value a)
{
	if (a.is_narrow && a.is_unsigned)
		a.bits = (uint32_t)a.bits;
	else if (a.is_narrow)
		a.has_overflowed |= (int64_t)a.bits != (int32_t)a.bits;
	return a;
}

/* The usual arithmetic conversions. */
static inline void c_convert(struct oracle *oracle, struct c_value *a, struct c_value *b)
{
	bool is_narrow = a->is_narrow && b->is_narrow;
	bool is_unsigned = (a->is_unsigned && a->is_narrow == is_narrow) ||
			   (b->is_unsigned && b->is_narrow == is_narrow);
	bool has_overflowed = is_narrow && (a->has_overflowed || b->has_overflowed);

	oracle->is_undefined |= has_overflowed && is_unsigned;
	*a = c_wrapped(
		(struct c_value){ a->bits, is_unsigned, a->is_unknown, is_narrow, has_overflowed });
	*b = c_wrapped(
		(struct c_value){ b->bits, is_unsigned, b->is_unknown, is_narrow, has_overflowed });
}

static inline struct c_value c_logic(bool is_or, struct c_value a, struct c_value b)
{
	if ((!a.is_unknown && !a.bits != is_or) || (!b.is_unknown && !b.bits != is_or))
		return c_int(is_or, false);
	return c_int(!is_or, a.is_unknown || b.is_unknown);
}

static inline struct c_value c_apply(unsigned int index, struct c_value left, struct c_value right)
{
	const char *op = c_operators[index];
	bool is_shift = index == 8 || index == 9, is_division = *op == '/' || *op == '%';
	bool is_unsigned = left.is_unsigned;
	uint64_t a = left.bits, b = right.bits, divisor = b ?: 1;
	/* Wide enough for the one quotient that overflows. */
	__int128 x = is_unsigned ? (__int128)a : (int64_t)a,
		 y = is_unsigned ? (__int128)b : (int64_t)b;
	__int128 z = is_unsigned ? (__int128)divisor : (int64_t)divisor;
	const __int128 results[] = {
		x + y,
		x - y,
		(__int128)(a * b),
		x & y,
		x | y,
		x ^ y,
		x / z,
		x % z,
		(__int128)(a << (b & 63)),
		x >> (b & 63),
		x<y, x <= y, x>
			y,
		x >= y,
		x == y,
		x != y,
	};

	if (index >= ARRAY_SIZE(results))
		return c_logic(*op == '|', left, right);
	left.bits = (uint64_t)results[index];
	left.is_unknown |= right.is_unknown || (is_division && !b) || (is_shift && b > 63);
	return index < 10 ? c_wrapped(left) : c_int(left.bits, left.is_unknown);
}

static inline struct c_value invent(struct oracle *oracle, int depth);

static inline struct c_value invent_prefixed(struct oracle *oracle, int depth)
{
	static const char *const prefixes[] = {
		"-",	 "~",	    "!",     "(s8)",  "(u16)",	"(int)",	  "(u32)",
		"(u64)", "defined", "ntohs", "ntohl", "is_err", "(unsigned char)"
	};
	unsigned int choice = choose(oracle, ARRAY_SIZE(prefixes));
	struct c_value a;

	xappendf(&oracle->text, "", "%s(", prefixes[choice]);
	a = invent(oracle, depth - 1);
	xappendf(&oracle->text, "", ")");
	a.bits = (uint64_t[]){ -a.bits,
			       ~a.bits,
			       !a.bits,
			       (uint64_t)(int8_t)a.bits,
			       (uint16_t)a.bits,
			       (uint64_t)(int)a.bits,
			       (uint32_t)a.bits,
			       a.bits,
			       !a.is_unknown,
			       be16toh((uint16_t)a.bits),
			       be32toh((uint32_t)a.bits),
			       a.bits >= (uint64_t)-4095,
			       (unsigned char)a.bits }[choice];
	if (choice < 2)
		return c_wrapped(a);
	return (struct c_value){ a.bits, choice == 6 || choice == 7 || choice == 10,
				 a.is_unknown && choice != 8, choice != 7 };
}

static inline struct c_value invent_choice(struct oracle *oracle, int depth)
{
	static const char *const after[] = { " ? ", " : ", ")" };
	struct c_value parts[3], chosen;

	xappendf(&oracle->text, "", "(");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i] = invent(oracle, depth / 2);
		xappendf(&oracle->text, "", "%s", after[i]);
	}
	c_convert(oracle, &parts[1], &parts[2]);
	chosen = parts[0].bits ? parts[1] : parts[2];
	chosen.is_unknown |= parts[0].is_unknown;
	return chosen;
}

/* Reads, measures or subtracts through a pointer to the traced program's memory. */
static inline struct c_value invent_pointer(struct oracle *oracle, int depth)
{
	static const char *const types[] = { "s8", "u16", "int", "unsigned long" };
	static const char *const before[] = { "*((%s *)%d + ((", "((%s *)%d)[((", "(&((%s *)%d)[((",
					      "sizeof *((%s *)%d + ((" };
	unsigned int type = choose(oracle, 4), form = choose(oracle, 4), size = 1U << type;
	const char *hole = strstr(before[form], "%s");
	struct c_value index;
	union {
		int8_t s8;
		uint16_t u16;
		int s32;
		uint64_t u64;
	} read = { .u64 = 0 };

	xappendf(&oracle->text, "", "%.*s%s *)%d%s", (int)(hole - before[form]), before[form],
		 types[type], MEMORY_START, strstr(hole, "%d") + 2);
	index = invent(oracle, depth - 1);
	index.bits &= 127;
	xappendf(&oracle->text, "", ") & 127)%c", form == 1 || form == 2 ? ']' : ')');
	if (form == 3)
		return (struct c_value){ size, true };
	if (form == 2) {
		xappendf(&oracle->text, "", " - (%s *)%d)", types[type], MEMORY_START + 8);
		return (struct c_value){ index.bits - 8 / size, false, index.is_unknown };
	}
	if (index.bits * size >= sizeof(((struct emulator *)NULL)->memory))
		return (struct c_value){ 0, size == 8, true, size < 8 };
	memcpy(&read, oracle->memory + index.bits * size, size);
	return (struct c_value){ (uint64_t[]){ (uint64_t)read.s8, read.u16, (uint64_t)read.s32,
					       read.u64 }[type],
				 size == 8, index.is_unknown, size < 8 };
}

static inline struct c_value invent(struct oracle *oracle, int depth)
{
	unsigned int kind = choose(oracle, depth ? 10 : 2), choice;
	struct c_value a, b;

	if (kind == 0) {
		choice = choose(oracle, ARRAY_SIZE(oracle->arguments));
		xappendf(&oracle->text, "", "arg%u", choice);
		return (struct c_value){ oracle->arguments[choice] };
	}
	if (kind == 1) {
		a.bits = choose_number(oracle);
		xappendf(&oracle->text, "", "%" PRIu64, a.bits);
		return (struct c_value){ a.bits, a.bits > INT64_MAX, false, a.bits <= INT32_MAX };
	}
	if (kind == 2)
		return invent_prefixed(oracle, depth);
	if (kind >= 8)
		return (kind == 8 ? invent_choice : invent_pointer)(oracle, depth);
	choice = choose(oracle, ARRAY_SIZE(c_operators));
	xappendf(&oracle->text, "", "(");
	a = invent(oracle, depth - 1);
	xappendf(&oracle->text, "", " %s ", c_operators[choice]);
	b = invent(oracle, depth - 1);
	xappendf(&oracle->text, "", ")");
	if (choice == 8 && a.is_narrow && b.bits >= 32) {
		oracle->is_undefined |= a.is_unsigned;
		a.has_overflowed = true;
	} else if (choice != 8 && choice != 9 && choice < 16) {
		c_convert(oracle, &a, &b);
	}
	return c_apply(choice, a, b);
}

/* Whether expressions that mean something else than they seem to get their warnings. */
static bool warns;

/* Parses, binds, generates and runs. Returns a negative errno if any step refuses. */
static inline int evaluate_text(struct emulator *state, const struct scope *scope, const char *text,
				uint64_t *value, bool *is_known)
{
	size_t position = 0;
	struct syntax *syntax = syntax_parse(text, &position, false);
	const struct node *node =
		syntax ? bind_value(&(struct binding){ scope, .is_quiet = !warns }, syntax).node
		       : NULL;
	int err = syntax ? bind_check(syntax, 1) ?: emulate_value(state, node, value, is_known)
			 : -EINVAL;

	syntax_free(syntax);
	return err;
}

static inline void set_arguments(struct emulator *state, const uint64_t *arguments)
{
	static const unsigned int numbers[] = { ARGUMENT_REGISTERS };

	for (size_t i = 0; i < 6; i++)
		state->registers[register_slot(numbers[i])] = arguments[i];
}

static inline bool agrees_with_c(const void *choices, size_t size)
{
	struct oracle oracle = { cursor_over(choices, size) };
	struct scope scope = scope_untyped(true);
	struct emulator state = { 0 };
	bool is_known = false, agrees;
	struct c_value wanted;
	uint64_t value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(oracle.arguments); i++)
		oracle.arguments[i] = choose_number(&oracle);
	set_arguments(&state, oracle.arguments);
	for (size_t i = 0; i < sizeof(state.memory); i++)
		state.memory[i] = (char)(i * 151 % 256);
	oracle.memory = state.memory;
	wanted = invent(&oracle, 6);
	agrees = !evaluate_text(&state, &scope, oracle.text, &value, &is_known) &&
		 (oracle.is_undefined ||
		  (is_known != wanted.is_unknown && (!is_known || value == wanted.bits)));
	if (!agrees)
		log_note("%s gives %" PRIu64 " (known: %d), and C %" PRIu64, oracle.text, value,
			 is_known, wanted.bits);
	free(oracle.text);
	vector_free(&scope.variables);
	nodes_free_all();
	return agrees;
}
