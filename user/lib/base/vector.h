/* A typed growable array. A zeroed vector is empty. Growing it invalidates pointers to items. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Process or thread ids. */
typedef VECTOR(int) id_list;

static inline bool id_list_has(const id_list *ids, int id)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->items[i] == id)
			return true;
	return false;
}

static inline void *vector_grown(void *items, size_t count, size_t *capacity, size_t item_size)
{
	if (!items || count == *capacity) {
		*capacity = count ? count * 2 : 8;
		items = xreallocarray(items, *capacity, item_size);
	}
	memset((char *)items + count * item_size, 0, item_size);
	return items;
}

#define vector_item_size(v) sizeof(__typeof__((v)->items[0]))

/* Appends a zeroed item and returns its address. */
#define vector_push(v)                                                                             \
	__extension__({                                                                            \
		(v)->items =                                                                       \
			vector_grown((v)->items, (v)->count, &(v)->capacity, vector_item_size(v)); \
		&(v)->items[(v)->count++];                                                         \
	})

#define vector_for_each(item, v)                                                                   \
	for (__typeof__((v)->items[0]) *(item) = (v)->items;                                       \
	     (item) && (item) < (v)->items + (v)->count; (item)++)

#define vector_sort(v, compare)                                                                    \
	((v)->count ? qsort((v)->items, (v)->count, vector_item_size(v), compare) : (void)0)

#define vector_free(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

/* -1, 0 or 1, for sorting without the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
