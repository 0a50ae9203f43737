/* Compiles a shell pattern into the bit masks of a shift-and matcher. */
#include "probesample/expr/glob.h"

#include "lib/base/error.h"

/* Parses a [...] class. Returns the text after it, or NULL if the ']' is missing. */
static const unsigned char *add_class(struct glob *glob, const unsigned char *next, uint64_t bit)
{
	bool is_negated = *next == '!' || *next == '^';

	next += is_negated;
	do {
		unsigned int first = *next, last = first;

		if (!first)
			return 0;
		if (*++next == '-' && next[1] && next[1] != ']') {
			last = next[1];
			next += 2;
		}
		for (; first <= last; first++)
			glob->advances[first] |= bit;
	} while (*next != ']');
	for (unsigned int byte = 0; is_negated && byte < 256; byte++)
		glob->advances[byte] ^= bit;
	return next + 1;
}

int glob_compile(struct glob *glob, const char *pattern)
{
	const unsigned char *next = (const unsigned char *)pattern;

	*glob = (struct glob){ 0 };
	while (*next) {
		unsigned char symbol = *next++;
		uint64_t bit;

		if (symbol == '*') {
			glob->stays |= UINT64_C(1) << glob->final_bit;
			continue;
		}
		if (glob->final_bit == GLOB_MAX_ELEMENTS)
			return error_usage("a pattern can have at most %d characters besides '*'",
					   GLOB_MAX_ELEMENTS);
		bit = UINT64_C(1) << ++glob->final_bit;
		if (symbol == '[') {
			next = add_class(glob, next, bit);
			if (!next)
				return error_usage("the pattern has a '[' with no ']'");
		} else if (symbol == '?') {
			for (unsigned int byte = 0; byte < 256; byte++)
				glob->advances[byte] |= bit;
		} else {
			glob->advances[symbol == '\\' && *next ? *next++ : symbol] |= bit;
		}
	}
	return 0;
}
