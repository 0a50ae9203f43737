/* The strings, lists and other buffers among a hit's values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
	/* NULL if it does not lie within the values. */
	const uint8_t *bytes;
	/* In elements. */
	size_t count;
	/* An enum counted_format, or 0 for a C string. */
	uint8_t format;
	bool may_be_cut;
};

/* The one in `room` bytes at `offset`. `size` is that of all the values, in bytes. */
struct buffer buffer_among_values(const uint64_t *values, size_t size, uint64_t offset,
				  size_t room);
