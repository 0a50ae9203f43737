/* Decodes a string's buffer: a C string, or one with the trailer of counted.h. */
#include "probesample/recording/strings.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/output/output.h"
#include "probesample/expr/counted.h"

/* A NUL is escaped as bytes that are not UTF-8 will be. */
static char *text_of(const uint8_t *bytes, size_t count)
{
	char *text = xcalloc(count + 1, strlen("\\x00")), *next = text;

	for (size_t i = 0; i < count; i++)
		next = bytes[i] ? mempcpy(next, &bytes[i], 1) : stpcpy(next, "\\x00");
	return text;
}

static void add_elements(struct report *array, const uint8_t *bytes, size_t count, uint8_t format)
{
	size_t size = counted_element_size(format), unused_bits = 64 - 8 * size;

	for (size_t i = 0; i < count && size <= sizeof(uint64_t); i++) {
		uint64_t word = 0;

		memcpy(&word, bytes + i * size, size);
		if (format & COUNTED_SIGNED)
			report_number(array, REPORT_SIGNED, NULL, NULL,
				      (uint64_t)((int64_t)(word << unused_bits) >> unused_bits));
		else
			report_number(array,
				      format & COUNTED_POINTERS ? REPORT_ADDRESS : REPORT_UNSIGNED,
				      NULL, NULL, word);
	}
}

struct report *string_report(struct report *parent, const uint64_t *values, size_t size,
			     uint64_t offset, size_t room)
{
	struct report *value = report_add(parent, REPORT_UNKNOWN, NULL, NULL);
	const uint8_t *bytes;
	uint8_t format;
	size_t count;

	if (offset > size || room > size - offset)
		return value;
	bytes = (const uint8_t *)values + offset;
	format = room > COUNTED_TRAILER ? bytes[room - 1] : 0;
	count = format ? bytes[room - 2] : strnlen((const char *)bytes, room);
	value->number = format ? count > counted_capacity(room, format) : count + 1 >= room;
	if (format && value->number)
		count = counted_capacity(room, format);
	value->kind = format && format != COUNTED_TEXT ? REPORT_ARRAY : REPORT_TEXT;
	if (value->kind == REPORT_TEXT)
		value->text = text_of(bytes, count);
	else
		add_elements(value, bytes, count, format);
	return value;
}

char *string_among_values(const uint64_t *values, size_t size, uint64_t offset, size_t room,
			  bool *may_be_cut)
{
	struct report *value = string_report(NULL, values, size, offset, room);
	char *text = value->kind == REPORT_ARRAY ? report_format_value(value) : value->text;

	*may_be_cut = value->number;
	value->text = NULL;
	report_free(value);
	return text;
}
