/* Decides which values need a slot in the hit, and divides the space among them. */
#include "probesample/expr/layout.h"

#include <probekit/filter.h>
#include <string.h>

#include "lib/base/error.h"
#include "probesample/expr/counted.h"

#define WORD 8U
#define ROOM (PROBESAMPLE_WORDS * WORD)
#define SMALLEST_STRING 16
#define LARGEST_NODE 4000

static int too_many(void)
{
	return error_usage("too many values: they must fit in %u bytes, where a number takes %u "
			   "and a string at least %d",
			   ROOM, WORD, SMALLEST_STRING);
}

static int add_slot(struct layout *layout, const struct node *node, bool is_shared)
{
	size_t i = 0;

	while (i < layout->count && layout->slots[i].node != node)
		i++;
	if (i == LAYOUT_MAX_SLOTS)
		return too_many();
	if (i == layout->count)
		layout->slots[layout->count++] = (struct slot){ node, node->op == OP_STRING };
	layout->slots[i].is_shared |= is_shared;
	return 0;
}

/* ?: uses its condition twice, and memory could change in between. */
static int share_condition(struct layout *layout, const struct node *condition)
{
	while (condition->op == OP_XOR)
		condition = condition->a;
	return condition->reads_memory ? add_slot(layout, condition, true) : 0;
}

/*
 * Every string needs a slot as its buffer. So does each value that is read at the function's entry
 * but used at its return.
 */
static int add_slots_for(struct layout *layout, const struct node *node, bool wanted_at_return)
{
	int err;

	if (!node || node->op == OP_CONSTANT || node->op == OP_UNKNOWN ||
	    (node->op >= OP_PID && node->op <= OP_COMM))
		return 0;
	if (node->size > LARGEST_NODE)
		return error_usage("too complex: the limit is %d operations", LARGEST_NODE);
	err = add_slots_for(layout, node->a, node->needs_return)
		      ?: add_slots_for(layout, node->b, node->needs_return);
	if (!err && node->op == OP_WHEN)
		err = share_condition(layout, node->b);
	if (!err && (node->op == OP_STRING || (wanted_at_return && !node->needs_return)))
		err = add_slot(layout, node, false);
	return err;
}

int layout_complete(struct layout *layout)
{
	int err = 0;

	layout->count = layout->recorded_count;
	for (size_t i = 0; !err && i < layout->recorded_count; i++)
		err = add_slots_for(layout, layout->slots[i].node, false);
	return err ? err : add_slots_for(layout, layout->filter, layout->at_return);
}

unsigned int layout_room_per_string(const struct layout *layout)
{
	unsigned int words = 0, strings = 0;

	for (size_t i = 0; i < layout->count; i++) {
		strings += layout->slots[i].is_string;
		words += !layout->slots[i].is_string || i < layout->recorded_count;
	}
	return strings ? (PROBESAMPLE_WORDS - words) / strings * WORD : ROOM;
}

static int check_texts(const struct node *node, unsigned int string_size)
{
	unsigned int room;

	if (!node)
		return 0;
	/* A string that fills its buffer may be truncated, so the literal must be shorter. */
	if (node->op == OP_EQUALS_TEXT && node->a->op == OP_STRING) {
		room = string_size - (node->a->b ? COUNTED_TRAILER : 2);
		if (strlen(node->text) > room)
			return error_usage("\"%s\" is too long: with these values, a string has "
					   "room for %u bytes",
					   node->text, room);
	}
	return check_texts(node->a, string_size) ?: check_texts(node->b, string_size);
}

int layout_place(struct layout *layout, unsigned int string_size)
{
	int err = string_size < SMALLEST_STRING ? too_many()
						: check_texts(layout->filter, string_size);

	layout->string_size = string_size;
	layout->size = layout->recorded_size = (unsigned int)layout->recorded_count * WORD;
	for (size_t i = 0; !err && i < layout->count; i++) {
		struct slot *slot = &layout->slots[i];
		bool is_recorded = i < layout->recorded_count;

		slot->offset =
			is_recorded && !slot->is_string ? (unsigned int)i * WORD : layout->size;
		layout->size += slot->is_string ? string_size : is_recorded ? 0 : WORD;
		if (is_recorded)
			layout->recorded_size = layout->size;
		err = check_texts(slot->node, string_size);
	}
	return err;
}
