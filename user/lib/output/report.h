/*
 * A report: a tree of typed values, independent of the output format.
 *
 * Each value has a key, for JSON, and a label, for text. A value with no label is left out of text,
 * and one with no key is left out of JSON.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum report_kind {
	/* Containers. The members of lists need neither key nor label. */
	REPORT_OBJECT,
	REPORT_FIELDS,	 /* a small object of plain values, shown as name=value */
	REPORT_TALLY,	 /* like REPORT_FIELDS, of counts; text omits the zeros */
	REPORT_LIST,	 /* of objects, shown one after another */
	REPORT_TABLE,	 /* a list of objects that have the same members */
	REPORT_INDENTED, /* a list of notes, for text only, each on an indented line */
	REPORT_STACK,	 /* a list of function names, innermost first */
	/* A list of objects, each of two bounds and a count. `number` may limit text's lines. */
	REPORT_BUCKETS,
	/* Plain values. */
	REPORT_UNKNOWN,
	REPORT_BOOL,
	REPORT_COUNT,
	REPORT_RATIO, /* in thousandths */
	REPORT_SHARE, /* the same, shown as a percentage */
	REPORT_DURATION,
	REPORT_TIMESTAMP,
	REPORT_ADDRESS,
	REPORT_SIGNED, /* this and the next: traced values, using all 64 bits */
	REPORT_UNSIGNED,
	REPORT_NULL_POINTER, /* in place of a string: 0 in JSON, and NULL in text */
	REPORT_ARRAY,  /* of plain values; if `number` is set, text shows that there are more */
	REPORT_STRUCT, /* the same, of values that have keys */
	REPORT_REAL,   /* its `text` has the digits */
	REPORT_TEXT,
	REPORT_STRING, /* a traced one, which text quotes if it could be taken for something else */
	REPORT_NOTE,   /* whole sentences */
};

/* Keys and labels are not copied: they must outlive the report. */
struct report {
	enum report_kind kind;
	const char *key, *label;
	uint64_t number;
	char *text;
	struct report *first, *last, *next;
};

#define report_for_each(member, parent)                                                            \
	for (const struct report *(member) = (parent)->first; (member); (member) = (member)->next)

/* A root whose `type` is "report", "event" or "sample". */
struct report *report_new(const char *type);
/* A root of type "report", with the keys that every report starts with. */
struct report *report_begin(const char *tool, const char *host, bool show_time);
void report_free(struct report *report);
/* For renderers and tests only. Other code reads the data that the report was built from. */
const struct report *report_find(const struct report *parent, const char *key);

struct report *report_add(struct report *parent, enum report_kind kind, const char *key,
			  const char *label);
/* Adds a deep copy of `original`. `parent` may be NULL. */
struct report *report_copy(struct report *parent, const struct report *original);
/* Moves all of `from`'s members to the end of `parent`. */
void report_take_members(struct report *parent, struct report *from);
/* Adds an object to a list or table. */
struct report *report_row(struct report *list);
void report_number(struct report *parent, enum report_kind kind, const char *key, const char *label,
		   uint64_t number);
/* The number if it is known, and an unknown value if not. */
void report_number_if(bool known, struct report *parent, enum report_kind kind, const char *key,
		      const char *label, uint64_t number);
void report_count(struct report *parent, const char *key, const char *label, uint64_t count);
void report_duration(struct report *parent, const char *key, const char *label, uint64_t ns);
/* Unknown if `whole` is 0. */
void report_ratio(struct report *parent, const char *key, const char *label, uint64_t part,
		  uint64_t whole);
void report_share(struct report *parent, const char *key, const char *label, uint64_t part,
		  uint64_t whole);
/* With the fewest digits that tell it from its neighbours, among floats if `is_single`. */
struct report *report_real(struct report *parent, double real, bool is_single);
/* A process or thread id. 0 means outside our PID namespace, and is reported as unknown. */
void report_id(struct report *parent, const char *key, const char *label, uint32_t id);
/* Copies the text, which may hold any bytes. NULL is unknown. */
void report_text(struct report *parent, const char *key, const char *label, const char *text);
/* A task name, which need not end with a NUL. NULL is unknown. */
void report_comm(struct report *parent, const char *key, const char *label, const char *comm);
void report_note(struct report *parent, const char *key, const char *format, ...) PRINTF_LIKE(3);
/* Adds all notes as `notes`; text shows only those from `first_shown` on. Returns their number. */
size_t report_notes(struct report *parent, size_t first_shown);
