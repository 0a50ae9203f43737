/* Marks the sites whose hits cannot be shown to be one for each call of what was asked for. */
#pragma once

#include "probesample/sites/file.h"

/* For an inlined copy or a line: gives the site its code, and what DWARF says of that. */
void caveats_describe_copy(struct site *site, const struct code_point *point);
/* `function` holds the site, which is at `address` in its file. */
enum count_caveat caveat_of_copy(const struct site *site, struct code *code,
				 const struct function *function, uint64_t address);
/* Sets `shares_code_with` in the sites from `first` on. */
void caveats_find_shared_code(struct search *search, size_t first);
/* Whether two symbols of one address are, by their names alone, one function. */
bool symbols_are_aliases(const char *a, const char *b);
