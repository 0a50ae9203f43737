/* A precedence-climbing parser for the expression language. */
#include "probesample/expr/syntax.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/text.h"
#include "lib/cli/values.h"

/* Two-character operators come first, because the first match wins. */
static const struct {
	const char *text;
	int precedence;
} operators[] = {
	{ "||", 1 }, { "&&", 2 }, { "==", 6 }, { "!=", 6 }, { "!~", 6 }, { "<=", 7 }, { ">=", 7 },
	{ "<<", 8 }, { ">>", 8 }, { "|", 3 },  { "^", 4 },  { "&", 5 },	 { "~", 6 },  { "<", 7 },
	{ ">", 7 },  { "+", 9 },  { "-", 9 },  { "*", 10 }, { "/", 10 }, { "%", 10 },
};

static const struct {
	const char *name;
	uint64_t size;
	bool is_signed;
} casts[] = {
	{ "s8", 1, true },   { "u8", 1, false },     { "s16", 2, true },       { "u16", 2, false },
	{ "s32", 4, true },  { "u32", 4, false },    { "s64", 8, true },       { "u64", 8, false },
	{ "char", 1, true }, { "int", 4, true },     { "unsigned", 4, false }, { "short", 2, true },
	{ "long", 8, true }, { "size_t", 8, false },
};

struct parser {
	const char *source;
	size_t at;
	unsigned int nesting, terms;
};

static struct syntax *parse_infix(struct parser *parser, int lowest_precedence);
static struct syntax *parse_prefix(struct parser *parser);

void syntax_free(struct syntax *syntax)
{
	if (!syntax)
		return;
	syntax_free(syntax->a);
	syntax_free(syntax->b);
	free(syntax->text);
	free(syntax->problem);
	free(syntax);
}

static const char *rest(struct parser *parser)
{
	while (isspace((unsigned char)parser->source[parser->at]))
		parser->at++;
	return parser->source + parser->at;
}

static bool skip_if(struct parser *parser, const char *token)
{
	bool found = text_starts_with(rest(parser), token);

	parser->at += found ? strlen(token) : 0;
	return found;
}

static size_t word_length(struct parser *parser)
{
	const char *word = rest(parser);
	size_t length = *word == '$';

	for (;; length++) {
		unsigned char next = (unsigned char)word[length];

		if (next == ':' && word[length + 1] == ':')
			length++;
		else if (!isalnum(next) && next != '_' && isascii(next) &&
			 (next != '.' || !isdigit((unsigned char)*word)))
			return length;
	}
}

/* A field of a Rust tuple goes by a number, after which a dot starts the next member. */
static size_t member_length(struct parser *parser)
{
	return strspn(rest(parser), "0123456789") ?: word_length(parser);
}

static struct syntax *refuse(struct syntax *partial, const char *message)
{
	syntax_free(partial);
	error_usage("%s", message);
	return NULL;
}

/* Starts a term, consuming `length` bytes of the source as its text. */
static struct syntax *begin(struct parser *parser, enum syntax_kind kind, size_t length,
			    struct syntax *a)
{
	struct syntax *term = xcalloc(1, sizeof(*term));

	term->text = xstrndup(rest(parser), length);
	term->kind = kind;
	term->a = a;
	term->at = parser->at;
	term->start = a ? a->start : parser->at;
	term->end = parser->at += length;
	parser->terms++;
	return term;
}

/* Completes a term with its last operand, and the token that closes it if it has one. */
static struct syntax *finish(struct parser *parser, struct syntax *term, struct syntax **slot,
			     struct syntax *operand, const char *closing)
{
	*slot = operand;
	if (!operand) {
		syntax_free(term);
		return NULL;
	}
	if (closing && !skip_if(parser, closing))
		return refuse(term, *closing == ')' ? "expected ')'" : "expected ']'");
	term->end = closing ? parser->at : operand->end;
	return term;
}

static struct syntax *parse_literal(struct parser *parser)
{
	struct syntax *term = begin(parser, SYNTAX_NUMBER, word_length(parser), NULL);
	char *end;

	errno = 0;
	term->number = strtoull(term->text, &end, 0);
	/* A time must have an "s" in its unit: "5m" could mean minutes or millions. */
	if ((!*end && !errno) ||
	    (strchr(term->text, 's') && !parse_time(term->text, false, &term->number)))
		return term;
	parser->at = term->at;
	return refuse(term, "not a 64-bit number, or a time such as 1.5ms");
}

static struct syntax *parse_text(struct parser *parser)
{
	const char *in = rest(parser), quote = *in;
	struct syntax *term = begin(parser, SYNTAX_TEXT, strlen(in), NULL);
	char *out = term->text;

	for (in++; *in && *in != quote; in++) {
		static const char escapes[] = "n\nt\t\\\\\"\"''";
		const char *escape = NULL;

		for (size_t i = 0; *in == '\\' && escapes[i] && !escape; i += 2)
			if (escapes[i] == in[1])
				escape = &escapes[i + 1];
		*out++ = *(escape ? escape : in);
		in += escape != NULL;
	}
	*out = '\0';
	if (!*in) {
		parser->at = term->at;
		return refuse(term, "the string has no end");
	}
	term->end = parser->at = (size_t)(in + 1 - parser->source);
	if (quote == '\'' && out == term->text + 1) {
		term->kind = SYNTAX_NUMBER;
		term->number = (unsigned char)*term->text;
	}
	return term;
}

