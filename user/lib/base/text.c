/* UTF-8 validation and escaping, pattern matching, and formatting of durations. */
#include "lib/base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/alloc.h"

/* The length of the character at `bytes`, or 0 if it is not well-formed. */
static size_t decode_utf8(const unsigned char *bytes, uint32_t *code)
{
	static const uint32_t shortest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length;

	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code > 0xf4)
		return 0;
	length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < shortest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* C0 and C1 controls, line separators, and bidirectional formatting characters. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *bytes, bool controls_too)
{
	const unsigned char *in = (const unsigned char *)bytes;
	char *text = xcalloc(strlen(bytes) + 1, 4), *out = text;

	while (*in) {
		uint32_t code;
		size_t length = decode_utf8(in, &code);

		if (!length || (controls_too && is_control(code))) {
			out += snprintf(out, 5, "\\x%02x", *in++);
		} else {
			out = mempcpy(out, in, length);
			in += length;
		}
	}
	return text;
}

char *text_as_utf8(const char *bytes)
{
	return escape(bytes, false);
}

char *text_for_terminal(const char *bytes)
{
	return escape(bytes, true);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += ((unsigned char)*text & 0xc0) != 0x80;
	return width;
}

bool text_starts_with(const char *text, const char *prefix)
{
	while (*prefix && *prefix == *text) {
		prefix++;
		text++;
	}
	return !*prefix;
}

bool text_matches_any(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, text, 0))
			return true;
	return false;
}

struct duration_text text_duration(uint64_t ns)
{
	static const char *const units[] = { "us", "ms", "s" };
	double value = (double)ns / 1000;
	struct duration_text out;
	size_t unit = 0;
	int decimals;

	if (ns < 1000) {
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "ns", ns);
		return out;
	}
	for (; value >= 999.5 && unit < ARRAY_SIZE(units) - 1; unit++)
		value /= 1000;
	decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	snprintf(out.text, sizeof(out.text), "%.*f%s", decimals, value, units[unit]);
	return out;
}
