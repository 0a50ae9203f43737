/* Emits the BPF for each operator. The result goes to R0; R1 to R5 are scratch. */
#pragma once

#include "lib/base/assemble.h"
#include "probesample/expr/node.h"

/* 1 if the value last computed is unknown, and 0 if not. */
#define UNKNOWN R8
#define LEFT_UNKNOWN R2

/* Replaces register `value` with `value != 0`. */
void emit_nonzero(bpf_code *code, int value, int scratch);
/*
 * R0 = R0 op R1. With `tracks_unknown`, also combines LEFT_UNKNOWN and the right operand's UNKNOWN
 * into UNKNOWN.
 */
void emit_operator(bpf_code *code, enum opcode op, bool tracks_unknown);

/* A NUL-padded string at register `base` plus `offset`. */
struct text_buffer {
	int base, offset, size;
	/* A string that fills the buffer may have been truncated. */
	bool may_be_cut;
	/* It has a length, and can hold a NUL: see counted.h. */
	bool is_counted;
};

void emit_equals_text(bpf_code *code, const struct text_buffer *buffer, const char *text);
/* Also sets UNKNOWN if the result depends on the part of the string that was truncated. */
void emit_matches_text(bpf_code *code, const struct text_buffer *buffer, const char *pattern,
		       int advances_map);
