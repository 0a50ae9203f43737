/* Parses the expressions of -f, -a, --count-by and --hist. bind.h resolves names, per site. */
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
	SYNTAX_CAST,   /* of a, to the type `text` with `number` stars */
	SYNTAX_SIZEOF, /* of a; or with no a, of a type as for a cast */
	SYNTAX_CALL,   /* text(a), or text(a, b) */
	SYNTAX_PREFIX, /* text a */
	SYNTAX_INFIX,  /* a text b; and x ? y : z as x ? (y : z) */
};

/* Of a name that both a built-in and a variable can have. */
enum name_meaning {
	NAME_MEANS_EITHER,
	NAME_MEANS_BUILTIN,
	NAME_MEANS_VARIABLE,
};

struct syntax {
	enum syntax_kind kind;
	char *text;
	uint64_t number;
	struct syntax *a, *b;
	enum name_meaning meaning;
	const char *source;
	/* Offsets in the source: of the whole term, and of the token that errors point at. */
	size_t start, end, at;

	/* The number of sites where this term failed to bind, and the first error message. */
	size_t failures;
	char *problem;
};

/*
 * Parses one expression at `*position`, and advances it. With `in_list`, a comma ends the
 * expression and is skipped. On failure, returns NULL and sets an error that gives the column.
 */
struct syntax *syntax_parse(const char *source, size_t *position, bool in_list);
/* If "name=" stands at `*position`, skips that and returns the name, interned. Otherwise NULL. */
const char *syntax_parse_label(const char *source, size_t *position);
/* The term as it was typed, interned. */
const char *syntax_text(const struct syntax *term);
void syntax_free(struct syntax *syntax);
