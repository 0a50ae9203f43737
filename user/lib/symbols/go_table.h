/*
 * Go's pclntab, which even a stripped program has: its functions, lines, inlined calls and frame
 * sizes. The format is that of Go 1.18 and later; see runtime/symtab.go. It is untrusted input.
 */
#pragma once

#include "lib/symbols/frame.h"

struct go_bytes {
	const uint8_t *start;
	size_t size;
};

struct go_table {
	struct go_bytes names, unit_files, files, pc_values, functions;
	/* What the functions' funcdata offsets count from. Empty if it is not known. */
	struct go_bytes funcdata;
	uint64_t text_start;
	uint32_t function_count;
	uint8_t instruction_size;
	/* Go 1.20 added start lines to functions and to inlined calls. */
	bool has_start_lines;
};

/* The runtime's FuncFlag. */
enum go_flag {
	GO_IS_OUTERMOST = 1,
	GO_SWITCHES_STACKS = 2,
	GO_IS_ASSEMBLY = 4,
};

struct go_function {
	const struct go_table *table;
	const char *name;
	/* `end` includes the padding before the next function. */
	uint64_t start, end;
	unsigned int flags;
	/* The stack that a caller reserves: for arguments, results, and registers to spill. */
	uint32_t arguments_size;
	struct go_bytes record;
};

/* The per-instruction tables of a function. */
enum go_column {
	GO_FRAME_SIZE,
	GO_FILE,
	GO_LINE,
	/* An index for go_inlined_call(), or -1 in the function's own code. */
	GO_INLINED_CALL,
};

/* A run of instructions that have one value in a column. */
struct go_run {
	uint64_t start, end;
	int32_t value;
	/* The rest of the column. */
	struct go_bytes rest;
	uint8_t instruction_size;
};

struct go_inlined_call {
	const char *name;
	/* An instruction of the caller, at the line of the call. */
	uint64_t caller_address;
};

/* False if the bytes are no table of a known version. They must outlive the table. */
bool go_table_parse(struct go_table *table, struct go_bytes bytes);
/* Sets `funcdata`, if the inlined calls make sense with it. */
bool go_table_try_funcdata(struct go_table *table, struct go_bytes funcdata);

bool go_function_by_index(const struct go_table *table, uint32_t index,
			  struct go_function *function);
/* `table` may be NULL. */
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
/* The end of its instructions, without the padding. */
uint64_t go_function_code_end(const struct go_function *function);
/* Whether the compiler made it to lead to another function, often one of the same name. */
bool go_function_is_wrapper(const struct go_function *function);

/* An empty run before the first. */
struct go_run go_column_begin(const struct go_function *function, enum go_column column);
bool go_column_next(struct go_run *run);
/* -1 if the column does not cover the address. */
int32_t go_value_at(const struct go_function *function, enum go_column column, uint64_t address);

/* The name for a value of GO_FILE, or NULL. */
const char *go_file_name(const struct go_function *function, int32_t file);
/* NULL if there is no such call. */
const char *go_inlined_name(const struct go_function *function, int32_t index);
bool go_inlined_call(const struct go_function *function, int32_t index,
		     struct go_inlined_call *call);
/* Fills in up to MAX_INLINE_FRAMES frames, innermost first, and returns the count. */
size_t go_inline_frames(const struct go_function *function, uint64_t address,
			struct inline_frame *inline_frames);
