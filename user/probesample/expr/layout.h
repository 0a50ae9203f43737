/* Where one site's values go in struct probesample_hit. */
#pragma once

#include "probesample/expr/node.h"

#define LAYOUT_MAX_VALUES 16
#define LAYOUT_MAX_SLOTS 32

struct slot {
	const struct node *node;
	bool is_string;
	/* Byte offset within `args`. A recorded string also has a word that holds this offset. */
	unsigned int offset;
	/* It is computed when first needed, and only once. */
	bool is_shared;
};

struct layout {
	/* The recorded values, then temporaries: strings, and values saved for the return. */
	struct slot slots[LAYOUT_MAX_SLOTS];
	size_t count, recorded_count;
	/* NULL if there is no filter. */
	const struct node *filter;
	/* The filter runs when the function returns, on values saved at its entry. */
	bool at_return;
	/* In bytes. */
	unsigned int string_size, recorded_size, size;
};

/* Adds the temporary slots. Call after setting the recorded slots and the filter. */
int layout_complete(struct layout *layout);
/* The largest string size that leaves room for everything, or 0. */
unsigned int layout_room_per_string(const struct layout *layout);
/* Assigns the offsets. All sites get the same `string_size`, so their samples have one layout. */
int layout_place(struct layout *layout, unsigned int string_size);
