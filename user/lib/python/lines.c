/* Decodes the three forms that CPython's Objects/lnotab_notes.txt and locations.md describe. */
#include "lib/python/lines.h"

#include <stdbool.h>

#define NO_LINE_3_10 (-128)

/* The code in the first byte of an entry, from 3.11. Those below these leave the line as it is. */
enum location_code {
	LOCATION_ONE_LINE = 10,
	LOCATION_NO_COLUMNS = 13,
	LOCATION_NONE = 15,
};

/* Pairs of steps: in the bytecode, and then in the lines. */
static int64_t line_in_lnotab(const uint8_t *at, const uint8_t *end, int64_t line, int64_t offset)
{
	for (; end - at >= 2 && (offset -= at[0]) >= 0; at += 2)
		line += (int8_t)at[1];
	return line;
}

/* Pairs of a range's length and its step in the lines. */
static int64_t line_in_ranges(const uint8_t *at, const uint8_t *end, int64_t line, int64_t offset)
{
	for (; end - at >= 2; at += 2) {
		bool has_line = (int8_t)at[1] != NO_LINE_3_10;

		line += has_line ? (int8_t)at[1] : 0;
		if ((offset -= at[0]) < 0)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, and the sign in the lowest. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	int64_t value = 0;

	for (unsigned int shift = 0; at < end && shift < 32; shift += 6) {
		value |= (int64_t)(*at & 0x3f) << shift;
		if (!(*at++ & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds a code, and a count of instructions. */
static int64_t line_in_locations(const uint8_t *at, const uint8_t *end, int64_t line,
				 int64_t offset)
{
	for (; at < end; at++) {
		int code = *at >> 3 & 0xf;

		if (!(*at & 0x80))
			continue;
		if (code >= LOCATION_ONE_LINE && code < LOCATION_NO_COLUMNS)
			line += code - LOCATION_ONE_LINE;
		else if (code >= LOCATION_NO_COLUMNS && code < LOCATION_NONE)
			line += signed_varint(at + 1, end);
		if ((offset -= 2L * ((*at & 7) + 1)) < 0)
			return code == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned int minor, const uint8_t *table, size_t size, int32_t first_line,
			int64_t offset)
{
	int64_t line = offset < 0    ? first_line
		       : minor == 9  ? line_in_lnotab(table, table + size, first_line, offset)
		       : minor == 10 ? line_in_ranges(table, table + size, first_line, offset)
				     : line_in_locations(table, table + size, first_line, offset);

	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
