/* The .debug_cu_index of a .dwp file: where each unit's part of each section is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sections go by their DW_SECT numbers, from 1. */
#define PACKAGE_SECTIONS 9

struct package_unit {
	/* 2 for the GNU format that goes with DWARF 4, or 5. They number the sections differently.
	 */
	uint32_t version;
	struct {
		uint32_t offset, size;
	} parts[PACKAGE_SECTIONS];
};

/* False if the index lacks the unit, or is damaged. */
bool package_index_find(const void *index, size_t size, uint64_t id, struct package_unit *unit);
