/* Decodes a string's buffer: a C string, or one with the trailer of counted.h. */
#include "probesample/recording/strings.h"

#include <string.h>

#include "probesample/expr/counted.h"

struct buffer buffer_among_values(const uint64_t *values, size_t size, uint64_t offset, size_t room)
{
	struct buffer buffer = { 0 };
	size_t capacity;

	if (offset > size || room > size - offset)
		return buffer;
	buffer.bytes = (const uint8_t *)values + offset;
	buffer.format = room > COUNTED_TRAILER ? buffer.bytes[room - 1] : 0;
	if (!buffer.format) {
		buffer.count = strnlen((const char *)buffer.bytes, room);
		buffer.may_be_cut = buffer.count + 1 >= room;
		return buffer;
	}
	capacity = counted_capacity(room, buffer.format);
	buffer.may_be_cut = buffer.bytes[room - 2] > capacity;
	buffer.count = buffer.may_be_cut ? capacity : buffer.bytes[room - 2];
	return buffer;
}
