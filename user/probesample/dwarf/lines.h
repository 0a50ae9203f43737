/* Maps source lines to addresses, and addresses to source lines. */
#pragma once

#include "probesample/code/code.h"
#include "probesample/dwarf/search.h"

/* The lines on each side of the wanted one that have a statement, or 0. */
struct nearest_lines {
	int before, after;
};

void nearest_lines_offer(struct nearest_lines *nearest, int wanted, int line);
/* Visits the line's first statement in each copy of the function that holds it. */
void search_line(struct debug_info *info, const char *file, int line, struct nearest_lines *nearest,
		 point_visitor *visit, void *context);
/* An interned "file:line", or NULL if either is unknown. */
const char *format_source(const char *file, uint64_t line);
/* The line that the point is at, in its innermost function; or 0. */
int point_line(const struct code_point *point);
/* Adds the code that the point's line has in the point's innermost function. */
void point_line_ranges(const struct code_point *point, address_ranges *ranges);
/* "file:line", or NULL if unknown. At the entry of an inlined copy, this is the call site. */
const char *point_source(const struct code_point *point);
/* The nearest line table addresses on each side of the point: known instruction boundaries. */
void point_instruction_bounds(const struct code_point *point, uint64_t *at_or_before,
			      uint64_t *after);
/*
 * Whether the line table is unreliable at the point. The rows of a function that the linker
 * discarded start at address 0, and dwarf_getsrclines() sorts them in among those of real code.
 */
bool point_has_unreliable_lines(const struct code_point *point);
/* Whether `path` is `tail`, or ends with a slash and `tail`. */
bool path_ends_with(const char *path, const char *tail);
