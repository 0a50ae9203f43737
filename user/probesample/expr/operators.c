/* Branch-free BPF sequences for arithmetic and comparisons, and the loop that matches a glob. */
#include "probesample/expr/operators.h"

#include "probesample/expr/counted.h"
#include "probesample/expr/glob.h"

void emit_nonzero(bpf_code *code, int value, int scratch)
{
	set(code, scratch, 0);
	alu(code, BPF_SUB, scratch, value);
	alu(code, BPF_OR, value, scratch);
	alu_number(code, BPF_RSH, value, 63);
}

/* R0 < R1. If the operands' top bits differ, they decide; otherwise the sign of R0 - R1 does. */
static void emit_less(bpf_code *code, bool is_signed)
{
	alu(code, BPF_MOV, R3, R0);
	alu(code, BPF_XOR, R3, R1);
	alu(code, BPF_MOV, R4, is_signed ? R0 : R1);
	alu(code, BPF_SUB, R0, R1);
	alu(code, BPF_XOR, R4, R0);
	alu(code, BPF_AND, R4, R3);
	alu(code, BPF_XOR, R0, R4);
	alu_number(code, BPF_RSH, R0, 63);
}

static void negate_if(bpf_code *code, int value, int all_ones_or_zero)
{
	alu(code, BPF_XOR, value, all_ones_or_zero);
	alu(code, BPF_SUB, value, all_ones_or_zero);
}

/*
 * Divides the magnitudes: before Linux 6.6, the verifier's check_alu_op() rejects signed division.
 */
static void emit_signed_division(bpf_code *code, int operation)
{
	alu(code, BPF_MOV, R3, R0);
	alu_number(code, BPF_ARSH, R3, 63);
	alu(code, BPF_MOV, R4, R1);
	alu_number(code, BPF_ARSH, R4, 63);
	negate_if(code, R0, R3);
	negate_if(code, R1, R4);
	alu(code, operation, R0, R1);
	if (operation == BPF_DIV)
		alu(code, BPF_XOR, R3, R4);
	negate_if(code, R0, R3);
}

/* Clears R3, the result's unknown flag, if this operand is known and alone decides && or ||. */
static void unless_decided_by(bpf_code *code, int value, int unknown, bool deciding_value)
{
	alu(code, BPF_MOV, R4, value);
	alu_number(code, BPF_XOR, R4, deciding_value);
	alu(code, BPF_OR, R4, unknown);
	alu(code, BPF_AND, R3, R4);
}

static void track_unknown(bpf_code *code, enum opcode op)
{
	alu(code, BPF_MOV, R3, UNKNOWN);
	alu(code, BPF_OR, R3, LEFT_UNKNOWN);
	if (op == OP_LOGICAL_AND || op == OP_LOGICAL_OR) {
		unless_decided_by(code, R0, LEFT_UNKNOWN, op == OP_LOGICAL_OR);
		unless_decided_by(code, R1, UNKNOWN, op == OP_LOGICAL_OR);
	} else if (op == OP_WHEN) {
		alu(code, BPF_AND, R3, R1);
		alu(code, BPF_OR, R3, UNKNOWN);
	} else if (op >= OP_SHIFT_LEFT && op <= OP_REMAINDER_SIGNED) {
		bool is_shift = op < OP_DIVIDE;

		alu(code, BPF_MOV, R4, R1);
		alu_number(code, BPF_RSH, R4, is_shift ? 6 : 0);
		emit_nonzero(code, R4, R5);
		alu_number(code, BPF_XOR, R4, !is_shift);
		alu(code, BPF_OR, R3, R4);
		if (is_shift)
			alu_number(code, BPF_AND, R1, 63);
	}
	alu(code, BPF_MOV, UNKNOWN, R3);
}

