/* Walks a shape, which is untrusted input, over the bytes. */
#include "probesample/replay/structs.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"

#define MOST_VALUES 4096
#define DEEPEST_SHAPE 16

struct walk {
	const uint8_t *bytes;
	uint64_t bit_count;
	size_t values;
};

static bool add_value(struct walk *walk, struct report *parent, const json_t *shape, uint64_t start,
		      int depth);

static uint32_t number_in(const json_t *shape, const char *key)
{
	return (uint32_t)json_integer_value(json_object_get(shape, key));
}

static bool has_kind(const json_t *shape, const char *kind)
{
	return !strcmp(json_string_value(json_object_get(shape, "kind")) ?: "", kind);
}

struct report *float_report(struct report *parent, uint64_t bits, uint64_t size)
{
	double real;
	float single;

	memcpy(&real, &bits, sizeof(real));
	memcpy(&single, &bits, sizeof(single));
	if (size != sizeof(real) && size != sizeof(single))
		return report_add(parent, REPORT_UNKNOWN, NULL, NULL);
	return report_real(parent, size == sizeof(real) ? real : single, size == sizeof(single));
}

static const char *enumerator_of(const json_t *shape, uint64_t value, uint64_t bits)
{
	const json_t *list = json_object_get(shape, "enumerators");

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *pair = json_array_get(list, i);

		if (!(((uint64_t)json_integer_value(json_array_get(pair, 0)) ^ value)
		      << (64 - bits)))
			return json_string_value(json_array_get(pair, 1));
	}
	return NULL;
}

static void add_scalar(const struct walk *walk, struct report *parent, const json_t *shape,
		       uint64_t start, uint64_t bits)
{
	uint64_t value = 0;

	for (uint64_t bit = 0; bit < bits && bits <= 64; bit++)
		value |= (uint64_t)(walk->bytes[(start + bit) / 8] >> (start + bit) % 8 & 1) << bit;
	if (!bits || bits > 64 || has_kind(shape, "unknown"))
		report_add(parent, REPORT_UNKNOWN, NULL, NULL);
	else if (has_kind(shape, "float"))
		float_report(parent, value, bits / 8);
	else if (enumerator_of(shape, value, bits))
		report_text(parent, NULL, NULL, enumerator_of(shape, value, bits));
	else if (has_kind(shape, "signed"))
		report_number(parent, REPORT_SIGNED, NULL, NULL,
			      (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits)));
	else
		report_number(parent, has_kind(shape, "pointer") ? REPORT_ADDRESS : REPORT_UNSIGNED,
			      NULL, NULL, value);
}

/* The members of an anonymous struct or union go straight into the one around it. */
static bool add_members(struct walk *walk, struct report *into, const json_t *shape, uint64_t start,
			int depth)
{
	const json_t *members = json_object_get(shape, "members");
	bool is_whole = depth < DEEPEST_SHAPE;

	for (size_t i = 0; is_whole && i < json_array_size(members); i++) {
		const json_t *member = json_array_get(members, i);
		const char *name = json_string_value(json_object_get(member, "name"));
		uint64_t own_start = start + number_in(member, "bit");
		const struct report *before = into->last;

		is_whole = name ? add_value(walk, into, member, own_start, depth + 1)
				: json_object_size(member) &&
					   add_members(walk, into, member, own_start, depth + 1);
		if (name && into->last != before)
			into->last->key = intern(name);
	}
	return is_whole;
}

static bool add_elements(struct walk *walk, struct report *into, const json_t *shape,
			 uint64_t start, int depth)
{
	const json_t *element = json_object_get(shape, "element");
	uint64_t step = number_in(element, "size");

	for (uint64_t at = 0; step && at < number_in(shape, "size"); at += step)
		if (!add_value(walk, into, element, start + at * 8, depth + 1))
			return false;
	return true;
}

/* Returns whether all of it was there. */
static bool add_value(struct walk *walk, struct report *parent, const json_t *shape, uint64_t start,
		      int depth)
{
	uint64_t bits = number_in(shape, "bits") ?: number_in(shape, "size") * UINT64_C(8);
	bool is_struct = has_kind(shape, "struct");
	struct report *value;

	if (start >= walk->bit_count || walk->values++ > MOST_VALUES || depth > DEEPEST_SHAPE)
		return false;
	if (is_struct || has_kind(shape, "array")) {
		value = report_add(parent, is_struct ? REPORT_STRUCT : REPORT_ARRAY, NULL, NULL);
		value->number =
			!(is_struct ? add_members : add_elements)(walk, value, shape, start, depth);
		return !value->number;
	}
	if (bits > walk->bit_count - start)
		return false;
	if (has_kind(shape, "text"))
		report_add(parent, REPORT_TEXT, NULL, NULL)->text =
			xstrndup((const char *)walk->bytes + start / 8, bits / 8);
	else
		add_scalar(walk, parent, shape, start, bits);
	return true;
}

struct report *struct_report(struct report *parent, const json_t *shape, const uint8_t *bytes,
			     size_t size)
{
	const struct report *before = parent->last;

	add_value(&(struct walk){ bytes, size * 8 }, parent, shape, 0, 0);
	return parent->last != before && (parent->last->kind == REPORT_STRUCT ||
					  parent->last->kind == REPORT_ARRAY)
		       ? parent->last
		       : report_add(parent, REPORT_UNKNOWN, NULL, NULL);
}
