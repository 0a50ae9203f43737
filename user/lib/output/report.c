/* Builds, copies and frees report trees. */
#include "lib/output/report.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/alloc.h"
#include "lib/base/notes.h"
#include "target.h"

#define REPORT_SCHEMA 1

static void append(struct report *parent, struct report *member)
{
	if (parent->last)
		parent->last->next = member;
	else
		parent->first = member;
	parent->last = member;
}

struct report *report_add(struct report *parent, enum report_kind kind, const char *key,
			  const char *label)
{
	struct report *member = xcalloc(1, sizeof(*member));

	member->kind = kind;
	member->key = key;
	member->label = label;
	if (parent)
		append(parent, member);
	return member;
}

struct report *report_new(const char *type)
{
	struct report *root = report_add(NULL, REPORT_OBJECT, NULL, NULL);

	report_text(root, "type", NULL, type);
	return root;
}

struct report *report_begin(const char *tool, const char *host, bool show_time)
{
	struct report *root = report_new("report");
	time_t now = time(NULL);
	char stamp[32];
	struct tm utc;

	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
	report_count(root, "schema", NULL, REPORT_SCHEMA);
	report_text(root, "tool", NULL, tool);
	report_text(root, "host", NULL, host);
	report_text(root, "time", show_time ? "time" : NULL, stamp);
	return root;
}

void report_free(struct report *report)
{
	while (report) {
		struct report *next = report->next;

		report_free(report->first);
		free(report->text);
		free(report);
		report = next;
	}
}

const struct report *report_find(const struct report *parent, const char *key)
{
	report_for_each(member, parent)
		if (member->key && !strcmp(member->key, key))
			return member;
	return NULL;
}

struct report *report_copy(struct report *parent, const struct report *original)
{
	struct report *copy = report_add(parent, original->kind, original->key, original->label);

	copy->number = original->number;
	copy->text = original->text ? xstrdup(original->text) : NULL;
	report_for_each(member, original)
		report_copy(copy, member);
	return copy;
}

void report_take_members(struct report *parent, struct report *from)
{
	if (!from->first)
		return;
	append(parent, from->first);
	parent->last = from->last;
	from->first = from->last = NULL;
}

struct report *report_row(struct report *list)
{
	return report_add(list, REPORT_OBJECT, NULL, NULL);
}

void report_number(struct report *parent, enum report_kind kind, const char *key, const char *label,
		   uint64_t number)
{
	report_add(parent, kind, key, label)->number = number;
}

struct report *report_real(struct report *parent, double real, bool is_single)
{
	struct report *value = report_add(parent, REPORT_REAL, NULL, NULL);
	char text[32];

	for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == real)
			break;
	}
	value->text = xstrdup(text);
	return value;
}

void report_number_if(bool known, struct report *parent, enum report_kind kind, const char *key,
		      const char *label, uint64_t number)
{
	report_number(parent, known ? kind : REPORT_UNKNOWN, key, label, known ? number : 0);
}

void report_count(struct report *parent, const char *key, const char *label, uint64_t count)
{
	report_number(parent, REPORT_COUNT, key, label, count);
}

void report_duration(struct report *parent, const char *key, const char *label, uint64_t ns)
{
	report_number(parent, REPORT_DURATION, key, label, ns);
}

void report_ratio(struct report *parent, const char *key, const char *label, uint64_t part,
		  uint64_t whole)
{
	report_number_if(whole != 0, parent, REPORT_RATIO, key, label,
			 whole ? (uint64_t)(((__uint128_t)part * 1000 + whole / 2) / whole) : 0);
}

void report_share(struct report *parent, const char *key, const char *label, uint64_t part,
		  uint64_t whole)
{
	report_ratio(parent, key, label, part, whole);
	parent->last->kind = whole ? REPORT_SHARE : REPORT_UNKNOWN;
}

void report_id(struct report *parent, const char *key, const char *label, uint32_t id)
{
	report_number_if(id != 0, parent, REPORT_COUNT, key, label, id);
}

void report_text(struct report *parent, const char *key, const char *label, const char *text)
{
	report_add(parent, text ? REPORT_TEXT : REPORT_UNKNOWN, key, label)->text =
		text ? xstrdup(text) : NULL;
}

void report_comm(struct report *parent, const char *key, const char *label, const char *comm)
{
	report_add(parent, comm ? REPORT_TEXT : REPORT_UNKNOWN, key, label)->text =
		comm ? xstrndup(comm, COMM_SIZE) : NULL;
}

void report_note(struct report *parent, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report_add(parent, REPORT_NOTE, key, "")->text = xvasprintf(format, arguments);
	va_end(arguments);
}

size_t report_notes(struct report *parent, size_t first_shown)
{
	struct report *list = report_add(parent, REPORT_LIST, "notes", "");
	const struct note *note;
	size_t count = 0;

	for (; (note = note_at(count)); count++) {
		struct report *row;

		if (note->is_withdrawn)
			continue;
		row = report_row(list);
		report_text(row, "kind", NULL, note->kind);
		report_text(row, "message", NULL, note->message);
		if (count >= first_shown)
			report_note(row, NULL, "note: %s", note->message);
	}
	if (count <= first_shown)
		list->label = NULL;
	return count;
}
