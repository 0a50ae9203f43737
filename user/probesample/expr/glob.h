/* Shell patterns as a bit-parallel automaton, which BPF runs in one pass over a string. */
#pragma once

#include <stdint.h>

#define GLOB_MAX_ELEMENTS 63

/* Bit i of a state: the pattern's first i elements, stars aside, have matched. It starts as 1. */
struct glob {
	/* A byte takes a state to (state << 1 & advances[byte]) | (state & stays). */
	uint64_t advances[256];
	uint64_t stays;
	unsigned int final_bit;
};

/* Takes *, ?, [a-z], [!a] and backslashes. */
int glob_compile(struct glob *glob, const char *pattern);
