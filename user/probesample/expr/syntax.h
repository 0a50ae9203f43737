/* The grammar of -f, -a, --count-by and --hist. Names get their meaning later, site by site. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYNTAX_MAX_NESTING 64
#define SYNTAX_MAX_TERMS 512

enum syntax_kind {
	SYNTAX_NUMBER,
	SYNTAX_TEXT,
	SYNTAX_NAME,
	SYNTAX_MEMBER, /* a.text, or a->text */
	SYNTAX_INDEX,  /* a[b], and *a as a[0] */
	SYNTAX_CAST,   /* to `number` bytes */
	SYNTAX_CALL,   /* text(a) */
	SYNTAX_PREFIX, /* text a */
	SYNTAX_INFIX,  /* a text b */
};

struct syntax {
	enum syntax_kind kind;
	char *text;
	uint64_t number;
	bool is_signed;
	struct syntax *a, *b;
	/* Offsets in the source: of the whole term, and of the token that errors point at. */
	size_t start, end, at;

	/* At how many sites it had no meaning, and why at the first. */
	size_t failures;
	char *problem;
};

/*
 * Reads one expression from `*position` on. With `in_list`, it ends at a comma, which is skipped.
 * Returns NULL with the error set, which gives the column.
 */
struct syntax *syntax_parse(const char *source, size_t *position, bool in_list);
void syntax_free(struct syntax *syntax);
