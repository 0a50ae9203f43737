/* Parses numbers, sizes, times and id lists, with overflow checks and no floating point. */
#include "lib/cli/values.h"

#include <ctype.h>

#include "lib/base/clock.h"
#include "target.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "\xc2\xb5s", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_SECOND },
	{ "m", 60 * NS_PER_SECOND },
	{ "h", 3600 * NS_PER_SECOND },
	{ "", NS_PER_SECOND },
	{ 0 },
};

static const struct unit size_units[] = {
	{ "", 1 },	  { "k", 1 << 10 }, { "K", 1 << 10 }, { "m", 1 << 20 },
	{ "M", 1 << 20 }, { "g", 1 << 30 }, { "G", 1 << 30 }, { 0 },
};

/* Returns what follows the digits, or NULL if there are none or they overflow. */
static const char *read_digits(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)*text))
		return NULL;
	for (*value = 0; isdigit((unsigned char)*text); text++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *text - '0', value))
			return NULL;
	return text;
}

/* Uses integer arithmetic, so that 0.1s is exactly 100000000 ns. Returns the unit, or NULL. */
static const struct unit *read_quantity(const char *text, const struct unit *unit, uint64_t *value)
{
	const char *point = read_digits(text, value), *name = point;
	uint64_t fraction = 0;

	if (!point)
		return NULL;
	if (*point == '.') {
		name += 1 + strspn(point + 1, "0123456789");
		if (name == point + 1)
			return NULL;
	}
	while (unit->name && strcmp(unit->name, name) != 0)
		unit++;
	if (!unit->name)
		return NULL;
	for (const char *digit = name - 1; digit > point; digit--)
		fraction = (fraction + (uint64_t)(*digit - '0') * unit->scale) / 10;
	if (__builtin_mul_overflow(*value, unit->scale, value) ||
	    __builtin_add_overflow(*value, fraction, value) || *value > INT64_MAX)
		return NULL;
	return unit;
}

int parse_number(const char *text, uint64_t *value)
{
	const char *end = read_digits(text, value);

	return end && !*end ? 0 : error_usage("'%s' is not a whole number", text);
}

int parse_size(const char *text, uint64_t *bytes)
{
	if (!read_quantity(text, size_units, bytes))
		return error_usage("'%s' is not a size, such as 4096, 64K or 2M", text);
	return 0;
}

int parse_time(const char *text, bool bare_is_seconds, uint64_t *ns)
{
	const struct unit *unit = read_quantity(text, time_units, ns);

	if (!unit)
		return error_usage("'%s' is not a time, such as 200us, 250ms, 1.5s or 2m", text);
	if (!*unit->name && !bare_is_seconds && *ns)
		return error_usage("'%s' needs a unit, such as %sus or %sms", text, text, text);
	return 0;
}

int parse_ids(const char *text, id_list *ids)
{
	for (const char *next = text;; next++) {
		uint64_t id;

		next = read_digits(next, &id);
		if (!next || (*next && *next != ',') || !id || id >= TARGET_MAX_ID)
			return error_usage("'%s' is not a list of ids, such as 1234 or 12,34",
					   text);
		if (ids->count == MAX_LISTED_IDS)
			return error_usage("more than %d ids: use -c or --comm", MAX_LISTED_IDS);
		*vector_push(ids) = (int)id;
		if (!*next)
			return 0;
	}
}
