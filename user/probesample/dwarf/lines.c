/* Searches DWARF line tables, by source line and by address. */
#include "probesample/dwarf/lines.h"

#include "probesample/progress.h"

bool path_ends_with(const char *path, const char *tail)
{
	size_t length = path ? strlen(path) : 0, wanted = strlen(tail);

	return path && length >= wanted && !strcmp(path + length - wanted, tail) &&
	       (length == wanted || path[length - wanted - 1] == '/');
}

void nearest_lines_offer(struct nearest_lines *nearest, int wanted, int line)
{
	if (line < wanted && line > nearest->before)
		nearest->before = line;
	if (line > wanted && (!nearest->after || line < nearest->after))
		nearest->after = line;
}

static bool starts_statement(Dwarf_Line *row, const char *file, int line,
			     struct nearest_lines *nearest)
{
	bool is_statement = false, is_end = true;
	int number = 0;

	dwarf_lineno(row, &number);
	if (number != line &&
	    (number <= nearest->before || (nearest->after && number >= nearest->after)))
		return false;
	dwarf_linebeginstatement(row, &is_statement);
	dwarf_lineendsequence(row, &is_end);
	if (!is_statement || is_end || !path_ends_with(dwarf_linesrc(row, NULL, NULL), file))
		return false;
	nearest_lines_offer(nearest, line, number);
	return number == line;
}

/*
 * A statement that only calls an inlined function starts inside the callee's code. Drop the
 * callee's scopes, so that names are looked up in the function that contains `line`.
 */
static void drop_inlined_callees(struct code_point *point, int line)
{
	for (size_t i = 1; i < point->depth; i++) {
		if (die_number(&point->scopes[i], DW_AT_call_line, 0) == (uint64_t)line) {
			point->depth = i;
			break;
		}
	}
	point_mark_entries(point);
}

const char *format_source(const char *file, uint64_t line)
{
	char *text = file && line ? xasprintf("%s:%llu", file, (unsigned long long)line) : NULL;
	const char *kept = intern(text);

	free(text);
	return kept;
}

void search_line(struct debug_info *info, const char *file, int line, struct nearest_lines *nearest,
		 point_visitor *visit, void *context)
{
	struct table visited = { 0 };
	struct code_point point;

	vector_for_each(unit, &info->units) {
		Dwarf_Lines *rows;
		size_t count;

		progress_show("reading line tables", (size_t)(unit - info->units.items),
			      info->units.count);
		if (dwarf_tag(unit) == DW_TAG_partial_unit)
			continue;
		if (dwarf_getsrclines(unit, &rows, &count)) {
			info->unread_units += dwarf_hasattr(unit, DW_AT_stmt_list) != 0;
			continue;
		}
		for (size_t i = 0; i < count; i++) {
			Dwarf_Line *row = dwarf_onesrcline(rows, i);
			Dwarf_Addr address;
			bool is_new;

			if (!starts_statement(row, file, line, nearest) ||
			    dwarf_lineaddr(row, &address) ||
			    !search_unit(info, unit, address, &point))
				continue;
			drop_inlined_callees(&point, line);
			point.source =
				format_source(dwarf_linesrc(row, NULL, NULL), (uint64_t)line);
			table_get(&visited, &point.scopes[point_function(&point)].addr,
				  sizeof(void *), 0, &is_new);
			if (is_new)
				visit(context, &point);
		}
	}
	progress_end();
	table_clear(&visited, NULL);
}

const char *point_source(const struct code_point *point)
{
	Dwarf_Die function = point->scopes[point_function(point)], unit;
	bool is_inlined = dwarf_tag(&function) == DW_TAG_inlined_subroutine;
	Dwarf_Line *row;
	int line = 0;

	if (point->source)
		return point->source;
	/* Older Go declares no line for a function. */
	if (point->is_start && (is_inlined || die_number(&function, DW_AT_decl_line, 0)))
		return format_source(
			die_file(&function, is_inlined ? DW_AT_call_file : DW_AT_decl_file),
			die_number(&function, is_inlined ? DW_AT_call_line : DW_AT_decl_line, 0));
	row = dwarf_getsrc_die(dwarf_diecu(&function, &unit, NULL, NULL), point->address);
	dwarf_lineno(row, &line);
	return format_source(dwarf_linesrc(row, NULL, NULL), (uint64_t)line);
}

int point_line(const struct code_point *point)
{
	Dwarf_Die function = point->scopes[0], unit;
	int line = 0;

	if (point->source)
		return (int)strtol(strrchr(point->source, ':') + 1, NULL, 10);
	if (!point->is_start)
		dwarf_lineno(
			dwarf_getsrc_die(dwarf_diecu(&function, &unit, NULL, NULL), point->address),
			&line);
	return line;
}

void point_line_ranges(const struct code_point *point, address_ranges *ranges)
{
	Dwarf_Die function = point->scopes[point_function(point)], unit;
	int wanted = point_line(point);
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(dwarf_diecu(&function, &unit, NULL, NULL), &rows, &count))
		return;
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Addr start = 0, end = 0;
		int line = 0;

		dwarf_lineno(dwarf_onesrcline(rows, i), &line);
		if (line == wanted && !dwarf_lineaddr(dwarf_onesrcline(rows, i), &start) &&
		    !dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &end) &&
		    dwarf_haspc(&function, start) == 1)
			*vector_push(ranges) = (struct address_range){ start, end };
	}
}

void point_instruction_bounds(const struct code_point *point, uint64_t *at_or_before,
			      uint64_t *after)
{
	Dwarf_Die function = point->scopes[0], unit;
	Dwarf_Lines *rows;
	size_t count;

	*at_or_before = 0;
	*after = UINT64_MAX;
	if (dwarf_getsrclines(dwarf_diecu(&function, &unit, NULL, NULL), &rows, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr address = 0;

		dwarf_lineaddr(dwarf_onesrcline(rows, i), &address);
		if (address <= point->address && address > *at_or_before)
			*at_or_before = address;
		if (address > point->address && address < *after)
			*after = address;
	}
}

static int extend_by_discarded(Dwarf_Die *function, void *extent)
{
	Dwarf_Addr start, end;

	if (!dwarf_lowpc(function, &start) && !start && !dwarf_highpc(function, &end) &&
	    end > *(uint64_t *)extent)
		*(uint64_t *)extent = end;
	return DWARF_CB_OK;
}

bool point_has_unreliable_lines(const struct code_point *point)
{
	Dwarf_Die function = point->scopes[0], unit;
	uint64_t extent = 0;

	dwarf_getfuncs(dwarf_diecu(&function, &unit, NULL, NULL), extend_by_discarded, &extent, 0);
	return extent && point->address <= extent;
}
