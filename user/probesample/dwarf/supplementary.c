/* The new form takes a byte more, so each abbreviation table moves, and its units are told where.
 */
#include "probesample/dwarf/supplementary.h"

#include <dwarf.h>

#include "lib/base/table.h"
#include "lib/base/vector.h"
#include "lib/symbols/sections.h"

typedef VECTOR(uint8_t) byte_list;

/* The value is right only if it has one byte, which is all that the caller tells apart. */
static uint8_t copy_leb128(struct cursor *from, byte_list *to)
{
	const uint8_t *byte = cursor_take(from, 1, 1), first = byte ? *byte : 0;

	for (; byte; byte = *byte & 0x80 ? cursor_take(from, 1, 1) : NULL)
		*vector_push(to) = *byte;
	return first;
}

static void copy_table(struct cursor from, byte_list *to)
{
	/* An abbreviation has a code, a tag, a flag for children, and pairs of attribute and form.
	 */
	while (copy_leb128(&from, to)) {
		uint8_t attribute, form;

		copy_leb128(&from, to);
		copy_leb128(&from, to);
		do {
			attribute = copy_leb128(&from, to);
			form = copy_leb128(&from, to);
			if (form == DW_FORM_implicit_const)
				copy_leb128(&from, to);
			if (form == DW_FORM_ref_sup4) {
				to->items[to->count - 1] = 0x80 | (DW_FORM_GNU_ref_alt & 0x7f);
				*vector_push(to) = DW_FORM_GNU_ref_alt >> 7;
			}
		} while (attribute || form);
	}
}

void supplementary_convert_references(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);
	Elf_Data *tables = elf_getdata(elf_find_section(elf, ".debug_abbrev"), NULL);
	struct cursor units = elf_section_cursor(elf, ".debug_info");
	struct table moved = { 0 };
	byte_list converted = { 0 };

	/* dwz handles only the 32-bit format. */
	while (tables && tables->d_buf && units.next < units.end && !units.overran) {
		uint32_t length = cursor_u32(&units), offset, *now;
		char *header = (char *)cursor_take(&units, length, 1);
		struct cursor table = cursor_over(tables->d_buf, tables->d_size);
		bool is_new;

		if (!header || length < 8)
			break;
		/* Version 5 has two more bytes between the version and the offset. */
		header += *header >= 5 ? 4 : 2;
		memcpy(&offset, header, sizeof(offset));
		now = table_get(&moved, &offset, sizeof(offset), sizeof(*now), &is_new);
		if (is_new) {
			*now = (uint32_t)converted.count;
			cursor_take(&table, offset, 1);
			if (converted.count < 2 * tables->d_size)
				copy_table(table, &converted);
		}
		memcpy(header, now, sizeof(*now));
	}
	if (converted.count) {
		tables->d_buf = converted.items;
		tables->d_size = converted.count;
	}
	table_clear(&moved, NULL);
}
