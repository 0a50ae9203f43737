/* Runs generated site code in user space, with every access to memory checked. */
#pragma once

#include <endian.h>
#include <errno.h>

#include "lib/host/registers.h"
#include "probesample.h"
#include "probesample/expr/emit.h"
#include "probesample/expr/glob.h"

/* The traced program's memory starts here. All else faults. */
#define MEMORY_START 0x1000
#define EMULATED_FRAME 96

struct emulator {
	uint64_t registers[40];
	char memory[512];
	struct probesample_hit hit;
	char frame[EMULATED_FRAME];
};

/* Stands in for the glob maps: a map's descriptor is its index here. */
static struct glob emulated_globs[64];
static size_t emulated_glob_count;

static inline int emulated_glob_map(const char *pattern)
{
	if (emulated_glob_count == ARRAY_SIZE(emulated_globs))
		return error_usage("too many patterns");
	glob_compile(&emulated_globs[emulated_glob_count], pattern);
	return (int)emulated_glob_count++;
}

static inline void *emulator_check(const struct emulator *state, uint64_t address, size_t size)
{
	const struct {
		const void *start;
		size_t size;
	} areas[] = {
		{ state->registers, sizeof(state->registers) },
		{ &state->hit, sizeof(state->hit) },
		{ state->frame, sizeof(state->frame) },
		{ emulated_globs, sizeof(emulated_globs) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(areas); i++)
		if (size <= areas[i].size &&
		    address - (uintptr_t)areas[i].start <= areas[i].size - size)
			return (void *)address;
	abort();
}

static inline uint64_t emulate_helper(struct emulator *state, int helper, const uint64_t *r)
{
	bool is_string =
		helper == BPF_FUNC_probe_read_user_str || helper == BPF_FUNC_probe_read_kernel_str;
	uint64_t offset = r[3] - MEMORY_START, size = r[2];
	char *to;

	if (helper < BPF_FUNC_probe_read_user || helper > BPF_FUNC_probe_read_kernel_str)
		return 0;
	to = memset(emulator_check(state, r[1], size), 0, size);
	if (is_string && offset < sizeof(state->memory))
		size = strnlen(state->memory + offset, size - 1 < sizeof(state->memory) - offset
							       ? size - 1
							       : sizeof(state->memory) - offset);
	if (offset >= sizeof(state->memory) || size > sizeof(state->memory) - offset)
		return (uint64_t)-EFAULT;
	memcpy(to, state->memory + offset, size);
	return is_string ? size + 1 : 0;
}

static inline uint64_t emulate_arithmetic(int operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case BPF_MOV:
		return b;
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_MOD:
		return b ? a % b : a;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b;
	case BPF_RSH:
		return a >> b;
	case BPF_ARSH:
		return (uint64_t)((int64_t)a >> b);
	default:
		abort();
	}
}

static inline bool emulate_condition(int condition, uint64_t a, int64_t b)
{
	return condition == BPF_JA || (condition == BPF_JEQ && a == (uint64_t)b) ||
	       (condition == BPF_JNE && a != (uint64_t)b) ||
	       (condition == BPF_JGE && a >= (uint64_t)b) ||
	       (condition == BPF_JSLT && (int64_t)a < b);
}

static inline uint64_t emulate(struct emulator *state, const struct bpf_insn *at)
{
	uint64_t r[11] = {
		0, (uintptr_t)state->registers,
		(uintptr_t)&state->hit, [10] = (uintptr_t)state->frame + EMULATED_FRAME
	};

	for (; at->code != (BPF_JMP | BPF_EXIT); at++) {
		size_t size = BPF_SIZE(at->code) == BPF_DW  ? 8
			      : BPF_SIZE(at->code) == BPF_W ? 4
							    : 1;
		uint64_t *to = &r[at->dst_reg], number = (uint64_t)at->imm, from = r[at->src_reg];
		int class = BPF_CLASS(at->code);

		if (class == BPF_ALU64) {
			*to = emulate_arithmetic(BPF_OP(at->code), *to,
						 at->code & BPF_X ? from : number);
		} else if (class == BPF_ALU) {
			*to = number == 16   ? htobe16((uint16_t)*to)
			      : number == 32 ? htobe32((uint32_t)*to)
					     : htobe64(*to);
		} else if (class == BPF_LD) {
			*to = at->src_reg ? (uintptr_t)emulated_globs[number].advances
					  : (uint32_t)number | (uint64_t)at[1].imm << 32;
			at++;
		} else if (class == BPF_LDX) {
			*to = 0;
			memcpy(to, emulator_check(state, from + (uint64_t)at->off, size), size);
		} else if (class != BPF_JMP) {
			memcpy(emulator_check(state, *to + (uint64_t)at->off, size),
			       class == BPF_STX ? &from : &number, size);
		} else if (BPF_OP(at->code) == BPF_CALL) {
			r[0] = emulate_helper(state, at->imm, r);
			memset(&r[1], 0xa5, 5 * sizeof(r[0]));
		} else if (emulate_condition(BPF_OP(at->code), *to, at->imm)) {
			at += at->off;
		}
	}
	return r[0];
}

/* Generates and runs code that records only `node`. Returns a negative errno past a limit. */
static inline int emulate_value(struct emulator *state, const struct node *node, uint64_t *value,
				bool *is_known)
{
	struct layout layout = { { { node, node_is_string(node) } }, .recorded_count = 1 };
	bpf_code code = { 0 };
	int err;

	emulated_glob_count = 0;
	memset(state->hit.args, 0xa5, sizeof(state->hit.args));
	err = layout_complete(&layout) ?: layout_place(&layout, layout_room_per_string(&layout))
		      ?: emit_site_code(&code, &(struct emit_request){ &layout, STAGE_ONLY, 0, true,
								       emulated_glob_map });
	if (!err && emulate(state, code.items) != VERDICT_YES)
		abort();
	*value = state->hit.args[0];
	*is_known = probesample_known(&state->hit, 0);
	vector_free(&code);
	return err;
}
