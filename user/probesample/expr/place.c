/* Builds the nodes that read a value from a location's pieces. */
#include "probesample/expr/place.h"

/* The result's bits above `bits` are arbitrary. */
static const struct node *read_piece(const struct piece *piece, uint64_t offset, uint64_t bits)
{
	const struct node *value = piece->node;

	if (piece->is_address) {
		value = node_unary(OP_LOAD, node_plus(value, offset / 8),
				   (offset % 8 + bits + 7) / 8);
		offset %= 8;
	}
	if (offset >= 64 || offset + bits > 64)
		return node_unknown();
	return node_binary(OP_SHIFT_RIGHT, value, node_constant(offset));
}

const struct node *place_read(const struct place *place, uint64_t bits, bool is_signed)
{
	const struct node *value = NULL, *part;
	uint64_t skip = place->bit_offset, done = 0;

	for (size_t i = 0; i < place->count && done < bits && bits <= 64; i++) {
		const struct piece *piece = &place->pieces[i];
		uint64_t taken = bits - done;

		if (skip >= piece->bit_size) {
			skip -= piece->bit_size;
			continue;
		}
		if (taken > piece->bit_size - skip)
			taken = piece->bit_size - skip;
		part = read_piece(piece, skip, taken);
		if (value)
			part = node_binary(OP_OR, node_extend(value, done, false),
					   node_binary(OP_SHIFT_LEFT, part, node_constant(done)));
		value = part;
		done += taken;
		skip = 0;
	}
	return value && done == bits ? node_extend(value, bits, is_signed) : node_unknown();
}

const struct node *place_address(const struct place *place)
{
	if (place->count != 1 || !place->pieces[0].is_address || place->bit_offset % 8)
		return node_unknown();
	return node_plus(place->pieces[0].node, place->bit_offset / 8);
}
