/* Sites in a Go program that has no DWARF, from its pclntab. */
#pragma once

#include "probesample/sites/query.h"

#define GO_INNERMOST INT32_MAX

/*
 * Sets the site's source, inline frames and scope. Inlined calls with an index above `inlined_call`
 * are left out of its frames.
 */
void go_site_describe(struct site *site, const struct go_function *function, int32_t inlined_call);
/* Adds what the symbols do not give: inlined copies, lines, and name@file. */
void go_sites_find(struct query *query, const struct elf_file *file);
