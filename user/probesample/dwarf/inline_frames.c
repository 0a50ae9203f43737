/* Builds inline frames from DW_TAG_inlined_subroutine scopes and the line table. */
#include "probesample/dwarf/inline_frames.h"

#include "probesample/dwarf/lines.h"
#include "probesample/dwarf/qualified_names.h"
#include "probesample/dwarf/search.h"

_Static_assert(MAX_INLINE_FRAMES >= MAX_SCOPES, "each scope can be a function");

static struct inline_frame source_of(Dwarf_Die *die, unsigned int file, unsigned int line)
{
	return (struct inline_frame){ NULL, die_file(die, file),
				      (uint32_t)die_number(die, line, 0) };
}

static struct inline_frame innermost_source(const struct code_point *point)
{
	Dwarf_Die function = point->scopes[point_function(point)], unit;
	const char *colon = point->source ? strrchr(point->source, ':') : NULL;
	Dwarf_Line *row;
	int line = 0;

	if (colon) {
		char *file = xstrndup(point->source, (size_t)(colon - point->source));
		struct inline_frame frame = { NULL, intern(file),
					      (uint32_t)strtoul(colon + 1, NULL, 10) };

		free(file);
		return frame;
	}
	if (point->is_start && die_number(&function, DW_AT_decl_line, 0))
		return source_of(&function, DW_AT_decl_file, DW_AT_decl_line);
	if (!point->info->is_kernel && point_has_unreliable_lines(point))
		return (struct inline_frame){ 0 };
	row = dwarf_getsrc_die(dwarf_diecu(&function, &unit, NULL, NULL), point->address);
	dwarf_lineno(row, &line);
	return (struct inline_frame){ NULL, dwarf_linesrc(row, NULL, NULL), (uint32_t)line };
}

size_t inline_frames_at_point(const struct code_point *point, struct inline_frame *inline_frames)
{
	size_t count = 0;

	inline_frames[0] = innermost_source(point);
	for (size_t i = point->depth; i-- > 1;) {
		Dwarf_Die scope = point->scopes[i];

		if (!die_is_function(&scope))
			continue;
		inline_frames[count++].function = die_symbol_name(&scope);
		inline_frames[count] = source_of(&scope, DW_AT_call_file, DW_AT_call_line);
	}
	return count + 1;
}

size_t inline_frames_at_address(struct debug_info *info, uint64_t address,
				struct inline_frame *inline_frames)
{
	struct code_point point;
	size_t count;

	if (!search_address(info, address - info->bias, &point))
		return 0;
	point.is_start = false;
	count = inline_frames_at_point(&point, inline_frames);
	if (!symtab_find(&info->file->functions, point.address))
		inline_frames[count - 1].function = die_symbol_name(&point.scopes[0]);
	return count;
}
