/* Looks a unit up in the index's hash table, as section 7.3.5.3 of DWARF 5 describes. */
#include "probesample/dwarf/package_index.h"

#include "lib/perf/cursor.h"

static uint32_t word_at(const char *words, uint64_t index)
{
	uint32_t word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

/* The unit's row, from 1; or 0. */
static uint32_t find_row(const char *ids, const char *rows, uint32_t slots, uint64_t id)
{
	uint64_t mask = slots - 1UL, slot = id & mask, step = (id >> 32 & mask) | 1;

	for (uint32_t tries = 0; tries < slots && word_at(rows, slot); tries++) {
		if (!memcmp(ids + slot * sizeof(id), &id, sizeof(id)))
			return word_at(rows, slot);
		slot = (slot + step) & mask;
	}
	return 0;
}

bool package_index_find(const void *index, size_t size, uint64_t id, struct package_unit *unit)
{
	struct cursor cursor = cursor_over(index, size);
	uint32_t version = cursor_u32(&cursor), columns = cursor_u32(&cursor),
		 units = cursor_u32(&cursor), slots = cursor_u32(&cursor), row;
	const char *ids = cursor_take(&cursor, slots, sizeof(id)),
		   *rows = cursor_take(&cursor, slots, sizeof(row)),
		   *sections = cursor_take(&cursor, columns, sizeof(row)),
		   *offsets = cursor_take(&cursor, (uint64_t)units * columns, sizeof(row)),
		   *sizes = cursor_take(&cursor, (uint64_t)units * columns, sizeof(row));

	if (cursor.overran || (version != 2 && version != 5))
		return false;
	row = find_row(ids, rows, slots, id);
	if (!row || row > units)
		return false;
	*unit = (struct package_unit){ version };
	for (uint64_t column = 0; column < columns; column++) {
		uint64_t section = word_at(sections, column), cell = (row - 1UL) * columns + column;

		if (section < PACKAGE_SECTIONS) {
			unit->parts[section].offset = word_at(offsets, cell);
			unit->parts[section].size = word_at(sizes, cell);
		}
	}
	return true;
}
