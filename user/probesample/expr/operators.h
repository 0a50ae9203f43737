/* The BPF for each operator. The result goes to R0; R1 to R5 are scratch. */
#pragma once

#include "probesample/expr/assemble.h"
#include "probesample/expr/node.h"

/* 1 if the value last computed is unknown, and 0 if not. */
#define UNKNOWN R8
#define LEFT_UNKNOWN R2

/* Makes `value` 0 or 1. */
void emit_nonzero(bpf_code *code, int value, int scratch);
/* Of R0 and R1. With `tracks_unknown`, it takes LEFT_UNKNOWN and the right side's UNKNOWN. */
void emit_operator(bpf_code *code, enum opcode op, bool tracks_unknown);

/* A string that is padded with NULs. */
struct text_buffer {
	int base, offset, size;
	/* If it fills the buffer, it may have been cut. */
	bool may_be_cut;
};

void emit_equals_text(bpf_code *code, const struct text_buffer *buffer, const char *text);
/* Adds to UNKNOWN where what was cut off would decide. */
void emit_matches_text(bpf_code *code, const struct text_buffer *buffer, const char *pattern,
		       int advances_map);