static struct syntax *parse_parenthesis(struct parser *parser)
{
	size_t start = parser->at++, length = word_length(parser);
	struct syntax *term;

	for (size_t i = 0; i < ARRAY_SIZE(casts); i++) {
		if (strlen(casts[i].name) != length ||
		    !text_starts_with(rest(parser), casts[i].name))
			continue;
		term = begin(parser, SYNTAX_CAST, length, NULL);
		term->start = start;
		term->number = casts[i].size;
		term->is_signed = casts[i].is_signed;
		if (!skip_if(parser, ")"))
			return refuse(term,
				      "expected ')' after the type; for a string, write str(x)");
		return finish(parser, term, &term->a, parse_prefix(parser), NULL);
	}
	term = parse_infix(parser, 0);
	if (term && !skip_if(parser, ")"))
		return refuse(term, "expected ')'");
	if (term) {
		term->start = start;
		term->end = parser->at;
	}
	return term;
}

static struct syntax *parse_primary(struct parser *parser)
{
	static const char *const functions[] = { "after", "defined", "len", "str", NULL };
	char first = *rest(parser);
	struct syntax *term;

	if (first == '(')
		return parse_parenthesis(parser);
	if (first == '"' || first == '\'')
		return parse_text(parser);
	if (isdigit((unsigned char)first))
		return parse_literal(parser);
	if (!word_length(parser))
		return refuse(NULL, "expected a name, a number or '('");
	term = begin(parser, SYNTAX_NAME, word_length(parser), NULL);
	if (*rest(parser) != '(')
		return term;
	if (!text_matches_any(term->text, functions)) {
		parser->at = term->at;
		return refuse(term, "the only functions are after(), defined(), len() and str()");
	}
	parser->at++;
	term->kind = SYNTAX_CALL;
	term = finish(parser, term, &term->a, parse_infix(parser, 0), NULL);
	if (term && !strcmp(term->text, "str") && skip_if(parser, ","))
		return finish(parser, term, &term->b, parse_infix(parser, 0), ")");
	return term ? finish(parser, term, &term->a, term->a, ")") : NULL;
}

static struct syntax *within_limit(const struct parser *parser, struct syntax *term)
{
	if (term && parser->terms > SYNTAX_MAX_TERMS)
		return refuse(term, "too long: the limit is 512 terms");
	return term;
}

static struct syntax *parse_postfix(struct parser *parser)
{
	struct syntax *term = parse_primary(parser);

	while ((term = within_limit(parser, term))) {
		if (skip_if(parser, "->") || skip_if(parser, ".")) {
			if (!word_length(parser))
				return refuse(term, "expected the name of a member");
			term = begin(parser, SYNTAX_MEMBER, member_length(parser), term);
		} else if (*rest(parser) == '[') {
			term = begin(parser, SYNTAX_INDEX, 1, term);
			term = finish(parser, term, &term->b, parse_infix(parser, 0), "]");
		} else {
			break;
		}
	}
	return term;
}

static struct syntax *parse_prefix(struct parser *parser)
{
	char first = *rest(parser);
	struct syntax *term;

	if (++parser->nesting > SYNTAX_MAX_NESTING)
		return refuse(NULL, "too deep: the limit is 64 levels of nesting");
	if (first && strchr("-~!*", first)) {
		term = begin(parser, first == '*' ? SYNTAX_INDEX : SYNTAX_PREFIX, 1, NULL);
		term = finish(parser, term, &term->a, parse_prefix(parser), NULL);
	} else {
		term = parse_postfix(parser);
	}
	parser->nesting--;
	return term;
}

static struct syntax *parse_infix(struct parser *parser, int lowest_precedence)
{
	struct syntax *term = parse_prefix(parser);

	while ((term = within_limit(parser, term))) {
		size_t i = 0;

		while (i < ARRAY_SIZE(operators) &&
		       !text_starts_with(rest(parser), operators[i].text))
			i++;
		if (i == ARRAY_SIZE(operators) || operators[i].precedence < lowest_precedence)
			break;
		term = begin(parser, SYNTAX_INFIX, strlen(operators[i].text), term);
		term = finish(parser, term, &term->b,
			      parse_infix(parser, operators[i].precedence + 1), NULL);
	}
	return term;
}

struct syntax *syntax_parse(const char *source, size_t *position, bool in_list)
{
	struct parser parser = { source, *position };
	struct syntax *term = parse_infix(&parser, 0);

	if (term && in_list && skip_if(&parser, ",")) {
		if (!*rest(&parser))
			term = refuse(term, "expected a name after the comma");
	} else if (term && *rest(&parser)) {
		term = refuse(term, *rest(&parser) == '=' ? "'=' does not compare: write '=='"
							  : "expected an operator");
	}
	if (!term)
		error_usage("column %zu: %s", parser.at + 1, error_message());
	*position = parser.at;
	return term;
}
