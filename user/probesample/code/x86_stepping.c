/*
 * Lists the x86-64 instructions that every kernel runs faithfully under a uprobe. The kernel takes
 * many more: see arch_uprobe_analyze_insn(). Among those that are left out here:
 * - System calls and interrupts. A step holds signals back, and a new task starts in the step's
 *   copy of the instruction, with the trap flag set.
 * - All with a VEX, EVEX or XOP prefix. branch_setup_xol_ops() looks at the opcode's byte alone, so
 *   it emulates "vmovdqu" (7f) as "jg", and "vpor" (eb) as "jmp".
 * - "xchg %rax, %r8", which it takes for the nop that has the same opcode.
 * - String instructions with a rep prefix, which trap after each element, and hit the probe again.
 * - pushf, which would save the step's trap flag for a later popf.
 * - Transactions, segment registers, far branches, and whatever a hypervisor may emulate.
 */
#include "lib/base/alloc.h"
#include "probesample/code/x86_encoding.h"

struct opcode_range {
	uint16_t first, last;
	/*
	 * A bit for each value of ModRM's reg field, where that is part of the opcode. 0 for all.
	 */
	uint8_t extensions;
};

static const struct opcode_range steppable[] = {
	{ 0x00, 0x3d },				/* add to cmp */
	{ 0x50, 0x5f },				/* push, pop */
	{ 0x63, 0x63 },				/* movslq */
	{ 0x68, 0x6b },				/* push, imul */
	{ 0x80, 0x8b },				/* add to cmp, test, xchg, mov */
	{ 0x8d, 0x8d },				/* lea */
	{ 0x8f, 0x8f, 0x01 },			/* pop */
	{ 0x91, 0x99 },				/* xchg, cltq, cqto */
	{ 0x9e, 0xbf },				/* sahf, lahf, mov, test, strings */
	{ 0xc0, 0xc3 },				/* shifts, ret */
	{ 0xc6, 0xc7, 0x01 },			/* mov */
	{ 0xc9, 0xc9 },				/* leave */
	{ 0xd0, 0xd3 },				/* shifts */
	{ 0xd8, 0xdf },				/* x87 */
	{ 0xf5, 0xf9 },				/* cmc, test to idiv, clc, stc */
	{ 0xfc, 0xfe },				/* cld, std, inc, dec */
	{ 0xff, 0xff, 0x57 },			/* inc, dec, call, jmp, push */
	{ MAP_0F | 0x0d, MAP_0F | 0x0d },	/* prefetchw */
	{ MAP_0F | 0x10, MAP_0F | 0x18 },	/* SSE moves, prefetch */
	{ MAP_0F | 0x1e, MAP_0F | 0x1e, 0x80 }, /* endbr64 */
	{ MAP_0F | 0x1f, MAP_0F | 0x1f },	/* nop */
	{ MAP_0F | 0x28, MAP_0F | 0x2f },	/* SSE moves and conversions */
	{ MAP_0F | 0x40, MAP_0F | 0x76 },	/* cmov, SSE */
	{ MAP_0F | 0x7c, MAP_0F | 0x7f },	/* SSE */
	{ MAP_0F | 0x90, MAP_0F | 0x9f },	/* setcc */
	{ MAP_0F | 0xa3, MAP_0F | 0xa5 },	/* bt, shld */
	{ MAP_0F | 0xab, MAP_0F | 0xad },	/* bts, shrd */
	{ MAP_0F | 0xaf, MAP_0F | 0xb1 },	/* imul, cmpxchg */
	{ MAP_0F | 0xb3, MAP_0F | 0xb3 },	/* btr */
	{ MAP_0F | 0xb6, MAP_0F | 0xb8 },	/* movzx, popcnt */
	{ MAP_0F | 0xba, MAP_0F | 0xc6 },	/* bt to bsr, movsx, xadd, SSE */
	{ MAP_0F | 0xc8, MAP_0F | 0xfe },	/* bswap, SSE */
	{ MAP_0F38 | 0x00, MAP_0F38 | 0x41 },	/* SSSE3, SSE4 */
	{ MAP_0F38 | 0xdb, MAP_0F38 | 0xdf },	/* AES */
	{ MAP_0F38 | 0xf0, MAP_0F38 | 0xf1 },	/* movbe, crc32 */
	{ MAP_0F3A | 0x08, MAP_0F3A | 0x63 },	/* SSE4, pclmulqdq */
};

static bool is_steppable(const struct x86_fields *fields)
{
	bool is_string = fields->opcode >= 0xa4 && fields->opcode <= 0xaf;

	if ((is_string && (fields->has_f2 || fields->has_f3)) || fields->has_short_address)
		return false;
	for (const struct opcode_range *range = steppable;
	     range < steppable + ARRAY_SIZE(steppable); range++)
		if (fields->opcode >= range->first && fields->opcode <= range->last)
			return !range->extensions || range->extensions >> (fields->reg & 7) & 1;
	return false;
}

/* See is_prefix_bad(), branch_setup_xol_ops() and push_setup_xol_ops(). */
enum uprobe_handling x86_handling(const struct x86_fields *fields)
{
	unsigned int opcode = fields->opcode;

	if (fields->is_vector || fields->is_locked || fields->has_segment)
		return UPROBE_UNSAFE;
	if (x86_is_conditional_jump(opcode) || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb)
		return fields->is_16bit ? UPROBE_UNSAFE : UPROBE_EMULATED;
	if ((opcode == 0x90 && fields->length == 1) ||
	    (opcode >> 3 == 0x50 >> 3 && fields->length == (fields->rex == 0x41 ? 2 : 1)))
		return UPROBE_EMULATED;
	return is_steppable(fields) ? UPROBE_STEPPED : UPROBE_UNSAFE;
}
