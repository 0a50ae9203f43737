/*
 * A string or list that has a length, and not a NUL, as it lies in a string's buffer. The buffer
 * ends with a NUL, the number of elements, and their format. A number that is one more than the
 * buffer can hold means that the rest was cut off. After a C string, the format's byte is 0.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNTED_TRAILER 3
/* The last byte of an unknown string's buffer, if that is because its pointer is NULL. */
#define STRING_IS_NULL 1

/*
 * These numbers are stored in recordings: do not change them. The low bits are an element's size.
 */
enum counted_format {
	COUNTED_SIZE_MASK = 0x0f,
	COUNTED_SIGNED = 0x10,
	COUNTED_POINTERS = 0x20,
	COUNTED_TEXT = 0x41,
	COUNTED_BYTES = 0x81,
};

/*
 * For up to 16 bytes that are not in memory, a node's format has their number above its own byte.
 * The node's operands are then the bytes themselves.
 */
#define COUNTED_INLINE(size) (COUNTED_BYTES | (uint64_t)(size) << 8)

static inline size_t counted_inline_size(uint64_t format)
{
	return format >> 8;
}

static inline size_t counted_element_size(uint64_t format)
{
	return format & COUNTED_SIZE_MASK ?: 1;
}

/* In elements. */
static inline size_t counted_capacity(size_t buffer_size, uint64_t format)
{
	return (buffer_size - COUNTED_TRAILER) / counted_element_size(format);
}