void emit_operator(bpf_code *code, enum opcode op, bool tracks_unknown)
{
	static const int operations[] = {
		[OP_ADD] = BPF_ADD,	    [OP_SUBTRACT] = BPF_SUB,
		[OP_MULTIPLY] = BPF_MUL,    [OP_AND] = BPF_AND,
		[OP_OR] = BPF_OR,	    [OP_XOR] = BPF_XOR,
		[OP_WHEN] = BPF_MUL,	    [OP_SHIFT_LEFT] = BPF_LSH,
		[OP_LOGICAL_AND] = BPF_AND, [OP_LOGICAL_OR] = BPF_OR,
		[OP_SHIFT_RIGHT] = BPF_RSH, [OP_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
		[OP_DIVIDE] = BPF_DIV,	    [OP_DIVIDE_SIGNED] = BPF_DIV,
		[OP_REMAINDER] = BPF_MOD,   [OP_REMAINDER_SIGNED] = BPF_MOD,
	};

	if (tracks_unknown)
		track_unknown(code, op);
	if (op >= OP_LESS)
		emit_less(code, op == OP_LESS_SIGNED);
	else if (op == OP_DIVIDE_SIGNED || op == OP_REMAINDER_SIGNED)
		emit_signed_division(code, operations[op]);
	else
		alu(code, operations[op], R0, R1);
}

/* Of a counted string, its length. Of a C string, the last byte before the buffer's final NUL. */
static void load_last_but_one(bpf_code *code, int to, const struct text_buffer *buffer)
{
	load(code, BPF_B, to, buffer->base, buffer->offset + buffer->size - 2);
}

void emit_equals_text(bpf_code *code, const struct text_buffer *buffer, const char *text)
{
	size_t length = strlen(text);

	set(code, R0, length >= (size_t)buffer->size);
	for (size_t at = 0; at <= length && at < (size_t)buffer->size; at += sizeof(uint64_t)) {
		size_t bytes =
			length + 1 - at < sizeof(uint64_t) ? length + 1 - at : sizeof(uint64_t);
		uint64_t word = 0;

		memcpy(&word, text + at, bytes);
		load(code, BPF_DW, R1, buffer->base, buffer->offset + (int)at);
		set(code, R2, word);
		alu(code, BPF_XOR, R1, R2);
		/*
		 * Ignore bytes after the NUL. Where the kernel's __set_task_comm() uses strlcpy()
		 * rather than strscpy_pad(), comm keeps the tail of an earlier name.
		 */
		alu_number(code, BPF_LSH, R1, (int32_t)(64 - 8 * bytes));
		alu(code, BPF_OR, R0, R1);
	}
	if (buffer->is_counted) {
		load_last_but_one(code, R1, buffer);
		alu_number(code, BPF_XOR, R1, (int32_t)length);
		alu(code, BPF_OR, R0, R1);
	}
	emit_nonzero(code, R0, R1);
	alu_number(code, BPF_XOR, R0, 1);
}

/*
 * Sets UNKNOWN if the string may be truncated and the missing part could change the result. It
 * cannot if the state is 0 (no match), or if the pattern's trailing '*' has been reached (a match).
 */
static void mark_unknown_if_truncated(bpf_code *code, const struct text_buffer *buffer,
				      const struct glob *glob)
{
	alu(code, BPF_MOV, R1, R0);
	emit_nonzero(code, R1, R2);
	if (glob->stays >> glob->final_bit & 1) {
		alu(code, BPF_MOV, R2, R0);
		alu_number(code, BPF_RSH, R2, (int32_t)glob->final_bit);
		alu(code, BPF_XOR, R1, R2);
	}
	load_last_but_one(code, R2, buffer);
	if (buffer->is_counted)
		alu_number(code, BPF_XOR, R2, buffer->size - COUNTED_TRAILER + 1);
	emit_nonzero(code, R2, R3);
	alu_number(code, BPF_XOR, R2, buffer->is_counted);
	alu(code, BPF_AND, R1, R2);
	alu(code, BPF_OR, UNKNOWN, R1);
}

void emit_matches_text(bpf_code *code, const struct text_buffer *buffer, const char *pattern,
		       int advances_map)
{
	size_t top, at_nul, at_end;
	struct glob glob;

	glob_compile(&glob, pattern);
	set(code, R0, 1);
	set(code, R1, 0);
	set_wide(code, R4, BPF_PSEUDO_MAP_VALUE, (uint32_t)advances_map);
	set(code, R5, glob.stays);
	top = code->count;
	at_end = jump_if(code, BPF_JGE, R1,
			 buffer->size - (buffer->is_counted ? COUNTED_TRAILER : 0));
	alu(code, BPF_MOV, R2, buffer->base);
	alu(code, BPF_ADD, R2, R1);
	load(code, BPF_B, R2, R2, buffer->offset);
	if (buffer->is_counted) {
		load_last_but_one(code, R3, buffer);
		alu(code, BPF_XOR, R3, R1);
	}
	at_nul = jump_if(code, BPF_JEQ, buffer->is_counted ? R3 : R2, 0);
	alu_number(code, BPF_LSH, R2, 3);
	alu(code, BPF_MOV, R3, R4);
	alu(code, BPF_ADD, R3, R2);
	load(code, BPF_DW, R2, R3, 0);
	alu(code, BPF_MOV, R3, R0);
	alu_number(code, BPF_LSH, R3, 1);
	alu(code, BPF_AND, R3, R2);
	alu(code, BPF_AND, R0, R5);
	alu(code, BPF_OR, R0, R3);
	alu_number(code, BPF_ADD, R1, 1);
	put(code, BPF_JMP | BPF_JA, 0, 0, (int)top - (int)code->count - 1, 0);
	patch_jump(code, at_end);
	patch_jump(code, at_nul);
	if (buffer->may_be_cut)
		mark_unknown_if_truncated(code, buffer, &glob);
	alu_number(code, BPF_RSH, R0, (int32_t)glob.final_bit);
}
