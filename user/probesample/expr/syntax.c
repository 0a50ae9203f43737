/* A precedence-climbing parser for the expression language. */
#include "probesample/expr/syntax.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/cli/values.h"
#include "probesample/expr/type.h"

#define TOO_DEEP "too deep: the limit is 64 levels of nesting"

/* Two-character operators come first, because the first match wins. */
static const struct {
	const char *text;
	int precedence;
} operators[] = {
	{ "||", 1 }, { "&&", 2 }, { "==", 6 }, { "!=", 6 }, { "!~", 6 }, { "<=", 7 }, { ">=", 7 },
	{ "<<", 8 }, { ">>", 8 }, { "|", 3 },  { "^", 4 },  { "&", 5 },	 { "~", 6 },  { "<", 7 },
	{ ">", 7 },  { "+", 9 },  { "-", 9 },  { "*", 10 }, { "/", 10 }, { "%", 10 },
};

struct parser {
	const char *source;
	size_t at;
	unsigned int nesting, terms;
};

static struct syntax *parse_choice(struct parser *parser);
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

const char *syntax_text(const struct syntax *term)
{
	return intern_and_free(xstrndup(term->source + term->start, term->end - term->start));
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

/* A global can have its file after it, as in count@cache.c. */
static size_t name_length(struct parser *parser)
{
	const char *name = rest(parser);
	size_t length = word_length(parser), dot;

	if (name[length] != '@')
		return length;
	dot = length + strcspn(name + length, ". ");
	if (name[dot] == '.')
		for (length = dot + 1; isalnum((unsigned char)name[length]);)
			length++;
	return length;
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
	term->source = parser->source;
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
	if ((strspn(end, "uUlL") == strlen(end) && strlen(end) <= strlen("ull") && !errno) ||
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

/* Reads a type's words, less the qualifiers, and its stars. The caller frees the words. */
static char *read_type(struct parser *parser, uint64_t *stars)
{
	static const char *const qualifiers[] = { "const", "volatile", "__user", NULL };
	char *words = NULL;

	for (size_t length; (length = word_length(parser)) || (words && skip_if(parser, "*"));) {
		char *word = xstrndup(rest(parser), length);
		bool is_qualifier = text_matches_any(word, qualifiers);
		bool ends = length && !is_qualifier && (*stars || isdigit((unsigned char)*word));

		*stars += !length;
		if (length && !is_qualifier && !ends)
			xappendf(&words, " ", "%s", word);
		free(word);
		if (ends)
			break;
		parser->at += length;
	}
	return words;
}

/* One word in parentheses is a typedef if what follows can only be an operand. */
static bool is_type(struct parser *parser, const char *words, uint64_t stars)
{
	if (!words || text_starts_with(words, "sizeof ") || !skip_if(parser, ")"))
		return false;
	return stars || strchr(words, ' ') || type_builtin(words) || word_length(parser) ||
	       *rest(parser) == '(';
}

/*
 * At a '(': a term for the type in the parentheses. If they hold none, NULL, and nothing is read.
 */
static struct syntax *parse_type(struct parser *parser, enum syntax_kind kind)
{
	size_t start = parser->at++, end;
	struct syntax *term = NULL;
	uint64_t stars = 0;
	char *words = read_type(parser, &stars);

	end = (size_t)(rest(parser) - parser->source) + 1;
	if (is_type(parser, words, stars)) {
		parser->at = start + 1;
		term = begin(parser, kind, 0, NULL);
		free(term->text);
		term->text = xstrdup(words);
		term->number = stars;
		term->start = start;
		term->end = end;
	}
	parser->at = term ? end : start;
	free(words);
	return term;
}

static struct syntax *parse_parenthesis(struct parser *parser)
{
	size_t start = parser->at;
	struct syntax *term = parse_type(parser, SYNTAX_CAST);

	if (term)
		return finish(parser, term, &term->a, parse_prefix(parser), NULL);
	parser->at++;
	term = parse_choice(parser);
	if (term && !skip_if(parser, ")"))
		return refuse(term, "expected ')'");
	if (term) {
		term->start = start;
		term->end = parser->at;
	}
	return term;
}

static struct syntax *parse_sizeof(struct parser *parser, struct syntax *word)
{
	struct syntax *term = *rest(parser) == '(' ? parse_type(parser, SYNTAX_SIZEOF) : NULL;

	word->kind = SYNTAX_SIZEOF;
	if (!term)
		return finish(parser, word, &word->a, parse_prefix(parser), NULL);
	term->start = word->start;
	syntax_free(word);
	return term;
}

static struct syntax *parse_primary(struct parser *parser)
{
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
	term = begin(parser, SYNTAX_NAME, name_length(parser), NULL);
	if (!strcmp(term->text, "sizeof"))
		return parse_sizeof(parser, term);
	if (!skip_if(parser, "("))
		return term;
	term->kind = SYNTAX_CALL;
	term = finish(parser, term, &term->a, parse_choice(parser), NULL);
	if (term && skip_if(parser, ","))
		return finish(parser, term, &term->b, parse_choice(parser), ")");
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
			term = finish(parser, term, &term->b, parse_choice(parser), "]");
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
		return refuse(NULL, TOO_DEEP);
	if (first && strchr("-~!*&", first)) {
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

static struct syntax *parse_choice(struct parser *parser)
{
	struct syntax *term = parse_infix(parser, 0), *both;

	if (!term || *rest(parser) != '?')
		return term;
	if (++parser->nesting > SYNTAX_MAX_NESTING)
		return refuse(term, TOO_DEEP);
	term = begin(parser, SYNTAX_INFIX, 1, term);
	both = parse_choice(parser);
	if (both && *rest(parser) != ':')
		both = refuse(both, "expected ':'");
	if (both) {
		both = begin(parser, SYNTAX_INFIX, 1, both);
		both = finish(parser, both, &both->b, parse_choice(parser), NULL);
	}
	parser->nesting--;
	return within_limit(parser, finish(parser, term, &term->b, both, NULL));
}

const char *syntax_parse_label(const char *source, size_t *position)
{
	struct parser parser = { source, *position };
	const char *name = rest(&parser);
	size_t length = word_length(&parser);

	parser.at += length;
	if (!length || isdigit((unsigned char)*name) || !skip_if(&parser, "=") ||
	    source[parser.at] == '=')
		return NULL;
	*position = parser.at;
	return intern_and_free(xstrndup(name, length));
}

struct syntax *syntax_parse(const char *source, size_t *position, bool in_list)
{
	struct parser parser = { source, *position };
	struct syntax *term = parse_choice(&parser);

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
