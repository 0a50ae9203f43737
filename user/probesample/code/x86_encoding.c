/* Reads prefixes, opcode, ModRM, displacement and immediate, as volume 2 of Intel's manual has
 * them. */
#include "probesample/code/x86_encoding.h"

#include <string.h>

/*
 * What follows each opcode, in rows of 16:
 *   .  nothing         m  ModRM             r  ModRM that always names registers
 *   b  1 byte          B  ModRM, 1 byte     w  2 bytes         e  3 bytes
 *   z  2 or 4 bytes    Z  ModRM, 2 or 4     v  2, 4 or 8       o  an address
 *   j  a distance of 4 bytes                t  ModRM, and an immediate if it is `test`
 *   x  invalid, or a prefix in the wrong place
 */
static const char one_byte_operands[] = "mmmmbzxxmmmmbzxx"
					"mmmmbzxxmmmmbzxx"
					"mmmmbzxxmmmmbzxx"
					"mmmmbzxxmmmmbzxx"
					"xxxxxxxxxxxxxxxx"
					"................"
					"xxxmxxxxzZbB...."
					"bbbbbbbbbbbbbbbb"
					"BZxBmmmmmmmmmmmm"
					"..........x....."
					"oooo....bz......"
					"bbbbbbbbvvvvvvvv"
					"BBw.xxBZe.w..bx."
					"mmmmxxx.mmmmmmmm"
					"bbbbbbbbjjxb...."
					"x.xx..tt......mm";

static const char two_byte_operands[] = "mmmmx.....x.xm.B"
					"mmmmmmmmmmmmmmmm"
					"rrrrxxxxmmmmmmmm"
					"......x.xxxxxxxx"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"BBBBmmm.mmxxmmmm"
					"jjjjjjjjjjjjjjjj"
					"mmmmmmmmmmmmmmmm"
					"...mBmmm...mBmmm"
					"mmmmmmmmmmBmmmmm"
					"mmBmBBBm........"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm";

_Static_assert(sizeof(one_byte_operands) == 257 && sizeof(two_byte_operands) == 257,
	       "one letter for each opcode");

#define VEX2 0xc5
#define VEX3 0xc4
#define EVEX 0x62
#define XOP 0x8f

static bool take_prefix(uint8_t byte, struct x86_fields *fields)
{
	bool *seen = byte == 0x66	     ? &fields->is_16bit
		     : byte == 0x67	     ? &fields->has_short_address
		     : byte == 0xf0	     ? &fields->is_locked
		     : byte == 0xf2	     ? &fields->has_f2
		     : byte == 0xf3	     ? &fields->has_f3
		     : byte == 0x64	     ? &fields->uses_fs
		     : byte == 0x65	     ? &fields->uses_gs
		     : (byte & 0xe7) == 0x26 ? &fields->has_segment
					     : NULL;

	if (seen)
		*seen = true;
	return seen != NULL;
}

static int64_t take_signed(const uint8_t **next, size_t size)
{
	uint64_t value = 0, sign = size ? UINT64_C(1) << (8 * size - 1) : 0;

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)(*next)[i] << (8 * i);
	*next += size;
	return (int64_t)((value ^ sign) - sign);
}

static char vector_operands(unsigned int prefix, unsigned int map, unsigned int opcode)
{
	const char *by_map = prefix == XOP ? "xxxxxxxxBmZ" : prefix == EVEX ? "xmmBxmm" : "xmmB";

	if (map >= strlen(by_map))
		return 'x';
	if (map != 1)
		return by_map[map];
	/* vzeroupper and vzeroall */
	if (opcode == 0x77 && prefix != EVEX)
		return '.';
	return two_byte_operands[opcode] == 'B' ? 'B' : 'm';
}

/* Each of these returns the letter for the opcode that it has read. */
static char take_vector_opcode(const uint8_t **next, struct x86_fields *fields)
{
	const uint8_t *prefix = *next;
	unsigned int map = *prefix == VEX2 ? 1 : prefix[1] & (*prefix == EVEX ? 7 : 31);

	if (fields->rex || fields->is_16bit || fields->is_locked || fields->has_f2 ||
	    fields->has_f3)
		return 'x';
	/* These prefixes hold REX's R, X and B, inverted. */
	fields->rex = ~(unsigned int)prefix[1] >> 5 & (*prefix == VEX2 ? REX_R : 7);
	fields->is_vector = true;
	*next += *prefix == VEX2 ? 2 : *prefix == EVEX ? 4 : 3;
	fields->opcode = map << 8 | *(*next)++;
	return vector_operands(*prefix, map, fields->opcode & 0xff);
}

