/* Shell patterns as a bit-parallel automaton, which BPF runs in one pass over a string. */
#pragma once

#include <stdint.h>

#define GLOB_MAX_ELEMENTS 63

/*
 * Bit i of the state is set if the pattern's first i elements, not counting '*', have matched. The
 * initial state is 1, and the string matches if bit `final_bit` is set at its end.
 */
struct glob {
	/* A byte takes a state to (state << 1 & advances[byte]) | (state & stays). */
	uint64_t advances[256];
	uint64_t stays;
	unsigned int final_bit;
};

/* Supports *, ?, [a-z], [!a] and backslash escapes. */
int glob_compile(struct glob *glob, const char *pattern);
