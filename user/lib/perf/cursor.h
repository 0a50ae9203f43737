/*
 * A bounds-checked reader for variable-length records.
 *
 * Reading past the end yields NULL or 0, and sets `overran`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const char *next, *end;
	bool overran;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ data, (const char *)data + size, false };
}

static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
	const char *taken = cursor->next;

	if (cursor->overran || count > (size_t)(cursor->end - taken) / size) {
		cursor->overran = true;
		return NULL;
	}
	cursor->next += count * size;
	return taken;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	const void *data = cursor_take(cursor, 1, sizeof(uint64_t));
	uint64_t value = 0;

	if (data)
		memcpy(&value, data, sizeof(value));
	return value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	const void *data = cursor_take(cursor, 1, sizeof(uint32_t));
	uint32_t value = 0;

	if (data)
		memcpy(&value, data, sizeof(value));
	return value;
}

static inline const char *cursor_text(struct cursor *cursor)
{
	size_t length = strnlen(cursor->next, (size_t)(cursor->end - cursor->next));

	return cursor_take(cursor, length + 1, 1);
}
