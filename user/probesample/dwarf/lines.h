/* Between addresses and source lines. */
#pragma once

#include "probesample/dwarf/search.h"

/* Visits the line's first statement in each copy of the function that holds it. */
void search_line(struct debug_info *info, const char *file, int line, point_visitor *visit,
		 void *context);
/* "file:line": of the call, for the start of an inlined copy. NULL if unknown. */
const char *point_source(const struct code_point *point);
/* The closest addresses, at or around it, that the line table shows to start an instruction. */
void point_neighbours(const struct code_point *point, uint64_t *at_or_before, uint64_t *after);
/* The rows of a discarded function count from 0, and libdw mixes them with those of real code. */
bool point_has_doubtful_lines(const struct code_point *point);
/* Whether `path` is `tail`, or ends with a slash and `tail`. */
bool path_ends_with(const char *path, const char *tail);
