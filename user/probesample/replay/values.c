/* Turns a value's raw word or buffer into a number, a name, a text, an array or a struct. */
#include "probesample/replay/values.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "lib/output/output.h"
#include "probesample/expr/counted.h"
#include "probesample/expr/errnos.h"
#include "probesample/recording/strings.h"
#include "probesample/replay/structs.h"

/* In a string only a NUL needs that here: the renderers escape whatever else is no text. */
static bool needs_escape(const struct buffer *buffer, uint8_t byte)
{
	return !byte ||
	       (buffer->format == COUNTED_BYTES && (byte < ' ' || byte > '~' || byte == '\\'));
}

static char *text_of(const struct buffer *buffer, bool is_hex)
{
	size_t size = buffer->count * counted_element_size(buffer->format);
	char *text = xcalloc(size + 1, strlen("\\x00")), *next = text;

	for (const uint8_t *byte = buffer->bytes; byte < buffer->bytes + size; byte++) {
		if (is_hex || needs_escape(buffer, *byte))
			next += snprintf(next, 5, "%s%02x", is_hex ? "" : "\\x", *byte);
		else
			*next++ = (char)*byte;
	}
	return text;
}

static struct report *add_list(struct report *parent, const struct buffer *buffer)
{
	struct report *array = report_add(parent, REPORT_ARRAY, NULL, NULL);
	size_t size = counted_element_size(buffer->format), unused_bits = 64 - 8 * size;

	for (size_t i = 0; i < buffer->count && size <= sizeof(uint64_t); i++) {
		uint64_t word = 0;

		memcpy(&word, buffer->bytes + i * size, size);
		if (buffer->format & COUNTED_SIGNED)
			report_number(array, REPORT_SIGNED, NULL, NULL,
				      (uint64_t)((int64_t)(word << unused_bits) >> unused_bits));
		else
			report_number(array,
				      buffer->format & COUNTED_POINTERS ? REPORT_ADDRESS
									: REPORT_UNSIGNED,
				      NULL, NULL, word);
	}
	return array;
}

static struct report *add_ip(struct report *parent, const void *bytes, size_t size)
{
	char text[INET6_ADDRSTRLEN];

	report_text(parent, NULL, NULL,
		    size == 4 || size == 16
			    ? inet_ntop(size == 4 ? AF_INET : AF_INET6, bytes, text, sizeof(text))
			    : NULL);
	return parent->last;
}

/* The result's `number` says whether it may have been cut short. */
static struct report *add_buffer(struct report *parent, const struct shown_value *value)
{
	struct buffer buffer =
		buffer_among_values(value->words, value->size, value->word, value->string_size);
	bool is_hex = value->format.display == DISPLAY_HEX;
	struct report *shown;

	if (!buffer.bytes)
		return report_add(parent, REPORT_UNKNOWN, NULL, NULL);
	if (value->format.shape && buffer.format == COUNTED_BYTES)
		return struct_report(parent, value->format.shape, buffer.bytes, buffer.count);
	if (value->format.display == DISPLAY_IP) {
		shown = add_ip(parent, buffer.bytes, buffer.may_be_cut ? 0 : buffer.count);
	} else if (is_hex || !buffer.format || buffer.format >= COUNTED_TEXT) {
		shown = report_add(parent, REPORT_STRING, NULL, NULL);
		shown->text = text_of(&buffer, is_hex);
	} else {
		shown = add_list(parent, &buffer);
	}
	shown->number = buffer.may_be_cut;
	return shown;
}

static void add_word(struct report *parent, const struct shown_value *value)
{
	static const enum report_kind kinds[VALUE_KINDS] = {
		[VALUE_SIGNED] = REPORT_SIGNED,
		[VALUE_UNSIGNED] = REPORT_UNSIGNED,
		[VALUE_POINTER] = REPORT_ADDRESS,
	};
	enum display display = value->format.display;
	bool is_errno = display == DISPLAY_ERRNO ||
			(display == DISPLAY_USER_ERRNO && value->word != UINT64_MAX);
	const char *name = is_errno ? errno_name(-value->word) : value->name;

	if (name)
		report_text(parent, NULL, NULL, name);
	else if (display == DISPLAY_IP)
		add_ip(parent, &value->word, 4);
	else if (display == DISPLAY_FLOAT)
		float_report(parent, value->word, value->format.size);
	else
		report_number(parent,
			      display == DISPLAY_HEX	    ? REPORT_ADDRESS
			      : display == DISPLAY_DURATION ? REPORT_DURATION
							    : kinds[value->format.kind],
			      NULL, NULL, value->word);
}

bool value_is_null_string(const struct shown_value *value)
{
	return value->is_unknown && value->format.kind == VALUE_STRING &&
	       buffer_among_values(value->words, value->size, value->word, value->string_size)
			       .format == STRING_IS_NULL;
}

bool value_report(struct report *parent, const char *key, const char *label,
		  const struct shown_value *value)
{
	bool is_cut = false;

	if (value_is_null_string(value))
		report_add(parent, REPORT_NULL_POINTER, NULL, NULL);
	else if (value->is_unknown)
		report_add(parent, REPORT_UNKNOWN, NULL, NULL);
	else if (value->format.kind == VALUE_STRING)
		is_cut = add_buffer(parent, value)->number;
	else
		add_word(parent, value);
	parent->last->key = key;
	parent->last->label = label;
	if (is_cut && parent->last->text)
		xappendf(&parent->last->text, "", "...");
	return is_cut;
}

char *value_string(const struct shown_value *value, bool *may_be_cut)
{
	struct report *holder = report_add(NULL, REPORT_OBJECT, NULL, NULL);
	const struct report *shown = add_buffer(holder, value);
	char *text = value->is_unknown || shown->kind == REPORT_UNKNOWN ? NULL
		     : shown->text					? xstrdup(shown->text)
				   : report_format_value(shown);

	*may_be_cut = shown->number;
	report_free(holder);
	return text;
}

struct shown_value value_in_sample(const struct contents *contents, const struct sample *sample,
				   size_t index)
{
	const struct recorded_site *site = &contents->sites.items[sample->site];

	return (struct shown_value){
		.format = recorded_site_format(site, index),
		.is_unknown = sample->unknown_values >> index & 1,
		.word = sample->values[index],
		.name = site->displays[index] == DISPLAY_PROBE
				? site->name
				: contents_value_name(contents, sample, index),
		.words = sample->values,
		.size = sample->word_count * sizeof(uint64_t),
		.string_size = contents->description.string_size,
	};
}
