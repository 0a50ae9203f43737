/* Where one site's values go in struct probesample_hit. */
#pragma once

#include "probesample/expr/node.h"

#define LAYOUT_MAX_VALUES 16
#define LAYOUT_MAX_SLOTS 32

struct slot {
	const struct node *node;
	bool is_string;
	/* In bytes, within `args`. A recorded string also has its word, which holds this. */
	unsigned int offset;
};

struct layout {
	/* The recorded values first. The rest are what the filter has to keep somewhere. */
	struct slot slots[LAYOUT_MAX_SLOTS];
	size_t count, recorded_count;
	/* NULL for none. */
	const struct node *filter;
	/* It is evaluated when the function returns, with what its entry has saved. */
	bool at_return;
	/* In bytes. */
	unsigned int string_size, recorded_size, size;
};

/* Once the recorded slots and the filter are set: adds the other slots. */
int layout_complete(struct layout *layout);
/* The largest string size that leaves room for everything, or 0. */
unsigned int layout_room_per_string(const struct layout *layout);
/* Sets the offsets. Every site of a run gets the same string size, and so the same samples. */
int layout_place(struct layout *layout, unsigned int string_size);