static char take_opcode(const uint8_t **next, struct x86_fields *fields)
{
	const uint8_t *bytes = *next;

	if (*bytes == VEX2 || *bytes == VEX3 || *bytes == EVEX ||
	    (*bytes == XOP && (bytes[1] & 0x38)))
		return take_vector_opcode(next, fields);
	if (*bytes != 0x0f) {
		fields->opcode = *(*next)++;
		return one_byte_operands[*bytes];
	}
	if (bytes[1] == 0x38 || bytes[1] == 0x3a) {
		fields->opcode = (bytes[1] == 0x38 ? MAP_0F38 : MAP_0F3A) | bytes[2];
		*next += 3;
		return bytes[1] == 0x38 ? 'm' : 'B';
	}
	fields->opcode = MAP_0F | bytes[1];
	*next += 2;
	return two_byte_operands[bytes[1]];
}

static void take_modrm(const uint8_t **next, struct x86_fields *fields, bool names_registers)
{
	unsigned int modrm = *(*next)++, base = modrm & 7;
	bool has_sib;

	fields->has_modrm = true;
	fields->mod = names_registers ? 3 : modrm >> 6;
	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	has_sib = fields->mod != 3 && base == X86_RSP;
	if (has_sib) {
		unsigned int sib = *(*next)++;

		base = sib & 7;
		fields->index = (sib >> 3 & 7) | (fields->rex & REX_X) << 2;
		fields->scale = 1U << (sib >> 6);
		fields->has_index = (sib >> 3 & 7) != X86_RSP || (fields->rex & REX_X);
	}
	if (!fields->mod && base == 5) {
		fields->base = has_sib ? X86_NO_BASE : X86_RIP;
		fields->displacement = take_signed(next, 4);
		return;
	}
	fields->base = base | (fields->rex & REX_B ? 8 : 0);
	fields->displacement = take_signed(next, fields->mod == 1 ? 1 : fields->mod == 2 ? 4 : 0);
}

static size_t immediate_size(char operands, const struct x86_fields *fields)
{
	size_t operand_size = fields->is_16bit && !(fields->rex & REX_W) ? 2 : 4;

	switch (operands) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'j':
		return 4;
	case 'z':
	case 'Z':
		return operand_size;
	case 'v':
		return fields->rex & REX_W ? 8 : operand_size;
	case 'o':
		return fields->has_short_address ? 4 : 8;
	case 't':
		return (fields->reg & 7) > 1 ? 0 : fields->opcode & 1 ? operand_size : 1;
	default:
		/* AMD's extrq and insertq share vmread's opcode. */
		return fields->opcode == (MAP_0F | 0x78) && (fields->is_16bit || fields->has_f2)
			       ? 2
			       : 0;
	}
}

/* In these groups, ModRM's reg field is part of the opcode, and not every value is defined. */
static bool is_undefined(char operands, const struct x86_fields *fields)
{
	unsigned int extension = fields->reg & 7;

	switch (fields->opcode) {
	case 0x8d:
		return fields->mod == 3;
	case 0xc6:
	case 0xc7:
		/* 7 is xabort or xbegin. */
		return extension && (extension != 7 || fields->mod != 3 || (fields->base & 7));
	case 0xfe:
		return extension > 1;
	case 0xff:
		return extension == 7;
	default:
		/* Intel and AMD give a 16-bit branch different lengths. */
		return operands == 'x' ||
		       (operands == 'j' && fields->is_16bit && !(fields->rex & REX_W));
	}
}

bool x86_split(const uint8_t *code, size_t size, struct x86_fields *fields)
{
	/* Padded, so that reading can run past `size` and the length is checked only once. */
	uint8_t padded[3 * LONGEST_INSTRUCTION] = { 0 };
	const uint8_t *next = padded;
	char operands;

	size = size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION;
	memcpy(padded, code, size);
	*fields = (struct x86_fields){ 0 };
	while (take_prefix(*next, fields))
		next++;
	if (*next >> 4 == 4)
		fields->rex = *next++;
	operands = take_opcode(&next, fields);
	if (strchr("mrBZt", operands))
		take_modrm(&next, fields, operands == 'r');
	fields->immediate = take_signed(&next, immediate_size(operands, fields));
	fields->length = (size_t)(next - padded);
	return fields->length <= size && !is_undefined(operands, fields);
}
