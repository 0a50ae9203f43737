/* Renders a report tree as one line of JSON, with Jansson. */
#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/output/output.h"

/*
 * Jansson would read /dev/urandom. Soon after boot that spins to gather entropy, and under
 * SCHED_FIFO on PREEMPT_RT it never stops. A seed of 0 would ask for the same.
 */
__attribute__((constructor)) static void seed_jansson(void)
{
	size_t seed = (size_t)getpid();

	(void)!getrandom(&seed, sizeof(seed), GRND_NONBLOCK);
	json_object_seed(seed | 1);
}

/* Most JSON readers hold numbers in doubles, which are exact up to here. */
#define EXACT_LIMIT (INT64_C(1) << 53)

static json_t *to_json(const struct report *value);

static json_t *object_to_json(const struct report *parent)
{
	json_t *object = json_object();

	report_for_each(member, parent) {
		if (member->key) {
			char *key = text_as_utf8(member->key);

			json_object_set_new(object, key, to_json(member));
			free(key);
		}
	}
	return object;
}

static json_t *list_to_json(const struct report *parent)
{
	json_t *array = json_array();

	report_for_each(member, parent)
		json_array_append_new(array, to_json(member));
	return array;
}

static json_t *text_to_json(const char *bytes)
{
	char *text = text_as_utf8(bytes);
	json_t *string = json_string(text);

	free(text);
	return string;
}

static json_t *to_json(const struct report *value)
{
	int64_t number = (int64_t)value->number;

	switch (value->kind) {
	case REPORT_OBJECT:
	case REPORT_FIELDS:
	case REPORT_TALLY:
	case REPORT_STRUCT:
		return object_to_json(value);
	case REPORT_LIST:
	case REPORT_TABLE:
	case REPORT_INDENTED:
	case REPORT_STACK:
	case REPORT_BUCKETS:
	case REPORT_ARRAY:
		return list_to_json(value);
	case REPORT_UNKNOWN:
		return json_null();
	case REPORT_BOOL:
		return json_boolean(number);
	case REPORT_RATIO:
	case REPORT_SHARE:
		return json_real((double)number / 1000);
	case REPORT_REAL:
		/* Jansson refuses infinity and NaN, which JSON lacks. */
		return json_real(strtod(value->text, NULL)) ?: json_string(value->text);
	case REPORT_ADDRESS:
		return json_sprintf("0x%" PRIx64, value->number);
	case REPORT_TEXT:
	case REPORT_STRING:
	case REPORT_NOTE:
		return text_to_json(value->text);
	case REPORT_SIGNED:
		if (number > EXACT_LIMIT || number < -EXACT_LIMIT)
			return json_sprintf("%" PRId64, number);
		break;
	case REPORT_UNSIGNED:
		if (value->number > EXACT_LIMIT)
			return json_sprintf("%" PRIu64, value->number);
		break;
	case REPORT_NULL_POINTER:
	case REPORT_COUNT:
	case REPORT_DURATION:
	case REPORT_TIMESTAMP:
		break;
	}
	return json_integer(number);
}

static bool has_long_real(const struct report *value)
{
	report_for_each(member, value)
		if (has_long_real(member))
			return true;
	return value->kind == REPORT_REAL && strlen(value->text) > DBL_DIG;
}

void render_json(const struct report *report, FILE *out)
{
	json_t *json = to_json(report);
	size_t digits = has_long_real(report) ? DBL_DECIMAL_DIG : DBL_DIG;

	/* ASCII only, so that a traced name cannot inject escape sequences into a terminal. */
	json_dumpf(json, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits));
	fputc('\n', out);
	json_decref(json);
}
