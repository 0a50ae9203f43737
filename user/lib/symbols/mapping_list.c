/* A sorted array in which a change moves only the shorter side. */
#include "lib/symbols/mapping_list.h"

/* One mapping can split another in two. */
#define MOST_GROWTH 2

/* The index of the first mapping that ends after the address. */
static size_t first_ending_after(const struct mapping_list *list, uint64_t address)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void make_room(struct mapping_list *list)
{
	size_t room = list->count / 2 + 8;
	struct mapping *items;

	if (list->room_before >= MOST_GROWTH && list->room_after >= MOST_GROWTH)
		return;
	items = (struct mapping *)xcalloc(list->count + 2 * room, sizeof(*items)) + room;
	if (list->items) {
		memcpy(items, list->items, list->count * sizeof(*items));
		free(list->items - list->room_before);
	}
	*list = (struct mapping_list){ items, list->count, room, room };
}

/* Replaces the mappings from `first` up to `end` with `count` others. */
static void splice(struct mapping_list *list, size_t first, size_t end, const struct mapping *added,
		   size_t count)
{
	ptrdiff_t growth = (ptrdiff_t)count - (ptrdiff_t)(end - first);

	make_room(list);
	for (size_t i = first; i < end; i++)
		list->items[i].image->mappings--;
	if (first < list->count - end) {
		memmove(list->items - growth, list->items, first * sizeof(*added));
		list->items -= growth;
		list->room_before -= (size_t)growth;
	} else {
		memmove(list->items + end + growth, list->items + end,
			(list->count - end) * sizeof(*added));
		list->room_after -= (size_t)growth;
	}
	list->count += (size_t)growth;
	for (size_t i = 0; i < count; i++) {
		list->items[first + i] = added[i];
		added[i].image->mappings++;
	}
}

void mapping_list_add(struct mapping_list *list, struct mapping added)
{
	size_t first = first_ending_after(list, added.start), end = first, count = 0;
	struct mapping pieces[1 + MOST_GROWTH];

	while (end < list->count && list->items[end].start < added.end)
		end++;
	if (first < end && list->items[first].start < added.start) {
		pieces[count] = list->items[first];
		pieces[count++].end = added.start;
	}
	pieces[count++] = added;
	if (first < end && list->items[end - 1].end > added.end) {
		pieces[count] = list->items[end - 1];
		pieces[count].offset += added.end - pieces[count].start;
		pieces[count++].start = added.end;
	}
	splice(list, first, end, pieces, count);
}

struct mapping *mapping_list_find(const struct mapping_list *list, uint64_t address)
{
	size_t index = first_ending_after(list, address);

	return index < list->count && list->items[index].start <= address ? &list->items[index]
									  : NULL;
}

void mapping_list_free(struct mapping_list *list)
{
	vector_for_each(mapping, list)
		mapping->image->mappings--;
	if (list->items)
		free(list->items - list->room_before);
	*list = (struct mapping_list){ 0 };
}
