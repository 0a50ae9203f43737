/* A process's mappings in order of address, each counted in its image. */
#pragma once

#include "lib/symbols/images.h"

/* A zeroed list is empty. It has room at both ends, since mmap() hands out addresses downwards. */
struct mapping_list {
	struct mapping *items;
	size_t count, room_before, room_after;
};

/* munmap() sends no sideband record, so a new mapping replaces what it overlaps. */
void mapping_list_add(struct mapping_list *list, struct mapping added);
struct mapping *mapping_list_find(const struct mapping_list *list, uint64_t address);
void mapping_list_free(struct mapping_list *list);
